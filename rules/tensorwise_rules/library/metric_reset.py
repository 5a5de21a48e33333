"""A metric is computed after every epoch, and never reset.

It keeps adding to its totals, so each figure mixes in all earlier epochs. Lightning resets a metric
that is itself given to `self.log`, but not one whose `compute()` is.

Reported:

    from torch.utils.data import DataLoader
    from torchmetrics import MeanSquaredError

    error = MeanSquaredError()
    for epoch in range(3):
        for batch in DataLoader(torch.rand(8), 4):
            error.update(batch, batch.round())
        print(error.compute())

Instead:

    from torch.utils.data import DataLoader
    from torchmetrics import MeanSquaredError

    error = MeanSquaredError()
    for epoch in range(3):
        for batch in DataLoader(torch.rand(8), 4):
            error.update(batch, batch.round())
        print(error.compute())
        error.reset()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.metrics import MetricUsed
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import called_name
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, quoted, receiver_of


@rule("library/metric-reset", Severity.WARNING, absence=True)
def check(read: MetricUsed, facts: Facts) -> Iterator[Complaint]:
    metric, where = read.metric, read.where
    if read.use != "compute" or not facts.may_blame(metric):
        return
    uses = [it for it in facts.of(MetricUsed) if it.metric is metric]
    updates = [it for it in uses if it.use == "update" and it.where.time < where.time]
    if any(it.use in ("reset", "logged") for it in uses):
        return
    epochs = [loop for loop in where.loops if metric.born < loop.began and loop.count != 1]
    if any(it.use == "compute" and not it.where.loops for it in timeline.after(where, uses)):
        epochs = [loop for loop in epochs if loop.trains]  # the others pool their parts
    if any(loop.over_loader for loop in where.loops) or not any(
        inner.over_loader and loop in it.where.loops[:depth]
        for loop in epochs
        if loop.trains or (isinstance(loop.count, int) and _counts(loop))
        for it in updates
        for depth, inner in enumerate(it.where.loops)
    ):
        return
    if _may_reset_unseen(read, facts):
        return
    call, fixes = where.site, []
    receiver = receiver_of(call, "compute")
    receiver = receiver if receiver and receiver.is_path else None
    if receiver:
        made = (bindings.assigned_value(call.at(it)) for it in bindings.stores(receiver))
        renewals = (it for it in made if it and isinstance(it.node, ast.Call))
        if any(it.span > call.span and it.loops for it in renewals):
            return  # a new one takes its place
        reads = [it for it in uses if it.use == "compute" and _path(it) != _path(read)]
        later = (getattr(it.parent, "attr", "update") for it in bindings.later_reads(receiver))
        is_last = not reads and set(later) <= {"update", "to"}
        text = f"{receiver.text}.reset()"
        if is_last and isinstance(call.statement.node, (ast.Assign, ast.Expr)):
            fixes.append(Fix(f"Add `{text}`", lines.add_after(call.statement, text)))
    yield Complaint(
        f"{quoted(receiver, 'this metric')} is never reset, so this mixes in every earlier epoch",
        note(metric.site, "it is made here, once"),
        fixes,
    )


def _path(use: MetricUsed) -> list[ast.AST]:
    return [site.node for site in use.where.sites]


def _counts(loop: Loop) -> bool:
    """A loop over several loaders may well be meant to add them up."""
    node = loop.site.node
    return isinstance(node, ast.For) and called_name(loop.site.at(node.iter)) == "builtins.range"


def _may_reset_unseen(read: MetricUsed, facts: Facts) -> bool:
    with facts.seen.at(None):
        if not facts.may_blame(read.metric):
            return True
    uses = list(facts.of(MetricUsed))
    seen = {getattr(it.where.site.node, "func", None) for it in uses if it.use == "reset"}
    files = {site.file for it in uses for site in it.where.sites}
    return any(it.node not in seen for it in facts.uses(".reset", *files))
