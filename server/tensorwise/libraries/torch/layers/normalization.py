"""Normalisation layers."""

from __future__ import annotations

from tensorwise.engine.registry import class_method
from tensorwise.libraries.torch.layers.declare import (
    Members,
    apply_with,
    base_class,
    buffer,
    class_named,
    functional_layer,
    layer,
    optional,
    parameter,
    record_for_last_batch,
)
from tensorwise.model.facts.shapes import SingleValuePerChannel
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Dim, Poly, as_dim, on_last_batch
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.objects import Builtin, Instance
from tensorwise.model.values.tensor import NeedsShape, Tensor
from tensorwise.model.values.unknown import UNKNOWN, Value, options_of
from tensorwise.ops import normalization
from tensorwise.ops.activations import require_divisible
from tensorwise.ops.common import need_rank
from tensorwise.ops.registry import Op
from tensorwise.ops.windows import batch_axis, require_spatial

BATCH_NORM = base_class("_BatchNorm")
INSTANCE_NORM = base_class("_InstanceNorm")


def _affine(affine: Value, bias: Value, *shape: Dim) -> Members:
    has_bias = affine if bias is True or affine is False else bias and UNKNOWN
    return {
        "weight": optional(affine, parameter(*shape)),
        "bias": optional(has_bias, parameter(*shape)),
    }


def _statistics(size: Dim, affine: Value, tracks: Value, bias: Value) -> Members:
    return {
        **_affine(affine, bias, size),
        "running_mean": optional(tracks, buffer(size)),
        "running_var": optional(tracks, buffer(size)),
        "num_batches_tracked": optional(tracks, buffer(dtype=INT64)),
    }


def _size_of(*vectors: Tensor | None) -> Dim | None:
    return next((vector.shape[0] for vector in vectors if vector and vector.shape), None)


def _batch_norm_forward(ranks: tuple[int, ...]) -> Builtin:
    def batch_norm(input: Tensor, running_mean: Value, weight: Value, training: Value) -> Tensor:
        # A member that may be None cannot be blamed.
        mean = running_mean if isinstance(running_mean, Tensor) else None
        scale = weight if isinstance(weight, Tensor) else None
        if len(ranks) == 1:
            require_spatial(input, ranks[0] - 2, _size_of(scale, mean), batched=True)
        elif input.shape is None and input.trailing is not None and len(ranks) == 2:
            # What a Linear gives it is nearly always (batch, features).
            if input.trailing == _size_of(scale, mean):
                raise NeedsShape(input, (batch_axis(), input.trailing), "is 2-D")
        need_rank(input, *ranks)
        uses_batch = training is True or running_mean is None
        return normalization.batch_norm(input, mean, None, scale, None, uses_batch)

    op = Op("batch_norm", batch_norm, saves="input weight")

    def forward(run: Machine, self: Instance, input: Value) -> Value:
        result = apply_with(run, self, op, (input,), {})
        if isinstance(result, Tensor) and isinstance(input, Tensor) and input.shape:
            count = on_last_batch(normalization.values_per_channel(input))
            if count == 1 and self.vars.get("training") is True:
                record_for_last_batch(run, SingleValuePerChannel(input), op, input=input)
        return result

    return Builtin("forward", forward)


@layer("BatchNorm1d", _batch_norm_forward((2, 3)), BATCH_NORM)
@layer("BatchNorm2d", _batch_norm_forward((4,)), BATCH_NORM)
@layer("BatchNorm3d", _batch_norm_forward((5,)), BATCH_NORM)
@layer("SyncBatchNorm", _batch_norm_forward((2, 3, 4, 5, 6)), BATCH_NORM)
def batch_norm_layer(
    num_features: Dim,
    eps: Value = 1e-5,
    momentum: Value = 0.1,
    affine: Value = True,
    track_running_stats: Value = True,
    process_group: Value = None,
    *,
    bias: Value = True,
) -> Members:
    return _statistics(num_features, affine, track_running_stats, bias)


@class_method(class_named("SyncBatchNorm"), "convert_sync_batchnorm")
def _synchronise(run: Machine, cls: Value, module: Value, process_group: Value = None) -> Value:
    """The converted layers compute what the old ones did."""
    return module


def _instance_norm_op(count: int) -> Op:
    def instance_norm(input: Tensor, running_mean: Value, weight: Value, training: Value) -> Tensor:
        mean = running_mean if isinstance(running_mean, Tensor) else None
        scale = weight if isinstance(weight, Tensor) else None
        axis = require_spatial(input, count, _size_of(scale, mean))
        normalization.check_channels(input, axis, "num_features", scale, mean)
        if training is True or running_mean is None:
            if all(size == 1 for size in input.dims[axis + 1 :]):
                raise SingleValuePerChannel(input)
        return input.like(normalization.dtype_with(input, scale))

    return Op("instance_norm", instance_norm)


@layer("InstanceNorm1d", _instance_norm_op(1), INSTANCE_NORM)
@layer("InstanceNorm2d", _instance_norm_op(2), INSTANCE_NORM)
@layer("InstanceNorm3d", _instance_norm_op(3), INSTANCE_NORM)
def instance_norm_layer(
    num_features: Dim,
    eps: Value = 1e-5,
    momentum: Value = 0.1,
    affine: Value = False,
    track_running_stats: Value = False,
    *,
    bias: Value = True,
) -> Members:
    return _statistics(num_features, affine, track_running_stats, bias)


@layer("GroupNorm", "F.group_norm")
def group_norm(
    num_groups: Dim,
    num_channels: Dim,
    eps: Value = 1e-5,
    affine: Value = True,
    *,
    bias: Value = True,
) -> Members:
    require_divisible(num_channels, num_groups, "num_channels", "num_groups")
    return _affine(affine, bias, num_channels)


def _over_last_axes(normalized_shape: Value, affine: Value, bias: Value) -> Members:
    items = items_of(normalized_shape)
    if isinstance(items, tuple) or isinstance(normalized_shape, (int, Poly)):
        shape = tuple(map(as_dim, items if isinstance(items, tuple) else (normalized_shape,)))
        return {**_affine(affine, bias, *shape), "normalized_shape": shape}
    members = _affine(affine, bias)
    for member in members.values():
        for tensor in options_of(member):
            if isinstance(tensor, Tensor):
                tensor.shape = None  # the argument may be a size or a whole shape
    return {**members, "normalized_shape": UNKNOWN}


@layer("LayerNorm", "F.layer_norm")
def layer_norm(
    normalized_shape: Value, eps: Value = 1e-5, elementwise_affine: Value = True, bias: Value = True
) -> Members:
    return _over_last_axes(normalized_shape, elementwise_affine, bias)


@layer("RMSNorm", "F.rms_norm")
def rms_norm(
    normalized_shape: Value, eps: Value = None, elementwise_affine: Value = True
) -> Members:
    members = _over_last_axes(normalized_shape, elementwise_affine, False)
    del members["bias"]
    return members


functional_layer("LocalResponseNorm CrossMapLRN2d", "local_response_norm")
