"""A permuted tensor is copied again on every iteration, although it never changes.

`permute` and `transpose` only give a view. `contiguous()`, and a `reshape` that the strides do not
allow, copy all of it. Copy it once, before the loop.

Reported:

    images = torch.randn(32, 16, 16, 3).permute(0, 3, 1, 2)
    for step in range(100):
        rows = images.reshape(32, -1)

Instead:

    images = torch.randn(32, 16, 16, 3).permute(0, 3, 1, 2).contiguous()
    for step in range(100):
        rows = images.reshape(32, -1)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.words import name_of

PERMUTING = ("permute", "transpose", "t", "T", "mT", "movedim", "swapaxes")


@rule("perf/repeated-copy", Severity.INFO, watch="contiguous reshape flatten")
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    where, copy = applied.where, applied.result
    view = next(iter(applied.operands.values()))
    if not where.loops or not isinstance(view, Tensor) or view.op not in PERMUTING:
        return
    loop, owner = where.loops[-1], view.owner
    if not isinstance(copy, Tensor) or copy.owner is owner or view.strides in (None, CONTIGUOUS):
        return
    if not loop.repeats or owner.born > loop.began or owner.requires_grad is not False:
        return
    with facts.seen.at(None):
        if owner.written:
            return
    copies = timeline.inside(loop, facts.at(Applied, where.site))
    sources = [next(iter(other.operands.values())) for other in copies]
    if any(not isinstance(source, Tensor) or source.owner is not owner for source in sources):
        return
    if view.born > loop.began and view.inputs[0].born > loop.began:
        return  # a different part of it each time
    made, fixes = view.site, []
    if made is not None and view.born < loop.began and isinstance(made.node, ast.expr):
        fixes = edits.suffix_fixes("Copy it once, before the loop", made, ".contiguous()")
    yield Complaint(
        f"{name_of(where, view, 'this permuted tensor')} never changes, but is "
        "copied on every iteration: make it contiguous once, before the loop",
        note(made, "it is permuted here"),
        fixes,
    )
