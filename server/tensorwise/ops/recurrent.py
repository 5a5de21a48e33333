"""Recurrent layers and their cells. `paired` is true for an LSTM, whose state is (h, c)."""

from __future__ import annotations

from tensorwise.model.facts.shapes import StateKind, StateShape
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Dim, differs, shapes_differ, symbol
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.tensor import CONTIGUOUS, NeedsShape, Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value, without_none
from tensorwise.ops.common import common_dtype, need_input_size, need_rank
from tensorwise.ops.windows import HAS_BATCH, batch_axis, is_empty


def sequence_shape(input: Tensor, features: Dim, batch_first: Value) -> Shape:
    """A seed for a batch of sequences."""
    last = features if input.trailing is None else input.trailing
    if not isinstance(batch_first, int):
        return (symbol(minimum=1), symbol(minimum=1), last)
    time = symbol("T", 1, "time")
    return (batch_axis(), time, last) if batch_first else (time, batch_axis(), last)


def _states(hx: Value, paired: bool) -> tuple[Value, ...]:
    items = items_of(hx)
    if not paired:
        if isinstance(items, tuple):
            raise StateKind(hx, wants_pair=False)
        return (hx,)
    # A stack of the two works as a pair does.
    if isinstance(hx, Tensor) and hx.shape and differs(hx.shape[0], 2) and hx.rank < 4:
        raise StateKind(hx, wants_pair=True)
    return items if isinstance(items, tuple) else ()


def _new_state(
    input: Tensor, given: tuple[Value, ...], shapes: list[Shape], dtype: DType | None
) -> Value:
    for state, expected in zip(given, shapes, strict=False):
        if isinstance(state, Tensor) and not is_empty(input):
            if state.shape is not None and shapes_differ(state.shape, expected):
                raise StateShape(input, state, expected)
            if state is given[0]:  # an LSTM's second state is only multiplied, which promotes
                common_dtype(state, input)
            elif state.dtype is not dtype:
                dtype = None
    states = tuple(Tensor(shape, dtype) for shape in shapes)
    return states if len(states) == 2 else states[0]


def _check_input(input: Tensor, ranks: tuple[int, int], weight: Tensor, size: Dim) -> DType | None:
    need_rank(input, *ranks)
    need_input_size(input, -1, size, "features", "input_size")
    return common_dtype(input, weight)


def recurrent(
    input: Tensor,
    hx: Value = None,
    *,
    weight_hh_l0: Tensor,
    input_size: Dim,
    hidden_size: Dim,
    num_layers: Dim,
    batch_first: Value,
    bidirectional: Value,
    proj_size: Dim,
    mode: str,
) -> Value:
    given = _states(hx, mode == "LSTM")
    if input.shape is None:
        first = without_none(given[0]) if given else None
        if isinstance(first, Tensor) and first.shape is not None and first.rank == 2:
            raise NotKnown  # a lone sample, or a mistake
        raise NeedsShape(input, sequence_shape(input, input_size, batch_first), HAS_BATCH)
    dtype = _check_input(input, (2, 3), weight_hh_l0, input_size)
    batch: Shape = ()
    if input.rank == 3:
        known = isinstance(batch_first, int)
        batch = (input.shape[0 if batch_first else 1] if known else symbol(),)
    directions = 1 + bool(bidirectional) if isinstance(bidirectional, int) else symbol()
    width = hidden_size if proj_size == 0 else proj_size if differs(proj_size, 0) else symbol()
    stacked = num_layers if directions == 1 else num_layers * directions
    shapes = [(stacked, *batch, width)]
    if mode == "LSTM":
        shapes.append((stacked, *batch, hidden_size))
    shape = (*input.shape[:-1], width if directions == 1 else width * directions)
    output = Tensor(shape, dtype, _output_strides(shape, batch_first))
    return output, _new_state(input, given, shapes, dtype)


def _output_strides(shape: Shape, batch_first: Value) -> Shape | None:
    """The layers work time-first, and transpose their result."""
    if len(shape) == 2 or batch_first is False:
        return CONTIGUOUS
    return (shape[2], shape[0] * shape[2], 1) if batch_first is True else None


def cell(
    input: Tensor,
    hx: Value = None,
    *,
    weight_ih: Tensor,
    weight_hh: Tensor,
    input_size: Dim,
    hidden_size: Dim,
    mode: str,
) -> Value:
    given = _states(hx, mode == "LSTM")
    if input.shape is None:
        last = input_size if input.trailing is None else input.trailing
        raise NeedsShape(input, (batch_axis(), last), HAS_BATCH)
    dtype = _check_input(input, (1, 2), weight_ih, input_size)
    shapes = [(*input.shape[:-1], hidden_size)] * (2 if mode == "LSTM" else 1)
    if input.rank == 1 and len(given) == 2 and isinstance(given[1], Tensor):
        if given[1].shape is None or given[1].rank > 1:
            raise NotKnown  # it broadcasts
    return _new_state(input, given, shapes, dtype)
