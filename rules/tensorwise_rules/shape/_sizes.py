"""Explains how a size arose, and rewrites the argument that should have been that size."""

from __future__ import annotations

from tensorwise.base.results import Fix, Related
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import LayerInput
from tensorwise.model.provenance import axis_history, axis_origin, main_input
from tensorwise.model.timeline import LOOPS
from tensorwise.model.values.dims import Dim, Traced, equal, product
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.project.readers.documents import Setting
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import role
from tensorwise_rules.queries.operands import constructor_argument, note, step_place
from tensorwise_rules.queries.words import shapes
from tensorwise_rules.shape._resizing import is_literal, resize_fixes

MAX_MULTIPLE = 4  # a size that is up to this many times too small is scaled, not replaced


def flattened_from(tensor: Tensor, size: Dim) -> tuple[Tensor, Shape] | None:
    """The tensor whose last axes were merged into an axis of this size, and those axes."""
    source = main_input(axis_origin(tensor, size))
    if source is None or source.shape is None or len(source.shape) <= len(tensor.shape or ()):
        return None
    merged = (source.shape[start:] for start in range(1, len(source.shape) - 1))
    return next(((source, axes) for axes in merged if equal(product(axes), size)), None)


def explain(tensor: Tensor, size: Dim) -> list[Related]:
    step = axis_origin(tensor, size)
    flattened = flattened_from(tensor, size)
    if flattened is None:
        return note(step_place(step), f"{size} comes from here: {shapes(step)}")
    source, axes = flattened
    factors = " × ".join(map(str, axes))
    message = f"{size} = {factors}, flattened from {spell_shape(source.shape)}"
    return note(step_place(step), message) + explain_side(source)


def explain_side(maps: Tensor, axis: int = -1) -> list[Related]:
    sizes = axis_history(maps, axis)
    if len(sizes) < 2:
        return []
    name = "the last axis" if axis % maps.rank == maps.rank - 1 else f"axis {axis % maps.rank}"
    message = f"{name} went {' → '.join(map(str, sizes))}"
    return note(step_place(axis_origin(maps, sizes[-1])), message)


def explain_axis(tensor: Tensor, axis: int) -> list[Related]:
    if not tensor.shape or not -tensor.rank <= axis < tensor.rank:
        return []
    is_side = role(tensor, axis) == "space"
    return (explain_side(tensor, axis) if is_side else []) or explain(tensor, tensor.dims[axis])


def layer_size(layer: Instance, parameter: str, axis: int = -1) -> Value:
    value = layer.vars.get(parameter)
    if isinstance(value, tuple) and value:
        return value[axis] if -len(value) <= axis < 0 else None
    return value


def size_argument(layer: Instance, parameter: str, axis: int = -1) -> Site | None:
    value = layer_size(layer, parameter, axis)
    if not isinstance(value, Traced):
        return None
    in_config = value.site if isinstance(value.site, Setting) else None  # `Layer(**config)`
    return constructor_argument(layer, value) or in_config


def _producers_argument(fault: LayerInput, argument: Site) -> Site | None:
    """What the layer before was given for its output, if those words mean the same here."""
    producer = axis_origin(fault.input, fault.given).layer
    given = constructor_argument(producer, fault.given) if producer else None
    if given is None or given.scope is not argument.scope or given.text == argument.text:
        return None
    return None if given.is_inside(*LOOPS) or argument.is_inside(*LOOPS) else given


def input_size_fixes(fault: LayerInput, layer: Instance) -> list[Fix]:
    argument = size_argument(layer, fault.parameter, fault.axis)
    given, expected = fault.given, fault.expected
    if argument is None or not isinstance(given, int) or not isinstance(expected, int):
        return []
    flattened, name = flattened_from(fault.input, given), f"`{fault.parameter}`"
    size = layer_size(layer, fault.parameter, fault.axis)
    factors = flattened[1] if flattened else ()
    fixes = resize_fixes(name, argument, size, given, factors, fault.input)
    same = _producers_argument(fault, argument)
    if same is not None and not is_literal(same):
        in_words = Fix(f"Change {name} to {same.text}", (edits.replace(argument, same.text),))
        return [in_words, *([] if is_literal(argument) else fixes)]
    times = given // expected if expected and given % expected == 0 else 0
    if 1 < times <= MAX_MULTIPLE and not is_literal(argument):
        text = f"{edits.grouped(argument)} * {times}"
        fixes.append(Fix(f"Change {name} to {text}", (edits.replace(argument, text),)))
    return fixes
