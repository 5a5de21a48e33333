"""Checks and arithmetic that many families of ops share."""

from __future__ import annotations

from tensorwise.model.facts.dtypes import DTypeMismatch
from tensorwise.model.facts.shapes import (
    AxisOutOfRange,
    LayerInput,
    Misaligned,
    SizeMismatch,
    WrongRank,
)
from tensorwise.model.values.dims import (
    ANONYMOUS,
    Dim,
    Poly,
    differs,
    less,
    on_full_batch,
    role_of,
    show_as,
)
from tensorwise.model.values.dtypes import COMPLEX_OF, DType, Kind, promote, promote_all
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor, unranked


def axis_of(tensor: Tensor, axis: int, extra: int = 0) -> int:
    """`axis` counted from the front. `extra=1` is for ops that add one, such as `unsqueeze`."""
    rank = max(tensor.rank + extra, 1)
    if not -rank <= axis < rank:
        raise AxisOutOfRange(tensor, axis)
    return axis % rank


def need_rank(tensor: Tensor, *ranks: int) -> None:
    """An unknown rank passes."""
    if tensor.shape is not None and len(tensor.shape) not in ranks:
        raise WrongRank(tensor, ranks)


def need_least_rank(tensor: Tensor, *usual: int) -> None:
    """The first of the `usual` ranks, which a message names, or any higher one."""
    if tensor.shape is not None and len(tensor.shape) < usual[0]:
        raise WrongRank(tensor, usual)


def need_input_size(input: Tensor, axis: int, expected: Dim, unit: str, parameter: str) -> None:
    """The size that a layer was built for. An unknown last axis passes."""
    given = input.last_dim if axis == -1 else input.dims[axis]
    if given is not None and differs(given, expected):
        raise LayerInput(input, axis, given, expected, unit, parameter)
    if given is not None:
        show_as(given, expected)


def need_same_sizes(left: Tensor, right: Tensor, *axes: int) -> None:
    for axis in axes:
        if differs(left.dims[axis], right.dims[axis]):
            raise SizeMismatch(left, right, axis, axis)


def with_size(shape: Shape, axis: int, size: Dim) -> Shape:
    axis %= len(shape)
    return (*shape[:axis], size, *shape[axis + 1 :])


def better_known(left: Dim, right: Dim) -> Dim:
    """Of two sizes that must be equal, the one that says more."""

    def knowledge(dim: Dim) -> int:
        if isinstance(dim, int):
            return 2
        if on_full_batch(dim) is not None:
            return 3
        is_join = dim.symbol and dim.symbol.formula and dim.symbol.formula[0] == "or"
        return -1 if is_join and str(dim) == ANONYMOUS else int(str(dim) != ANONYMOUS)

    return left if left is right or knowledge(left) >= knowledge(right) else right


def broadcast_dims(left: Dim, right: Dim) -> Dim | None:
    """None if they cannot broadcast."""
    if left is right or right == 1:
        return left
    if left == 1:
        return right
    if isinstance(left, Poly) and on_full_batch(left) == 1:
        return right
    if isinstance(right, Poly) and on_full_batch(right) == 1:
        return left
    if not differs(left, right):
        return better_known(left, right)
    if on_full_batch(left) is None and not (isinstance(right, int) and less(right, left)):
        # Of `n` and `n - 1`, the lesser may be 1.
        return right if less(left, right) else left
    return None


def broadcast_shapes(
    left: Tensor, right: Tensor, left_shape: Shape, right_shape: Shape, offset: int = 0
) -> Shape:
    """Broadcasts parts of two tensors' shapes, which end `offset` axes before their last."""
    longer = left_shape if len(left_shape) >= len(right_shape) else right_shape
    result = list(longer)
    for axis in range(-1, -min(len(left_shape), len(right_shape)) - 1, -1):
        size = broadcast_dims(left_shape[axis], right_shape[axis])
        if size is None:
            raise SizeMismatch(left, right, axis - offset, axis - offset)
        result[axis] = size
    if _is_misaligned(left_shape, right_shape) or _is_misaligned(right_shape, left_shape):
        raise Misaligned(left, right, -1 - offset, -1 - offset)
    return tuple(result)


def _is_misaligned(short: Shape, long: Shape) -> bool:
    """`[batch, n]` and `[batch, n, 768]`: the unknown `n` would be both 768 and the batch size."""
    if not 1 <= len(short) < len(long) or short != long[: len(short)]:
        return False
    if len(short) == 1 and role_of(short[0]) != "picked":  # of the rows that a test lets through
        return False
    is_unknown = isinstance(short[-1], Poly) and on_full_batch(short[-1]) is None
    return is_unknown and isinstance(long[-1], int) and long[-1] > 1


def broadcast(dtype: DType | None, *operands: Tensor) -> Tensor:
    """The result of an elementwise op."""
    known = [tensor for tensor in operands if tensor.shape is not None]
    shape: Shape = ()
    for position, tensor in enumerate(known):
        try:
            shape = broadcast_shapes(tensor, tensor, shape, tensor.dims)
        except SizeMismatch:
            for earlier in known[:position]:
                broadcast_shapes(earlier, tensor, earlier.dims, tensor.dims)
            raise
    if len(known) < len(operands):
        return _of_unknown_rank(dtype, [tensor for tensor in operands if tensor.shape != ()])
    plain = all(tensor.strides == CONTIGUOUS for tensor in operands)
    # Where every operand stretches, the strides of axes of size 1 decide, and we keep none.
    plain = plain and any(tensor.shape == shape for tensor in operands)
    return Tensor(shape, dtype, CONTIGUOUS if plain else None)


def _of_unknown_rank(dtype: DType | None, operands: list[Tensor]) -> Tensor:
    wide = [tensor.last_dim for tensor in operands if tensor.last_dim != 1]
    stated = (size for size in wide if size is not None and str(size) != ANONYMOUS)
    last = wide[0] if len(wide) == 1 else next(iter(sorted(stated, key=_is_symbolic)), None)
    result = unranked(last if wide else 1, dtype)
    first, *others = (tensor for tensor in operands if len(tensor.shape or ()) != 1)
    if all(it.shape is None and it.relatives() is first.relatives() for it in (first, *others)):
        if result.trailing is not None or all(size is None for size in wide):
            first.adopt(result)
    return result


def _is_symbolic(size: Dim) -> bool:
    return isinstance(size, Poly)


def result_type(*operands: Tensor) -> DType | None:
    """`torch.result_type`: numbers and 0-dim tensors count only if they are of a higher kind."""
    dtypes = {tensor.dtype for tensor in operands}
    if len(dtypes) == 1 or None in dtypes:
        return promote_all(dtypes)
    vague = [tensor for tensor in operands if tensor.shape is None and tensor.trailing is None]
    if not vague:
        return _by_priority(operands, ())
    # A tensor of unknown rank may or may not be 0-dim.
    cases = [(), tuple(vague), *((tensor,) for tensor in vague)]
    outcomes = {_by_priority(operands, zero_dim) for zero_dim in cases}
    return outcomes.pop() if len(outcomes) == 1 else None


def _by_priority(operands: tuple[Tensor, ...], zero_dim: tuple[Tensor, ...]) -> DType | None:
    tiers: list[list[DType | None]] = [[], [], []]
    for tensor in operands:
        tier = 0 if tensor.is_scalar else 1 if tensor.shape == () or tensor in zero_dim else 2
        tiers[tier].append(tensor.dtype)
    result = None
    for dtype in map(promote_all, tiers):
        if dtype is None:
            continue
        if result is None or result.kind <= dtype.kind:
            result = dtype
        elif result.kind is Kind.COMPLEX and dtype.is_float:
            result = COMPLEX_OF[dtype]
        else:
            result = promote(dtype, result)
    return result


def common_dtype(first: Tensor, *others: Tensor | None) -> DType | None:
    """For ops that do not promote, such as matmul."""
    reference = first
    for other in others:
        if other is not None and other.dtype is not None:
            if reference.dtype is None:
                reference = other
            elif other.dtype is not reference.dtype:
                raise DTypeMismatch(reference, other)
    return reference.dtype
