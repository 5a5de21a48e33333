"""A tensor's attributes, and the methods that give Python values."""

from __future__ import annotations

from tensorwise.engine.detectors.scalars import need_one_element
from tensorwise.engine.flow import escape
from tensorwise.engine.installed import constants
from tensorwise.engine.registry import function, getter, method
from tensorwise.engine.tensors import autograd
from tensorwise.engine.tensors.shapes import measured, shape_of
from tensorwise.model.facts.checkpoints import DataReplaced
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, Size, items_of
from tensorwise.model.values.devices import SOME_DEVICE, SOME_GPU, Device
from tensorwise.model.values.dims import Dim, Poly, as_dim, product, symbol
from tensorwise.model.values.dtypes import SOME_DTYPE, DType, Kind
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.tokens import nested
from tensorwise.model.values.unknown import (
    SOME_BOOL,
    SOME_FLOAT,
    SOME_NUMBER,
    SOME_STR,
    UNKNOWN,
    Cause,
    Value,
    as_bool,
    without_none,
)

getter(Tensor, "shape")(lambda run, self: shape_of(self))
getter(Tensor, "device")(lambda run, self: shown_device(self.device))
getter(Tensor, "dtype")(lambda run, self: self.dtype or SOME_DTYPE)
getter(Tensor, "requires_grad")(lambda run, self: as_bool(self.requires_grad))
getter(Tensor, "is_leaf is_sparse is_quantized is_nested is_meta")(lambda run, self: SOME_BOOL)
getter(Tensor, "grad_fn layout names")(lambda run, self: UNKNOWN)
method(Tensor, "is_contiguous is_pinned is_shared")(lambda run, self, *a, **k: SOME_BOOL)


def shown_device(device: Device | None) -> Value:
    """As a program reads it from `.device`."""
    if device is None:
        return SOME_DEVICE
    return SOME_GPU if device.type == "cuda" and device.index is None else device


@getter(Tensor, "is_cuda is_mps is_cpu")
def _is_on(called: str, run: Machine, self: Tensor) -> Value:
    return SOME_BOOL if self.device is None else self.device.type == called.removeprefix("is_")


@method(Tensor, "get_device")
def _get_device(run: Machine, self: Tensor) -> Value:
    return UNKNOWN if self.device is None or self.device.index is None else self.device.index


@getter(Tensor, "ndim")
@method(Tensor, "dim ndimension")
def _rank(run: Machine, self: Tensor) -> Value:
    return run.length(shape_of(self)) if self.shape is None else measured(len(self.shape))


@method(Tensor, "size")
def _size(run: Machine, self: Tensor, dim: Value = None) -> Value:
    shape = shape_of(self)
    return shape if dim is None else as_dim(run.item(shape, dim))


@function("torch.numel")
@method(Tensor, "numel nelement")
def _numel(run: Machine, self: Value) -> Value:
    if isinstance(self, Tensor) and self.shape is not None:
        return measured(self.numel)
    return symbol(minimum=0)


@function("torch.Size")
def _size_class(run: Machine, sizes: Value = ()) -> Value:
    items = items_of(sizes)
    return Size(map(as_dim, items)) if isinstance(items, tuple) else UNKNOWN


method(Size, "numel")(lambda run, self: product(map(as_dim, self)))


@method(Tensor, "element_size")
def _element_size(run: Machine, self: Tensor) -> Value:
    return self.dtype.itemsize if self.dtype else symbol(minimum=1)


@function("torch.is_floating_point")
@method(Tensor, "is_floating_point")
def _is_floating_point(run: Machine, self: Value) -> Value:
    return self.dtype.is_float if isinstance(self, Tensor) and self.dtype else SOME_BOOL


@function("torch.is_complex")
@method(Tensor, "is_complex")
def _is_complex(run: Machine, self: Value) -> Value:
    return self.dtype.kind is Kind.COMPLEX if isinstance(self, Tensor) and self.dtype else SOME_BOOL


def python_number(dtype: DType | None) -> Value:
    """What `.item()` gives."""
    if dtype is None or dtype.kind is Kind.COMPLEX:
        return UNKNOWN
    return SOME_FLOAT if dtype.is_float else SOME_BOOL if dtype.kind is Kind.BOOL else symbol()


@method(Tensor, "item")
def _item(run: Machine, self: Tensor) -> Value:
    need_one_element(run, self, "item")
    numbers = constants.numbers_in(run, self)
    if numbers or self.dtype is not None:
        return numbers[0] if numbers else python_number(self.dtype)
    number = run.lose(Cause.CALL, "item")
    number.is_number = True
    return number


def nested_list(shape: tuple[Dim, ...] | None, dtype: DType | None) -> Value:
    """What `.tolist()` gives."""
    if shape is None:
        return UNKNOWN
    return nested(SOME_NUMBER if dtype is None else python_number(dtype), shape)


@method(Tensor, "tolist")
def _to_list(run: Machine, self: Tensor) -> Value:
    numbers = constants.numbers_in(run, self) if self.shape else None
    return nested_list(self.shape, self.dtype) if numbers is None else List(tuple(numbers))


@method(Tensor, "__setattr__")
def _set_attribute(run: Machine, self: Tensor, name: Value, value: Value) -> None:
    if name == "requires_grad":
        autograd.need_leaf(run, self, run.truth(value))
        run.heap.set(self, "requires_grad", run.truth(value))
    elif name == "grad":
        run.heap.set(self, "has_grad", False)
    elif name == "data":
        source = without_none(value)
        if not isinstance(source, Tensor):
            source = Tensor(None, None)
        self.part_from_kin()
        if self.is_parameter and source.owner is not self.owner and "state_dict" in run.names_read:
            run.record(DataReplaced(self))
        if self.detached and source.owner is not self.owner:
            self.base = None  # on every path, since no join says that it may share storage
        for field in ("shape", "trailing", "dtype", "device", "strides"):
            run.heap.set(self, field, getattr(source, field))


@method(Tensor, "resize_")
def _resize(run: Machine, self: Tensor, *sizes: Value) -> Value:
    items = (
        items_of(sizes[0]) if len(sizes) == 1 and not isinstance(sizes[0], (int, Poly)) else sizes
    )
    self.part_from_kin()
    run.heap.set(self, "shape", tuple(map(as_dim, items)) if isinstance(items, tuple) else None)
    run.heap.set(self, "trailing", None)
    run.heap.set(self, "strides", CONTIGUOUS)
    return self


@method(Tensor, "resize_as_ set_")
def _replace_data(run: Machine, self: Tensor, *args: Value, **kwargs: Value) -> Value:
    escape.forget_tensors(run, self)
    return self


@method(Tensor, "pin_memory share_memory_")
def _itself(run: Machine, self: Tensor, *args: Value) -> Value:
    return self


getter(DType, "is_floating_point")(lambda run, self: getattr(self, "is_float", SOME_BOOL))
getter(DType, "itemsize")(lambda run, self: getattr(self, "itemsize", None) or symbol(minimum=1))
getter(Device, "type")(lambda run, self: getattr(self, "type", SOME_STR))


@getter(Device, "index")
def _index(run: Machine, self: Value) -> Value:
    return self.index if isinstance(self, Device) and self is not SOME_GPU else UNKNOWN
