"""What ops over (batch, channels, *spatial) share: seeding, sliding windows and memory layout."""

from __future__ import annotations

from tensorwise.model.facts.shapes import KernelTooLarge
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import (
    ANONYMOUS,
    Assumed,
    Dim,
    Named,
    Poly,
    as_dim,
    equal,
    less,
    show_as,
    symbol,
)
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.tensor import CONTIGUOUS, NeedsShape, Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import need_rank
from tensorwise.ops.kinds import need_floating

HAS_BATCH = "has a batch axis"
SPATIAL_AXES = {
    0: (),
    1: (("L", "time"),),
    2: (("H", "height"), ("W", "width")),
    3: (("D", "depth"), ("H", "height"), ("W", "width")),
}


def batch_axis() -> Dim:
    return symbol("batch", 1, "batch")


def require_spatial(input: Tensor, count: int, channels: Dim | None, batched: bool = False) -> int:
    """The channel axis of an input with `count` spatial axes. An unknown rank is seeded."""
    if input.shape is None:
        spatial = [symbol(name, 1, role) for name, role in SPATIAL_AXES[count]]
        shape = [batch_axis(), symbol("C", 1, "channel") if channels is None else channels]
        shape += spatial
        if input.trailing is not None:
            shape[-1] = input.trailing
        raise NeedsShape(input, tuple(shape), None if batched else HAS_BATCH)
    allowed = (count + 2,) if batched else (count + 1, count + 2)
    need_rank(input, *allowed)
    _label_pixels(input, count)
    return len(input.shape) - count - 1


def _label_pixels(input: Tensor, count: int) -> None:
    """Data of unknown size is spelled as it would be if even its rank were unknown."""
    for size, (name, _) in zip(input.dims[-count:], SPATIAL_AXES[count], strict=False):
        part = size.symbol if isinstance(size, Poly) else None
        if part and part.name == ANONYMOUS and not part.label and part.formula is None:
            is_computed = any(step.requires_grad or step.layer for step in history(input))
            show_as(size, name + "'" * is_computed)


def require_floating(input: Tensor) -> DType | None:
    if not is_empty(input):
        need_floating(input)
    return input.dtype


def is_empty(input: Tensor) -> bool:
    """Torch skips many of its checks when there is nothing to compute."""
    return input.shape is not None and 0 in input.shape


def per_axis(value: Value, count: int) -> Shape:
    """An argument such as `stride`: one number for all axes, or one for each."""
    if isinstance(value, (int, Poly)) or (
        isinstance(value, Named) and (value.is_scalar or value.is_number)
    ):
        return (as_dim(value),) * count
    items = items_of(value)
    if not isinstance(items, tuple):
        # It may be a tuple, so the axes cannot share a symbol.
        if not isinstance(value, Named):
            return tuple(symbol() for _ in range(count))
        return tuple(value.per_axis.setdefault(i, symbol(value.name)) for i in range(-count, 0))
    if len(items) not in (1, count):
        raise NotKnown
    return tuple(map(as_dim, items)) * (count // len(items))


def window_counts(
    input: Tensor, kernel: Shape, steps: Shape, pads: Shape, gaps: Shape, ceil_mode: Value = False
) -> Shape:
    """How many windows fit along each of the last axes."""
    first = input.rank - len(kernel)
    return tuple(
        _window_count(input, first + i, kernel[i], steps[i], pads[i], gaps[i], ceil_mode)
        for i in range(len(kernel))
    )


def _window_count(
    input: Tensor,
    axis: int,
    kernel: Dim,
    stride: Dim,
    padding: Dim,
    dilation: Dim,
    ceil_mode: Value,
) -> Dim:
    size = input.dims[axis]
    if isinstance(stride, int) and stride <= 0:
        raise NotKnown
    is_dense = dilation == 1 and not isinstance(dilation, Assumed)
    span = kernel if is_dense else dilation * (kernel - 1) + 1
    padded = size + 2 * padding
    room = padded - span
    if ceil_mode is not False and stride != 1:
        if not isinstance(ceil_mode, int):
            return symbol()
        room += stride - 1 if ceil_mode else 0
    if isinstance(room, int) and room < 0:
        raise KernelTooLarge(input, axis, padded, span)
    count = room // stride + 1
    if ceil_mode and stride != 1 and not less(padding + stride - 1, span):
        # The last window is dropped if it would start in the padding.
        starts_inside = less((count - 1) * stride, size + padding)
        if starts_inside is None:
            return symbol()
        count -= not starts_inside
    return unchanged_or(size, count)


def unchanged_or(old: Dim, new: Dim) -> Dim:
    """An axis that keeps its size keeps its origin too."""
    return old if new == old and not isinstance(new, Assumed) else new


def _channels_last(shape: Shape) -> Shape:
    _, channels, height, width = shape
    return (height * width * channels, 1, width * channels, channels)


def layout_like(input: Tensor, shape: Shape | None, spatial: int) -> Shape | None:
    """The strides of a result that keeps its input's memory format."""
    if input.strides is None or input.strides == CONTIGUOUS:
        return input.strides
    if not shape or not input.shape or not len(shape) == input.rank == 4 == spatial + 2:
        return None
    # With an axis of one element, the two formats cannot be told apart.
    if 1 not in input.shape[1:] and all(map(equal, input.strides, _channels_last(input.shape))):
        return _channels_last(shape)
    return None
