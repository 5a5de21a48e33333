"""A training loop evaluates the model with autograd on, and never asks for those gradients.

Autograd then builds a graph: a record of each step, with the intermediate results (activations)
that gradients would need. A validation pass over the whole data set often saves many more than a
training step does, and its result keeps them alive during the next step.

Reported:

    model = nn.Linear(4, 1)
    for epoch in range(100):
        model.train()
        model(torch.randn(8, 4)).mean().backward()
        model.eval()
        error = model(torch.randn(500, 4)).mean()

Instead:

    model = nn.Linear(4, 1)
    for epoch in range(100):
        model.train()
        model(torch.randn(8, 4)).mean().backward()
        model.eval()
        with torch.no_grad():
            error = model(torch.randn(500, 4)).mean()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.autograd import BackwardPass, ForwardPass, Kept
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.devices import UnreadableTensor
from tensorwise.model.facts.log import Facts
from tensorwise.model.module_tree import all_tensors
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import blocks
from tensorwise_rules.memory._evaluation import is_detached_at_once
from tensorwise_rules.queries.operands import quoted


@rule("memory/unused-graph", Severity.INFO, absence=True)
def check(forward: ForwardPass, facts: Facts) -> Iterator[Complaint]:
    where = forward.where
    if forward.training is not False or not where.loops[-1].trains:
        return
    if not facts.surely_absent("no_grad", where):
        return
    if not facts.accounts_for("backward") or not all_tensors(forward.model):
        return
    site = _in_loop(where)
    statement = site.statement
    passes = (
        it for it in facts.of(ForwardPass) if _in_loop(it.where).statement.node is statement.node
    )
    outputs = {node for other in passes for node in other.outputs}
    if any(node.reached for node in outputs) or is_detached_at_once(forward):
        return
    stored = [kept.tensor.node for kept in facts.of(Kept)]
    stored += [fault.tensor.node for fault in facts.of(UnreadableTensor)]
    if not any(node and not outputs.isdisjoint(node.lineage()) for node in stored):
        inside = (_in_loop(b.where) for b in facts.of(BackwardPass) if b.where.loops)
        is_simple = not hasattr(statement.node, "body")
        is_simple &= all(other.statement.node is not statement.node for other in inside)
        yield Complaint(
            f"{quoted(site, 'this call')} evaluates the model with autograd on, so it saves "
            "intermediate results that no backward pass uses",
            fixes=blocks.under(statement, "no_grad", "Put it") if is_simple else [],
            cause=statement.node,
            at=site,
        )


def _in_loop(where: Where) -> Site:
    """The call in the loop's own body: a helper that it leads to may serve training too."""
    return timeline.place_in(where, where.loops[-1].site) or where.site
