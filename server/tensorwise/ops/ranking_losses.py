"""The rarer losses: margins, embeddings, likelihoods and CTC."""

from __future__ import annotations

from tensorwise.model.facts.dtypes import ClassLabels
from tensorwise.model.facts.shapes import SizeMismatch, TargetShape
from tensorwise.model.values.dims import differs, shapes_differ
from tensorwise.model.values.dtypes import INT64, DType
from tensorwise.model.values.tensor import Shape, Tensor, blank
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import broadcast, need_rank
from tensorwise.ops.losses import FULL, reduced
from tensorwise.ops.registry import Autocast, Devices, op
from tensorwise.ops.signature import Number
from tensorwise.ops.windows import is_empty, require_floating


def _float_of(first: Tensor, *others: Tensor | None) -> DType | None:
    """Claimed only where no promotion between floating types is involved."""
    if first.dtype is None or not first.dtype.is_float:
        return None
    for other in others:
        if other is not None and other.dtype is not first.dtype:
            if other.dtype is None or other.dtype.differentiable:
                return None
    return first.dtype


def _rows(*operands: Tensor) -> Shape | None:
    shape = broadcast(None, *operands).shape
    return None if shape is None else shape[:-1]


def _require_same_rank(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if first.shape is not None:
            need_rank(other, first.rank)


def _require_constant(signs: Tensor) -> None:
    """Signs are only compared, so they would pass no gradient on."""
    if signs.requires_grad:
        raise NotKnown


def _require_labels(input: Tensor, target: Tensor) -> None:
    if target.dtype not in (None, INT64) and not is_empty(input):
        raise ClassLabels(input, target)
    require_floating(input)


@op("F.soft_margin_loss", autocast=FULL)
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    require_floating(input)
    if input.shape is not None and target.shape is not None:
        if broadcast(None, input, target).rank > input.rank:
            raise TargetShape(input, target, input.shape)
    return reduced(input.shape, _float_of(input, target), size_average, reduce, reduction)


@op("F.hinge_embedding_loss", autocast=FULL)
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: Number = 1.0,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    _require_constant(target)
    shape = broadcast(None, input, target).shape
    return reduced(shape, _float_of(input), size_average, reduce, reduction)


@op("F.margin_ranking_loss", autocast=FULL)
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: Number = 0,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    _require_same_rank(input1, input2, target)
    shape = broadcast(None, input1, input2, target).shape
    return reduced(shape, _float_of(input1, input2, target), size_average, reduce, reduction)


@op("F.cosine_embedding_loss", autocast=FULL)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: Number = 0,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    _require_constant(target)
    shape = _rows(input1, input2)
    if shape is not None and target.shape is not None:
        if len(shape) != target.rank:
            raise TargetShape(input1, target, shape)
        shape = broadcast(None, Tensor(shape, None), target).shape
    else:
        shape = None
    dtype = _float_of(input1, input2) if input1.dtype is input2.dtype else None
    return reduced(shape, dtype, size_average, reduce, reduction)


@op("F.triplet_margin_loss", autocast=FULL)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Number = 1.0,
    p: Number = 2,
    eps: Number = 1e-6,
    swap: Number = False,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    _require_same_rank(anchor, positive, negative)
    broadcast(None, anchor, positive)
    broadcast(None, anchor, negative)
    rows = (Tensor(_rows(anchor, other), None) for other in (positive, negative))
    dtype = _float_of(anchor, positive, negative)
    return reduced(broadcast(None, *rows).shape, dtype, size_average, reduce, reduction)


@op("F.triplet_margin_with_distance_loss", autocast=Autocast.UNKNOWN)
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Value = None,
    margin: Number = 1.0,
    swap: Number = False,
    reduction: Value = "mean",
) -> Tensor:
    if distance_function is None:
        return triplet_margin_loss(anchor, positive, negative, reduction=reduction)
    return reduced(None, None, None, None, reduction)


@op("F.multi_margin_loss", autocast=FULL)
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: Number = 1,
    margin: Number = 1.0,
    weight: Tensor | None = None,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    if input.shape and input.rank == 2 and target.shape is not None:
        if target.rank > 1 or differs(target.numel, input.shape[0]):
            raise TargetShape(input, target, input.shape[:1])
    _require_labels(input, target)
    shape = target.shape if input.shape and input.rank == 2 and target.shape else None
    return reduced(shape, _float_of(input), size_average, reduce, reduction)


@op("F.multilabel_margin_loss", autocast=FULL)
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    if input.shape is not None and target.shape is not None and input.rank == 2:
        if shapes_differ(input.shape, target.shape):
            raise TargetShape(input, target, input.shape)
    _require_labels(input, target)
    shape = None if input.shape is None else input.shape[:-1]
    return reduced(shape, _float_of(input), size_average, reduce, reduction)


@op("F.multilabel_soft_margin_loss", autocast=Autocast.UNKNOWN)
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Value = None,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    shape = broadcast(None, input, target, *filter(None, [weight])).shape
    usual = shape is not None and input.shape is not None and len(shape) == input.rank
    rows = shape[:-1] if shape is not None and usual else None
    return reduced(rows, _float_of(input, target, weight), size_average, reduce, reduction)


@op("F.poisson_nll_loss", autocast=FULL)
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: Number = True,
    full: Number = False,
    size_average: Value = None,
    eps: Number = 1e-8,
    reduce: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    shape = broadcast(None, input, target).shape
    return reduced(shape, _float_of(input, target), size_average, reduce, reduction)


@op("F.gaussian_nll_loss", autocast=Autocast.UNKNOWN)
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Value,
    full: Number = False,
    eps: Number = 1e-6,
    reduction: Value = "mean",
) -> Tensor:
    variance = var if isinstance(var, Tensor) else input if isinstance(var, float) else blank()
    shape = broadcast(None, input, target).shape
    return reduced(shape, _float_of(input, target, variance), None, None, reduction)


@op("F.ctc_loss", devices=Devices.FIRST, autocast=Autocast.UNKNOWN)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Value,
    target_lengths: Value,
    blank: Number = 0,
    reduction: Value = "mean",
    zero_infinity: Number = False,
) -> Tensor:
    need_rank(log_probs, 2, 3)
    require_floating(log_probs)
    shape = None if log_probs.shape is None else log_probs.shape[1:-1]
    for lengths in (input_lengths, target_lengths):
        if shape and isinstance(lengths, Tensor) and lengths.shape and lengths.rank == 1:
            if differs(lengths.shape[0], shape[0]):
                raise SizeMismatch(log_probs, lengths, 1, 0)
    return reduced(shape, _float_of(log_probs), None, None, reduction)
