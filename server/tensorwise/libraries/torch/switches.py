"""Grad mode and autocast: as context managers, as decorators and as plain calls."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.language.blocks import within
from tensorwise.engine.language.calls import Generator
from tensorwise.engine.language.sequences import Cursor
from tensorwise.engine.registry import function
from tensorwise.model.machine import Machine
from tensorwise.model.values.dtypes import BFLOAT16, FLOAT16
from tensorwise.model.values.objects import Args, Function, Kwargs, Modelled
from tensorwise.model.values.unknown import MISSING, SOME_BOOL, UNKNOWN, Value
from tensorwise.syntax.parsed import Site


class Decorating(Modelled):
    """A context manager that also works as a decorator."""

    is_truthy = True

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        return Decorated(self, args[0]) if len(args) == 1 else UNKNOWN


class Decorated(Modelled):
    binds = True

    def __init__(self, manager: Value, function: Value) -> None:
        self.manager = manager
        self.function = function

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        results: list[Value] = []
        site = run.site

        def body(_: Value) -> None:
            run.site = site
            result = run.invoke(self.function, args, kwargs)
            if isinstance(result, Generator):
                result = Cursor(run.iterate(result))  # torch keeps the mode while it runs
            results.append(result)

        within(run, self.manager, body)
        return results[-1] if results else UNKNOWN


class Switch(Decorating):
    """Sets one of the run's global switches for the length of a block."""

    def __init__(self, field: str, value: Value, after: Value = MISSING) -> None:
        self.field = field
        self.value = value
        self.after = after  # what to restore, if making the manager has already switched

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        before = getattr(run, self.field) if self.after is MISSING else self.after
        setattr(run, self.field, _allowed(run, self.field, self.value))
        try:
            body(self)
        finally:
            setattr(run, self.field, before)

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        if self.after is not MISSING:
            setattr(run, self.field, self.after)
        return Decorated(Switch(self.field, self.value), args[0]) if len(args) == 1 else UNKNOWN

    def attribute(self, run: Machine, name: str) -> Value:
        if name in ("__enter__", "__exit__"):
            setattr(run, self.field, {None: None} if self.field == "autocast" else None)
        return UNKNOWN


class Inference(Switch):
    """`site` is None unless it surely turns the mode on."""

    def __init__(self, active: bool | None, site: Site) -> None:
        super().__init__("grad_enabled", None if active is None else not active)
        self.site = site if active else None

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        plain = super().within
        Switch("inference", self.site).within(run, lambda _: plain(run, body))

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        return Decorating.call(self, run, args, kwargs)

    def attribute(self, run: Machine, name: str) -> Value:
        run.inference = None
        return super().attribute(run, name)


def _allowed(run: Machine, field: str, value: Value) -> Value:
    """In inference mode no graph is built, whatever the grad mode is."""
    return False if field == "grad_enabled" and run.inference else value


def switch_now(run: Machine, field: str, value: Value) -> Switch:
    """A switch outside the journal cannot be taken back, so a branch leaves it unknown."""
    before, value = getattr(run, field), _allowed(run, field, value)
    setattr(run, field, value if value == before or not run.undecided else None)
    return Switch(field, value, after=before)


@function("torch.no_grad torch.autograd.no_grad torch.autograd.grad_mode.no_grad")
@function("torch.enable_grad torch.autograd.enable_grad")
def _grad_mode(called: str, run: Machine, orig_func: Value = None) -> Value:
    switch = Switch("grad_enabled", called.endswith("enable_grad"))
    return switch if orig_func is None else Decorated(switch, orig_func)


@function("torch.inference_mode torch.autograd.inference_mode")
def _inference_mode(run: Machine, mode: Value = True) -> Value:
    if isinstance(mode, (Function, Modelled)):
        return Decorated(Inference(True, run.site), mode)
    return Inference(run.truth(mode), run.site)


@function("torch.set_grad_enabled torch.autograd.set_grad_enabled")
def _set_grad_enabled(run: Machine, mode: Value) -> Value:
    return switch_now(run, "grad_enabled", run.truth(mode))


@function("torch.is_grad_enabled")
def _is_grad_enabled(run: Machine) -> Value:
    is_open = run.grad_enabled is None or run.seeded or run.inference
    return SOME_BOOL if is_open else run.grad_enabled


class Autocast(Decorating):
    def __init__(self, device_type: Value, dtype: Value, enabled: bool | None) -> None:
        self.device_type = device_type if isinstance(device_type, str) else None
        self.dtype = dtype
        self.enabled = enabled

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        active = dict(run.autocast)
        if self.enabled is False:
            active.pop(self.device_type, None)
        else:
            default = BFLOAT16 if self.device_type == "cpu" else FLOAT16
            dtype = default if self.dtype is None else run.dtype_of(self.dtype)
            if dtype is not None and dtype not in (FLOAT16, BFLOAT16):
                active.pop(self.device_type, None)
            else:
                active[self.device_type] = dtype if self.enabled else None
        Switch("autocast", active).within(run, body)

    def attribute(self, run: Machine, name: str) -> Value:
        return Switch("autocast", None).attribute(run, name)


@function("torch.set_autocast_enabled torch.set_autocast_cpu_enabled")
def _set_autocast_enabled(run: Machine, *_: Value) -> None:
    run.autocast = {None: None}


@function("torch.autocast torch.amp.autocast torch.amp.autocast_mode.autocast")
def _autocast(
    run: Machine, device_type: Value, dtype: Value = None, enabled: Value = True, **_: Value
) -> Value:
    kind = device_type.partition(":")[0] if isinstance(device_type, str) else None
    return Autocast(kind, dtype, run.truth(enabled))


@function("cuda.amp.autocast cuda.amp.autocast_mode.autocast cpu.amp.autocast", "torch.")
def _device_autocast(
    called: str, run: Machine, enabled: Value = True, dtype: Value = None, **_: Value
) -> Value:
    return Autocast(called.partition(".")[0], dtype, run.truth(enabled))
