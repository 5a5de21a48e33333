"""Conversions and arithmetic functions: builtins, `math` and `random`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from tensorwise.engine.detectors import cells
from tensorwise.engine.detectors.scalars import need_one_element
from tensorwise.engine.flow.loops import repeat
from tensorwise.engine.language import operators, subscripts
from tensorwise.engine.registry import constant, function
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Items, List, Many, items_of
from tensorwise.model.values.dims import (
    Named,
    Poly,
    as_dim,
    assumptions_of,
    integer_part,
    less,
    offset,
    product,
    symbol,
    traced,
)
from tensorwise.model.values.joins import element_of, join, join_all, kind_of
from tensorwise.model.values.objects import Modelled, Scope
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_BOOL,
    SOME_FLOAT,
    UNKNOWN,
    Unknown,
    Value,
    as_bool,
    as_data,
)

constant("math.e", math.e)
constant("math.tau", math.tau)
_ERRORS = (ArithmeticError, ValueError, TypeError)


def fold(
    run: Machine, compute: Callable[..., Any], args: tuple[Value, ...], otherwise: Value
) -> Value:
    """Computes with known numbers; `otherwise` stands in when one is not known."""
    if not all(isinstance(arg, (int, float, str)) for arg in args):
        return otherwise
    try:
        result: Value = compute(*args)
    except _ERRORS:
        return otherwise
    return traced(result, run.site) if type(result) is int else result


@function("builtins.int")
def _int(run: Machine, x: Value = 0, base: Value = None) -> Value:
    need_one_element(run, x, "int")
    x = x.as_number() if isinstance(x, Modelled) else x
    if base is not None:
        return symbol()
    if isinstance(x := as_data(x), Named):
        return integer_part(x)
    return x if kind_of(x) is int else fold(run, int, (x,), cells.as_number(x, int, symbol()))


@function("builtins.float")
def _float(run: Machine, x: Value = 0.0) -> Value:
    need_one_element(run, x, "float")
    return fold(run, float, (x,), cells.as_number(x, float, SOME_FLOAT))


function("builtins.bool")(lambda run, x=False: as_bool(run.truth(x)))


@function("builtins.round")
def _round(run: Machine, number: Value, ndigits: Value = None) -> Value:
    if ndigits is not None:
        return SOME_FLOAT if kind_of(number) is float else UNKNOWN
    return fold(run, round, (number,), symbol() if kind_of(number) else UNKNOWN)


@function("builtins.abs")
def _abs(run: Machine, x: Value) -> Value:
    if kind_of(x) is None:
        return run.call_method(x, "abs")
    return fold(run, abs, (x,), symbol(minimum=0) if kind_of(x) is int else SOME_FLOAT)


function("builtins.pow")(lambda run, base, exp: run.operate("pow", base, exp))
function("builtins.divmod")(
    lambda run, a, b: (run.operate("floordiv", a, b), run.operate("mod", a, b))
)
function("builtins.ord")(lambda run, c: fold(run, ord, (c,), symbol(minimum=0)))
function("builtins.hash builtins.id os.getpid time.time_ns")(lambda run, *args: symbol())


@function("max min", "builtins.")
def _extreme(
    called: str, run: Machine, *args: Value, key: Value = None, default: Value = MISSING
) -> Value:
    items = run.iterate(args[0]) if len(args) == 1 else args
    if isinstance(items, Many) or key is not None or not items:
        element = element_of(items)
        # The largest of many sizes is not the size of each.
        return join(symbol() if isinstance(element, Poly) else element, default)
    run.relied |= assumptions_of(items)
    return reduce(partial(_better, largest=called == "max"), items)


def _better(left: Value, right: Value, largest: bool) -> Value:
    smaller = None
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        smaller = left < right
    elif isinstance(left, (int, Poly)) and isinstance(right, (int, Poly)):
        smaller = less(left, right)
        if smaller is None and less(right, left) is False:
            smaller = True
    if smaller is None:
        return join(left, right)
    return right if smaller is largest else left


def reduce_items(run: Machine, items: Items, start: Value, combine: Callable[..., Value]) -> Value:
    state = Scope(None)
    state.vars["total"] = start
    site = run.site

    def step(item: Value) -> None:
        run.site = site
        run.heap.bind(state, "total", combine(state.vars["total"], item))

    repeat(run, items, step)
    return state.vars["total"]


@function("builtins.sum")
def _sum(run: Machine, iterable: Value, start: Value = 0) -> Value:
    items = run.iterate(iterable)
    if isinstance(items, Many):
        if isinstance(items.element, int) and isinstance(start, (int, Poly)):
            return start + items.element * items.length
        if kind_of(items.element) in (int, bool):
            return run.operate("add", start, symbol())
        items = Many(items.element, items.length)
    return reduce_items(run, items, start, partial(run.operate, "add"))


@function("math.prod")
def _prod(run: Machine, iterable: Value, start: Value = 1) -> Value:
    items = run.iterate(iterable)
    if isinstance(items, tuple) and all(isinstance(item, (int, Poly)) for item in items):
        return operators.binary(run, "mul", product(map(as_dim, items)), start)
    return UNKNOWN


def _math(names: str, otherwise: Callable[[], Value]) -> None:
    @function(names, "math.")
    def compute(called: str, run: Machine, *args: Value) -> Value:
        return fold(run, getattr(math, called), args, otherwise())


_math("sqrt log log2 log10 log1p exp pow sin cos tan tanh atan atan2 erf fabs", lambda: SOME_FLOAT)
_math("ceil floor trunc gcd isqrt comb", symbol)
_math("isnan isinf isfinite", lambda: SOME_BOOL)

function(
    """random.random random.uniform random.gauss random.normalvariate random.betavariate
    time.time time.perf_counter time.monotonic statistics.mean"""
)(lambda run, *args, **kwargs: SOME_FLOAT)
function("random.getrandbits")(lambda run, *args: symbol())


@function("randint randrange", "random.")
def _random_integer(called: str, run: Machine, *bounds: Value) -> Value:
    if len(bounds) != 1 and (len(bounds) != 2 or bounds[0] != 0):
        return symbol()
    drawn = offset()
    if isinstance(bounds[-1], int):
        drawn.symbols[0].maximum = bounds[-1] - (called == "randrange")
    return drawn


function("random.choice")(lambda run, seq: subscripts.get(run, seq, symbol(minimum=0)))


@function("random.sample")
def _sample(run: Machine, population: Value, k: Value) -> Value:
    return List(Many(element_of(run.iterate(population)), as_dim(k)))


@function("random.choices")
def _choices(
    run: Machine, population: Value, weights: Value = None, k: Value = 1, **_: Value
) -> Value:
    return _sample(run, population, k)


@function("random.shuffle")
def _shuffle(run: Machine, x: Value) -> None:
    items = items_of(x)
    if isinstance(x, Unknown):
        run.members.note_use(x)
    elif isinstance(x, List) and isinstance(items, tuple) and items:
        run.heap.set(x, "items", Many(join_all(items), len(items)))
