"""The results of `prepare` are assigned in another order, or number, than its arguments have.

Accelerate gives back one object for each that it gets, in the same order.

Reported:

    from accelerate import Accelerator
    from torch.utils.data import DataLoader

    model, loader = nn.Linear(4, 1), DataLoader(torch.rand(8, 4), 4)
    loader, model = Accelerator().prepare(model, loader)

Instead:

    from accelerate import Accelerator
    from torch.utils.data import DataLoader

    model, loader = nn.Linear(4, 1), DataLoader(torch.rand(8, 4), 4)
    model, loader = Accelerator().prepare(model, loader)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.accelerate import Prepared
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings


@rule("library/prepared-order", Severity.WARNING)
def check(fact: Prepared) -> Iterator[Complaint]:
    call = fact.where.site
    target = bindings.assigned_to(call)
    if not (target and isinstance(target.node, ast.Tuple) and isinstance(call.node, ast.Call)):
        return
    parts = (*target.node.elts, *call.node.args)
    if not all(isinstance(part, (ast.Name, ast.Attribute)) for part in parts):
        return
    names, given = (
        [call.at(it).text for it in side] for side in (target.node.elts, call.node.args)
    )
    is_shuffled = names != given and sorted(names) == sorted(given)
    if is_shuffled or (len(names) != len(given) > 1):
        text, keeps_names = ", ".join(given), set(names) <= set(given)
        yield Complaint(
            f"the results come in the order of the arguments, which is `{text}`",
            fixes=edits.replacing_fixes("Assign them to `{}`", target, text) * keeps_names,
            at=target,
        )
