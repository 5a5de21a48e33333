"""`strict=False` hides that no weight is loaded.

None of the saved keys is one of the model's, so the call does nothing and raises nothing. The model
keeps its random weights.

Reported:

    checkpoint = {"epoch": 3, "model": nn.Linear(4, 2).state_dict()}
    nn.Linear(4, 2).load_state_dict(checkpoint, strict=False)

Instead:

    checkpoint = {"epoch": 3, "model": nn.Linear(4, 2).state_dict()}
    nn.Linear(4, 2).load_state_dict(checkpoint["model"], strict=False)

Where the result is kept, the program may be looking for what fits. Then it is reported only if
another entry of the checkpoint, or a change of prefix, would fit.

Accelerate's `load_state` likewise restores nothing before `prepare` has been given the model,
nor does `PeftModel.from_pretrained` for a model that `get_peft_model` has wrapped already.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.accelerate import Prepared, StateLoaded
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.checkpoints import NothingLoaded
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import Adapted
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.checkpoint._keys import cures, curing_fixes, listed, origin_note
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note


@rule("checkpoint/nothing-loaded", Severity.WARNING, consults="load_state_dict")
def check(fact: NothingLoaded, facts: Facts) -> Iterator[Complaint]:
    call, keys = fact.where.site, [str(key) for key in fact.given.entries.known]
    found = list(cures(fact.slots, fact.given))
    # One of several parts of a model, or of several files, may rightly match nothing.
    is_one_of_many = fact.where.loops or len(list(facts.at(Called, call))) > 1
    if not found and (is_one_of_many or not isinstance(call.parent, ast.Expr)):
        return
    loads = bindings.members_in([call.file], "load_state_dict")
    if bindings.assigned_to(call) and any(_is_fallback(it, call) for it in loads):
        return
    own = listed(list(fact.slots.tensors))
    reason = f"it is given {listed(keys) or 'no key'}, and the model has {own}"
    yield Complaint(
        f"no weight is loaded, which `strict=False` hides: {found[0].reason if found else reason}",
        origin_note(fact.given),
        curing_fixes(found, call, fact.given),
    )


def _is_fallback(load: Site, first: Site) -> bool:
    """The same model loads again further on, or one does on a test of the result."""
    is_later = load.scope is first.scope and load.span.line > first.span.end_line
    callee = getattr(first.node, "func", None)
    is_same = callee is not None and bindings.is_same_path(load.node, callee)
    tested = (it for test in load.conditions for it in nodes_of(test, ast.Name))
    bound = (bindings.last_binding(load.at(it)) for it in tested)
    return is_later and (
        is_same or any(it and it.statement.node is first.statement.node for it in bound)
    )


@rule("checkpoint/nothing-loaded", Severity.WARNING)
def check_accelerator(fact: StateLoaded, facts: Facts) -> Iterator[Complaint]:
    if not all(it.is_idle for it in facts.of(StateLoaded)):
        return
    call = fact.where.site
    every = timeline.after(fact.where, facts.of(Prepared))
    later = [
        it for it in every if facts.knows_callers(it.where) or it.where.site.scope is call.scope
    ]
    if any(given.is_module for it in later for given in it.objects):
        prepare = later[-1].where.site
        is_beside = prepare.statement.node in lines.block_of(call.statement)
        changes = lines.move(call.statement, prepare.statement, after=True) if is_beside else ()
        yield Complaint(
            "`load_state` restores only what has been prepared, which is nothing yet: "
            "training starts from scratch",
            note(prepare, "load the state after this"),
            [Fix("Move it after `prepare`", changes)],
        )


@rule("checkpoint/nothing-loaded", Severity.WARNING)
def check_adapter(fact: Adapted, facts: Facts) -> Iterator[Complaint]:
    made = {it.wrapper: it for it in facts.of(Adapted) if not it.is_loaded}
    # An adapter that was trained under two wrappers has the keys for two.
    if fact.is_loaded and fact.base in made and not any(it.base in made for it in made.values()):
        yield Complaint(
            "the model has a PEFT wrapper already, so none of the adapter's saved keys fits and "
            "it stays untrained: give `from_pretrained` the plain model",
            note(made[fact.base].where.site, "it is wrapped here"),
        )
