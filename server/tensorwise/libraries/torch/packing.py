"""`torch.nn.utils.rnn`: padding sequences to one length, and packing them."""

from __future__ import annotations

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.torch.construction import created
from tensorwise.model.facts.devices import LengthsOnGpu
from tensorwise.model.facts.shapes import SizeMismatch
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Items, Many, count_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import Dim, as_dim, differs, symbol
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.joins import join_dims, join_tensors
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import CONTIGUOUS, NeedsShape, Shape, Tensor, blank
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, NotKnown, Value
from tensorwise.ops.common import better_known, need_least_rank
from tensorwise.ops.registry import Devices, Op
from tensorwise.ops.signature import Number, Tensors
from tensorwise.ops.windows import batch_axis

RNN = "torch.nn.utils.rnn."


class Packed(Modelled):
    """A PackedSequence. `padded` is what it unpacks to: (time, batch, *features)."""

    type_names = (RNN + "PackedSequence", "builtins.tuple")
    is_truthy = True

    def __init__(self, padded: Tensor, total: Dim) -> None:
        self.padded = padded
        self.total = total  # the number of steps in all the sequences

    def attribute(self, run: Machine, name: str) -> Value:
        if name == "data":
            return tensor_calls.apply(run, _DATA, (self.padded, self.total), {})
        if name == "batch_sizes":
            return _cpu_counts(run, self.padded.shape[0] if self.padded.shape else symbol())
        return UNKNOWN

    def iterate(self, run: Machine) -> Items:
        return (self.attribute(run, "data"), self.attribute(run, "batch_sizes"), UNKNOWN, UNKNOWN)

    def item(self, run: Machine, index: Value) -> Value:
        return run.item(self.iterate(run), index)

    def join(self, other: Modelled) -> Value:
        if not isinstance(other, Packed):
            return MISSING
        return Packed(join_tensors(self.padded, other.padded), join_dims(self.total, other.total))

    def held(self) -> tuple[Value, ...]:
        return (self.padded,)


@method(Packed, "to cuda cpu float double half long")
def _convert(called: str, run: Machine, self: Packed, *args: Value, **kwargs: Value) -> Value:
    return _packed(run.call_method(self.padded, called, *args, **kwargs), self.total)


def _packed(padded: Value, total: Dim | None = None) -> Value:
    if not isinstance(padded, Tensor):
        return padded
    return Packed(padded, symbol(minimum=1) if total is None else total)


def _cpu_counts(run: Machine, size: Dim) -> Tensor:
    return created(run, Tensor((size,), INT64, CONTIGUOUS), "lengths", CPU)


def _arranged(time: Dim, batch: Dim, batch_first: Value) -> Shape:
    if not isinstance(batch_first, int):
        return (symbol(), symbol())
    return (batch, time) if batch_first else (time, batch)


def _longest() -> Dim:
    return symbol("T", 1, "time")


def _pad(
    sequences: Tensors | Many,
    batch_first: Value = False,
    padding_value: Number = 0.0,
    padding_side: Value = "right",
) -> Tensor:
    members = (sequences.element,) if isinstance(sequences, Many) else sequences
    first = members[0] if members else None
    if not isinstance(first, Tensor):
        raise NotKnown
    if not first.shape:
        return Tensor(None, first.dtype)
    lengths = [m.shape[0] if isinstance(m, Tensor) and m.shape else None for m in members]
    known = [length for length in lengths if isinstance(length, int)]
    time = max(known) if len(known) == len(lengths) else _longest()
    count = count_of(sequences)
    return Tensor((*_arranged(time, count, batch_first), *first.shape[1:]), first.dtype, CONTIGUOUS)


def _pack(input: Tensor, lengths: Value, batch_first: Value) -> Tensor:
    """The result is as long as the longest sequence, which may be shorter than the input."""
    if input.shape is None:
        if input.trailing is None:
            return Tensor(None, input.dtype)
        seed = (*_arranged(_longest(), batch_axis(), batch_first), input.trailing)
        raise NeedsShape(input, seed, "is 3-D")
    need_least_rank(input, 2, 3)
    batch: Dim = symbol()
    if isinstance(batch_first, int):
        axis = 0 if batch_first else 1
        batch = input.shape[axis]
        if isinstance(lengths, Tensor) and lengths.shape and lengths.rank == 1:
            if differs(batch, lengths.shape[0]):
                raise SizeMismatch(input, lengths, axis, 0)
            batch = better_known(batch, lengths.shape[0])
    return Tensor((_longest(), batch, *input.shape[2:]), input.dtype)


def _unpack(padded: Tensor, batch_first: Value, total_length: Value) -> Tensor:
    if padded.shape is None or len(padded.shape) < 2:
        return Tensor(None, padded.dtype)
    time, batch, *features = padded.shape
    if total_length is not None:
        time = as_dim(total_length)
    return Tensor((*_arranged(time, batch, batch_first), *features), padded.dtype)


def _data(padded: Tensor, total: Dim) -> Tensor:
    return Tensor(None if padded.shape is None else (total, *padded.shape[2:]), padded.dtype)


_PAD = Op("pad_sequence", _pad, devices=Devices.FIRST)
_PACK = Op("pack_padded_sequence", _pack, devices=Devices.FIRST)
_UNPACK = Op("pad_packed_sequence", _unpack)
_DATA = Op("packed_data", _data)


@function(RNN + "pad_sequence")
def _pad_sequence(run: Machine, sequences: Value, *args: Value, **kwargs: Value) -> Value:
    if isinstance(sequences, Tensor):
        sequences = run.iterate(sequences)
    return tensor_calls.apply(run, _PAD, (sequences, *args), kwargs)


@function(RNN + "pack_padded_sequence")
def _pack_padded_sequence(
    run: Machine,
    input: Value,
    lengths: Value,
    batch_first: Value = False,
    enforce_sorted: Value = True,
) -> Value:
    if isinstance(lengths, Tensor) and (device := lengths.device) and device != CPU:
        if run.can_use(device):
            run.blame(
                LengthsOnGpu(lengths, device), _PACK.name, {"input": input, "lengths": lengths}
            )
    return _packed(tensor_calls.apply(run, _PACK, (input, lengths, batch_first), {}))


@function(RNN + "pack_sequence")
def _pack_sequence(run: Machine, sequences: Value, enforce_sorted: Value = True) -> Value:
    return _packed(_pad_sequence(run, sequences))


@function(RNN + "pad_packed_sequence")
def _pad_packed_sequence(
    run: Machine,
    sequence: Value,
    batch_first: Value = False,
    padding_value: Value = 0.0,
    total_length: Value = None,
) -> Value:
    if isinstance(sequence, Failed):
        return FAILED
    if not isinstance(sequence, Packed):
        escape.lose_graph(sequence)
    padded = sequence.padded if isinstance(sequence, Packed) else blank()
    result = tensor_calls.apply(run, _UNPACK, (padded, batch_first, total_length), {})
    return result, _cpu_counts(run, padded.shape[1] if padded.shape else symbol())
