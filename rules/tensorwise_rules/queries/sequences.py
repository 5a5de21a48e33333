"""Whether a sequence layer and its data agree on which axis is the batch."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.model.provenance import main_input
from tensorwise.model.values.objects import Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import (
    RECURRENT,
    index_entries,
    is_one,
    is_sequence_output,
    loader_batch,
    operand,
    role,
    trace,
)
from tensorwise_rules.queries.operands import operands

ATTENTION = ("multi_head_attention", "transformer_encoder_layer", "transformer_decoder_layer")
SEQUENCE_LAYERS = frozenset([*RECURRENT, *ATTENTION])


def sequence_input(given: Kwargs) -> Tensor | None:
    found = next(iter(given.values()), None)
    return found if isinstance(found, Tensor) and len(found.shape or ()) == 3 else None


def _was_batch_of_a_convolution(data: Tensor, axis: int) -> bool:
    return role(data, axis) == "batch" and role(data, 1 - axis) == "space"


def steps_through_batch(given: Kwargs) -> bool:
    """Whether a sequence layer with these operands has a known batch axis for its time axis."""
    data, batch_first = sequence_input(given), given.get("batch_first")
    if data is None or not isinstance(batch_first, int):
        return False
    time = int(bool(batch_first))
    if data.dims[1 - time] == 1:
        return False  # one step, or a batch that is deliberately read as one sequence
    if loader_batch(data.dims[1 - time]):
        return False
    return bool(loader_batch(data.dims[time])) or _was_batch_of_a_convolution(data, time)


def last_sample_of(source: Tensor, index: object) -> Tensor | None:
    """The layer's output, if the index takes position -1 of what that layer sees as the batch."""
    if source.shape is None or source.rank != 3:
        return None
    entries = index_entries(index, 3)
    if entries is None or len(entries) != 3 or (entries[0] == -1) == (entries[1] == -1):
        return None
    axis = 0 if entries[0] == -1 else 1
    if entries[1 - axis] != slice(None) or is_one(source.dims[axis]):
        return None
    return layer_with_batch_on(source, axis)


def layer_with_batch_on(source: Tensor, axis: int) -> Tensor | None:
    """The output of the sequence layer for which this axis was the batch."""
    for step, place in trace(source, axis):
        if step.op in SEQUENCE_LAYERS:
            batch_first = operand(step, "batch_first")
            is_output = step.op in ATTENTION or is_sequence_output(step)
            is_batch = isinstance(batch_first, int) and place == int(not batch_first)
            return step if is_output and is_batch else None
    return None


def confuses_batch_and_time(step: Tensor) -> bool:
    """Whether the `axis` family reports this step, so that a later misfit is the same mistake."""
    if step.op in SEQUENCE_LAYERS:
        return steps_through_batch(step.operands or {})
    source = main_input(step) if step.op == "getitem" else None
    return source is not None and last_sample_of(source, operand(step, "index")) is not None


def layout_site(layer: Instance | None) -> Site | None:
    """The constructor that takes `batch_first`; for a stack, that of the layer that it copies."""
    if layer is None or layer.site is None:
        return None
    if "batch_first" not in layer.vars:
        parts = (value for _, value in operands(layer.site) if isinstance(value, Instance))
        return layout_site(next((part for part in parts if "batch_first" in part.vars), None))
    return layer.site if layer.cls.site is None else None


def layout_fixes(layer: Instance | None, batch_first: bool) -> list[Fix]:
    site = layout_site(layer)
    if site is None or not isinstance(site.node, ast.Call):
        return []
    keywords = {keyword.arg for keyword in site.node.keywords}
    if None in keywords or (not batch_first and "batch_first" not in keywords):
        return []
    return edits.keyword_fixes("Build the layer with `{}`", site, "batch_first", str(batch_first))
