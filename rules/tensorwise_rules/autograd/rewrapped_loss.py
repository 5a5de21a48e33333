"""A loss that is cut off from the model is made to require grad, so `backward()` trains nothing.

The loss has lost its graph: autograd's record of how it was computed. `requires_grad=True` starts a
new record; it does not bring the old one back. The error about a missing `grad_fn` goes away, the
loop runs, and the model never changes.

Reported:

    model = nn.Linear(4, 1)
    for step in range(3):
        error = model(torch.randn(8, 4)).square().mean()
        loss = torch.tensor(error.item(), requires_grad=True)
        loss.backward()

Instead:

    model = nn.Linear(4, 1)
    for step in range(3):
        error = model(torch.randn(8, 4)).square().mean()
        loss = error
        loss.backward()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.autograd import BackwardPass, InputGradientRead
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.autograd._cuts import find_cut, loss_expression, mend
from tensorwise_rules.queries.operands import note, quoted


@rule("autograd/rewrapped-loss", Severity.WARNING, absence=True)
def check(backward: BackwardPass, facts: Facts) -> Iterator[Complaint]:
    if any(facts.of(InputGradientRead)) or not backward.since or not backward.root.requires_grad:
        return
    leaves = _fresh_leaves(backward)
    cut = next(filter(None, map(find_cut, leaves)), None)
    if cut is None or cut.kind == "frozen":
        return
    site = backward.where.site
    with facts.seen.at(None):  # a leaf that is updated after its pass is what is being trained
        is_always_cut = all(map(_fresh_leaves, facts.at(BackwardPass, site)))
    if is_always_cut:
        loss = quoted(loss_expression(site, backward.root), "the loss")
        yield Complaint(
            f"no gradient of {loss} reaches the model, even with `requires_grad`: {cut.reason}",
            note(site, "this backward pass ends at the new tensor"),
            mend(cut) if cut.step in leaves else [],
            at=cut.site,
        )


def _fresh_leaves(backward: BackwardPass) -> list[Tensor]:
    """All that the pass reaches, if that is only new tensors which nothing updates."""
    root = backward.root
    leaves = [] if root.node else [root]
    for node in root.node.lineage() if root.node else ():
        if node.loops is None:
            return []
        leaves += node.leaves
    if any(it.is_parameter or it.born < backward.since or it.owner.written for it in leaves):
        return []
    # An operand that we lost track of may bring the model's graph.
    is_whole = all(step.requires_grad is not None for step in ancestry(root))
    return leaves if is_whole and may_blame(*leaves) else []
