"""A sequence layer takes the batch axis for time, and time for the batch.

RNNs, attention and Transformers read `[time, batch, features]` unless they are built with
`batch_first=True`; a DataLoader gives `[batch, time, features]`. Either order runs. With the wrong
one, each sample is mixed with its neighbours in the batch, and never with its own past.

Reported:

    lstm = nn.LSTM(3, 16)
    steps, _ = lstm(torch.randn(32, 10, 3))
    last = steps[:, -1]

Instead:

    lstm = nn.LSTM(3, 16, batch_first=True)
    steps, _ = lstm(torch.randn(32, 10, 3))
    last = steps[:, -1]
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Related, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history
from tensorwise.model.values.dims import on_full_batch
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries.axes import (
    SWAPS,
    index_entries,
    loader_batch,
    named_axes,
    operand,
    trace,
)
from tensorwise_rules.queries.operands import callee_of, class_name, note, quoted
from tensorwise_rules.queries.sequences import (
    ATTENTION,
    SEQUENCE_LAYERS,
    last_sample_of,
    layer_with_batch_on,
    layout_fixes,
    layout_site,
    sequence_input,
    steps_through_batch,
)
from tensorwise_rules.queries.uses import uses
from tensorwise_rules.queries.words import name_of, shape_of

CODE = "axis/batch-first"
POOLS = "mean sum max amax"


def _complaint(
    site: Site, layer: Instance | None, batch_first: bool, evidence: str, related: list[Related]
) -> Complaint:
    name = quoted(callee_of(site), f"this {class_name(layer)}" if layer else "this layer")
    reads = "[batch, time, features]" if batch_first else "[time, batch, features]"
    setting = "has `batch_first=True`" if batch_first else "lacks `batch_first=True`"
    built = layout_site(layer)
    return Complaint(
        f"{name} {setting}, so it reads {reads} and runs across samples: {evidence}",
        note(built, "the layer is built here") + related,
        layout_fixes(layer, not batch_first),
        cause=built.node if built else None,
        at=site,
    )


@rule(CODE, Severity.WARNING, watch=" ".join(SEQUENCE_LAYERS))
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    data = sequence_input(fact.operands)
    if data is None or not facts.may_blame(data) or not steps_through_batch(fact.operands):
        return
    if _is_axial(fact, data):
        return
    batch_first = bool(fact.operands["batch_first"])
    batch = loader_batch(data.dims[int(batch_first)])
    related = note(batch.site if batch else None, "the batch axis comes from this loader")
    name = name_of(fact.where, data, "its input")
    evidence = f"axis {int(batch_first)} of {name}, of shape {shape_of(data)}, is the batch"
    yield _complaint(fact.where.site, fact.where.layer, batch_first, evidence, related)


def _is_axial(fact: Applied, data: Tensor) -> bool:
    """Attention within each sample, and then, with the axes swapped, between the samples."""
    if fact.name not in ATTENTION or data.op not in (*SWAPS, "permute"):
        return False
    earlier = next((step for step in history(data) if step.op in SEQUENCE_LAYERS), None)
    given = earlier.operands or {} if earlier and earlier.op == fact.name else {}
    is_alike = given.get("batch_first") == fact.operands["batch_first"]
    return is_alike and not steps_through_batch(given)


def is_time_first_by_design(output: Tensor) -> bool:
    """Whether the program arranged the input for a time-first layer."""
    data = sequence_input(output.operands or {})
    if data is None or loader_batch(data.dims[1]):
        return True
    return any(step.op in SWAPS or step.op == "permute" for step, _ in trace(data, 0))


@rule(CODE, Severity.WARNING, watch=f"getitem {POOLS}", consults="linear")
def check_summary(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    """With no loader to tell the batch axis, what follows shows which one is taken for time."""
    source = fact.operands["input"]
    if not isinstance(source, Tensor) or len(source.shape or ()) != 3:
        return
    output = last_sample_of(source, fact.operands["index"]) if fact.name == "getitem" else None
    if output is None and _drops_axis_1(fact, source):
        output = layer_with_batch_on(source, 1)
        if output and not any(use.name == "linear" for use, *_ in uses(fact, facts)):
            return
    if output is None or output.site is None or operand(output, "batch_first"):
        return
    picks = (it.operands for it in facts.named(Applied, "getitem"))
    if any(it["input"] is source and it["index"] in (-1, (-1,)) for it in picks):
        return  # `steps[-1]` takes axis 0 for time
    data = sequence_input(output.operands or {})
    if data is not None and facts.may_blame(output) and not is_time_first_by_design(output):
        evidence = f"{quoted(fact.where.site, 'later code')} takes axis 1 for time"
        related = note(fact.where.site, "the sequence is summed up here")
        yield _complaint(output.site, output.layer, False, evidence, related)


def _drops_axis_1(fact: Applied, source: Tensor) -> bool:
    """Pooling over it, or taking its first entry; of a batch that may be 1, that says nothing."""
    if (on_full_batch(source.dims[1]) or 1) == 1:
        return False
    if fact.name != "getitem":
        return named_axes(fact.operands.get("dim"), 3) == [1]
    return index_entries(fact.operands["index"], 3) == [slice(None), 0, slice(None)]
