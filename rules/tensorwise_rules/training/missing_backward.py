"""Parameters are updated, but no gradients have been computed.

`step()` skips every parameter whose `.grad` is empty, and says nothing. Without `backward()`, the
loop runs to its end and the loss never moves. An update that is written out, such as
`w -= rate * w.grad`, raises instead, because `.grad` is None.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        loss = F.mse_loss(model(batch), torch.ones(16, 1))
        optimizer.step()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        loss = F.mse_loss(model(batch), torch.ones(16, 1))
        loss.backward()
        optimizer.step()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Around
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Fact, Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import GradientRead, ModelCalled, Stepped
from tensorwise.model.values.graph import Node
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.arrival import is_discarded
from tensorwise_rules.training import _gradients as gradients

CODE = "training/missing-backward"
LOSSES = frozenset(
    """cross_entropy nll_loss mse_loss l1_loss smooth_l1_loss huber_loss kl_div ctc_loss
    binary_cross_entropy binary_cross_entropy_with_logits""".split()
)


@rule(CODE, Severity.WARNING, consults=" ".join(LOSSES), absence=True)
def check(step: Stepped, facts: Facts) -> Iterator[Complaint]:
    where = step.where
    if not _lacks_backward(where, facts, step.optimizer) or facts.memo(gradients.writes_grad):
        return
    if not _leaves_graph_unused(where, facts) and not _unfollowed_loss(where.site.statement):
        return
    if not where.loops and not any(facts.named(Applied, *LOSSES)):
        if _loss_in(where.site.statement, where) is None:
            return  # an empty step, which keeps a scheduler from warning
    name = gradients.name_of(where.site, step.optimizer)
    effect = f"{name} has no gradients to apply"
    if where.loops and (found := gradients.uncalled(facts, "backward", where.loops[0], effect)):
        yield found
        return
    # A GradScaler's step is given the optimizer, and needs a scaled loss.
    is_plain = (
        not step.has_closure and not getattr(where.site, "args", ()) and is_discarded(where.site)
    )
    yield Complaint(
        f"{name} steps {'in a loop that has no' if where.loops else 'without any'} `backward()`, "
        "so there are no gradients to apply and the model never changes",
        fixes=_fixes(where.site.statement, where) if is_plain else [],
    )


@rule(CODE, Severity.WARNING, absence=True)
def check_by_hand(read: GradientRead, facts: Facts) -> Iterator[Complaint]:
    """The same, in gradient descent that is written out."""
    where, statement = read.where, read.where.site.statement
    assert isinstance(statement.node, ast.stmt)
    name = gradients.descending(statement.node)
    if name is None or not facts.knows_callers(where) or facts.memo(timeline.backward_passes):
        return
    if not _lacks_backward(where, facts) or facts.memo(gradients.sets_grad):
        return
    if not facts.may_blame(read.tensor):
        return
    if _leaves_graph_unused(where, facts) or _loss_in(statement, where) is not None:
        yield Complaint(
            f"`{name}.grad` is None, since no `backward()` has filled it",
            fixes=_fixes(statement, where),
            cause=where.loops[0].site.node,
            at=statement,
        )


def _lacks_backward(where: Where, facts: Facts, optimizer: Instance | None = None) -> bool:
    passes = facts.memo(timeline.backward_passes)
    if timeline.inside(where.loops[0], passes) if where.loops else passes:
        return False
    if any(map(timeline.is_in_generator, (where, *(event.where for event in passes)))):
        return False
    if not where.loops:
        return facts.surely_absent("backward", where)
    return facts.surely_absent("backward", Around(where, where.loops[0]), on=optimizer)


def _leaves_graph_unused(where: Where, facts: Facts) -> bool:
    """Whether a loss or a model's outputs were computed, and no unknown code has had them."""
    loops = [loop for loop in where.loops if timeline.inside(loop, facts.of(ModelCalled))]

    def is_near(fact: Fact) -> bool:
        if where.loops:
            return (loops or where.loops)[-1] in fact.where.loops
        return fact.where.time < where.time

    results = (f.result for f in facts.named(Applied, *LOSSES) if is_near(f))
    losses = [loss.node for loss in results if isinstance(loss, Tensor) and loss.node]
    calls = filter(is_near, facts.of(ModelCalled))
    nodes = losses or [output.node for call in calls for output in call.outputs if output.node]
    return bool(nodes) and may_blame(*nodes)


def _loss_in(statement: Site, where: Where) -> tuple[str, Site] | None:
    """The last scalar with a graph, and if possible with a loss in it, that was assigned before the
    statement or a block around it; and the statement that is beside that assignment."""
    found = list(_scalars_before(statement, where))
    losses = [it for it in found if any(node.op in LOSSES for node in it[2].lineage())]
    latest = max(losses or found, key=lambda it: it[2].born, default=None)
    return latest[:2] if latest and may_blame(latest[2]) else None


def _scalars_before(statement: Site, where: Where) -> Iterator[tuple[str, Site, Node]]:
    for outer in (statement.node, *statement.ancestors):
        if outer is statement.scope or not isinstance(outer, ast.stmt):
            break
        for node in reversed(lines.block_of(statement.at(outer))):
            if isinstance(node, ast.Assign) and node.lineno < outer.lineno:
                for target in getattr(node.targets[0], "elts", node.targets[:1]):
                    value = where.scope.vars.get(name := getattr(target, "id", ""))
                    if isinstance(value, Tensor) and value.shape in ((), (1,)) and value.node:
                        yield name, statement.at(outer), value.node


def _unfollowed_loss(statement: Site) -> tuple[str, Site] | None:
    """`loss = outputs.loss`, beside the step, which is only ever turned into a number."""
    for node in reversed(lines.block_of(statement)):
        match node:
            case ast.Assign(targets=[ast.Name() as loss], value=ast.Attribute(attr="loss")):
                reads = bindings.reads(statement.at(loss))
                uses = (getattr(statement.file.parent(read), "attr", None) for read in reads)
                if node.lineno < statement.node.lineno and all(use == "item" for use in uses):
                    return loss.id, statement
    return None


def _fixes(statement: Site, where: Where) -> list[Fix]:
    if (found := _loss_in(statement, where) or _unfollowed_loss(statement)) is None:
        return []
    name, anchor = found
    return [Fix(f"Call `{name}.backward()`", lines.add_before(anchor, f"{name}.backward()"))]
