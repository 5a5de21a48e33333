"""Gradients do not accumulate as Accelerate is told that they should.

Under `accumulate`, a prepared optimizer steps and clears only on the last batch of a window. So
`zero_grad()` belongs after the step, and the optimizer and the loader must come from `prepare`.
`accelerator.backward` already divides the loss by the number of steps, and a prepared scheduler
counts updates, not batches.

Reported:

    from accelerate import Accelerator
    from torch.utils.data import DataLoader

    accelerator = Accelerator(gradient_accumulation_steps=2)
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(torch.rand(16, 4), 4)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch in loader:
        with accelerator.accumulate(model):
            optimizer.zero_grad()
            accelerator.backward(model(batch).mean())
            optimizer.step()

Instead:

    from accelerate import Accelerator
    from torch.utils.data import DataLoader

    accelerator = Accelerator(gradient_accumulation_steps=2)
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(torch.rand(16, 4), 4)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.backward(model(batch).mean())
            optimizer.step()
            optimizer.zero_grad()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.accelerate import (
    Accumulated,
    Clipped,
    DelegatedBackward,
    Prepared,
    PreparedPass,
)
from tensorwise.model.facts.core import Fact, Loop, Operation
from tensorwise.model.facts.data import LoaderPass, is_iterable_style
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import SchedulerStepped, Stepped, Zeroed
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.imports import library_name
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, quoted, written_for

CODE = "library/accumulation"
LENGTHS = ("num_training_steps", "total_steps", "T_max", "total_iters")


def _accumulates(steps: object) -> bool:
    return isinstance(steps, int) and steps > 1


def _prepared(facts: Facts) -> set[Instance]:
    return {member for it in facts.of(Prepared) for member in it.objects}


def _always(event: Fact, loop: Loop) -> bool:
    skips = loop.site.has(ast.Continue)
    for site in takewhile(lambda it: it.scope is not loop.site.scope, event.where.sites):
        exits = nodes_of(site.scope, ast.Return)
        skips |= any(it.lineno < site.statement.node.lineno for it in exits)
    return not skips and not timeline.conditions_within(loop, event.where)


@rule(CODE, Severity.WARNING)
def check_block(block: Accumulated, facts: Facts) -> Iterator[Complaint]:
    loop = block.where.loop
    if loop and _accumulates(block.steps) and facts.knows_callers(block.where):
        events = [it for it in block.events if it.where.loop is loop and _always(it, loop)]
        for complaint in (*_disorders(events, facts), *_plain_loader(loop, facts)):
            complaint.assumptions = assumptions_of(block.steps)
            yield complaint


def _disorders(events: list[Fact], facts: Facts) -> Iterator[Complaint]:
    prepared = facts.memo(_prepared)
    passes = [it for it in events if isinstance(it, DelegatedBackward)]
    steps = [it for it in events if isinstance(it, Stepped)]
    for event in events if passes else ():
        site = event.where.site
        if isinstance(event, Clipped) and not _only_measures(site):
            yield Complaint(
                "this clips gradients that are still being accumulated; do it only `if "
                "accelerator.sync_gradients`",
                at=site,
            )
        elif isinstance(event, Stepped) and event.optimizer not in prepared and prepared:
            yield Complaint(
                f"{quoted(written_for(site, event.optimizer), 'this optimizer')} was not given to "
                "`prepare`, so it steps on every batch and nothing accumulates",
                at=site,
            )
        elif isinstance(event, Zeroed) and event.owner.is_module and len(steps) == 1:
            if not set(event.parameters).isdisjoint(steps[0].parameters):
                yield Complaint(
                    "a model's `zero_grad()` clears on every batch, so nothing accumulates; call "
                    "the prepared optimizer's",
                    at=site,
                )
        elif isinstance(event, Zeroed) and event.owner in prepared:
            step = next((it for it in steps if it.optimizer is event.owner), None)
            if step and any(timeline.between(event.where, step.where, passes)):
                anchor = step.where.site.statement
                readers = (it for it in lines.below(anchor) if it.has_member("grad"))
                changes = lines.move(site.statement, [anchor, *readers][-1], after=True)
                yield Complaint(
                    "under `accumulate`, this clears the accumulated gradients on the very batch "
                    "that applies them",
                    note(step.where.site, "this step gets the gradients of one batch"),
                    [Fix("Move `zero_grad()` after the step", changes)],
                    at=site,
                )


def _only_measures(clip: Site) -> bool:
    match argument_node(clip.node, 1, "max_norm"):
        case ast.Call(args=[ast.Constant("inf")]):
            return True
        case limit:
            return limit is not None and library_name(clip.file, limit).endswith(".inf")


def _plain_loader(loop: Loop, facts: Facts) -> Iterator[Complaint]:
    """A program that prepares no loader at all may be sharing out the data by itself."""
    passes = [it for it in facts.of(LoaderPass) if it.where.site.statement.node is loop.site.node]
    wrapped = [it.loader for it in facts.of(PreparedPass)]
    if not loop.over_loader or not passes or any(it.loader in wrapped for it in passes):
        return
    loader = passes[0].loader
    is_prepared = any(it.cls is loader.cls for it in facts.memo(_prepared))
    is_stream = is_iterable_style(passes[0].settings.get("dataset"))
    if is_prepared and not is_stream and isinstance(loop.site.node, ast.For):
        yield Complaint(
            "this loader did not come from `prepare`, so `accumulate` does not see where an "
            "epoch ends, and every process gets all the batches",
            note(loader.site, "it is made here"),
            at=loop.site.at(loop.site.node.iter),
        )


@rule(CODE, Severity.WARNING, absence=True)
def check_backward(backward: DelegatedBackward, facts: Facts) -> Iterator[Complaint]:
    steps, loss, loop = backward.steps, backward.loss, backward.where.loop
    if loop is None or not _accumulates(steps):
        return
    site, assumptions = backward.where.site, assumptions_of(steps)
    if isinstance(loss, Tensor) and loss.op == "div" and isinstance(loss.site, Operation):
        source = getattr(steps, "site", site)  # the same setting, and not just the same number
        if any(it == steps and getattr(it, "site", None) is source for it in loss.site.args[1:]):
            yield Complaint(
                f"`accelerator.backward` divides the loss by the {steps} accumulation steps, so "
                "this divides it twice",
                assumptions=assumptions,
                at=loss.site,
            )
            return
    files = {place.file for place in backward.where.sites}
    if any(facts.of(Accumulated)) or facts.uses(".accumulate .sync_gradients", *files):
        return
    if len({it.where.site.node for it in timeline.inside(loop, facts.of(DelegatedBackward))}) > 1:
        return  # it accumulates within a batch
    for step in timeline.inside(loop, facts.of(Stepped)):
        if step.where.loop is loop and _always(step, loop):
            message = (
                "this steps on every batch: `gradient_accumulation_steps` takes effect only "
                "under `with accelerator.accumulate(model)`"
            )
            yield Complaint(message, assumptions=assumptions, at=step.where.site)


@rule(CODE, Severity.WARNING)
def check_schedule(prepared: Prepared, facts: Facts) -> Iterator[Complaint]:
    accelerator = prepared.made
    setting = argument_node(accelerator.node, None, "gradient_accumulation_steps")
    if not isinstance(setting, (ast.Name, ast.Attribute)) or not _accumulates(prepared.steps):
        return
    if argument_node(accelerator.node, None, "step_scheduler_with_optimizer"):
        return
    events = (it for block in facts.of(Accumulated) for it in block.events)
    stepped = {it.scheduler for it in events if isinstance(it, SchedulerStepped)}
    for made in (it.site for it in prepared.objects if it in stepped):
        if made is None or made.scope is not accelerator.scope:
            continue
        for length in filter(None, (argument_node(made.node, None, it) for it in LENGTHS)):
            parts = bindings.parts_behind(made.at(length), 3)
            uses = [made.file.parent(it) for it in parts if ast.dump(it) == ast.dump(setting)]
            # Any other use of the setting may divide by it again.
            if uses == [length] and isinstance(getattr(length, "op", None), ast.Mult):
                yield Complaint(
                    "a prepared scheduler advances only when the optimizer does, so this "
                    f"schedule is {prepared.steps} times too long: count it in updates",
                    assumptions=assumptions_of(prepared.steps),
                    at=made.at(length),
                )
