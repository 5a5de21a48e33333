"""Lists, dicts and sequences of unknown length. A tuple of known length is a Python tuple."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import TypeAlias

from tensorwise.model.values.dims import Dim, Named, symbol
from tensorwise.model.values.heap import Mutable, tick
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value

MAX_ITEMS = 4096  # longer sequences are summarised as `Many`


def _mark_summary(value: Value) -> None:
    for member in value if isinstance(value, tuple) else (value,):
        if (isinstance(member, Tensor) and member.shape is None) or isinstance(member, Dict):
            member.is_summary = True


class Many:
    """A sequence that is not spelled out: `element` describes each of its `length` items."""

    __slots__ = ("element", "from_loader", "length")

    def __init__(
        self, element: Value = UNKNOWN, length: Dim | None = None, from_loader: bool = False
    ) -> None:
        self.element = element
        if not from_loader:
            _mark_summary(element)
        self.from_loader = from_loader
        if length is None or (isinstance(length, int) and length > sys.maxsize):
            length = symbol(minimum=0)
        self.length: Dim = length


Items: TypeAlias = tuple[Value, ...] | Many


class StateKey(str):
    """A key of a state dict: a loop that renames them has to see each."""


class Counted(tuple[Value, ...]):
    """The numbers of a `range`: a loop over them may treat them all alike."""


class Size(tuple[Value, ...]):
    """`torch.Size`."""


class Record(tuple[Value, ...]):
    """A named tuple, such as the result of `torch.max(x, 1)`."""

    fields: tuple[str, ...] = ()
    cls: Value = None  # the user's NamedTuple class, if any
    kind = ""  # a library's class that is known to have no other fields

    def holding(self, items: Iterable[Value]) -> Record:
        """One of the same class and fields."""
        result = Record(items)
        vars(result).update(vars(self))
        return result


def record(kind: str = "", /, **members: Value) -> Record:
    result = Record(members.values())
    result.fields, result.kind = tuple(members), kind
    return result


class List(Mutable):
    shrinks = False  # items are removed somewhere, so it does not grow for ever
    bounded = False  # a deque with a `maxlen`

    def __init__(self, items: Items | list[Value] = ()) -> None:
        self.born = tick()
        self.items: Items = tuple(items) if isinstance(items, list) else items


class ListConfig(List):
    """OmegaConf's, which is not a `list`."""


class Entries:
    """A dict's contents at one moment."""

    __slots__ = ("known", "others")

    def __init__(self, known: dict[Value, Value], others: Value = MISSING) -> None:
        self.known = known
        self.others = others  # what any further key may hold; MISSING if there is none
        _mark_summary(others)

    @property
    def named(self) -> dict[str, Value]:
        return {str(key): value for key, value in self.known.items()}


class Dict(Mutable):
    default_factory: Value = None
    keyed: Value = None  # a `Keyed`, if a library has settled its keys
    is_summary = False  # stands for each member of a container
    rest: Named | None = None  # the unknown mapping that it was filled from

    def __init__(self, known: dict[Value, Value] | None = None, others: Value = MISSING) -> None:
        self.born = tick()
        self.entries = Entries(known or {}, others)

    def mapped(self, change: Callable[[Value], Value]) -> Dict:
        """A new dict, in which the value of each known key is changed."""
        known = {key: change(value) for key, value in self.entries.known.items()}
        result = Dict(known, self.entries.others)
        result.premises = self.premises
        return result


def items_of(value: Value) -> Items | None:
    """The contents of a list or tuple."""
    if isinstance(value, List):
        return value.items
    return value if isinstance(value, (tuple, Many)) else None


def sure_items(value: Value) -> tuple[Value, ...]:
    """Of a list or a tuple that is spelled out."""
    if not isinstance(items := items_of(value), tuple):
        raise NotKnown
    return items


def sure_entries(value: Value) -> Entries:
    """Of a dict that is spelled out."""
    if not isinstance(value, Dict) or value.entries.others is not MISSING:
        raise NotKnown
    return value.entries


def strings_in(value: Value) -> tuple[str, ...] | None:
    items = items_of(value)
    if isinstance(items, tuple) and all(isinstance(item, str) for item in items):
        return tuple(map(str, items))
    return None


def count_of(items: Items) -> Dim:
    return items.length if isinstance(items, Many) else len(items)


def map_items(change: Callable[[Value], Value], items: Items) -> Items:
    if isinstance(items, Many):
        return Many(change(items.element), items.length)
    return tuple(map(change, items))


def map_members(change: Callable[[Value], Value], value: Value) -> Value:
    """A new container, in which all that `value` holds is changed. Any other value as it is."""
    if isinstance(value, Dict):
        known = {key: change(member) for key, member in value.entries.known.items()}
        return Dict(known, change(value.entries.others))
    if isinstance(value, List):
        return List(map_items(change, value.items))
    if isinstance(value, Record):
        return value.holding(map(change, value))
    if isinstance(value, tuple):
        return type(value)(map(change, value))
    return map_items(change, value) if isinstance(value, Many) else value


def members_of(value: Value) -> Iterable[Value]:
    """What a container holds directly; nothing for other values."""
    if isinstance(value, Dict):
        return (*value.entries.known.values(), value.entries.others)
    items = items_of(value)
    return (items.element,) if isinstance(items, Many) else items or ()
