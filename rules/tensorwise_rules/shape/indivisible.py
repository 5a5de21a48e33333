"""A width cannot be split evenly into heads or groups.

Attention gives each head an equal share of the features; a grouped convolution and GroupNorm do
the same with channels.

Reported:

    attention = nn.MultiheadAttention(100, 8)

Instead:

    attention = nn.MultiheadAttention(100, 5)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.shapes import Indivisible
from tensorwise.model.values.dims import Traced, assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import note, written_for
from tensorwise_rules.queries.words import actor
from tensorwise_rules.shape._resizing import resize_fixes


@rule("shape/indivisible", Severity.ERROR)
def check(fault: Indivisible) -> Iterator[Complaint]:
    site, total, parts = fault.where.site, fault.total, fault.parts
    related, fixes = [], []
    for size, name in ((total, fault.total_name), (parts, fault.parts_name)):
        if isinstance(size, Traced) and size.site and size.site.node.lineno != site.node.lineno:
            related += note(size.site, f"`{name}` gets its {size} here")
    written = written_for(site, parts)
    if written is not None and isinstance(total, int) and isinstance(parts, Traced) and parts > 1:
        fewer = next(number for number in range(parts, 0, -1) if total % number == 0)
        fixes = resize_fixes(f"`{fault.parts_name}`", written, parts, fewer)
    yield Complaint(
        f"{actor(fault.where)} needs `{fault.total_name}`, {total}, to be a multiple of "
        f"`{fault.parts_name}`, {parts}",
        related,
        fixes,
        assumptions_of(total, parts),
    )
