"""Shows rules the heap as it was when a fact was recorded.

Winding the writes back costs less than copying what each fact might lead to: a tensor's inputs,
the layers of a model, the items of a list, the variables in scope. Objects keep their identity.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ABSENT = object()


class Seen:
    def __init__(self) -> None:
        self._writes: list[tuple[dict[str, Any], str, object]] = []  # each with the old value
        self._undone: list[object] = []  # what the writes that are wound back had put there

    @property
    def moment(self) -> int:
        return len(self._writes) - len(self._undone)

    def note(self, store: dict[str, Any], key: str) -> None:
        """Before `store[key]` is written or removed."""
        self._writes.append((store, key, store.get(key, _ABSENT)))

    def writes(self) -> Iterator[tuple[int, tuple[dict[str, Any], str, object]]]:
        return enumerate(self._writes)

    def go_to(self, moment: int) -> None:
        writes, undone = self._writes, self._undone
        now = len(writes) - len(undone)
        if moment < now:
            for store, key, value in reversed(writes[moment:now]):
                undone.append(store.get(key, _ABSENT))
                if value is _ABSENT:
                    store.pop(key, None)
                else:
                    store[key] = value
        elif moment > now:
            for store, key, _ in writes[now:moment]:
                if (value := undone.pop()) is _ABSENT:
                    store.pop(key, None)
                else:
                    store[key] = value

    @contextmanager
    def at(self, moment: int | None) -> Iterator[None]:
        """None is the end of the run."""
        before = self.moment
        self.go_to(len(self._writes) if moment is None else moment)
        try:
            yield
        finally:
            self.go_to(before)
