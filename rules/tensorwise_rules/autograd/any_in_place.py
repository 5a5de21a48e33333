"""A tensor that autograd tracks is changed in place. This rule is off unless it is selected.

Autograd records each operation on such a tensor (torch calls the record a graph), and some save
their values for the gradients. Whether a change breaks the backward pass depends on what the
operations around it save, so a harmless line can start to raise after a change elsewhere.
`autograd/in-place` reports those that do raise. This rule is for projects that prefer to avoid them
all.

Reported:

    hidden = nn.Linear(4, 4)(torch.randn(8, 4))
    hidden += 1

Instead:

    hidden = nn.Linear(4, 4)(torch.randn(8, 4))
    hidden = hidden + 1

The fix is unsafe: other names for the same tensor no longer see the change.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.autograd import GraphWritten, ModifiedBeforeBackward
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.autograd._rewrites import out_of_place
from tensorwise_rules.queries.operands import layer_place
from tensorwise_rules.queries.words import subject


@rule("autograd/any-in-place", Severity.INFO, default=False)
def check(written: GraphWritten, facts: Facts) -> Iterator[Complaint]:
    where = written.where
    raising = (fault.write.site for fault in facts.of(ModifiedBeforeBackward))
    if not any(site is not None and site.node is where.site.node for site in raising):
        yield Complaint(
            f"{subject(where, written.target)} is tracked for gradients, and is changed in place",
            fixes=out_of_place(where.site, where.layer),
            at=layer_place(where),
        )
