"""`view` or `reshape` asks for another number of elements than the tensor has.

The number is usually one that was worked out for another image size, or before a layer was
added. Ask the tensor for its batch size and let `-1` stand for the rest.

Reported:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(5, 3, 10, 10))
    rows = maps.view(-1, 8 * 7 * 7)

Instead:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(5, 3, 10, 10))
    rows = maps.view(maps.size(0), -1)

The fix also resizes the Linear layer that was built for the old number.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import ElementCount
from tensorwise.model.values.dims import ANONYMOUS, assumptions_of, equal, on_full_batch, product
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.edits.batch_size import measure_fixes
from tensorwise_rules.queries.axes import same_size
from tensorwise_rules.queries.operands import all_written_for, expression_of
from tensorwise_rules.queries.words import shape_note, shapes, subject
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape._flattening import (
    linear_of_width,
    size_notes,
    values_against,
    width_fixes,
    written_sizes,
)


@rule("shape/element-count", Severity.ERROR, unless=cause_of)
def check(fault: ElementCount) -> Iterator[Complaint]:
    where, tensor, requested = fault.where, fault.input, fault.requested
    name, wanted = subject(where, tensor), spell_shape(requested)
    given = expression_of(where.site, tensor)
    if given and isinstance(where.site.node, ast.Call) and ANONYMOUS in map(str, requested):
        sizes = written_sizes(where.site, given)
        wanted = spell_shape(it.text for it in sizes) if len(sizes) == len(requested) else wanted
    related, fixes = shape_note(tensor), []
    is_whole = fault.source == tensor.shape and tensor.rank > 1 and len(requested) > 1
    row = product(requested[1:])
    if is_whole and -1 not in requested[1:] and _keeps_batch(fault):
        problem = f"each sample of {name} has {values_against(tensor.dims[1:], row)}"
        related = size_notes(tensor, requested[-1], where.site) or related
        if len(requested) == 2:
            linear = linear_of_width(where, row)
            fixes = width_fixes(where.site, tensor, requested[1], linear)
    else:
        total, known = product(fault.source), product(n for n in requested if n != -1)
        held = fault.source if str(total) == ANONYMOUS else (on_full_batch(total) or total,)
        misfit = "which is not a multiple of" if -1 in requested else "not"
        problem = f"{name} has {values_against(held, known, misfit)}"
        is_other = is_whole and not equal(requested[0], tensor.dims[0])
        if is_other and (-1 in requested[1:] or equal(row, product(tensor.dims[1:]))):
            written = all_written_for(where.site, requested[0])
            fixes = measure_fixes(written[:1], tensor, tensor.dims[0], where)
    yield Complaint(
        f"{problem}, so it cannot take the shape {wanted}: {shapes(tensor)}",
        related,
        fixes,
        assumptions_of(fault.source, requested),
    )


def _keeps_batch(fault: ElementCount) -> bool:
    return fault.requested[0] == -1 or same_size(fault.requested[0], fault.source[0])
