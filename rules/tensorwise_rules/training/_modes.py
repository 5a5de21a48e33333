"""Which calls of a model train it, which evaluate it, and which of its layers care."""

from __future__ import annotations

import ast
from dataclasses import replace
from itertools import filterfalse

from tensorwise.base.results import Fix
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Loop, Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, ModelCalled, ModeSet, Stepped
from tensorwise.model.module_tree import LOADED_IN_EVAL, MODAL, walk
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.objects import Function, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import is_part, weights_of
from tensorwise_rules.queries.operands import callee_of, calls_directly, class_name, written_for

DROPOUTS = "dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout"
MODAL_OPS = frozenset([*DROPOUTS.split(), "batch_norm"])
# They apply dropout inside an op of their own.
DROPPING_LAYERS = ("RNN", "LSTM", "GRU", "MultiheadAttention")
TRANSFORMER_LAYERS = ("TransformerEncoderLayer", "TransformerDecoderLayer")


def _is_positive(rate: object) -> bool:
    return isinstance(rate, (int, float)) and rate > 0


def _follows_mode(applied: Applied) -> bool:
    layer = applied.where.layer
    if applied.name == "batch_norm":
        return layer is not None and isinstance(applied.operands.get("running_mean"), Tensor)
    reads_mode = layer is not None or applied.where.site.has_member("training")
    return reads_mode and _is_positive(applied.operands.get("p", 0.5))


def _idle_ops(facts: Facts) -> dict[object, list[Applied]]:
    """By their layers, the ops that did the same in both modes, as after `dropout.p = 0`."""
    found: dict[object, list[Applied]] = {}
    with facts.seen.at(None):
        for applied in filterfalse(_follows_mode, facts.named(Applied, *MODAL_OPS)):
            found.setdefault(applied.where.layer, []).append(applied)
    return found


def _modal_ops(facts: Facts) -> dict[Instance, list[Applied]]:
    found: dict[Instance, list[Applied]] = {}
    with facts.seen.at(None):
        for applied in filter(_follows_mode, facts.named(Applied, *MODAL_OPS)):
            models = applied.where.objects
            is_loaded = any(LOADED_IN_EVAL in model.vars for model in models)
            for model in models:
                if model in found or not is_loaded or _is_switched_before_use(model, facts):
                    found.setdefault(model, []).append(applied)
    return found


def _has_become_idle(applied: Applied, now: Where, facts: Facts) -> bool:
    idle = facts.memo(_idle_ops).get(applied.where.layer, ())
    if applied.where.layer and applied.where.layer.cls.site:  # a `forward` may have several
        idle = [it for it in idle if it.where.site.node is applied.where.site.node]
    since = applied.where.time if applied.where.time < now.time else 0
    return any(since < it.where.time < now.time for it in idle)


def modal_layer(call: ModelCalled, facts: Facts) -> tuple[str, Site | None] | None:
    """The name and place of a part of the model that works differently in the two modes."""
    model = call.model
    for applied in facts.memo(_modal_ops).get(model, ()):
        if not _has_become_idle(applied, call.where, facts):
            part = applied.where.layer
            place = (part.site if part else None) or applied.where.site
            return class_name(part) if part else applied.name, place
    for _, layer in walk(model):
        name, members = class_name(layer), layer.vars
        if isinstance(inner := members.get(MODAL), str):
            if LOADED_IN_EVAL not in members or _is_switched_before_use(model, facts):
                return inner, layer.site
        rate = members.get("dropout")
        if name in TRANSFORMER_LAYERS and isinstance(rate, Instance):
            rate = rate.vars.get("p")
        elif name not in DROPPING_LAYERS or members.get("num_layers") == 1:
            continue
        if layer.cls.site is None and _is_positive(rate):
            return f"{name} with dropout", layer.site
    return None


def _is_switched_before_use(model: Instance, facts: Facts) -> bool:
    first = next(iter(switches(model, facts)), None)
    calls = timeline.before(first.where, facts.of(ModelCalled)) if first else []
    is_evaluated = any(call.model is model and not call.where.grad_enabled for call in calls)
    return first is not None and not is_evaluated


def as_written(call: ModelCalled) -> ModelCalled:
    """A layer that runs in `model.forward(x)` or `model.predict(x)` stands for that whole call."""
    where, entered = call.where, []
    whole = call
    for outer in where.calls:
        function, owner = outer.callee, next(iter(outer.args), None)
        if not isinstance(function, Function):
            continue
        entered.append(function.node)
        if not isinstance(owner, Instance) or not owner.is_module or owner is call.model:
            continue
        loops = tuple(loop for loop in where.loops if loop.site.scope not in entered)
        drives = any(loop.trains or loop.over_loader for loop in where.loops[len(loops) :])
        if drives or not is_part(call.model, owner):
            break
        if outer.caller is not None or outer.site.node is not function.node:
            whole = replace(call, model=owner, inputs=outer.args[1:])
            whole.where = replace(where, site=outer.site, call=outer.caller, loops=loops)
    return whole


def model_expression(call: ModelCalled) -> Site | None:
    site = call.where.site
    return callee_of(site) if calls_directly(site, call.model) else written_for(site, call.model)


def switches(model: Instance, facts: Facts) -> list[ModeSet]:
    """Those that touch the model or a part of it."""
    parts = {part for _, part in walk(model)}
    switched = {event.module for event in facts.of(ModeSet)}
    related = {module for module in switched if module in parts or is_part(model, module)}
    return [event for event in facts.of(ModeSet) if event.module in related]


def feeds_backward(call: ModelCalled, facts: Facts) -> bool:
    nodes = [output.node for output in call.outputs if output.node]
    if any(node.reached for node in nodes):
        return True
    if call.where.grad_enabled is False or (nodes and facts.may_blame(*nodes)):
        return False
    # We lost its graph, so go by whether a backward pass follows in the same loop.
    passes = facts.memo(timeline.backward_passes)
    return any(e.where.time > call.where.time and e.where.loops == call.where.loops for e in passes)


def updates(step: Stepped, model: Instance) -> bool:
    return not weights_of(model).isdisjoint(step.parameters)


def taught_values(facts: Facts) -> set[Tensor]:
    """All that some backpropagated loss is computed from, targets included."""
    return {source for event in facts.of(Backpropagated) for source in ancestry(event.root)}


def switch_fix(call: ModelCalled, method: str, loop: Loop | None, then: str = "") -> list[Fix]:
    """Calls `train` or `eval` ahead of the loop, or of the call. `then` undoes it afterwards."""
    site = call.where.site
    callee = model_expression(call)
    if callee is None or not callee.is_path:
        return []
    anchor = site.statement
    if loop is not None and loop.site.scope is site.scope:
        if bindings.is_bound_before(callee.text, loop.site):
            anchor = loop.site.statement
    while isinstance(parent := site.file.parent(anchor.node), ast.With) and method == "eval":
        anchor = anchor.at(parent)
    changes = lines.add_before(anchor, f"{callee.text}.{method}()")
    if then:
        undoing = lines.add_after(anchor, f"{callee.text}.{then}()")
        changes = changes + undoing if changes and undoing and not _may_jump_out(anchor) else ()
    return [Fix(f"Call `{callee.text}.{method}()` first", changes)]


def _may_jump_out(block: Site) -> bool:
    jumps = (it for it in ast.walk(block.node) if isinstance(it, (ast.Break, ast.Continue)))
    return block.has(ast.Return) or any(block.at(it).loops == block.loops for it in jumps)
