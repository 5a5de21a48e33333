"""A norm computes its statistics from a single value per channel.

In training mode a batch norm takes the mean and spread of each channel over the batch and the
pixels, and one value has no spread. For a prediction on one sample, call `eval()` first.

Reported:

    norm = nn.BatchNorm1d(8)
    features = norm(torch.zeros(1, 8))

Instead:

    norm = nn.BatchNorm1d(8).eval()
    features = norm(torch.zeros(1, 8))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.shapes import SingleValuePerChannel
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.axes import loader_batch
from tensorwise_rules.queries.operands import callee_of, note, operation_name
from tensorwise_rules.queries.words import name_of, shape_note, shapes
from tensorwise_rules.shape._causes import cause_of


@rule("shape/single-value-norm", Severity.ERROR, unless=cause_of)
def check(fault: SingleValuePerChannel) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.input
    batch, is_batch_norm = loader_batch(tensor.dims[0]), fault.op == "batch_norm"
    related = note(batch.site, "this loader gives batches of one") if batch else shape_note(tensor)
    yield Complaint(
        f"{operation_name(where)}{' is in training mode, and' * is_batch_norm} needs more than one "
        f"value per channel, but {name_of(where, tensor)} has one: {shapes(tensor)}",
        related,
        _evaluating(where) if is_batch_norm else [],
    )


def _evaluating(where: Where) -> list[Fix]:
    """Only for a prediction: in a training loop, `eval()` would hide the fault."""
    if where.grad_enabled is not False and where.loops:
        return []
    model = callee_of(where.object_calls[-1].site) if where.object_calls else None
    if model is None or not model.is_path or any(loop.trains for loop in where.loops):
        return []
    text = f"{model.text}.eval()"
    return [Fix(f"Call `{text}` first", lines.add_before(model.statement, text))]
