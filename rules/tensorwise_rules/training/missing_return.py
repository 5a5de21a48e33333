"""A module's result is used, but its `forward` returns nothing.

Without a `return`, the call gives None. The error comes later, from the loss or the next layer,
and says only that a `NoneType` has no `size`, or is not a Tensor.

Reported:

    class Net(nn.Linear):
        def forward(self, x):
            x = F.relu(super().forward(x))

    loss = F.mse_loss(Net(4, 1)(torch.randn(8, 4)), torch.ones(8, 1))

Instead:

    class Net(nn.Linear):
        def forward(self, x):
            x = F.relu(super().forward(x))
            return x

    loss = F.mse_loss(Net(4, 1)(torch.randn(8, 4)), torch.ones(8, 1))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.models import NothingReturned
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import calls_directly, note

TAKING_NONE = frozenset("print isinstance type repr str append info debug".split())


@rule("training/missing-return", Severity.WARNING, absence=True)
def check(fact: NothingReturned, facts: Facts) -> Iterator[Complaint]:
    call, forward = fact.where.site, fact.forward
    if fact.where.layer is not None and calls_directly(call, fact.where.layer):
        return  # a container made the call, and what it does with the result is not written here
    assert isinstance(forward.node, ast.FunctionDef)
    last = Site(forward.file, forward.node.body[-1])
    # A body that ends otherwise is a stub, is still being written, or is run for its effect.
    if not isinstance(last.node, ast.Assign) or not _is_used(call):
        return
    name = last.node.targets[0]
    if isinstance(name, ast.Name) and facts.may_blame(forward.file):
        changes = lines.add_after(last, f"return {name.id}")
        yield Complaint(
            f"`forward` ends here without returning `{name.id}`, so calling the module gives None",
            note(call, "the result is used here"),
            [Fix(f"Return `{name.id}`", changes)],
            at=last,
        )


def _is_used(call: Site) -> bool:
    target = bindings.assigned_to(call)
    if target is None:
        return _needs_value(call)
    if not isinstance(target.node, ast.Name):
        return isinstance(target.node, ast.Tuple)
    end = call.statement.span.end_line
    later = [node for node in bindings.mentions(target) if node.lineno > end]
    reads = (n for n in later if n.lineno == later[0].lineno and isinstance(n.ctx, ast.Load))
    uses = [_needs_value(call.at(read)) for read in reads]
    return bool(uses) and all(uses)


def _needs_value(use: Site) -> bool:
    match use.parent:
        case ast.Call(func=callee):
            return last_name(callee) not in TAKING_NONE
        case ast.Attribute() | ast.Subscript() | ast.BinOp():
            return True
    return False
