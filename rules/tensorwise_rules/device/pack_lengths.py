"""`pack_padded_sequence` is given its lengths on the GPU.

The sequences may be on any device, but the lengths must be on the CPU. Moving every part of a
batch with `.to(device)` moves them too.

Reported:

    steps, lengths = torch.zeros(5, 2, 3).cuda(), torch.tensor([5, 3]).cuda()
    packed = nn.utils.rnn.pack_padded_sequence(steps, lengths)

Instead:

    steps, lengths = torch.zeros(5, 2, 3).cuda(), torch.tensor([5, 3]).cuda()
    packed = nn.utils.rnn.pack_padded_sequence(steps, lengths.cpu())

The fix is safe when every caller passes its lengths as a tensor.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.devices import LengthsOnGpu
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import origin
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.arrival import follows_discarded_conversion
from tensorwise_rules.queries.operands import expression_of, note, quoted, step_place
from tensorwise_rules.queries.words import device_name


@rule("device/pack-lengths", Severity.ERROR)
def check(fault: LengthsOnGpu, facts: Facts) -> Iterator[Complaint]:
    if follows_discarded_conversion(fault.lengths, "device", facts):
        return
    given, device = expression_of(fault.where.site, fault.lengths), device_name(fault.device)
    yield Complaint(
        f"{quoted(given, 'the tensor of lengths')} is on {device}, but "
        "`pack_padded_sequence` needs its lengths on the CPU, wherever the sequences are",
        note(step_place(origin(fault.lengths, "device")), f"it is put on {device} here"),
        [Fix("Add `.cpu()`", edits.append(given, ".cpu()"), safe=True)] if given else [],
    )
