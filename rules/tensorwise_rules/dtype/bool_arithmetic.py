"""Bools are subtracted or negated, or used where only numbers will do.

A comparison gives bools. They can be added and multiplied, but `1 - mask`, `-mask` and `argmax`
raise. The opposite of a mask is `~mask`.

Reported:

    is_padding = torch.tensor([3, 7, 0]) == 0
    keep = 1 - is_padding

Instead:

    is_padding = torch.tensor([3, 7, 0]) == 0
    keep = ~is_padding
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dtypes import BOOL, FLOAT32
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import cast, complain, written_as
from tensorwise_rules.queries.operands import operands, operation_name


@rule("dtype/bool-arithmetic", Severity.ERROR)
def check(fault: UnsupportedDType, facts: Facts) -> Iterator[Complaint]:
    if fault.wanted != "numeric":
        return
    where, site = fault.where, fault.where.site
    limit = f"{operation_name(where)} does not work on bools"
    if fault.op in ("sub", "neg"):
        limit = f"bools cannot be {'negated' if fault.op == 'neg' else 'subtracted'}"
    for complaint in complain(
        fault, facts, fault.input, FLOAT32, lambda has: f"{has}, and {limit}"
    ):
        others = [
            part
            for part, value in operands(site)
            if isinstance(value, Tensor) and value.dtype is BOOL and value is not fault.input
        ]
        if complaint.fixes and others:
            more = tuple(edit for part in others for edit in cast(part, FLOAT32).edits)
            complaint.fixes = [Fix("Convert both with `.float()`", complaint.fixes[0].edits + more)]
        if inversion := _invert(site, written_as(where, fault.input)):
            complaint.message += ": the opposite of a mask is `~mask`"
            complaint.fixes[:0] = inversion
        yield complaint


def _invert(site: Site, mask: Site | None) -> list[Fix]:
    if isinstance(getattr(site.parent, "op", None), (ast.Add, ast.Sub, ast.USub)):
        return []  # the sum of two bools is their `or`
    match site.node:
        case ast.BinOp(left=ast.Constant(value=1) as one, op=ast.Sub()) if mask is not None:
            inverse = f"~{edits.grouped(mask)}"
            if isinstance(one.value, float):
                inverse = f"({inverse}).float()"
            return edits.replacing_fixes("Use `{}`", site, inverse)
    return []
