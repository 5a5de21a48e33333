"""RNN, LSTM and GRU, and their cells."""

from __future__ import annotations

from tensorwise.base.plugins import for_each
from tensorwise.libraries.torch.layers.declare import (
    UNLISTED,
    Members,
    apply_with,
    base_class,
    layer,
    optional,
    parameter,
    record_for_last_batch,
)
from tensorwise.libraries.torch.packing import Packed
from tensorwise.model.facts.shapes import StateShape
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.dims import Dim, are_comparable, on_last_batch, symbol
from tensorwise.model.values.objects import Builtin, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, Value
from tensorwise.ops.recurrent import cell, recurrent
from tensorwise.ops.registry import Autocast, Devices, Op

RECURRENT = base_class("RNNBase")
CELL = base_class("RNNCellBase")
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
MAX_LAYERS = 64


def _check_last_batch(run: Machine, op: Op, input: Value, hx: Value, new_state: Value) -> None:
    """A state of a fixed batch size fits every batch but a short last one."""
    old, new = (next(iter(members_of(state)), state) for state in (hx, new_state))
    if isinstance(input, Tensor) and isinstance(old, Tensor) and isinstance(new, Tensor):
        if old.shape is not None and new.shape is not None:
            pairs = zip(old.shape, new.shape, strict=False)
            if any(on_last_batch(a - b) and are_comparable(a, b) for a, b in pairs):
                fault = StateShape(input, old, new.shape)
                record_for_last_batch(run, fault, op, input=input, hx=old)


def _forward(mode: str) -> Builtin:
    name, saves = mode.lower(), "weight_hh_l0"
    op = Op(name, recurrent, saves=saves, devices=Devices.SAME, autocast=Autocast.UNKNOWN)

    def forward(run: Machine, self: Instance, input: Value, hx: Value = None) -> Value:
        if not isinstance(input, Packed):
            result = apply_with(run, self, op, (input, hx), {})
            if isinstance(result, tuple):
                _check_last_batch(run, op, input, hx, result[1])
            return result
        result = apply_with(run, self, op, (input.padded, hx), {"batch_first": False})
        if isinstance(result, tuple) and isinstance(result[0], Tensor):
            return Packed(result[0], input.total), result[1]
        return result

    return Builtin("forward", forward)


def _gate_weights(suffix: str, rows: Dim, inputs: Dim, width: Dim, bias: Value) -> Members:
    members: Members = {
        f"weight_ih{suffix}": parameter(rows, inputs),
        f"weight_hh{suffix}": parameter(rows, width),
    }
    if bias is not False:
        members[f"bias_ih{suffix}"] = optional(bias, parameter(rows))
        members[f"bias_hh{suffix}"] = optional(bias, parameter(rows))
    return members


def _stack(
    mode: str,
    input_size: Dim,
    hidden_size: Dim,
    num_layers: Dim,
    bias: Value,
    bidirectional: Value,
    proj_size: Dim,
) -> Members:
    members: Members = {"mode": mode}
    count = num_layers if isinstance(num_layers, int) and num_layers <= MAX_LAYERS else 1
    if count != num_layers or not isinstance(bidirectional, int) or not isinstance(proj_size, int):
        members[UNLISTED] = UNKNOWN
    suffixes = ["", "_reverse"] if isinstance(bidirectional, int) and bidirectional else [""]
    width = (proj_size or hidden_size) if isinstance(proj_size, int) else symbol()
    between = width * len(suffixes) if isinstance(bidirectional, int) else symbol()
    for depth in range(count):
        for suffix in (f"_l{depth}{direction}" for direction in suffixes):
            inputs = between if depth else input_size
            members.update(_gate_weights(suffix, GATES[mode] * hidden_size, inputs, width, bias))
            if isinstance(proj_size, int) and proj_size:
                members[f"weight_hr{suffix}"] = parameter(proj_size, hidden_size)
    return members


@layer("RNN", _forward("RNN"), RECURRENT)
def rnn(
    input_size: Dim,
    hidden_size: Dim,
    num_layers: Dim = 1,
    nonlinearity: Value = "tanh",
    bias: Value = True,
    batch_first: Value = False,
    dropout: Value = 0.0,
    bidirectional: Value = False,
) -> Members:
    members = _stack("RNN", input_size, hidden_size, num_layers, bias, bidirectional, 0)
    return {**members, "proj_size": 0, "mode": "RNN_RELU" if nonlinearity == "relu" else "RNN_TANH"}


@for_each(("GRU", "LSTM"))
def _declare_gated(mode: str) -> None:
    @layer(mode, _forward(mode), RECURRENT)
    def gated(
        input_size: Dim,
        hidden_size: Dim,
        num_layers: Dim = 1,
        bias: Value = True,
        batch_first: Value = False,
        dropout: Value = 0.0,
        bidirectional: Value = False,
        proj_size: Dim = 0,
    ) -> Members:
        size = proj_size if mode == "LSTM" else 0  # a GRU has no projection
        members = _stack(mode, input_size, hidden_size, num_layers, bias, bidirectional, size)
        return {**members, "proj_size": size}


@for_each(GATES)
def _declare_cell(mode: str) -> None:
    saves = "input:weight_ih weight_hh:hx"
    op = Op(f"{mode.lower()}_cell", cell, saves=saves, autocast=Autocast.UNKNOWN)

    def forward(run: Machine, self: Instance, input: Value, hx: Value = None) -> Value:
        state = apply_with(run, self, op, (input, hx), {})
        _check_last_batch(run, op, input, hx, state)
        return state

    @layer(f"{mode}Cell", Builtin("forward", forward), CELL)
    def cell_layer(
        input_size: Dim, hidden_size: Dim, bias: Value = True, nonlinearity: Value = "tanh"
    ) -> Members:
        rows = GATES[mode] * hidden_size
        return {**_gate_weights("", rows, input_size, hidden_size, bias), "mode": mode}
