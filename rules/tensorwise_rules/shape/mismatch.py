"""Two tensors that are combined element by element do not have matching shapes.

Shapes are compared from the last axis backwards, and each pair of sizes must be equal or hold a
1. So one number per sample needs a trailing axis of size 1, and a shortcut must follow every
change of channels or stride in the branch that it is added to.

Reported:

    rows = torch.rand(8, 3)
    shares = rows / rows.sum(dim=1)

Instead:

    rows = torch.rand(8, 3)
    shares = rows / rows.sum(dim=1, keepdim=True)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.shapes import (
    EinsumSize,
    InnerMismatch,
    InPlaceGrowth,
    Misaligned,
    SizeMismatch,
)
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import variables
from tensorwise.syntax.walking import last_name
from tensorwise_rules.edits import lines
from tensorwise_rules.edits.keepdim import keepdim_fixes, reduction_behind, with_kept_axes
from tensorwise_rules.queries.axes import is_one, realigned, same_size
from tensorwise_rules.queries.bindings import is_same_path, mentions
from tensorwise_rules.queries.operands import after_methods, expression_of
from tensorwise_rules.queries.sequences import ATTENTION, layout_fixes
from tensorwise_rules.queries.words import actor, appended, name_of, shape_note, shapes
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape._sizes import explain_axis
from tensorwise_rules.shape.cannot_join import JOINS

CODE = "shape/mismatch"


def _size(tensor: Tensor, axis: int) -> object:
    shape = tensor.shape or ()
    return shape[axis] if -len(shape) <= axis < len(shape) else "nothing"


@rule(CODE, Severity.ERROR, unless=cause_of)
def check(fault: SizeMismatch) -> Iterator[Complaint]:
    if isinstance(fault, (InnerMismatch, EinsumSize)) or fault.op in JOINS:
        return
    if isinstance(fault, Misaligned):
        yield _misaligned(fault)
        return
    where, left, right = fault.where, fault.left, fault.right
    sizes = _size(left, fault.left_axis), _size(right, fault.right_axis)
    other_axis = "there" if fault.left_axis == fault.right_axis else f"on axis {fault.right_axis}"
    yield Complaint(
        f"in {actor(where)}, {name_of(where, left, 'one tensor')} has {sizes[0]} on axis "
        f"{fault.left_axis}, but {name_of(where, right, 'the other')} has {sizes[1]} "
        f"{other_axis}: {shapes(left, right)}",
        explain_axis(left, fault.left_axis) + explain_axis(right, fault.right_axis),
        _fixes(fault) if left.shape and right.shape else [],
        assumptions_of(sizes),
    )


def _misaligned(fault: Misaligned) -> Complaint:
    where = fault.where
    short, long = sorted((fault.left, fault.right), key=lambda tensor: tensor.rank)
    return Complaint(
        f"in {actor(where)}, {name_of(where, short, 'one tensor')} has the first axes of "
        f"{name_of(where, long, 'the other')}, but axes are lined up from the end, so its last "
        f"meets {long.dims[-1]}: {shapes(short, long)}",
        shape_note(short),
        _fixes(fault),
    )


def _stretches_to(shape: Shape, full: Shape) -> bool:
    pairs = zip(shape, full, strict=False)
    return len(shape) == len(full) and all(is_one(a) or same_size(a, b) for a, b in pairs)


def _fixes(fault: SizeMismatch) -> list[Fix]:
    where = fault.where
    short, long = sorted((fault.left, fault.right), key=lambda tensor: tensor.rank)
    if fault.op in ATTENTION:
        is_swapped = not fault.operands.get("batch_first") and short.dims[0] == long.dims[0]
        return layout_fixes(where.layer, True) if is_swapped else []
    if fault.left_axis >= 0 or short.rank == long.rank:
        return []
    if fault.op in ("eq", "ne") and long.rank == 2 and same_size(short.dims[0], long.dims[0]):
        return appended(where, long, ".argmax(dim=1)", "Compare classes with classes")
    if fault.op == "masked_fill" and long.rank == 4 and same_size(short.dims[0], long.dims[0]):
        # A padding mask hides keys, which are on the last axis.
        if same_size(short.dims[-1], long.dims[-1]):
            suffix = "[:, None, None, :]" if short.rank == 2 else ".unsqueeze(1)"
            return appended(where, short, suffix, "Apply it to every head")
    reduction = reduction_behind(short)
    if reduction and _stretches_to(with_kept_axes(reduction), long.dims):
        return keepdim_fixes(reduction, where.site) + _lining_up(where, short, long)
    return _lining_up(where, short, long)


def _lining_up(where: Where, short: Tensor, long: Tensor) -> list[Fix]:
    """Axes of size 1 that make each axis of `short` meet the one of `long` with its size."""
    entries, rest = [], list(short.dims)
    for size in long.dims:
        matches = bool(rest) and (same_size(rest[0], size) or rest[0] == 1)
        entries.append(":" if matches else "None")
        rest = rest[matches:]
    if rest:
        return []
    entries = entries[entries.index(":") :]
    suffix = f"[{', '.join(entries)}]"
    if entries.count("None") == 1:
        suffix = f".unsqueeze({entries.index('None')})"
    return appended(where, short, suffix, "Line the axes up") + _from_here_on(where, short, suffix)


def _from_here_on(where: Where, tensor: Tensor, suffix: str) -> list[Fix]:
    """For a variable that is used again, as a mask is in `(x * mask).sum(1) / mask.sum(1)`."""
    given = expression_of(where.site, tensor)
    if given is None or not isinstance(given.node, ast.Name):
        return []
    if variables(given.file).named(given.text, given.node).scope is not given.scope:
        return []
    statement = given.statement
    uses = [node for node in mentions(given) if node.lineno >= statement.node.lineno]
    if len(uses) < 2 or given.loops:
        return []
    others = (given.at(it) for it in uses if it is not given.node)
    if not all(_is_counted(it) or _is_combined_alike(it, given) for it in others):
        return []  # they would broadcast against the new axis
    line = f"{given.text} = {given.text}{suffix}"
    return [Fix(f"Line the axes up from here on: `{line}`", lines.add_before(statement, line))]


def _is_counted(mask: Site) -> bool:
    parent = after_methods(mask, "float", "to").parent
    return last_name(getattr(parent, "func", parent)) == "sum"


def _is_combined_alike(use: Site, given: Site) -> bool:
    """With the operand that `given` fails on."""
    match use.parent, given.parent:
        case ast.BinOp(left=first), ast.BinOp(left=second):
            return first is not use.node and is_same_path(first, second)
    return False


@rule(CODE, Severity.ERROR)
def check_in_place(fault: InPlaceGrowth) -> Iterator[Complaint]:
    where, target = fault.where, fault.target
    others = [t for t in fault.operands.values() if isinstance(t, Tensor) and t is not target]
    fixes = []
    for other in (it for it in others if it.shape is not None):
        fixes += appended(where, other, realigned(other.dims, target.dims), "Match the target")
    yield Complaint(
        f"the result has the shape {spell_shape(fault.result.shape)}, and cannot be written in "
        f"place into {name_of(where, target, 'the target')}: {shapes(target)}",
        [related for tensor in (target, *others) for related in shape_note(tensor)],
        fixes,
    )
