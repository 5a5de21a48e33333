"""`with` and `try`."""

from __future__ import annotations

import ast
from collections.abc import Callable

from tensorwise.engine.flow.control import Stopped, explore
from tensorwise.engine.language import scopes
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import SOME_DEVICE, Device
from tensorwise.model.values.joins import is_opaque
from tensorwise.model.values.objects import Instance, Modelled
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Failed, Value, unknown_like
from tensorwise.syntax.handlers import swallows_faults
from tensorwise.syntax.walking import last_name

EXPECTING_ERRORS = ("raises", "assertRaises", "assertRaisesRegex", "suppress")


def execute_with(run: Machine, node: ast.With, position: int = 0) -> None:
    if position == len(node.items):
        run.execute(node.body)
        return
    item = node.items[position]
    manager = run.evaluate(item.context_expr)

    def body(value: Value) -> None:
        _note_switch(run, manager)
        if item.optional_vars is not None:
            run.assign(item.optional_vars, value)
        execute_with(run, node, position + 1)

    run.at(item.context_expr)
    if expects_error(item.context_expr):
        with run.muting():
            explore(run, (lambda: body(UNKNOWN), lambda: None))
    elif item.optional_vars is not None and is_opaque(manager):
        body(
            unknown_like(manager)
        )  # what hands over a resource (`as file`) is no switch of torch's
    else:
        within(run, manager, body)
    _note_switch(run, manager)


def _note_switch(run: Machine, manager: Value) -> None:
    """Entering or leaving an unknown manager may change a setting of the object that gave it."""
    if is_opaque(manager):
        run.members.note_change(unknown_like(manager).origin)


def expects_error(manager: ast.expr) -> bool:
    callee = manager.func if isinstance(manager, ast.Call) else None
    return last_name(callee) in EXPECTING_ERRORS


def within(run: Machine, manager: Value, body: Callable[[Value], None]) -> None:
    if isinstance(manager, Modelled):
        manager.within(run, body)
    elif isinstance(manager, Device) or manager is SOME_DEVICE:
        default, run.default_device = run.default_device, run.place(manager)
        try:
            body(manager)
        finally:
            run.default_device = default
    elif isinstance(manager, Instance) and manager.cls.find("__enter__") is not MISSING:
        try:
            body(run.call_method(manager, "__enter__"))
        except Stopped:
            run.call_method(manager, "__exit__", None, None, None)
            raise
        run.call_method(manager, "__exit__", None, None, None)
    else:
        _within_unknown(run, manager, body)


def _within_unknown(run: Machine, manager: Value, body: Callable[[Value], None]) -> None:
    """It may be `no_grad` or `autocast` under another name."""
    before = run.grad_enabled, run.autocast, run.inference
    run.inference = None
    run.grad_enabled = None if run.grad_enabled else run.grad_enabled
    run.autocast = {None: None}
    try:
        body(manager if isinstance(manager, Failed) else unknown_like(manager))
    finally:
        run.grad_enabled, run.autocast, run.inference = before


def execute_try(run: Machine, node: ast.Try) -> None:
    def attempt() -> None:
        with run.muting(any(map(swallows_faults, node.handlers))):
            run.execute(node.body)
        run.execute(node.orelse)

    def recovery(handler: ast.ExceptHandler) -> Callable[[], None]:
        def recover() -> None:
            if handler.name is not None:
                scopes.bind(run, handler.name, UNKNOWN)
            # It starts from the state before the `try`, not the true one, so it reports nothing.
            with run.muting():
                run.execute(handler.body)

        return recover

    def probe() -> None:
        """A library tries a keyword that only some layers take."""
        mark, misfits, recorded = run.heap.mark(), run.misfit_calls, len(run.facts.records)
        try:
            run.execute(node.body)
        except Stopped:
            if run.misfit_calls == misfits:
                raise
        if run.misfit_calls == misfits:
            return run.execute(node.orelse)
        run.heap.roll_back(mark)
        run.misfit_calls = misfits
        del run.facts.records[recorded:]
        return run.execute(node.handlers[0].body)

    try:
        if run.frame.outside and [getattr(h.type, "id", "") for h in node.handlers] == [
            "TypeError"
        ]:
            probe()
        elif node.handlers:
            explore(run, (attempt, *map(recovery, node.handlers)))
        else:
            attempt()
    except Stopped:
        run.execute(node.finalbody)
        raise
    run.execute(node.finalbody)
