"""Applies an op: all that is the same for every op, around the function that gives its shape."""

from __future__ import annotations

import copy
from collections.abc import Iterable

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Aspect, narrowed
from tensorwise.engine.detectors import device_limits, stray_arrays, tuples
from tensorwise.engine.flow import escape
from tensorwise.engine.installed import constants
from tensorwise.engine.tensors import autocasting, autograd, ranks
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.calls import Applied, Attempted
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.devices import DeviceMismatch
from tensorwise.model.facts.dtypes import DTypeFault, InPlacePromotion
from tensorwise.model.facts.shapes import InPlaceGrowth
from tensorwise.model.machine import Machine
from tensorwise.model.provenance import loaded_rows
from tensorwise.model.values.containers import List, Many, members_of
from tensorwise.model.values.devices import CPU, Device
from tensorwise.model.values.dims import Assumed, Traced, differs, on_full_batch, role_of, symbol
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64
from tensorwise.model.values.heap import tick
from tensorwise.model.values.objects import Args, Instance, Kwargs
from tensorwise.model.values.tensor import NeedsShape, Shape, Tensor, blank
from tensorwise.model.values.unknown import (
    FAILED,
    UNKNOWN,
    Failed,
    NotKnown,
    OneOf,
    Unknown,
    Value,
    first_loss,
)
from tensorwise.ops.registry import GENERIC_KEYWORDS, Autocast, Devices, Op
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

MAX_NESTING = 4
MAX_SIZE = 2**63  # torch has no larger, and repeated ops could square it without end
_NO_OPTIONS: Kwargs = {}
_PLAIN = frozenset([int, Traced, Assumed, bool, float, str, type(None)])  # most arguments


def apply(run: Machine, op: Op, args: Args, kwargs: Kwargs, in_place: bool = False) -> Value:
    run.last_work = run.steps = run.steps + 1
    run.ops += 1
    if op.name + "()" in run.watched:
        run.record(Attempted(op.name, args, kwargs))
    options = _NO_OPTIONS
    if not GENERIC_KEYWORDS.isdisjoint(kwargs) or UNKNOWN_KEYWORDS in kwargs:
        options, kwargs = _split_options(op, kwargs)
    inputs: list[Tensor] = []
    if not _collect((*args, *kwargs.values()), inputs):
        escape.lose_graph((args, tuple(kwargs.values())))
        return FAILED
    operands: Kwargs = {}
    try:
        given = op.signature.assign(args, kwargs)
        if not GENERIC_KEYWORDS.isdisjoint(given):
            options = {**options, **{k: v for k, v in given.items() if k in GENERIC_KEYWORDS}}
        operands = op.signature.convert(given)
        inputs.clear()
        _collect(operands.values(), inputs)
        result = _evaluate(run, op, operands, inputs, in_place)
        if op.name in ranks.BROADCASTING and isinstance(result, Tensor) and result.shape is None:
            ranks.keep_rank(op.name, args, inputs, result)
        if not op.integers_on_cuda:
            device_limits.check_integers(run, op, operands, inputs)
    except NotKnown:
        if not operands and args and op.signature.starts_with_tensor:
            if tuples.reject(run, args[0], op.name) or stray_arrays.reject(run, op, args):
                escape.lose_graph(tuple(inputs))
                return FAILED
        misfit = args and op.signature.starts_with_tensor and not isinstance(args[0], Tensor)
        vague = any(isinstance(a, Unknown) for a in (*args, *kwargs.values()))
        if not operands and (misfit or vague):
            # One of them may be a tensor, on any device. The fallback goes by the first.
            inputs.insert(
                len(inputs) if args and isinstance(args[0], Tensor) else 0,
                blank(first_loss(*args, *kwargs.values())),
            )
        result = _fall_back(op, inputs)
    except Fault as fault:
        _fail(run, op, fault, operands, inputs)
        return FAILED

    flag = options.get("inplace", False)
    if args and result is args[0]:
        flag = False  # dropout that is switched off writes nothing
    if op.name in run.watched and operands:
        run.record(Applied(op.name, operands, result, in_place or flag is True))
    if run.on_op is not None:
        run.on_op(op, operands, inputs, result, in_place or flag is True)
    if in_place or flag is True:
        return _write_back(run, op, operands, inputs, result, args[0] if args else None)
    if flag is not False and inputs:
        autograd.write_unsure(run, inputs[0])
    if options.get("out") is not None:
        escape.forget_tensors(run, options["out"])
    _finish(run, op, operands, inputs, result, options)
    if run.frame.outside and not run.module_depth:
        constants.follow(run, op.name, args, kwargs, result)
    return result


def _split_options(op: Op, kwargs: Kwargs) -> tuple[Kwargs, Kwargs]:
    options = {name: value for name, value in kwargs.items() if name in GENERIC_KEYWORDS}
    rest = {k: v for k, v in kwargs.items() if k not in options or k in op.signature.names}
    if UNKNOWN_KEYWORDS in kwargs:
        options = {**dict.fromkeys(("dtype", "device", "requires_grad"), UNKNOWN), **options}
    return options, rest


def _collect(values: Iterable[Value], tensors: list[Tensor], depth: int = 0) -> bool:
    """Adds the tensors among `values` and in their sequences. False if one of them has failed."""
    sound = True
    for value in values:
        if type(value) in _PLAIN:
            continue
        if isinstance(value, Tensor):
            if not value.is_scalar:
                tensors.append(value)
        elif isinstance(value, Failed):
            sound = False
        elif isinstance(value, (tuple, List, Many, OneOf)) and depth < MAX_NESTING:
            members = value.options if isinstance(value, OneOf) else members_of(value)
            sound &= _collect(members, tensors, depth + 1)
    return sound


def _evaluate(
    run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor], in_place: bool
) -> Value:
    if run.autocast:
        operands = autocasting.cast_operands(run, op, operands, in_place)
    try:
        return op.signature.invoke(op.function, operands)
    except NeedsShape as need:
        if need.tensor.is_summary:
            # What this call shows of one member says nothing of the others.
            one = copy.copy(need.tensor)
            one.born, one.is_summary, one.blur = tick(), False, None
            if not any(value is need.tensor for value in operands.values()):
                raise NotKnown from None
            inputs[:] = [one if t.born == need.tensor.born else t for t in inputs]
            operands = {k: one if v is need.tensor else v for k, v in operands.items()}
            return _evaluate(run, op, operands, inputs, in_place)
        shape = _with_loaded_rows(need.tensor, need.shape)
        for tensor in {need.tensor, *(t for t in inputs if t.born == need.tensor.born)}:
            run.assume_shape(tensor, shape, need.assumption)
        return _evaluate(run, op, operands, inputs, in_place)


def _with_loaded_rows(tensor: Tensor, shape: Shape) -> Shape:
    """A loader puts the batch first, wherever the op would like to have it."""
    rows = loaded_rows(tensor)
    if rows is None or len(shape) < 2 or isinstance(shape[0], int):
        return shape
    others = (symbol("T", 1, "time") if role_of(size) == "batch" else size for size in shape[1:])
    return (rows, *others)


def _fall_back(op: Op, inputs: list[Tensor]) -> Value:
    if op.fallback is not None and inputs:
        return op.fallback(inputs[0])
    if op.gives_tensor:
        return blank()
    escape.lose_graph(tuple(inputs))
    return UNKNOWN


def _fail(run: Machine, op: Op, fault: Fault, operands: Kwargs, inputs: list[Tensor]) -> None:
    escape.lose_graph(tuple(inputs))
    if not may_blame(*inputs):
        return
    if isinstance(fault, DTypeFault) and run.autocast and op.autocast is Autocast.UNCHANGED:
        dtypes = [tensor.dtype for tensor in inputs]
        if all(dtype is None or dtype.is_float for dtype in dtypes):
            return  # autocast reconciles float dtypes for more ops than we list
    run.blame(fault, op.name, operands, NO_ASSUMPTIONS.union(*(t.assumptions for t in inputs)))


def _common_device(
    run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor], writes_first: bool = False
) -> Device | None:
    if not inputs or op.devices is Devices.DEFAULT:
        return run.default_device
    first = inputs[0].device
    if op.devices is Devices.FIRST or all(tensor.device is first for tensor in inputs):
        return first
    counted = inputs
    if op.devices is Devices.INDEXING:
        counted = [inputs[0], *(t for t in inputs[1:] if t.device != CPU and t.shape)]
    elif op.devices is not Devices.SAME:
        counted = [
            tensor
            for tensor in inputs
            if tensor.device != CPU
            or tensor.shape
            or tensor.trailing is not None
            or (writes_first and tensor is inputs[0])
        ]
    placed = [(tensor, tensor.device) for tensor in counted if tensor.device is not None]
    for other, device in placed[1:]:
        if device.conflicts_with(placed[0][1]):
            stray, anchor = placed[0], (other, device)
            if device == CPU or (stray[1] != CPU and not other.is_parameter):
                stray, anchor = anchor, stray
            run.minds_machine = True
            is_reached = run.can_use(stray[1]) and run.can_use(anchor[1])
            if is_reached and may_blame(*inputs):
                placing = narrowed(stray[0].assumptions | anchor[0].assumptions, Aspect.DEVICE)
                run.blame(DeviceMismatch(*stray, *anchor), op.name, operands, placing)
            raise NotKnown
    if op.devices is Devices.INDEXING:
        return first
    if not placed:
        return None if counted else CPU
    return max((device for _, device in placed), key=lambda device: device.index is not None)


def _finish(
    run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor], result: Value, options: Kwargs
) -> None:
    outputs: list[Tensor] = []
    _collect((result,), outputs)
    outputs = [tensor for tensor in outputs if tensor not in inputs]
    misplaced = False
    device = None
    if op.devices is not Devices.OWN:
        try:
            device = _common_device(run, op, operands, inputs)
        except NotKnown:
            misplaced = True
    excused, assumptions = False, NO_ASSUMPTIONS
    for tensor in inputs:
        excused |= tensor.excused
        misplaced |= tensor.misplaced
        if tensor.assumptions:
            assumptions |= tensor.assumptions
    layer = run.call_stack.callee if run.call_stack else None
    for tensor in outputs:
        tensor.op, tensor.site, tensor.inputs = op.name, run.site, tuple(inputs)
        tensor.operands = operands
        for size in tensor.shape or ():
            if isinstance(size, int) and size > MAX_SIZE:
                tensor.shape = tensor.strides = None
        if isinstance(layer, Instance):
            tensor.layer = layer
        if misplaced and op.devices is not Devices.OWN:
            # The shape is still good. The device stays unknown, so the mistake is reported once.
            tensor.misplaced = True
        elif op.devices is not Devices.OWN and tensor.device is None:
            tensor.device = device
        if excused:
            tensor.excused = True
        if assumptions:
            is_total = tensor.shape == ()  # whatever axes there were
            tensor.assumptions |= {
                a for a in assumptions if not (is_total and a.about is Aspect.AXES)
            }
        if run.default_dtype is not FLOAT32 and tensor.dtype is FLOAT32:
            if op.devices is not Devices.OWN and all(t.dtype is not FLOAT32 for t in inputs):
                tensor.dtype = run.default_dtype
        if options:
            _apply_options(run, tensor, options)
        if tensor.dtype is FLOAT64 and (options or op.devices is Devices.OWN or not inputs):
            device_limits.check_float64(run, tensor, inputs)
    autograd.record(run, op, operands, inputs, outputs)
    if options.get("requires_grad", False) is not False:
        for tensor in outputs:
            tensor.requires_grad = run.truth(options["requires_grad"])


def _apply_options(run: Machine, tensor: Tensor, options: Kwargs) -> None:
    dtype = options.get("dtype")
    if dtype is not None:
        tensor.dtype = run.dtype_of(dtype)
    if options.get("device") is not None:
        tensor.device = run.place(options["device"])
    if "memory_format" in options or "layout" in options:
        tensor.strides = None


def _write_back(
    run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor], result: Value, first: Value
) -> Value:
    target = first if isinstance(first, Tensor) else None
    if target is None:
        escape.lose_graph(tuple(inputs))
        return UNKNOWN
    if not isinstance(result, Tensor):
        escape.forget_tensors(run, target)
        return target
    if result is target or result.owner is target.owner:
        # `unsqueeze_` and its like change the description and not the data.
        for field in ("shape", "strides", "trailing"):
            run.heap.set(target, field, getattr(result, field))
        if result is not target:
            target.part_from_kin()
            return target
    try:
        _check_fit(target, result)
    except Fault as fault:
        _fail(run, op, fault, operands, inputs)
        return FAILED
    try:
        _common_device(run, op, operands, inputs, writes_first=True)
    except NotKnown:
        run.heap.set(target, "excused", True)
    autograd.write(run, op, operands, inputs, target)
    return target


def _check_fit(target: Tensor, result: Tensor) -> None:
    if target.dtype and result.dtype and result.dtype.kind > target.dtype.kind:
        raise InPlacePromotion(target, result.dtype)
    if target.shape is None or result.shape is None:
        return
    if len(result.shape) != len(target.shape):
        raise InPlaceGrowth(target, result)
    for size, grown in zip(target.shape, result.shape, strict=True):
        if differs(size, grown) and on_full_batch(size) is not None:
            raise InPlaceGrowth(target, result)
