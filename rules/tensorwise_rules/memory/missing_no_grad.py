"""A model is evaluated in a loop with autograd on, and no backward pass follows.

`model.eval()` changes dropout and batch norm; it does not stop autograd. Every call still saves
its activations for a backward pass that never comes, which costs memory and time.

Reported:

    model = nn.Linear(4, 2).eval()
    for batch in torch.randn(64, 4).split(16):
        print(model(batch).argmax(1))

Instead:

    model = nn.Linear(4, 2).eval()
    with torch.no_grad():
        for batch in torch.randn(64, 4).split(16):
            print(model(batch).argmax(1))

The fix is unsafe: code that Tensorwise cannot see might need those gradients.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.autograd import ForwardPass
from tensorwise.model.facts.devices import UnreadableTensor
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.edits import blocks
from tensorwise_rules.memory._evaluation import evaluating_loop, is_detached_at_once
from tensorwise_rules.queries.models import passes_behind
from tensorwise_rules.queries.operands import callee_of, note, quoted


@rule("memory/missing-no-grad", Severity.WARNING, absence=True)
def check(forward: ForwardPass, facts: Facts) -> Iterator[Complaint]:
    loop = evaluating_loop(forward, facts)
    if loop is None or is_detached_at_once(forward):
        return
    unread = (
        it for fault in facts.of(UnreadableTensor) for it in passes_behind(fault.tensor, facts)
    )
    if any(other.site.node is loop.site.node for it in unread for other in it.where.loops):
        return  # that raises, and has the same fix
    site = forward.where.site
    fixes = blocks.under(loop.site.statement, "no_grad", "Put the loop")
    header = loop.site.at(getattr(loop.site.node, "iter", loop.site.node))
    yield Complaint(
        f"{quoted(callee_of(site), 'the model')} is evaluated with autograd on, so each call saves "
        "its activations for a backward pass that never comes",
        note(header, "this loop has no `backward()` and is not under `no_grad`"),
        fixes,
        cause=loop.site.node,
    )
