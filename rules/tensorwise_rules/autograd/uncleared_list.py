"""A list of tensors is trained on in every iteration, and never emptied.

Each saved log-probability, value or loss holds its graph: autograd's record of how it was computed.
`backward()` has already freed what the graphs of earlier episodes saved for their gradients. Start
a new list in each iteration.

Reported:

    policy, scores = nn.Linear(4, 1), []
    for episode in range(3):
        for step in range(20):
            scores.append(policy(torch.randn(4)))
        torch.stack(scores).sum().backward()

Instead:

    policy = nn.Linear(4, 1)
    for episode in range(3):
        scores = []
        for step in range(20):
            scores.append(policy(torch.randn(4)))
        torch.stack(scores).sum().backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.autograd import BackwardPass, GraphCarried, Kept
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.containers import List
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries.operands import note, quoted, written_for

JOINS = ("stack", "cat", "concat", "add")  # `add` is a step of Python's `sum`


@rule("autograd/uncleared-list", Severity.ERROR, absence=True)
def check(backward: BackwardPass, facts: Facts) -> Iterator[Complaint]:
    where = backward.where
    if not where.loops or backward.retains is not False or not may_blame(where):
        return
    loop = where.loops[-1]
    # What an earlier iteration stored, and a pass has used.
    used = [
        kept
        for kept in facts.of(Kept)
        if kept.loop is loop and kept.where.time < backward.since and kept.holder.reached
    ]
    if not used or any(fault.loop is loop for fault in facts.of(GraphCarried)):
        return
    for kept in filter(_stays_for_good, used):
        if given := _joined_whole(backward, kept):
            yield Complaint(
                f"{quoted(given, 'a list')} is never emptied, so it still leads back to earlier "
                "iterations' computations (their graphs), which `backward()` has already used",
                note(kept.where.site, "it grows here"),
                cause=loop.site.node,
            )
            return


def _stays_for_good(kept: Kept) -> bool:
    """Whether the list keeps it, and a second pass would need what the first one freed."""
    if not isinstance(kept.container, List) or not may_blame(kept.container, kept.holder):
        return False
    return any(node.saved for node in kept.holder.lineage(certain_only=True))


def _joined_whole(backward: BackwardPass, kept: Kept) -> Site | None:
    """The list, in the call that takes all of it into the loss."""
    root = backward.root
    reached = set(root.node.lineage(certain_only=True)) if root.node else set()
    for step in ancestry(root):
        site = step.site
        if not all(member.requires_grad for member in step.inputs):
            continue  # the older ones may have been detached
        if step.op in JOINS and step.node in reached and isinstance(site, Operation):
            if isinstance(site.node, ast.Call) and site.args and site.args[0] is kept.container:
                return written_for(site, site.args[0])
    return None
