"""Comparisons, membership and truth."""

from __future__ import annotations

from tensorwise.engine.detectors import cells, settings, token_counts
from tensorwise.engine.flow import unknowns
from tensorwise.engine.language import sequences, subscripts
from tensorwise.engine.language.operators import is_measured, tensor_op
from tensorwise.engine.registry import PRESENT_MODULES
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, count_of, items_of
from tensorwise.model.values.devices import SOME_GPU, Device
from tensorwise.model.values.dims import Dim, Poly, assumptions_of, constant, less, role_of
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.joins import MAX_DEPTH, kind_of
from tensorwise.model.values.objects import Builtin, Class, External, Function, Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    SOME_BOOL,
    UNKNOWN,
    Failed,
    OneOf,
    Unknown,
    Value,
    options_of,
)

NEGATED = {"is not": "is", "not in": "in", "ne": "eq"}
PLAIN_VALUE = "<plain>"  # of a member of an enum that is also a str or an int
SINGLETONS = (DType, Class, Function)


def compare(run: Machine, name: str, left: Value, right: Value) -> Value:
    if name not in ("is", "is not", "in", "not in"):
        if isinstance(left, Tensor) or isinstance(right, Tensor):
            if left is not None and right is not None:
                return tensor_op(run, name, left, right)
        for value, other, reflected in ((left, right, False), (right, left, True)):
            if isinstance(value, Modelled):
                return value.operate(run, name, other, reflected)
        if isinstance(left, Poly) or isinstance(right, Poly):
            token_counts.note_match(run, left, right, is_exact=name in ("eq", "ne"))
        if not isinstance(left, Poly) or not isinstance(right, Poly):
            left, right = unknowns.compared_sizes(run, left, right)
        if isinstance(left, str | None) or isinstance(right, str | None):
            settings.check_operands(run, name, left, right)
    outcomes = {_compare(run, name, a, b) for a in options_of(left) for b in options_of(right)}
    if len(outcomes) == 1 and None not in outcomes:
        run.relied |= assumptions_of(left, right)
        return outcomes.pop()
    cells.note_test(run, left, right)
    run.doubts += is_measured(left) or is_measured(right)
    run.doubts += isinstance(left, (DType, Device)) and not isinstance(right, (DType, Device))
    if isinstance(left, Failed) or isinstance(right, Failed):
        return FAILED
    # Comparing values that may be tensors or arrays may give one.
    may_be_array = any(
        isinstance(v, (Unknown, OneOf)) and kind_of(v) is None for v in (left, right)
    )
    return UNKNOWN if may_be_array and name not in ("is", "is not", "in", "not in") else SOME_BOOL


def _compare(run: Machine, name: str, left: Value, right: Value) -> bool | None:
    if name in NEGATED:
        outcome = _compare(run, NEGATED[name], left, right)
        return None if outcome is None else not outcome
    if name == "is":
        return _identical(left, right)
    if name == "in":
        return _contains(run, right, left)
    if name == "eq":
        return equals(left, right)
    if name in ("gt", "le"):
        left, right = right, left
    outcome = None
    if isinstance(left, (int, Poly)) and isinstance(right, (int, Poly)):
        outcome = less(left, right)
    elif isinstance(left, (int, float)) and isinstance(right, (int, float)):
        outcome = left < right
    return outcome if outcome is None or name in ("lt", "gt") else not outcome


def _is_open(value: Value) -> bool:
    """It could be any object at all."""
    return isinstance(value, External) or (isinstance(value, Unknown) and not value.kind)


def _identical(left: Value, right: Value) -> bool | None:
    if isinstance(left, External) and isinstance(right, External):
        return left.name == right.name or None
    other = right if left is None else left if right is None else None
    if isinstance(other, External):
        return False if other.name in PRESENT_MODULES else None
    if _is_open(left) or _is_open(right):
        return None
    if left is None or right is None:
        return left is right
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return None
    if isinstance(left, Builtin) and isinstance(right, Builtin):
        return left.name == right.name
    if isinstance(left, Instance) and isinstance(right, Instance):
        if left.cls.inherits("enum.Enum"):
            return equals(left, right)
    if isinstance(left, (bool, *SINGLETONS)) or isinstance(right, (bool, *SINGLETONS)):
        return left is right
    return True if left is right and not isinstance(left, Poly) else None


def equals(left: Value, right: Value, depth: int = 0) -> bool | None:
    if isinstance(left, Instance) and isinstance(right, (str, int)):
        left = left.vars.get(PLAIN_VALUE, left)
    elif isinstance(right, Instance) and isinstance(left, (str, int)):
        right = right.vars.get(PLAIN_VALUE, right)
    if isinstance(left, (int, Poly)) and isinstance(right, (int, Poly)):
        gap: Dim = left - right
        if (number := constant(gap)) is not None:
            return number == 0
        return False if less(left, right) or less(right, left) else None
    if isinstance(left, Poly) or isinstance(right, Poly):
        other = right if isinstance(left, Poly) else left
        return False if other is None or isinstance(other, str) else None
    first, second = items_of(left), items_of(right)
    if isinstance(first, tuple) and isinstance(second, tuple):
        if len(first) != len(second):
            return False
        if depth > MAX_DEPTH:
            return None
        pairs = {(id(a), id(b)): (a, b) for a, b in zip(first, second, strict=True)}
        outcomes = {equals(a, b, depth + 1) for a, b in pairs.values()}
        if isinstance(left, List) != isinstance(right, List):
            return False
        return False if False in outcomes else None if None in outcomes else True
    if isinstance(left, Device) and isinstance(right, Device):
        return None if SOME_GPU in (left, right) and left.type == right.type else left == right
    if SOME_GPU in (left, right):
        return False if "cpu" in (left, right) else None
    if (
        isinstance(left, Instance)
        and isinstance(right, Instance)
        and left.cls.inherits("enum.Enum")
    ):
        return left is right
    settled = (int, float, str, bytes, type(None), Device, *SINGLETONS)
    if isinstance(left, settled) and isinstance(right, settled):
        return left == right
    if isinstance(left, (Builtin, External)) or isinstance(right, (Builtin, External)):
        return _identical(left, right) if type(left) is type(right) else None
    if (first is None) != (second is None) and isinstance(
        left if first is None else right, settled
    ):
        return False
    return _identical(left, right) if left is None or right is None else None


def _contains(run: Machine, container: Value, value: Value) -> bool | None:
    if isinstance(container, str):
        return value in container if isinstance(value, str) else None
    if isinstance(container, Modelled):
        if container.surely_holds(run, value):
            return True
        container = subscripts.as_dict(run, container)
    if isinstance(container, Modelled):
        container = subscripts.as_dict(run, container)
    if isinstance(container, Dict):
        if not subscripts.is_key(value):
            return None
        subscripts.find_entry(run, container, value)
        entries = container.entries
        return value in entries.known or (False if entries.others is MISSING else None)
    if isinstance(container, Instance) and container.cls.find("__contains__") is not MISSING:
        return truth(run, run.call_method(container, "__contains__", value))
    items = items_of(container)
    if isinstance(container, sequences.Set) and isinstance(container.members, frozenset):
        items = tuple(container.members)
    elif isinstance(container, Class) and isinstance(value, Instance) and value.cls is container:
        return True
    elif isinstance(container, sequences.Cursor):
        items = container.items
    if not isinstance(items, tuple):
        return None
    outcomes = {equals(value, item) for item in items}
    return True if True in outcomes else None if None in outcomes else False


def truth(run: Machine, value: Value) -> bool | None:
    if value is None or isinstance(value, (int, float, str, bytes, tuple)):
        return bool(value)
    if isinstance(value, External):
        return value.name in PRESENT_MODULES or None
    cells.note_test(run, value if isinstance(value, (Unknown, Poly)) else None)
    if isinstance(value, (Unknown, Tensor)):
        return None
    if isinstance(value, Poly):
        outcome = equals(value, 0)
        run.doubts += outcome is None and role_of(value) == "batch"
        return None if outcome is None else not outcome
    items = items_of(value)
    if items is not None:
        return truth(run, count_of(items))
    if isinstance(value, Dict):
        return bool(value.entries.known) or (False if value.entries.others is MISSING else None)
    if isinstance(value, Modelled):
        return value.truth(run)
    if isinstance(value, OneOf):
        outcomes = {truth(run, option) for option in value.options}
        return outcomes.pop() if len(outcomes) == 1 else None
    if isinstance(value, Instance):
        for special in ("__bool__", "__len__"):
            if value.cls.find(special) is not MISSING:
                return truth(run, run.call_method(value, special))
        return None if value.cls.opaque else True
    return True
