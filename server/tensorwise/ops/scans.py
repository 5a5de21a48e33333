"""Ops that run along an axis: cumulative sums, differences and integrals."""

from __future__ import annotations

from tensorwise.model.values.dtypes import floating, promote_all
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import axis_of, with_size
from tensorwise.ops.joining import cat
from tensorwise.ops.kinds import accumulated
from tensorwise.ops.ordering import check_axes
from tensorwise.ops.reductions import reduced, with_indices
from tensorwise.ops.registry import Autocast, op, same_dtype
from tensorwise.ops.signature import Number
from tensorwise.ops.sizes import slice_extent
from tensorwise.ops.strides import row_major


@op("cumsum", autocast=Autocast.FLOAT32_ON_GPU)
@op("cumprod", saves="input result", autocast=Autocast.FLOAT32_ON_GPU)
def cumsum(input: Tensor, dim: Value) -> Tensor:
    check_axes(input, dim)
    return row_major(input, accumulated(input.dtype))


@op("logcumsumexp", saves="input result")
@op("Tensor.cumsum_ Tensor.cumprod_")
def scan(input: Tensor, dim: Value) -> Tensor:
    check_axes(input, dim)
    return row_major(input, input.dtype)


@op("cummax cummin")
def cummax(input: Tensor, dim: Value) -> Value:
    return with_indices(scan(input, dim))


@op("diff")
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    if n <= 0:
        raise NotKnown
    whole = cat(tuple(part for part in (prepend, input, append) if part is not None), dim)
    if whole.shape is None:
        return same_dtype(whole)
    axis = axis_of(whole, dim)
    return Tensor(with_size(whole.dims, axis, slice_extent(whole.dims[axis], n, None)), whole.dtype)


@op("torch.trapezoid torch.trapz", autocast=Autocast.UNKNOWN)
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number = 1, dim: int = -1) -> Tensor:
    if x is not None and x.rank != 1 and x.shape != y.shape:
        raise NotKnown  # the spacing broadcasts in a way of its own
    dtype = y.dtype if x is None else promote_all((y.dtype, x.dtype))
    return Tensor(reduced(y, (dim,), False, None).shape, floating(dtype))
