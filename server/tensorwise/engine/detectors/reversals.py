"""Notices a reversed view of an array, which cannot become a tensor."""

from __future__ import annotations

from tensorwise.model.facts.images import ReversedArray
from tensorwise.model.machine import Machine
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.unknown import Value


def is_reversing(index: Value) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(it, slice) and isinstance(it.step, int) and it.step < 0 for it in parts)


def reject(run: Machine, data: Value, op: str) -> bool:
    """Records the fault. True if the result is lost."""
    site = getattr(data, "reversal", None) if isinstance(data, Modelled) else None
    return site is not None and run.blame(ReversedArray(data, site), op) and not run.undecided
