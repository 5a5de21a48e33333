"""One tensor into parts, all of them views: `chunk`, `split`, `unbind`, `narrow`."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from tensorwise.model.facts.shapes import AxisTooShort, SplitSizes
from tensorwise.model.values.containers import Many, items_of
from tensorwise.model.values.dims import Dim, as_dim, constant, differs, exact_quotient
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.axes import some_view
from tensorwise.ops.common import axis_of, need_least_rank, with_size
from tensorwise.ops.indexing import check_position
from tensorwise.ops.registry import Devices, op
from tensorwise.ops.sizes import computed, exceeds, slice_extent, some_size
from tensorwise.ops.strides import picked_axes, strided

MAX_PARTS = 64  # more are described as one general part


def _some_views(input: Tensor) -> Value:
    return Many(input.view(None))


def _axis(input: Tensor, dim: int) -> int:
    need_least_rank(input, 1)
    return dim if input.shape is None else axis_of(input, dim)


def _size(input: Tensor, axis: int) -> Dim:
    if input.shape is not None:
        return input.shape[axis]
    return input.trailing if axis == -1 and input.trailing is not None else some_size()


def _part(input: Tensor, axis: int, size: Dim) -> Tensor:
    if input.shape is not None:
        return strided(input, with_size(input.shape, axis, size), input.known_strides())
    result = input.view(None)
    result.trailing = size if axis == -1 else input.trailing if axis < 0 else None
    return input.adopt(result) if axis == -1 else result


def _parts(input: Tensor, axis: int, sizes: Iterable[Dim]) -> Value:
    return tuple(_part(input, axis, size) for size in sizes)


def _in_steps(input: Tensor, axis: int, step: Dim) -> Value:
    """Parts of size `step`, and a shorter one for what is left."""
    size = _size(input, axis)
    if step == 0 or size == 0:
        raise NotKnown
    whole = exact_quotient(size, step)
    count = computed(lambda n, k: -(-n // max(k, 1)), size, step) if whole is None else whole
    if isinstance(count, int) and 0 < count <= MAX_PARTS:
        rest = size - step * (count - 1) if whole is None else step
        return _parts(input, axis, [*[step] * (count - 1), size if count == 1 else rest])
    if whole is None:
        # Like a loader's batches, all are full but the last.
        general = some_size()
        if isinstance(step, int) and isinstance(size, int):
            general.symbols[0].full, general.symbols[0].last = step, size % step
        step = general
    return Many(_part(input, axis, step), count)


@op("chunk", fallback=_some_views)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> Value:
    axis = _axis(input, dim)
    if chunks <= 0:
        raise NotKnown
    size = _size(input, axis)
    step = exact_quotient(size, chunks) if chunks > 1 else size
    if step is None:
        step = computed(lambda n: -(-n // chunks), size)
    return _in_steps(input, axis, step)


@op("torch.split", fallback=_some_views, devices=Devices.FIRST)
def split(tensor: Tensor, split_size_or_sections: Value, dim: int = 0) -> Value:
    axis, items = _axis(tensor, dim), items_of(split_size_or_sections)
    if isinstance(items, tuple):
        sizes = tuple(map(as_dim, items))
        if differs(sum(sizes), _size(tensor, axis)):
            raise SplitSizes(tensor, axis, sizes)
        return _parts(tensor, axis, sizes)
    if isinstance(items, Many):
        element = items.element
        size = element if isinstance(element, int) else some_size()
        return Many(_part(tensor, axis, size), items.length)
    step = as_dim(split_size_or_sections)
    if kind_of(split_size_or_sections) is not int:
        # It may be a list of sizes, unless the axis was built as a multiple of it.
        if not isinstance(exact_quotient(_size(tensor, axis), step), int):
            return Many(_part(tensor, axis, some_size()))
    return _in_steps(tensor, axis, step)


@op("Tensor.split", fallback=_some_views, devices=Devices.FIRST)
def split_method(input: Tensor, split_size: Value, dim: int = 0) -> Value:
    return split(input, split_size, dim)


@op("split_with_sizes", fallback=_some_views, devices=Devices.FIRST)
def split_with_sizes(input: Tensor, split_sizes: Value, dim: int = 0) -> Value:
    return split(input, split_sizes, dim)


@op("tensor_split", fallback=_some_views, devices=Devices.FIRST)
def tensor_split(
    input: Tensor, indices_or_sections: Value = None, dim: int = 0, *, indices: Value = None
) -> Value:
    axis, count = _axis(input, dim), indices_or_sections if indices is None else indices
    size, items = _size(input, axis), items_of(count)
    if isinstance(items, tuple):
        bounds = [None, *map(as_dim, items), None]
        return _parts(input, axis, (slice_extent(size, *ends) for ends in pairwise(bounds)))
    if isinstance(count, int) and 0 < count <= MAX_PARTS:
        return _parts(input, axis, ((size + count - 1 - part) // count for part in range(count)))
    return Many(_part(input, axis, some_size()))


@op("hsplit", fallback=_some_views, devices=Devices.FIRST)
def hsplit(input: Tensor, sections: Value) -> Value:
    return tensor_split(input, sections, 0 if input.rank == 1 else 1)


@op("vsplit", fallback=_some_views, devices=Devices.FIRST)
def vsplit(input: Tensor, sections: Value) -> Value:
    return tensor_split(input, sections, 0)


@op("dsplit", fallback=_some_views, devices=Devices.FIRST)
def dsplit(input: Tensor, sections: Value) -> Value:
    return tensor_split(input, sections, 2)


def _without(input: Tensor, axis: int) -> Tensor:
    return picked_axes(input, [other for other in range(input.rank) if other != axis])


@op("unbind", fallback=_some_views)
def unbind(input: Tensor, dim: int = 0) -> Value:
    axis = _axis(input, dim)
    count = constant(input.dims[axis])
    if count is not None and count <= MAX_PARTS:
        return tuple(_without(input, axis) for _ in range(count))
    return Many(_without(input, axis), input.dims[axis])


@op("select", fallback=some_view)
def select(input: Tensor, dim: int, index: Dim) -> Tensor:
    axis = _axis(input, dim)
    check_position(input, axis, index)
    return _without(input, axis)


@op("narrow", fallback=some_view)
def narrow(input: Tensor, dim: int, start: Dim, length: Dim) -> Tensor:
    axis = _axis(input, dim)
    end = start + length if isinstance(start, int) and start > 0 else length
    if exceeds(end, _size(input, axis)):
        raise AxisTooShort(input, axis, end)
    return _part(input, axis, length)


@op("narrow_copy")
def narrow_copy(input: Tensor, dim: int, start: Dim, length: Dim) -> Tensor:
    return Tensor(narrow(input, dim, start, length).shape, input.dtype)
