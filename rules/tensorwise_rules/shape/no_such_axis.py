"""An operation names an axis that the tensor does not have.

A tensor with `n` axes has the axes `0` to `n - 1`. The usual cause is a single sample, or a batch
that was squeezed, in code that was written for `[batch, classes]`. `-1` is the last axis of both.

Reported:

    scores = nn.Linear(4, 3)(torch.zeros(4))
    chances = scores.softmax(dim=1)

Instead:

    scores = nn.Linear(4, 3)(torch.zeros(4))
    chances = scores.softmax(dim=-1)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.shapes import AxisCount, AxisOutOfRange
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import role
from tensorwise_rules.queries.operands import (
    constructor_argument,
    layer_place,
    method_name,
    written_for,
)
from tensorwise_rules.queries.words import actor, axes, name_of, shape_note, shapes, subject
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape.cannot_join import CATS, renaming_fixes

CODE = "shape/no-such-axis"


@rule(CODE, Severity.ERROR, unless=cause_of)
def check(fault: AxisOutOfRange) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.input
    yield Complaint(
        f"{actor(where)} is given axis {fault.axis}, but {name_of(where, tensor)} has "
        f"{axes(tensor.rank)}: {shapes(tensor)}",
        shape_note(tensor),
        _fixes(fault),
        at=layer_place(where),
    )


def _fixes(fault: AxisOutOfRange) -> list[Fix]:
    where, tensor = fault.where, fault.input
    if fault.axis != tensor.rank or not tensor.rank:
        return []
    has_features = role(tensor, -1) == "feature"
    if fault.op in CATS and not has_features and method_name(where.site.node) == fault.op:
        return renaming_fixes(fault, "stack", "makes the axis")
    written = written_for(where.site, fault.axis)
    if where.layer is not None:
        written = constructor_argument(where.layer, fault.axis)
    is_curable = has_features and fault.op not in ("squeeze", "transpose")
    return edits.replacing_fixes("Use the last axis: `{}`", written, "-1") if is_curable else []


@rule(CODE, Severity.ERROR, unless=cause_of)
def check_count(fault: AxisCount) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.input
    yield Complaint(
        f"{actor(where)} names {axes(fault.given)}, but "
        f"{subject(where, tensor)} has {tensor.rank}: {shapes(tensor)}",
        shape_note(tensor),
        _as_number(where.site) if tensor.rank == 0 else [],
    )


def _as_number(site: Site) -> list[Fix]:
    """`loss.data[0]` was how a number was read before there were tensors with no axes."""
    match site.node:
        case ast.Subscript(ast.Attribute(owner, "data") | owner, ast.Constant(0), ast.Load()):
            text = f"{edits.grouped(site.at(owner))}.item()"
            return edits.replacing_fixes("Read the number with `.item()`", site, text)
    return []
