"""Asking for devices, and torch's defaults for new tensors."""

from __future__ import annotations

from tensorwise.engine.registry import PRESENT_MODULES, constant, function
from tensorwise.libraries.torch.conversion import LEGACY_TYPES, TensorType
from tensorwise.libraries.torch.switches import Switch, switch_now
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import (
    CPU,
    CUDA,
    MPS,
    SOME_DEVICE,
    SOME_GPU,
    Device,
    parse_device,
)
from tensorwise.model.values.dims import Poly, symbol
from tensorwise.model.values.dtypes import SOME_DTYPE
from tensorwise.model.values.unknown import SOME_BOOL, Value, without_none

PRESENT_MODULES.update(("torch.backends", "torch.backends.mps", "torch.mps"))
function("torch.cuda.is_available")(lambda run: run.is_available("cuda"))
function("torch.accelerator.is_available")(lambda run: run.is_available("accelerator"))
function("torch.backends.mps.is_available torch.backends.mps.is_built torch.mps.is_available")(
    lambda run: run.is_available("mps")
)
function("torch.mps.device_count")(lambda run: int(run.is_available("mps")))
function("xpu.is_available jit.is_scripting jit.is_tracing onnx.is_in_onnx_export", "torch.")(
    lambda run: False
)
function("torch.cuda.is_bf16_supported")(lambda run, *args, **kwargs: SOME_BOOL)
constant("torch.pi math.pi", 3.141592653589793)
constant("torch.inf math.inf", float("inf"))
constant("torch.nan math.nan", float("nan"))
constant("torch.newaxis", None)


@function("torch.cuda.device_count")
def _device_count(run: Machine) -> Value:
    return symbol(minimum=1) if run.is_available("cuda") else 0


function("torch.accelerator.device_count")(lambda run: 1 if run.on_mac else _device_count(run))


@function("torch.accelerator.current_accelerator")
def _current_accelerator(run: Machine, check_available: Value = False) -> Value:
    return Device("mps") if run.on_mac else CUDA if run.has_gpu else None


@function("torch.cuda.current_device torch.accelerator.current_device_index")
def _current_device(run: Machine) -> Value:
    return symbol(minimum=0) if run.current_gpu.index is None else run.current_gpu.index


@function("torch.device")
def _device(run: Machine, type: Value = None, index: Value = None, device: Value = None) -> Value:
    spec = without_none(device if type is None else type)
    if run.on_mac and isinstance(spec, (int, Poly)):
        return MPS
    if isinstance(spec, Poly):
        return SOME_GPU
    parsed = parse_device(spec)
    if parsed is None or index is None or parsed == CPU:
        return parsed or SOME_DEVICE
    if isinstance(index, int):
        return Device(parsed.type, int(index))
    return SOME_GPU if parsed.type == "cuda" else SOME_DEVICE


@function("torch.cuda.set_device torch.accelerator.set_device_index")
def _set_device(run: Machine, device: Value) -> None:
    chosen = run.place_on_gpu(device)
    sure = chosen.type == "cuda" and (chosen == run.current_gpu or not run.undecided)
    run.current_gpu = chosen if sure else SOME_GPU


@function("torch.cuda.device torch.accelerator.device_index")
def _use_device(run: Machine, device: Value) -> Value:
    chosen = run.place_on_gpu(device)
    return Switch("current_gpu", chosen if chosen.type == "cuda" else run.current_gpu)


@function("torch.set_default_device")
def _set_default_device(run: Machine, device: Value) -> None:
    switch_now(run, "default_device", CPU if device is None else run.place(device))


@function("torch.set_default_dtype")
def _set_default_dtype(run: Machine, d: Value) -> None:
    switch_now(run, "default_dtype", run.dtype_of(d))


@function("torch.set_default_tensor_type")
def _set_default_tensor_type(run: Machine, t: Value) -> None:
    kind = LEGACY_TYPES.get(t) if isinstance(t, str) else t
    known = kind.target(run) if isinstance(kind, TensorType) else None
    switch_now(run, "default_device", known and known.device)
    switch_now(run, "default_dtype", known and known.dtype)


function("torch.get_default_dtype")(lambda run: run.default_dtype or SOME_DTYPE)
function("torch.get_default_device")(lambda run: run.default_device or SOME_DEVICE)
