"""Moving and casting a tensor: `to`, `cuda`, `float`, `type` and their like."""

from __future__ import annotations

from dataclasses import dataclass

from tensorwise.base.assumptions import Aspect, narrowed
from tensorwise.engine.registry import constant, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import CPU, Device
from tensorwise.model.values.dtypes import DTYPES, SOME_DTYPE, DType
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Args, Builtin, Kwargs, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import (
    FAILED,
    SOME_STR,
    UNKNOWN,
    Failed,
    Some,
    Unknown,
    Value,
    options_of,
    without_none,
)
from tensorwise.ops.registry import Devices, Op
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.strides import packed_strides

KEEP = Some("keep")
LEGACY_NAMES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
    "Bool": "bool",
}  # fmt: skip


@dataclass
class Target:
    """Each field is KEEP, or the new value, of which None is unknown."""

    device: Device | Unknown | None = KEEP
    dtype: DType | Unknown | None = KEEP
    relayout: bool = False
    copy: bool = False


class TensorType(Modelled):
    """`torch.FloatTensor`, `torch.cuda.LongTensor` and the other legacy types."""

    is_truthy = True

    def __init__(self, dtype: DType, on_gpu: bool) -> None:
        self.dtype = dtype
        self.on_gpu = on_gpu

    def target(self, run: Machine) -> Target:
        return Target(run.current_gpu if self.on_gpu else CPU, self.dtype)

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        from tensorwise.libraries.torch.construction import legacy_tensor

        args = (UNKNOWN,) if UNKNOWN_KEYWORDS in kwargs else args  # `*sizes` of unknown length
        return legacy_tensor(run, self.dtype, run.current_gpu if self.on_gpu else CPU, args)


LEGACY_TYPES = {
    f"torch.{prefix}{name}Tensor": TensorType(DTYPES[dtype], bool(prefix))
    for name, dtype in LEGACY_NAMES.items()
    for prefix in ("", "cuda.")
}
for _name, _type in LEGACY_TYPES.items():
    constant(_name, _type)
for _name, _dtype in DTYPES.items():
    constant(f"torch.{_name}", _dtype)


def parse_target(run: Machine, args: Args, kwargs: Kwargs) -> Target:
    """The arguments of `Tensor.to`, `Module.to` or `type`."""
    target = Target(relayout="memory_format" in kwargs, copy=kwargs.get("copy", False) is not False)
    for position, value in enumerate((*args[:2], kwargs.get("other"))):
        value = without_none(LEGACY_TYPES.get(value, value) if isinstance(value, str) else value)
        if isinstance(value, Tensor):
            target.device, target.dtype = value.device, value.dtype
        elif isinstance(value, TensorType):
            target = value.target(run)
        elif isinstance(value, (DType, Builtin)) or value is SOME_DTYPE:
            target.dtype = run.dtype_of(value)
        elif value is None or kind_of(value) is bool:
            continue
        elif all(isinstance(option, DType) for option in options_of(value)) or position == 1:
            target.dtype = None
        else:
            target.device = run.place(value)
            names_device = all(isinstance(o, Device) or kind_of(o) for o in options_of(value))
            if not names_device and len(args) == 1 and "dtype" not in kwargs:
                target.dtype = None  # it may be a dtype, or another tensor
    if kwargs.get("device") is not None:
        target.device = run.place(kwargs["device"])
    if kwargs.get("dtype") is not None:
        target.dtype = run.dtype_of(kwargs["dtype"])
    if UNKNOWN_KEYWORDS in kwargs:
        target.device = None if target.device is KEEP else target.device
        target.dtype = None if target.dtype is KEEP else target.dtype
        target.relayout = True
    return target


def _converted(input: Tensor, target: Value) -> Tensor:
    assert isinstance(target, Target)
    result = input.like(input.dtype if isinstance(target.dtype, Unknown) else target.dtype)
    result.device = input.device if isinstance(target.device, Unknown) else target.device
    if target.relayout:
        result.strides = None
    elif input.strides:
        # A copy keeps the order of the axes, and closes the gaps.
        devices = {it.type for it in (input.device, result.device) if it}
        is_copy = target.copy or len(devices) > 1 or len({input.dtype, result.dtype} - {None}) > 1
        packed = packed_strides(input)
        result.strides = packed if is_copy or packed == input.strides else None
    return result


_CONVERT = Op("to", _converted, devices=Devices.OWN)


def convert(run: Machine, tensor: Tensor, target: Target) -> Value:
    same_device = target.device is KEEP or (tensor.device and target.device == tensor.device)
    same_dtype = target.dtype is KEEP or (tensor.dtype and target.dtype is tensor.dtype)
    if same_device and same_dtype and not target.relayout and not target.copy:
        return tensor
    result = tensor_calls.apply(run, _CONVERT, (tensor, target), {})
    if isinstance(result, Tensor):
        result.misplaced = tensor.misplaced and target.device is KEEP
        if result.assumptions:
            kept = Aspect.WHOLE if target.dtype is KEEP else ~Aspect.DTYPE
            kept &= Aspect.WHOLE if target.device is KEEP else ~Aspect.DEVICE
            result.assumptions = narrowed(result.assumptions, kept)
        moves = isinstance(target.device, Device) and tensor.device is not None
        casts = isinstance(target.dtype, DType) and tensor.dtype is not None
        if same_dtype and not same_device:
            run.note_moved(tensor, tensor.owner, result)
        if not (moves and not same_device) and not (casts and not same_dtype) and not target.copy:
            # It may be the tensor itself, and so a leaf; or it may be a copy.
            result.excused = result.excused or (tensor.node is None and bool(tensor.requires_grad))
    return result


@method(Tensor, "to")
def _to(run: Machine, self: Tensor, *args: Value, **kwargs: Value) -> Value:
    if any(isinstance(arg, Failed) for arg in args):
        return FAILED
    return convert(run, self, parse_target(run, args, kwargs))


@method(Tensor, "type")
def _type_method(
    run: Machine, self: Tensor, dtype: Value = None, non_blocking: Value = False
) -> Value:
    if dtype is None:
        return SOME_STR
    is_vague = isinstance(dtype, Unknown) and dtype is not SOME_DTYPE
    return convert(run, self, Target(None, None) if is_vague else parse_target(run, (dtype,), {}))


@method(Tensor, "type_as")
def _type_as(run: Machine, self: Tensor, other: Value) -> Value:
    other = without_none(other)
    known = isinstance(other, Tensor)
    return convert(run, self, parse_target(run, (other,), {}) if known else Target(None, None))


@method(Tensor, "cuda")
def _cuda(run: Machine, self: Tensor, device: Value = None, *args: Value, **kwargs: Value) -> Value:
    return convert(run, self, Target(run.place_on_gpu(device), relayout="memory_format" in kwargs))


@method(Tensor, "cpu")
def _cpu(run: Machine, self: Tensor, memory_format: Value = None) -> Value:
    return convert(run, self, Target(CPU, relayout=memory_format is not None))


@method(Tensor, "float double half bfloat16 long int short bool cfloat cdouble byte char")
def _cast(called: str, run: Machine, self: Tensor, **options: Value) -> Value:
    dtype = DTYPES[LEGACY_NAMES.get(called.title(), called)]
    return convert(run, self, Target(dtype=dtype, relayout=bool(options)))
