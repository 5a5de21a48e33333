"""A Linear layer receives feature maps that were never flattened.

Linear works on the last axis only. After convolutions that axis is the width of the image, so
the channels, rows and columns of each sample have to be merged into one axis first.

Reported:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 3, 10, 10))
    scores = nn.Linear(8 * 8 * 8, 2)(maps)

Instead:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 3, 10, 10))
    scores = nn.Linear(8 * 8 * 8, 2)(torch.flatten(maps, 1))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.shapes import LayerInput
from tensorwise.model.provenance import origin
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import (
    expression_of,
    method_name,
    note,
    operation_name,
    quoted,
    step_place,
)
from tensorwise_rules.queries.words import place_of, shapes
from tensorwise_rules.shape._layouts import Misfit, misfit_of
from tensorwise_rules.shape._sizes import size_argument


@rule("shape/missing-flatten", Severity.ERROR)
def check(fault: LayerInput) -> Iterator[Complaint]:
    if misfit_of(fault) is not Misfit.NOT_FLATTENED:
        return
    where, maps = fault.where, fault.input
    given = expression_of(where.site, maps)
    size = " × ".join(map(str, maps.dims[1:]))
    related = note(step_place(origin(maps, "shape")), f"each sample is {size} from here on")
    if where.layer is not None:
        argument = size_argument(where.layer, fault.parameter)
        related += note(argument, f"`in_features` is {fault.expected} here")
    yield Complaint(
        f"{operation_name(where)} expects {fault.expected} input features, but "
        f"{quoted(given, 'its input')} is not flattened, so it sees only the last axis, "
        f"{fault.given}: {shapes(maps)}",
        related,
        _fixes(fault),
        assumptions_of(fault.given, fault.expected),
        at=place_of(where, maps),
    )


def _fixes(fault: LayerInput) -> list[Fix]:
    where = fault.where
    place = place_of(where, fault.input)
    if place is where.site and (given := expression_of(place, fault.input)) is not None:
        torch, imports = edits.module_name(place, "torch")
        if imports:
            return [Fix("Flatten each sample: `.flatten(1)`", edits.append(given, ".flatten(1)"))]
        changes = edits.surround(given, f"{torch}.flatten(", ", 1)")
        return [Fix(f"Flatten each sample: `{torch}.flatten(…, 1)`", changes)]
    parent = place.parent
    listed = isinstance(parent, ast.List) or (isinstance(parent, ast.Call) and len(parent.args) > 1)
    if place is not where.site and listed and method_name(parent) != "add_module":
        nn, imports = edits.module_name(place, "torch.nn")
        change = edits.insert_item_before(place, f"{nn}.Flatten()")
        return [Fix(f"Insert `{nn}.Flatten()`", (*imports, change))]
    return []
