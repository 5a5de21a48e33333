"""Changes of spatial size: padding, interpolation, shuffles, folding and grid sampling."""

from __future__ import annotations

import math

from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.shapes import WrongRank
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Assumed, Dim, Poly, differs, product, show_as, symbol
from tensorwise.model.values.dtypes import BOOL, INT32, INT64
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor, unranked
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.activations import require_divisible
from tensorwise.ops.common import (
    better_known,
    common_dtype,
    need_least_rank,
    need_rank,
    need_same_sizes,
)
from tensorwise.ops.registry import Autocast, op, same_dtype
from tensorwise.ops.signature import Dims, Number
from tensorwise.ops.strides import plain_if
from tensorwise.ops.windows import (
    SPATIAL_AXES,
    is_empty,
    per_axis,
    require_spatial,
    unchanged_or,
    window_counts,
)

SPATIAL_COUNTS = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


@op("F.pad", autocast=Autocast.UNKNOWN)
def pad(input: Tensor, pad: Dims, mode: Value = "constant", value: Number = None) -> Tensor:
    """`pad` holds pairs, and starts at the last axis."""
    count = len(pad) // 2
    if len(pad) % 2:
        raise NotKnown
    if input.shape is None:
        last = input.trailing if pad else None
        grown = None if last is None else unchanged_or(last, last + pad[0] + pad[1])
        return unranked(grown, input.dtype)
    need_least_rank(input, count, count + 1, count + 2)
    if isinstance(mode, str) and mode != "constant":
        require_spatial(input, count, None)
    shape = list(input.shape)
    for back in range(count):
        size = shape[-1 - back]
        shape[-1 - back] = unchanged_or(size, size + pad[2 * back] + pad[2 * back + 1])
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise NotKnown
    grows = any(isinstance(amount, int) and amount > 0 for amount in pad)
    plain = grows and input.strides == CONTIGUOUS
    return Tensor(shape, input.dtype, CONTIGUOUS if plain else None)


def _scaled(size: Dim, factor: Value) -> Dim:
    if isinstance(factor, (int, Poly)):
        return size * factor
    if not isinstance(factor, float) or not 0 < factor < math.inf:
        return symbol()
    if isinstance(size, int) and not isinstance(size, Assumed):
        return math.floor(size * factor)
    above, below = factor.as_integer_ratio()
    return size * above // below if below <= 64 else symbol()


def _spatial_count(input: Tensor, setting: Value, mode: Value) -> int:
    items = items_of(setting)
    if isinstance(mode, str) and mode in SPATIAL_COUNTS:
        count = SPATIAL_COUNTS[mode]
    elif isinstance(items, tuple):
        count = len(items)
    else:
        count = input.rank - 2
    if count not in (1, 2, 3):
        if isinstance(items, tuple):
            raise NotKnown
        raise WrongRank(input, (3, 4, 5))
    require_spatial(input, count, None, batched=True)
    return count


def _interpolation_class(operands: dict[str, Value]) -> Autocast:
    """`area` is a pool, which autocast treats otherwise than the other modes."""
    mode = operands.get("mode", "nearest")
    return Autocast.FLOAT32_ON_GPU if isinstance(mode, str) and mode != "area" else Autocast.UNKNOWN


@op("F.interpolate F.upsample F.upsample_nearest", autocast=_interpolation_class)
def interpolate(
    input: Tensor,
    size: Value = None,
    scale_factor: Value = None,
    mode: Value = "nearest",
    align_corners: Number = None,
    recompute_scale_factor: Number = None,
    antialias: Number = False,
) -> Tensor:
    by_factor = size is None or isinstance(scale_factor, (int, float, tuple))
    count = _spatial_count(input, scale_factor if by_factor else size, mode)
    if by_factor:
        factors = items_of(scale_factor)
        factors = factors if isinstance(factors, tuple) else (scale_factor,) * count
        if len(factors) != count:
            raise NotKnown
        sizes = tuple(map(_scaled, input.dims[2:], factors))
    else:
        sizes = per_axis(size, count)
    for new, (name, _) in zip(sizes, SPATIAL_AXES[count], strict=True):
        show_as(new, f"{name}'")
    shape = (*input.dims[:2], *sizes)
    if input.dtype in (BOOL, INT32, INT64) and isinstance(mode, str) and not is_empty(input):
        if mode != "area" and any(map(differs, sizes, input.dims[2:])):
            raise UnsupportedDType(input, "floating")
    return Tensor(shape, input.dtype, plain_if(input))


@op("F.upsample_bilinear", autocast=Autocast.FLOAT32_ON_GPU)
def upsample_bilinear(input: Tensor, size: Value = None, scale_factor: Value = None) -> Tensor:
    return interpolate(input, size, scale_factor, "bilinear")


def _images(input: Tensor) -> tuple[Shape, Dim, Dim, Dim]:
    if input.shape is None or len(input.shape) < 3:
        require_spatial(input, 2, None)
    channels, height, width = input.dims[-3:]
    return input.dims[:-3], channels, height, width


def _rearranged(input: Tensor, *shape: Dim) -> Tensor:
    return Tensor(shape, input.dtype, plain_if(input))


@op("F.pixel_shuffle torch.pixel_shuffle")
def pixel_shuffle(input: Tensor, upscale_factor: Dim) -> Tensor:
    batch, channels, height, width = _images(input)
    area = upscale_factor * upscale_factor
    if area == 0:
        raise NotKnown
    require_divisible(channels, area, "channels", "upscale_factor ** 2")
    sizes = (height * upscale_factor, width * upscale_factor)
    return _rearranged(input, *batch, channels // area, *sizes)


@op("F.pixel_unshuffle torch.pixel_unshuffle")
def pixel_unshuffle(input: Tensor, downscale_factor: Dim) -> Tensor:
    batch, channels, height, width = _images(input)
    factor = downscale_factor
    if factor == 0 or is_empty(input):
        raise NotKnown
    require_divisible(height, factor, "height", "downscale_factor")
    require_divisible(width, factor, "width", "downscale_factor")
    return _rearranged(input, *batch, channels * factor * factor, height // factor, width // factor)


@op("F.channel_shuffle torch.channel_shuffle", fallback=same_dtype)
def channel_shuffle(input: Tensor, groups: Dim) -> Tensor:
    need_least_rank(input, 3, 4, 5)
    require_divisible(input.dims[1], groups, "channels", "groups")
    return Tensor(input.shape, input.dtype)


@op("F.unfold")
def unfold(
    input: Tensor, kernel_size: Value, dilation: Value = 1, padding: Value = 0, stride: Value = 1
) -> Tensor:
    axis = require_spatial(input, 2, None)
    kernel, gaps, pads, steps = (per_axis(v, 2) for v in (kernel_size, dilation, padding, stride))
    blocks = product(window_counts(input, kernel, steps, pads, gaps))
    shape = (*input.dims[:axis], input.dims[axis] * product(kernel), blocks)
    return Tensor(shape, input.dtype, CONTIGUOUS)


@op("F.fold")
def fold(
    input: Tensor,
    output_size: Value,
    kernel_size: Value,
    dilation: Value = 1,
    padding: Value = 0,
    stride: Value = 1,
) -> Tensor:
    axis = require_spatial(input, 1, None)
    area = product(per_axis(kernel_size, 2))
    if area == 0:
        raise NotKnown
    require_divisible(input.dims[axis], area, "channels", "the kernel's area")
    shape = (*input.dims[:axis], input.dims[axis] // area, *per_axis(output_size, 2))
    return Tensor(shape, input.dtype, CONTIGUOUS)


@op("F.grid_sample", saves="input grid", autocast=Autocast.UNKNOWN)
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: Value = "bilinear",
    padding_mode: Value = "zeros",
    align_corners: Number = None,
) -> Tensor:
    if input.shape is None and grid.rank in (4, 5):
        require_spatial(input, grid.rank - 2, None, batched=True)
    need_rank(input, 4, 5)
    if grid.shape is None:
        sizes = (symbol() for _ in input.dims[2:])
        return Tensor((*input.dims[:2], *sizes), input.dtype, CONTIGUOUS)
    need_rank(grid, input.rank)
    need_same_sizes(input, grid, 0)
    shape = (better_known(input.dims[0], grid.shape[0]), input.dims[1], *grid.shape[1:-1])
    return Tensor(shape, None if is_empty(grid) else common_dtype(input, grid), CONTIGUOUS)


@op("F.affine_grid", autocast=Autocast.UNKNOWN)
def affine_grid(theta: Tensor, size: Dims, align_corners: Number = None) -> Tensor:
    if len(size) not in (4, 5):
        raise NotKnown
    return Tensor((size[0], *size[2:], len(size) - 2), theta.dtype)
