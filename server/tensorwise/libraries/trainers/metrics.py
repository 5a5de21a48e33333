"""The metrics of torchmetrics as modules, which keep their state on a device."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeGuard

from tensorwise.base.plugins import for_each
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import FLATTENED, getter, harmless, library_class, method
from tensorwise.libraries.python.copying import deep_copy
from tensorwise.libraries.torch.checkpoints.keys import FAITHFUL
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.libraries.trainers import scores
from tensorwise.libraries.trainers.placement import device_of
from tensorwise.model.facts.metrics import MetricElsewhere, MetricUsed
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import children, walk
from tensorwise.model.values.containers import Dict, items_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.objects import (
    Args,
    Bound,
    Builtin,
    Class,
    Function,
    Instance,
    Kwargs,
    is_a,
)
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Value

SETTING, STATE, KEYS, FEED = "<setting>", "<state>", "<keys>", "<feed>"

METRIC = library_class("torchmetrics.Metric torchmetrics.metric.Metric", MODULE)
COLLECTION = library_class(
    "torchmetrics.MetricCollection torchmetrics.collections.MetricCollection", MODULE
)
_BUILT_IN = Class("torchmetrics.Metric", (METRIC,))
for _package in {family.package for family in scores.FAMILIES}:
    for _parent in ("torchmetrics", "torchmetrics.functional"):
        FLATTENED[f"{_parent}.{_package}."] = f"{_parent}.{_package}"


def is_metric(value: Value) -> TypeGuard[Instance]:
    """Or a collection of them."""
    return isinstance(value, Instance) and not {METRIC, COLLECTION}.isdisjoint(value.cls.mro)


def note_logged(run: Machine, metric: Instance) -> None:
    for _, member in walk(metric):
        run.record(MetricUsed(member, "logged"))


@method(METRIC, "add_state")
def _add_state(
    run: Machine,
    self: Instance,
    name: Value,
    default: Value,
    dist_reduce_fx: Value = None,
    persistent: Value = False,
) -> None:
    if isinstance(default, Tensor):
        run.call_method(self, "register_buffer", name, default, persistent=persistent)
    elif isinstance(name, str):
        run.heap.bind(self, name, UNKNOWN)  # a list, which becomes a tensor among processes


@method(METRIC, "__init__")
def _initialise(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    initialise(run, self)
    state = Tensor((1,), INT64)  # stands for its counters, which no cast of the model changes
    state.device, state.requires_grad, state.site = run.default_device, False, run.site
    _add_state(run, self, STATE, state)
    if isinstance(self.cls.find("update"), Function):
        run.heap.bind(self, "update", Bound(Builtin("update", _own_update), self))


def _without_grad(run: Machine, callee: Value, args: Args, kwargs: Kwargs) -> None:
    with run.switched(grad_enabled=False):
        run.invoke(callee, args, kwargs)


def _own_update(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    _without_grad(run, self.cls.find("update"), (self, *args), kwargs)


@method(METRIC, "forward")
def _own_forward(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    run.call_method(self, "update", *args, **kwargs)
    result = run.call_method(self, "compute")
    if run.grad_enabled is False:
        return result
    return escape.unknown_from(*args, *kwargs.values())  # the batch's value keeps its graph


@method(METRIC, "reset")
def _reset(run: Machine, self: Instance) -> None:
    run.record(MetricUsed(self, "reset"))


getter(METRIC, "device")(lambda run, self: device_of(self))
method(METRIC, "clone")(lambda run, self: deep_copy(run, self))
method(METRIC, "plot persistent sync unsync")(harmless)
method(COLLECTION, "plot persistent")(harmless)


def _built_in(names: str) -> Class:
    cls = library_class(names, _BUILT_IN)
    FAITHFUL.update(cls.mro)  # its state is not saved
    return cls


@for_each(scores.KINDS)
def _declare(kind: scores.Kind) -> None:
    @method(_built_in(kind.spellings(kind.cls, "torchmetrics")), "__init__")
    def build(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
        _initialise(run, self)
        run.heap.bind(self, SETTING, scores.setting_of(run, kind, args, kwargs))


def _check_device(run: Machine, self: Instance, given: Value) -> None:
    """Totals on the CPU cannot take what a GPU has counted. Lists take anything."""
    if getattr(self.vars.get(STATE), "device", None) == CPU and isinstance(given, Tensor):
        if given.device not in (None, CPU) and run.can_use(given.device):
            if run.blame(MetricElsewhere(self, CPU, given), "metric", {}, given.assumptions):
                escape.unsettle_tensors(run, self.vars[STATE])


@method(_BUILT_IN, FEED)
def _feed(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    run.record(MetricUsed(self, "update"))
    setting = self.vars.get(SETTING)
    given = {**dict(zip(("preds", "target"), args, strict=False)), **kwargs}
    if not isinstance(setting, scores.Setting) or given.keys() != {"preds", "target"}:
        return escape.unknown_from(*given.values())
    result = scores.measure(run, setting, given["preds"], given["target"])
    family = setting.kind.family
    if result is not FAILED and family.gives and family.takes != "scores" and setting.is_global:
        if not getattr(result, "misplaced", False):
            _check_device(run, self, given["preds"])
    return result


@method(_BUILT_IN, "update")
def _update(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    _without_grad(run, self.cls.find(FEED), (self, *args), kwargs)


@method(_BUILT_IN, "forward")
def _forward(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    if all(isinstance(self.cls.find(name), Builtin) for name in ("update", "compute")):
        return run.invoke(self.cls.find(FEED), (self, *args), kwargs)
    return _own_forward(run, self, *args, **kwargs)


@method(_BUILT_IN, "compute")
def _compute(run: Machine, self: Instance) -> Value:
    run.record(MetricUsed(self, "compute"))
    setting = self.vars.get(SETTING, MISSING)
    if isinstance(setting, scores.Setting):
        result = scores.result_of(setting)
        has_totals = setting.kind.family.takes != "scores" and setting.is_global
    else:
        result, has_totals = Tensor((), None) if setting is None else UNKNOWN, True
    if isinstance(result, Tensor):
        result.op, result.site, result.requires_grad = "compute", run.site, False
        result.operands = {"setting": setting}
        state = self.vars.get(STATE)
        if has_totals and result.shape is not None and isinstance(state, Tensor):
            result.device = state.device
    return result


@for_each(("MeanMetric", "SumMetric", "MaxMetric", "MinMetric"))
def _aggregate(name: str) -> None:
    cls = _built_in(f"torchmetrics.{name} torchmetrics.aggregation.{name}")

    @method(cls, "__init__")
    def build(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
        _initialise(run, self)
        run.heap.bind(self, SETTING, None)

    @method(cls, FEED)
    def add(run: Machine, self: Instance, value: Value, weight: Value = None) -> Value:
        if name == "MeanMetric":  # extremes and counters may be meant to outlast epochs
            run.record(MetricUsed(self, "update"))
        if run.grad_enabled is not False:
            escape.lose_graph(value)
        return Tensor((), None)


@method(COLLECTION, "__init__")
def _collect(
    run: Machine, self: Instance, /, metrics: Value, *others: Value, **options: Value
) -> None:
    initialise(run, self)
    run.store(self, prefix=options.get("prefix"), postfix=options.get("postfix"))
    _add_metrics(run, self, metrics, *others)


def _name_of(metric: Value) -> Value:
    """A class that takes a task gives an object of that task's class."""
    if not isinstance(metric, Instance):
        return UNKNOWN
    setting, name = metric.vars.get(SETTING), metric.cls.bare_name
    if isinstance(setting, scores.Setting) and setting.kind.task is None:
        return UNKNOWN if setting.task == "" else (setting.task or "").title() + name
    return name


@method(COLLECTION, "add_metrics")
def _add_metrics(run: Machine, self: Instance, metrics: Value, *others: Value) -> None:
    pairs: list[tuple[Value, Value]] = [(UNKNOWN, metrics)]
    if isinstance(metrics, Dict) and metrics.entries.others is MISSING:
        pairs = list(metrics.entries.known.items())
    elif isinstance(listed := items_of(metrics) or (metrics,), tuple):
        pairs = [(_name_of(metric), metric) for metric in (*listed, *others)]
    for name, metric in pairs:
        if isinstance(name, str) and is_a(metric, METRIC):
            run.heap.bind(self, name, metric)
        else:
            escape.entrust(run, metric)
            run.heap.bind(self, KEYS, UNKNOWN)


def _for_each(self: Instance, action: Callable[[Instance], Value]) -> Dict:
    """The results, under the keys that the collection gives them."""
    prefix, postfix = (self.vars.get(name) or "" for name in ("prefix", "postfix"))
    results = {name: (metric, action(metric)) for name, metric in children(self)}
    # The program's own metric may give a dict, whose keys are then used.
    is_plain = all(_BUILT_IN in metric.cls.mro for metric, _ in results.values())
    if is_plain and isinstance(prefix, str) and isinstance(postfix, str):
        known: dict[Value, Value] = {f"{prefix}{n}{postfix}": r for n, (_, r) in results.items()}
        return Dict(known, UNKNOWN if KEYS in self.vars or self.forgotten else MISSING)
    return Dict({}, UNKNOWN)


def entries_of(collection: Instance) -> Dict:
    return _for_each(collection, lambda metric: metric)


@method(COLLECTION, "forward update compute reset")
def _delegate(called: str, run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    if KEYS in self.vars:
        escape.lose_graph((args, tuple(kwargs.values())))
    results = _for_each(self, lambda metric: run.call_method(metric, called, *args, **kwargs))
    return results if called in ("forward", "compute") else None


@method(COLLECTION, "keys values items __iter__")
def _list(called: str, run: Machine, self: Instance, *args: Value, **options: Value) -> Value:
    is_plain = not args and "keep_base" not in options
    entries = entries_of(self) if is_plain else Dict({}, UNKNOWN)
    if entries.entries.others is not MISSING:
        escape.unsettle(run, self)
    return run.call_method(entries, "keys" if called == "__iter__" else called)


@method(COLLECTION, "__getitem__")
def _member(run: Machine, self: Instance, key: Value) -> Value:
    found = {**entries_of(self).entries.known, **dict(children(self))}.get(key)
    if found is None:
        escape.unsettle(run, self)
    return found or UNKNOWN


@method(COLLECTION, "clone")
def _clone(run: Machine, self: Instance, prefix: Value = None, postfix: Value = None) -> Value:
    copy = deep_copy(run, self)
    for name, value in (("prefix", prefix), ("postfix", postfix)):
        if value is not None:
            run.set_attribute(copy, name, value)
    return copy
