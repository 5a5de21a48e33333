"""A complex tensor seen as real numbers, and the reverse."""

from __future__ import annotations

from collections.abc import Iterable

from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.shapes import ElementCount
from tensorwise.model.values.dims import Dim, differs
from tensorwise.model.values.dtypes import COMPLEX_OF, DType, Kind
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.kinds import need_floating, real_of
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.strides import plain_if


def _retyped(input: Tensor, shape: Iterable[Dim] | None, dtype: DType | None) -> Tensor:
    result = input.view(shape)
    result.dtype = dtype
    return result


def _need_complex(input: Tensor) -> None:
    if input.dtype is not None and input.dtype.kind is not Kind.COMPLEX:
        raise UnsupportedDType(input, "complex")


@op("torch.real property.real")
def real(input: Tensor) -> Tensor:
    if input.dtype is not None and input.dtype.kind is not Kind.COMPLEX:
        return input
    return _retyped(input, input.shape, real_of(input.dtype))


@op("torch.imag property.imag")
def imag(input: Tensor) -> Tensor:
    _need_complex(input)
    return real(input)


@op("torch.view_as_real")
def view_as_real(input: Tensor) -> Tensor:
    _need_complex(input)
    shape = None if input.shape is None else (*input.shape, 2)
    result = _retyped(input, shape, real_of(input.dtype))
    if input.shape is None:
        result.trailing = 2
    else:
        result.strides = plain_if(input)
    return result


@op("torch.view_as_complex", autocast=Autocast.FLOAT32_ON_CPU)
def view_as_complex(input: Tensor) -> Tensor:
    """The last axis holds the two parts."""
    need_floating(input)
    if input.last_dim is not None and differs(input.last_dim, 2):
        raise ElementCount(input, (input.last_dim,), (2,))
    dtype = None if input.dtype is None else COMPLEX_OF.get(input.dtype)
    result = _retyped(input, None if input.shape is None else input.shape[:-1], dtype)
    result.strides = plain_if(input)
    return result
