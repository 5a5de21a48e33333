"""A size, a step or an index tensor is not one that the operation can apply to its input.

This covers the rarer ways in which shapes fail: parts that do not add up, `topk` of more than
there is, `expand` of an axis that is not 1, a mask or a `gather` index of another shape, a
negative step.

Reported:

    best = torch.zeros(8, 3).topk(5, dim=1)

Instead:

    best = torch.zeros(8, 3).topk(3, dim=1)
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import (
    AxisTooShort,
    CannotExpand,
    IndexTooLarge,
    InvalidShape,
    MaskShape,
    NegativeSize,
    NoFilters,
    RankMismatch,
    RepeatedAxis,
    ShapeFault,
    SliceStep,
    SplitSizes,
)
from tensorwise.model.values.dims import assumptions_of, less
from tensorwise.ruling.api import Complaint, all_rules, rule
from tensorwise_rules.queries.axes import realigned
from tensorwise_rules.queries.words import (
    actor,
    appended,
    axes,
    name_of,
    shape_note,
    shapes,
    subject,
)
from tensorwise_rules.shape._causes import cause_of, tensors_in
from tensorwise_rules.shape.cannot_join import JOINS
from tensorwise_rules.shape.pattern import PATTERN_FAULTS


@rule("shape/invalid-argument", Severity.ERROR, unless=cause_of)
def check(fault: ShapeFault) -> Iterator[Complaint]:
    if _has_a_rule(fault):
        return
    tensors = tensors_in(fault)
    ending = f": {shapes(*tensors)}" if tensors else ""
    yield Complaint(
        f"{actor(fault.where)} {_problem(fault)}{ending}",
        [related for tensor in tensors for related in shape_note(tensor)],
        _fixes(fault),
        assumptions_of(*vars(fault).values(), *(tensor.shape for tensor in tensors)),
    )


def _has_a_rule(fault: ShapeFault) -> bool:
    if isinstance(fault, RankMismatch):
        return fault.op in JOINS
    return isinstance(fault, _kinds_with_rules())


@cache
def _kinds_with_rules() -> tuple[type, ...]:
    shape_rules = (found for code, found in all_rules().items() if code.startswith("shape/"))
    kinds = {s.kind for found in shape_rules for s in found.subscriptions} - {ShapeFault}
    return *kinds, *PATTERN_FAULTS


def _problem(fault: ShapeFault) -> str:
    where = fault.where
    match fault:
        case AxisTooShort(input=tensor, axis=axis, wanted=wanted):
            has = f"{name_of(where, tensor)} has {tensor.dims[axis]}"
            return f"needs {wanted} items on axis {axis}, but {has}"
        case CannotExpand(input=tensor, axis=axis, requested=requested):
            return (
                f"stretches only axes of size 1, so it cannot make the {tensor.dims[axis]} on axis "
                f"{axis} of {name_of(where, tensor)} fit {spell_shape(requested)}"
            )
        case SplitSizes(input=tensor, axis=axis, sizes=sizes):
            has = f"axis {axis} of {name_of(where, tensor)} has {tensor.dims[axis]}"
            return f"asks for parts of {' + '.join(map(str, sizes))}, but {has}"
        case MaskShape(input=tensor, mask=mask, axis=axis, mask_axis=mask_axis):
            has = f"{subject(where, tensor)} has {tensor.dims[axis]}"
            return f"has a mask of {mask.dims[mask_axis]} for axis {axis}, where {has}"
        case IndexTooLarge(input=tensor, index=index, axis=axis):
            has = f"{name_of(where, tensor)} has only {tensor.dims[axis]}"
            return f"has an index of {index.dims[axis]} on axis {axis}, where {has}"
        case RankMismatch(left=left, right=right):
            return (
                f"needs the same number of axes, but {name_of(where, left)} has {axes(left.rank)} "
                f"and {name_of(where, right, 'the index')} has {right.rank}"
            )
        case SliceStep(step=step):
            return f"has a step of {step}, and torch slices only forwards; `flip` reverses an axis"
        case RepeatedAxis(axes=named):
            return f"names an axis twice in {spell_shape(named)}"
        case InvalidShape(requested=requested):
            return f"asks for {spell_shape(requested)}, but only one size may be -1, and none less"
        case NoFilters():
            return "has 0 channels, as when a narrow layer's width is divided and rounded down"
        case NegativeSize(sizes=sizes):
            return f"asks for a negative size in {spell_shape(sizes)}"
    return "cannot be applied to these shapes"


def _fixes(fault: ShapeFault) -> list[Fix]:
    where, dim = fault.where, fault.operands.get("dim")
    if isinstance(fault, RankMismatch) and isinstance(dim, int):
        if fault.right.rank + 1 == fault.left.rank:
            return appended(where, fault.right, f".unsqueeze({dim})", "Give the index that axis")
    if isinstance(fault, AxisTooShort) and fault.op == "stft" and fault.axis == 1:
        if less(fault.input.dims[0], fault.wanted) is False:  # samples by channels
            return appended(where, fault.input, ".mean(dim=1)", "Mix the channels into one")
    if isinstance(fault, MaskShape) and fault.axis == fault.mask_axis:
        suffix = realigned(fault.mask.dims, fault.input.dims[: fault.mask.rank - 1])
        return appended(where, fault.mask, suffix, "Drop the spare axis of the mask")
    return []
