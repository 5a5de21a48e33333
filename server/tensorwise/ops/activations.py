"""Activation functions, softmax among them."""

from __future__ import annotations

from tensorwise.model.facts.shapes import Indivisible
from tensorwise.model.values.dims import Dim, differs
from tensorwise.model.values.dtypes import floating
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ops.common import axis_of, common_dtype, need_input_size, with_size
from tensorwise.ops.kinds import need_numeric
from tensorwise.ops.ordering import check_axes
from tensorwise.ops.registry import Autocast, op, same_dtype
from tensorwise.ops.signature import Number
from tensorwise.ops.strides import copy_of, row_major
from tensorwise.ops.unary import special
from tensorwise.ops.windows import require_floating


def require_divisible(total: Dim, parts: Dim, total_name: str, parts_name: str) -> None:
    if isinstance(total, int) and isinstance(parts, int) and parts > 0 and total % parts:
        raise Indivisible(total, parts, total_name, parts_name)


def _of_floats(input: Tensor) -> Tensor:
    return copy_of(input, require_floating(input))


@op("F.relu", in_place=True, saves="result")
@op("F.relu6")
def relu(input: Tensor, inplace: Value = False) -> Tensor:
    need_numeric(input)
    return copy_of(input, input.dtype)


@op("F.hardtanh", in_place=True, saves="input")
def hardtanh(
    input: Tensor, min_val: Number = -1.0, max_val: Number = 1.0, inplace: Value = False
) -> Tensor:
    return copy_of(input, input.dtype)


@op("F.threshold torch.threshold", in_place=True, saves="input")
def threshold(input: Tensor, threshold: Number, value: Number, inplace: Value = False) -> Tensor:
    return copy_of(input, input.dtype)


@op("F.sigmoid F.tanh", saves="result")
@op("F.softsign F.tanhshrink")
def squash(input: Tensor) -> Tensor:
    return copy_of(input, floating(input.dtype))


@op("F.silu F.mish F.hardswish F.hardsigmoid", saves="input")
@op("F.selu torch.selu", in_place=True, saves="input")
def smooth(input: Tensor, inplace: Value = False) -> Tensor:
    return _of_floats(input)


@op("F.logsigmoid", saves="input")
def logsigmoid(input: Tensor) -> Tensor:
    return input.like(require_floating(input))


@op("F.elu F.celu torch.celu", in_place=True, saves="input")
def elu(input: Tensor, alpha: Number = 1.0, inplace: Value = False) -> Tensor:
    return _of_floats(input)


@op("F.leaky_relu", in_place=True, saves="input")
def leaky_relu(input: Tensor, negative_slope: Number = 0.01, inplace: Value = False) -> Tensor:
    return _of_floats(input)


@op("F.rrelu torch.rrelu", in_place=True)
def rrelu(
    input: Tensor,
    lower: Number = 0.125,
    upper: Number = 1 / 3,
    training: Value = False,
    inplace: Value = False,
) -> Tensor:
    return input.like(require_floating(input))


@op("F.gelu", saves="input")
def gelu(input: Tensor, approximate: Value = "none") -> Tensor:
    return _of_floats(input)


@op("F.softplus", saves="input", autocast=Autocast.FLOAT32_ON_GPU)
def softplus(input: Tensor, beta: Number = 1, threshold: Number = 20) -> Tensor:
    return _of_floats(input)


@op("F.hardshrink F.softshrink hardshrink", saves="input")
def shrink(input: Tensor, lambd: Number = 0.5) -> Tensor:
    return _of_floats(input)


@op("F.prelu prelu", saves="input weight", autocast=Autocast.LOWER)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    if input.shape is not None and len(input.shape) > 1 and weight.shape:
        if differs(weight.shape[0], 1):
            need_input_size(input, 1, weight.shape[0], "channels", "num_parameters")
    return input.like(common_dtype(input, weight))


@op("F.glu", saves="input", fallback=same_dtype)
def glu(input: Tensor, dim: int = -1) -> Tensor:
    axis = axis_of(input, dim)
    size = input.dims[axis] if input.dims else 1
    require_divisible(size, 2, f"axis {dim}", "halves")
    return Tensor(with_size(input.dims, axis, size // 2), require_floating(input))


@op("softmax log_softmax", saves="result", autocast=Autocast.FLOAT32_ON_GPU)
@op(special("softmax log_softmax"), saves="result", autocast=Autocast.FLOAT32_ON_GPU)
def softmax(input: Tensor, dim: Value, dtype: Value = None) -> Tensor:
    check_axes(input, dim)
    return row_major(input, require_floating(input) if dtype is None else None)


@op("F.softmax F.log_softmax F.softmin", saves="result", autocast=Autocast.FLOAT32_ON_GPU)
def functional_softmax(
    input: Tensor, dim: Value = None, _stacklevel: Value = 3, dtype: Value = None
) -> Tensor:
    return softmax(input, dim, dtype)


@op("F.gumbel_softmax", autocast=Autocast.UNKNOWN)
def gumbel_softmax(
    logits: Tensor, tau: Value = 1, hard: Value = False, eps: Number = 1e-10, dim: Value = -1
) -> Tensor:
    return logits.like(softmax(logits, dim).dtype)
