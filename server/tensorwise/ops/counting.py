"""Ops that look values up or count them. Many have sizes that depend on the data."""

from __future__ import annotations

from tensorwise.model.values.dims import Dim
from tensorwise.model.values.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ops.common import axis_of, need_least_rank, need_rank, with_size
from tensorwise.ops.kinds import need_integral, need_numeric
from tensorwise.ops.registry import op
from tensorwise.ops.signature import Number, Operand
from tensorwise.ops.sizes import some_size


@op("unique")
def unique(
    input: Tensor,
    sorted: Number = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Value:
    count = some_size()
    if dim is None:
        values, inverse = Tensor((count,), input.dtype), Tensor(input.shape, INT64)
    else:
        axis = axis_of(input, dim)
        need_least_rank(input, 1)
        values = Tensor(with_size(input.dims, axis, count), input.dtype)
        inverse = Tensor(None if 0 in input.dims else (input.dims[axis],), INT64)
    # The results for a 0-dim input differ from one device to another.
    counts = Tensor(None if input.shape == () else (count,), INT64)
    extras = [inverse] * bool(return_inverse) + [counts] * bool(return_counts)
    return (values, *extras) if extras else values


@op("unique_consecutive")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Value:
    return unique(input, True, return_inverse, return_counts, dim)


@op("torch.searchsorted", differentiable=False)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: Number = False,
    side: Value = None,
    sorter: Value = None,
) -> Tensor:
    return input.like(INT32 if out_int32 else INT64)


@op("torch.bucketize", differentiable=False)
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: Number = False
) -> Tensor:
    need_rank(boundaries, 1)
    return searchsorted(boundaries, input, out_int32=out_int32)


@op("torch.isin", differentiable=False)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: Number = False, invert: Number = 0
) -> Tensor:
    return elements.like(BOOL)


@op("bincount", differentiable=False)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: Number = 0) -> Tensor:
    need_integral(input)
    need_numeric(input)
    need_rank(input, 1)
    if weights is None:
        return Tensor((some_size(),), INT64, CONTIGUOUS)
    return Tensor((some_size(),), None if input.shape == (0,) else _weighted(weights), CONTIGUOUS)


def _weighted(weights: Tensor) -> DType | None:
    return weights.dtype if weights.dtype in (None, FLOAT32) else FLOAT64


@op("histc", differentiable=False)
def histc(input: Tensor, bins: Dim = 100, min: Number = 0, max: Number = 0) -> Tensor:
    return Tensor((bins,), input.dtype, CONTIGUOUS)
