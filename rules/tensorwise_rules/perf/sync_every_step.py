"""A GPU tensor is printed on every training step.

The CPU then waits for the GPU instead of queueing the next batch. Keep running totals on the GPU,
and read them every hundred steps or once an epoch. A `loss.item()` or a `.cpu()` on each step is
not reported, as the program needs that value.

Reported:

    model = nn.Linear(4, 2).cuda()
    for batch in torch.utils.data.DataLoader(torch.randn(64, 4), batch_size=8):
        scores = model(batch.cuda())
        scores.mean().backward()
        print(scores)

Instead:

    model = nn.Linear(4, 2).cuda()
    for batch in torch.utils.data.DataLoader(torch.randn(64, 4), batch_size=8):
        scores = model(batch.cuda())
        scores.mean().backward()
    print(scores)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.perf._loops import every_training_step, on_gpu


@rule("perf/sync-every-step", Severity.INFO, watch="builtins.print")
def check(call: Called, facts: Facts) -> Iterator[Complaint]:
    loop = every_training_step(call.where, facts) if any(map(on_gpu, call.args)) else None
    if loop is not None:
        yield Complaint(
            "printing a GPU tensor makes every training step wait for the GPU: do it less often",
            cause=loop.site.node,
        )
