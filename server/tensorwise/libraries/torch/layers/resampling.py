"""Layers that pad, scale, shuffle or fold their input."""

from __future__ import annotations

from itertools import product

from tensorwise.base.plugins import for_each
from tensorwise.libraries.torch.layers.declare import Members, functional_layer, layer
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.unknown import Value
from tensorwise.ops.windows import per_axis

_MODES = {"Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}


@for_each(product(("Zero", "Constant", *_MODES), (1, 2, 3)))
def _declare(variant: tuple[str, int]) -> None:
    name, count = variant

    @layer(f"{name}Pad{count}d", "F.pad")
    def padded(padding: Value, value: Value = 0.0) -> Members:
        sides = items_of(padding)
        sides = sides if isinstance(sides, tuple) else per_axis(padding, 2 * count)
        return {"padding": sides, "pad": sides, "mode": _MODES.get(name, "constant")}


functional_layer("Upsample", "interpolate", without="antialias")
functional_layer("PixelShuffle", "pixel_shuffle")
functional_layer("PixelUnshuffle", "pixel_unshuffle")
functional_layer("ChannelShuffle", "channel_shuffle")
functional_layer("Unfold", "unfold")
functional_layer("Fold", "fold")


@layer("UpsamplingNearest2d", "F.interpolate")
@layer("UpsamplingBilinear2d", "F.upsample_bilinear")
def upsampling(size: Value = None, scale_factor: Value = None) -> None: ...
