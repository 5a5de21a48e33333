"""Products of vectors, matrices and batches of them."""

from __future__ import annotations

from functools import partial

from tensorwise.model.facts.shapes import InnerMismatch, SizeMismatch
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import differs, symbol
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import (
    axis_of,
    better_known,
    broadcast,
    broadcast_shapes,
    common_dtype,
    need_least_rank,
    need_rank,
    result_type,
)
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.signature import Number, known_ints
from tensorwise.ops.windows import is_empty

multiplying = partial(op, autocast=Autocast.LOWER, integers_on_cuda=False)


def _check_inner(left: Tensor, right: Tensor, left_axis: int, right_axis: int) -> None:
    if differs(left.dims[left_axis], right.dims[right_axis]):
        raise InnerMismatch(left, right, left_axis, right_axis)


def _dtype(left: Tensor, right: Tensor) -> DType | None:
    if left.dtype is not right.dtype and (is_empty(left) or is_empty(right)):
        return None
    return common_dtype(left, right)


def _of_rank(tensor: Tensor, rank: int) -> Shape:
    if tensor.shape is None:
        return (*(symbol() for _ in range(rank - 1)), tensor.trailing or symbol())
    need_rank(tensor, rank)
    return tensor.shape


@multiplying("matmul torch.linalg.matmul", saves="input:other other:input")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    for operand in (input, other):
        need_least_rank(operand, 1, 2, 3, 4)
    if input.shape is None or other.shape is None:
        result = Tensor(None, _dtype(input, other))
        if other.shape is not None:
            inner = max(-2, -other.rank)
            if input.trailing is not None and differs(input.trailing, other.shape[inner]):
                raise InnerMismatch(input, other, -1, inner)
            result.trailing = other.shape[-1] if other.rank > 1 else None
        return result
    left, right = input.shape, other.shape
    _check_inner(input, other, -1, max(-2, -len(right)))
    batch = broadcast_shapes(input, other, left[:-2], right[:-2], offset=2)
    columns = right[-1:] if len(right) > 1 else ()
    # A matrix times a batch may be computed transposed.
    strides = None if len(left) == 2 < len(right) else CONTIGUOUS
    result = Tensor((*batch, *left[-2:-1], *columns), _dtype(input, other), strides)
    if batch:
        # Folding or stretching the batch axes may copy an operand.
        folds = len(right) <= 2 and input.strides == CONTIGUOUS
        aligned = left[:-2] == right[:-2]
        result.copied = tuple(
            name
            for name, operand in (("input", input), ("other", other))
            if not (folds or (aligned and (len(batch) == 1 or operand.strides == CONTIGUOUS)))
        )
    return result


def _product(left: Tensor, right: Tensor, left_rank: int, right_rank: int) -> Tensor:
    """The forms that take fixed ranks and do not broadcast."""
    first, second = _of_rank(left, left_rank), _of_rank(right, right_rank)
    inner = max(-2, -right_rank)
    if differs(first[-1], second[inner]):
        raise InnerMismatch(left, right, -1, inner)
    shape = (*first[-2:-1], *second[1:][-1:])
    if left_rank == 3:
        if differs(first[0], second[0]):
            raise SizeMismatch(left, right, 0, 0)
        shape = (better_known(first[0], second[0]), *shape)
    return Tensor(shape, _dtype(left, right), CONTIGUOUS)


@multiplying("mm", saves="input:mat2 mat2:input")
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    return _product(input, mat2, 2, 2)


@multiplying("bmm", saves="input:mat2 mat2:input")
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    return _product(input, mat2, 3, 3)


@multiplying("mv", saves="input:vec vec:input", autocast=Autocast.LOWER_ON_GPU)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    return _product(input, vec, 2, 1)


@multiplying("dot", saves="input:tensor tensor:input", autocast=Autocast.UNKNOWN)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    return _product(input, tensor, 1, 1)


@multiplying("vdot", autocast=Autocast.UNKNOWN)
def vdot(input: Tensor, other: Tensor) -> Tensor:
    return _product(input, other, 1, 1)


@op("outer ger", saves="input:vec2 vec2:input")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    shape = (*_of_rank(input, 1), *_of_rank(vec2, 1))
    return Tensor(shape, result_type(input, vec2), CONTIGUOUS)


def _added(input: Tensor, product: Tensor) -> Tensor:
    if input.shape is not None and input.rank <= product.rank:
        broadcast(None, input, product)
    return Tensor(product.shape, product.dtype)


@multiplying("addmm", in_place=True, saves="mat1:mat2 mat2:mat1")
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    return _added(input, _product(mat1, mat2, 2, 2))


@multiplying("addmv", in_place=True, saves="mat:vec vec:mat", autocast=Autocast.LOWER_ON_GPU)
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    return _added(input, _product(mat, vec, 2, 1))


@multiplying("baddbmm", in_place=True, saves="batch1:batch2 batch2:batch1")
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    return _added(input, _product(batch1, batch2, 3, 3))


@multiplying("addbmm")
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    each = _product(batch1, batch2, 3, 3)
    return Tensor(each.dims[1:], each.dtype if each.dtype is input.dtype else None)


@op("inner", autocast=Autocast.UNKNOWN)
def inner(input: Tensor, other: Tensor) -> Tensor:
    if input.rank == 0 or other.rank == 0:
        return broadcast(result_type(input, other), input, other)
    _check_inner(input, other, -1, -1)
    return Tensor((*input.dims[:-1], *other.dims[:-1]), _dtype(input, other))


def _summed_axes(dims: Value) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if isinstance(dims, int) and dims >= 0:
        return tuple(range(-dims, 0)), tuple(range(dims))
    pair = items_of(dims)
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise NotKnown
    return known_ints(pair[0]), known_ints(pair[1])


@multiplying("torch.tensordot", autocast=Autocast.UNKNOWN)
def tensordot(a: Tensor, b: Tensor, dims: Value = 2) -> Tensor:
    left, right = _summed_axes(dims)
    if len(left) != len(right) or (left and not (a.dims and b.dims)):
        raise NotKnown
    left, right = tuple(axis_of(a, i) for i in left), tuple(axis_of(b, i) for i in right)
    for i, j in zip(left, right, strict=True):
        if differs(a.dims[i], 1) and differs(b.dims[j], 1):
            _check_inner(a, b, i, j)
    kept = [size for axis, size in enumerate(a.dims) if axis not in left]
    kept += [size for axis, size in enumerate(b.dims) if axis not in right]
    return Tensor(kept, _dtype(a, b))
