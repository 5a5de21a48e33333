"""`squeeze()` with no axis also removes the batch axis when the batch holds one sample.

It drops every axis of size 1, so code that works on a full batch fails on a single query, or on
a last batch of one. Name the axes that should go.

Reported:

    pooled = torch.zeros(1, 18, 1, 1)
    features = nn.BatchNorm1d(18).eval()(pooled.squeeze())

Instead:

    pooled = torch.zeros(1, 18, 1, 1)
    features = nn.BatchNorm1d(18).eval()(pooled.squeeze((2, 3)))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.assumptions import ON_LAST_BATCH
from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import ShapeFault
from tensorwise.model.provenance import history, main_input
from tensorwise.model.values.dims import on_full_batch, on_last_batch
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.loader._last_batch import reaches_last_batch
from tensorwise_rules.queries.axes import loader_batch, named_axes, operand
from tensorwise_rules.queries.operands import (
    expression_of,
    layer_place,
    note,
    operation_name,
    quoted,
)
from tensorwise_rules.queries.words import shapes
from tensorwise_rules.shape._causes import Kind, blamed

CODE = "shape/bare-squeeze"
BINARY_LOSSES = ("binary_cross_entropy", "binary_cross_entropy_with_logits")
CLASS_LOSSES = ("cross_entropy", "nll_loss")
KEEP_RANK = frozenset(["linear", "sigmoid", "relu", "tanh", "dropout", "to"])


@rule(CODE, Severity.ERROR)
def check(fault: ShapeFault) -> Iterator[Complaint]:
    if (step := blamed(fault, Kind.BARE_SQUEEZE)) is not None:
        yield from _complaints(step, fault.where)


@rule(
    CODE,
    Severity.ERROR,
    watch=" ".join(BINARY_LOSSES + CLASS_LOSSES) + " batch_norm softmax log_softmax argmax max",
)
def check_last_batch(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    tensor = fact.operands["target" if fact.name in CLASS_LOSSES else "input"]
    if not isinstance(tensor, Tensor) or not facts.may_blame(tensor):
        return
    step = _squeeze_of_last_batch(tensor)
    if step is None or not reaches_last_batch(fact.where):
        return
    rank = sum(size != 1 for size in step.inputs[0].dims)
    target = fact.operands.get("target")
    if fact.name in BINARY_LOSSES:
        raises = isinstance(target, Tensor) and len(target.shape or ()) == rank
    elif fact.name in CLASS_LOSSES:
        scores = fact.operands["input"]
        raises = isinstance(scores, Tensor) and len(scores.shape or ()) == rank + 1
    elif fact.name == "batch_norm":
        raises = rank == 2
    else:
        dim = fact.operands.get("dim")
        raises = rank == 2 and named_axes(dim, rank) == [1] and dim not in (-1, (-1,))
    if raises:
        for complaint in _complaints(step, fact.where):
            complaint.assumptions = ON_LAST_BATCH | step.assumptions
            yield complaint


def _squeeze_of_last_batch(tensor: Tensor) -> Tensor | None:
    """Its rank depends on the batch, so from the `squeeze` on it is unknown."""
    for step in history(tensor):
        if step.op == "squeeze" and operand(step, "dim") == ():
            shape = step.inputs[0].shape
            if shape and loader_batch(shape[0]) and on_last_batch(shape[0]) == 1:
                return step if (on_full_batch(shape[0]) or 0) > 1 else None
        if step.op not in KEEP_RANK:
            break
    return None


def _complaints(step: Tensor, where: Where) -> Iterator[Complaint]:
    site, source = step.site, main_input(step)
    if site is None or source is None:
        return
    given = expression_of(site, source)
    spare = [axis for axis, size in enumerate(source.dims) if axis and size == 1]
    fixes = []
    if spare and given is not None and isinstance(site.node, ast.Call):
        text = str(spare[0] if len(spare) == 1 else tuple(spare))
        change = edits.only_argument(site, text)
        if site.node.args or site.node.keywords:
            change = edits.add_keyword(site, "dim", text)
        fixes = [Fix(f"Squeeze only {text}", (change,))]
    left = spell_shape(size for size in source.dims[1:] if size != 1)
    yield Complaint(
        f"`squeeze()` also drops the batch axis of {quoted(given, 'this tensor')} when it holds "
        f"one sample, leaving {left}, and {operation_name(where)} needs that axis: "
        f"{shapes(source)}",
        note(layer_place(where), "torch raises here"),
        fixes,
        at=site,
    )
