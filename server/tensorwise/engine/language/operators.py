"""Arithmetic operators."""

from __future__ import annotations

import ast
import operator
from functools import partial

from tensorwise.base.assumptions import Aspect, restated
from tensorwise.engine import drawing
from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import settings, stray_arrays
from tensorwise.engine.flow import escape
from tensorwise.engine.flow.control import for_each_option
from tensorwise.engine.language import sequences, subscripts
from tensorwise.engine.tensors import tensor_calls
from tensorwise.model.machine import Machine
from tensorwise.model.values.carriers import Carrier
from tensorwise.model.values.containers import (
    MAX_ITEMS,
    Dict,
    Items,
    List,
    Many,
    Size,
    count_of,
    items_of,
)
from tensorwise.model.values.devices import SOME_GPU
from tensorwise.model.values.dims import (
    Dim,
    Named,
    Poly,
    Traced,
    as_dim,
    assumptions_of,
    product,
    symbol,
    traced,
)
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import outline_of, partly_known
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    SOME_BOOL,
    SOME_FLOAT,
    SOME_STR,
    UNKNOWN,
    Failed,
    OneOf,
    Unknown,
    Value,
    as_data,
    first_loss,
)
from tensorwise.ops.registry import OPS, Op

NAMES: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
TORCH_NAMES = {
    "truediv": "div", "floordiv": "floor_divide", "mod": "remainder", "and": "bitwise_and",
    "or": "bitwise_or", "xor": "bitwise_xor", "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift", "invert": "bitwise_not", "pos": "positive",
}  # fmt: skip
MAX_BITS = 4096
MAX_TEXT = 10_000


def tensor_op(run: Machine, name: str, *operands: Value, in_place: bool = False) -> Value:
    op = OPS.get(f"torch.{TORCH_NAMES.get(name, name)}")
    if not isinstance(op, Op):
        escape.lose_graph(operands)
        return UNKNOWN
    if len(operands) == 2 and stray_arrays.rejects_operator(run, name, *operands):
        escape.lose_graph(operands)
        return FAILED
    converted = tuple(
        (v.as_tensor() or UNKNOWN) if isinstance(v, Modelled) else v for v in operands
    )
    return tensor_calls.apply(run, op, converted, {}, in_place)


def binary(run: Machine, name: str, left: Value, right: Value) -> Value:
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return _numbers(run, name, left, right)
    if isinstance(left, OneOf):
        return _each(run, name, left, right, reflected=False)
    if isinstance(right, OneOf):
        return _each(run, name, right, left, reflected=True)
    if name in ("add", "mod") and str in (kind_of(left), kind_of(right)):
        texts = drawing.composed if name == "add" else drawing.each
        given = right if isinstance(right, tuple) and name == "mod" else (right,)
        if (text := texts(run, partial(_combined, name), left, *given)) is not MISSING:
            return text
    if isinstance(left, str | None) or isinstance(right, str | None):
        settings.check_operands(run, name, left, right)
    if isinstance(left, str):
        run.relied |= assumptions_of(left, right)
        return _text(name, left, right)
    if isinstance(left, Tensor) or isinstance(right, Tensor):
        if not isinstance(left, Instance) and not isinstance(right, Instance):
            return tensor_op(run, name, left, right)
    if isinstance(left, Failed) or isinstance(right, Failed):
        return FAILED
    for value, other, prefix in ((left, right, ""), (right, left, "r")):
        if isinstance(value, Modelled):
            return value.operate(run, name, other, bool(prefix))
        if isinstance(value, Instance) and value.cls.find(f"__{prefix}{name}__") is not MISSING:
            return run.call_method(value, f"__{prefix}{name}__", other)
    if items_of(left) is not None or items_of(right) is not None:
        counts = (operand for operand in (left, right) if isinstance(operand, int))
        run.relied |= restated(assumptions_of(*counts), Aspect.LENGTH)
        return _sequences(name, left, right)
    if name == "or" and isinstance(left, Dict):
        merged = Dict()
        subscripts.update(run, merged, left)
        subscripts.update(run, merged, right)
        return merged
    return _vague_numbers(name, as_data(left), as_data(right))


def _each(run: Machine, name: str, choice: OneOf, other: Value, reflected: bool) -> Value:
    def combine(option: Value) -> Value:
        return binary(run, name, other, option) if reflected else binary(run, name, option, other)

    return for_each_option(run, choice, combine)


def in_place(run: Machine, name: str, left: Value, right: Value) -> Value:
    if isinstance(left, Tensor) and name != "matmul":
        return tensor_op(run, name, left, right, in_place=True)
    if isinstance(left, List) and name in ("add", "mul"):
        if name == "mul" and right == 0:
            subscripts.delete(run, left, slice(None))
            return left
        added = run.iterate(right) if name == "add" else right
        items = items_of(
            _sequences(name, left, List(added) if isinstance(added, (tuple, Many)) else added)
        )
        run.heap.set(left, "items", Many() if items is None else items)
        return left
    if name == "or" and isinstance(left, Dict):
        subscripts.update(run, left, right)
        return left
    if isinstance(left, Named) and left.members:
        run.members.note_use(left)
    if isinstance(left, Instance) and left.cls.find(f"__i{name}__") is not MISSING:
        return run.call_method(left, f"__i{name}__", right)
    if isinstance(left, Modelled) and (array := left.as_tensor()) and not array.is_scalar:
        left.set_item(run, Ellipsis, UNKNOWN)
        return left  # an array keeps its shape and dtype
    return binary(run, name, left, right)


def _numbers(run: Machine, name: str, left: float, right: float) -> Value:
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length()
        growth = {"pow": bits * right, "lshift": right, "mul": bits + right.bit_length()}
        if growth.get(name, 0) > MAX_BITS:
            return symbol()
    try:
        result: Value = getattr(operator, f"__{name}__")(left, right)
    except (ArithmeticError, TypeError, ValueError):
        return UNKNOWN
    if isinstance(result, complex):
        return UNKNOWN
    if isinstance(result, int) and not isinstance(result, bool):
        result = traced(result, run.site, is_measured(left) or is_measured(right))
    if isinstance(left, Carrier) or isinstance(right, Carrier):
        result = carrying.attach(run, result, assumptions_of(left, right))[0]
    return result


def _vague_numbers(name: str, left: Value, right: Value) -> Value:
    first, second = (v.dim if isinstance(v, Named) else v for v in (left, right))
    if isinstance(first, (int, Poly)) and isinstance(second, (int, Poly)):
        if name in ("add", "sub", "mul") or (name in ("floordiv", "mod") and second != 0):
            return _computed(name, getattr(operator, name)(first, second), left, right)
        if name == "pow" and isinstance(second, int) and 0 < second <= 4:
            return _computed(name, product([first] * second), left, right)
    kinds = {kind_of(left), kind_of(right)}
    if str in kinds:
        return partly_known(outline_of(left) + outline_of(right)) if name == "add" else SOME_STR
    if None in kinds:
        are_numbers = all(kind_of(it) or getattr(it, "is_number", False) for it in (left, right))
        return (
            SOME_FLOAT
            if are_numbers and (float in kinds or name == "truediv")
            else _labelled(name, left, right)
        )
    if float in kinds or name == "truediv":
        return SOME_FLOAT
    return SOME_BOOL if kinds == {bool} and name in ("and", "or", "xor") else symbol()


def _labelled(name: str, *operands: Value) -> Value:
    """An unknown that hints can spell, as `2 * width` in a layer that was made in a loop."""
    sizes = [it.dim if isinstance(it, Named) else getattr(it, "label", it) for it in operands]
    if name not in ("add", "sub", "mul", "floordiv") or sizes[1] == 0:
        return UNKNOWN
    if not all(isinstance(it, (int, Poly)) for it in sizes) or not (loss := first_loss(*operands)):
        return UNKNOWN
    result, label = Unknown(loss.reason, loss.site), getattr(operator, name)(*sizes)
    result.label = label if isinstance(label, Poly) else None
    return result if result.label else UNKNOWN


def _computed(name: str, size: Dim, *operands: Value) -> Value:
    """What comes of an unknown is `size` only if it is used as one: it may as well be a tensor."""
    unknowns = [operand for operand in operands if isinstance(operand, Named)]
    if not unknowns:
        return size
    if isinstance(size, int):
        return UNKNOWN
    open_ended = sum(not operand.is_scalar for operand in unknowns)
    is_scalar = open_ended < {"add": 2, "mul": 1}.get(name, 3)
    result = Named.computed(unknowns[0], size, is_scalar)
    result.is_number = all(operand.is_number for operand in unknowns)
    return result


def _combined(name: str, left: str, *right: str) -> str:
    if name == "mod" and left.count("%") != left.count("%s"):
        raise ValueError  # a width may ask for any amount of memory
    return left + right[0] if name == "add" else left % right


def _text(name: str, left: str, right: Value) -> Value:
    if name == "add" and isinstance(right, str) and len(left) + len(right) < MAX_TEXT:
        return left + right
    if name == "mul" and isinstance(right, int) and abs(right) * (len(left) + 1) < MAX_TEXT:
        return left * right
    if (
        name == "mod"
        and sequences.is_constant(right)
        and left.count("%") == left.count("%d") + left.count("%s")
    ):
        try:
            text = left % right
            return text if len(text) < MAX_TEXT else SOME_STR
        except (TypeError, ValueError, OverflowError):
            return SOME_STR
    if left in ("cuda:", "cuda:%d", "cuda:%s"):
        return SOME_GPU
    return partly_known(left + outline_of(right)) if name == "add" else SOME_STR


def _sequences(name: str, left: Value, right: Value) -> Value:
    first, second = items_of(left), items_of(right)
    owner = right if first is None else left
    result: Items
    if name == "add":
        if first is None or second is None:
            return UNKNOWN
        result = sequences.concatenate(first, second)
    elif name == "mul" and (first is None or second is None):
        items, times = (first, right) if second is None else (second, left)
        assert items is not None
        count = as_dim(times)
        if isinstance(items, tuple) and isinstance(count, int) and len(items) * count <= MAX_ITEMS:
            result = items * max(count, 0) if items else ()
        else:
            result = Many(element_of(items), count_of(items) * count)
    else:
        return UNKNOWN
    if isinstance(owner, Size) and isinstance(result, tuple):
        return Size(result)
    return List(result) if isinstance(owner, List) else result


def unary(run: Machine, name: str, operand: Value) -> Value:
    if isinstance(operand, Tensor):
        return tensor_op(run, name, operand)
    if isinstance(operand, Modelled):
        return operand.operate(run, name, MISSING, False)
    if isinstance(operand, int) and name == "invert":
        return binary(run, "sub", -1, operand)
    if name != "invert" and not isinstance(operand, Instance):
        return binary(run, "mul", operand, -1 if name == "neg" else 1)
    return FAILED if isinstance(operand, Failed) else UNKNOWN


def is_measured(value: Value) -> bool:
    """Whether it is, or holds, a size of which we claim to know something."""
    if isinstance(value, Traced):
        return value.measured
    if isinstance(value, Poly):
        return any(part.full is not None for part in value.symbols)
    return isinstance(value, tuple) and any(map(is_measured, value))
