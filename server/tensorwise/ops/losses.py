"""Losses that compare an output with a target: classification and regression."""

from __future__ import annotations

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.model.facts.dtypes import ClassLabels, TargetDType
from tensorwise.model.facts.shapes import ShapeFault, TargetShape
from tensorwise.model.values.dims import differs, equal, role_of, shapes_differ
from tensorwise.model.values.dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    UINT8,
    DType,
    floating,
    promote_all,
)
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import (
    better_known,
    broadcast,
    common_dtype,
    need_input_size,
    need_least_rank,
    result_type,
)
from tensorwise.ops.linear import linear
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.signature import Number
from tensorwise.ops.windows import is_empty, require_floating

FULL = Autocast.FLOAT32
IN_BACKWARD = assuming(Basis.CIRCUMSTANCE, "in the backward pass")


def reduced(
    shape: Shape | None, dtype: DType | None, size_average: Value, reduce: Value, reduction: Value
) -> Tensor:
    if size_average is not None or reduce is not None:
        reduction = {None: "mean", True: "mean", False: "none"}.get(reduce)  # type: ignore[call-overload]
    if reduction == "none":
        return Tensor(shape, dtype)
    return Tensor((), dtype, CONTIGUOUS) if isinstance(reduction, str) else Tensor(None, dtype)


def _fitted(input: Tensor, target: Tensor, expected: Shape) -> Shape:
    if target.shape is None:
        return expected
    if shapes_differ(target.shape, expected):
        raise TargetShape(input, target, expected)
    return tuple(map(better_known, expected, target.shape))


def _check_class_weight(input: Tensor, weight: Tensor | None) -> None:
    if weight is None or not input.shape or weight.shape is None or len(weight.shape) != 1:
        return
    need_input_size(input, min(1, input.rank - 1), weight.shape[0], "classes", "weight")


def _without_classes(input: Tensor) -> Shape:
    need_least_rank(input, 1, 2)
    return () if input.rank == 1 else (input.dims[0], *input.dims[2:])


def _check_classes_are_not_last(input: Tensor, target: Tensor) -> None:
    """`[B, T, V]` against `[B, T]` runs only if the unknown `T` happens to be `V`."""
    if input.rank == 3 and target.shape == input.dims[:2] and not equal(*input.dims[1:]):
        fault = TargetShape(input, target, _without_classes(input))
        raise fault.rest_on(assuming(Basis.COINCIDENCE, "the last two axes have one size"))


def _by_index(input: Tensor, target: Tensor, weight: Tensor | None) -> Shape | None:
    """The shape of the unreduced loss, for a target of class indices."""
    shape = None if target.shape == (1,) else target.shape
    if input.shape is not None:
        shape = _without_classes(input)
        # One sample's scores may come with a list of labels.
        if shape or not target.shape or target.rank > 1 or differs(target.shape[0], 1):
            shape = _fitted(input, target, shape)
        _check_classes_are_not_last(input, target)
    # Bytes will do for a batch of labels, but not for a map of them.
    is_map = shape is not None and len(shape) > 1
    if target.dtype not in (None, INT64, INT64 if is_map else UINT8) and not is_empty(target):
        raise ClassLabels(input, target)
    if not is_empty(input):
        common_dtype(input, weight)
    return shape


@op("F.nll_loss", saves="target", autocast=FULL)
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Value = None,
    ignore_index: Number = -100,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    _check_class_weight(input, weight)
    shape = _by_index(input, target, weight)
    return reduced(shape, require_floating(input), size_average, reduce, reduction)


def _holds_probabilities(input: Tensor, target: Tensor) -> bool | None:
    """Torch reads a target of the input's own shape as class probabilities."""
    if input.shape is not None and target.shape is not None:
        if shapes_differ(input.shape, target.shape):
            return False
        if all(map(equal, input.shape, target.shape)):
            return True
        if target.shape[-1] == 1:
            return None if target.dtype is None or target.dtype.is_float else False
        return True
    scores, labels = input.last_dim, target.last_dim
    if target.dtype is not None and not target.dtype.is_float:
        return False
    if labels is not None and role_of(labels) == "batch" and len(target.shape or ()) == 1:
        return False  # one number for each sample
    return False if scores is not None and labels is not None and differs(scores, labels) else None


@op("F.cross_entropy", autocast=FULL)
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Value = None,
    ignore_index: Number = -100,
    reduce: Value = None,
    reduction: Value = "mean",
    label_smoothing: Number = 0.0,
) -> Tensor:
    _check_class_weight(input, weight)
    dtype = require_floating(input)
    probabilities = _holds_probabilities(input, target)
    if probabilities is False:
        return reduced(_by_index(input, target, weight), dtype, size_average, reduce, reduction)
    if probabilities and target.dtype is not None and not target.dtype.is_float:
        raise TargetDType(input, target)
    dtype = result_type(input, target, *filter(None, [weight]))
    shape = _without_classes(input) if input.shape else None
    return reduced(shape, dtype, size_average, reduce, reduction)


@op("F.linear_cross_entropy", autocast=Autocast.UNKNOWN)
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: Value = "mean",
    ignore_index: Number = None,
    label_smoothing: Number = 0.0,
    options: Value = None,
) -> Tensor:
    if options is not None:
        raise NotKnown  # the chunked form checks less
    *classes, features = linear_weight.dims
    hidden = linear(input, Tensor((1, features), linear_weight.dtype))
    scores = Tensor((*hidden.dims[:-1], *classes), hidden.dtype)
    return cross_entropy(scores, target, weight, reduction=reduction)


def _alike(input: Tensor, target: Tensor) -> Shape | None:
    if input.shape is not None:
        return _fitted(input, target, input.shape)
    if input.trailing is not None and target.shape and differs(input.trailing, target.shape[-1]):
        raise TargetShape(input, target, (*target.shape[:-1], input.trailing))
    return target.shape


@op("F.binary_cross_entropy", saves="input target", autocast=Autocast.UNSAFE_ON_GPU)
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    shape = _alike(input, target)
    dtype = require_floating(input)
    if target.dtype is not None and target.dtype is not (dtype or floating(target.dtype)):
        raise TargetDType(input, target)
    return reduced(shape, dtype, size_average, reduce, reduction)


@op("F.binary_cross_entropy_with_logits", saves="input target", autocast=FULL)
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    shape = _alike(input, target)
    broadcast(None, input, *filter(None, [weight, pos_weight]))
    require_floating(input)
    if target.dtype is not None and not target.dtype.differentiable:
        raise TargetDType(input, target)
    return reduced(shape, target.dtype, size_average, reduce, reduction)


def _elementwise(input: Tensor, target: Tensor) -> Shape | None:
    try:
        return broadcast(None, input, target).shape
    except ShapeFault:
        raise TargetShape(input, target, input.dims) from None


def _promoted(input: Tensor, target: Tensor) -> DType | None:
    # The operands are broadcast first, so a 0-dim one counts as much as the other.
    dtype = promote_all((input.dtype, target.dtype))
    return dtype if dtype is not None and dtype.is_float else None


@op("F.mse_loss", saves="input target", autocast=FULL)
@op("F.l1_loss", autocast=FULL)
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    dtype = _promoted(input, target) if weight is None else None
    return reduced(_elementwise(input, target), dtype, size_average, reduce, reduction)


@op("F.smooth_l1_loss", autocast=FULL)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
    beta: Number = 1.0,
) -> Tensor:
    return mse_loss(input, target, size_average, reduce, reduction)


@op("F.huber_loss", saves="input target", autocast=FULL)
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: Value = "mean",
    delta: Number = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    dtype = input.dtype if input.dtype is target.dtype and weight is None else None
    if input.requires_grad and target.dtype in (FLOAT64, INT64) and input.dtype is FLOAT32:
        raise TargetDType(input, target).rest_on(IN_BACKWARD)
    return reduced(_elementwise(input, target), dtype, None, None, reduction)


@op("F.kl_div", autocast=FULL)
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
    log_target: Number = False,
) -> Tensor:
    require_floating(input)
    if target.dtype is not None and not target.dtype.differentiable:
        raise TargetDType(input, target)
    dtype = result_type(input, target)
    return reduced(_elementwise(input, target), dtype, size_average, reduce, reduction)
