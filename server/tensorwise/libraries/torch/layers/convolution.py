"""Convolution layers."""

from __future__ import annotations

from tensorwise.base.plugins import for_each
from tensorwise.engine.registry import method
from tensorwise.libraries.torch.layers.declare import (
    Members,
    apply_with,
    base_class,
    class_named,
    layer,
    optional,
    parameter,
)
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Dim, Poly
from tensorwise.model.values.objects import Builtin, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.activations import require_divisible
from tensorwise.ops.pooling import last_sizes
from tensorwise.ops.registry import op_named
from tensorwise.ops.windows import per_axis

CONVOLUTION = base_class("_ConvNd")


def _members(
    count: int, whole: Dim, grouped: Dim, groups: Dim, kernel_size: Value, **settings: Value
) -> Members:
    """A weight has all the channels of one side, and one group's share of the other's."""
    kernel = per_axis(kernel_size, count)
    weight = parameter(whole, grouped if groups == 1 else grouped // groups, *kernel)
    spelled = {n: v if isinstance(v, str) else per_axis(v, count) for n, v in settings.items()}
    return {**spelled, "kernel_size": kernel, "weight": weight}


def _prepare(in_channels: Dim, out_channels: Dim, groups: Dim) -> None:
    if groups == 0:
        raise NotKnown
    require_divisible(in_channels, groups, "in_channels", "groups")
    require_divisible(out_channels, groups, "out_channels", "groups")
    if isinstance(out_channels, Poly) and out_channels.symbol and not out_channels.symbol.role:
        out_channels.symbol.role = "channel"


@for_each((1, 2, 3))
def _declare(count: int) -> None:
    @layer(f"Conv{count}d", f"torch.conv{count}d", CONVOLUTION)
    def convolution(
        in_channels: Dim,
        out_channels: Dim,
        kernel_size: Value,
        stride: Value = 1,
        padding: Value = 0,
        dilation: Value = 1,
        groups: Dim = 1,
        bias: Value = True,
        padding_mode: Value = "zeros",
    ) -> Members:
        _prepare(in_channels, out_channels, groups)
        settings = {"stride": stride, "padding": padding, "dilation": dilation}
        members = _members(count, out_channels, in_channels, groups, kernel_size, **settings)
        return {**members, "bias": optional(bias, parameter(out_channels))}

    @method(class_named(f"Conv{count}d"), "_conv_forward")
    def with_weights(
        run: Machine, self: Instance, input: Value, weight: Value, bias: Value
    ) -> Value:
        """Subclasses call it with weights of their own, so `in_channels` may not apply."""
        op = op_named(f"torch.conv{count}d")
        return apply_with(run, self, op, (input, weight, bias), {"in_channels": None})

    def forward(run: Machine, self: Instance, input: Value, output_size: Value = None) -> Value:
        result = apply_with(run, self, op_named(f"torch.conv_transpose{count}d"), (input,), {})
        if output_size is not None and isinstance(result, Tensor) and result.shape is not None:
            result.shape = (*result.shape[:-count], *last_sizes(output_size, count))
            result.strides = result.strides and None
        return result

    @layer(f"ConvTranspose{count}d", Builtin("forward", forward), CONVOLUTION)
    def transposed(
        in_channels: Dim,
        out_channels: Dim,
        kernel_size: Value,
        stride: Value = 1,
        padding: Value = 0,
        output_padding: Value = 0,
        groups: Dim = 1,
        bias: Value = True,
        dilation: Value = 1,
        padding_mode: Value = "zeros",
    ) -> Members:
        _prepare(in_channels, out_channels, groups)
        settings = {"stride": stride, "padding": padding, "dilation": dilation}
        settings["output_padding"] = output_padding
        members = _members(count, in_channels, out_channels, groups, kernel_size, **settings)
        return {**members, "bias": optional(bias, parameter(out_channels))}
