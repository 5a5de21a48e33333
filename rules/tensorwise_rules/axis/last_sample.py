"""An index meant for the last step of a sequence picks the last sample of the batch.

With `batch_first=True` a layer's output is `[batch, time, features]`, so `out[-1]` is one whole
sequence. The last step of every sample is `out[:, -1]`. For a time-first layer it is the reverse.

Reported:

    steps, _ = nn.GRU(3, 11, batch_first=True)(torch.randn(24, 24, 3))
    forecast = nn.Linear(11, 1)(steps[-1])

Instead:

    steps, _ = nn.GRU(3, 11, batch_first=True)(torch.randn(24, 24, 3))
    forecast = nn.Linear(11, 1)(steps[:, -1])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.axis.batch_first import is_time_first_by_design
from tensorwise_rules.queries.axes import index_entries, operand
from tensorwise_rules.queries.operands import note, quoted
from tensorwise_rules.queries.sequences import last_sample_of, layout_site, steps_through_batch
from tensorwise_rules.queries.uses import uses
from tensorwise_rules.queries.words import shapes

CONSUMERS = "linear mse_loss l1_loss cross_entropy nll_loss"


@rule("axis/last-sample", Severity.WARNING, watch="getitem", consults=CONSUMERS)
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    source, index, site = fact.operands["input"], fact.operands.get("index"), fact.where.site
    if not isinstance(source, Tensor) or not facts.may_blame(source):
        return
    output = last_sample_of(source, index)
    if output is None or not isinstance(site.node, ast.Subscript):
        return
    batch_first = bool(operand(output, "batch_first"))
    if steps_through_batch(output.operands or {}):
        return  # the layer's setting is the mistake
    if not batch_first and not is_time_first_by_design(output):
        return
    in_model = any(it.is_module for it in fact.where.objects)
    if not in_model and not any(use.name in CONSUMERS for use, *_ in uses(fact, facts)):
        return  # a script may well look at one sample
    entries = index_entries(index, 3) or []
    text = ":, -1" if entries[0] == -1 else "-1"
    changes = (edits.replace(site.at(site.node.slice), text),) if entries[2] == slice(None) else ()
    layout = "[batch, time, features]" if entries[0] == -1 else "[time, batch, features]"
    yield Complaint(
        f"{quoted(site, 'this index')} picks the last sample, not the last step: "
        f"{quoted(site.at(site.node.value), 'the output')} is {layout}: {shapes(source)}",
        note(layout_site(output.layer), f"`batch_first` is {batch_first} here"),
        [Fix(f"Take the last step: `[{text}]`", changes)],
        source.assumptions,
    )
