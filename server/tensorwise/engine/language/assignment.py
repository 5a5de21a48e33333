"""Assignment in all its forms."""

from __future__ import annotations

import ast

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import retention
from tensorwise.engine.detectors.unpacking import check_count
from tensorwise.engine.flow import effort, unknowns
from tensorwise.engine.language import operators, scopes, sequences, subscripts
from tensorwise.engine.tensors import claims, presumption
from tensorwise.engine.tensors.shapes import UnknownShape
from tensorwise.model.facts.calls import Assigned
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.models import LayerAdded
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import all_tensors
from tensorwise.model.values.containers import Dict, List
from tensorwise.model.values.dims import ANONYMOUS, Poly, Traced
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Presumed, Tensor
from tensorwise.model.values.unknown import MISSING, Cause, Failed, Unknown, Value
from tensorwise.syntax.annotations import tensor_annotation
from tensorwise.syntax.walking import last_name


def assign(
    run: Machine,
    target: ast.expr,
    value: Value,
    hinted: bool = True,
    relied: Assumptions = NO_ASSUMPTIONS,
) -> None:
    if run.recall is not None:
        value = run.recall.value(run, target, value)
    if relied:
        value, relied = carrying.attach(run, value, relied)
    if isinstance(value, (Unknown, Poly)) and (name := last_name(target)):
        value = unknowns.named(run, value, name)
        if run.bindings is not None and name != "_" and not run.frame.scope.is_comprehension:
            run.bindings.name_size(run.frame, value, name)
    if run.bindings is not None and isinstance(value, (Traced, Poly)):
        if (name := last_name(target)) and not run.frame.scope.is_comprehension:
            run.bindings.name_target(run.frame, value, target, name)
    if isinstance(target, ast.Name):
        scope = scopes.owner_of(run.frame.scope, target.id)
        if hinted and run.bindings is not None and target.id != "_" and _tells(run, target, value):
            old = scope.vars.get(target.id, MISSING)
            run.bindings.note(run.frame, target, old, value, run.seeded, run.undecided)
        if hinted and run.census is not None and target.id != "_":
            run.census.note(run.frame.file, target, value, run.seeded)
        run.heap.bind(scope, target.id, value)
        if relied or scope.premises:
            carrying.store(run, scope, target.id, value, relied)
    elif isinstance(target, ast.Attribute):
        owner = run.evaluate(target.value)
        run.at(target)
        if (name := f".{target.attr}") in run.watched:
            run.record(Assigned(name, owner, value, _grad_flags(owner)))
        if isinstance(owner, Instance) and isinstance(value, Instance) and value.is_module:
            if owner.is_module and target.attr not in owner.vars and not run.frame.outside:
                run.record(LayerAdded(owner, target.attr, value))
        run.set_attribute(owner, target.attr, value)
        carrying.store(run, owner, target.attr, value, relied)
    elif isinstance(target, ast.Subscript):
        owner, index = run.evaluate(target.value), run.evaluate(target.slice)
        run.at(target)
        run.set_item(owner, index, value)
        carrying.store(run, owner, index, value, relied)
    elif isinstance(target, ast.Starred):
        assign(run, target.value, value, hinted, relied)
    elif isinstance(target, (ast.Tuple, ast.List)):
        parts = target.elts
        star = next((i for i, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
        run.at(target)
        if isinstance(value, UnknownShape) and star is None:
            value = value.named(run, [p.id if isinstance(p, ast.Name) else "_" for p in parts])
        items = sequences.unpack(run, value, len(parts), star)
        if star is None and items and isinstance(items[0], Failed):
            check_count(run, value, len(parts), _measured(run))
        if isinstance(value, Unknown) and value.parts and star is None:
            items = tuple(value.parts.get(at, item) for at, item in enumerate(items))
        for part, item in zip(parts, items, strict=True):
            run.assign(part, item, hinted, relied and carrying.of_items(relied))


def _tells(run: Machine, target: ast.Name, value: Value) -> bool:
    """Past the effort limit, a lost shape says nothing against the hints that a name has."""
    shape = value.shape if isinstance(value, Tensor) else None
    if not effort.is_exhausted(run) or (shape is not None and ANONYMOUS not in map(str, shape)):
        return True
    return run.bindings is not None and not run.bindings.has_seen(target)


def _grad_flags(owner: Value) -> set[bool | None]:
    if isinstance(owner, Instance):
        return {parameter.requires_grad for _, parameter in all_tensors(owner)}
    tensor = owner.tensor if isinstance(owner, Presumed) else owner
    return {tensor.requires_grad if isinstance(tensor, Tensor) else None}


def _measured(run: Machine) -> Value:
    """The `x` of a statement that unpacks `x.shape` or `x.size()`."""
    source = getattr(run.site.statement.node, "value", None)
    source = source.func if isinstance(source, ast.Call) else source
    if isinstance(source, ast.Attribute) and source.attr in ("shape", "size"):
        return _held_by(run, source.value)
    return MISSING


def execute_assign(run: Machine, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is None:
        return
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], (ast.Tuple, ast.List)):
        presumption.before_measuring(run, node.value)
    value = run.evaluate(node.value)
    relied = run.relied
    if isinstance(node, ast.AnnAssign) and (annotation := tensor_annotation(node.annotation)):
        run.at(node)
        value = claims.honour(run, value, annotation, dict(run.frame.axes or {}))
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        if run.loops and isinstance(value, Tensor) and value.node is not None:
            before = retention.graph_nodes(_held_by(run, target))
            run.at(node)
            retention.note_total(run, before, value, MISSING, node.value)
        run.assign(target, value, relied=relied)


def _held_by(run: Machine, target: ast.expr) -> Value:
    """The present value of a target, if finding it calls nothing."""
    if isinstance(target, (ast.Name, ast.Constant)):
        return scopes.read(run, target.id) if isinstance(target, ast.Name) else target.value
    if isinstance(target, (ast.Attribute, ast.Subscript)):
        owner = _held_by(run, target.value)
        if isinstance(target, ast.Attribute) and isinstance(owner, Instance):
            return owner.vars.get(target.attr, MISSING)
        if isinstance(target, ast.Subscript) and isinstance(owner, Dict):
            return subscripts.entry(owner, _held_by(run, target.slice))
    return MISSING


def execute_augmented(run: Machine, node: ast.AugAssign) -> None:
    target = node.target
    owner: Value = MISSING
    index: Value = MISSING
    if isinstance(target, ast.Name):
        old = scopes.read(run, target.id)
    elif isinstance(target, ast.Attribute):
        owner = run.evaluate(target.value)
        run.at(target)
        old = run.attribute(owner, target.attr)
    else:
        owner, index = run.evaluate(target.value), run.evaluate(target.slice)
        run.at(target)
        old = run.item(owner, index)
    added = run.evaluate(node.value)
    before = retention.graph_nodes(old)
    run.site = Operation(run.frame.file, node, None, (old, added), {})
    if isinstance(old, List) and run.loops:
        added = retention.keep(run, old, added, node.value)
    new = operators.in_place(run, operators.NAMES[type(node.op)], old, added)
    new = unknowns.stamped(run, new, Cause.UNMODELLED, "", old, added)
    new, relied = carrying.attach(run, new, carrying.take(run))
    if before:
        retention.note_total(run, before, new, added, node.value)
    elif run.loops and isinstance(owner, Unknown):
        retention.note_entry(run, node, new, added)
    if isinstance(target, ast.Name):
        run.assign(target, new, hinted=new is not old, relied=relied)
    elif isinstance(target, ast.Attribute):
        run.set_attribute(owner, target.attr, new)
    else:
        run.set_item(owner, index, new)


def execute_delete(run: Machine, node: ast.Delete) -> None:
    pending = list(node.targets)
    for target in pending:
        if isinstance(target, ast.Name):
            scopes.bind(run, target.id, MISSING)
        elif isinstance(target, ast.Subscript):
            subscripts.delete(run, run.evaluate(target.value), run.evaluate(target.slice))
        elif isinstance(target, ast.Attribute):
            owner = run.evaluate(target.value)
            if isinstance(owner, Instance) and owner.cls.find("__delattr__") is not MISSING:
                run.call_method(owner, "__delattr__", target.attr)
            elif isinstance(owner, Instance):
                run.heap.bind(owner, target.attr, MISSING)
            else:
                unknowns.note_assignment(run, owner, target.attr)
        elif isinstance(target, (ast.Tuple, ast.List)):
            pending += target.elts
