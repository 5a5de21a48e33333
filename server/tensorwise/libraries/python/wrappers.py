"""`functools`, `contextlib` and `operator`."""

from __future__ import annotations

import ast
from collections.abc import Callable

from tensorwise.engine.language.calls import Generator
from tensorwise.engine.language.subscripts import pick
from tensorwise.engine.registry import function
from tensorwise.libraries.python.numbers import reduce_items
from tensorwise.libraries.torch.switches import Decorating
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Many
from tensorwise.model.values.objects import Args, Builtin, Kwargs, Modelled
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Some, Value

_IDENTITY = Builtin("functools.wrapper", lambda run, wrapper: wrapper)
function("functools.wraps")(lambda run, wrapped, *args, **kwargs: _IDENTITY)
function("functools.update_wrapper")(lambda run, wrapper, *args, **kwargs: wrapper)


@function("functools.lru_cache functools.cache")
def _cache(run: Machine, maxsize: Value = None, typed: Value = False) -> Value:
    return _IDENTITY if maxsize is None or isinstance(maxsize, int) else maxsize


class Partial(Modelled):
    type_names = ("functools.partial",)
    is_truthy = True

    def __init__(self, func: Value, args: Args, kwargs: Kwargs) -> None:
        self.func, self.args, self.kwargs = func, args, kwargs

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        return run.invoke(self.func, (*self.args, *args), {**self.kwargs, **kwargs})

    def attribute(self, run: Machine, name: str) -> Value:
        if name == "keywords":
            is_read = isinstance(getattr(run.site.node, "ctx", None), ast.Load)
            if not is_read or isinstance(run.site.parent, (ast.Attribute, ast.Subscript)):
                run.heap.set(self, "func", UNKNOWN)  # they may be changed
            return Dict(dict(self.kwargs.items()))
        return {"func": self.func, "args": self.args}.get(name, UNKNOWN)

    def held(self) -> tuple[Value, ...]:
        return (self.func, *self.args, *self.kwargs.values())


@function("functools.partial")
def _partial(run: Machine, func: Value, /, *args: Value, **kwargs: Value) -> Value:
    if isinstance(func, Partial):
        return Partial(func.func, (*func.args, *args), {**func.kwargs, **kwargs})
    return Partial(func, args, kwargs)


@function("functools.reduce")
def _reduce(run: Machine, func: Value, iterable: Value, initial: Value = MISSING) -> Value:
    items = run.iterate(iterable)
    if initial is MISSING:
        initial = pick(items, 0)
        items = Many(items.element) if isinstance(items, Many) else items[1:]
    return reduce_items(run, items, initial, lambda total, item: run.call(func, total, item))


@function("add sub mul truediv floordiv matmul", "operator.")
def _operate(called: str, run: Machine, left: Value, right: Value) -> Value:
    return run.operate(called, left, right)


class GeneratorManager(Decorating):
    """What a `@contextmanager` function gives: the block runs where the generator yields."""

    def __init__(self, generator: Generator) -> None:
        self.generator = generator

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        frame, call_stack = run.frame, run.call_stack
        entered = False

        def on_yield(value: Value) -> None:
            nonlocal entered
            entered = True
            with run.switched(frame=frame, call_stack=call_stack):
                body(value)

        self.generator.drive(run, on_yield)
        if not entered:
            body(UNKNOWN)


class ManagerFactory(Modelled):
    binds = True

    def __init__(self, func: Value) -> None:
        self.func = func

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        generator = run.invoke(self.func, args, kwargs)
        return GeneratorManager(generator) if isinstance(generator, Generator) else UNKNOWN


function("contextlib.contextmanager")(lambda run, func: ManagerFactory(func))


class Inert(Decorating):
    """A context manager that changes nothing that we track."""

    def __init__(self, value: Value = UNKNOWN) -> None:
        self.value = value

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        body(self.value)

    def join(self, other: Modelled) -> Value:
        return Inert()


# What it enters later may be `no_grad` or `autocast`.
function("contextlib.ExitStack")(lambda run: Some("context"))
function("contextlib.nullcontext")(lambda run, enter_result=None: Inert(enter_result))
function(
    """warnings.catch_warnings contextlib.redirect_stdout torch.profiler.profile
    torch.profiler.record_function torch.autograd.profiler.profile torch.autograd.detect_anomaly
    torch.autograd.profiler.record_function torch.autograd.set_detect_anomaly torch.random.fork_rng
    torch.cuda.stream"""
)(lambda run, *args, **kwargs: Inert())
