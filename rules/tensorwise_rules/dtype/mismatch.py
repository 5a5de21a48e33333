"""A layer or a matrix product is given two different dtypes.

`+` and `*` promote their operands; layers, `@` and class weights do not. NumPy and pandas give
float64 and image files uint8, while a model's weights are float32 until it is converted.

Reported:

    rows = torch.rand(8, 4, dtype=torch.float64)
    scores = nn.Linear(4, 2)(rows)

Instead:

    rows = torch.rand(8, 4, dtype=torch.float32)
    scores = nn.Linear(4, 2)(rows)

The fix is unsafe: it may lose precision, and uint8 pixels usually need scaling too.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.dtypes import DTypeMismatch
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history
from tensorwise.model.values.devices import Device
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import (
    CANCELLING,
    CARRIERS,
    cast,
    complain,
    gathered,
    origin_note,
    written_as,
)
from tensorwise_rules.edits.blocks import is_main_guard
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.arrival import entry, follows_discarded_conversion
from tensorwise_rules.queries.operands import (
    callee_of,
    expression_of,
    holds_floats,
    note,
    operation_name,
    quoted,
    values_given,
)


@rule("dtype/mismatch", Severity.ERROR, consults=" ".join(CANCELLING))
def check(fault: DTypeMismatch, facts: Facts) -> Iterator[Complaint]:
    return gathered(fault, facts, _meeting, _complaints)


def _meeting(fault: DTypeMismatch) -> object:
    """The weights, and the dtype that they are given."""
    stray, anchor = _stray_first(fault)
    return (anchor.born, anchor.dtype, stray.dtype) if anchor.is_parameter else None


def _complaints(fault: DTypeMismatch, facts: Facts) -> Iterator[Complaint]:
    where = fault.where
    stray, anchor = _stray_first(fault)
    if anchor.dtype is None or follows_discarded_conversion(anchor, "dtype", facts):
        return
    site, given = where.site, written_as(where, stray)
    other = f"{quoted(expression_of(site, anchor), 'the other operand')} is"
    model = None
    if anchor.is_parameter and expression_of(site, anchor) is None:
        other = f"the weights of {operation_name(where)} are"
        if (arrival := entry(where, stray, "dtype")) is not None:
            site, given = arrival[0].site, arrival[1]
            model = callee_of(site)
            other = f"the weights of {quoted(model, 'the model')} are"
    wanted, but = anchor.dtype, f"but {other} {anchor.dtype}"
    for complaint in complain(
        fault, facts, stray, wanted, lambda has: f"{has}, {but}", site, given
    ):
        if anchor.dtype is not FLOAT32:
            complaint.related += origin_note(anchor)
        if model and given and _is_optional(anchor.moved_at) and edits.is_atom(model):
            suffix = f".to(next({model.text}.parameters()).dtype)"
            complaint.fixes[:0] = edits.suffix_fixes("Follow the model: `{}`", given, suffix)
        yield complaint


@rule("dtype/mismatch", Severity.ERROR, watch="linear conv1d rnn gru lstm")
def check_table(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    """Whatever a CSV file holds, pandas reads no column of it as float32."""
    data, where = operand_of(applied, "input"), applied.where
    if data is None or data.dtype is not None or not facts.may_blame(data):
        return
    weight = applied.operands.get("weight", applied.operands.get("weight_hh_l0"))
    first = _as_read(data)
    if first is None or not isinstance(weight, Tensor) or weight.dtype is not FLOAT32:
        return
    arrival = entry(where, data, "dtype")
    site, given = (arrival[0].site, arrival[1]) if arrival else (where.site, None)
    place = first.site or given
    yield Complaint(
        f"{quoted(given, 'the input')} is float64 or int64, as pandas reads numbers, but the "
        f"weights of {quoted(callee_of(site), 'the model')} are float32",
        note(first.site, "the tensor keeps the table's dtype"),
        [cast(place, FLOAT32)] if place else [],
        cause=first.site and first.site.node,
        at=site,
    )


def _as_read(data: Tensor) -> Tensor | None:
    """The tensor that was made from a table, if nothing since may have cast it."""
    for step in history(data):
        if step.parsed:
            return step
        given = values_given(step.site)
        may_cast = step.op == "to" and not all(isinstance(v, (Device, str, bool)) for v in given)
        if may_cast or step.dtype is not None or step.op not in (*CARRIERS, "getitem"):
            break
    return None


def _stray_first(fault: DTypeMismatch) -> tuple[Tensor, Tensor]:
    """Data follows weights, and anything else follows the float that a model computes in."""
    if fault.op == "setitem":
        return fault.right, fault.left

    def authority(tensor: Tensor) -> tuple[bool, ...]:
        is_computed, is_narrow = tensor.layer is not None, tensor.dtype is not FLOAT64
        is_input = tensor is fault.operands.get("input")
        return tensor.is_parameter, holds_floats(tensor), is_computed, is_narrow, is_input

    stray, anchor = sorted((fault.left, fault.right), key=authority)
    return stray, anchor


def _is_optional(conversion: Site | None) -> bool:
    """Whether the model is converted on some paths only."""
    branches = (n for n in conversion.ancestors if isinstance(n, ast.If)) if conversion else ()
    return any(not is_main_guard(branch.test) for branch in branches)
