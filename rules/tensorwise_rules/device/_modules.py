"""A mismatch in which the model, or one of its layers, is what is misplaced."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.model.facts.core import Call, outwards
from tensorwise.model.facts.devices import DeviceMismatch
from tensorwise.model.module_tree import all_tensors
from tensorwise.model.provenance import origin
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.device._holders import was_moved
from tensorwise_rules.device._placing import bare_cuda, device_variable, device_words
from tensorwise_rules.device._words import anchor_note, anchor_on, stray_on
from tensorwise_rules.edits import lines
from tensorwise_rules.edits.blocks import is_main_guard
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.activations import is_loss
from tensorwise_rules.queries.arrival import line_of, module_calls, sources
from tensorwise_rules.queries.models import is_part
from tensorwise_rules.queries.operands import (
    all_written_for,
    callee_of,
    class_name,
    expression_of,
    layer_place,
    note,
    operands,
    operation_name,
    quoted,
)


def owner(fault: DeviceMismatch) -> Instance | None:
    """The running module whose own parameter or buffer is misplaced."""
    layer = fault.where.layer
    if layer is not None and any(value is fault.stray for value in layer.vars.values()):
        return layer
    strays = set(sources(fault.stray, "device"))
    for _, module in module_calls(fault.where):
        weights = (tensor for _, tensor in all_tensors(module) if tensor.device == CPU)
        if not was_moved(module) and not strays.isdisjoint(weights):
            return module
    return None


def stray_layer(fault: DeviceMismatch, layer: Instance) -> Complaint:
    where = fault.where
    call, model = next(iter(module_calls(where)), (where.call, layer))
    assert call is not None
    name = callee_of(call.site)
    # A method such as `model.decode(z)` runs layers without calling the model.
    for outer in where.calls:
        receiver, value = next(operands(outer.site), (None, None))
        if isinstance(value, Instance) and value.is_module and value is not model:
            if outer.args[:1] == (value,) and is_part(model, value):
                call, model, name = outer, value, receiver
    given = quoted(expression_of(call.site, fault.anchor), "its input")
    if (moved := fault.stray.moved_at) is not None and fault.stray_device == CPU:
        return Complaint(
            f"{quoted(name, 'the model')} is on the CPU since {line_of(moved, call.site)}, "
            f"but {given} is {anchor_on(fault)}",
            note(moved, "a module is moved in place, so this changes the model itself"),
            _move_before(fault, call),
            cause=moved.node,
            at=call.site,
        )
    if layer is model or not was_moved(model):
        part = "the weight of " * is_loss(fault.op)
        return Complaint(
            f"{part}{quoted(name, 'the model')} is {stray_on(fault)}, "
            f"but {given} is {anchor_on(fault)}",
            note(model.site, f"this {class_name(model)} is never put {anchor_on(fault)}")
            + anchor_note(fault),
            _move_model(fault, call, model),
            cause=model.site and model.site.node,
            at=call.site,
        )
    return Complaint(
        f"{operation_name(where)} is {stray_on(fault)}, but the rest of the model and "
        f"its input are {anchor_on(fault)}",
        note(layer.site, "made here, out of reach of the model's `.to()`") + anchor_note(fault),
        _move_layer(fault, layer) or _move_model(fault, call, model),
        cause=layer.site and layer.site.node,
        at=layer_place(where),
    )


def _move_model(fault: DeviceMismatch, call: Call, model: Instance) -> list[Fix]:
    """Where the model gets its name, in the outermost function that has it."""
    where, device = fault.where, fault.anchor_device
    calls = list(where.calls)[::-1]
    uses = [(part, outer.scope) for outer in calls for part in all_written_for(outer.site, model)]
    callee = callee_of(call.site)
    for use, scope in [*uses, *([(callee, call.scope)] if callee else [])]:
        value = use if isinstance(use.node, ast.Call) else bindings.bound_value(use)
        words = value and device_variable(where, scope, value, device)
        if value and not words and value.scope is use.scope and _uses_cuda(fault.anchor):
            return edits.suffix_fixes("Move it with `{}`", value, ".cuda()")
        if value and words and (value.scope is use.scope or _is_member_at(words, value)):
            return edits.suffix_fixes("Move it with `{}`", value, f".to({words})")
    return _move_layer(fault, model) or _move_before(fault, call)


def _is_member_at(words: str, place: Site) -> bool:
    """Whether it is `self.something`, in the method of `place`."""
    parameters = place.scope.args.args if isinstance(place.scope, ast.FunctionDef) else []
    is_method = isinstance(place.file.parent(place.scope), ast.ClassDef)
    return is_method and any(words.startswith(f"{it.arg}.") for it in parameters[:1])


def _move_before(fault: DeviceMismatch, call: Call) -> list[Fix]:
    callee = callee_of(call.site) if isinstance(call.callee, Instance) else None
    words = device_words(fault.where, call.scope, call.site, fault.anchor_device, in_model=False)
    if callee is None or words is None:
        return []
    suffix = f".to({words})"
    line = lines.add_before(call.site.statement, callee.text + suffix) if callee.is_path else ()
    return [Fix(f"Move it with `{suffix}`", line or edits.append(callee, suffix))]


def _uses_cuda(tensor: Tensor) -> bool:
    """Whether a bare `.cuda()` that always runs put it on the GPU."""
    site = bare_cuda(origin(tensor, "device"))
    return site is not None and all(map(is_main_guard, site.conditions))


def _move_layer(fault: DeviceMismatch, layer: Instance) -> list[Fix]:
    """Possible when the code that made the layer is still running."""
    where, made = fault.where, layer.site
    # A new head may be a Sequential, all of whose layers have to move.
    for holder in where.objects:
        if holder.site and made and not was_moved(holder):
            made = holder.site
    for call in where.calls:
        if made is not None and call.site.scope is made.scope:
            in_model = any(isinstance(outer.callee, Instance) for outer in outwards(call.caller))
            if words := device_words(where, call.scope, made, fault.anchor_device, in_model):
                return edits.suffix_fixes("Move it with `{}`", made, f".to({words})")
    return []
