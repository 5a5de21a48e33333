"""Flattening merges or splits samples, so the batch changes size.

In `view(-1, n)` the `-1` absorbs any mistake in `n`: torch makes as many rows as it takes, and
complains much later, in the loss, about a batch size that nobody chose. `flatten()` and
`view(-1)` merge the whole batch into one row.

Reported:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 3, 10, 10))
    scores = nn.Linear(8 * 4 * 4, 2)(maps.view(-1, 8 * 4 * 4))
    loss = F.cross_entropy(scores, torch.zeros(4, dtype=torch.long))

Instead:

    maps = nn.Conv2d(3, 8, 3)(torch.zeros(4, 3, 10, 10))
    scores = nn.Linear(8 * 8 * 8, 2)(maps.view(maps.size(0), -1))
    loss = F.cross_entropy(scores, torch.zeros(4, dtype=torch.long))

The fix also resizes the Linear layer that was built for the old number.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import LayerInput, ShapeFault
from tensorwise.model.provenance import history
from tensorwise.model.values.dims import assumptions_of, on_full_batch, product
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import loader_batch, role
from tensorwise_rules.queries.operands import expression_of, layer_place, note, quoted, step_place
from tensorwise_rules.queries.uses import uses
from tensorwise_rules.queries.words import shapes
from tensorwise_rules.shape._causes import (
    Kind,
    blamed,
    cuts_samples,
    requested_shape,
    splits_batch,
    tensors_in,
)
from tensorwise_rules.shape._flattening import (
    per_sample_edit,
    size_notes,
    values_against,
    width_fixes,
)

CODE = "shape/swallowed-batch"


@rule(CODE, Severity.ERROR)
def check(fault: ShapeFault) -> Iterator[Complaint]:
    step = blamed(fault, Kind.SWALLOWED_BATCH)
    site = step_place(step) if step else None
    if step is None or site is None:
        return
    if isinstance(fault, LayerInput):
        is_cut = splits_batch(step)
        complaint = _cut(step, site, fault.where.layer) if is_cut else _merged(step, site, fault)
    else:
        tensors = tensors_in(fault)
        later = (s for t in tensors for s in history(t) if s.op == "linear" and s.born > step.born)
        scores = min(later, key=lambda s: s.born, default=None)
        complaint = _cut(step, site, _layer_taking(step, scores) if scores else None)
    complaint.related += note(layer_place(fault.where), "torch raises here")
    yield complaint


@rule(CODE, Severity.ERROR, watch="view reshape", consults="linear")
def check_unnoticed(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    """With no loss in sight, nothing raises, but a Linear still gets pieces of samples."""
    maps, step = fact.operands["input"], fact.result
    if not (isinstance(maps, Tensor) and isinstance(step, Tensor) and facts.may_blame(maps)):
        return
    if len(step.shape or ()) != 2 or len(maps.shape or ()) < 3 or not cuts_samples(step):
        return
    is_batch = loader_batch(maps.dims[0]) and on_full_batch(maps.dims[0])
    is_finer = (on_full_batch(step.dims[0] - maps.dims[0]) or 0) > 0
    if not is_batch and not (is_finer and role(maps, 1) == "channel"):
        return
    linear = next((use for use, *_ in uses(fact, facts) if use.name == "linear"), None)
    if linear is None or not isinstance(linear.result, Tensor):
        return
    if not any(_is_blamed(fault, fact) for fault in facts.of(ShapeFault)):
        complaint = _cut(step, fact.where.site, _layer_taking(step, linear.result))
        meant = assuming(Basis.CIRCUMSTANCE, "if each row is meant to be one sample")
        complaint.assumptions |= step.assumptions | meant
        yield complaint


def _is_blamed(fault: Fault, fact: Applied) -> bool:
    step = blamed(fault, Kind.SWALLOWED_BATCH)
    return step is not None and step.site is not None and step.site.node is fact.where.site.node


def _layer_taking(rows: Tensor, scores: Tensor) -> Instance | None:
    layer = scores.layer
    return layer if layer and layer.vars.get("in_features") == rows.dims[-1] else None


def _cut(step: Tensor, site: Site, linear: Instance | None) -> Complaint:
    maps, requested = step.inputs[0], requested_shape(step)
    row = product(requested[1:])
    samples, rows = (on_full_batch(tensor.dims[0]) or tensor.dims[0] for tensor in (maps, step))
    return Complaint(
        f"each sample of {quoted(expression_of(site, maps), 'its input')} has "
        f"{values_against(maps.dims[1:], row)}, so `-1` turns {samples} samples into {rows} "
        f"rows: {shapes(maps)}",
        size_notes(maps, requested[-1], site),
        width_fixes(site, maps, requested[1], linear) if len(requested) == 2 else [],
        assumptions_of(maps.dims[1:], requested),
        at=site,
    )


def _merged(step: Tensor, site: Site, fault: LayerInput) -> Complaint:
    maps = step.inputs[0]
    return Complaint(
        f"this merges all samples of {quoted(expression_of(site, maps), 'the batch')} into one row "
        f"of {fault.given}, but the Linear after it expects the {fault.expected} of one: "
        f"{shapes(maps)}",
        fixes=_keeping_batch(step, site),
        at=site,
    )


def _keeping_batch(step: Tensor, site: Site) -> list[Fix]:
    if not isinstance(site.node, ast.Call):
        return []
    if step.op != "flatten":
        change = per_sample_edit(site, step.inputs[0])
    else:
        is_function = bool(site.node.args) and expression_of(site, step.inputs[0]) is not None
        is_function = is_function and not isinstance(site.node.args[0], ast.Constant)
        change = edits.add_keyword(site, "start_dim", "1", position=int(is_function))
    return [Fix("Keep one row per sample", (change,))] if change else []
