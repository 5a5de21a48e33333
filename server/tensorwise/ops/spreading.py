"""Ops that show the same elements several times: `expand`, `repeat`, grids and windows."""

from __future__ import annotations

import math

from tensorwise.model.facts.shapes import AxisCount, AxisTooShort, CannotExpand, WrongRank
from tensorwise.model.values.containers import Size
from tensorwise.model.values.dims import Assumed, Dim, as_dim, differs, equal, product
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.axes import need_one_graph, some_view
from tensorwise.ops.common import axis_of, better_known, broadcast, common_dtype, with_size
from tensorwise.ops.registry import Devices, op, same_dtype
from tensorwise.ops.reshaping import ravel
from tensorwise.ops.signature import Number
from tensorwise.ops.sizes import at_least, computed, exceeds, is_one, sizes_of, some_size
from tensorwise.ops.strides import strided


def expanded(input: Tensor, requested: Shape | None) -> Tensor:
    if requested is None:
        return input.view(None)
    if input.shape is None:
        sizes = [some_size() if size == -1 else size for size in requested]
        if requested and requested[-1] == -1 and input.trailing is not None:
            sizes[-1] = input.trailing
        return input.view(sizes)
    if len(requested) < input.rank:
        raise AxisCount(input, len(requested))
    old = input.known_strides()
    shape = list(requested)
    strides: list[Dim] = [0] * len(shape)
    sure = old is not None
    for axis in range(-input.rank, 0):
        size, wanted = input.shape[axis], requested[axis]
        if wanted == -1 or equal(size, wanted):
            shape[axis], strides[axis] = size, old[axis] if old else 0
        elif at_least(size) != 1 and differs(size, wanted):
            raise CannotExpand(input, axis, requested)
        elif is_one(size) is False:
            shape[axis], strides[axis] = better_known(size, wanted), old[axis] if old else 0
        elif size != 1:
            sure = False
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise NotKnown
    return strided(input, shape, strides if sure else None)


@op("Tensor.expand broadcast_to", devices=Devices.FIRST)
def expand(input: Tensor, *size: Value) -> Tensor:
    return expanded(input, sizes_of(size))


@op("Tensor.expand_as", devices=Devices.FIRST, grad_from_first=True)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return expanded(input, other.shape)


@op("torch.broadcast_tensors", devices=Devices.OWN)
def broadcast_tensors(*tensors: Tensor) -> Value:
    shape = broadcast(None, *tensors).shape
    need_one_graph(tensors)
    results = tuple(expanded(tensor, shape) for tensor in tensors)
    for result, tensor in zip(results, tensors, strict=True):
        result.device = tensor.device
    return results


@op("torch.broadcast_shapes")
def broadcast_sizes(*shapes: Value) -> Value:
    return Size(broadcast(None, *(Tensor(sizes_of((shape,)), None) for shape in shapes)).dims)


def _tiled(input: Tensor, counts: Shape) -> Tensor:
    rank = max(input.rank, len(counts))
    sizes, counts = ((1,) * (rank - len(dims)) + dims for dims in (input.dims, counts))
    return Tensor(map(_times, sizes, counts), input.dtype, CONTIGUOUS)


def _times(size: Dim, count: Dim) -> Dim:
    if count == 1 and not isinstance(count, Assumed):
        return size
    return count if size == 1 else size * count


@op("Tensor.repeat", devices=Devices.FIRST)
def repeat(input: Tensor, *repeats: Value) -> Tensor:
    counts = sizes_of(repeats)
    if counts is None:
        return same_dtype(input)
    if input.shape is None:
        sizes: list[Dim] = [some_size() for _ in counts]
        if sizes and input.trailing is not None:
            sizes[-1] = input.trailing * counts[-1]
        return Tensor(sizes, input.dtype, CONTIGUOUS)
    if len(counts) < input.rank:
        raise AxisCount(input, len(counts))
    return _tiled(input, counts)


@op("tile", devices=Devices.FIRST, fallback=same_dtype)
def tile(input: Tensor, *dims: Value) -> Tensor:
    counts = sizes_of(dims)
    return same_dtype(input) if counts is None else _tiled(input, counts)


@op("repeat_interleave", devices=Devices.FIRST, fallback=same_dtype)
def repeat_interleave(
    input: Tensor, repeats: Value = None, dim: int | None = None, *, output_size: Number = None
) -> Tensor:
    axis = 0 if dim is None else axis_of(input, dim)
    shape = (ravel(input) if dim is None else input).dims
    if not shape:
        raise NotKnown
    uniform = repeats is not None and not isinstance(repeats, Tensor)
    size = shape[axis] * as_dim(repeats) if uniform else some_size()
    return Tensor(with_size(shape, axis, size), input.dtype)


def vector_length(vector: Tensor) -> Dim:
    if vector.shape is None:
        return some_size() if vector.trailing is None else vector.trailing
    if vector.rank > 1:
        raise WrongRank(vector, (1,))
    return vector.shape[0] if vector.shape else 1


@op("torch.meshgrid", devices=Devices.SAME)
def meshgrid(*tensors: Tensor, indexing: str | None = None) -> Value:
    need_one_graph(tensors)
    dtype = common_dtype(*tensors)
    lengths = list(map(vector_length, tensors))
    axes = list(range(len(tensors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = [lengths[position] for position in axes]
    grids = []
    for tensor, axis in zip(tensors, axes, strict=True):
        strides = with_size((0,) * len(axes), axis, 1) if tensor.strides == CONTIGUOUS else None
        grids.append(strided(tensor, shape, strides))
        grids[-1].dtype = dtype
    return tuple(grids)


@op("torch.cartesian_prod", devices=Devices.SAME)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    if len(tensors) < 2:
        raise NotKnown
    return Tensor((product(map(vector_length, tensors)), len(tensors)), common_dtype(*tensors))


@op("torch.combinations", fallback=same_dtype)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    if not 0 < r <= 16:
        raise NotKnown
    extra = r - 1 if with_replacement else 0
    count = computed(lambda n: math.comb(n + extra, r), vector_length(input))
    return Tensor((count, r), input.dtype)


@op("Tensor.unfold", fallback=some_view)
def unfold(input: Tensor, dimension: int, size: Dim, step: Dim) -> Tensor:
    axis, strides = axis_of(input, dimension), input.known_strides()
    if not input.dims or (isinstance(step, int) and step <= 0):
        raise NotKnown
    if exceeds(size, input.dims[axis]):
        raise AxisTooShort(input, axis, size)
    shape = (*with_size(input.dims, axis, (input.dims[axis] - size) // step + 1), size)
    if strides is not None:
        strides = (*with_size(strides, axis, strides[axis] * step), strides[axis])
    return strided(input, shape, strides)


@op("as_strided Tensor.as_strided_", devices=Devices.FIRST)
def as_strided(input: Tensor, size: Value, stride: Value, storage_offset: Number = None) -> Tensor:
    shape, strides = sizes_of((size,)), sizes_of((stride,))
    if shape is None or strides is None or len(shape) != len(strides):
        return input.view(shape)
    return strided(input, shape, strides)
