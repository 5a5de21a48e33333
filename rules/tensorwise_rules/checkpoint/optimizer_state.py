"""An optimizer or a scheduler is resumed from a state that does not fit it.

An optimizer must be of the same kind as the saved one, with as many groups, and as many parameters
in each. So freeze layers and call `add_param_group` before loading. A scheduler that is given
`last_epoch` needs an optimizer whose state has been loaded.

Reported:

    model = nn.Linear(4, 2)
    saved = torch.optim.Adam([model.bias]).state_dict()
    torch.optim.Adam(model.parameters()).load_state_dict(saved)

Instead:

    model = nn.Linear(4, 2)
    saved = torch.optim.Adam([model.bias]).state_dict()
    torch.optim.Adam([model.bias]).load_state_dict(saved)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.checkpoints import StateMisfit
from tensorwise.ruling.api import Complaint, rule


@rule("checkpoint/optimizer-state", Severity.ERROR)
def check(fault: StateMisfit) -> Iterator[Complaint]:
    yield Complaint(fault.problem)
