"""Convolutions and transposed convolutions, in one to three dimensions."""

from __future__ import annotations

from functools import partial

from tensorwise.base.plugins import for_each
from tensorwise.model.facts.shapes import NoFilters, WrongRank
from tensorwise.model.values.dims import Dim, Poly, symbol
from tensorwise.model.values.dtypes import FLOAT32
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import common_dtype, need_input_size
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.windows import (
    is_empty,
    layout_like,
    per_axis,
    require_spatial,
    unchanged_or,
    window_counts,
)

convolving = partial(op, saves="input weight", autocast=Autocast.LOWER, integers_on_cuda=False)


def _filter_shape(weight: Tensor, count: int) -> Shape:
    if weight.shape is None:
        return tuple(symbol() for _ in range(count + 2))
    if len(weight.shape) != count + 2:
        if len(weight.shape) > 2:
            raise NotKnown  # torch takes the number of dimensions from the weight
        raise WrongRank(weight, (count + 2,))
    if weight.shape[0] == 0:
        raise NoFilters(weight)
    return weight.shape


def _all_groups(per_group: Dim, groups: Dim, declared: Value) -> Dim:
    """`declared` is the layer's own argument, which says more than the product does."""
    total = per_group if groups == 1 else per_group * groups
    if isinstance(declared, (int, Poly)) and (total == declared or isinstance(groups, Poly)):
        return declared
    return total


def _channel_axis(input: Tensor, count: int, expected: Dim) -> int:
    axis = require_spatial(input, count, expected)
    need_input_size(input, axis, expected, "channels", "in_channels")
    return axis


def _result(input: Tensor, weight: Tensor, count: int, shape: Shape) -> Tensor:
    if is_empty(input):
        raise NotKnown
    dtype = common_dtype(input, weight)
    strides = layout_like(input, shape, count) if weight.strides == CONTIGUOUS else None
    # Backends disagree on channels-last results in other dtypes.
    return Tensor(shape, dtype, strides if strides == CONTIGUOUS or dtype is FLOAT32 else None)


@for_each((1, 2, 3))
def _declare(count: int) -> None:
    @convolving(f"F.conv{count}d torch.conv{count}d")
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Value = 1,
        padding: Value = 0,
        dilation: Value = 1,
        groups: Dim = 1,
        *,
        in_channels: Value = None,
        padding_mode: Value = "zeros",
    ) -> Tensor:
        channels, per_group, *kernel = _filter_shape(weight, count)
        axis = _channel_axis(input, count, _all_groups(per_group, groups, in_channels))
        sizes = input.dims[axis + 1 :]
        if padding != "same":
            pads = per_axis(0 if padding == "valid" else padding, count)
            steps, gaps = per_axis(stride, count), per_axis(dilation, count)
            sizes = window_counts(input, tuple(kernel), steps, pads, gaps)
        result = _result(input, weight, count, (*input.dims[:axis], channels, *sizes))
        if padding_mode != "zeros" or not isinstance(padding, (int, tuple)):
            result.copied = ("input",)  # it may be padded first
        return result

    @convolving(f"F.conv_transpose{count}d torch.conv_transpose{count}d")
    def transposed(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Value = 1,
        padding: Value = 0,
        output_padding: Value = 0,
        groups: Dim = 1,
        dilation: Value = 1,
        *,
        out_channels: Value = None,
    ) -> Tensor:
        expected, per_group, *kernel = _filter_shape(weight, count)
        axis = _channel_axis(input, count, expected)
        settings = (per_axis(value, count) for value in (stride, padding, output_padding, dilation))
        sizes = [
            unchanged_or(size, (size - 1) * step - 2 * pad + gap * (span - 1) + extra + 1)
            for size, span, step, pad, extra, gap in zip(
                input.dims[axis + 1 :], kernel, *settings, strict=True
            )
        ]
        if any(isinstance(size, int) and size <= 0 for size in sizes):
            raise NotKnown
        channels = _all_groups(per_group, groups, out_channels)
        return _result(input, weight, count, (*input.dims[:axis], channels, *sizes))
