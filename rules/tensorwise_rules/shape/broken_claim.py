"""A tensor is not what an assertion or a jaxtyping annotation says it is.

Such statements also teach Tensorwise shapes that the source does not show otherwise.

Reported:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 3, 10, 10))
    assert maps.shape == (4, 8, 10, 10)

Instead:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 3, 10, 10))
    assert maps.shape == (4, 8, 8, 8)

There is no fix: either the statement or the code is wrong, and only you know which.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.base.results import Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import BrokenClaim
from tensorwise.model.provenance import origin
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import expression_of, note, step_place
from tensorwise_rules.queries.words import called, shapes


def _spell(value: Value) -> str:
    items = items_of(value)
    return spell_shape(items) if isinstance(items, tuple) else str(value)


@rule("shape/broken-claim", Severity.ERROR)
def check(fault: BrokenClaim) -> Iterator[Complaint]:
    site, tensor = fault.where.site, fault.tensor
    field = "dtype" if isinstance(fault.given, DType) else "shape"
    related = note(step_place(origin(tensor, field)), f"it gets its {field} here")
    expected, given = _spell(fault.expected), _spell(fault.given)
    if isinstance(fault.claim.node, ast.Compare):
        yield Complaint(
            f"this assertion expects {expected}, but finds {given}: {shapes(tensor)}", related
        )
        return
    if isinstance(site.node, ast.FunctionDef):
        return
    name = called(expression_of(site, tensor), tensor, fault.where)
    yield Complaint(
        f"the annotation asks for {expected}, but {name} has {given}: {shapes(tensor)}",
        note(fault.claim, "annotated here") + related,
        assumptions=assuming(
            Basis.CIRCUMSTANCE, "it raises only if annotations are checked at run time"
        ),
    )
