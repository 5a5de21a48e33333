"""A learning-rate scheduler steps before its optimizer has.

A scheduler sets the first learning rate when it is made, and each `step()` moves on to the next.
Stepping it first, as was usual before PyTorch 1.1, skips the first value of the schedule.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for epoch in range(3):
        scheduler.step()
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for epoch in range(3):
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
        scheduler.step()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import SchedulerStepped, Stepped
from tensorwise.model.values.objects import Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.operands import callee_of, note, quoted
from tensorwise_rules.training import _gradients as gradients


@rule("training/scheduler-first", Severity.WARNING)
def check(event: SchedulerStepped, facts: Facts) -> Iterator[Complaint]:
    where, optimizer = event.where, event.optimizer
    if event.has_argument or not where.loops or not isinstance(optimizer, Instance):
        return
    steps = gradients.steps_of(facts, optimizer)
    if not steps or steps[0].where.time < where.time:
        return
    loop = next((loop for loop in where.loops[::-1] if loop in steps[0].where.loops), None)
    if loop is None or not _is_sure_to_be_first(event, steps[0]):
        return
    if any(loop is not inner and inner.repeats for inner in where.loops[where.loops.index(loop) :]):
        return  # a loop of its own winds the schedule forward on purpose
    if not facts.surely_absent("step", where, on=optimizer):
        return
    yield Complaint(
        f"{quoted(callee_of(where.site), 'the scheduler')} runs before the optimizer's first step, "
        "so the first learning rate of the schedule is skipped",
        note(steps[0].where.site, "the optimizer first steps here"),
        _fixes(event, steps[0]),
    )


def _is_sure_to_be_first(event: SchedulerStepped, step: Stepped) -> bool:
    branches = timeline.enclosing(event.where, timeline.BRANCHES)
    others = timeline.enclosing(step.where, timeline.BRANCHES)
    own = branches - others
    for node, is_else in own:
        block = getattr(node, "orelse" if is_else else "body", None)
        skips = isinstance(block, list) and isinstance(block[-1], ast.Continue)
        if skips or (node, not is_else) in others:
            return False  # it stands in for training that a resumed run leaves out
    # Otherwise it follows a step that only some iterations take.
    is_ahead = timeline.is_written_before(event.where, step.where)
    return is_ahead and (not own or may_blame(event.where))


def _fixes(event: SchedulerStepped, step: Stepped) -> list[Fix]:
    statement = event.where.site.statement
    place = timeline.place_in(step.where, statement)
    anchor = lines.sibling_around(place, statement) if place else None
    if anchor is None or not isinstance(statement.node, ast.Expr):
        return []
    match [it.node for it in lines.below(anchor)]:
        case [ast.Expr(ast.Call(ast.Attribute(attr="update"), args=[])) as update, *_]:
            anchor = anchor.at(update)  # a GradScaler's two calls stay together
    changes = lines.move(statement, anchor, after=True)
    return [Fix("Step the scheduler after the optimizer", changes)]
