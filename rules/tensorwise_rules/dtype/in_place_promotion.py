"""An in-place operation computes floats, but its target holds integers or bools.

`x = x / 255` makes a new float tensor. `x /= 255` must write into the old one, whose dtype cannot
change.

Reported:

    pixels = torch.zeros(3, 8, 8, dtype=torch.uint8)
    pixels /= 255

Instead:

    pixels = torch.zeros(3, 8, 8, dtype=torch.uint8)
    pixels = pixels / 255

The fix is unsafe: other names for the same tensor do not see the change.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.dtypes import InPlacePromotion
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.autograd._rewrites import out_of_place
from tensorwise_rules.dtype._casts import origin_note, since
from tensorwise_rules.queries.arrival import follows_discarded_conversion
from tensorwise_rules.queries.operands import expression_of, quoted


@rule("dtype/in-place-promotion", Severity.ERROR)
def check(fault: InPlacePromotion, facts: Facts) -> Iterator[Complaint]:
    site, target = fault.where.site, fault.target
    if follows_discarded_conversion(target, "dtype", facts):
        return
    into_item = isinstance(getattr(site.node, "target", None), ast.Subscript)
    yield Complaint(
        f"{quoted(expression_of(site, target), 'the target')} is {target.dtype}"
        f"{since(target, site)}, so the {fault.result} result cannot be written into it in place",
        origin_note(target),
        [] if into_item else out_of_place(site, fault.where.layer),
    )
