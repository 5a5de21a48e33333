"""Gradients are computed, but their optimizer does not step.

`backward()` only fills `.grad`; `step()` is what changes the parameters. In a loop with two
optimizers, as for a GAN, the loss of the other one still moves, which hides the omission.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        model(batch).square().mean().backward()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

A pass that is only timed, profiled or hooked is not reported. Nor is a single pass outside any
loop, unless the model is called or saved afterwards.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Around
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Event, OptimizerBuilt, Stepped, Zeroed
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name, walk
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, quoted, written_for
from tensorwise_rules.training import _gradients as gradients
from tensorwise_rules.training._measuring import CONSULTED, is_measured

CLIPPING = ("clip_grad_norm_", "clip_grad_norm", "clip_grad_value_", "unscale_")


@rule("training/missing-step", Severity.WARNING, consults=CONSULTED, absence=True)
def check(built: OptimizerBuilt, facts: Facts) -> Iterator[Complaint]:
    optimizer, is_named = built.optimizer, bindings.name_given(built.where.site) is not None
    # With no call site, an optimizer in an attribute may be stepped by any other method.
    if optimizer.cls.site is not None or not (is_named or facts.knows_callers(built.where)):
        return
    zeros = [zero for zero in facts.of(Zeroed) if zero.owner is optimizer]
    steps = gradients.steps_of(facts, optimizer)
    found = _feeding_pass(built, zeros, steps, facts)
    if found is None or _may_be_updated(built, bool(zeros), *found, facts):
        return
    if any(timeline.is_in_generator(step.where) for step in facts.of(Stepped)):
        return
    backward, loop = found
    variable = bindings.assigned_to(built.where.site)
    if zeros:
        variable = written_for(zeros[0].where.site, optimizer)
    name = quoted(variable, "the optimizer")
    if loop and (slip := gradients.uncalled(facts, "step", loop, "the parameters never change")):
        yield slip
        return
    if is_measured(backward, loop, bool(zeros), facts):
        return
    message = f"{name} never steps, so these gradients are not used and its parameters never change"
    related = note(built.where.site, "the optimizer is made here")
    if steps:
        message = f"{name} steps only after this loop, so all batches but the last are wasted"
        related = note(steps[0].where.site, "this is outside the loop")
    site = _call_site(backward)
    clears = any(not _is_cleared_in(it, built.parameters, facts) for it in backward.where.loops[:1])
    is_scaled = site.statement.has_member("scale")  # the step is then the GradScaler's to take
    fixes = [] if steps or is_scaled else _fixes(site, variable, clears)
    yield Complaint(message, related, fixes, at=site)


def _feeding_pass(
    built: OptimizerBuilt, zeros: list[Zeroed], steps: list[Stepped], facts: Facts
) -> tuple[Event, Loop | None] | None:
    """A backward pass whose gradients this optimizer should have used, and its loop."""
    passes = timeline.after(built.where, facts.memo(timeline.backward_passes))
    for zero in zeros:
        loop = zero.where.loop
        near = timeline.inside(loop, passes) if loop else []
        if loop is None or not near:
            continue
        if steps and (not loop.over_loader or timeline.inside(loop, facts.of(Stepped))):
            continue
        if steps and not any(s.where.loops == zero.where.loops[:-1] for s in steps):
            continue
        if steps and timeline.conditions_within(loop, zero.where):
            continue  # cleared for the first batch alone, they add up over the whole pass
        if not _is_stepped_by_another(built, facts):
            return _last_of_run(near, zero, facts), loop
    if steps or _is_stepped_by_another(built, facts):
        return None
    reached = facts.memo(gradients.reached_leaves)
    first = next((reached[p] for p in built.parameters if p in reached), None)
    if first is None or first not in passes:
        return None
    if not first.where.loops:
        is_prepared = any(zero.where.scope is first.where.scope for zero in zeros)
        return (_last_of_run(passes, first, facts), None) if is_prepared else None
    loop = first.where.loops[-1]
    if not (zeros or _is_cleared_in(loop, built.parameters, facts) or _is_never_used(built)):
        return None
    return _last_of_run(timeline.inside(loop, passes), first, facts), loop


def _is_never_used(built: OptimizerBuilt) -> bool:
    """Its variable is not read at all, not even to load a checkpoint into it."""
    variable = bindings.name_given(built.where.site)
    return variable is not None and variable.text not in loaded_names(variable.scope)


def _is_cleared_in(loop: Loop, parameters: list[Tensor], facts: Facts) -> bool:
    zeros = timeline.inside(loop, facts.of(Zeroed))
    return any(not set(zero.parameters).isdisjoint(parameters) for zero in zeros)


def _last_of_run(passes: list[Event], start: Event, facts: Facts) -> Event:
    """Of the passes that follow `start` with no step or clearing between them."""
    later = [event for event in passes if event.where.time >= start.where.time] or passes
    others: list[Event] = [*facts.of(Zeroed), *facts.of(Stepped)]
    run = [e for e in later if not timeline.between(later[0].where, e.where, others)]
    return run[-1]


def _is_stepped_by_another(built: OptimizerBuilt, facts: Facts) -> bool:
    held = set(built.parameters)
    others = (step for step in facts.of(Stepped) if step.optimizer is not built.optimizer)
    return any(not s.parameters or not held.isdisjoint(s.parameters) for s in others)


def _may_be_updated(
    built: OptimizerBuilt, is_cleared: bool, backward: Event, loop: Loop | None, facts: Facts
) -> bool:
    where = backward.where
    # Code that gets the optimizer only after all training, to save it, is not what steps it.
    training = (where, Around(where, where.loops[0])) if loop and is_cleared else (Around(where),)
    if not all(facts.surely_absent("step", scope, on=built.optimizer) for scope in training):
        return True
    return facts.memo(gradients.works_with_grad if loop and is_cleared else gradients.reads_grad)


def _call_site(backward: Event) -> Site:
    site = backward.where.site
    return site.at(site.node.value) if isinstance(site.node, ast.Expr) else site


def _fixes(backward: Site, optimizer: Site | None, clears: bool) -> list[Fix]:
    """`clears`: the loop lacks `zero_grad()` as well."""
    anchor = backward.statement
    if optimizer is None:
        return []
    is_global = optimizer.file is anchor.file and optimizer.scope is anchor.file.tree
    if optimizer.scope is not anchor.scope and not is_global:
        return []
    if not bindings.is_bound_before(optimizer.text, anchor):
        return []
    for later in lines.below(anchor):
        if not any(last_name(node) in CLIPPING for node in walk(later.node)):
            break
        anchor = later
    call = f"{optimizer.text}.step()"
    changes = lines.add_after(anchor, call, *[f"{optimizer.text}.zero_grad()"] * clears)
    return [Fix(f"Call `{call}`{' and `zero_grad()`' * clears} after the backward pass", changes)]
