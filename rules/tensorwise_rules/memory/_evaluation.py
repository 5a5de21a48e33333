"""Tells a loop that only evaluates a model from one that trains it."""

from __future__ import annotations

import ast

from tensorwise.model import timeline
from tensorwise.model.facts.autograd import ForwardPass
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import chain_above


def evaluating_loop(forward: ForwardPass, facts: Facts) -> Loop | None:
    """The loop in which this pass builds a graph that nothing uses."""
    where = forward.where
    loops = timeline.own_loops(where)
    if not loops or loops[-1].trains or not facts.surely_absent("no_grad", where):
        return None
    loop = next((loop for loop in loops[::-1] if loop.over_loader and not loop.trains), loops[-1])
    body = getattr(loop.site.node, "body", None)
    if body and isinstance(body[-1], (ast.Break, ast.Return)):
        return None  # a look at the first batch
    # The same line may serve training too, and then the fix would break it.
    passes = list(facts.of(ForwardPass))
    alike = (it for it in passes if any(l.site.node is loop.site.node for l in it.where.loops))
    nodes = [node for same in alike for node in same.outputs]
    if any(node.reached for node in nodes):
        return None
    if forward.training is False:
        return loop if facts.accounts_for("backward", nodes) else None
    trained = any(node.reached for it in passes if it.model is forward.model for node in it.outputs)
    return loop if loop.over_loader and trained and facts.may_blame(*nodes) else None


def is_detached_at_once(forward: ForwardPass) -> bool:
    """`model(x).detach()`: the graph lives for no longer than the call."""
    site = forward.where.site
    uses = [site.node]
    if name := bindings.name_given(site):
        later = [read for read in bindings.reads(name) if read.lineno > name.node.lineno]
        uses = [*later[:1]]
    links = (node for use in uses for node in chain_above(site.at(use)))
    return any(getattr(node, "attr", "") == "detach" for node in links)
