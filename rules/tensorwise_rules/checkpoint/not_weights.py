"""`load_state_dict` is given a path, a whole model or a method, and not a dict of weights.

Reported:

    trained = nn.Linear(4, 2)
    nn.Linear(4, 2).load_state_dict(trained)

Instead:

    trained = nn.Linear(4, 2)
    nn.Linear(4, 2).load_state_dict(trained.state_dict())
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.checkpoints import NotWeights
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import written_for

WORDS = {
    "path": "the name of a file",
    "model": "a whole model",
    "method": "a method that was not called",
}


@rule("checkpoint/not-weights", Severity.ERROR)
def check(fault: NotWeights) -> Iterator[Complaint]:
    call = fault.where.site
    argument = written_for(call, fault.given)
    if fault.kind == "path":
        fixes = edits.wrapping_fixes("Read it with `{}`", argument, "torch.load")
    else:
        suffix = ".state_dict()" if fault.kind == "model" else "()"
        fixes = edits.suffix_fixes("Add `{}`", argument, suffix)
    message = f"`load_state_dict` takes a dict of weights, but is given {WORDS[fault.kind]}"
    yield Complaint(message, fixes=fixes)
