"""A classification metric gets values that its task does not have.

Targets are 0 or 1 for a binary or multilabel task, and below `num_classes` for a multiclass one.
A multiclass metric takes predictions of its target's shape for labels, so scores beside a one-hot
target are counted as nonsense. Depending on the metric, it raises or gives a wrong figure.
The predictions come first, and the true labels second: scikit-learn has them the other way round.

Reported:

    from torchmetrics.classification import MulticlassAccuracy

    accuracy = MulticlassAccuracy(3)
    accuracy(torch.rand(3, 3), torch.tensor([1, 2, 3]))

Instead:

    from torchmetrics.classification import MulticlassAccuracy

    accuracy = MulticlassAccuracy(3)
    accuracy(torch.rand(3, 3), torch.tensor([0, 1, 2]))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.metrics import Measured
from tensorwise.model.provenance import ancestry, history
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.axes import operand
from tensorwise_rules.queries.contents import COPIES
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.words import name_of
from tensorwise_rules.shape._ranges import range_of

SCORES = "linear conv1d conv2d conv3d softmax log_softmax sigmoid".split()


@rule("library/metric-values", Severity.WARNING, needs=Facts.is_unscreened)
def check(fact: Measured, facts: Facts) -> Iterator[Complaint]:
    where, preds, target = fact.where, fact.preds, fact.target
    count = fact.classes if fact.task == "multiclass" else 2
    if not facts.may_blame(preds, target):
        return
    values = range_of(target, facts)
    if values and isinstance(count, int) and fact.ignored is None:
        if values.low < 0 or values.high >= count:
            yield Complaint(
                f"this {fact.task} metric takes targets from 0 to {count - 1}, but "
                f"{name_of(where, target, 'its target')} runs from {values.low} to {values.high}",
                note(values.site, "the values come from here"),
                assumptions=target.assumptions | assumptions_of(count, values.low, values.high),
            )
            return
    if preds.owner.written or target.owner.written:
        return
    is_scores = target.op in SCORES and preds.op not in SCORES
    if isinstance(count, int) and fact.ignored is None and (chosen := _choices(preds)) > count:
        yield Complaint(
            f"this {fact.task} metric has {count} classes, but "
            f"{name_of(where, preds, 'the prediction')} is chosen among {chosen}",
            note(preds.site, "the class is picked here"),
            assumptions=preds.assumptions | assumptions_of(count, chosen),
        )
    elif is_scores or (fact.is_one_way and _is_predicted(target) and _is_given(preds)):
        held = "scores" if is_scores else "predictions"
        yield Complaint(
            f"{name_of(where, target, 'the target')} holds a model's {held}, where this metric "
            "takes the true labels; the predictions come first"
        )
    elif fact.task == "multiclass" and preds.op in SCORES and preds.shape and target.shape:
        if preds.rank == target.rank:
            yield Complaint(
                f"{name_of(where, preds, 'the prediction')} holds scores, but has the target's "
                f"shape {spell_shape(preds.shape)}, so this multiclass metric takes them for "
                "labels; give it the target as class indices",
                assumptions=preds.assumptions | target.assumptions,
            )


def _is_predicted(labels: Tensor) -> bool:
    steps = [it.op for it in history(labels) if it.op not in COPIES]
    is_chosen = steps[:1] == ["argmax"] and any(it in SCORES for it in steps[1:2])
    return is_chosen and any(it.is_parameter for it in ancestry(labels))


def _is_given(labels: Tensor) -> bool:
    """Straight from a dataset, or drawn; what is made of an array may be another model's."""
    steps = [it.op for it in history(labels) if it.op not in COPIES | {"getitem"}]
    return steps[:1] in (["collate"], ["randint"])


def _choices(labels: Tensor) -> int:
    """How many classes an `argmax` has picked from; 0 if that is not known."""
    scores, axes = operand(labels, "input"), operand(labels, "dim")
    if labels.op == "argmax" and isinstance(scores, Tensor) and scores.shape:
        size = scores.shape[axes[0]] if isinstance(axes, tuple) and len(axes) == 1 else None
        return size if isinstance(size, int) else 0
    return 0
