"""Runs one torch call of the program, and pauses if NaN or Inf began in it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from itertools import takewhile
from types import FrameType
from typing import Any

from .frames import callers
from .halting import Aside, halt, is_attached, is_evaluating
from .isolation import Tensor, loaded_torch
from .nan_account import describe_values, name_in
from .nan_backward import BackwardPass, Fault
from .nan_forward import REARRANGING, Call
from .nan_places import (
    Origin,
    Place,
    lightning_step,
    next_node_number,
    remember,
    remember_applied_function,
    users_frame,
    users_place,
)
from .nan_values import leaves, quietly
from .questions import Names, question

Account = dict[str, object]

# Most calls only ask about a tensor.
_QUERIES = frozenset(
    """__get__ __set__ __len__ __hash__ __bool__ __repr__ __format__ size dim numel stride item
    tolist numpy is_contiguous is_floating_point is_complex data_ptr _set_grad_enabled""".split()
)
_MOST_OPERANDS = 4


class _Thread(threading.local):
    next_node = 0
    stop: Account | None = None
    # Lightning runs the backward pass once the step has returned. Its frame is kept until then.
    step: FrameType | None = None


_thread = _Thread()
# Each place stops once, so that Continue gets past an Inf that the program expects.
_reported: set[object] = set()


def start_afresh() -> None:
    _reported.clear()
    Call.nan_is_known, _thread.step = False, None


@question
def nan_stop(_names: Names) -> Account | None:
    """Why this thread is paused, if we paused it."""
    return _thread.stop


def watched(function: Callable[..., Any], arguments: Any, keywords: Any, caller: FrameType) -> Any:
    """A failure of ours costs one check. The call itself runs once, whatever happens."""
    op = getattr(function, "__name__", "").partition(".")[0]  # `torch.ops` adds the overload.
    if op in _QUERIES:
        return function(*arguments, **keywords)
    if op in ("backward", "grad") and arguments:
        return _backward(function, arguments, keywords, caller)

    call, culprit, first_node = None, None, 0
    with Aside():
        first_node = next_node_number()
        if first_node != _thread.next_node:
            remember_applied_function()
        if op not in REARRANGING:
            call = Call(op, arguments, keywords)
    returned = function(*arguments, **keywords)
    with Aside():
        _thread.next_node = next_node_number()
        module = caller.f_globals.get("__name__", "")
        in_scaler = module.endswith("grad_scaler")
        # `kl_divergence` makes NaN where a probability is zero, and then overwrites it.
        expected = in_scaler or module == "torch.distributions.kl"
        with quietly():
            results = call.results(returned) if call else leaves(returned)
            if _thread.next_node != first_node:
                remember(results, Origin(op, users_place(caller), first_node, in_scaler))
                _thread.step = lightning_step(caller) or _thread.step
            culprit = call.culprit(results) if call and not expected else None
    if call and culprit is not None:
        _stop(caller, None, lambda frame: _forward_account(call, culprit, caller, frame))
    return returned


def _backward(function: Any, arguments: Any, keywords: Any, caller: FrameType) -> Any:
    backward = returned = fault = None
    step, _thread.step = _thread.step, None
    with Aside():
        backward = BackwardPass(arguments[0])
    try:
        returned = function(*arguments, **keywords)
    finally:
        with Aside():
            fault = backward.finish(returned) if backward else None
            step = None if lightning_step(caller) else step
    # A GPU's nodes run on torch's own threads, so the pause waits for the pass to end.
    if fault is not None:
        Call.nan_is_known = True
        cause = fault.origin and fault.origin.place
        _stop(step or caller, cause, lambda _: _backward_account(fault))
    return returned


def _stop(caller: FrameType, cause: Place | None, explain: Callable[[FrameType], Account]) -> None:
    with Aside():
        frame = users_frame(caller)
        if frame is None or not is_attached() or is_evaluating():
            return
        place = Place.of(frame)
        key = (place.code.co_filename, place, cause)  # Code objects of two files can be equal.
        if key in _reported:
            return
        _reported.add(key)
        with quietly():
            _thread.stop = {**explain(frame), "place": place.spelled()}
    try:
        if _thread.stop is not None and frame is not None:
            halt(frame)
    except Exception:  # Not `suppress`, whose lines a Step Into would stop on.
        pass
    finally:
        _thread.stop = None


def _forward_account(call: Call, result: Tensor, caller: FrameType, frame: FrameType) -> Account:
    operands = [*call.operands, *call.integers]
    if len(call.written) > 1:  # One of many parameters that are updated together.
        operands = [result]
    if call.arrived is not None:
        operands = [call.arrived]
    described = [
        {
            **describe_values(operand, name_in(frame, operand)),
            "overwritten": any(operand is target for target in call.written),
        }
        for operand in operands[:_MOST_OPERANDS]
    ]
    inside = _library_call(caller, frame)
    return {
        "op": call.op,
        "inside": inside,
        "arrived": call.arrived is not None,
        "operands": described,
        "result": describe_values(result),
    }


def _backward_account(fault: Fault) -> Account:
    origin = fault.origin
    return {
        "op": origin.op if origin else fault.node,
        "node": fault.node,
        "forward": origin.place.spelled() if origin and origin.place else None,
        "operands": fault.operands,
        "result": fault.result,
    }


def _library_call(caller: FrameType, users: FrameType) -> str | None:
    """The innermost layer or optimizer between the user's line and the op."""
    torch = loaded_torch()
    for frame in takewhile(lambda it: it is not users, callers(caller)):
        if frame.f_code.co_name in ("forward", "step"):
            owner = type(frame.f_locals.get("self"))
            if issubclass(owner, (torch.nn.Module, torch.optim.Optimizer)):
                return f"{owner.__name__}.{frame.f_code.co_name}"
    return None
