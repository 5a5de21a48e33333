"""Finds the earlier step that a misfit really comes from, so that it earns one report, there."""

from __future__ import annotations

import ast
from enum import Enum, auto
from typing import NamedTuple

from tensorwise.base.assumptions import ON_LAST_BATCH
from tensorwise.model.doubt.blame import knows_callers, may_blame
from tensorwise.model.facts.core import Fault, Where
from tensorwise.model.facts.shapes import (
    AxisCount,
    AxisOutOfRange,
    ElementCount,
    LayerInput,
    RankMismatch,
    SizeMismatch,
    TargetShape,
    WrongRank,
)
from tensorwise.model.provenance import history, main_input
from tensorwise.model.values.dims import Dim, differs, equal, on_full_batch, product
from tensorwise.model.values.objects import Function
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.ops.sizes import sizes_of
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.axes import (
    RESHAPES,
    is_one,
    named_axes,
    operand,
    role,
    same_size,
    source_of,
)
from tensorwise_rules.queries.sequences import confuses_batch_and_time


class Kind(Enum):
    OTHER_CALLER = auto()
    LAST_BATCH = auto()
    BATCH_FOR_TIME = auto()
    BEST_SAMPLE = auto()
    SWALLOWED_BATCH = auto()
    BARE_SQUEEZE = auto()
    UNBATCHED = auto()


class Cause(NamedTuple):
    kind: Kind
    step: Tensor


def tensors_in(fault: Fault) -> list[Tensor]:
    return [value for value in vars(fault).values() if isinstance(value, Tensor)]


def requested_shape(step: Tensor) -> Shape:
    """The sizes that a `view` or `reshape` was written with."""
    given = operand(step, "size" if step.op == "view" else "shape")
    return (sizes_of(given) or ()) if isinstance(given, tuple) else ()


def _opposed(fault: Fault) -> list[tuple[Tensor, int, Dim]]:
    """Each axis that does not fit, with the size that it should have had."""
    if isinstance(fault, SizeMismatch):
        sides = [(fault.left, fault.left_axis), (fault.right, fault.right_axis)]
    elif isinstance(fault, TargetShape):
        sides = [(fault.input, 0), (fault.target, 0)]
    elif isinstance(fault, ElementCount) and (other := operand_of(fault, "other")):
        sides = [(other, 0), (fault.input, 0)]
    else:
        return []
    if not all(-len(t.shape or ()) <= axis < len(t.shape or ()) for t, axis in sides):
        return []
    (left, i), (right, j) = sides
    if not differs(left.dims[i], right.dims[j]):
        return []
    return [(left, i, right.dims[j]), (right, j, left.dims[i])]


def cuts_samples(step: Tensor) -> bool:
    """Whether `view(-1, n)` made rows that are neither whole samples nor their last axes."""
    source = main_input(step)
    if step.op not in ("view", "reshape") or source is None or not source.shape:
        return False
    requested = requested_shape(step)
    if len(requested) < 2 or requested[0] != -1 or source.rank < 2:
        return False
    row = product(requested[1:])
    return all(differs(product(source.dims[start:]), row) for start in range(1, source.rank))


def splits_batch(step: Tensor) -> bool:
    """Whether it is a `view(-1, n)` that gives another number of rows than its input had."""
    requested = requested_shape(step) if step.op in ("view", "reshape") else ()
    is_rows = len(requested) == 2 and requested[0] == -1
    return is_rows and differs(step.dims[0], step.inputs[0].dims[0])


def _swallowing_step(fault: Fault) -> Tensor | None:
    for tensor, axis, wanted in _opposed(fault):
        step, place = source_of(tensor, axis)
        source = main_input(step)
        if step.op in ("view", "reshape") and place == 0 and source and source.shape:
            if requested_shape(step)[:1] == (-1,) and same_size(source.shape[0], wanted):
                is_map = source.rank > 3 or (source.rank == 3 and role(source, 1) == "channel")
                if step.rank > 1 and (is_map or cuts_samples(step)):
                    return step
    if isinstance(fault, LayerInput) and fault.op == "linear" and fault.input.shape:
        step, _ = source_of(fault.input, -1)
        source = main_input(step)
        if step.op in RESHAPES and source and source.shape and source.rank > 1:
            is_whole = equal(fault.given, source.numel)
            fits_samples = equal(product(source.dims[1:]), fault.expected)
            if fits_samples and (is_whole or splits_batch(step)):
                return step
            if cuts_samples(step) and role(source, 1) == "channel" and step.rank == 2:
                return step
    return None


def _bare_squeeze(fault: Fault) -> Tensor | None:
    kinds = (WrongRank, TargetShape, AxisOutOfRange, AxisCount, RankMismatch, LayerInput)
    if not isinstance(fault, kinds):
        return None
    for tensor in tensors_in(fault):
        for step in history(tensor):
            source = main_input(step)
            if source is None or not source.shape or step.shape is None:
                break
            if step.op == "squeeze" and operand(step, "dim") == ():
                if is_one(source.shape[0]) and _wants_one_more_axis(fault, tensor):
                    return step
            if step.rank != source.rank:
                break
    return None


def _wants_one_more_axis(fault: Fault, tensor: Tensor) -> bool:
    if isinstance(fault, WrongRank):
        return tensor.rank + 1 in fault.allowed
    if isinstance(fault, TargetShape):
        if tensor is fault.target:
            return tensor.rank + 1 == len(fault.expected)
        return len(fault.target.shape or ()) == len(fault.expected) + 1
    if isinstance(fault, RankMismatch):
        return tensor.rank < max(fault.left.rank, fault.right.rank)
    return not isinstance(fault, LayerInput)


def _lone_image(fault: Fault) -> Tensor | None:
    """The maps of one sample, which the program takes for a batch of channels."""
    maps = None
    if isinstance(fault, LayerInput) and fault.op == "linear" and len(fault.input.shape or ()) == 2:
        step, _ = source_of(fault.input, -1)
        maps = main_input(step) if step.op in RESHAPES else None
        if maps is None or not maps.shape or not equal(maps.numel, fault.expected):
            return None
    elif isinstance(fault, ElementCount) and len(fault.requested) == 2 and fault.input.shape:
        if equal(fault.input.numel, fault.requested[1]):
            maps = fault.input
    return maps if maps is not None and role(maps, 0) == "channel" else None


def best_sample_step(tensor: Tensor) -> Tensor | None:
    """The `argmax` or `max` that gave, for each class of a Linear's scores, the best sample."""
    for step in history(tensor):
        if step.op in ("argmax", "max") and step.inputs[0].shape:
            scores = step.inputs[0]
            picks = step.dtype is not scores.dtype and scores.rank == 2
            over_rows = named_axes(operand(step, "dim"), 2) == [0] and role(scores, -1) == "feature"
            return step if picks and over_rows and on_full_batch(scores.dims[1]) != 1 else None
        if step.shape != tensor.shape:
            break
    return None


def _may_serve_another_caller(where: Where) -> bool:
    """A helper picks its branch by an argument that has no call site, and that may fit the data."""
    if knows_callers(where) or may_blame(where):
        return False
    for site, call in zip(where.sites, where.calls, strict=False):
        is_helper = call.caller is not None and isinstance(call.callee, Function)
        if is_helper and site.is_inside(ast.If):
            return True
    return False


def cause_of(fault: Fault) -> Cause | None:
    """None if the mistake is where torch raises."""
    tensors = tensors_in(fault)
    if tensors and _may_serve_another_caller(fault.where):
        return Cause(Kind.OTHER_CALLER, tensors[0])
    if tensors and fault.assumptions >= ON_LAST_BATCH:
        return Cause(Kind.LAST_BATCH, tensors[0])
    for tensor, _, wanted in _opposed(fault):
        for step in history(tensor):
            if confuses_batch_and_time(step):
                return Cause(Kind.BATCH_FOR_TIME, step)
        best = best_sample_step(tensor) if fault.op in ("eq", "ne", "view_as") else None
        if best is not None and same_size(best.inputs[0].dims[0], wanted):
            return Cause(Kind.BEST_SAMPLE, best)
    for kind, find in (
        (Kind.UNBATCHED, _lone_image),
        (Kind.SWALLOWED_BATCH, _swallowing_step),
        (Kind.BARE_SQUEEZE, _bare_squeeze),
    ):
        if (found := find(fault)) is not None:
            return Cause(kind, found)
    return None


def blamed(fault: Fault, kind: Kind) -> Tensor | None:
    cause = cause_of(fault)
    return cause.step if cause is not None and cause.kind is kind else None
