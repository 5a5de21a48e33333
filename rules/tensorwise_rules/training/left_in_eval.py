"""A model is trained in the mode that an evaluation left it in.

`eval()` lasts until `train()` is called. After the first validation, every later batch trains with
dropout switched off and with batch norm's statistics frozen.

Reported:

    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(3):
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            print(model(torch.randn(8, 4)).mean())

Instead:

    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(3):
        model.train()
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            print(model(torch.randn(8, 4)).mean())

Training in evaluation mode on purpose, with no evaluation in between, is not reported.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Between
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import ModelCalled, ModeSet, Stepped
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.models import is_part, weights_of
from tensorwise_rules.queries.operands import note, quoted
from tensorwise_rules.training import _modes as modes


@rule("training/left-in-eval", Severity.WARNING, absence=True)
def check(call: ModelCalled, facts: Facts) -> Iterator[Complaint]:
    where = call.where
    if call.training is True or where.grad_enabled is False or not where.loops:
        return
    step = next((s for s in facts.of(Stepped) if s.where.time > where.time), None)
    layer = modes.modal_layer(call, facts) if step else None
    if step is None or layer is None or not modes.feeds_backward(call, facts):
        return
    switch = _unreverted_eval(call, facts)
    call = modes.as_written(call)
    where = call.where
    if not where.loops or where.loops[-1] not in step.where.loops:
        return
    if switch is None or not modes.updates(step, call.model):
        return
    between = timeline.between(where, step.where, modes.switches(call.model, facts))
    if any(other.training is not False for other in between):
        return  # this pass only prepares the one that trains, as an adversarial attack does
    if _adapts_a_part(call, step, switch, facts):
        return
    effect = "keeps its old statistics" if "Norm" in layer[0] else "is switched off"
    loop = next((loop for loop in where.loops[::-1] if loop.began > switch.where.time), None)
    yield Complaint(
        f"{quoted(modes.model_expression(call), 'the model')} is trained after an evaluation "
        f"that is never undone with `train()`, so its {layer[0]} {effect}",
        note(switch.where.site, "evaluation mode starts here"),
        [] if _has_frozen_part(call, facts) else modes.switch_fix(call, "train", loop),
        cause=call.model.site and call.model.site.node,
        at=where.site,
    )


def _has_frozen_part(call: ModelCalled, facts: Facts) -> bool:
    """`train()` on the whole would undo that."""
    frozen = (it.module for it in modes.switches(call.model, facts) if it.training is False)
    return any(not is_part(call.model, module) for module in frozen)


def _adapts_a_part(call: ModelCalled, step: Stepped, switch: ModeSet, facts: Facts) -> bool:
    """A model that is never in training mode, and of which only some parameters are updated."""
    if switch.where.loops or any(s.training for s in modes.switches(call.model, facts)):
        return False
    if timeline.before(switch.where, facts.of(Stepped)):
        return False
    return facts.may_blame(step) and not weights_of(call.model).issubset(step.parameters)


def _unreverted_eval(call: ModelCalled, facts: Facts) -> ModeSet | None:
    """The `eval()` that is still in force, if it was called for the sake of an evaluation."""
    switches = modes.switches(call.model, facts)
    earlier = timeline.before(call.where, switches)
    if not earlier or earlier[-1].training is not False:
        return None
    last = earlier[-1]
    if not is_part(call.model, last.module):
        return None  # a part that is frozen on purpose
    if not facts.surely_absent("train", Between(last.where, call.where), on=call.model):
        return None
    shared = [loop for loop in last.where.loops if loop in call.where.loops]
    if call.training is None:
        undoing = [switch for switch in switches if switch.training is not False]
        if not shared or timeline.inside(shared[-1], undoing):
            return None  # the two calls may be on paths that exclude each other
        if any(map(_may_be_the_end, timeline.conditions_within(shared[-1], last.where))):
            return None
    following = timeline.between(last.where, call.where, facts.of(ModelCalled))
    first = next((other for other in following if other.model is call.model), None)
    if first is None or modes.feeds_backward(first, facts):
        return None
    loop = first.where.loop
    if loop in call.where.loops and loop not in last.where.loops:
        if not facts.memo(modes.taught_values).isdisjoint(first.outputs):
            return None  # it gives targets to train on, as a policy's old probabilities are
    # Training that the same iteration has switched to evaluation mode just before is meant so.
    direct = last.where.scope is call.where.scope and timeline.accompanies(last.where, call.where)
    direct &= last.where.loops == call.where.loops
    return None if direct and last.where.site.span < call.where.site.span else last


def _may_be_the_end(branch: ast.AST) -> bool:
    """`if epoch == last`, after which nothing more is trained; unlike `if phase == "val"`."""
    test = getattr(branch, "test", branch)
    if any(isinstance(getattr(node, "value", None), str) for node in ast.walk(test)):
        return False
    compares = any(isinstance(node, (ast.Eq, ast.GtE)) for node in ast.walk(test))
    return compares and not timeline.is_periodic(branch)
