"""Batch, instance, group, layer and RMS normalisation."""

from __future__ import annotations

from tensorwise.model.facts.dtypes import DTypeMismatch
from tensorwise.model.facts.shapes import LayerInput, SingleValuePerChannel
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Dim, Poly, as_dim, differs, on_full_batch, product
from tensorwise.model.values.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, floating
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.activations import require_divisible
from tensorwise.ops.common import need_least_rank
from tensorwise.ops.ordering import check_axes
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.signature import Number
from tensorwise.ops.strides import laid_out, row_major
from tensorwise.ops.windows import is_empty, layout_like, require_floating


def values_per_channel(input: Tensor) -> Dim:
    return product((*input.dims[:1], *input.dims[2:]))


def dtype_with(input: Tensor, *parameters: Tensor | None) -> DType | None:
    """Half-precision input may meet float32 parameters; no other mixture may."""
    for other in parameters:
        if other is None or None in (input.dtype, other.dtype) or other.dtype is input.dtype:
            continue
        if not ((input.dtype in (FLOAT16, BFLOAT16) and other.dtype is FLOAT32) or is_empty(input)):
            raise DTypeMismatch(input, other)
    return require_floating(input)


def check_channels(input: Tensor, axis: int, parameter: str, *vectors: Tensor | None) -> None:
    given = input.dims[axis]
    for vector in vectors:
        if vector is not None and vector.shape is not None and len(vector.shape) == 1:
            if differs(given, vector.shape[0]) and not is_empty(input):
                raise LayerInput(input, axis, given, vector.shape[0], "channels", parameter)


@op("F.batch_norm", saves="input weight")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: Value = False,
    momentum: Number = 0.1,
    eps: Number = 1e-5,
) -> Tensor:
    if is_empty(input) and input.rank < 2:
        raise NotKnown
    if input.shape is not None and not is_empty(input):
        need_least_rank(input, 2, 3, 4, 5)
        check_channels(input, 1, "num_features", weight, running_mean)
        if training is True and on_full_batch(values_per_channel(input)) == 1:
            raise SingleValuePerChannel(input)
    dtype = dtype_with(input, weight, running_mean)
    return laid_out(input, dtype, layout_like(input, input.shape, 2))


@op("F.instance_norm")
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: Value = True,
    momentum: Number = 0.1,
    eps: Number = 1e-5,
) -> Tensor:
    if input.shape is not None and not is_empty(input):
        need_least_rank(input, 2, 3, 4, 5)
        check_channels(input, 1, "num_features", weight, running_mean)
        if use_input_stats is True and product(input.shape[2:]) == 1:
            raise SingleValuePerChannel(input)
    return input.like(dtype_with(input, weight))


@op("F.group_norm torch.group_norm", saves="weight", autocast=Autocast.FLOAT32_ON_GPU)
def group_norm(
    input: Tensor,
    num_groups: Dim,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
) -> Tensor:
    if input.shape is not None:
        need_least_rank(input, 2, 3, 4, 5)
        check_channels(input, 1, "num_channels", weight)
        require_divisible(input.shape[1], num_groups, "channels", "num_groups")
    return input.like(dtype_with(input, weight))


def _check_last_axes(input: Tensor, normalized_shape: Value) -> None:
    sizes = items_of(normalized_shape)
    if not isinstance(sizes, tuple):
        return
    need_least_rank(input, len(sizes), len(sizes) + 1)
    for back, (given, size) in enumerate(
        zip(reversed(input.shape or (input.trailing,)), reversed(sizes), strict=False), 1
    ):
        if given is not None and isinstance(size, (int, Poly)) and differs(given, size):
            raise LayerInput(input, -back, given, as_dim(size), "features", "normalized_shape")


@op("F.layer_norm torch.layer_norm", saves="input weight", autocast=Autocast.FLOAT32_ON_GPU)
def layer_norm(
    input: Tensor,
    normalized_shape: Value,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
) -> Tensor:
    _check_last_axes(input, normalized_shape)
    return row_major(input, dtype_with(input, weight))


@op("F.rms_norm torch.rms_norm", autocast=Autocast.FLOAT32_ON_GPU)
def rms_norm(
    input: Tensor, normalized_shape: Value, weight: Tensor | None = None, eps: Number = None
) -> Tensor:
    _check_last_axes(input, normalized_shape)
    dtype = require_floating(input)
    return input.like(dtype if weight is None or weight.dtype is dtype else None)


@op("F.local_response_norm", autocast=Autocast.UNKNOWN)
def local_response_norm(
    input: Tensor, size: Number, alpha: Number = 1e-4, beta: Number = 0.75, k: Number = 1.0
) -> Tensor:
    need_least_rank(input, 3, 4, 5)
    return input if is_empty(input) else input.like(floating(input.dtype))


@op("F.normalize", saves="input", autocast=Autocast.FLOAT32_ON_GPU)
def normalize(input: Tensor, p: Number = 2.0, dim: Value = 1, eps: Number = 1e-12) -> Tensor:
    check_axes(input, dim)
    return input.like(require_floating(input))
