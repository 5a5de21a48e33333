"""The containers and running totals that hold graphs. The server sees which of them grow."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import TypedDict, Union

from .graphs import Node, Visit
from .halting import editors_path
from .isolation import attribute
from .memory_paths import plain_key, spell_path
from .memory_tensors import count_terms, shape_of
from .memory_walk import Place, class_names

_MOST_KEEPERS = 50
_MOST_FIELDS = 8
_MOST_STEPS = 20_000
# A deque no longer than this is a window, and soon stops growing.
_LONGEST_WINDOW = 100

Key = Union[str, int, None]


class Step(TypedDict):
    form: str
    key: Key


class Field(TypedDict):
    """Where in a container's item there is a tensor with a graph."""

    keys: list[Key]
    suffix: str  # as the program would write it after the item: `.logits`, `[0]`
    scalar: bool
    dtype: str


class Keeper(TypedDict):
    path: str
    file: str
    function: str | None
    steps: list[Step]
    owner: list[str]  # the classes of the object whose attribute it is
    total: bool  # a tensor, and not a container
    graphs: int  # items that hold one, or terms of the total
    fields: list[Field]
    size: int  # the bytes that it keeps alive


class _Tally:
    def __init__(self) -> None:
        self.items: set[Place | str] = set()
        self.terms = 0
        self.fields: dict[tuple[Key, ...], Field] = {}
        self.size = 0


class Keepers:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._tallies: dict[Place, _Tally] = defaultdict(_Tally)
        self._holding: set[int] = set()  # the ids of what has a graph somewhere inside

    def add(self, place: Place, node: Node) -> None:
        """A tensor with a graph."""
        if not place.scope.users:
            return
        route = place.route()
        scalar = shape_of(place.value) == ()
        dtype = str(attribute(place.value, "dtype")).rpartition(".")[2] if scalar else ""
        self._holding.update(id(above.value) for above in route[:-1])
        for depth, above in enumerate(route[:-1]):
            if above.role == "container" and not _is_window(above.value):
                tally = self._tallies[above]
                item = route[depth + 1]  # A model's output has each as a key and an attribute.
                tally.items.add(item.key if type(item.key) is str else item)
                keys = tuple(plain_key(step.key) for step in route[depth + 2 :])
                if keys in tally.fields or len(tally.fields) < _MOST_FIELDS:
                    suffix = "".join(map(_suffix, route[depth + 2 :]))
                    field = Field(keys=list(keys), suffix=suffix, scalar=scalar, dtype=dtype)
                    tally.fields.setdefault(keys, field)["scalar"] &= scalar
        if type(place.key) is str:
            terms = count_terms(node, self._visit, _MOST_STEPS)
            if terms:
                tally = self._tallies[place]
                field = Field(keys=[], suffix="", scalar=scalar, dtype=dtype)
                tally.terms, tally.fields = terms, {(): field}

    def add_shared(self, items: Iterable[Place]) -> None:
        """The newest of a list's records is mostly in a variable too, and was counted there."""
        for item in items:
            if item.parent in self._tallies and id(item.value) in self._holding:
                self._tallies[item.parent].items.add(item.key if type(item.key) is str else item)

    def report(self, held: Iterable[tuple[Place, int]]) -> list[Keeper]:
        for place, size in held if self._tallies else ():
            for step in place.route():
                if step in self._tallies:
                    self._tallies[step].size += size
        ranked = sorted(self._tallies.items(), key=lambda it: -(it[1].terms or len(it[1].items)))
        return [_keeper(*entry) for entry in ranked[:_MOST_KEEPERS]]


def _suffix(step: Place) -> str:
    return f".{step.key}" if step.form == "attribute" else f"[{plain_key(step.key)!r}]"


def _is_window(container: object) -> bool:
    longest = container.maxlen if type(container) is deque else None
    return longest is not None and longest <= _LONGEST_WINDOW


def _keeper(place: Place, tally: _Tally) -> Keeper:
    route = place.route()
    owners = [step.parent for step in route if step.form == "attribute" and step.parent]
    return Keeper(
        path=spell_path(place, {}),
        file=editors_path(place.scope.file),
        function=place.scope.function,
        steps=[Step(form=step.form, key=plain_key(step.key)) for step in route],
        owner=class_names(owners[-1].value) if owners else [],
        total=tally.terms > 0,
        graphs=tally.terms or len(tally.items),
        fields=list(tally.fields.values()),
        size=tally.size,
    )
