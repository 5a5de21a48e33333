"""Pooling layers."""

from __future__ import annotations

from tensorwise.base.plugins import for_each
from tensorwise.libraries.torch.layers.declare import Members, functional_layer, layer
from tensorwise.model.values.unknown import Value
from tensorwise.ops.registry import op_named


def _strided(kernel_size: Value, stride: Value = None, **others: Value) -> Members:
    return {"stride": kernel_size if stride is None else stride}


@for_each((1, 2, 3))
def _declare(count: int) -> None:
    @layer(f"MaxPool{count}d", f"F.max_pool{count}d")
    def max_pool(
        kernel_size: Value,
        stride: Value = None,
        padding: Value = 0,
        dilation: Value = 1,
        return_indices: Value = False,
        ceil_mode: Value = False,
    ) -> Members:
        return _strided(kernel_size, stride)

    average = op_named(f"F.avg_pool{count}d")
    layer(f"AvgPool{count}d", average, settings=average.signature.settings(without=()))(_strided)

    functional_layer(f"LPPool{count}d", f"lp_pool{count}d")
    functional_layer(f"AdaptiveAvgPool{count}d", f"adaptive_avg_pool{count}d")
    functional_layer(f"AdaptiveMaxPool{count}d", f"adaptive_max_pool{count}d")

    @layer(f"MaxUnpool{count}d", f"F.max_unpool{count}d", inputs="input indices output_size")
    def max_unpool(kernel_size: Value, stride: Value = None, padding: Value = 0) -> Members:
        return _strided(kernel_size, stride)


functional_layer("FractionalMaxPool2d", "fractional_max_pool2d")
functional_layer("FractionalMaxPool3d", "fractional_max_pool3d")
