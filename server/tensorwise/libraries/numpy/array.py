"""An array, and what NumPy makes of other values when it needs one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce

from tensorwise.engine.detectors import cells, readers, reversals
from tensorwise.engine.flow import widening
from tensorwise.engine.registry import Body, function, lookup
from tensorwise.engine.tensors.autograd import write_unsure
from tensorwise.libraries.numpy.dtypes import promote
from tensorwise.model.facts.core import Fault
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import is_cell
from tensorwise.model.values.containers import Items, List, Many, count_of, items_of, map_items
from tensorwise.model.values.contents import Contents, joined
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import Dim, as_dim, symbol
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT64, DType
from tensorwise.model.values.forms import Form, Formed
from tensorwise.model.values.joins import join_shapes, kind_of
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import NeedsShape, Shape, Tensor
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    UNKNOWN,
    NotKnown,
    OneOf,
    Unknown,
    Value,
    without_none,
)
from tensorwise.ops import common
from tensorwise.ops.registry import op_named
from tensorwise.ops.sizes import sizes_of
from tensorwise.syntax.parsed import Site

MAX_NESTING = 8
MAX_UNBOUND = 8
NUMBER_DTYPES: dict[type | None, DType] = {bool: BOOL, int: INT64, float: FLOAT64}
UFUNCS = {
    "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide",
    "pow": "power", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
    "lshift": "left_shift", "rshift": "right_shift", "neg": "negative", "pos": "positive",
    "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal",
}  # fmt: skip


class Array(Formed):
    """None is unknown. With no axes, it stands for a NumPy scalar."""

    number: float | None = None  # of a scalar, where it is known
    bounds: tuple[int, int] | None = None  # of random integers, until something writes to them
    parsed = False  # the unknown dtype is one that pandas gives to text, so never a narrow float
    contents: Contents | None = None
    reversal: Site | None = None  # that gave this view a negative stride
    lender: Tensor | None = None  # whose memory it shares
    is_draw = False  # it holds positions that were picked at random

    def __init__(self, shape: Iterable[Dim] | None, dtype: DType | None) -> None:
        self.shape: Shape | None = None if shape is None else tuple(shape)
        self.dtype = dtype
        if self.shape:
            self.type_names = ("numpy.ndarray",)

    @property
    def form(self) -> Form | None:
        return Form.ARRAY if self.shape else None

    @property
    def array_dtype(self) -> DType | None:
        return self.dtype

    @property
    def dims(self) -> Shape:
        """The shape, for code that cannot go on without it."""
        if self.shape is None:
            raise NotKnown
        return self.shape

    def with_shape(self, shape: Iterable[Dim] | None) -> Array:
        result = Array(shape, self.dtype).lost(self.loss)
        result.parsed = self.parsed
        return result

    def sampled(self, shape: Iterable[Dim] | None) -> Array:
        """The same items, or some that are picked with no regard to their values."""
        result = self.with_shape(shape)
        result.bounds, result.is_draw = self.bounds, self.is_draw
        return result

    def holding(self, contents: Contents | None) -> Array:
        """For a new array."""
        self.contents = contents
        return self

    def as_draw(self) -> Array:
        """For a new array."""
        self.is_draw = True
        return self

    def viewed(self, shape: Iterable[Dim] | None, order: Sequence[int] | None = None) -> Array:
        """The same items in another shape, or with the axes in this `order`."""
        result, contents = self.sampled(shape), self.contents
        if contents is None:
            return result
        moved = contents.permuted(order) if order else contents.reshaped(self.shape, result.shape)
        return result.holding(moved or contents.blurred())

    def copied(self) -> Array:
        return self.viewed(self.shape) if self.reversal else self

    def as_tensor(self) -> Tensor:
        result = Tensor(self.shape, self.dtype)
        result.device, result.requires_grad, result.is_scalar = CPU, False, self.shape == ()
        result.parsed, result.contents = self.parsed, self.contents
        if self.bounds is not None:
            result.bounds = self.bounds
        return result

    def as_number(self) -> Value:
        return self if self.number is None else self.number

    def attribute(self, run: Machine, name: str) -> Value:
        if name in ("flat", "view", "itemset", "partition", "data"):
            self.surrender(run)
        return UNKNOWN

    def surrender(self, run: Machine) -> None:
        if self.contents is not None:
            self.contents.spoil(run.heap)
        if self.lender is not None:
            write_unsure(run, self.lender)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        if name in ("shape", "dtype"):
            self.forget(run)

    def forget(self, run: Machine) -> None:
        """For the rare changes in place. It bypasses the journal, and so holds on every path."""
        self.shape = self.dtype = self.bounds = self.contents = None

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        self.bounds = None
        self.surrender(run)
        if self.dtype is not None:  # an array of objects may hold a tensor as it is
            readers.check_stored(run, value)
        super().set_item(run, index, value)

    def item(self, run: Machine, index: Value) -> Value:
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            readers.check_stored(run, part)
        part = run.call(lookup("numpy.ndarray.__getitem__"), self, index)
        if isinstance(part, Array) and part.shape and reversals.is_reversing(index):
            is_view = not any(isinstance(it, (Modelled, Tensor, List, Unknown)) for it in parts)
            part.reversal = run.site if is_view and self.reversal is None else None
        return part

    def iterate(self, run: Machine) -> Items:
        rows = self.length(run)
        row = self.item(run, 0 if self.contents is None else symbol(minimum=0))
        return (row,) * rows if isinstance(rows, int) and rows <= MAX_UNBOUND else Many(row, rows)

    def length(self, run: Machine) -> Dim:
        return self.shape[0] if self.shape else symbol(minimum=0)

    def operate(self, run: Machine, operator: str, other: Value, reflected: bool) -> Value:
        operands = (self,) if other is MISSING else (other, self) if reflected else (self, other)
        return run.call(lookup(f"numpy.{UFUNCS.get(operator, operator)}"), *operands)

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Array)
        dtype = self.dtype if self.dtype is other.dtype else None
        either = self.contents or other.contents
        contents = joined(self.contents, other.contents)
        if either and not contents:
            contents = replace(either.blurred(), objects=())
        return Array(join_shapes(self.shape, other.shape), dtype).holding(contents)

    def covers(self, other: Modelled) -> bool:
        assert isinstance(other, Array)
        same_shape = self.shape is None or widening.covers(self.shape, other.shape)
        return (
            same_shape and self.dtype in (None, other.dtype) and self.number in (None, other.number)
        )


def value_of(shape: Iterable[Dim] | None, dtype: DType | None) -> Value:
    """A result. One item of an unknown dtype may be any object, such as a string."""
    result = Array(shape, dtype)
    return UNKNOWN if result.shape == () and dtype is None else result


def by_op(op_name: str, *args: Value) -> Value:
    """What torch's op makes of arrays of these shapes. None if it is unknown, or if it fails."""

    def stand_in(value: Value) -> Value:
        if isinstance(value, Array):
            return Tensor(value.shape, None)
        return map_items(stand_in, value) if isinstance(value, (tuple, Many)) else value

    op = op_named(f"torch.{op_name}")
    try:
        operands = op.signature.convert(op.signature.assign(tuple(map(stand_in, args)), {}))
        return op.signature.invoke(op.function, operands)
    except (NotKnown, NeedsShape, Fault):
        return None


def shape_by(op_name: str, *args: Value) -> Shape | None:
    result = by_op(op_name, *args)
    return result.shape if isinstance(result, Tensor) else None


def broadcast(*arrays: Array) -> Shape | None:
    try:
        return common.broadcast(None, *(Tensor(array.shape, None) for array in arrays)).shape
    except Fault:
        return None


def flat(array: Array) -> Array:
    return array.viewed(shape_by("ravel", array))


def routine(names: str) -> Callable[[Body], Body]:
    """Models `numpy.<name>` for each name."""
    return function(names, "numpy.")


def shape_from(size: Value) -> Shape | None:
    """An argument that is a size or a sequence of them."""
    is_scalar = isinstance(size, Array) and size.shape == ()
    try:
        return (as_dim(size),) if is_scalar else sizes_of((size,))
    except Fault:
        return None


def cast(run: Machine, source: Array, dtype: DType | None, op: str) -> Value:
    """`source.astype(dtype)`."""
    result = Array(source.shape, dtype).lost(source.loss)
    if dtype is INT64:
        result.bounds = source.bounds
    if source.contents is None:
        return result
    if cells.rejects_cast(run, source.contents, dtype, op):
        return FAILED
    return result.holding(source.contents.cast(dtype))


def as_array(value: Value, depth: int = 0) -> Array:
    """`np.asarray`."""
    value = without_none(value)
    if isinstance(value, Array):
        return value
    if isinstance(value, Tensor):
        return Array(value.shape, value.dtype)
    if (kind := kind_of(value)) is not None:
        return Array((), NUMBER_DTYPES.get(kind))
    if is_cell(value):
        return Array((), None)
    if isinstance(value, ArrayLike):
        return value.as_array()
    items = items_of(value)
    if depth > MAX_NESTING or (items is None and not isinstance(value, OneOf)):
        return Array(None, None)
    if isinstance(value, OneOf):
        parts = [as_array(option, depth + 1) for option in value.options]
        dtypes = {part.dtype for part in parts}
        shape = reduce(join_shapes, (part.shape for part in parts))
        return Array(shape, dtypes.pop() if len(dtypes) == 1 else None)
    if not items:
        return Array((0,), FLOAT64)
    members = (items.element,) if isinstance(items, Many) else {id(i): i for i in items}.values()
    parts = [as_array(member, depth + 1) for member in members]
    inner = reduce(join_shapes, (part.shape for part in parts))
    if len({len(part.shape) for part in parts if part.shape is not None}) > 1 or (
        inner is None and any(part.shape == () for part in parts)
    ):
        return Array(None, None)  # ragged, so at best an array of objects
    shape = None if inner is None else (count_of(items), *inner)
    return Array(shape, promote(part.dtype for part in parts))


class ArrayLike(Formed):
    """An object of another library that NumPy can convert, such as an image or a table."""

    wraps_results = False

    def as_array(self) -> Array:
        raise NotImplementedError

    @property
    def array_dtype(self) -> DType | None:
        return self.as_array().dtype


def own_array(value: Value) -> Array:
    """For the many functions that let a tensor or a table answer with an object of its own kind."""
    if isinstance(value, Tensor) or (isinstance(value, ArrayLike) and value.wraps_results):
        raise NotKnown
    return as_array(value)
