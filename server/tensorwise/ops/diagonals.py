"""Diagonals and triangles of matrices."""

from __future__ import annotations

from tensorwise.model.values.dims import Dim
from tensorwise.model.values.dtypes import promote_all
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.unknown import NotKnown
from tensorwise.ops.axes import distinct_axes, some_view, with_rank
from tensorwise.ops.common import need_least_rank, need_rank
from tensorwise.ops.kinds import accumulated
from tensorwise.ops.registry import Autocast, Devices, op, same_dtype
from tensorwise.ops.signature import Number
from tensorwise.ops.sizes import computed
from tensorwise.ops.strides import strided


@op("tril triu", in_place=True, devices=Devices.FIRST)
def triangle(input: Tensor, diagonal: Number = 0) -> Tensor:
    need_least_rank(input, 2)
    return input.like(input.dtype)


def _diagonal_length(rows: Dim, columns: Dim, offset: int) -> Dim:
    if rows == columns and offset == 0:
        return rows
    return computed(lambda r, c: max(min(r + min(offset, 0), c - max(offset, 0)), 0), rows, columns)


@op("diagonal", fallback=some_view)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    first, second = distinct_axes(input, (dim1, dim2))
    sizes, strides = input.dims, input.known_strides()
    others = [axis for axis in range(input.rank) if axis not in (first, second)]
    shape = [*(sizes[a] for a in others), _diagonal_length(sizes[first], sizes[second], offset)]
    if strides is not None:
        strides = (*(strides[axis] for axis in others), strides[first] + strides[second])
    return strided(input, shape, strides)


@op("diag_embed", fallback=same_dtype)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    if not input.dims:
        raise NotKnown
    *batch, length = input.dims
    rank = input.rank + 1
    axes = {dim % rank for dim in (dim1, dim2) if -rank <= dim < rank}
    if len(axes) != 2:
        raise NotKnown
    side, others = length + abs(offset) if offset else length, iter(batch)
    shape = [side if axis in axes else next(others) for axis in range(rank)]
    return Tensor(shape, input.dtype, CONTIGUOUS)


@op("diag", fallback=same_dtype)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A vector gives a matrix, and a matrix its diagonal."""
    need_rank(input, 1, 2)
    if input.rank == 1:
        return diag_embed(input, diagonal)
    rows, columns = input.dims
    return Tensor((_diagonal_length(rows, columns, diagonal),), input.dtype, CONTIGUOUS)


@op("diagflat", fallback=same_dtype)
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    return diag_embed(Tensor((input.numel,), input.dtype), offset)


@op("trace", autocast=Autocast.FLOAT32_ON_CPU)
def trace(input: Tensor) -> Tensor:
    need_rank(input, 2)
    return Tensor((), accumulated(input.dtype), CONTIGUOUS)


@op("torch.block_diag", devices=Devices.SAME)
def block_diag(*tensors: Tensor) -> Tensor:
    if not tensors:
        raise NotKnown
    for tensor in tensors:
        need_rank(tensor, 0, 1, 2)
    blocks = [with_rank(tensor, 2).dims for tensor in tensors]
    shape = [sum(block[axis] for block in blocks) for axis in (0, 1)]
    return Tensor(shape, promote_all(tensor.dtype for tensor in tensors), CONTIGUOUS)
