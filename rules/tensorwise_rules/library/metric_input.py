"""A metric of torchmetrics is set up for other predictions or targets than it gets.

A multiclass metric takes scores `[N, C, ...]` or labels `[N, ...]`, with labels `[N, ...]`. Binary,
multilabel and regression metrics take two tensors of one shape, and do not broadcast. Predictions
come first.

Reported:

    from torchmetrics import Accuracy

    accuracy = Accuracy(task="multiclass", num_classes=5)
    accuracy(torch.randn(8, 3), torch.randint(3, (8,)))

Instead:

    from torchmetrics import Accuracy

    accuracy = Accuracy(task="multiclass", num_classes=3)
    accuracy(torch.randn(8, 3), torch.randint(3, (8,)))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.metrics import MetricArgument, MetricDType, MetricShapes
from tensorwise.model.values.dims import assumptions_of, differs
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import complain
from tensorwise_rules.queries.operands import expression_of, note
from tensorwise_rules.queries.words import name_of, shape_note, typed
from tensorwise_rules.shape._resizing import resize_fixes

CODE = "library/metric-input"


@rule(CODE, Severity.ERROR)
def check_argument(fault: MetricArgument) -> Iterator[Complaint]:
    if fault.parameter == "task":
        message = 'this metric needs `task=` to be "binary", "multiclass" or "multilabel"'
    elif fault.value is None:
        message = f"this metric needs `{fault.parameter}=` for its task"
    else:
        message = (
            f"`{fault.parameter}` must be at least 2, not {fault.value}; one score for each "
            'sample is the task "binary"'
        )
    yield Complaint(message, assumptions=assumptions_of(fault.value))


@rule(CODE, Severity.ERROR)
def check_shapes(fault: MetricShapes) -> Iterator[Complaint]:
    where, preds, target = fault.where, fault.preds, fault.target
    first = f"{name_of(where, preds, 'the prediction')} is {typed(preds)}"
    both = f"{first} and {name_of(where, target, 'the target')} is {typed(target)}"
    metric = f"this {fault.task} metric"
    message = {
        "same": f"{metric} needs predictions and targets of one shape, but {both}",
        "scores": f"{metric} needs scores [N, C, ...] and labels [N, ...], but {both}",
        "scores or labels": (
            f"{metric} needs scores [N, C, ...] or labels [N, ...], and then labels [N, ...], but "
            f"{both}"
        ),
        "classes": (
            f"this metric is set up for {fault.classes} classes, which it expects on axis 1, but "
            f"{first}"
        ),
        "tokens": f"{metric} needs scores [N, T, vocabulary] and tokens [N, T], but {both}",
        "images": f"{metric} needs batches of images [N, C, H, W], but {first}",
    }[fault.wanted]
    source = getattr(fault.classes, "site", None)
    yield Complaint(
        message,
        note(source, "the number of classes is set here") + shape_note(preds),
        _count_fixes(fault, source) if fault.wanted == "classes" else _shape_fixes(fault),
        assumptions_of(fault.classes),
    )


def _count_fixes(fault: MetricShapes, source: Site | None) -> list[Fix]:
    """Only a number that is written for the metric alone."""
    size, sizes = fault.preds.dims[1], fault.preds.dims[2:]
    if source and getattr(source.parent, "arg", "") in ("num_classes", "num_labels"):
        if isinstance(size, int) and size > 1 and not sizes:
            return resize_fixes(
                "the number of classes", source, fault.classes, size, kept=fault.preds
            )
    return []


def _shape_fixes(fault: MetricShapes) -> list[Fix]:
    preds, target = fault.preds, fault.target
    first, second = (expression_of(fault.where.site, it) for it in (preds, target))
    if first is None or second is None or fault.wanted in ("tokens", "images"):
        return []
    if target.requires_grad and preds.requires_grad is False:
        return [Fix("Pass the predictions first", edits.swap(first, second))]
    for long, short, site in ((preds, target, first), (target, preds, second)):
        extra = [axis for axis, size in enumerate(long.dims) if axis and size == 1]
        rest = [size for axis, size in enumerate(long.dims) if axis not in extra]
        if fault.task == "multiclass" and long is target and len(rest) == preds.rank - 1:
            short = Tensor((preds.dims[0], *preds.dims[2:]), None)
        if len(extra) == 1 and len(rest) == short.rank and not any(map(differs, rest, short.dims)):
            return edits.suffix_fixes(
                "Drop the extra axis with `{}`", site, f".squeeze({extra[0]})"
            )
    return []


@rule(CODE, Severity.ERROR)
def check_dtype(fault: MetricDType, facts: Facts) -> Iterator[Complaint]:
    if fault.is_target:
        needs = "this metric needs its targets as integers"
        yield from complain(fault, facts, fault.tensor, INT64, lambda has: f"{needs}, but {has}")
    else:
        name = name_of(fault.where, fault.tensor, "the prediction")
        yield Complaint(f"this metric ranks by scores or probabilities, but {name} holds labels")
