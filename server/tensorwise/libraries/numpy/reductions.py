"""Reductions, scans, sorting and counting."""

from __future__ import annotations

from functools import partial, reduce

from tensorwise.engine.detectors import cells
from tensorwise.engine.registry import method
from tensorwise.libraries.numpy import dtypes
from tensorwise.libraries.numpy.array import (
    Array,
    as_array,
    flat,
    own_array,
    routine,
    shape_by,
    value_of,
)
from tensorwise.libraries.numpy.elementwise import Rule
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Many, items_of
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.dims import Dim, Named, Poly, symbol, traced
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT8, INT16, INT32, INT64, DType
from tensorwise.model.values.tensor import Shape
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.kinds import real_of
from tensorwise.ops.signature import is_vague
from tensorwise.ops.sizes import some_size

LABEL_TYPES = (INT8, INT16, INT32, INT64)
METHODS = "sum prod mean std var max min argmax argmin any all".split()


def reduced(array: Array, axis: Value, keepdims: Value) -> Shape | None:
    """To NumPy an empty tuple is no axis, and to torch every axis."""
    return array.shape if axis == () else shape_by("sum", array, axis, keepdims)


def _reduce(a: Value, rule: Rule, axis: Value, dtype: Value, keepdims: Value) -> Value:
    if is_vague(a):
        raise NotKnown  # a table is reduced by its own rules
    array = own_array(a)
    return value_of(reduced(array, axis, keepdims), dtype_named(dtype, rule(array.dtype)))


def extreme(name: str, contents: Contents | None) -> int | None:
    """The least or the greatest label, as a number that a layer can be built with."""
    if contents and contents.column and contents.column.dtype in LABEL_TYPES and contents.distinct:
        if name in ("min", "max") and not contents.column.blanks and contents.column.numbers:
            return contents.size((min if name == "min" else max)(contents.distinct))
    return None


def _reductions(names: str, rule: Rule) -> None:
    @routine(names)
    @method(Array, " ".join(name for name in names.split() if name in METHODS))
    def reduction(
        called: str,
        run: Machine,
        a: Value,
        axis: Value = None,
        dtype: Value = None,
        *,
        keepdims: Value = False,
        ddof: Value = 0,
        initial: Value = None,
    ) -> Value:
        result = _reduce(a, rule, axis, dtype, keepdims)
        if isinstance(a, Array) and a.contents and a.shape and isinstance(result, Array):
            result.contents = a.contents.measured(called, len(a.shape), axis)
            if result.shape == () and result.dtype in LABEL_TYPES:
                result.number = extreme(called, a.contents)
        return result


_reductions("sum nansum prod", dtypes.summed)
_reductions("mean nanmean median nanmedian", dtypes.averaged)
_reductions("std var nanstd nanvar", lambda dtype: real_of(dtypes.averaged(dtype)))
_reductions("max min amax amin nanmax nanmin ptp", lambda dtype: dtype)
_reductions("argmax argmin nanargmax nanargmin", lambda _: INT64)
_reductions("any all", lambda _: BOOL)


@routine("prod product")
def _prod(run: Machine, a: Value, axis: Value = None, dtype: Value = None, **kw: Value) -> Value:
    """The product of a shape stays a size, so that a layer can be built with it."""
    items = (a,) if isinstance(a, int) else items_of(a)
    if axis is None and not kw and dtype_named(dtype, INT64) is INT64:
        if isinstance(items, tuple) and items:
            if all(isinstance(item, (int, Poly, Named)) for item in items):
                return reduce(partial(run.operate, "mul"), items)
        if isinstance(items, Many) and isinstance(items.element, Poly):
            return symbol()
    return _reduce(a, dtypes.summed, axis, dtype, kw.get("keepdims", False))


@routine("linalg.norm")
def _norm(
    run: Machine, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = False
) -> Value:
    return _reduce(as_array(x), lambda d: real_of(dtypes.averaged(d)), axis, None, keepdims)


@routine("percentile quantile")
def _quantile(
    run: Machine, a: Value, q: Value, axis: Value = None, *, keepdims: Value = False
) -> Value:
    array, leading = as_array(a), as_array(q).dims
    shape = reduced(array, axis, keepdims)
    dtype = FLOAT64 if array.dtype in (FLOAT64, INT64) else None
    return value_of(None if shape is None else (*leading, *shape), dtype)


def _along(array: Array, axis: Value, dtype: DType | None) -> Array:
    """With no axis, the array is flattened first."""
    if axis is None:
        return Array(flat(array).shape, dtype)
    return Array(array.shape if isinstance(axis, int) and array.shape else None, dtype)


@routine("cumsum cumprod")
@method(Array, "cumsum cumprod")
def _scan(run: Machine, a: Value, axis: Value = None, dtype: Value = None) -> Value:
    array = own_array(a)
    return _along(array, axis, dtype_named(dtype, dtypes.summed(array.dtype)))


@routine("sort")
def _sort(run: Machine, a: Value, axis: Value = -1, kind: Value = None) -> Value:
    array = as_array(a)
    return _along(array, axis, array.dtype)


@routine("argsort")
@method(Array, "argsort")
def _argsort(run: Machine, a: Value, axis: Value = -1, kind: Value = None) -> Value:
    return _along(own_array(a), axis, INT64)


@routine("diff")
def _diff(run: Machine, a: Value, n: Value = 1, axis: Value = -1) -> Value:
    array = as_array(a)
    return Array(array.shape if n == 0 else shape_by("diff", array, n, axis), array.dtype)


@routine("bincount")
def _bincount(run: Machine, x: Value, weights: Value = None, minlength: Value = 0) -> Value:
    dtype = INT64 if weights is None else None if is_vague(weights) else FLOAT64
    return Array((some_size(),), dtype)


def count_distinct(run: Machine, contents: Contents | None, blanks: bool = True) -> Dim:
    """With `blanks`, they count as one more."""
    if contents is None or contents.column is None or contents.distinct is None:
        return some_size()
    count = len(contents.distinct) + bool(blanks and contents.column.blanks)
    run.layer_picks += 1  # so that a loop over the columns is unrolled
    return traced(contents.size(count), run.site)


@routine("unique")
def _unique(
    run: Machine,
    ar: Value,
    return_index: Value = False,
    return_inverse: Value = False,
    return_counts: Value = False,
) -> Value:
    flags = [run.truth(flag) for flag in (return_index, return_inverse, return_counts)]
    if None in flags:
        raise NotKnown
    array = as_array(ar)
    found = (count_distinct(run, array.contents),)
    inverse = array.shape if len(array.shape or ()) == 1 else None
    shapes = [shape for shape, flag in zip((found, inverse, found), flags, strict=True) if flag]
    values = Array(found, array.dtype)
    return (values, *(Array(shape, INT64) for shape in shapes)) if shapes else values


@routine("flatnonzero")
def _flatnonzero(run: Machine, a: Value) -> Value:
    cells.note_test(run, a)
    return Array((some_size(),), INT64)


routine("argwhere")(lambda run, a: Array((some_size(), len(own_array(a).dims)), INT64))
