"""A loader's last batch holds one sample, and a batch norm is trained on it.

A batch norm in training mode divides by the spread of each channel over the batch, and one value
has none. 97 samples in batches of 24 end with a batch of one, so the first epoch fails at its
very last step.

Reported:

    data = torch.utils.data.TensorDataset(torch.randn(97, 8))
    norm = nn.BatchNorm1d(8)
    for (rows,) in torch.utils.data.DataLoader(data, batch_size=24):
        norm(rows)

Instead:

    data = torch.utils.data.TensorDataset(torch.randn(97, 8))
    norm = nn.BatchNorm1d(8)
    for (rows,) in torch.utils.data.DataLoader(data, batch_size=24, drop_last=True):
        norm(rows)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.assumptions import ON_LAST_BATCH
from tensorwise.base.results import Severity
from tensorwise.model.facts.shapes import SingleValuePerChannel
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.loader._last_batch import drop_last_fixes, reaches_last_batch, short_batch
from tensorwise_rules.queries.operands import layer_place, note, operation_name
from tensorwise_rules.queries.words import shape_of


@rule("loader/last-batch-of-one", Severity.ERROR)
def check(fault: SingleValuePerChannel) -> Iterator[Complaint]:
    batch = short_batch(fault.input.dims[0]) if fault.assumptions >= ON_LAST_BATCH else None
    if batch is None or batch.site is None or not reaches_last_batch(fault.where):
        return
    yield Complaint(
        f"this loader's batches of {batch.full} end with a single sample, and "
        f"{operation_name(fault.where).replace('this ', 'a ')} needs more to train on",
        note(layer_place(fault.where), f"torch raises here, for the shape {shape_of(fault.input)}"),
        drop_last_fixes(batch),
        at=batch.site,
    )
