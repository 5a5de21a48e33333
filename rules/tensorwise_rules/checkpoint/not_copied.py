"""Weights are restored or saved from a state dict that training has gone on changing.

`state_dict()` does not copy: its tensors are the model's own. So the "best" weights that a program
keeps this way are always the latest, and loading them back does nothing. A state dict whose
entries are edited or replaced is taken for a way to change the model, and is not reported.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    best = model.state_dict()
    model(torch.randn(8, 4)).mean().backward()
    optimizer.step()
    model.load_state_dict(best)

Instead:

    import copy

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    best = copy.deepcopy(model.state_dict())
    model(torch.randn(8, 4)).mean().backward()
    optimizer.step()
    model.load_state_dict(best)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.checkpoints import DataReplaced, Restored, SharedSaved
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Stepped
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.operands import note


@rule("checkpoint/not-copied", Severity.WARNING)
def check(fact: Restored, facts: Facts) -> Iterator[Complaint]:
    steps = [it.where.time for it in facts.of(Stepped) if fact.weight in it.parameters]
    for taken in fact.taken:
        if taken.site and any(
            taken.born < time < _shared_until(taken, fact, facts) for time in steps
        ):
            if not _ends_loop(taken.site.statement):
                yield _complaint(taken.site, "loading them later restores nothing", fact.where.site)


@rule("checkpoint/not-copied", Severity.WARNING, consults="state_dict")
def check_saved(fact: SharedSaved, facts: Facts) -> Iterator[Complaint]:
    """Only for one that is picked in the course of training: another may be meant to keep up."""
    for taken in fact.taken:
        calls = facts.at(Called, taken.site) if taken.site else ()
        # Each pass of a loop calls it anew.
        earlier = [it for it in calls if it.where.time < taken.born]
        if taken.site is None or not earlier:
            continue
        call = earlier[-1]
        steps = [it for it in facts.of(Stepped) if taken.owner in it.parameters]
        steps = [it for it in steps if it.where.time < _shared_until(taken, fact, facts)]
        for loop in call.where.loops:
            tests = timeline.conditions_within(loop, call.where)
            goes_on = timeline.between(call.where, fact.where, timeline.inside(loop, steps))
            if goes_on and loop not in fact.where.loops and tests and all(map(_picks, tests)):
                yield _complaint(taken.site, "the file gets the latest ones", fact.where.site)
                break


def _shared_until(taken: Tensor, use: Restored | SharedSaved, facts: Facts) -> int:
    times = (it.where.time for it in facts.of(DataReplaced) if it.weight is taken.owner)
    return min([use.where.time, *(time for time in times if time > taken.born)])


def _ends_loop(statement: Site) -> bool:
    """A `break` follows it, out of the only loop around it."""
    leaves = any(isinstance(it.node, ast.Break) for it in lines.below(statement))
    return leaves and len(statement.loops) == 1


def _picks(branch: ast.AST) -> bool:
    """It passes some iterations over, and is not for the last one alone."""
    if not isinstance(branch, ast.If) or isinstance(branch.body[-1], (ast.Break, ast.Raise)):
        return False
    if any(getattr(n, "attr", "") == "state_dict" for it in branch.orelse for n in walk(it)):
        return False
    return timeline.is_periodic(branch) or not any(isinstance(n, ast.Eq) for n in walk(branch.test))


def _complaint(site: Site, outcome: str, use: Site) -> Complaint:
    return Complaint(
        "`state_dict()` shares its tensors with the model, so training changes these "
        f"weights too, and {outcome}",
        note(use, "they are used here"),
        edits.wrapping_fixes("Copy them with `{}`", site, "copy.deepcopy"),
        at=site,
    )
