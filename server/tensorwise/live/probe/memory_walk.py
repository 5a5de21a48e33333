"""Finds the tensors under a set of variables, without running any of the program's code."""

from __future__ import annotations

import functools
import gc
import time
import types
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import Any, NamedTuple

from .containers import CONTAINERS
from .frames import is_users
from .instances import PLAIN, bases_of, closure_of, dictionary_of, name_of, slots_of, table_of
from .isolation import MODULE_TABLES, loaded_torch
from .memory_scopes import Scope
from .module_summary import entries_of

DEEPEST = 40
# A container gives this many items, and a scope this many turns, before the others have theirs.
_ITEMS_A_TURN = 256
_TURNS_A_SCOPE = 2000
# Token ids and file names come by the million. So a long container is given up after this much
# work without a new tensor, once all of them together have had the second amount.
_LONG, _WORK_IN_VAIN, _FREE_WORK = 64, 500, 1000
_ITEMS_AT_AN_END = 4
# A busy machine gets this many times as long by the clock.
_PATIENCE = 4
_work_time = getattr(time, "thread_time", time.process_time)

_BARE = {id(cls) for cls in (*CONTAINERS, OrderedDict)}
# What these hold has no name, but the garbage collector can list it.
_NAMELESS: tuple[type, ...] = (
    types.GeneratorType,
    types.CoroutineType,
    types.FrameType,
    types.TracebackType,
    types.MethodType,
    types.CellType,
    BaseException,
    enumerate,
    functools.partial,
    type(functools.lru_cache(len)),
    type(iter([])),
)

# How it is reached ("name", "attribute", "item", "captured", "inside"), by which key, and what.
Child = tuple[str, Any, Any]


class Layout(NamedTuple):
    """How to read the instances of one class."""

    role: str  # "tensor", "module", "optimizer", "container" or "object"
    container: Any
    dictionary: Any
    slots: list[tuple[str, Any]]


class Place:
    """A value, and the way to it from a variable."""

    __slots__ = ("depth", "form", "in_vain", "key", "parent", "role", "scope", "value", "within")

    def __init__(self, scope: Scope, parent: Place | None, child: Child, role: str) -> None:
        self.scope, self.parent, self.role = scope, parent, role
        self.form, self.key, self.value = child
        self.depth: int = parent.depth + 1 if parent else 0
        self.within: tuple[Place, ...] = parent.within if parent else ()  # the long containers
        self.in_vain = 0  # the work under it since its last new tensor

    def route(self) -> list[Place]:
        """From the variable to here."""
        places = [self]
        while places[-1].parent is not None:
            places.append(places[-1].parent)
        return places[::-1]


Pending = tuple[Scope, "Place | None", Iterator[list[Child]]]


class Walk:
    """Breadth first. A tensor is given once for each way to it; anything else is opened once."""

    def __init__(self, scopes: list[Scope]) -> None:
        self.complete = True
        self.met_again: list[Place] = []  # A container's items that were opened elsewhere.
        self.sampled: dict[Place, None] = {}  # The long containers that were given up.
        self._work = 0
        self._deadlines = (0.0, 0.0)
        self._scopes = scopes
        modules = [scope.names for scope in scopes if scope.function is None]
        titles = (names.get("__name__") for names in modules)
        self._users_modules = {title for title in titles if type(title) is str}
        self._seen: dict[int, object] = {id(names): names for names in modules}
        self._layouts: dict[int, Layout] = {}

    def allow(self, seconds: float) -> None:
        self._deadlines = (_work_time() + seconds, time.monotonic() + _PATIENCE * seconds)

    def out_of_time(self) -> bool:
        work, clock = self._deadlines
        late = time.monotonic() > clock or _work_time() > work
        self.complete &= not late
        return late

    def named_tensors(self) -> Iterator[Place]:
        postponed: deque[Pending] = deque()
        for scope in self._scopes:
            names = [("name", *it) for it in list(scope.names.items()) if _is_variable(it[0])]
            queue: deque[Pending] = deque([(scope, None, iter([names]))])
            yield from self._drain(queue, _TURNS_A_SCOPE)
            postponed += queue
        yield from self._drain(postponed)

    def tensors_under(self, parent: Place, children: Iterable[Child]) -> Iterator[Place]:
        return self._drain(deque([(parent.scope, parent, iter([list(children)]))]))

    def _drain(self, queue: deque[Pending], turns: float = float("inf")) -> Iterator[Place]:
        while queue and turns > 0 and not self.out_of_time():
            turns -= 1
            scope, parent, batches = pending = queue.popleft()
            within = parent.within if parent else ()
            if within and self._gives_up(within):
                continue
            try:
                children = next(batches, None)
            except RuntimeError:  # A thread that still runs has changed the container.
                self.complete = False
                continue
            if children is not None:
                work = 1 + len(children) // 2 if children else 8  # A batch of numbers gives none.
                self._work += work * bool(within)
                for container in within:
                    container.in_vain += work
                yield from self._visit(scope, parent, children, queue)
                queue.append(pending)

    def _gives_up(self, within: tuple[Place, ...]) -> bool:
        for container in within if self._work > _FREE_WORK else ():
            if container.in_vain > _WORK_IN_VAIN:
                self.sampled[container] = None
                return True
        return False

    def _visit(
        self, scope: Scope, parent: Place | None, children: list[Child], queue: deque[Pending]
    ) -> Iterator[Place]:
        for child in children:
            value = child[2]
            if id(type(value)) in PLAIN:
                continue
            layout = self._layout(type(value))
            if id(type(value)) in _BARE and not value:
                continue
            place = Place(scope, parent, child, layout.role)
            if layout.role == "tensor":
                for container in () if id(value) in self._seen else place.within:
                    container.in_vain = 0
                yield place
            if id(value) in self._seen:
                if parent and parent.role == "container" and layout.role in ("container", "object"):
                    self.met_again.append(place)
                continue
            if place.depth > DEEPEST:
                self.complete = False
                continue
            self._seen[id(value)] = value
            if layout.container and layout.container.__len__(value) > _LONG:
                place.within += (place,)
            if layout.role != "module":
                if type(value) is not loaded_torch().Tensor or vars(value):
                    queue.append((scope, place, self._batches(value, layout)))
            elif not self.out_of_time():
                # At once, so that a loop's `layer` does not take a part away from `model`.
                yield from self._visit(scope, place, _module_members(value, layout), queue)

    def _batches(self, value: Any, layout: Layout) -> Iterator[list[Child]]:
        if children := list(self._children(value, layout)):
            yield children
        if layout.container:
            yield from _items(value, layout.container)

    def _children(self, value: Any, layout: Layout) -> Iterator[Child]:
        cls = type(value)
        if issubclass(cls, types.ModuleType):
            return
        if issubclass(cls, type):
            members = dict(table_of(value))
            if type(home := members.get("__module__")) is str and home in self._users_modules:
                yield from (("attribute", *it) for it in members.items() if _is_variable(it[0]))
            return
        if cls is types.FunctionType and is_users(value.__code__.co_filename):
            yield from _captured(value)
        if cls is loaded_torch()._C._autograd.SavedTensor:
            yield from (("inside", None, held) for held in packed(value))
        yield from _attributes(value, layout)
        if issubclass(cls, _NAMELESS):
            yield from (("inside", None, held) for held in gc.get_referents(value))

    def _layout(self, cls: type) -> Layout:
        if id(cls) not in self._layouts:
            self._layouts[id(cls)] = _layout_of(cls)
        return self._layouts[id(cls)]


def can_read_saved() -> bool:
    """Older versions give a saved tensor only by unpacking it, which runs hooks."""
    return hasattr(loaded_torch()._C._autograd.SavedTensor, "unpack_hook")


def packed(saved: Any) -> list[object]:
    """What autograd's `SavedTensor` holds. No hook runs, so no checkpoint is recomputed."""
    try:
        data, hook = saved.data, saved.unpack_hook
    except (AttributeError, RuntimeError):
        return []
    # A checkpoint keeps its inputs in the closure of its hook.
    closure = _captured(hook) if type(hook) is types.FunctionType else ()
    return [data, *(held for _, _, held in closure)]


def _captured(function: types.FunctionType) -> Iterator[Child]:
    """The variables of its closure, and its defaults."""
    yield from (("captured", *it) for it in closure_of(function).items())
    yield from (("inside", None, default) for default in function.__defaults__ or ())


def class_names(value: object) -> list[str]:
    return [name_of(base) for base in bases_of(type(value))]


def _is_variable(name: object) -> bool:
    """Not `__builtins__`, nor what the debugger adds."""
    return type(name) is str and not name.startswith("__")


def _layout_of(cls: type) -> Layout:
    torch = loaded_torch()
    container = next((base for base in CONTAINERS if issubclass(cls, base)), None)
    roles = {"tensor": torch.Tensor, "module": torch.nn.Module, "optimizer": torch.optim.Optimizer}
    otherwise = "container" if container else "object"
    role = next((role for role, base in roles.items() if issubclass(cls, base)), otherwise)
    return Layout(role, container, dictionary_of(cls), slots_of(cls))


def _attributes(value: object, layout: Layout) -> Iterator[Child]:
    for name, slot in layout.slots:
        try:
            yield "attribute", name, slot.__get__(value)
        except AttributeError:
            continue
    try:
        attributes = layout.dictionary.__get__(value) if layout.dictionary else None
    except (AttributeError, TypeError):
        return
    if issubclass(type(attributes), dict):
        named = dict.items(attributes)  # type: ignore[arg-type]
        yield from (("attribute", *it) for it in list(named) if type(it[0]) is str)


def _module_members(module: object, layout: Layout) -> list[Child]:
    registered: list[Child] = []
    others: list[Child] = []
    for child in _attributes(module, layout):
        if child[1] in MODULE_TABLES:
            for name, member in list(entries_of(child[2])):
                form = "attribute" if name.isidentifier() else "item"
                registered.append((form, int(name) if name.isdecimal() else name, member))
        else:
            others.append(child)
    return registered + others


def _items(container: Any, base: Any) -> Iterator[list[Child]]:
    """Through the built-in type's methods, since a subclass's own could do anything."""
    members, length, start = base.__iter__(container), base.__len__(container), 0
    values = iter(dict.values(container)) if base is dict else None
    form = "inside" if base in (set, frozenset) else "item"

    def batch(members: Any, values: Any, positions: range) -> list[Child]:
        some = list(islice(members, len(positions)))
        if values is None:
            return [] if _all_plain(some) else [(form, *it) for it in zip(positions, some)]
        held = list(islice(values, len(positions)))
        items = [] if _all_plain(held) else [(form, *it) for it in zip(some, held)]
        return items + ([] if _all_plain(some) else [("inside", None, key) for key in some])

    # A long one starts with a few at each end, so that deep items are searched to their bottom.
    sizes = count(_ITEMS_AT_AN_END, _ITEMS_AT_AN_END) if length > _LONG else [_LONG]
    for size in sizes:
        positions = range(start, min(start + min(size, _ITEMS_A_TURN), length))
        if not positions:
            return
        found = batch(members, values, positions)
        if size == _ITEMS_AT_AN_END and form == "item":
            last = range(length - 1, length - 1 - size, -1)
            if base is dict:
                found += batch(dict.__reversed__(container), reversed(dict.values(container)), last)
            else:
                found += batch((base.__getitem__(container, at) for at in last), None, last)
            length -= size
        start = positions.stop
        yield found


def _all_plain(values: Iterable[object]) -> bool:
    """The loop is in C."""
    return all(map(PLAIN.__contains__, map(id, map(type, values))))
