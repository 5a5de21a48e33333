"""An operation receives a tensor with too many or too few axes.

Each layer accepts only certain numbers of axes: Conv2d three or four, an LSTM two or three,
`mm` exactly two. A spare axis of size 1 is often left by an `unsqueeze` that a DataLoader, which
adds the batch axis itself, made needless.

Reported:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 1, 3, 10, 10))

Instead:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 1, 3, 10, 10).squeeze(1))
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.shapes import WrongRank
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import RECURRENT, same_shape
from tensorwise_rules.queries.operands import class_name, expression_of, method_name
from tensorwise_rules.queries.words import (
    actor,
    appended,
    axes,
    name_of,
    place_of,
    shape_note,
    shapes,
)
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape.cannot_join import JOINS
from tensorwise_rules.shape.missing_axis import lacks_batch

NORM_FOR_RANK = {2: "BatchNorm1d", 3: "BatchNorm1d", 4: "BatchNorm2d", 5: "BatchNorm3d"}


@rule("shape/wrong-rank", Severity.ERROR, unless=cause_of)
def check(fault: WrongRank) -> Iterator[Complaint]:
    if fault.op in JOINS or lacks_batch(fault):
        return
    where, tensor = fault.where, fault.input
    *others, last = fault.allowed
    wanted = f"{', '.join(map(str, others))} or {axes(last)}" if others else axes(last)
    yield Complaint(
        f"{actor(where)} needs {wanted}, but {name_of(where, tensor)} has {tensor.rank}: "
        f"{shapes(tensor)}",
        shape_note(tensor),
        _other_function(fault) or appended(where, tensor, _suffix(fault), "Give it those axes"),
        at=place_of(where, tensor),
    )


def _other_function(fault: WrongRank) -> list[Fix]:
    """The function or layer is the one for another rank."""
    site, layer, rank = fault.where.site, fault.where.layer, fault.input.rank
    if fault.op == "batch_norm" and layer and layer.site and rank in NORM_FOR_RANK:
        weight, name = fault.operands.get("weight"), NORM_FOR_RANK[rank]
        fits = isinstance(weight, Tensor) and weight.shape == fault.input.dims[1:2]
        if fits and method_name(layer.site.node) == class_name(layer):
            return [Fix(f"Use `{name}`", (edits.rename_method(layer.site, name),))]
    if fault.op == "bmm" and (fixes := _batch_of_vectors(fault)):
        return fixes
    if fault.op in ("mm", "bmm", "mv", "dot") and rank and method_name(site.node) == fault.op:
        return [Fix("Use `matmul`, which takes any rank", (edits.rename_method(site, "matmul"),))]
    if fault.op == "t" and isinstance(site.node, ast.Call) and not site.node.args:
        if (given := expression_of(site, fault.input)) is not None:
            change = edits.replace(site, f"{edits.grouped(given)}.transpose(-2, -1)")
            return [Fix("Swap the last two axes: `.transpose(-2, -1)`", (change,))]
    return []


def _batch_of_vectors(fault: WrongRank) -> list[Fix]:
    vectors, (left, right) = fault.input, list(fault.operands.values())[:2]
    matrices, axis = (right, 1) if vectors is left else (left, 2)
    if vectors.rank != 2 or not isinstance(matrices, Tensor) or len(matrices.shape or ()) != 3:
        return []
    if not same_shape(vectors.dims, (matrices.dims[0], matrices.dims[axis])):
        return []
    return appended(fault.where, vectors, f".unsqueeze({axis})", "Make each vector a matrix")


def _suffix(fault: WrongRank) -> str | None:
    shape, weight = fault.input.dims, fault.operands.get("weight")
    if len(shape) == max(fault.allowed) + 1 and 1 in shape:
        return f".squeeze({shape.index(1, 1) if 1 in shape[1:-2] else shape.index(1)})"
    if fault.op in RECURRENT and len(shape) == 1 and fault.operands.get("input_size") == 1:
        return ".unsqueeze(-1)"
    if fault.op == "conv2d" and len(shape) == 2 and isinstance(weight, Tensor):
        width = shape[1]
        if weight.shape and weight.shape[1] == 1 and isinstance(width, int):
            side = math.isqrt(width)
            if side > 1 and side * side == width and shape[0] != width:
                return f".view(-1, 1, {side}, {side})"
            return "[None, None]" if isinstance(shape[0], int) else None
    return None
