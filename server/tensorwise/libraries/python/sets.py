"""The methods of sets whose members are all known."""

from __future__ import annotations

from tensorwise.engine.language.sequences import Set, make_set
from tensorwise.engine.registry import method
from tensorwise.model.machine import Machine
from tensorwise.model.values.unknown import SOME_BOOL, UNKNOWN, Value


def _as_set(run: Machine, value: Value) -> Set:
    return value if isinstance(value, Set) else make_set(run.iterate(value))


def _become(run: Machine, target: Set, value: Value) -> None:
    run.heap.set(target, "members", value.members if isinstance(value, Set) else None)
    run.heap.set(target, "element", value.element if isinstance(value, Set) else UNKNOWN)


def _declare(operator: str, computing: str, updating: str, for_one: str) -> None:
    @method(Set, computing)
    def compute(run: Machine, self: Set, other: Value) -> Value:
        return self.operate(run, operator, _as_set(run, other), False)

    @method(Set, updating)
    def update(run: Machine, self: Set, *others: Value) -> None:
        for other in others:
            _become(run, self, compute(run, self, other))

    method(Set, for_one)(lambda run, self, member: update(run, self, (member,)))


_declare("or", "union", "update", "add")
_declare("sub", "difference", "difference_update", "remove discard")
_declare("and", "intersection", "intersection_update", "")


@method(Set, "issubset issuperset isdisjoint")
def _test(called: str, run: Machine, self: Set, other: Value) -> Value:
    mine, theirs = self.members, _as_set(run, other).members
    is_known = isinstance(mine, frozenset) and isinstance(theirs, frozenset)
    return getattr(mine, called)(theirs) if is_known else SOME_BOOL
