"""A size that assumes full batches meets a loader's short last batch.

Unless `drop_last=True`, the last batch holds whatever is left: 300 samples in batches of 64 end
with 44. A state, a target or a `view` that was made for the nominal size works until then.

Reported:

    data = torch.utils.data.TensorDataset(torch.rand(300, 1))
    for (scores,) in torch.utils.data.DataLoader(data, batch_size=64):
        loss = F.binary_cross_entropy(scores, torch.ones(64, 1))

Instead:

    data = torch.utils.data.TensorDataset(torch.rand(300, 1))
    for (scores,) in torch.utils.data.DataLoader(data, batch_size=64):
        loss = F.binary_cross_entropy(scores, torch.ones(scores.size(0), 1))

A state that is carried from batch to batch cannot change size; there, use `drop_last=True`.
So too for timm's `Mixup`, which refuses a last batch with an odd number of samples.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.assumptions import ON_LAST_BATCH
from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.data import LoaderPass, PairedUp
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import StateShape
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.dims import Dim, Symbol, assumptions_of, on_full_batch, on_last_batch
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.sizes import sizes_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits.batch_size import measure_fixes, written_size
from tensorwise_rules.loader._last_batch import (
    drop_last_fixes,
    loader_note,
    reaches_last_batch,
    short_batch,
)
from tensorwise_rules.queries.operands import note, operands, written_for
from tensorwise_rules.queries.uses import tensors_of
from tensorwise_rules.queries.words import name_of, shape_of

CODE = "loader/fixed-batch-size"
FROM_THE_FRONT = "cat cross_entropy nll_loss binary_cross_entropy binary_cross_entropy_with_logits"
BROADCASTING = "add sub mul div eq mse_loss l1_loss smooth_l1_loss huber_loss"
_FROM_THE_FRONT = frozenset(FROM_THE_FRONT.split())


def _complaint(
    where: Where, subject: str, written: list[Site | None], data: Tensor, size: Dim, batch: Symbol
) -> Complaint:
    places = [place for place in written if place is not None]
    fixes = measure_fixes(places, data, size, where) if len(places) == len(written) else []
    if where.grad_enabled is not False:  # an evaluation needs every sample
        fixes += drop_last_fixes(batch)
    return Complaint(
        f"{subject} is made for batches of {batch.full}, but meets one of {batch.last}",
        note(next(iter(places), None), f"the size is {batch.full} here") + loader_note(batch),
        fixes,
        ON_LAST_BATCH | data.assumptions | assumptions_of(size),
        # One number that is used in several places is one mistake.
        cause=places[0].node if places else None,
    )


def _is_cut_short(batch: Symbol, where: Where, facts: Facts) -> bool:
    """It is zipped with a loader that ends sooner."""
    header = next((loop.site.node for loop in reversed(where.loops) if loop.over_loader), None)
    passes = (each for each in facts.of(LoaderPass) if each.where.site.statement.node is header)
    counts = {p.loader.site.node: p.batches for p in passes if p.batches and p.loader.site}
    own = counts.get(batch.site.node) if batch.site else None
    return own is not None and own > min(counts.values())


@rule(CODE, Severity.ERROR)
def check_state(fault: StateShape) -> Iterator[Complaint]:
    if not fault.assumptions >= ON_LAST_BATCH or not reaches_last_batch(fault.where):
        return
    axis = len(fault.expected) - 2
    size = fault.expected[axis]
    batch = short_batch(size)
    if batch is None or not isinstance(fault.state.dims[axis], int):
        return
    pairs = (members_of(value) for _, value in operands(fault.where.site))
    pair = next((list(parts) for parts in pairs if fault.state in parts), [fault.state])
    written = [written_size(state, axis) for state in pair if isinstance(state, Tensor)]
    subject = f"the state, of shape {shape_of(fault.state)},"
    yield _complaint(fault.where, subject, written, fault.input, size, batch)


@rule(CODE, Severity.ERROR, watch=f"{FROM_THE_FRONT} {BROADCASTING}")
def check_operands(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    if not any(loop.over_loader for loop in fact.where.loops):
        return
    given = [tensor for tensor in tensors_of(fact) if tensor.shape]
    given = given if fact.name == "cat" else given[:2]
    data = next((tensor for tensor in given if short_batch(tensor.dims[0])), None)
    batch = short_batch(data.dims[0]) if data else None
    if data is None or batch is None or fact.operands.get("dim") in (0, -data.rank):
        return
    size = data.dims[0]
    if on_last_batch(size) == 1 and fact.name not in _FROM_THE_FRONT:
        return  # it broadcasts
    for other in given:
        aligned = fact.name in _FROM_THE_FRONT or other.rank == data.rank
        fixed = other.dims[0]
        if aligned and isinstance(fixed, int) and fixed == on_full_batch(size):
            if not facts.may_blame(other, data) or _is_cut_short(batch, fact.where, facts):
                return
            if reaches_last_batch(fact.where):
                name = name_of(fact.where, other, "the other tensor")
                subject = f"{name}, of shape {shape_of(other)},"
                yield _complaint(fact.where, subject, [written_size(other, 0)], data, size, batch)
            return


@rule(CODE, Severity.ERROR, watch="view reshape")
def check_view(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    data = fact.operands["input"]
    if not fact.where.loops or not isinstance(data, Tensor) or not data.shape:
        return
    size = data.dims[0]
    batch = short_batch(size)
    given = fact.operands.get("size", fact.operands.get("shape"))
    requested = sizes_of(given) if batch and isinstance(given, tuple) else None
    if batch is None or not requested or not all(isinstance(n, int) for n in requested):
        return
    if requested[0] != batch.full or on_full_batch(size) != batch.full or not facts.may_blame(data):
        return
    if reaches_last_batch(fact.where) and not _is_cut_short(batch, fact.where, facts):
        written = written_for(fact.where.site, requested[0])
        yield _complaint(fact.where, f"this `{fact.name}`", [written], data, size, batch)


@rule(CODE, Severity.ERROR)
def check_pairs(fact: PairedUp, facts: Facts) -> Iterator[Complaint]:
    data, where = fact.batch, fact.where
    batch, last = short_batch(data.dims[0]), on_last_batch(data.dims[0]) or 0
    if batch and last % 2 and facts.may_blame(data) and reaches_last_batch(where):
        if not _is_cut_short(batch, where, facts):
            yield Complaint(
                f"`Mixup` needs an even number of samples, but meets a batch of {last}",
                loader_note(batch),
                drop_last_fixes(batch),
                ON_LAST_BATCH | data.assumptions | assumptions_of(data.dims[0]),
            )
