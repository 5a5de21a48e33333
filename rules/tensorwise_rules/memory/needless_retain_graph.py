"""`retain_graph=True` keeps values that no other backward pass uses.

The graph is autograd's record of a computation, with the intermediate results (activations) that
its gradients need. `backward()` normally frees them. Retained, they stay alive through the next
forward pass, which nearly doubles the peak memory of a step.

Reported:

    model = nn.Linear(4, 1)
    for step in range(100):
        model(torch.randn(8, 4)).mean().backward(retain_graph=True)

Instead:

    model = nn.Linear(4, 1)
    for step in range(100):
        model(torch.randn(8, 4)).mean().backward()

The fix is unsafe: code that Tensorwise cannot see might go through the graph again.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.autograd import BackwardPass
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.imports import keyword_of
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import keyword_at


@rule("memory/needless-retain-graph", Severity.INFO, absence=True)
def check(backward: BackwardPass, facts: Facts) -> Iterator[Complaint]:
    site = backward.where.site
    flag = argument_node(site.node, None, "retain_graph")
    if not backward.retains or not isinstance(flag, ast.Constant):
        return
    if keyword_of(site.node, "create_graph"):
        return
    passes = facts.at(BackwardPass, site)
    if facts.accounts_for("backward") and all(map(_is_last_use, passes)):
        yield Complaint(
            "no other backward pass goes through this computation, so `retain_graph=True` only "
            "keeps its intermediate results in memory during the next forward pass",
            fixes=[Fix("Remove `retain_graph=True`", edits.remove_keyword(site, "retain_graph"))],
            at=keyword_at(site, "retain_graph"),
        )


def _is_last_use(backward: BackwardPass) -> bool:
    root = backward.root
    if root.node is None or not backward.since:
        return False
    if any(step.requires_grad is None for step in ancestry(root)):
        return False  # an operand that we lost track of may bring an older graph
    graph = list(root.node.lineage())
    return may_blame(*graph) and not any(n.revisited or n.born < backward.since for n in graph)
