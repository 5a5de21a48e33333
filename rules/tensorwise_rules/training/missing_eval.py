"""A model with dropout or batch norm is evaluated in training mode.

`no_grad` does not change the mode. Without `eval()`, dropout keeps zeroing activations at random,
and batch norm uses each batch's statistics and learns from the test data. The results are worse
than the model is, and differ from run to run.

Reported:

    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 3))
    loader = torch.utils.data.DataLoader(torch.randn(64, 4), batch_size=16)
    with torch.no_grad():
        for batch in loader:
            print(model(batch).argmax(1))

Instead:

    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 3))
    loader = torch.utils.data.DataLoader(torch.randn(64, 4), batch_size=16)
    model.eval()
    with torch.no_grad():
        for batch in loader:
            print(model(batch).argmax(1))

To keep dropout on by choice, as for Monte Carlo estimates, call `train()` just before.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Applied, Called
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import ModelCalled, Stepped
from tensorwise.model.provenance import ancestry, history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.names import loaded_names, stored_names
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, quoted
from tensorwise_rules.training import _modes as modes

# What is done with an output that is compared with the truth, and with one that is a prediction.
SCORING = frozenset(
    """eq cross_entropy nll_loss mse_loss l1_loss smooth_l1_loss binary_cross_entropy
    binary_cross_entropy_with_logits""".split()
)
PREDICTING = SCORING | {"argmax", "max", "topk", "softmax", "gt", "ge", "round"}
COPYING = ("expand", "repeat", "repeat_interleave", "tile")
WATCHED = " ".join([*PREDICTING, *modes.MODAL_OPS, "load_state_dict"])


@rule("training/missing-eval", Severity.WARNING, consults=WATCHED, absence=True)
def check(call: ModelCalled, facts: Facts) -> Iterator[Complaint]:
    if call.training is not True or call.where.grad_enabled is None:
        return
    learning = facts.memo(timeline.learning_loops)
    over_loaders = (loop for loop in call.where.loops if loop.over_loader)
    if call.where.grad_enabled and learning.issuperset(over_loaders):
        return
    layer = modes.modal_layer(call, facts)
    if layer is None or _is_chosen(call, facts) or not facts.may_blame(call.model.cls):
        return
    call = modes.as_written(call)
    where = call.where
    loops = timeline.own_loops(where)
    loop = loops[-1] if loops else None
    if where.grad_enabled and (loop is None or not loop.over_loader or loop in learning):
        return
    if not _evaluates(call, loop, facts):
        return
    effect = "uses and learns this data's statistics" if "Norm" in layer[0] else "is still active"
    yield Complaint(
        f"{quoted(modes.model_expression(call), 'the model')} is evaluated without `eval()`, "
        f"so its {layer[0]} {effect}",
        note(layer[1], "this works differently in training mode"),
        _fixes(call, loop, facts),
        at=where.site,
    )


def _evaluates(call: ModelCalled, loop: Loop | None, facts: Facts) -> bool:
    where, learning = call.where, facts.memo(timeline.learning_loops)
    if _is_ignored(where.site) or _takes_copies(call):
        return False
    if any(getattr(c.callee, "name", None) == "__init__" for c in where.calls):
        return False
    same = [other for other in facts.of(ModelCalled) if _is_same_call(other, call)]
    outputs = {output for other in (call, *same) for output in other.outputs}
    if not outputs.isdisjoint(facts.memo(modes.taught_values)):
        return False  # a teacher, or a generator while its critic learns
    steps = timeline.before(where, facts.of(Stepped))
    calls = (it for it in timeline.before(where, facts.of(ModelCalled)) if it.model is call.model)
    trained = any(modes.updates(step, call.model) for step in steps) or any(map(_is_reached, calls))
    if loop is not None and loop in learning:
        judged = trained and _is_held_out(call, loop) and _goes_into(SCORING, outputs, facts)
        return judged and not _takes_generated_input(call, facts)
    if where.grad_enabled:
        is_traced = facts.accounts_for("backward", [output.node for output in outputs])
        return trained and is_traced and _goes_into(PREDICTING, outputs, facts)
    if loop is not None and loop.over_loader:
        if any(o.repeats and o not in learning and not o.over_loader for o in where.loops):
            return False  # many draws of the same data
        return not any(outer.over_loader and outer in learning for outer in where.loops) or (
            _goes_into(SCORING, outputs, facts)
        )
    if loop is not None and _repeats_one_input(call, loop):
        return False
    if not learning.isdisjoint(where.loops):
        # Rows of a dataset are being predicted; an agent that picks an action is not being tested.
        return trained and _goes_into(PREDICTING if _takes_rows(call) else SCORING, outputs, facts)
    return _is_loaded(call, facts) or (trained and _goes_into(PREDICTING, outputs, facts))


def _is_ignored(call: Site) -> bool:
    """It is run for its shape, or for its effect, as when batch norm is calibrated."""
    uses: list[ast.AST] = [] if isinstance(call.parent, ast.Expr) else [call.node]
    if name := bindings.name_given(call):
        uses = [*bindings.reads(name)]
    return all(getattr(call.file.parent(use), "attr", None) in ("shape", "size") for use in uses)


def _is_reached(call: ModelCalled) -> bool:
    return any(output.node is not None and output.node.reached for output in call.outputs)


def _is_same_call(other: ModelCalled, call: ModelCalled) -> bool:
    if other.where.grad_enabled is not call.where.grad_enabled:
        return False
    first, second = (timeline.places(event.where) for event in (other, call))
    return other.model is call.model and [s.node for s in first] == [s.node for s in second]


def _goes_into(ops: frozenset[str], outputs: set[Tensor], facts: Facts) -> bool:
    since = min((output.born for output in outputs), default=0)
    later = (it for it in facts.named(Applied, *ops) if it.where.time > since)
    given = (value for it in later for value in it.operands.values() if isinstance(value, Tensor))
    return any(not outputs.isdisjoint(ancestry(value)) for value in given)


def _takes_generated_input(call: ModelCalled, facts: Facts) -> bool:
    """A critic that is shown samples is being watched, not tested."""
    made = {o for other in facts.of(ModelCalled) if other is not call for o in other.outputs}
    return any(value in made for value in call.inputs if isinstance(value, Tensor))


def _takes_copies(call: ModelCalled) -> bool:
    """Copies of the same samples differ only by the model's randomness, so that is wanted."""
    step = _last_step(call)
    if step is None or step.op not in COPYING or not step.shape or not step.inputs[0].shape:
        return False
    return step.rank > step.inputs[0].rank or step.dims[0] != step.inputs[0].dims[0]


def _last_step(call: ModelCalled) -> Tensor | None:
    """What made its input, apart from moves and casts."""
    steps = (step for value in call.inputs if isinstance(value, Tensor) for step in history(value))
    return next((step for step in steps if step.op != "to"), None)


def _takes_rows(call: ModelCalled) -> bool:
    first = _last_step(call)
    return first is not None and first.op in ("getitem", "split", "chunk") and first.shape != ()


def _repeats_one_input(call: ModelCalled, loop: Loop) -> bool:
    """Only randomness makes that worth doing."""
    place = timeline.place_in(call.where, loop.site)
    return place is None or loaded_names(place.node).isdisjoint(stored_names(loop.site.node))


def _is_held_out(call: ModelCalled, loop: Loop) -> bool:
    """Its input is not the batch that the loop is training on."""
    tensors = [value for value in call.inputs if isinstance(value, Tensor)]
    return not loop.over_loader or (bool(tensors) and _repeats_one_input(call, loop))


def _is_loaded(call: ModelCalled, facts: Facts) -> bool:
    loads = timeline.before(call.where, facts.named(Called, "load_state_dict"))
    trains = any(it.where.time > call.model.born for it in facts.memo(timeline.backward_passes))
    return not trains and any(load.args[0] is call.model for load in loads)


def _is_chosen(call: ModelCalled, facts: Facts) -> bool:
    """Training mode was asked for, with no training since; or the parts are switched one by one."""
    earlier = timeline.before(call.where, modes.switches(call.model, facts))
    if not earlier:
        return False
    last = earlier[-1]
    if last.training is not True:
        return True
    return not timeline.between(last.where, call.where, facts.memo(timeline.backward_passes))


def _fixes(call: ModelCalled, loop: Loop | None, facts: Facts) -> list[Fix]:
    """Training that goes on afterwards must find its mode again."""
    where = call.where
    resumes = [outer for outer in where.loops if outer in facts.memo(timeline.learning_loops)]
    restored = [s for s in modes.switches(call.model, facts) if s.training]
    if resumes:
        needs_undoing = not timeline.inside(resumes[-1], restored)
    else:
        later = timeline.after(where, facts.of(Stepped))
        needs_undoing = bool(later) and not timeline.between(where, later[0].where, restored)
    own = None if loop in resumes else loop
    return modes.switch_fix(call, "eval", own, "train" if needs_undoing else "")
