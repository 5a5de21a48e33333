"""Builtins that make and consume iterables, and `itertools`."""

from __future__ import annotations

import ast
import itertools
from functools import partial

from tensorwise.engine import drawing, labels
from tensorwise.engine.flow import trials
from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.language import sequences, subscripts
from tensorwise.engine.language.comprehensions import collect_alike
from tensorwise.engine.language.sequences import Cursor, concatenate
from tensorwise.engine.registry import METHODS, function
from tensorwise.libraries.torch.modules import Members
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Counted, Items, List, Many, count_of
from tensorwise.model.values.dims import Dim, Poly, as_dim, less, lower_bound, product, symbol
from tensorwise.model.values.joins import element_of, join
from tensorwise.model.values.objects import Function, Instance, Modelled
from tensorwise.model.values.unknown import MISSING, SOME_BOOL, UNKNOWN, Value

MAX_SPELLED_OUT = 1024  # a longer range is summarised


class Range(Modelled):
    is_sequence = True
    type_names = ("builtins.range",)

    def __init__(self, start: Dim, stop: Dim, step: Dim) -> None:
        self.start, self.stop, self.step = start, stop, step

    def length(self, run: Machine) -> Dim:
        span, step = self.stop - self.start, self.step
        if isinstance(step, int) and step < 0:
            span, step = -span, -step
        if step == 0:
            return symbol(minimum=0)
        count = span if step == 1 else (span + step - 1) // step
        return 0 if isinstance(count, int) and count < 0 else count

    def _element(self) -> Poly:
        rising = isinstance(self.step, int) and self.step > 0
        least = lower_bound(self.start) if rising else None
        counter = symbol(minimum=int(least) if least is not None and least >= 0 else None)
        if rising:
            last = self.stop - 1
            exact = isinstance(last - self.start, int)
            counter.symbols[0].maximum = last - (last - self.start) % self.step if exact else last
        return counter

    def iterate(self, run: Machine) -> Items:
        count = self.length(run)
        if isinstance(count, int) and count <= MAX_SPELLED_OUT:
            return Counted(self.start + self.step * position for position in range(count))
        return Many(self._element(), count)

    def item(self, run: Machine, index: Value) -> Value:
        items = self.iterate(run)
        if isinstance(index, slice):
            return subscripts.sliced(items, index)
        return subscripts.pick(items, index)

    def truth(self, run: Machine) -> bool | None:
        return run.truth(self.length(run))


@function("builtins.range")
def _range(run: Machine, first: Value, stop: Value = None, step: Value = 1) -> Value:
    start, stop = (0, first) if stop is None else (first, stop)
    return Range(as_dim(start), as_dim(stop), as_dim(step))


@function("builtins.len")
def _length(run: Machine, obj: Value) -> Value:
    call, length = run.site.node, run.length(obj)
    if run.bindings and isinstance(call, ast.Call) and getattr(call.func, "id", "") == "len":
        run.bindings.name_length(run.frame, call.args[0], length)
    return length


function("builtins.list")(lambda run, iterable=(): List(_plain(run.iterate(iterable))))
function("builtins.tuple")(lambda run, iterable=(): _plain(run.iterate(iterable)))
function("builtins.set builtins.frozenset")(
    lambda run, iterable=(): sequences.make_set(run.iterate(iterable))
)


def _plain(items: Items) -> Items:
    return items if isinstance(items, (Many, Counted)) else tuple(items)


@function("builtins.slice")
def _slice(run: Machine, *bounds: Value) -> Value:
    return slice(*bounds) if 1 <= len(bounds) <= 3 else UNKNOWN


@function("builtins.iter")
def _iter(run: Machine, iterable: Value) -> Value:
    return iterable if isinstance(iterable, Cursor) else Cursor(run.iterate(iterable))


@function("builtins.next")
def next_item(run: Machine, iterator: Value, default: Value = MISSING) -> Value:
    if isinstance(iterator, Instance) or "__next__" in METHODS.get(type(iterator), ()):
        return join(run.call_method(iterator, "__next__"), default)
    if isinstance(iterator, Cursor):
        uncertain = isinstance(iterator.items, Many)
        item = iterator.advance(run)
        if item is MISSING and default is MISSING:
            raise Stopped
        return join(item, default) if uncertain or item is MISSING else item
    # We do not know how far a generator has got.
    return join(element_of(run.iterate(iterator)), default)


@function("builtins.enumerate")
def _enumerate(run: Machine, iterable: Value, start: Value = 0) -> Value:
    items, first = run.iterate(iterable), as_dim(start)
    if isinstance(items, Many):
        pair = (first + labels.position_in(run, items), element_of(items))
        return Cursor(Many(pair, items.length, items.from_loader))
    return Cursor(tuple((first + position, item) for position, item in enumerate(items)))


def _shortest(lengths: list[Dim]) -> Dim:
    best = lengths[0]
    for length in lengths[1:]:
        if less(length, best):
            best = length
        elif less(length, best) is None and length != best:
            return symbol(minimum=0)
    return best


@function("builtins.zip")
def zip_items(
    run: Machine, *iterables: Value, strict: Value = False, spread: Value = None
) -> Value:
    if isinstance(spread, Many):
        # `zip(*samples)` turns many rows into columns.
        row = run.iterate(element_of(spread))
        if isinstance(row, Many):
            return Cursor(Many(Many(row.element, spread.length), row.length))
        return Cursor(tuple(Many(cell, spread.length) for cell in row))
    columns = [run.iterate(iterable) for iterable in iterables]
    spelled = [column for column in columns if isinstance(column, tuple)]
    if len(spelled) == len(columns):
        return Cursor(tuple(zip(*spelled, strict=False)))
    length = _shortest([count_of(column) for column in columns])
    columns = [
        Many(drawing.some_of(c.element), c.length, c.from_loader)
        if isinstance(c, Many) and (spelled or less(length, c.length))
        else c
        for c in columns
    ]
    if spelled and isinstance(length, int):
        rows = [c if isinstance(c, tuple) else (element_of(c),) * length for c in columns]
        return Cursor(tuple(zip(*rows, strict=False)))
    from_loader = any(isinstance(column, Many) and column.from_loader for column in columns)
    return Cursor(Many(tuple(map(element_of, columns)), length, from_loader))


@function("builtins.map")
def _map(run: Machine, func: Value, *iterables: Value) -> Value:
    rows = run.iterate(zip_items(run, *iterables))

    def apply(row: Value) -> Value:
        return run.invoke(func, row, {}) if isinstance(row, tuple) else UNKNOWN

    if isinstance(rows, Many):
        results = List()
        collect_alike(run, rows, lambda row: sequences.append(run, results, apply(row)), results)
        return Cursor(results.items)
    return Cursor(tuple(map(apply, rows)))


@function("builtins.filter")
def _filter(run: Machine, func: Value, iterable: Value) -> Value:
    if isinstance(iterable, Members) and not iterable.exact:
        return iterable  # it still lists all that may be given, and a test changes none of them
    items = run.iterate(iterable)
    if isinstance(items, Many):
        if isinstance(func, Function):
            with run.muting():  # only to see what it tests
                run.call(func, items.element)
        return Cursor(Many(trials.filtered(run, func, items.element)))
    kept = [(item, run.truth(item if func is None else run.call(func, item))) for item in items]
    chosen = tuple(item for item, verdict in kept if verdict is not False)
    sure = all(verdict is not None for _, verdict in kept)
    return Cursor(chosen if sure else Many(element_of(chosen)))


@function("builtins.reversed")
def _reversed(run: Machine, sequence: Value) -> Value:
    items = run.iterate(sequence)
    if isinstance(items, Many):
        return Cursor(items)
    return Cursor(Counted(items[::-1]) if isinstance(items, Counted) else items[::-1])


def in_order(items: Items, key: Value, reverse: Value) -> Items:
    if isinstance(items, Many) or len(items) < 2:
        return items
    if key is None and isinstance(reverse, int):
        for kinds in ((int, float), (str,)):
            if all(isinstance(item, kinds) for item in items):
                return tuple(sorted(items, reverse=bool(reverse)))  # type: ignore[type-var]
    return Many(element_of(items), len(items))


@function("builtins.sorted")
def _sorted(run: Machine, iterable: Value, key: Value = None, reverse: Value = False) -> Value:
    if isinstance(iterable, sequences.Set) and isinstance(iterable.members, frozenset):
        return List(in_order(tuple(iterable.members), key, reverse))
    return List(in_order(run.iterate(iterable), key, reverse))


@function("any all", "builtins.")
def _quantify(called: str, run: Machine, iterable: Value) -> Value:
    items, decisive = run.iterate(iterable), called == "any"
    if isinstance(items, Many):
        return not decisive if run.truth(items.element) is (not decisive) else SOME_BOOL
    outcomes = {run.truth(item) for item in items}
    return decisive if decisive in outcomes else SOME_BOOL if None in outcomes else not decisive


@function("itertools.chain")
def _chain(run: Machine, *iterables: Value, spread: Value = None) -> Value:
    if isinstance(spread, Many):
        return Cursor(Many(element_of(run.iterate(element_of(spread)))))
    items: Items = ()
    for iterable in iterables:
        items = concatenate(items, run.iterate(iterable))
    return Cursor(items)


@function("itertools.chain.from_iterable")
def _flatten(run: Machine, iterables: Value) -> Value:
    outer = run.iterate(iterables)
    return _chain(run, spread=outer) if isinstance(outer, Many) else _chain(run, *outer)


@function("itertools.repeat")
def _repeat(run: Machine, object: Value, times: Value = None) -> Value:
    if isinstance(times, int) and times <= MAX_SPELLED_OUT:
        return Cursor((object,) * times)
    return Cursor(Many(object, None if times is None else as_dim(times)))


@function("itertools.cycle itertools.islice")
def _some_of(run: Machine, iterable: Value, *bounds: Value) -> Value:
    items = run.iterate(iterable)
    if bounds and isinstance(items, tuple):
        return Cursor(subscripts.sliced(items, slice(*bounds[:3])))
    element = drawing.some_of(element_of(items))
    return Cursor(Many(element, None, isinstance(items, Many) and items.from_loader))


function("itertools.count")(
    lambda run, start=0, step=1: Cursor(Many(symbol() if isinstance(start, int) else UNKNOWN))
)


@function("itertools.accumulate")
def _accumulate(run: Machine, iterable: Value, func: Value = None) -> Value:
    items = run.iterate(iterable)
    if isinstance(items, Many):
        return Cursor(Many(UNKNOWN, items.length))
    combine = partial(run.operate, "add") if func is None else partial(run.call, func)
    return Cursor(tuple(itertools.accumulate(items, combine)))


@function("itertools.pairwise")
def _pairwise(run: Machine, iterable: Value) -> Value:
    items = run.iterate(iterable)
    return Cursor(
        Many((UNKNOWN, UNKNOWN)) if isinstance(items, Many) else (*itertools.pairwise(items),)
    )


@function("itertools.product")
def _product(run: Machine, *iterables: Value) -> Value:
    columns = [run.iterate(iterable) for iterable in iterables]
    count = product(map(count_of, columns))
    spelled = [column for column in columns if isinstance(column, tuple)]
    if len(spelled) == len(columns) and isinstance(count, int) and count <= MAX_SPELLED_OUT:
        return Cursor(tuple(itertools.product(*spelled)))
    return Cursor(Many(tuple(map(element_of, columns)), count))
