"""Gradients are cleared before the optimizer has used them.

The order is `zero_grad()`, `backward()`, `step()`. With `zero_grad()` between the other two, or
with `step()` ahead of `backward()`, the optimizer finds no gradients and the model never changes.
When gradients are accumulated over several batches, `zero_grad()` belongs with the step.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        model(batch).square().mean().backward()
        optimizer.zero_grad()
        optimizer.step()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Around, Between
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Event, Stepped, Untracked, Zeroed
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.operands import note
from tensorwise_rules.training import _gradients as gradients


@rule("training/erased-gradients", Severity.WARNING)
def check(step: Stepped, facts: Facts) -> Iterator[Complaint]:
    zeros = reversed(timeline.before(step.where, facts.of(Zeroed)))
    zero = next((z for z in zeros if gradients.clears_all(z, step)), None)
    passes = facts.memo(timeline.backward_passes)
    if zero is None or step.has_closure or timeline.between(zero.where, step.where, passes):
        return
    later = timeline.after(step.where, gradients.steps_of(facts, step.optimizer))
    if not step.where.loops and any(it.where.loops for it in later):
        return  # an empty step ahead of training, which makes the optimizer's state
    nearby = [e for e in passes if e.where.loops[: len(step.where.loops)] == step.where.loops]
    if not nearby or _may_be_refilled(zero, step, facts):
        return
    name = gradients.name_of(step.where.site, step.optimizer)
    earlier = timeline.before(zero.where, nearby)
    # A pass that is written after the step belongs to the iteration before.
    if earlier and timeline.is_written_before(earlier[-1].where, step.where):
        yield from _cleared_too_late(zero, step, earlier, name, facts)
    elif step.where.loops:
        yield _stepped_too_early(zero, step, nearby[0], name)


@rule("training/erased-gradients", Severity.WARNING)
def check_untracked(step: Untracked) -> Iterator[Complaint]:
    """Three statements in a row show the mistake, even if we do not know the optimizer."""
    statement = step.where.site.statement
    block = lines.block_of(statement) if step.method == "step" else []
    calls = [_plain_call(node) for node in block]
    for position in range(2, len(block)):
        backward, zero, last = calls[position - 2 : position + 1]
        if block[position] is not statement.node or not (backward and zero and last):
            continue
        if (backward[1], zero, last[1]) == ("backward", (last[0], "zero_grad"), "step"):
            early, late = (statement.at(node) for node in block[position - 2 : position])
            fix = Fix("Move `zero_grad()` before the backward pass", lines.move(late, early, False))
            yield _erased(late, statement, f"`{last[0]}`", fix)


def _plain_call(statement: ast.stmt) -> tuple[str, str] | None:
    """The receiver and the method of a call with no positional arguments, such as a closure."""
    match statement:
        case ast.Expr(ast.Call(func=ast.Attribute(value=receiver, attr=method), args=[])):
            return ast.unparse(receiver), method
    return None


def _may_be_refilled(zero: Zeroed, step: Stepped, facts: Facts) -> bool:
    return (
        zero.where.loops != step.where.loops
        or not timeline.accompanies(zero.where, step.where)
        or facts.memo(gradients.writes_grad)
        or not facts.surely_absent("backward", Between(zero.where, step.where))
    )


def _cleared_too_late(
    zero: Zeroed, step: Stepped, passes: list[Event], name: str, facts: Facts
) -> Iterator[Complaint]:
    steps = timeline.before(passes[-1].where, facts.of(Stepped))
    since = steps[-1].where.time if steps else 0
    first = next(event for event in passes if event.where.time > since)
    if timeline.between(first.where, zero.where, gradients.steps_of(facts, step.optimizer)):
        return  # they were used, and this further step is merely idle
    statement = zero.where.site.statement
    place = timeline.place_in(first.where, statement)
    if place is not None and place.statement.node in lines.block_of(statement):
        title, changes = "before the backward pass", lines.move(statement, place.statement, False)
    else:
        title, changes = "after the step", lines.move(statement, step.where.site.statement, True)
    fix = Fix(f"Move `zero_grad()` {title}", changes)
    yield _erased(zero.where.site, step.where.site, name, fix)


def _erased(zero: Site, step: Site, optimizer: str, fix: Fix) -> Complaint:
    return Complaint(
        f"this clears the gradients that `backward()` has just computed, before {optimizer} steps, "
        "so the model never changes",
        note(step, "this step finds no gradients"),
        [fix],
        cause=step.node,
        at=zero,
    )


def _stepped_too_early(zero: Zeroed, step: Stepped, backward: Event, name: str) -> Complaint:
    statement = step.where.site.statement
    place = timeline.place_in(backward.where, statement)
    anchor = lines.sibling_around(place, statement) if place else None
    changes = lines.move(statement, anchor, after=True) if anchor else ()
    return Complaint(
        f"{name} steps before `backward()`, when its gradients have just been cleared, so the "
        "model never changes",
        note(zero.where.site, "they are cleared here"),
        [Fix("Move the step after the backward pass", changes)],
        cause=step.where.site.node,
    )


@rule("training/erased-gradients", Severity.WARNING)
def check_accumulation(step: Stepped, facts: Facts) -> Iterator[Complaint]:
    """The step is taken on every n-th batch, but the gradients are cleared on each."""
    loop = step.where.loop
    branches = timeline.conditions_within(loop, step.where) if loop else []
    if loop is None or not any(map(timeline.is_periodic, branches)):
        return
    steps = timeline.inside(loop, facts.of(Stepped))
    if any(other.where.site.node is not step.where.site.node for other in steps):
        return  # as in a GAN, whose other optimizer uses these backward passes
    passes = timeline.inside(loop, facts.memo(timeline.backward_passes))
    zeros = [z for z in timeline.inside(loop, facts.of(Zeroed)) if gradients.clears_all(z, step)]
    always = [e for e in (*zeros, *passes) if not timeline.conditions_within(loop, e.where)]
    if not zeros or not passes or len(always) < len(zeros) + len(passes):
        return
    if loop.site.has(ast.Continue) or facts.memo(gradients.reads_grad):
        return
    if not facts.surely_absent("step", Around(step.where, loop)):
        return
    site = zeros[0].where.site
    changes = lines.move(site.statement, step.where.site.statement, after=True)
    yield Complaint(
        "this clears the gradients on every batch, but the optimizer steps on some only, so "
        "nothing accumulates and the other batches are wasted",
        note(step.where.site, "the step is taken here"),
        [Fix("Move `zero_grad()` after the step", changes)],
        cause=step.where.site.node,
        at=site,
    )
