"""Tensors made from Python data: `torch.tensor`, the legacy constructors, and parameters."""

from __future__ import annotations

import copy
from functools import reduce

from tensorwise.base.assumptions import Aspect, narrowed
from tensorwise.engine.detectors import cells, reversals
from tensorwise.engine.detectors.device_limits import check_float64
from tensorwise.engine.detectors.wrong_types import reject
from tensorwise.engine.installed import constants
from tensorwise.engine.registry import function, method
from tensorwise.libraries.torch.conversion import KEEP, Target, convert
from tensorwise.model.facts.columns import PositionAsLabel
from tensorwise.model.facts.data import ArraysListed
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of, is_cell
from tensorwise.model.values.containers import Many, Size, count_of, items_of, members_of
from tensorwise.model.values.devices import CPU, Device
from tensorwise.model.values.dims import as_dim, on_full_batch
from tensorwise.model.values.dtypes import FLOAT32, DType, promote_all
from tensorwise.model.values.forms import Form, array_dtype, form_of
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import join_shapes, kind_of
from tensorwise.model.values.objects import Args, Modelled
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor, blank
from tensorwise.model.values.tokens import bounded_in
from tensorwise.model.values.unknown import (
    CELL,
    FAILED,
    SOME_NUMBER,
    UNKNOWN,
    Failed,
    OneOf,
    Value,
    without_none,
)
from tensorwise.ops.signature import SCALAR_DTYPES

MAX_NESTING = 8


def _note_arrays(run: Machine, data: Value) -> None:
    arrays = (m.as_tensor() if isinstance(m, Modelled) else None for m in members_of(data))
    if items_of(data) and all(array is not None and array.shape for array in arrays):
        run.record(ArraysListed(data))


def _rejects_data(run: Machine, data: Value) -> bool:
    form = form_of(data)
    if cells.rejects_objects(run, data, "tensor") or reversals.reject(run, data, "tensor"):
        return True
    if form in (Form.TEXT, Form.TEXTS) and contents_of(data):
        return not run.undecided and reject(run, data, "tensor", (Form.NUMBERS,))
    if form is Form.SERIES and (held := contents_of(data)) and held.axis is None:
        is_late = held.rows.has_gaps and held.rows.starts_late and not run.undecided
        return bool(is_late) and run.blame(PositionAsLabel(True), "tensor", {}, held.assumptions)
    if form is Form.TENSORS:
        sizes = (n for t in members_of(data) if isinstance(t, Tensor) for n in t.shape or ())
        is_nested = any((on_full_batch(size) or 0) > 1 for size in sizes)
        return is_nested and reject(run, data, "tensor", (Form.NUMBERS,))
    return form in (Form.FRAME, Form.ARCHIVE) and reject(run, data, "tensor", (Form.ARRAY,))


def measure(run: Machine, data: Value, depth: int = 0) -> Tensor:
    """The shape and dtype of nested Python data."""
    if isinstance(data, Tensor):
        # Inside a list, a tensor of one element counts as a number.
        return Tensor(() if depth else data.shape, data.dtype)
    if (kind := kind_of(data)) in SCALAR_DTYPES:
        return Tensor((), run.default_dtype if kind is float else SCALAR_DTYPES[kind])
    if is_cell(data) or data is SOME_NUMBER:
        return Tensor((), None)
    if depth > MAX_NESTING:
        return blank()
    if isinstance(data, OneOf):
        parts = [measure(run, option, depth + 1) for option in data.options]
        dtypes = {part.dtype for part in parts}
        shape = reduce(join_shapes, (part.shape for part in parts))
        return Tensor(shape, dtypes.pop() if len(dtypes) == 1 else None)
    if form_of(data) is Form.SERIES:
        return Tensor((run.length(data),), array_dtype(data))
    items = items_of(data)
    if isinstance(data, Modelled):
        if (array := data.as_tensor()) is not None:
            result = Tensor(array.shape, array.dtype)
            result.parsed = array.parsed
            return result
        items = run.iterate(data) if "builtins.range" in data.type_names else None
    if items is None:
        return blank()
    if items == ():
        return Tensor((0,), run.default_dtype)
    members = (items.element,) if isinstance(items, Many) else {id(i): i for i in items}.values()
    parts = [measure(run, member, depth + 1) for member in members]
    inner = reduce(join_shapes, (part.shape for part in parts))
    dtype = promote_all(part.dtype for part in parts)
    return Tensor(None if inner is None else (count_of(items), *inner), dtype)


def _holding(result: Tensor, data: Value, keeps_dtype: bool) -> Tensor:
    if number := bounded_in(data):
        result.bounds = number.bounds
    if (contents := contents_of(data)) is not None:
        result.contents = contents
        if keeps_dtype:
            result.assumptions = narrowed(contents.assumptions, Aspect.DTYPE)
    return result


def created(run: Machine, tensor: Tensor, op: str, device: Device | None) -> Tensor:
    """Gives a new leaf its provenance."""
    run.last_work = run.steps
    tensor.op, tensor.site, tensor.device, tensor.requires_grad = op, run.site, device, False
    return tensor


@function("torch.tensor")
def tensor(
    run: Machine,
    data: Value,
    dtype: Value = None,
    device: Value = None,
    requires_grad: Value = False,
    pin_memory: Value = False,
) -> Value:
    if isinstance(data, Failed) or _rejects_data(run, data):
        return FAILED
    _note_arrays(run, data)
    result = _holding(measure(run, data), data, dtype is None)
    if dtype is not None:
        result.dtype, result.parsed = run.dtype_of(dtype), False
    if isinstance(data, Tensor):
        place, result.inputs = data.device, (data,)
    else:
        # Unknown data may be a tensor, whose device is kept.
        vague = result.shape is None and items_of(data) is None and not isinstance(data, Modelled)
        place = None if vague and run.seeded else run.default_device
        result.strides = None if isinstance(data, Modelled) or result.shape is None else CONTIGUOUS
    created(run, result, "tensor", place if device is None else run.place(device))
    result.requires_grad = run.truth(requires_grad)
    check_float64(run, result, result.inputs)
    if run.frame.outside:
        constants.follow(run, "tensor", (data,), {}, result)
    return result


@function("torch.as_tensor torch.asarray")
def as_tensor(run: Machine, data: Value, dtype: Value = None, device: Value = None) -> Value:
    if isinstance(data, Tensor):
        place = KEEP if device is None else run.place(device)
        return convert(run, data, Target(place, KEEP if dtype is None else run.dtype_of(dtype)))
    result = tensor(run, data, dtype, device)
    if isinstance(result, Tensor) and items_of(data) is None and not isinstance(data, Modelled):
        if result.shape is None:
            result.requires_grad = None
            result.device = None if device is None else result.device
    return result


@function("torch.from_numpy")
def from_numpy(run: Machine, array: Value) -> Value:
    if isinstance(array, Failed) or reject(run, array, "from_numpy", (Form.ARRAY,)):
        return FAILED
    if cells.rejects_objects(run, array := without_none(array), "from_numpy"):
        return FAILED
    if reversals.reject(run, array, "from_numpy"):
        return FAILED
    return created(run, _holding(measure(run, array), array, True), "from_numpy", CPU)


def legacy_tensor(run: Machine, dtype: DType | None, device: Device | None, args: Args) -> Value:
    """`torch.FloatTensor(2, 3)` takes sizes; `torch.FloatTensor([2, 3])` takes data."""
    if any(isinstance(arg, Failed) for arg in args):
        return FAILED
    if len(args) == 1 and isinstance(args[0], Size):
        args = args[0]
    elif len(args) == 1 and kind_of(args[0]) is not int:
        if is_cell(args[0]):
            return created(run, Tensor((as_dim(CELL),), dtype), "empty", device)  # it is a size
        if _rejects_data(run, args[0]):
            return FAILED
        _note_arrays(run, args[0])
        result = created(run, Tensor(measure(run, args[0]).shape, dtype), "tensor", device)
        _holding(result, args[0], False)
        if isinstance(args[0], Tensor):
            result.device, result.requires_grad = args[0].device, None
        return result
    shape = tuple(map(as_dim, args)) if args else (0,)
    return created(run, Tensor(shape, dtype, CONTIGUOUS), "empty", device)


@function("torch.Tensor")
def _tensor_class(run: Machine, *args: Value, device: Value = None) -> Value:
    if len(args) == 1 and isinstance(args[0], Tensor):
        return args[0]
    return legacy_tensor(run, run.default_dtype, run.default_device, args)


@method(Tensor, "new")
def _new(run: Machine, self: Tensor, *args: Value) -> Value:
    return legacy_tensor(run, self.dtype, self.device, args)


@method(Tensor, "new_tensor")
def _new_tensor(run: Machine, self: Tensor, data: Value, **options: Value) -> Value:
    dtype, device = options.get("dtype") or self.dtype, options.get("device") or self.device
    return tensor(run, data, dtype or UNKNOWN, device or UNKNOWN)


def leaf_of(run: Machine, data: Value, op: str, requires_grad: bool | None) -> Tensor:
    """A new tensor object on the same data, with no history."""
    data = without_none(data)
    source = data if isinstance(data, Tensor) else blank()
    result = copy.copy(source)
    result.born, result.node, result.base, result.detached = tick(), None, None, False
    result.op, result.site, result.inputs = op, run.site, (source,)
    result.is_parameter, result.requires_grad, result.layer = False, requires_grad, None
    return result


@function("torch.nn.Parameter torch.nn.parameter.Parameter")
def _parameter(run: Machine, data: Value = None, requires_grad: Value = True) -> Value:
    if data is None:
        data = created(run, Tensor((0,), FLOAT32), "empty", run.default_device)
    result = leaf_of(run, data, "Parameter", run.truth(requires_grad))
    result.is_parameter = True
    return result


@function("torch.nn.Buffer torch.nn.parameter.Buffer")
def _buffer(run: Machine, data: Value, persistent: Value = True) -> Value:
    result = leaf_of(run, data, "Buffer", False)
    result.operands = {"persistent": persistent}
    return result


@function("torch.autograd.Variable torch.autograd.variable.Variable")
def _variable(
    run: Machine, data: Value, requires_grad: Value = False, volatile: Value = False
) -> Value:
    if isinstance(data, Failed):
        return FAILED
    return leaf_of(run, data, "Variable", run.truth(requires_grad))
