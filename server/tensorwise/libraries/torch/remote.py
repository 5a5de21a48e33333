"""`torch.distributed.rpc`, and the autograd and optimizer that reach across its calls."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.registry import function, library_class, lookup, method
from tensorwise.libraries.python.copying import deep_copy
from tensorwise.libraries.python.wrappers import Inert
from tensorwise.libraries.torch.optimizers import OPTIMIZER, parameters_of, take_step
from tensorwise.libraries.torch.processes import spelled_out_keywords
from tensorwise.model.facts.training import Zeroed
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Items, List, map_items, sure_items
from tensorwise.model.values.joins import join
from tensorwise.model.values.objects import Args, Builtin, Instance, Kwargs, Modelled
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value

RPC = "torch.distributed.rpc."


class Handle(Modelled):
    """An RRef or a future: it stands for a value that is elsewhere, or not there yet."""

    is_truthy = True

    def __init__(self, value: Value) -> None:
        self.value = value

    def held(self) -> tuple[Value, ...]:
        return (self.value,)

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Handle)
        return Handle(join(self.value, other.value))

    def attribute(self, run: Machine, name: str) -> Value:
        return run.call(UNKNOWN, self)  # such as `then`, whose callback gets the value


def _run_remotely(kind: str, run: Machine, callee: Value, args: Args, kwargs: Kwargs) -> Value:
    """The callee gets copies, and the caller's `no_grad` may not reach it."""
    given = tuple(deep_copy(run, arg) for arg in args)
    named = {name: deep_copy(run, value) for name, value in kwargs.items()}
    with run.switched(grad_enabled=run.grad_enabled or None):
        result = run.invoke(callee, given, named)
    return DELIVERIES[kind](run, result)


# How each kind of call hands its result over.
DELIVERIES: dict[str, Callable[[Machine, Value], Value]] = {
    "rpc_sync": deep_copy,
    "rpc_async": lambda run, result: Handle(deep_copy(run, result)),
    "remote": lambda run, result: Handle(result),
}


class Proxy(Modelled):
    """`rref.rpc_sync()` and its like: each method is called on the value's owner."""

    def __init__(self, value: Value, kind: str) -> None:
        self.value, self.kind = value, kind

    def held(self) -> tuple[Value, ...]:
        return (self.value,)

    def attribute(self, run: Machine, name: str) -> Value:
        callee = run.attribute(self.value, name)

        def call(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
            return _run_remotely(self.kind, run, callee, args, kwargs)

        return Builtin(RPC + self.kind, call)


@function(" ".join(DELIVERIES), RPC)
def _call(
    called: str,
    run: Machine,
    to: Value,
    func: Value,
    args: Value = None,
    kwargs: Value = None,
    **_: Value,
) -> Value:
    given = () if args is None else sure_items(args)
    return _run_remotely(called, run, func, given, spelled_out_keywords(kwargs))


method(Handle, " ".join(DELIVERIES))(lambda called, run, it, timeout=None: Proxy(it.value, called))

function(RPC + "RRef")(lambda run, value, type_hint=None: Handle(value))
method(Handle, "local_value wait")(lambda run, self: self.value)
method(Handle, "to_here")(lambda run, self, timeout=None: self.value)
method(Handle, "owner owner_name is_owner done")(lambda run, self: UNKNOWN)


def _values(run: Machine, handles: Value) -> Items:
    def value_of(handle: Value) -> Value:
        return handle.value if isinstance(handle, Handle) else run.call(UNKNOWN, handle)

    return map_items(value_of, run.iterate(handles))


function("torch.futures.wait_all")(lambda run, futures: List(_values(run, futures)))


function("torch.distributed.autograd.context")(lambda run: Inert())


@function("torch.distributed.autograd.backward")
def _backward(run: Machine, context_id: Value, roots: Value, retain_graph: Value = None) -> None:
    run.call(lookup("torch.autograd.backward"), roots, retain_graph=retain_graph)


DISTRIBUTED_OPTIMIZER = library_class("torch.distributed.optim.DistributedOptimizer")


@method(DISTRIBUTED_OPTIMIZER, "__init__")
def _initialise(
    run: Machine,
    self: Instance,
    optimizer_class: Value,
    params_rref: Value,
    *args: Value,
    **_: Value,
) -> None:
    run.call(OPTIMIZER.vars["__init__"], self, List(_values(run, params_rref)))


@method(DISTRIBUTED_OPTIMIZER, "step")
def _step(run: Machine, self: Instance, context_id: Value = MISSING) -> None:
    take_step(run, self)
    run.record(Zeroed(self, parameters_of(self)[0]))  # the gradients end with their context
