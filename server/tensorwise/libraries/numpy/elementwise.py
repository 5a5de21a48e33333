"""Ufuncs, and the operators that stand for them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TypeGuard

from tensorwise.engine.detectors import cells
from tensorwise.engine.registry import getter, method
from tensorwise.libraries.numpy import dtypes
from tensorwise.libraries.numpy.array import (
    Array,
    as_array,
    broadcast,
    flat,
    own_array,
    routine,
    shape_by,
    value_of,
)
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.model.facts.arrays import UnlikeArraysCompared
from tensorwise.model.machine import Machine
from tensorwise.model.values.cell_arithmetic import computed
from tensorwise.model.values.containers import Many
from tensorwise.model.values.dims import differs
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT64, DType
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.unknown import FAILED, Failed, NotKnown, Value
from tensorwise.ops.kinds import real_of
from tensorwise.ops.signature import is_vague
from tensorwise.ops.sizes import some_size

Rule = Callable[[DType | None], DType | None]
# Programs work out sizes with these: `int(np.ceil(n / 2))`.
FOLDED: dict[str, Callable[..., float]] = {
    "sqrt": math.sqrt, "log2": math.log2, "ceil": math.ceil, "floor": math.floor,
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv,
}  # fmt: skip
ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div"}
TESTS = ("equal", "not_equal", "less", "greater", "is")


def result_type(*operands: Value) -> DType | None:
    numbers = [as_array(value).dtype for value in operands if kind_of(value)]
    arrays = [as_array(value) for value in operands if not kind_of(value)]
    if not arrays:
        return dtypes.promote(numbers)
    dtype = dtypes.promote(array.dtype for array in arrays)
    # Before NumPy 2 a scalar did not widen an array of its kind, and the program may run on either.
    proper = dtypes.promote(array.dtype for array in arrays if array.shape != ())
    if dtype and proper and dtype is not proper and dtype.kind is proper.kind:
        return None
    for number in numbers:
        dtype = dtypes.with_python_number(dtype, number)
    return dtype


def combine(rule: Rule, *operands: Value) -> Value:
    if any(isinstance(operand, Failed) for operand in operands):
        return FAILED
    if any(map(is_vague, operands)):
        raise NotKnown  # it may be a tensor or a table, and the result one too
    shape = broadcast(*map(own_array, operands))
    dtype = result_type(*operands)
    if rule is dtypes.averaged and as_array(operands[0]).parsed and kind_of(operands[1]):
        dtype = FLOAT64
    return value_of(shape, rule(dtype))


def _folded(name: str, operands: tuple[Value, ...]) -> float | None:
    numbers = [value.number if isinstance(value, Array) else value for value in operands]
    if name not in FOLDED or not all(isinstance(number, (int, float)) for number in numbers):
        return None
    try:
        return float(FOLDED[name](*numbers))
    except (ArithmeticError, ValueError):
        return None


def _carry_contents(run: Machine, name: str, operands: tuple[Value, ...], result: Array) -> None:
    left, right = (v.contents if isinstance(v, Array) else v for v in operands)
    if (contents := computed(name, left, right, run.site)) is not None:
        if all(v.shape == result.shape for v in operands if _holds_cells(v)):
            dtype = result.dtype
            result.contents = contents.each(lambda c: c.retyped(dtype)) if dtype else contents


def _holds_cells(value: Value) -> TypeGuard[Array]:
    return isinstance(value, Array) and value.contents is not None and not value.contents.measure


def _note_unlike(run: Machine, left: Value, right: Value) -> None:
    if isinstance(left, Array) and isinstance(right, Array) and left.shape and right.shape:
        pairs = zip(left.shape[::-1], right.shape[::-1], strict=False)
        if any(differs(a, b) and differs(a, 1) and differs(b, 1) for a, b in pairs):
            run.record(UnlikeArraysCompared(left.shape, right.shape))


def _ufuncs(names: str, arity: int, rule: Rule) -> None:
    @routine(names)
    def ufunc(
        called: str, run: Machine, *operands: Value, dtype: Value = None, **kw: Value
    ) -> Value:
        if len(operands) != arity or kw:
            for target in (*operands[arity:], kw.get("out")):
                as_array(target).surrender(run)
            raise NotKnown
        if called.startswith(TESTS):
            cells.note_test(run, *operands)
        if called in ("equal", "not_equal"):
            _note_unlike(run, *operands)
        if called == "power" and as_array(operands[0]).dtype is BOOL:
            return combine(lambda _: None, *operands)  # `** 2` takes a short cut to int8
        result = combine(rule if dtype is None else lambda _: dtype_named(dtype), *operands)
        if isinstance(result, Array) and result.dtype is FLOAT64:
            result.number = _folded(called, operands)
        elif isinstance(result, Array) and result.shape == () and called in ("add", "subtract"):
            left, right = (v.number if isinstance(v, Array) else v for v in operands)
            if isinstance(left, int) and isinstance(right, int):
                result.number = FOLDED[called](left, right)
        if called in ARITHMETIC and isinstance(result, Array) and dtype is None:
            _carry_contents(run, ARITHMETIC[called], operands, result)
        return result


def _same(dtype: DType | None) -> DType | None:
    return dtype


def _unless_bool(dtype: DType | None) -> DType | None:
    return None if dtype is BOOL else dtype


def _if_float(dtype: DType | None) -> DType | None:
    return dtype if dtype and dtype.differentiable else None


_ufuncs("add subtract multiply maximum minimum fmax fmin", 2, _same)
_ufuncs("bitwise_and bitwise_or bitwise_xor", 2, _same)
_ufuncs("floor_divide mod remainder fmod power left_shift right_shift", 2, _unless_bool)
_ufuncs("divide true_divide", 2, dtypes.averaged)
_ufuncs("arctan2 hypot logaddexp copysign", 2, _if_float)
_ufuncs("equal not_equal less less_equal greater greater_equal isclose", 2, lambda _: BOOL)
_ufuncs("logical_and logical_or logical_xor", 2, lambda _: BOOL)
_ufuncs("isnan isinf isfinite logical_not signbit", 1, lambda _: BOOL)
_ufuncs("negative positive invert sign", 1, _same)
_ufuncs("square reciprocal conj conjugate", 1, _unless_bool)
_ufuncs("abs absolute real imag", 1, real_of)
_ufuncs("floor ceil trunc fix", 1, _if_float)
_ufuncs(
    """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos
    arctan arcsinh arccosh arctanh deg2rad rad2deg radians degrees fabs rint""",
    1,
    dtypes.inexact,
)
# `abs(x)` reaches any object through its method of that name.
method(Array, "abs")(lambda run, self: combine(real_of, self))
getter(Array, "real imag")(lambda run, self: combine(real_of, self))


@routine("round around")
@method(Array, "round")
def _round(run: Machine, a: Value, decimals: Value = 0) -> Value:
    return combine(_unless_bool, a)


@routine("nan_to_num")
def _nan_to_num(run: Machine, x: Value, copy: Value = True, *args: Value, **kw: Value) -> Value:
    if copy is not True:
        as_array(x).surrender(run)
    return combine(_same, x)


@routine("clip")
@method(Array, "clip")
def _clip(
    run: Machine, a: Value, a_min: Value = None, a_max: Value = None, **named: Value
) -> Value:
    as_array(named.get("out")).surrender(run)
    bounds = (a_min, a_max, named.get("min"), named.get("max"))
    return combine(_same, a, *(bound for bound in bounds if bound is not None))


@routine("nonzero")
@method(Array, "nonzero")
def _nonzero(run: Machine, a: Value) -> Value:
    cells.note_test(run, a)
    shape, positions = own_array(a).shape, Array((some_size(),), INT64)
    return (positions,) * len(shape) if shape else Many(positions)


@routine("where")
def _where(run: Machine, condition: Value, *choices: Value) -> Value:
    cells.note_test(run, condition)
    if not choices:
        return _nonzero(run, as_array(condition))
    shape = broadcast(*map(as_array, (condition, *choices)))
    return Array(shape, result_type(*choices))


@routine("matmul")
def _matmul(run: Machine, a: Value, b: Value) -> Value:
    left, right = own_array(a), own_array(b)
    if is_vague(a) or is_vague(b):
        raise NotKnown
    return value_of(shape_by("matmul", left, right), dtypes.promote((left.dtype, right.dtype)))


@routine("dot")
@method(Array, "dot")
def _dot(run: Machine, a: Value, b: Value) -> Value:
    left, right = as_array(a), as_array(b)
    shape = shape_by("matmul", left, right) if len(right.shape or ()) <= 2 else None
    return value_of(shape, dtypes.promote((left.dtype, right.dtype)))


@routine("outer")
def _outer(run: Machine, a: Value, b: Value) -> Value:
    left, right = flat(as_array(a)), flat(as_array(b))
    return Array(shape_by("outer", left, right), dtypes.promote((left.dtype, right.dtype)))


routine("interp")(lambda run, x, xp, fp, **options: Array(as_array(x).shape, FLOAT64))
routine("digitize")(lambda run, x, bins, right=False: Array(as_array(x).shape, INT64))
routine("searchsorted")(lambda run, a, v, side=None: Array(as_array(v).shape, INT64))


@routine("isin")
def _isin(run: Machine, element: Value, among: Value, **options: Value) -> Value:
    cells.note_test(run, element)
    return Array(as_array(element).shape, BOOL)
