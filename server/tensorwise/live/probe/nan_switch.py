"""Turns "Break on NaN or Inf" on and off, in every thread, whenever torch is imported.

It is a torch function mode. A dispatch mode would see more, but under one torch picks other code
for some gradients, such as those of `prod` and `cumprod`, and the program's numbers change.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import cache
from typing import Any

from .every_thread import in_every_thread, in_new_threads, in_this_thread_soon
from .frames import callers
from .halting import hide_probe, is_attached
from .import_notice import ImportNotice
from .isolation import loaded_torch, never_compile, too_old
from .nan_watch import start_afresh, watched
from .questions import Names, question

# Under these, torch has set the stack of modes aside, or will put back a copy of it.
_HANDLERS = {"__torch_function__", "__torch_dispatch__", "_engine_run_backward", "compile_wrapper"}
_FAST_PATHS = ("torch.nn.modules.transformer", "torch.nn.modules.activation")


class _Switch:
    on = False
    was_attached = False


@question
def break_on_nan(_names: Names, on: bool) -> None:
    if on != _Switch.on:
        _turn(on)


def _turn(on: bool) -> None:
    _Switch.on, _Switch.was_attached = on, False
    start_afresh()
    if on:
        hide_probe()
        sys.meta_path.insert(0, _import_notice)
    if _import_notice in sys.meta_path and (not on or loaded_torch()):
        sys.meta_path.remove(_import_notice)
    if loaded_torch():
        _tell_threads()


def _tell_threads() -> None:
    in_new_threads(_follow_switch if _Switch.on else None)
    in_every_thread(_follow_switch)
    _follow_switch()


def _torch_loaded() -> None:
    if _Switch.on:
        _tell_threads()


_import_notice = ImportNotice(_torch_loaded)


def _follow_switch() -> bool:
    """Adds or removes this thread's mode. False if now is not the moment."""
    torch = loaded_torch()
    if torch is None:  # An import ends by taking its module out of `sys.modules` for a moment.
        return not _Switch.on
    importing = getattr(getattr(torch, "__spec__", None), "_initializing", False)
    if (importing and not _import_notice.loaded) or _is_in_handler():
        return False
    if too_old():
        return True
    with suppress(Exception):  # An error in a trace function would be raised in the program.
        _keep_fast_paths(torch, _Switch.on)
        mode, core = _mode(), torch._C
        popped = [core._pop_torch_function_stack() for _ in range(core._len_torch_function_stack())]
        stack = [it for it in reversed(popped) if it is not mode]
        if _Switch.on:
            # Below the modes that a `with` will pop, but `set_default_device` must be lowest.
            default = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
            stack.insert(int(default in stack[:1]), mode)
        for it in stack:
            core._push_on_torch_function_stack(it)
    return True


def _is_in_handler() -> bool:
    return any(frame.f_code.co_name in _HANDLERS for frame in callers(sys._getframe()))


def _still_on() -> bool:
    """Nobody can turn it off after the debugger has detached."""
    if is_attached():
        _Switch.was_attached = True
    elif _Switch.was_attached:
        _turn(False)
    if not _Switch.on:
        in_this_thread_soon(_follow_switch)
    return _Switch.on


@cache
def _mode() -> Any:
    torch = loaded_torch()

    class BreakOnNaN(torch.overrides.TorchFunctionMode):  # type: ignore[misc, name-defined]
        def __torch_function__(
            self, function: Any, _types: object, arguments: Any = (), keywords: Any = None
        ) -> Any:
            if _is_being_compiled() or not _still_on():
                return function(*arguments, **(keywords or {}))
            return watched(function, arguments, keywords or {}, sys._getframe(1))

    never_compile(BreakOnNaN.__torch_function__)
    return BreakOnNaN()


def _is_being_compiled() -> bool:
    """`torch.compiler.is_compiling`, but with no line that Step Into would stop on."""
    return sys._getframe(1).f_globals is not globals()


# Dynamo calls such a function itself, while it traces the caller.
vars(_is_being_compiled)["_dynamo_marked_constant"] = True


def _keep_fast_paths(torch: Any, on: bool) -> None:
    """Attention layers leave their fused kernels under any mode, and then give other numbers."""
    current = torch.overrides.has_torch_function
    stock = getattr(current, "stock", current)
    if on == (current is not stock):
        return

    def has_torch_function(arguments: Any) -> Any:
        core = torch._C
        if _is_being_compiled() or core._len_torch_function_stack() != 1:
            return stock(arguments)
        if sys._getframe(1).f_globals.get("__name__") not in _FAST_PATHS:
            return stock(arguments)
        mode = core._pop_torch_function_stack()
        try:
            return mode is not _mode() or stock(arguments)
        finally:
            core._push_on_torch_function_stack(mode)

    vars(has_torch_function)["stock"] = stock
    never_compile(has_torch_function)
    torch.overrides.has_torch_function = has_torch_function if on else stock
