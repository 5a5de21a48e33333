"""Binds a program's arguments to an op's parameters, as the op's annotations ask.

    Tensor      a tensor; an unknown value becomes a tensor of which nothing is known
    Operand     the same, or a Python number, which becomes a 0-dim tensor with `is_scalar`
    Tensors     a list or tuple of tensors, spelled out
    Many        a sequence of unknown length, whose `element` is a tensor
    Dim, Dims   a size, or a sequence of them (a lone size is wrapped); unknown ones become symbols
    Ints        a known int or a sequence of them, as a tuple
    Number      any number, known or not; only its presence matters
    int, float, bool, str, None, DType      a known value of that type
    Value       anything, as it is; tensors inside tuples, lists and slices count as inputs

Alternatives are joined with `|`. `*sizes: Dim` and `*axes: int` also accept one sequence.
An argument that fits no alternative raises NotKnown.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from itertools import dropwhile
from types import MethodType
from typing import TypeAlias

from tensorwise.model.values.containers import Dict, List, Many, items_of
from tensorwise.model.values.dims import Assumed, Dim, Named, Poly, Traced, as_dim
from tensorwise.model.values.dtypes import BOOL, COMPLEX64, FLOAT32, INT64, DType
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import CONTIGUOUS, Presumed, Tensor, blank
from tensorwise.model.values.unknown import (
    MISSING,
    UNKNOWN,
    NotKnown,
    OneOf,
    Unknown,
    Value,
    unknown_like,
    without_none,
)

Operand: TypeAlias = Tensor
Tensors: TypeAlias = tuple[Tensor, ...]
Dims: TypeAlias = tuple[Dim, ...]
Ints: TypeAlias = tuple[int, ...]
Number: TypeAlias = object

Converter: TypeAlias = Callable[[Value], Value]  # gives MISSING for a value that does not fit

SCALAR_DTYPES: dict[type | None, DType] = {bool: BOOL, int: INT64, float: FLOAT32}
KIND_DTYPES = {dtype.kind: dtype for dtype in (BOOL, INT64, FLOAT32, COMPLEX64)}
NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}
UNKNOWN_KEYWORDS = "**"  # the key under which a call passes keywords that we cannot list


def scalar(dtype: DType | None) -> Tensor:
    result = Tensor((), dtype, CONTIGUOUS)
    result.is_scalar, result.requires_grad = True, False
    return result


def is_vague(value: Value) -> bool:
    """It might be a tensor, a number or anything else."""
    if isinstance(value, Unknown):
        return value.kind is None
    return isinstance(value, OneOf)


def known_ints(value: Value) -> Ints:
    items = items_of(value)
    if not isinstance(items, tuple) or not all(isinstance(item, int) for item in items):
        raise NotKnown
    return tuple(item for item in items if isinstance(item, int))


def _tensor(value: Value) -> Value:
    return value if isinstance(value, Tensor) else MISSING


def _operand(value: Value) -> Value:
    if isinstance(value, Modelled) and (array := value.as_tensor()) and array.is_scalar:
        value = array
    if isinstance(value, Tensor):
        if value.is_scalar and value.dtype is not None:
            return scalar(KIND_DTYPES[value.dtype.kind])  # a NumPy scalar counts as Python's
        return value
    dtype = COMPLEX64 if isinstance(value, complex) else SCALAR_DTYPES.get(kind_of(value))
    if isinstance(value, Unknown) and value.is_number:
        return scalar(None)
    if dtype is None and isinstance(value, OneOf):
        kinds = {kind_of(option) for option in value.options}
        return scalar(None) if kinds <= SCALAR_DTYPES.keys() else MISSING
    return MISSING if dtype is None else scalar(dtype)


def _as_tensor(value: Value) -> Tensor:
    value = without_none(value)
    if isinstance(value, Presumed):
        return value.tensor
    return value if isinstance(value, Tensor) else blank(value)


def _tensors(value: Value) -> Value:
    items = items_of(value)
    return tuple(map(_as_tensor, items)) if isinstance(items, tuple) else MISSING


def _many(value: Value) -> Value:
    items = items_of(value)
    return Many(_as_tensor(items.element), items.length) if isinstance(items, Many) else MISSING


def _dim(value: Value) -> Value:
    if isinstance(value, (int, Poly)):
        return value
    if isinstance(value, Named) and value.is_scalar:
        return value.dim
    return as_dim(value) if isinstance(value, Tensor) and value.shape == () else MISSING


def _dims(value: Value) -> Value:
    items = items_of(value)
    if isinstance(items, tuple):
        return MISSING if any(items_of(i) is not None for i in items) else tuple(map(as_dim, items))
    return (value,) if kind_of(value) is int else MISSING


def _ints(value: Value) -> Value:
    items = (value,) if isinstance(value, int) else items_of(value)
    known = isinstance(items, tuple) and all(isinstance(item, int) for item in items)
    return items if known else MISSING


def _instance_of(*kinds: type) -> Converter:
    return lambda value: value if isinstance(value, kinds) else MISSING


CONVERTERS: dict[str, Converter] = {
    "Tensor": _tensor,
    "Operand": _operand,
    "Tensors": _tensors,
    "Many": _many,
    "Dim": _dim,
    "Dims": _dims,
    "Ints": _ints,
    "Number": lambda value: value,
    "Value": lambda value: value,
    "int": _instance_of(int),
    "float": _instance_of(int, float),
    "bool": _instance_of(int),
    "str": _instance_of(str),
    "None": _instance_of(type(None)),
    "DType": _instance_of(DType),
}
# The commonest arguments, which need no call of a converter.
_INTEGERS = frozenset([int, Traced, Assumed, bool])
_AS_IS: dict[str, Collection[type]] = {
    "Tensor": {Tensor},
    **dict.fromkeys(("Dim", "int", "bool"), _INTEGERS),
    **dict.fromkeys(("Value", "Number"), _INTEGERS | {Tensor, float, str, tuple, type(None)}),
}


def _converter(annotation: str) -> Converter:
    names = [name.strip() for name in annotation.split("|")]
    exact = [CONVERTERS[name] for name in names]
    # An unknown value has one reading only if the parameter has one besides None.
    required = {name for name in names if name != "None"}
    guess: Converter | None = None
    if required <= {"Tensor", "Operand"}:
        guess = _as_tensor
    elif names == ["Dim"]:
        guess = as_dim
    elif required == {"Tensors", "Many"}:
        guess = lambda value: Many(blank(value))  # noqa: E731

    def convert(value: Value) -> Value:
        if isinstance(value, OneOf) and guess is _as_tensor:
            value = without_none(value)
        for attempt in exact:
            converted = attempt(value)
            if converted is not MISSING:
                return converted
        if guess is not None and (is_vague(value) or guess is as_dim):
            return guess(value)
        raise NotKnown

    return convert


class Signature:
    def __init__(self, function: Callable[..., Value], skip: int = 0) -> None:
        # Read from the code object: `inspect` would double the start-up time.
        code, skip = function.__code__, skip + isinstance(function, MethodType)
        count, keyword_count = code.co_argcount, code.co_kwonlyargcount
        self.positional = code.co_varnames[skip:count]
        self.names = code.co_varnames[skip : count + keyword_count]
        self.rest = code.co_varnames[count + keyword_count] if code.co_flags & 0x04 else None
        defaults = function.__defaults__ or ()
        self.defaults: dict[str, Value] = {
            **dict(zip(code.co_varnames[count - len(defaults) : count], defaults, strict=True)),
            **(function.__kwdefaults__ or {}),
        }
        self.annotations: dict[str, str] = function.__annotations__
        self._converters: dict[str, Converter] = {}
        self._taken_as_is: dict[str, Collection[type]] = {}

    @property
    def starts_with_tensor(self) -> bool:
        return bool(self.positional) and self.annotations[self.positional[0]] == "Tensor"

    def settings(self, without: Collection[str]) -> Signature:
        """What follows the leading tensors, with each argument taken as it is."""
        rest = dropwhile(lambda name: self.annotations[name] == "Tensor", self.names)
        result = copy.copy(self)
        result.names = tuple(name for name in rest if name not in without)
        result.positional = tuple(name for name in self.positional if name in result.names)
        result.defaults = {name: it for name, it in self.defaults.items() if name in result.names}
        result.annotations, result._converters = dict.fromkeys(result.names, "Value"), {}
        result._taken_as_is = {}
        return result

    def assign(self, args: tuple[Value, ...], kwargs: dict[str, Value]) -> dict[str, Value]:
        """The arguments by parameter name, unconverted. Raises NotKnown if the call cannot bind."""
        given = dict(zip(self.positional, args, strict=False))
        if self.rest is not None:
            given[self.rest] = args[len(self.positional) :]
        elif len(args) > len(self.positional):
            raise NotKnown
        for name, value in kwargs.items():
            if name not in self.names:
                name = NUMPY_SPELLINGS.get(name, name)
            if name == self.rest:
                given[name] = (value,)
            elif name in self.names and name not in given:
                given[name] = value
            elif name != UNKNOWN_KEYWORDS:
                raise NotKnown
        if len(given) < len(self.names) + (self.rest is not None):
            for name in self.names:
                if name not in given:
                    if UNKNOWN_KEYWORDS in kwargs:
                        given[name] = UNKNOWN
                    elif name not in self.defaults:
                        raise NotKnown
        return given

    def convert(self, given: dict[str, Value]) -> dict[str, Value]:
        operands = given.copy()
        for name, value in given.items():
            if type(value) not in self._taken_as_is.get(name, ()):
                operands[name] = self._convert(name, value)
        return operands

    def _convert(self, name: str, value: Value) -> Value:
        convert = self._converters.get(name)
        if convert is None:
            convert = self._converters[name] = _converter(self.annotations[name])
            if name != self.rest:
                self._taken_as_is[name] = _AS_IS.get(self.annotations[name].partition(" ")[0], ())
        if name != self.rest:
            return convert(value)
        assert isinstance(value, tuple)
        if len(value) == 1 and self.annotations[name] != "Value":
            if isinstance(value[0], Many) or is_vague(value[0]):
                raise NotKnown  # it may be a whole shape
            if isinstance(value[0], (tuple, List)):
                value = items_of(value[0])
        if not isinstance(value, tuple):
            raise NotKnown
        return tuple(map(convert, value))

    def invoke(self, function: Callable[..., Value], operands: dict[str, Value]) -> Value:
        if self.rest is None:
            return function(**operands)
        keywords = dict(operands)
        leading = [keywords.pop(name) for name in self.positional]
        rest = keywords.pop(self.rest)
        assert isinstance(rest, tuple)
        return function(*leading, *rest, **keywords)


def keywords_of(mapping: Value) -> dict[str, Value]:
    """What `**mapping` passes."""
    if not isinstance(mapping, Dict):
        return {UNKNOWN_KEYWORDS: UNKNOWN}
    named, others = mapping.entries.named, mapping.entries.others
    return named if others is MISSING else named | {UNKNOWN_KEYWORDS: unknown_like(others)}
