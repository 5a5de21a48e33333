"""A softmax runs over another axis than the one that holds the classes.

With no `dim`, torch picks axis 0 of a tensor with three axes and axis 1 of any larger one,
wherever the scores are. And `dim=1`, right for `[batch, classes]`, is the time axis of
`[batch, time, classes]`. Over the single output of a binary classifier, a softmax is always 1,
and an argmax always 0.

Reported:

    scores = nn.Linear(16, 5)(torch.randn(4, 9, 16))
    chances = F.softmax(scores)

Instead:

    scores = nn.Linear(16, 5)(torch.randn(4, 9, 16))
    chances = F.softmax(scores, dim=-1)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Related, Severity
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.axis._classes import class_axis, redirecting, takes_indices
from tensorwise_rules.queries.axes import (
    is_one,
    loader_batch,
    named_axes,
    operand,
    role,
    source_of,
    trace,
)
from tensorwise_rules.queries.operands import (
    constructor_argument,
    expression_of,
    note,
    quoted,
    step_place,
)
from tensorwise_rules.queries.words import shapes

CODE = "axis/not-the-classes"
SOFTMAXES = ("softmax", "log_softmax")


def _complaint(step: Tensor, used: int, meant: int, related: list[Related]) -> Iterator[Complaint]:
    scores, site = step.inputs[0], step_place(step)
    if site is None or step.site is None or not may_blame(scores):
        return
    how = "has no `dim`, so it runs" if operand(step, "dim") is None else "runs"
    name = quoted(expression_of(step.site, scores), "its input")
    yield Complaint(
        f"this `{step.op}` {how} over axis {used} of {name}, but the {scores.dims[meant]} scores "
        f"to choose from are on axis {meant}: {shapes(scores)}",
        related,
        redirecting(step, -1 if meant == scores.rank - 1 else meant),
        scores.assumptions,
        at=site,
    )


@rule(CODE, Severity.WARNING, watch=" ".join(SOFTMAXES))
def check_implicit(fact: Applied) -> Iterator[Complaint]:
    scores, step = fact.operands["input"], fact.result
    if fact.operands.get("dim") is not None or not isinstance(step, Tensor):
        return
    if not isinstance(scores, Tensor) or len(scores.shape or ()) < 3:
        return
    used, meant = int(scores.rank > 3), class_axis(scores)
    if meant is None and not is_one(scores.dims[-1]):
        is_product = any(s.op in ("matmul", "bmm") for s, _ in trace(scores, -2))
        meant = scores.rank - 1 if is_product else None
    if meant is None and not used and loader_batch(scores.dims[0]):
        meant = 1 if is_one(scores.dims[2]) else 2
    if meant is not None and meant != used:
        yield from _complaint(step, used, meant, [])


def _has_alternative(where: Where) -> bool:
    """An undecided `if` whose other branch may be the one for a single output."""
    choices = (node for node in where.site.ancestors if isinstance(node, (ast.If, ast.IfExp)))
    return not may_blame(where) and any(node.orelse for node in choices)


def _single_output(fact: Applied) -> tuple[Tensor, int, Site] | None:
    """The scores, the op's axis, and its size if that is written as `1`, not just equal to it."""
    scores = fact.operands["input"]
    if not isinstance(scores, Tensor) or not scores.shape or _has_alternative(fact.where):
        return None
    axes = named_axes(fact.operands.get("dim"), scores.rank)
    if not axes or scores.dims[axes[0]] != 1 or class_axis(scores) or not may_blame(scores):
        return None
    made, axis = source_of(scores, axes[0])
    is_head = made.layer is not None and role(made, axis) in ("feature", "channel")
    written = constructor_argument(made.layer, made.dims[axis]) if is_head and made.layer else None
    return (scores, axes[0], written) if written is not None and written.text == "1" else None


@rule(CODE, Severity.WARNING, watch=" ".join(SOFTMAXES))
def check_single_score(fact: Applied) -> Iterator[Complaint]:
    step, found = fact.result, _single_output(fact)
    if found is None or not isinstance(step, Tensor) or (site := step_place(step)) is None:
        return
    scores, axis, written = found
    has_steps = scores.rank == 3 and axis == 2 and loader_batch(scores.dims[0])
    yield Complaint(
        f"this `{step.op}` runs over axis {axis}, which holds a single score, so its result is "
        f"always {int(step.op == 'softmax')}: {shapes(scores)}",
        note(written, "the layer has one output"),
        redirecting(step, 1) if has_steps else [],
        scores.assumptions,
        at=site,
    )


@rule(CODE, Severity.WARNING, watch="argmax max")
def check_single_choice(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    found = _single_output(fact)
    if found is None or (fact.name == "max" and not takes_indices(fact.where.site)):
        return
    scores, axis, written = found
    # A helper may pick the class for models with several outputs too.
    alike = facts.at(Applied, fact.where.site)
    if all(_single_output(other) for other in alike if other.name == fact.name):
        yield Complaint(
            f"this `{fact.name}` runs over axis {axis}, which holds a single score, so it "
            f"always picks class 0; compare the score with a threshold: {shapes(scores)}",
            note(written, "the layer has one output"),
            assumptions=scores.assumptions,
        )


@rule(CODE, Severity.WARNING, watch="nll_loss")
def check_loss(fact: Applied) -> Iterator[Complaint]:
    """The loss says which axis holds the classes."""
    given = fact.operands["input"]
    if not isinstance(given, Tensor) or len(given.shape or ()) < 2:
        return
    step, meant = next(((s, a) for s, a in trace(given, 1) if s.op in SOFTMAXES), (None, 0))
    used = named_axes(operand(step, "dim"), step.rank) if step else None
    # Axis 0 is the matter of `axis/across-batch`.
    if step is not None and used and used[0] not in (0, meant):
        related = note(fact.where.site, "the loss reads that axis")
        yield from _complaint(step, used[0], meant, related)
