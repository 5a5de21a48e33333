"""`requires_grad` is assigned on a tensor that autograd computed.

The flag can be set only on a leaf, torch's word for a tensor that was not computed from any that
requires grad. A computed tensor requires grad because its inputs do: use `.detach()` for its value
alone, and `.retain_grad()` to have its `.grad` filled.

Reported:

    target = nn.Linear(4, 2)(torch.randn(8, 4))
    target.requires_grad = False

Instead:

    target = nn.Linear(4, 2)(torch.randn(8, 4))
    target = target.detach()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.autograd import NonLeafFlag
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, owner_of, quoted, step_place


@rule("autograd/non-leaf-flag", Severity.ERROR)
def check(fault: NonLeafFlag, facts: Facts) -> Iterator[Complaint]:
    site, owner, fixes = fault.where.site, owner_of(fault.where.site), []
    if not facts.surely_absent("no_grad", fault.where) or not isinstance(site.node, ast.Attribute):
        return
    if bindings.is_only_target(site) and fault.value is not None and owner and owner.is_path:
        name = owner.text
        text = f"{name}.retain_grad()" if fault.value else f"{name} = {name}.detach()"
        fixes = edits.replacing_fixes("Use `{}`", site.statement, text)
    yield Complaint(
        f"{quoted(owner, 'this tensor')} is computed from tensors that require grad, so it "
        "inherits `requires_grad`: you can set that only on a tensor that you create (a leaf)",
        note(step_place(fault.tensor), "it is computed here"),
        fixes,
    )
