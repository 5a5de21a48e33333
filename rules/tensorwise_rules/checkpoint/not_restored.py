"""A run is resumed without a part of its state.

An optimizer's state does not hold its scheduler's, so a new scheduler counts from zero again. A
module's state dict holds only parameters and buffers, so a random tensor in a plain attribute is
drawn anew, and no longer fits the weights: keep it with `register_buffer`. An optimizer that
is made anew after loading has lost what was loaded.

Reported:

    class Shuffled(nn.Module):
        def __init__(self):
            super().__init__()
            self.order = torch.randperm(4)
            self.layer = nn.Linear(4, 2)

        def forward(self, x):
            return self.layer(x[:, self.order])

    model = Shuffled()
    model.load_state_dict(Shuffled().state_dict())
    model(torch.ones(8, 4))

Instead:

    class Shuffled(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("order", torch.randperm(4))
            self.layer = nn.Linear(4, 2)

        def forward(self, x):
            return self.layer(x[:, self.order])

    model = Shuffled()
    model.load_state_dict(Shuffled().state_dict())
    model(torch.ones(8, 4))

It is reported only where the program also takes the state that it resumes from.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import ModelCalled, OptimizerBuilt, SchedulerStepped, Stepped
from tensorwise.model.module_tree import BUFFER, walk
from tensorwise.model.names import SEEDERS
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.objects import Function, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import is_in_constructor
from tensorwise_rules.queries.operands import note

CODE = "checkpoint/not-restored"
DRAWS = "rand randn randint randperm normal bernoulli multinomial".split()
OWN_STATE = "state_dict load_state_dict _load_from_state_dict set_extra_state".split()
GENERATORS = ".manual_seed .set_state torch.Generator numpy.default_rng numpy.RandomState"
WINDS = ".last_epoch= [last_epoch] .__dict__ .optimizer= [lr]= [initial_lr]="
BY_HAND = "builtins.vars builtins.setattr"  # they put a state back as `load_state_dict` does


def _saved_before(load: Called, facts: Facts) -> list[Instance]:
    """The other objects whose state has been taken."""
    calls = timeline.before(load.where, facts.named(Called, "state_dict"))
    owners = dict.fromkeys(it.args[0] for it in calls if it.args)
    return [it for it in owners if isinstance(it, Instance) and it is not load.args[0]]


def _files(load: Called, facts: Facts) -> set[ParsedFile]:
    return facts.memo(timeline.files_of) | {site.file for site in load.where.sites}


@rule(CODE, Severity.WARNING, watch="load_state_dict", consults=f"state_dict {BY_HAND}")
def check_scheduler(load: Called, facts: Facts) -> Iterator[Complaint]:
    events = list(facts.of(SchedulerStepped))
    own = [it for it in events if load.args and it.optimizer is load.args[0]]
    if not own or len({it.where.site.node for it in own}) > 1 or own[0].has_argument:
        return  # a second place winds it forward
    scheduler, where, saved = own[0].scheduler, own[0].where, _saved_before(load, facts)
    earlier = {it.scheduler for it in events if it.optimizer in saved}
    if where.time < load.where.time or not any(_is_alike(it, scheduler) for it in earlier):
        return
    loads = facts.named(Called, "load_state_dict", *BY_HAND.split())
    if any(scheduler in it.args[:1] for it in loads):
        return
    steps = [it for it in facts.of(Stepped) if it.optimizer is load.args[0]]
    branches = timeline.enclosing(where, timeline.BRANCHES)
    keeps_pace = where.loops and any(
        timeline.enclosing(it.where, timeline.BRANCHES) <= branches
        for it in timeline.inside(where.loops[-1], steps)
    )
    if keeps_pace and _counts(scheduler) and facts.surely_absent("step", where, on=scheduler):
        if not any(_is_no_setting(it) for it in facts.uses(WINDS, *_files(load, facts))):
            yield Complaint(
                "the optimizer is restored, but not its scheduler, which counts from zero again: "
                "save and load the scheduler's `state_dict()` too",
                note(scheduler.site, "the scheduler is made here"),
            )


@rule(CODE, Severity.WARNING, watch="load_state_dict", consults="state_dict")
def check_rebuilt(load: Called, facts: Facts) -> Iterator[Complaint]:
    builds, stepped = list(facts.of(OptimizerBuilt)), {it.optimizer for it in facts.of(Stepped)}
    old = next((it for it in builds if load.args and it.optimizer is load.args[0]), None)
    if old is None or not old.parameters or old.optimizer in stepped:
        return
    calls = facts.named(Called, "state_dict", "load_state_dict", *BY_HAND.split())
    handled = [it.args[0] for it in calls if it.args and it.where.time > load.where.time]
    branches = timeline.enclosing(load.where, timeline.BRANCHES)
    for new in (it for it in builds if it.where.time > load.where.time and it.optimizer in stepped):
        is_same = _is_made_again(old, new)
        is_lost = not any(it is old.optimizer or it is new.optimizer for it in handled)
        if is_same and is_lost and timeline.enclosing(new.where, timeline.BRANCHES) <= branches:
            if facts.accounts_for("step") and not facts.uses(".state .__setstate__ .__dict__"):
                yield Complaint(
                    "this optimizer is restored, but a new one takes its place before any step, "
                    "so the loaded state is lost: load it into the new one",
                    note(new.where.site, "the new one is made here"),
                )
                return


def _is_made_again(old: OptimizerBuilt, new: OptimizerBuilt) -> bool:
    """With other settings, a new phase of training begins."""
    first, second = old.where.site, new.where.site
    if not isinstance(first, Operation) or not isinstance(second, Operation):
        return False
    settings = [(*it.args[1:], *it.kwargs.values()) for it in (first, second)]
    return first.node is second.node and old.parameters == new.parameters and _is_alike(*settings)


def _is_no_setting(use: Site) -> bool:
    """`{"lr": 0.1}` and `dict(lr=0.1)` set up an optimizer, and wind nothing forward."""
    is_entry = isinstance(use.parent, ast.Dict) and getattr(use.node, "value", "") != "last_epoch"
    return not is_entry and not isinstance(use.parent, ast.keyword)


def _counts(scheduler: Instance) -> bool:
    """Its next rate depends on more than the last one."""
    name, made = scheduler.cls.bare_name, scheduler.site
    if not isinstance(made, Operation) or scheduler.cls.site or name == "ExponentialLR":
        return False
    return name != "StepLR" or made.kwargs.get("step_size", (*made.args, 1, 1)[1]) != 1


def _is_alike(left: Value, right: Value) -> bool:
    """Made from the same numbers, and so not for what is left of the schedule."""
    if isinstance(left, Instance) and isinstance(right, Instance):
        first, second = left.site, right.site
        if "optimizer" not in left.vars or left.cls is not right.cls:
            return left.cls is right.cls
        return (
            isinstance(first, Operation)
            and isinstance(second, Operation)
            and first.kwargs.keys() == second.kwargs.keys()
            and _is_alike(first.args, second.args)
            and all(_is_alike(it, second.kwargs[key]) for key, it in first.kwargs.items())
        )
    if isinstance(left, Function) and isinstance(right, Function) and left.node is right.node:
        names = {it.id for it in ast.walk(left.node) if isinstance(it, ast.Name)}
        return names <= {"math", "min", "max", *(it.arg for it in left.node.args.args[:1])}
    if isinstance(ours := items_of(left), tuple) and isinstance(theirs := items_of(right), tuple):
        return len(ours) == len(theirs) and all(map(_is_alike, ours, theirs))
    return isinstance(left, (int, float, str)) and left == right


@rule(CODE, Severity.WARNING, watch="load_state_dict", consults=SEEDERS)
def check_draws(load: Called, facts: Facts) -> Iterator[Complaint]:
    if not load.args or not isinstance(model := load.args[0], Instance) or not model.is_module:
        return
    for _, module in walk(model):
        if not module.cls.site or any(isinstance(module.cls.find(n), Function) for n in OWN_STATE):
            continue
        for name, held in module.vars.items():
            if BUFFER + name in module.vars or not (draw := _draw(held, module.cls.site)):
                continue
            saved = (part for it in _saved_before(load, facts) for _, part in walk(it))
            twins = [_draw(it.vars.get(name), module.cls.site) for it in saved]
            twins = [it for it in twins if it and it.site and it.operands is not draw.operands]
            files = _files(load, facts) | {module.cls.site.file}
            store = _only_store(name, module.cls.site, files)
            if not twins or not store or _is_reseeded([draw, *filter(None, twins)], facts):
                continue
            calls = timeline.after(load.where, facts.of(ModelCalled))
            if any(step is held for it in calls for out in it.outputs for step in ancestry(out)):
                yield Complaint(
                    f"`{name}` is random, and as a plain attribute it is not in the state dict: "
                    "the loaded weights meet other values than they were saved with",
                    note(load.where.site, "the weights are loaded here"),
                    _registering(store, name),
                    at=store,
                )


def _draw(held: Value, cls: Site) -> Tensor | None:
    """The random step, written in the class, that a tensor is made from."""
    if not isinstance(held, Tensor) or held.is_parameter or not Facts.may_blame(held):
        return None
    if any(it.op in ("zeros_like", "ones_like", "full_like") for it in ancestry(held)):
        return None
    draws = (it for it in ancestry(held) if it.op in DRAWS and not it.is_parameter)
    return next((it for it in draws if it.site and cls.node in it.site.ancestors), None)


def _only_store(name: str, cls: Site, files: set[ParsedFile]) -> Site | None:
    """If the attribute is set once, and then only read by its class."""
    stores = []
    for site in bindings.members_in(files, name):
        member = getattr(site.parent, "attr", "")
        if cls.node not in site.ancestors or member.endswith("_") or member == "data":
            return None
        stores += [site] * site.is_store
    return stores[0] if len(stores) == 1 and is_in_constructor(stores[0]) else None


def _is_reseeded(draws: list[Tensor], facts: Facts) -> bool:
    """One seed ahead of all the draws does not make them equal."""
    seeds = [it.where for it in facts.named(Called, *SEEDERS.split())]
    run = {getattr(it.site.node, "func", None) for it in seeds}
    is_unseen = any(it.node not in run for it in facts.uses(f"{SEEDERS} {GENERATORS}"))
    return is_unseen or any(seed.time > it.born for seed in seeds for it in draws)


def _registering(store: Site, name: str) -> list[Fix]:
    match store.parent, store.node:
        case ast.Assign(targets=[_], value=value), ast.Attribute(value=ast.Name(id=owner)):
            text = f'{owner}.register_buffer("{name}", {store.at(value).text})'
            return edits.replacing_fixes("Keep it as a buffer", store.statement, text)
    return []
