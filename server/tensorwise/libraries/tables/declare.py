"""How a model of known tables is declared, and how it falls back on that of plain ones."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from tensorwise.engine.registry import METHODS, Body, for_name, function, method
from tensorwise.libraries.tables.frames import Table
from tensorwise.libraries.tables.known import KnownTable, Raised
from tensorwise.model.machine import Machine
from tensorwise.model.values.unknown import FAILED, UNKNOWN, NotKnown, Value


def exact(names: str, changes: bool = False) -> Callable[[Body], Body]:
    """Models methods. `inplace` is seen to, and NotKnown leaves the call to a plain table's model.

    `changes`: the method always works in place.
    """

    def register(body: Body) -> Body:
        @method(KnownTable, names)
        def model(
            called: str, run: Machine, self: KnownTable, /, *args: Value, **kw: Value
        ) -> Value:
            in_place = kw.pop("inplace", False)
            result = attempt(for_name(called, body), run, self, *args, **kw)
            if in_place is True and isinstance(result, KnownTable):
                self.become(run, result.known)
                return None
            if in_place is not False or (result is None and changes) or "**" in kw:
                self.forget()
                return FAILED if result is FAILED else UNKNOWN
            if result is not None:
                return result
            vague = METHODS[Table].get(called)
            return run.invoke(vague, (self, *args), kw) if vague else UNKNOWN

        return body

    return register


def attempt(body: Callable[..., Value], /, *args: Value, **options: Value) -> Value:
    """None if the call is not one that `body` can follow."""
    try:
        inspect.signature(body).bind(*args, **options)
    except TypeError:
        return None
    try:
        return body(*args, **options)
    except Raised:
        return FAILED
    except NotKnown:
        return None


def exact_function(names: str, otherwise: Callable[..., Value]) -> Callable[[Body], Body]:
    """`otherwise` models the calls that the body cannot follow."""

    def register(body: Body) -> Body:
        @function(names)
        def model(run: Machine, /, *args: Value, **options: Value) -> Value:
            result = attempt(body, run, *args, **options)
            if result is None:
                result = attempt(otherwise, run, *args, **options)
            return UNKNOWN if result is None else result

        return body

    return register
