"""Something is saved that the file's format cannot hold.

`torch.save` cannot pickle a lambda, or a function or a class that is defined inside a function,
which a whole model may hold. Safetensors takes only a flat dict of separate, contiguous tensors.
Tied weights are one tensor under two keys: `save_model` stores it once. An epoch's number goes
into `metadata`, as a string.

Reported:

    from safetensors.torch import save_file

    layer = nn.Linear(4, 4)
    save_file(nn.Sequential(layer, layer).state_dict(), "model.safetensors")

Instead:

    from safetensors.torch import save_model

    layer = nn.Linear(4, 4)
    save_model(nn.Sequential(layer, layer), "model.safetensors")
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.checkpoints import Unsavable
from tensorwise.ruling.api import Complaint, rule


@rule("checkpoint/cannot-save", Severity.ERROR)
def check(fault: Unsavable) -> Iterator[Complaint]:
    yield Complaint(fault.problem)
