"""Iterating, measuring and combining sequences."""

from __future__ import annotations

from tensorwise.engine.detectors import cells
from tensorwise.engine.flow import trials
from tensorwise.engine.flow.control import for_each_option
from tensorwise.engine.installed import constants
from tensorwise.engine.registry import lookup
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import (
    MAX_ITEMS,
    Dict,
    Items,
    List,
    Many,
    count_of,
    items_of,
)
from tensorwise.model.values.dims import Dim, Named, as_dim, symbol, traced
from tensorwise.model.values.joins import element_of, join, join_all, join_items
from tensorwise.model.values.objects import Class, Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import EVEN_TEXT
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    SOME_FLOAT,
    SOME_STR,
    UNKNOWN,
    Failed,
    OneOf,
    Value,
    unknown_like,
)

MAX_UNBOUND = 8  # a tensor with more rows is iterated as one general row


class Cursor(Modelled):
    """An iterator over items that have been worked out already."""

    is_sequence = True
    is_truthy = True

    def __init__(self, items: Items) -> None:
        self.items = items

    def iterate(self, run: Machine) -> Items:
        return self.items

    def advance(self, run: Machine) -> Value:
        """MISSING when it is exhausted."""
        if isinstance(self.items, Many):
            item = element_of(self.items)
            # What the program does to one batch is not done to the next.
            return run.call(lookup("copy.deepcopy"), item) if self.items.from_loader else item
        if not self.items:
            return MISSING
        first = self.items[0]
        run.heap.set(self, "items", self.items[1:])
        return first

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Cursor)
        return Cursor(join_items(self.items, other.items))

    def held(self) -> tuple[Value, ...]:
        return (self.items,)


class Set(Modelled):
    """Its order is never known. `members` is None unless they are all known constants."""

    type_names = ("builtins.set",)
    size: Value = None  # where the members are not known, but their number is

    def __init__(self, members: frozenset[Value] | None, element: Value) -> None:
        self.members: Value = members
        self.element = element

    def iterate(self, run: Machine) -> Items:
        return Many(self.element, self.length(run))

    def length(self, run: Machine) -> Dim:
        if isinstance(self.members, frozenset):
            return len(self.members)
        return self.size if isinstance(self.size, int) else symbol(minimum=0)

    def truth(self, run: Machine) -> bool | None:
        return bool(self.members) if isinstance(self.members, frozenset) else None

    def operate(self, run: Machine, operator: str, other: Value, reflected: bool) -> Value:
        if not isinstance(other, Set) or operator not in ("or", "and", "sub"):
            return UNKNOWN
        left, right = (other.members, self.members) if reflected else (self.members, other.members)
        if not isinstance(left, frozenset) or not isinstance(right, frozenset):
            return Set(None, join(self.element, other.element))
        return make_set(tuple(getattr(left, f"__{operator}__")(right)))

    def attribute(self, run: Machine, name: str) -> Value:
        # Whatever the method is, it may change the set.
        run.heap.set(self, "members", None)
        run.heap.set(self, "size", None)
        run.heap.set(self, "element", UNKNOWN)
        return UNKNOWN


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return value is None or isinstance(value, (int, float, str, bytes))


def is_vast(items: tuple[Value, ...]) -> bool:
    """Tuples that share their parts can double at each step, and are walked in many places."""
    parts = list(items)
    for part in parts:
        if isinstance(part, tuple):
            parts += part
            if len(parts) > 4 * MAX_ITEMS:
                return True
    return False


def make_set(items: Items) -> Set:
    known = isinstance(items, tuple) and all(isinstance(i, Class) or is_constant(i) for i in items)
    result = Set(
        frozenset(items) if known and isinstance(items, tuple) else None, element_of(items)
    )
    result.size = cells.count_distinct(items)
    return result


def concatenate(left: Items, right: Items) -> Items:
    if isinstance(left, tuple) and isinstance(right, tuple):
        if len(left) + len(right) <= MAX_ITEMS:
            return (*left, *right)
    elif left == ():
        return right
    elements = [(side.element,) if isinstance(side, Many) else side for side in (left, right)]
    return Many(join_all((*elements[0], *elements[1])), count_of(left) + count_of(right))


def append(run: Machine, target: List, value: Value) -> None:
    run.heap.set(target, "items", concatenate(target.items, (value,)))


def iterate(run: Machine, value: Value) -> Items:
    items = items_of(value)
    if isinstance(items, Many) and items.element is SOME_FLOAT and run.frame.outside:
        if isinstance(items.length, int) and items.length <= constants.MAX_NUMBERS:
            return (SOME_FLOAT,) * items.length  # a rate for each block
    if items is not None:
        return items
    if isinstance(value, Modelled):
        return value.iterate(run)
    if isinstance(value, Dict):
        entries = value.entries
        return tuple(entries.known) if entries.others is MISSING else Many()
    if isinstance(value, Tensor):
        rows = value.shape[0] if value.shape else None
        if isinstance(rows, int) and (rows <= MAX_UNBOUND or constants.numbers_in(run, value)):
            return tuple(run.item(value, row) for row in range(rows))
        return Many(run.item(value, symbol(minimum=0)), rows)
    if isinstance(value, str):
        return tuple(value) if len(value) <= MAX_ITEMS else Many(SOME_STR, len(value))
    if isinstance(value, Instance):
        return _iterate_instance(run, value)
    if isinstance(value, Class) and value.inherits("enum.Enum"):
        members = (it for it in value.vars.values() if isinstance(it, Instance) and it.cls is value)
        return tuple(dict.fromkeys(members))
    if isinstance(value, OneOf):
        joined = items_of(for_each_option(run, value, lambda option: iterate(run, option)))
        return Many() if joined is None else joined
    if isinstance(value, Named):
        value.is_iterated = True
    if value is SOME_STR or value is EVEN_TEXT:
        return Many(SOME_STR)
    return Many(value if isinstance(value, Failed) else unknown_like(value))


def _iterate_instance(run: Machine, value: Instance) -> Items:
    if value.cls.find("__iter__") is not MISSING:
        iterator = run.call_method(value, "__iter__")
        if not isinstance(iterator, Instance):
            return iterate(run, iterator)
        return Many(run.call_method(iterator, "__next__"))
    if value.cls.find("__getitem__") is not MISSING and not value.cls.opaque:
        element = run.item(value, symbol(minimum=0))
        trials.with_each_kind(run, lambda entry: run.item(value, symbol(minimum=0)))
        return Many(element, length(run, value))
    return Many()


def length(run: Machine, value: Value) -> Dim:
    items = items_of(value)
    if items is not None:
        return count_of(items)
    if isinstance(value, Tensor) and value.shape:
        size = value.shape[0]
        return traced(size, run.site, measured=True) if isinstance(size, int) else size
    if isinstance(value, (str, bytes)):
        return len(value)
    if isinstance(value, Dict) and value.entries.others is MISSING:
        return len(value.entries.known)
    if isinstance(value, Modelled):
        return value.length(run)
    if isinstance(value, Instance) and value.cls.find("__len__") is not MISSING:
        return as_dim(run.call_method(value, "__len__"))
    if isinstance(value, OneOf):
        return as_dim(for_each_option(run, value, lambda option: length(run, option)))
    return symbol(minimum=0)


def unpack(run: Machine, value: Value, count: int, star: int | None) -> tuple[Value, ...]:
    """The values for `count` targets, of which the one at `star` takes what is left over."""
    items = iterate(run, value)
    if isinstance(items, tuple):
        if star is None and len(items) == count:
            return items
        if star is not None and len(items) >= count - 1:
            end = len(items) - (count - 1 - star)
            return (*items[:star], List(items[star:end]), *items[end:])
        return (FAILED,) * count
    element = element_of(items)
    if run.seeded and isinstance(element, tuple) and not isinstance(items.length, int):
        element = UNKNOWN  # the code expects a fixed structure, and so other arguments than ours
    rest = List(Many(element, items.length - (count - 1)))
    return tuple(rest if position == star else element for position in range(count))


def weakly_updated(items: Items, value: Value) -> Items:
    """After `value` has replaced an item at an unknown position."""
    if isinstance(items, Many):
        return Many(join(items.element, value), items.length)
    return Many(join(element_of(items), value), len(items))
