"""A softmax, an argmax or a normalisation runs across the samples instead of the classes.

Scores are `[batch, classes]`. With `dim=0`, each class is normalised over whichever samples share
a batch, so one sample's prediction depends on the others. The shape is the same, so nothing raises.

Reported:

    scores = nn.Linear(14, 5)(torch.randn(12, 14))
    loss = F.nll_loss(F.log_softmax(scores, dim=0), torch.randint(5, (12,)))

Instead:

    scores = nn.Linear(14, 5)(torch.randn(12, 14))
    loss = F.nll_loss(F.log_softmax(scores, dim=-1), torch.randint(5, (12,)))

The same goes for `argmax(dim=0)` of a model's scores, which names a sample and not a class.
A softmax over axis 0 whose result weights a sum over that axis is attention, and is not reported.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import ShapeFault
from tensorwise.model.facts.training import ModelCalled
from tensorwise.model.provenance import before, history
from tensorwise.model.values.dims import role_of
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.axis._classes import (
    class_axis,
    is_batch_of_scores,
    redirecting,
    takes_indices,
)
from tensorwise_rules.broadcast._stretching import is_grid
from tensorwise_rules.queries.axes import is_one, loader_batch, named_axes, operand, role, same_size
from tensorwise_rules.queries.operands import expression_of, note, quoted, step_place
from tensorwise_rules.queries.ranks import is_one_row, least_rank, picks_rows
from tensorwise_rules.queries.uses import tensors_of, uses
from tensorwise_rules.queries.words import shapes
from tensorwise_rules.shape._causes import Kind, best_sample_step, blamed

CODE = "axis/across-batch"
NORMALISING = ("softmax", "log_softmax", "normalize")
PER_ROW = "nll_loss cross_entropy binary_cross_entropy kl_div multinomial distribution"
ALONG_AN_AXIS = "gather argmax max topk sum"
KEEPING_ORDER = ("softmax", "log_softmax", "sigmoid", "exp", "to", "detach", "data")
WEIGHING = "matmul mm bmm einsum t T transpose unsqueeze"


def _complaint(step: Tensor, axis: int, effect: str) -> Iterator[Complaint]:
    scores, site = step.inputs[0], step_place(step)
    if site is None or step.site is None:
        return
    batch = loader_batch(scores.dims[0]) if scores.shape else None
    is_last = scores.shape is None or axis == scores.rank - 1
    yield Complaint(
        f"this `{step.op}` runs over the samples of "
        f"{quoted(expression_of(step.site, scores), 'its input')}, not over "
        f"{'the last axis' if is_last else f'axis {axis}'}, so {effect}: {shapes(scores)}",
        note(batch.site if batch else None, "the batch axis comes from this loader"),
        redirecting(step, -1 if is_last else axis),
        scores.assumptions,
        at=site,
    )


def _reads_rows(fact: Applied, facts: Facts) -> bool | None:
    """Whether later code takes each row for a distribution, or weighs the rows; None if neither."""
    verdict = None
    for use, followed, _ in uses(fact, facts):
        axes = named_axes(use.operands.get("dim"), len(followed.shape or ()))
        index = use.operands.get("index")
        adds_axis = use.name == "getitem" and isinstance(index, tuple) and None in index
        if (adds_axis or use.name in WEIGHING.split()) and len(followed.shape or ()) == 2:
            return False
        if use.name == fact.name and axes and 0 not in axes:
            return False  # rows and columns are normalised in turn, as by Sinkhorn's iteration
        if use.name in ALONG_AN_AXIS.split() and axes:
            if 0 in axes:
                return False
            verdict = verdict or use.name != "sum" or None
        elif use.name in PER_ROW.split() or (use.name == "getitem" and len(tensors_of(use)) > 2):
            verdict = True
    return verdict


@rule(
    CODE,
    Severity.WARNING,
    watch=" ".join(NORMALISING),
    consults=f"{PER_ROW} {ALONG_AN_AXIS} {WEIGHING} getitem",
)
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    scores, step, dim = fact.operands["input"], fact.result, fact.operands.get("dim")
    if not (isinstance(scores, Tensor) and isinstance(step, Tensor) and facts.may_blame(scores)):
        return
    if scores.op == fact.name and operand(scores, "dim") not in (0, None):
        return  # the other half of such a turn
    effect = "each sample's result depends on the others in its batch"
    if scores.shape is None:
        verdict = _reads_rows(fact, facts) if dim == 0 else False
        is_evident = is_batch_of_scores(scores) or is_one_row(scores)
        if (verdict and least_rank(scores) > 1) or (verdict is not False and is_evident):
            yield from _complaint(step, -1, effect)
        return
    if scores.rank < 2 or named_axes(dim, scores.rank) != [0]:
        return
    is_batch, axis = role_of(scores.dims[0]) == "batch", class_axis(scores)
    is_loaded = loader_batch(scores.dims[0]) is not None or (
        is_batch and any(source.op == "collate" for source in history(scores))
    )
    if axis is None and is_loaded and scores.rank > 2 and fact.name != "normalize":
        axis = next((a for a in range(scores.rank - 1, 0, -1) if not is_one(scores.dims[a])), None)
    if axis is None and scores.rank == 2 and _is_scored_by_rows(step, facts):
        axis = 1
    if axis is None or role(scores, 0) not in (None, "batch") or not (is_batch or scores.rank == 2):
        return
    verdict = _reads_rows(fact, facts)
    # Log-probabilities are no weights, and one row weighs nothing.
    is_evident = fact.name == "log_softmax" or (fact.name == "softmax" and scores.dims[0] == 1)
    is_evident |= fact.name == "softmax" and _comes_from_classifier(scores, facts)
    if verdict or (verdict is None and (is_evident or is_loaded)):
        yield from _complaint(step, axis, effect)


@rule(CODE, Severity.WARNING, watch="eq ne")
def check_predictions(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    sides = [t for t in fact.operands.values() if isinstance(t, Tensor) and not t.is_scalar]
    if len(sides) != 2 or not facts.may_blame(*sides):
        return
    for predicted, labels in (sides, sides[::-1]):
        if len(labels.shape or ()) != 1 or is_one(labels.dims[0]) or best_sample_step(labels):
            continue
        step = best_sample_step(predicted) or _overall_best(predicted)
        if step is not None and same_size(step.inputs[0].dims[0], labels.dims[0]):
            if labels.op != "arange":
                yield from _complaint(step, 1, "it does not give one class per sample")


@rule(CODE, Severity.WARNING, watch="argmax max", consults="getitem index_select gather take")
def check_choice(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    """Even with no labels to compare it with, the best row of a model's scores is no class."""
    scores, step = fact.operands["input"], fact.result
    if fact.operands.get("dim") not in (0, (0,)) or not facts.knows_callers(fact.where):
        return
    if fact.name == "max":
        step = step[1] if isinstance(step, tuple) and takes_indices(fact.where.site) else None
    if not (isinstance(scores, Tensor) and isinstance(step, Tensor) and facts.may_blame(scores)):
        return
    if scores.shape is None:
        is_batch = is_batch_of_scores(scores) or is_one_row(scores)
    else:
        is_batch = scores.rank == 2 and class_axis(scores) == 1
        is_batch &= is_batch and (scores.dims[0] == 1 or role_of(scores.dims[0]) == "batch")
    if (is_batch and _is_output(scores, facts)) or _is_scored_by_rows(scores, facts):
        if not _picks_samples(step, scores, facts):
            yield from _complaint(step, 1, "it does not give one class per sample")


def _picks_samples(best: Tensor, scores: Tensor, facts: Facts) -> bool:
    """`images[best]`: the best sample of each class is what the program wants."""
    for use in facts.named(Applied, "getitem", "index_select", "gather", "take"):
        if use.where.time < best.born:
            continue
        table, index = use.operands.get("input"), use.operands.get("index")
        index = index[0] if isinstance(index, tuple) and index else index
        if isinstance(table, Tensor) and isinstance(index, Tensor) and best in history(index):
            if not table.shape or not scores.shape or same_size(table.dims[0], scores.dims[0]):
                return True
    return False


def _is_output(scores: Tensor, facts: Facts) -> bool:
    made = before(scores, KEEPING_ORDER)
    return any(t in (scores, made) for call in facts.of(ModelCalled) for t in call.outputs)


def _is_scored_by_rows(scores: Tensor, facts: Facts) -> bool:
    """A loss takes the tensor, or some of its rows, with a class label for each."""
    for loss in facts.named(Applied, "cross_entropy", "nll_loss"):
        given, labels = loss.operands["input"], loss.operands["target"]
        if not isinstance(given, Tensor) or not isinstance(labels, Tensor):
            continue
        if given is scores or (picks_rows(given) and given.inputs[0] is scores):
            # Contrastive scores pair sample n with sample n, and are read both ways.
            if labels.dtype is not INT64 or is_grid(labels) or _is_square(scores):
                return False
            return least_rank(scores) > 1 or least_rank(labels) > 0
    return False


def _comes_from_classifier(scores: Tensor, facts: Facts) -> bool:
    """The layer that made them is trained elsewhere to give one row of class scores per sample."""
    if scores.op != "linear" or scores.layer is None or scores.rank != 2:
        return False
    trained = (loss.operands["input"] for loss in facts.named(Applied, "cross_entropy"))
    return any(
        isinstance(it, Tensor) and it.layer is scores.layer and _is_scored_by_rows(it, facts)
        for it in trained
    )


def _is_square(scores: Tensor) -> bool:
    return len(scores.shape or ()) == 2 and same_size(*scores.dims)


def _overall_best(predicted: Tensor) -> Tensor | None:
    """`argmax()` with no axis, which gives one position in the whole table of scores."""
    step = before(predicted, ("to", "detach"))
    if step.op != "argmax" or operand(step, "dim") is not None:
        return None
    scores = step.inputs[0]
    return step if len(scores.shape or ()) == 2 and class_axis(scores) else None


@rule(CODE, Severity.WARNING)
def check_failed_comparison(fault: ShapeFault) -> Iterator[Complaint]:
    if (step := blamed(fault, Kind.BEST_SAMPLE)) is not None:
        for complaint in _complaint(step, 1, "it does not give one class per sample"):
            complaint.related += note(fault.where.site, "torch raises here")
            yield complaint
