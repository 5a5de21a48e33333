"""Saved weights, or the result of `load_state_dict`, are used as if they were the model.

A file that was written from `model.state_dict()` holds only a dict of tensors. Build the model, and
let it load them. `load_state_dict` changes the model in place, and returns the keys that did not
fit.

Reported:

    model = nn.Linear(4, 2)
    model = model.load_state_dict(nn.Linear(4, 2).state_dict())
    model.eval()

Instead:

    model = nn.Linear(4, 2)
    model.load_state_dict(nn.Linear(4, 2).state_dict())
    model.eval()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.checkpoints import TakenForModel
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.flow import is_asked_for
from tensorwise_rules.queries.operands import note, receiver_of

QUESTIONS = "builtins.hasattr builtins.getattr builtins.type .__class__"


@rule("checkpoint/not-a-model", Severity.ERROR)
def check(fault: TakenForModel, facts: Facts) -> Iterator[Complaint]:
    tests = [fault.where.site.at(it) for it in fault.where.site.conditions]
    is_asked = any(facts.uses(QUESTIONS, it) for it in tests)
    if is_asked and not facts.is_unguarded(fault.where):
        return
    lack = f"has no `{fault.member}`" if fault.member else "cannot be called"
    if fault.is_result:
        message = f"the result of `load_state_dict` is not the model, and {lack}"
        related = note(fault.origin, "this loads in place, and returns the keys that did not fit")
    else:
        message = (
            f"this is a dict of saved weights, not a model, and {lack}: build the model, and "
            "give the weights to its `load_state_dict`"
        )
        related = note(fault.origin, "the dict comes from here")
    is_needless = fault.is_result and not is_asked_for(
        fault.origin, "missing_keys", "unexpected_keys"
    )
    fixes = _dropping_assignment(fault.origin) if is_needless else []
    yield Complaint(message, related, fixes, cause=fault.origin.node)


def _dropping_assignment(call: Site) -> list[Fix]:
    match call.parent, receiver_of(call):
        case ast.Assign(targets=[target]), Site(node=model) if bindings.is_same_path(model, target):
            return [Fix("Drop the assignment", (edits.replace(call.statement, call.text),))]
    return []
