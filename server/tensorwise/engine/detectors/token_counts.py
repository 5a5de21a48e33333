"""Notices that a program tells texts apart by how many tokens they have."""

from __future__ import annotations

from tensorwise.model.facts.text_data import LengthMatched
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.tokens import TokenCount
from tensorwise.model.values.unknown import Value


def note_match(run: Machine, *values: Value) -> None:
    """Of the sides of `==`, or a key. A test for empty texts leaves the others as they are."""
    parts = (part for it in values if isinstance(it, Poly) for part in it.symbols)
    if any(isinstance(part, TokenCount) for part in parts) and 0 not in values:
        run.record(LengthMatched())
