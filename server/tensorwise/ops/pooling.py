"""Max, average, power and adaptive pooling, and unpooling."""

from __future__ import annotations

from functools import partial

from tensorwise.base.plugins import for_each
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Dim, as_dim, differs, symbol
from tensorwise.model.values.dtypes import INT64, UINT8
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.windows import (
    layout_like,
    per_axis,
    require_floating,
    require_spatial,
    window_counts,
)


def _strides(stride: Value, kernel: Shape) -> Shape:
    return kernel if stride is None or items_of(stride) == () else per_axis(stride, len(kernel))


def _pooled(
    input: Tensor,
    count: int,
    kernel_size: Value,
    stride: Value,
    padding: Value,
    dilation: Value,
    ceil_mode: Value,
) -> Tensor:
    require_spatial(input, count, None)
    kernel = per_axis(kernel_size, count)
    steps = _strides(stride, kernel)
    pads, gaps = per_axis(padding, count), per_axis(dilation, count)
    return _resized(input, window_counts(input, kernel, steps, pads, gaps, ceil_mode))


def _resized(input: Tensor, sizes: Shape) -> Tensor:
    shape = (*input.dims[: -len(sizes)], *sizes)
    return Tensor(shape, input.dtype, layout_like(input, shape, len(sizes)))


def _adapted(input: Tensor, count: int, output_size: Value) -> Tensor:
    first = require_spatial(input, count, None) + 1
    old, wanted = input.dims[first:], items_of(output_size)
    if isinstance(wanted, tuple) and len(wanted) == count:
        output_size = tuple(o if w is None else w for o, w in zip(old, wanted, strict=True))
    return _resized(input, per_axis(output_size, count))


def _with_indices(values: Tensor, wanted: bool) -> Value:
    return (values, Tensor(values.shape, INT64)) if wanted else values


@for_each((1, 2, 3))
def _declare(count: int) -> None:
    # On the CPU, autocast runs some forms of the 3-D pools in float32.
    cast = Autocast.UNKNOWN if count == 3 else Autocast.UNCHANGED
    sliding = partial(op, saves="input", autocast=cast, integers_on_cuda=False)

    @sliding(f"F.max_pool{count}d torch.max_pool{count}d")
    def max_pool(
        input: Tensor,
        kernel_size: Value,
        stride: Value = None,
        padding: Value = 0,
        dilation: Value = 1,
        ceil_mode: Value = False,
        return_indices: bool = False,
    ) -> Value:
        values = _pooled(input, count, kernel_size, stride, padding, dilation, ceil_mode)
        return _with_indices(values, return_indices)

    @sliding(f"F.max_pool{count}d_with_indices")
    def max_pool_with_indices(
        input: Tensor,
        kernel_size: Value,
        stride: Value = None,
        padding: Value = 0,
        dilation: Value = 1,
        ceil_mode: Value = False,
        return_indices: Value = False,
    ) -> Value:
        return max_pool(input, kernel_size, stride, padding, dilation, ceil_mode, True)

    @sliding(f"F.avg_pool{count}d")
    def avg_pool(
        input: Tensor,
        kernel_size: Value,
        stride: Value = None,
        padding: Value = 0,
        ceil_mode: Value = False,
        count_include_pad: Value = True,
        divisor_override: Value = None,
    ) -> Tensor:
        return _pooled(input, count, kernel_size, stride, padding, 1, ceil_mode)

    @op(f"F.lp_pool{count}d", autocast=Autocast.UNKNOWN)
    def lp_pool(
        input: Tensor,
        norm_type: Value,
        kernel_size: Value,
        stride: Value = None,
        ceil_mode: Value = False,
    ) -> Tensor:
        shape = _pooled(input, count, kernel_size, stride, 0, 1, ceil_mode).shape
        return Tensor(shape, input.dtype if input.dtype and input.dtype.is_float else None)

    @op(f"F.adaptive_avg_pool{count}d", autocast=cast)
    def adaptive_avg_pool(input: Tensor, output_size: Value) -> Tensor:
        if input.dtype is not UINT8:
            require_floating(input)
        if count > 1 and input.shape and (input.rank == count or input.rank > count + 2):
            if not any(differs(size, 1) for size in per_axis(output_size, count)):
                return _resized(input, (1,) * count)  # a plain mean, which takes any rank
        return _adapted(input, count, output_size)

    @op(f"F.adaptive_max_pool{count}d", saves="input", autocast=cast)
    def adaptive_max_pool(input: Tensor, output_size: Value, return_indices: bool = False) -> Value:
        return _with_indices(_adapted(input, count, output_size), return_indices)

    @op(f"F.max_unpool{count}d", autocast=Autocast.FLOAT32_ON_CPU)
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Value,
        stride: Value = None,
        padding: Value = 0,
        output_size: Value = None,
    ) -> Tensor:
        first = require_spatial(input, count, None) + 1
        kernel = per_axis(kernel_size, count)
        if output_size is None:
            settings = (input.dims[first:], kernel, _strides(stride, kernel))
            sizes = tuple(
                (size - 1) * step + span - 2 * pad
                for size, span, step, pad in zip(*settings, per_axis(padding, count), strict=True)
            )
        else:
            sizes = last_sizes(output_size, count)
        return Tensor((*input.dims[:first], *sizes), input.dtype)


@for_each((2, 3))
def _declare_fractional(count: int) -> None:
    @op(f"F.fractional_max_pool{count}d", autocast=Autocast.FLOAT32_ON_CPU)
    def fractional_max_pool(
        input: Tensor,
        kernel_size: Value,
        output_size: Value = None,
        output_ratio: Value = None,
        return_indices: bool = False,
        _random_samples: Value = None,
    ) -> Value:
        first = require_spatial(input, count, None) + 1
        if output_size is None:
            ratios = items_of(output_ratio)
            ratios = ratios if isinstance(ratios, tuple) else (output_ratio,) * count
            output_size = tuple(map(_fraction, input.dims[first:], ratios))
        shape = (*input.dims[:first], *per_axis(output_size, count))
        return _with_indices(Tensor(shape, input.dtype), return_indices)


def _fraction(size: Dim, ratio: Value) -> Dim:
    return int(size * ratio) if isinstance(size, int) and isinstance(ratio, float) else symbol()


def last_sizes(output_size: Value, count: int) -> Shape:
    """An `output_size` that may also spell out the batch and the channels."""
    items = items_of(output_size)
    if not isinstance(items, tuple):
        return tuple(symbol() for _ in range(count))
    if len(items) < count:
        raise NotKnown
    return tuple(map(as_dim, items[-count:]))
