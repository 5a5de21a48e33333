"""`np.random`. A Generator or RandomState is modelled as the namespace of its methods."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.registry import Body, lookup
from tensorwise.libraries.numpy.array import (
    Array,
    as_array,
    broadcast,
    routine,
    shape_from,
    value_of,
)
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.contents import Order
from tensorwise.model.values.dims import as_dim, symbol
from tensorwise.model.values.dtypes import FLOAT64, INT64, DType
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Args, External, Kwargs
from tensorwise.model.values.tensor import Shape
from tensorwise.model.values.unknown import SOME_FLOAT, NotKnown, Value

GENERATOR = "random.Generator"
# By the number of parameters that come before `size`.
CONTINUOUS = (
    "random random_sample ranf sample standard_normal standard_exponential standard_cauchy",
    "exponential chisquare rayleigh standard_t standard_gamma pareto weibull power",
    "normal uniform beta gamma laplace logistic lognormal gumbel vonmises",
    "triangular",
)
DISCRETE = ("", "poisson geometric zipf", "randint integers binomial negative_binomial")

routine("random.default_rng")(lambda run, seed=None: External(f"numpy.{GENERATOR}"))
routine("random.RandomState")(lambda run, seed=None: External("numpy.random"))


def _drawing(names: str) -> Callable[[Body], Body]:
    return routine(" ".join(f"{o}.{name}" for name in names.split() for o in ("random", GENERATOR)))


def _drawn(shape: Shape | None, dtype: DType | None) -> Value:
    """A single draw is a Python number."""
    if shape == () and dtype in (FLOAT64, INT64):
        return SOME_FLOAT if dtype is FLOAT64 else symbol()
    return Array(shape, dtype)


def _bounds(args: Args, kwargs: Kwargs) -> tuple[int, int] | None:
    """Of the integers that `randint` draws."""
    given = [*args[:2], *(kwargs[key] for key in ("low", "high") if key in kwargs)]
    ends = [end for end in given if isinstance(end, int)]
    if not ends or len(ends) < len(given) or "endpoint" in kwargs:
        return None
    return min(ends) if len(ends) == 2 else 0, max(ends) - 1


def _distribution(names: str, count: int, default: DType) -> None:
    @_drawing(names)
    def draw(called: str, run: Machine, *args: Value, **kw: Value) -> Value:
        size, dtype = kw.pop("size", None), kw.pop("dtype", None)
        size = args[count] if len(args) > count else size
        dtype = args[count + 1] if len(args) > count + 1 else dtype
        if size is not None:
            result = Array(shape_from(size), dtype_named(dtype, default))
            result.bounds = _bounds(args, kw) if called.endswith(("randint", "integers")) else None
            return result
        parameters = [
            as_array(value) for value in (*args[:count], *kw.values()) if value is not None
        ]
        shape = broadcast(*parameters)
        if shape is None and all(parameter.shape in (None, ()) for parameter in parameters):
            raise NotKnown  # a Python number or an array, which promote differently
        return _drawn(shape, dtype_named(dtype, default))


for _count, _names in enumerate(CONTINUOUS):
    _distribution(_names, _count, FLOAT64)
for _count, _names in enumerate(DISCRETE):
    _distribution(_names, _count, INT64)


routine("random.rand random.randn")(lambda run, *sizes: _drawn(tuple(map(as_dim, sizes)), FLOAT64))


@_drawing("shuffle")
def _shuffle(run: Machine, x: Value) -> Value:
    if isinstance(x, Array) and x.contents is not None:
        run.heap.set(x, "contents", x.contents.ordered(Order.SHUFFLED))
    return run.call(lookup("random.shuffle"), x)


def _population(a: Value) -> Array:
    return Array((as_dim(a),), INT64) if kind_of(a) is int else as_array(a)


@_drawing("permutation")
def _permutation(run: Machine, x: Value, axis: Value = 0) -> Value:
    population = _population(x)
    result = Array(population.shape or None, population.dtype)
    return result.as_draw() if kind_of(x) is int else result


@_drawing("choice")
def _choice(
    run: Machine, a: Value, size: Value = None, replace: Value = True, p: Value = None
) -> Value:
    population, items = _population(a), items_of(a)
    if size is None and items is not None and kind_of(element_of(items)) in (int, str):
        return element_of(items)
    leading = () if size is None else shape_from(size)
    if leading is None or not population.shape:
        return Array(None, population.dtype)
    shape = (*leading, *population.shape[1:])
    if shape == () and population.dtype is INT64:
        return symbol()
    return value_of(shape, population.dtype)


def _vectors(parameter: Value, size: Value, dtype: DType) -> Value:
    leading, vector = () if size is None else shape_from(size), as_array(parameter).shape
    if leading is None or vector is None or len(vector) != 1:
        return Array(None, dtype)
    return Array((*leading, *vector), dtype)


_drawing("dirichlet")(lambda run, alpha, size=None: _vectors(alpha, size, FLOAT64))
_drawing("multivariate_normal")(lambda run, mean, cov, size=None: _vectors(mean, size, FLOAT64))
