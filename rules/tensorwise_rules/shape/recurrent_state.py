"""The initial state of a recurrent layer does not fit the layer or its input.

The state is `[layers × directions, batch, hidden]`, in that order even with `batch_first=True`.
An LSTM takes a pair of such tensors, `(h, c)`; a GRU or an RNN takes one.

Reported:

    gru = nn.GRU(4, 16, num_layers=3, batch_first=True)
    steps, state = gru(torch.zeros(7, 20, 4), torch.zeros(1, 7, 16))

Instead:

    gru = nn.GRU(4, 16, num_layers=3, batch_first=True)
    steps, state = gru(torch.zeros(7, 20, 4), torch.zeros(3, 7, 16))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import StateShape
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.dims import Dim, assumptions_of, differs
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.edits.batch_size import measure_fixes, written_size
from tensorwise_rules.queries.axes import loader_batch, realigned, same_shape, same_size
from tensorwise_rules.queries.operands import callee_of, operation_name
from tensorwise_rules.queries.sequences import layout_fixes
from tensorwise_rules.queries.words import appended, name_of, shape_note, shape_of, shapes
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape._resizing import is_literal, resize
from tensorwise_rules.shape._sizes import size_argument

CODE = "shape/recurrent-state"
MEANINGS = {
    1: "[hidden]",
    2: "[layers × directions, hidden]",
    3: "[layers × directions, batch, hidden]",
}


@rule(CODE, Severity.ERROR, unless=cause_of)
def check(fault: StateShape) -> Iterator[Complaint]:
    where, state, expected = fault.where, fault.state, fault.expected
    meaning = MEANINGS[len(expected)]
    if fault.op.endswith("_cell") and len(expected) == 2:
        meaning = "[batch, hidden]"
    reason = ""
    if _reads_time_as_batch(fault):
        axis = int(not fault.operands["batch_first"])
        reason = f"; with `batch_first={not axis}` it takes axis {axis} of "
        reason += f"{shape_of(fault.input)} for the batch"
    elif len(expected) < state.rank == 3:
        reason = f"; its input has no batch axis: {shapes(fault.input)}"
    yield Complaint(
        f"{operation_name(where)} needs a state of {meaning} = {spell_shape(expected)}, but "
        f"{name_of(where, state, 'the one given')} has the shape {shape_of(state)}{reason}",
        shape_note(state),
        _fixes(fault),
        assumptions_of(expected, state.shape),
    )


def _reads_time_as_batch(fault: StateShape) -> bool:
    data, state, batch_first = fault.input, fault.state, fault.operands.get("batch_first")
    if data.rank != 3 or state.rank != 3 or not isinstance(batch_first, int):
        return False
    time = int(bool(batch_first))
    if loader_batch(data.dims[1 - time]) or not differs(state.dims[1], fault.expected[1]):
        return False
    has_layers = not differs(state.dims[0], fault.expected[0])
    return has_layers and same_size(state.dims[1], data.dims[time])


def _fixes(fault: StateShape) -> list[Fix]:
    where, state, expected = fault.where, fault.state, fault.expected
    states = [t for t in members_of(fault.operands.get("hx")) if isinstance(t, Tensor)] or [state]
    states = [other for other in states if other.shape == state.shape]
    if _reads_time_as_batch(fault):
        return layout_fixes(where.layer, not fault.operands["batch_first"])
    if state.rank != len(expected):
        parts = [
            appended(where, t, realigned(t.dims, expected), "Reshape the state") for t in states
        ]
        changes = {edit for fixes in parts for fix in fixes for edit in fix.edits}
        is_whole = all(parts) and len(changes) >= len(states) and state.rank < len(expected)
        return [Fix(parts[0][0].title, tuple(changes))] if is_whole else []
    wrong = [axis for axis in range(state.rank) if differs(state.dims[axis], expected[axis])]
    written = [[written_size(other, axis) for other in states] for axis in wrong]
    places = [[place for place in row if place is not None] for row in written]
    if places != written:
        return []
    if wrong == [0, 1] and same_shape(state.dims[1::-1], expected[:2]):
        swaps = (edit for pair in zip(*places, strict=True) for edit in edits.swap(*pair))
        return [Fix("Put the batch on axis 1", tuple(dict.fromkeys(swaps)))]
    if wrong == [state.rank - 2] and (state.rank == 3 or fault.op.endswith("_cell")):
        return measure_fixes(places[0], fault.input, expected[-2], where)
    if len(wrong) != 1 or not isinstance(expected[wrong[0]], int):
        return []
    axis = wrong[0]
    each = [
        _resized(fault, axis, place, other.dims[axis])
        for place, other in zip(places[0], states, strict=True)
    ]
    resized = tuple(dict.fromkeys(edit for part in each for edit in part))
    if not all(each):
        return []
    text = resized[0].text if resized[0].span == places[0][0].span else expected[axis]
    return [Fix(f"Change axis {axis} of the state to {text}", resized)]


def _resized(fault: StateShape, axis: int, place: Site, size: Dim) -> tuple[Edit, ...]:
    """In the words of the layer's constructor where they are in reach."""
    layer, wanted = fault.where.layer, fault.expected[axis]
    assert isinstance(wanted, int)
    if layer is not None:
        counts_layers = axis == 0 and fault.state.rank > 1
        twice = counts_layers and layer.vars.get("bidirectional") is True
        if twice and size == layer.vars.get("num_layers") and not is_literal(place):
            return (edits.replace(place, f"2 * {edits.grouped(place)}"),)
        parameter = "num_layers" if counts_layers else "hidden_size"
        argument = size_argument(layer, parameter)
        if argument and argument.scope is place.scope and not is_literal(argument):
            text = f"2 * {edits.grouped(argument)}" if twice else argument.text
            return (edits.replace(place, text),)
        callee = callee_of(fault.where.site)
        if callee and callee.scope is place.scope and not is_literal(place):
            return (edits.replace(place, f"{'2 * ' * twice}{callee.text}.{parameter}"),)
    return resize(place, size, wanted)
