"""The same elements under another shape: `view`, `reshape`, `flatten`, and copies."""

from __future__ import annotations

from tensorwise.model.facts.shapes import AxisOutOfRange, ElementCount, InvalidShape, ViewOfStrided
from tensorwise.model.values.dims import (
    ANONYMOUS,
    Dim,
    Poly,
    differs,
    exact_quotient,
    on_full_batch,
    on_last_batch,
    product,
    show_as,
)
from tensorwise.model.values.dtypes import SOME_DTYPE, DType
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ops.common import axis_of, with_size
from tensorwise.ops.registry import Devices, op, same_dtype
from tensorwise.ops.sizes import at_least, computed, settled, sizes_of, some_size
from tensorwise.ops.strides import Unviewable, copy_of, row_major, view_strides


def resolve(input: Tensor, source: Shape | None, requested: Shape) -> Shape:
    """`requested` with its -1 worked out."""
    negative = [size for size in requested if isinstance(size, int) and size < 0]
    if negative and negative != [-1]:
        raise InvalidShape(input, requested)
    if source is None:
        return with_size(requested, requested.index(-1), some_size()) if negative else requested
    have, want = _cancelled(source, [size for size in requested if size != -1])
    count, given = product(have), product(want)
    if not negative:
        if differs(count, given):
            raise ElementCount(input, source, requested)
        for position, size in enumerate(have):
            if isinstance(size, Poly) and size.symbol and str(size) == ANONYMOUS:
                others = product(have[:position] + have[position + 1 :])
                show_as(size, exact_quotient(given, others) or 0)
        return requested
    missing = exact_quotient(count, given)
    if missing is None:
        full_count, full_given = on_full_batch(count), on_full_batch(given)
        if full_count is not None and full_given is not None:
            if full_given == 0 or full_count % full_given:
                raise ElementCount(input, source, requested)
            missing = _quotient_by_batch(count, given)
        else:
            missing = count // given if given != 0 else some_size()
    # An axis that passes through keeps its own object, which knows where it came from.
    missing = next((size for size in have if size == missing), missing)
    return with_size(requested, requested.index(-1), missing)


def _cancelled(source: Shape, requested: list[Dim]) -> tuple[list[Dim], list[Dim]]:
    """Both lists without the symbolic sizes that they share."""
    have, want = list(source), []
    for size in requested:
        if isinstance(size, Poly) and size in have:
            have.remove(size)
        else:
            want.append(size)
    return have, want


def _quotient_by_batch(count: Dim, given: Dim) -> Dim:
    result = computed(lambda count, given: count // max(given, 1), count, given)
    last_count, last_given = on_last_batch(count), on_last_batch(given)
    if last_count is not None and last_given and last_count % last_given:
        # The last batch raises, so the size that goes on is that of the others.
        return (on_full_batch(count) or 0) // (on_full_batch(given) or 1)
    return settled(result)


def _viewed(input: Tensor, requested: Shape | None) -> Tensor:
    if requested is None:
        return input.view(None)
    shape = resolve(input, input.shape, requested)
    try:
        return input.view(shape, view_strides(input, shape))
    except Unviewable:
        raise ViewOfStrided(input, shape) from None


def regrouped(input: Tensor, shape: Shape | None) -> Tensor:
    """A view where the strides allow one, or else a copy. `shape` holds as many elements."""
    if shape is None:
        return input.view(None) if input.strides == CONTIGUOUS else same_dtype(input)
    try:
        strides = view_strides(input, shape)
    except Unviewable:
        return Tensor(shape, input.dtype, CONTIGUOUS if _always_copies(input) else None)
    return Tensor(shape, input.dtype) if strides is None else input.view(shape, strides)


def _always_copies(input: Tensor) -> bool:
    """A last batch of one may be viewed where a full one is copied."""
    return all(on_last_batch(size) != 1 or at_least(size) == 1 for size in input.dims)


@op("Tensor.view", devices=Devices.FIRST)
def view(input: Tensor, *size: Value, dtype: Value = None) -> Tensor:
    if len(size) == 1 and (isinstance(size[0], DType) or size[0] is SOME_DTYPE):
        dtype = size[0]
    if dtype is not None:
        return _reinterpreted(input, dtype if isinstance(dtype, DType) else None)
    return _viewed(input, sizes_of(size))


def _reinterpreted(input: Tensor, dtype: DType | None) -> Tensor:
    result = Tensor(None, dtype)
    if dtype is not None and input.dtype is not None and input.shape is not None:
        if dtype.itemsize == input.dtype.itemsize:
            result.shape = input.shape
        elif input.shape:
            size = input.shape[-1] * input.dtype.itemsize // dtype.itemsize
            result.shape = with_size(input.shape, -1, size)
    return result


@op("reshape", devices=Devices.FIRST)
def reshape(input: Tensor, *shape: Value) -> Tensor:
    requested = sizes_of(shape)
    return regrouped(input, None if requested is None else resolve(input, input.shape, requested))


@op("Tensor.view_as", devices=Devices.FIRST, grad_from_first=True)
def view_as(input: Tensor, other: Value) -> Tensor:
    return _viewed(input, other.shape if isinstance(other, Tensor) else None)


@op("Tensor.reshape_as", devices=Devices.FIRST, grad_from_first=True)
def reshape_as(input: Tensor, other: Value) -> Tensor:
    return reshape(input, other.shape if isinstance(other, Tensor) else None)


@op("flatten", fallback=same_dtype)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    if input.shape is None and start_dim >= 0 and end_dim == -1:
        return regrouped(input, tuple(some_size() for _ in range(min(start_dim, 16) + 1)))
    start, end = axis_of(input, start_dim), axis_of(input, end_dim)
    if start > end:
        raise AxisOutOfRange(input, start_dim)
    shape = input.dims
    if shape and start == end:
        return input
    return regrouped(input, (*shape[:start], product(shape[start : end + 1]), *shape[end + 1 :]))


@op("ravel")
def ravel(input: Tensor) -> Tensor:
    size = some_size() if input.shape is None else input.numel
    if input.strides == CONTIGUOUS:
        return input.view((size,), CONTIGUOUS)
    return Tensor((size,), input.dtype, CONTIGUOUS)


@op("unflatten", fallback=same_dtype, devices=Devices.FIRST)
def unflatten(input: Tensor, dim: int, sizes: Value) -> Tensor:
    axis, requested = axis_of(input, dim), sizes_of((sizes,))
    shape = input.dims
    if requested is None:
        return input.view(None)
    parts = resolve(input, shape[axis : axis + 1], requested)
    shape = (*shape[:axis], *parts, *shape[axis + 1 :])
    return input.view(shape, view_strides(input, shape))


@op("Tensor.contiguous")
def contiguous(input: Tensor, memory_format: Value = None) -> Tensor:
    if input.strides == CONTIGUOUS and memory_format is None:
        return input
    return row_major(input, input.dtype)


@op("clone")
def clone(input: Tensor) -> Tensor:
    return copy_of(input, input.dtype)
