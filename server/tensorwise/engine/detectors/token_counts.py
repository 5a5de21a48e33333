"""Notices that a program tells texts apart by how many tokens they have."""

from __future__ import annotations

from tensorwise.model.facts.text_data import LengthMatched
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.tokens import Bounded, TokenCount
from tensorwise.model.values.unknown import Value


def note_match(run: Machine, *values: Value, is_exact: bool = True) -> None:
    """Of a key, or the sides of a comparison. A bound is enough for texts that were cut."""
    for part in (part for it in values if isinstance(it, Poly) for part in it.symbols):
        if isinstance(part, TokenCount) or (isinstance(part, Bounded) and part.part == "length"):
            if (is_exact or "truncation" in getattr(part.site, "kwargs", ())) and 0 not in values:
                run.record(LengthMatched())
