"""Code that runs once for each sample of a dataset, and so meets every one of them."""

from __future__ import annotations

from collections.abc import Sequence

from tensorwise.model.facts.core import Call
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.tokens import Bounded
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site

PER_SAMPLE = ("__getitem__", "__iter__")


def makes_sample(run: Machine) -> Call | None:
    """The call under way that does."""
    call = run.call_stack
    while call is not None and getattr(call.callee, "name", "") not in PER_SAMPLE:
        if call.caller in run.mappers:
            break
        call = call.caller
    return call


def is_sample_index(run: Machine, index: Value) -> bool:
    """It is the one that `__getitem__` was given, so that each item has its turn."""
    call = makes_sample(run) if isinstance(index, Poly) else None
    return call is not None and any(isinstance(it, Poly) and it == index for it in call.args)


def ranged(element: Value, items: Sequence[Value], site: Site | None) -> Value:
    """`element` describes `items`. Its integers get to know their least and greatest."""
    if isinstance(element, Poly):
        numbers = [item for item in items if isinstance(item, int)]
        is_known = len(numbers) == len(items) and min(numbers) >= 0
        return Bounded((min(numbers), max(numbers)), site, False).dim if is_known else element
    rows = [item for item in items if type(item) is tuple]
    if type(element) is tuple and len(rows) == len(items):
        return tuple(map(ranged, element, zip(*rows, strict=True), [site] * len(element)))
    return element
