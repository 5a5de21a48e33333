"""What autocast makes of an op's operands."""

from __future__ import annotations

import copy

from tensorwise.model.facts.dtypes import UnsafeToAutocast
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64, DType
from tensorwise.model.values.objects import Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ops.registry import Autocast, Op

_GPU_ONLY = (Autocast.FLOAT32_ON_GPU, Autocast.LOWER_ON_GPU, Autocast.WIDEST_ON_GPU)
_CPU_ONLY = (Autocast.FLOAT32_ON_CPU, Autocast.WIDEST_ON_CPU)


def cast_operands(run: Machine, op: Op, operands: Kwargs, in_place: bool) -> Kwargs:
    run.minds_machine = True
    kind = op.autocast if isinstance(op.autocast, Autocast) else op.autocast(operands)
    if kind in (Autocast.WIDEST_ON_GPU, Autocast.WIDEST_ON_CPU):
        dtypes = {value.dtype for value in operands.values() if isinstance(value, Tensor)}
        floats = {dtype for dtype in dtypes if dtype is None or dtype.is_float}
        if in_place or len(floats) < 2:
            return operands
        kind = Autocast.UNKNOWN if None in floats else kind
    if kind is Autocast.UNCHANGED:
        return operands
    return {name: _cast(run, kind, value) for name, value in operands.items()}


def _cast(run: Machine, kind: Autocast, value: Value) -> Value:
    if isinstance(value, tuple) and value and isinstance(value[0], Tensor):
        return tuple(_cast(run, kind, item) for item in value)
    if not isinstance(value, Tensor) or value.is_scalar:
        return value
    if kind is Autocast.UNSAFE_ON_GPU and run.autocast.get("cuda"):
        if value.device is not None and value.device.type == "cuda" and run.can_use(value.device):
            raise UnsafeToAutocast(value)
    if value.dtype is None or not value.dtype.is_float or value.dtype is FLOAT64:
        return value
    dtype: DType | None = None
    if value.device is not None and None not in run.autocast:
        if value.device.type not in run.autocast:
            return value
        if kind in (_GPU_ONLY if value.device == CPU else _CPU_ONLY):
            return value
        dtype = run.autocast[value.device.type]
        # MPS has lists of its own, which change from version to version.
        if kind is Autocast.UNKNOWN or value.device.type == "mps":
            dtype = None
        elif dtype is not None and kind not in (Autocast.LOWER, Autocast.LOWER_ON_GPU):
            dtype = FLOAT32
    cast = copy.copy(value)
    cast.dtype = dtype
    return cast
