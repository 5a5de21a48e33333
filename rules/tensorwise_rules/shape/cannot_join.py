"""Tensors given to `cat` or `stack` do not fit together.

`cat` joins along an axis that exists, and every other axis must agree. `stack` makes a new axis,
so it needs equal shapes, and it is the one for single numbers such as losses.

Reported:

    losses = [torch.ones(3).mean(), torch.ones(5).mean()]
    total = torch.cat(losses).sum()

Instead:

    losses = [torch.ones(3).mean(), torch.ones(5).mean()]
    total = torch.stack(losses).sum()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.shapes import RankMismatch, SizeMismatch, WrongRank
from tensorwise.model.values.dims import assumptions_of, differs
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import keyword_of
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import same_size
from tensorwise_rules.queries.operands import method_name, operation_name
from tensorwise_rules.queries.words import appended, axes, name_of, shape_note, shapes
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape._sizes import explain_axis

CODE = "shape/cannot-join"
CATS = ("cat", "concat", "concatenate")
JOINS = (*CATS, "stack", "vstack", "row_stack", "hstack", "dstack", "column_stack")


def renaming_fixes(fault: Fault, name: str, why: str) -> list[Fix]:
    site = fault.where.site
    if not method_name(site.node):
        return []
    return [Fix(f"Use `{name}`, which {why}", (edits.rename_method(site, name),))]


@rule(CODE, Severity.ERROR, unless=cause_of)
def check_numbers(fault: WrongRank) -> Iterator[Complaint]:
    if fault.op in JOINS:
        where, members = fault.where, fault.operands["tensors"]
        others = [t for t in members if t.shape] if isinstance(members, tuple) else []
        fixes = renaming_fixes(fault, "stack", "makes the axis")
        if others:
            fixes = appended(where, fault.input, ".unsqueeze(0)", "Give it an axis")
        yield Complaint(
            f"{operation_name(where)} joins along an existing axis, but "
            f"{name_of(where, fault.input, 'an item')} is a single number with none",
            shape_note(fault.input),
            fixes,
        )


@rule(CODE, Severity.ERROR, unless=cause_of)
def check_ranks(fault: RankMismatch) -> Iterator[Complaint]:
    if fault.op not in JOINS:
        return
    where = fault.where
    short, long = sorted((fault.left, fault.right), key=lambda tensor: tensor.rank)
    yield Complaint(
        f"{operation_name(where)} needs the same number of axes, but "
        f"{name_of(where, short, 'one tensor')} has {axes(short.rank)} and "
        f"{name_of(where, long, 'another')} has {long.rank}: {shapes(short, long)}",
        shape_note(short) + shape_note(long),
        appended(where, short, _lifting(fault, short, long), "Add the missing axis"),
    )


def _lifting(fault: RankMismatch, short: Tensor, long: Tensor) -> str | None:
    dim = fault.operands.get("dim", 0)
    if fault.op not in CATS or not isinstance(dim, int) or short.rank + 1 != long.rank:
        return None
    for axis in dict.fromkeys((dim % long.rank, *range(long.rank))):
        lifted = (*short.dims[:axis], 1, *short.dims[axis:])
        pairs = enumerate(zip(lifted, long.dims, strict=True))
        if all(place == dim % long.rank or same_size(*sizes) for place, sizes in pairs):
            return f".unsqueeze({axis})"
    return None


@rule(CODE, Severity.ERROR, unless=cause_of)
def check_sizes(fault: SizeMismatch) -> Iterator[Complaint]:
    if fault.op not in JOINS:
        return
    where, left, right, axis = fault.where, fault.left, fault.right, fault.left_axis
    rest = f" apart from axis {fault.operands.get('dim', 0)}" if fault.op in CATS else ""
    yield Complaint(
        f"{operation_name(where)} needs equal shapes{rest}, but on axis {axis} "
        f"{name_of(where, left, 'one tensor')} has {left.dims[axis]} and "
        f"{name_of(where, right, 'another')} has {right.dims[axis]}: {shapes(left, right)}",
        explain_axis(left, axis) + explain_axis(right, axis),
        _along_the_other_axis(fault),
        assumptions_of(left.dims[axis], right.dims[axis]),
    )


def _along_the_other_axis(fault: SizeMismatch) -> list[Fix]:
    site, axis, dim = fault.where.site, fault.left_axis, fault.operands.get("dim", 0)
    if sum(map(differs, fault.left.dims, fault.right.dims)) != 1 or not isinstance(dim, int):
        return []
    if fault.op == "stack":
        return renaming_fixes(fault, "cat", "lets that axis differ") if dim == axis else []
    if fault.op not in CATS:
        return []
    if axis not in (1, fault.left.rank - 1) or (axis > 1 and fault.left.rank > 3):
        return []  # samples or pixels that differ in number are not cured by joining along them
    name = "axis" if keyword_of(site.node, "axis") else "dim"
    return edits.keyword_fixes(f"Join along axis {axis}", site, name, str(axis), 1)
