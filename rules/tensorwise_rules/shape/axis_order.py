"""A layer's input has the right size, but on the wrong axis.

Convolutions and batch norms read channels from the axis after the batch. Images from NumPy,
PIL or OpenCV, and the output of an Embedding, have them last. Linear, LayerNorm and the
recurrent layers are the other way round: they read the last axis. So does
Matplotlib's `imshow`.

Reported:

    words = nn.Embedding(100, 24)(torch.zeros(8, 35, dtype=torch.long))
    maps = nn.Conv1d(24, 10, 3)(words)

Instead:

    words = nn.Embedding(100, 24)(torch.zeros(8, 35, dtype=torch.long))
    maps = nn.Conv1d(24, 10, 3)(words.transpose(1, 2))

Do not use `view` or `reshape` for this: they would run, and scramble the data.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import ChannelsFirstImage, LayerInput
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import moving, role
from tensorwise_rules.queries.operands import (
    expression_of,
    layer_place,
    operation_name,
    quoted,
    written_for,
)
from tensorwise_rules.queries.words import appended, name_of, place_of, shape_note, shapes
from tensorwise_rules.shape._layouts import Misfit, misfit_of, misplaced_axis
from tensorwise_rules.shape._sizes import input_size_fixes


@rule("shape/axis-order", Severity.ERROR)
def check(fault: LayerInput) -> Iterator[Complaint]:
    found = misplaced_axis(fault) if misfit_of(fault) is Misfit.AXIS_ORDER else None
    if found is None:
        return
    where, tensor = fault.where, fault.input
    read, held = f"axis {fault.axis}", "the last axis"
    if fault.axis == -1:
        read, held = held, f"axis {found}"
    resizes = input_size_fixes(fault, where.layer) if where.layer and tensor.rank < 4 else []
    reorders = _reorder(fault, found)
    yield Complaint(
        f"{operation_name(where)} expects {fault.expected} {fault.unit} on {read}, but "
        f"{name_of(where, tensor)} has {fault.given} there, and {fault.expected} on {held}: "
        f"{shapes(tensor)}",
        shape_note(tensor),
        reorders + resizes if reorders else [],
        assumptions_of(fault.given, fault.expected),
        at=place_of(where, tensor),
    )


@rule("shape/axis-order", Severity.ERROR)
def check_shown(fault: ChannelsFirstImage) -> Iterator[Complaint]:
    site = fault.where.site
    given = written_for(site, fault.image)
    suffix = ".permute(1, 2, 0)" if isinstance(fault.image, Tensor) else ".transpose(1, 2, 0)"
    yield Complaint(
        f"`imshow` reads channels from the last axis, but {quoted(given, 'the image')} has them "
        f"first: {spell_shape(fault.shape)}",
        fixes=edits.suffix_fixes("Put them last: `{}`", given, suffix),
        assumptions=assumptions_of(*fault.shape),
    )


def _reorder(fault: LayerInput, found: int) -> list[Fix]:
    where, tensor = fault.where, fault.input
    there = moving(tensor.rank, found, fault.axis)
    if not fault.op.endswith("_norm"):
        place = "last" if fault.axis == -1 else "first"
        is_map = fault.op == "linear" and tensor.rank == 4 and role(tensor, 1) == "channel"
        pooling = appended(where, tensor, ".mean((2, 3))" if is_map else None, "Pool each map")
        return pooling + appended(where, tensor, there, f"Put the {fault.unit} {place}")
    given = expression_of(where.site, tensor)
    if given is None or layer_place(where) is not where.site:
        return []
    # What follows a norm expects the layout that went into it.
    back = edits.after(where.site, moving(tensor.rank, fault.axis, found))
    return [
        Fix(f"Normalise `{there}`, and move the axis back", (*edits.append(given, there), back))
    ]
