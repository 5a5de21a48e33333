"""What `configure_optimizers` returns, and manual optimisation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tensorwise.engine.registry import method
from tensorwise.libraries.torch.optimizers import MODE, OPTIMIZER, SCHEDULER, parameters_of
from tensorwise.libraries.trainers.lightning.classes import LIGHTNING_MODULE
from tensorwise.libraries.trainers.lightning.hooks import breach, call_hook, own_hook
from tensorwise.model.facts.lightning import (
    Monitor,
    OptimizerProblem,
    OptimizerSetup,
    SteppedByEpoch,
    WrongOptimisation,
)
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, sure_entries, sure_items
from tensorwise.model.values.objects import Function, Instance, Modelled, is_a
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value

CONFIGURED, TOGGLED = "<configured>", "<toggled>"
LIGHTNING_MODULE.vars["automatic_optimization"] = True


class Configuration(NamedTuple):
    optimizers: tuple[Value, ...]
    schedulers: tuple[Value, ...]  # each may be a dict that describes one
    monitor: Value = None


class _Refused(Exception):
    def __init__(self, problem: OptimizerProblem) -> None:
        self.problem = problem


def is_automatic(run: Machine, model: Instance) -> bool | None:
    if model.cls.opaque and "automatic_optimization" not in model.vars:
        return None
    return run.truth(run.attribute(model, "automatic_optimization"))


def _parse(result: Value) -> Configuration:
    if is_a(result, OPTIMIZER):
        return Configuration((result,), ())
    if isinstance(result, Dict):
        known = sure_entries(result).known
        if "optimizer" not in known:
            raise _Refused("key")
        given = (known["lr_scheduler"],) if "lr_scheduler" in known else ()
        return Configuration((known["optimizer"],), given, known.get("monitor"))
    items = sure_items(result)
    if len(items) == 2 and isinstance(items[0], List):
        later = sure_items(items[1]) if isinstance(items[1], List) else items[1:]
        return Configuration(sure_items(items[0]), later)
    if all(isinstance(item, Dict) for item in items):
        parts = list(map(_parse, items))
        schedulers = tuple(it for part in parts for it in part.schedulers)
        return Configuration(tuple(part.optimizers[0] for part in parts), schedulers)
    if all(is_a(item, OPTIMIZER) for item in items):
        return Configuration(items, ())
    if any(is_a(item, SCHEDULER) or isinstance(item, (List, Dict)) for item in items):
        if any(is_a(item, OPTIMIZER) for item in items):
            raise _Refused("form")
    raise NotKnown


def _monitors(
    run: Machine, configuration: Configuration, hook: Function | None
) -> Iterator[Monitor]:
    for entry in configuration.schedulers:
        options = sure_entries(entry).known if isinstance(entry, Dict) else {"scheduler": entry}
        if "scheduler" not in options:
            raise _Refused("scheduler")
        interval, scheduler = options.get("interval", "epoch"), options["scheduler"]
        if isinstance(interval, str) and interval not in ("step", "epoch"):
            raise _Refused("interval")
        if interval == "epoch" and isinstance(scheduler, Instance) and hook:
            run.record(SteppedByEpoch(scheduler, hook))
        if isinstance(scheduler, Instance) and "reduce_on_plateau" not in options:
            if scheduler.cls.inherits("torch.optim.lr_scheduler.ReduceLROnPlateau"):
                key = options.get("monitor") if isinstance(entry, Dict) else configuration.monitor
                if key is None:
                    raise _Refused("monitor")
                if isinstance(key, str) and scheduler.site and "strict" not in options:
                    yield Monitor(
                        key, "ReduceLROnPlateau", scheduler.site, scheduler.vars.get(MODE)
                    )


def configure(run: Machine, model: Instance) -> tuple[Configuration | None, list[Monitor]]:
    """None if it is not known; with no optimizers if the model has none."""
    result = call_hook(run, model, "configure_optimizers")
    hook = own_hook(model, "configure_optimizers")
    try:
        configuration = Configuration((), ()) if result is None else _parse(result)
        run.heap.bind(model, CONFIGURED, configuration)
        if is_automatic(run, model) is not True:
            return configuration, []
        if len(configuration.optimizers) > 1:
            raise _Refused("several")
        return configuration, list(_monitors(run, configuration, hook))
    except _Refused as refusal:
        if hook is not None:
            breach(run, OptimizerSetup(hook, refusal.problem))
    except NotKnown:
        pass
    return None, []


def _one_or_all(members: tuple[Value, ...]) -> Value:
    return members[0] if len(members) == 1 else List(members) if members else UNKNOWN


def _configuration(model: Instance) -> Configuration:
    found = model.vars.get(CONFIGURED)
    return found if isinstance(found, Configuration) else Configuration((), ())


method(LIGHTNING_MODULE, "optimizers")(
    lambda run, self, *args, **options: _one_or_all(_configuration(self).optimizers)
)


@method(LIGHTNING_MODULE, "lr_schedulers")
def _schedulers(run: Machine, self: Instance) -> Value:
    entries = _configuration(self).schedulers
    return _one_or_all(
        tuple(run.item(it, "scheduler") if isinstance(it, Dict) else it for it in entries)
    )


@method(LIGHTNING_MODULE, "manual_backward")
def _manual_backward(
    run: Machine, self: Instance, loss: Value, /, *args: Value, **options: Value
) -> None:
    if CONFIGURED in self.vars and is_automatic(run, self):
        run.record(WrongOptimisation("manual_backward", run.site))
        run.heap.bind(self, "automatic_optimization", UNKNOWN)
    run.call_method(loss, "backward", *args, **options)


@method(LIGHTNING_MODULE, "toggle_optimizer")
def _toggle(run: Machine, self: Instance, optimizer: Value, *args: Value) -> None:
    """Freezes what only the other optimizers hold."""
    if isinstance(optimizer, Instance):
        own, exact = parameters_of(optimizer)
        others = (it for it in _configuration(self).optimizers if isinstance(it, Instance))
        frozen = {p for it in others for p in parameters_of(it)[0] if p.requires_grad} - set(own)
        run.heap.bind(self, TOGGLED, tuple(sorted(frozen, key=lambda tensor: tensor.born)))
        for parameter in frozen:
            run.heap.set(parameter, "requires_grad", False if exact else None)


@method(LIGHTNING_MODULE, "untoggle_optimizer")
def _untoggle(run: Machine, self: Instance, optimizer: Value) -> None:
    frozen = self.vars.get(TOGGLED)
    for parameter in frozen if isinstance(frozen, tuple) else ():
        if isinstance(parameter, Tensor):
            run.heap.set(parameter, "requires_grad", True)
    run.heap.bind(self, TOGGLED, ())


class _Toggled(Modelled):
    def __init__(self, model: Instance, optimizer: Value) -> None:
        self.model, self.optimizer = model, optimizer

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        _toggle(run, self.model, self.optimizer)
        try:
            body(None)
        finally:
            _untoggle(run, self.model, self.optimizer)


method(LIGHTNING_MODULE, "toggled_optimizer")(
    lambda run, self, optimizer: _Toggled(self, optimizer)
)
