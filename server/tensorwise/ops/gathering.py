"""Reading and writing at positions that another tensor gives."""

from __future__ import annotations

from tensorwise.model.facts.shapes import IndexTooLarge, RankMismatch, SizeMismatch
from tensorwise.model.values.dims import Dim, differs
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.blending import positions
from tensorwise.ops.common import axis_of, broadcast, common_dtype, need_same_sizes, with_size
from tensorwise.ops.kinds import need_index, need_mask
from tensorwise.ops.ordering import check_axes
from tensorwise.ops.registry import Autocast, Devices, op, same_dtype
from tensorwise.ops.signature import Dims, Number
from tensorwise.ops.sizes import exceeds, some_size
from tensorwise.ops.spreading import vector_length
from tensorwise.ops.strides import row_major


def _check_index(input: Tensor, index: Tensor, free: int | None) -> None:
    """The index has the rank of `input`, and is no larger except along the axis `free`."""
    if input.shape is None or index.shape is None:
        return
    free = None if free is None else axis_of(input, free)
    if 0 in index.shape:
        return
    if max(input.rank, 1) != max(index.rank, 1):
        raise RankMismatch(input, index)
    for axis, (size, wanted) in enumerate(zip(input.shape, index.shape, strict=False)):
        if axis != free and exceeds(wanted, size):
            raise IndexTooLarge(input, index, axis)


@op("gather", saves="input index", devices=Devices.SAME, fallback=same_dtype)
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: Number = False) -> Tensor:
    need_index(index)
    _check_index(input, index, dim)
    return row_major(index, input.dtype)


@op("scatter", in_place=True, saves="index")
@op("scatter_add", in_place=True, saves="index:src", autocast=Autocast.WIDEST_ON_GPU)
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Number = None,
    *,
    value: Number = None,
    reduce: Value = None,
) -> Tensor:
    need_index(index)
    _check_index(input, index, dim)
    if isinstance(src, Tensor):
        common_dtype(input, src)
        _check_index(src, index, None)
    return input.like(input.dtype)


@op("scatter_reduce", in_place=True, saves="index")
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: Value, *, include_self: Number = 1
) -> Tensor:
    return scatter(input, dim, index, src)


def _count(index: Tensor) -> Dim:
    """The length of a list of positions."""
    need_index(index)
    return vector_length(index)


@op("index_select", saves="index", fallback=same_dtype)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    count, axis = _count(index), axis_of(input, dim)
    return Tensor(with_size(input.dims, axis, count) if input.dims else (), input.dtype, CONTIGUOUS)


@op("index_add index_reduce", in_place=True)
@op("index_copy", in_place=True, autocast=Autocast.WIDEST_ON_CPU)
def index_add(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: Value = None,
    *,
    alpha: Number = 1,
    include_self: Number = True,
) -> Tensor:
    count = _count(index)
    common_dtype(input, source)
    if input.shape and source.shape:
        axis = axis_of(input, dim)
        if input.rank != source.rank:
            raise RankMismatch(input, source)
        if differs(count, source.shape[axis]):
            raise SizeMismatch(index, source, 0, axis)
        need_same_sizes(input, source, *(other for other in range(input.rank) if other != axis))
    return input.like(input.dtype)


@op("index_fill", in_place=True, saves="index")
def index_fill(input: Tensor, dim: int, index: Tensor, value: Number) -> Tensor:
    _count(index)
    check_axes(input, dim)
    return input.like(input.dtype)


@op("index_put", in_place=True, devices=Devices.FIRST, autocast=Autocast.WIDEST_ON_GPU)
@op("put", in_place=True)
def index_put(input: Tensor, indices: Value, values: Tensor, accumulate: Number = False) -> Tensor:
    return input.like(common_dtype(input, values))


@op("select_scatter slice_scatter diagonal_scatter")
def embed(
    input: Tensor,
    src: Tensor,
    *where: Value,
    dim: Number = 0,
    index: Number = 0,
    start: Number = None,
    end: Number = None,
    step: Number = 1,
    offset: Number = 0,
    dim1: Number = 0,
    dim2: Number = 1,
) -> Tensor:
    return input.like(input.dtype)


@op("take", saves="index", devices=Devices.SAME)
def take(input: Tensor, index: Tensor) -> Tensor:
    need_index(index)
    return row_major(index, input.dtype)


@op("take_along_dim", devices=Devices.SAME, fallback=same_dtype)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    need_index(indices)
    if dim is None:
        return Tensor((indices.numel,), input.dtype, CONTIGUOUS)
    if input.rank != indices.rank:
        raise RankMismatch(input, indices)
    if not input.rank:
        raise NotKnown
    axis = axis_of(input, dim)
    line = Tensor(with_size(input.dims, axis, 1), input.dtype)
    try:
        return Tensor(broadcast(None, line, indices).shape, input.dtype, CONTIGUOUS)
    except SizeMismatch as fault:
        raise SizeMismatch(input, indices, fault.left_axis, fault.right_axis) from None


@op("masked_select", saves="input mask")
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    need_mask(mask)
    broadcast(None, input, mask)
    return Tensor((some_size(),), input.dtype, CONTIGUOUS)


@op("masked_scatter", in_place=True, saves="mask")
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    need_mask(mask)
    return broadcast(common_dtype(input, source), input, mask)


@op("nonzero argwhere", differentiable=False)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Value:
    if as_tuple:
        return positions(input)
    return Tensor((some_size(), some_size() if input.shape is None else input.rank), INT64)


@op("nonzero_static", differentiable=False)
def nonzero_static(input: Tensor, *, size: Dim, fill_value: Number = -1) -> Tensor:
    return Tensor((size, input.rank), INT64)


@op("torch.unravel_index", differentiable=False, devices=Devices.FIRST)
def unravel_index(indices: Tensor, shape: Dims) -> Value:
    return tuple(Tensor(indices.shape, INT64) for _ in shape)
