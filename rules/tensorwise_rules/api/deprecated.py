"""A function or argument that your version of torch or torchvision has deprecated.

It works, with a warning, and may be gone from a later version.

Reported:

    nn.init.xavier_uniform(torch.empty(3, 3))

Instead:

    nn.init.xavier_uniform_(torch.empty(3, 3))

A fix is offered only if it works on the installed version and on all that the project declares.
It is safe when the new call computes exactly the same. So the safe fix of `autocast` spells out the
old defaults, which the new class would inherit from an outer block. A new class, as for
`GradScaler`, is safe only if the object is never stored or handed to code that might test its
class. Renaming a keyword of torchvision's transforms, or removing `verbose=True`, is not safe.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Targeted
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.api import _losses as losses
from tensorwise_rules.api._changes import PRETRAINED
from tensorwise_rules.api._guards import is_for_other_versions
from tensorwise_rules.api._uses import Use, uses_in


@rule("api/deprecated", Severity.INFO)
def check(program: Targeted, facts: Facts) -> Iterator[Complaint]:
    for use in facts.memo(uses_in):
        yield from use.deprecation()
    file = program.where.site.file
    for name, site, call in imports.named_calls(file) if file.uses_torch else ():
        found = None
        if name.startswith("torchvision.models."):
            yield from _pretrained(name, site, call, program)
        elif name in losses.POSITIONS:
            found = losses.old_reduction(name, site, call)
        elif name == "torch.autograd.Variable" and (old := imports.keyword_of(call, "volatile")):
            found = Complaint(
                "`volatile` has no effect: use `with torch.no_grad():`", at=site.at(old)
            )
        if found is not None and not is_for_other_versions(site):
            yield found


def _pretrained(name: str, site: Site, call: ast.Call, program: Targeted) -> Iterator[Complaint]:
    keyword = imports.keyword_of(call, "pretrained")
    if keyword is None:
        return
    text = None
    if imports.is_literally(keyword.value, False):
        text = "weights=None"
    # Only classifiers are sure to have had the weights of this name.
    elif imports.is_literally(keyword.value, True) and name.count(".") == 2:
        text = None if name.endswith(".get_model") else 'weights="IMAGENET1K_V1"'
    place, fixes = site.at(keyword), []
    if text and not (call.args or imports.has_spread(call) or imports.keyword_of(call, "weights")):
        fixes.append(Fix(f"Use `{text}`", (edits.replace(place, text),), safe=True))
    use = Use(place, name, PRETRAINED, program.target, lambda never_ran: fixes, "pretrained")
    yield from use.deprecation()
