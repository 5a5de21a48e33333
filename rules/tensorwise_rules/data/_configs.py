"""What the rules about configs share."""

from __future__ import annotations

from collections.abc import Collection

from tensorwise.base.nearest import misspelt
from tensorwise.base.results import Related
from tensorwise.project.readers.documents import INLINE, Setting
from tensorwise_rules.queries.operands import note

LIKENESS = 0.6


def note_in_file(place: Setting | None, message: str) -> list[Related]:
    return note(place, message) if place and place.file.path != INLINE else []


def likely(key: str, others: Collection[str]) -> str | None:
    return misspelt(key, [it for it in others if not it.startswith("<")], LIKENESS)


def suggestion(meant: str | None) -> str:
    return f"; did you mean `{meant}`?" if meant else ""
