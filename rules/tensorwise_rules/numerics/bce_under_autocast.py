"""`BCELoss` is computed under autocast on a GPU.

Its gradient can be too large for float16, so torch refuses. The loss that takes raw scores applies
the sigmoid itself, and is safe.

Reported:

    model = nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()).cuda()
    with torch.autocast("cuda", dtype=torch.float16):
        loss = F.binary_cross_entropy(model(torch.randn(8, 4).cuda()), torch.ones(8, 1).cuda())

Instead:

    model = nn.Sequential(nn.Linear(4, 1)).cuda()
    with torch.autocast("cuda", dtype=torch.float16):
        scores = model(torch.randn(8, 4).cuda())
        loss = F.binary_cross_entropy_with_logits(scores, torch.ones(8, 1).cuda())

The fix is unsafe: other code may need probabilities, and must then apply the sigmoid itself.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.dtypes import UnsafeToAutocast
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries import activations
from tensorwise_rules.queries.operands import note, operation_name, step_place


@rule("numerics/bce-under-autocast", Severity.ERROR)
def check(fault: UnsafeToAutocast) -> Iterator[Complaint]:
    step = activations.producer(fault.operands.get("input"))
    fixes, related = [], []
    if step is not None and step.op == "sigmoid":
        related = note(step_place(step), "the logits loss would take the input of this sigmoid")
        removal = activations.dropped(step)
        swap = activations.other_loss(
            fault.where, "binary_cross_entropy_with_logits", "BCEWithLogitsLoss"
        )
        if removal and swap:
            changes = tuple(dict.fromkeys((*removal, *swap)))
            fixes.append(Fix("Remove the sigmoid and use the logits loss", changes))
    yield Complaint(
        f"{operation_name(fault.where)} refuses to run under CUDA autocast: give the raw scores "
        "to `BCEWithLogitsLoss` instead",
        related,
        fixes,
    )
