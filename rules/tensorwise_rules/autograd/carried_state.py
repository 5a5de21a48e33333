"""A tensor links one training step to the one before, which `backward()` has already used.

A computed tensor carries its graph: autograd's record of the steps that led to it, with the values
that they saved for gradients. Through a recurrent state, or a loss that is never reset, that record
reaches into the last iteration, whose values `backward()` has already freed. Torch suggests
`retain_graph=True`: that makes every step slower than the last, and fails once the optimizer has
changed the weights. Detach the state instead.

Reported:

    rnn, state = nn.GRU(2, 4), None
    for chunk in torch.randn(3, 5, 1, 2):
        output, state = rnn(chunk, state)
        output.mean().backward()

Instead:

    rnn, state = nn.GRU(2, 4), None
    for chunk in torch.randn(3, 5, 1, 2):
        output, state = rnn(chunk, state)
        output.mean().backward()
        state = state.detach()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.model.facts.autograd import GraphCarried
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import List, members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.autograd._crossings import crossing
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.words import abridged


@rule("autograd/carried-state", Severity.ERROR, absence=True)
def check(fault: GraphCarried, facts: Facts) -> Iterator[Complaint]:
    backward = fault.where.site
    found = crossing(fault.root, fault.node, lambda node: node.born < fault.since, facts)
    state, value = found or (None, None)
    # A list that is never emptied needs emptying, not detaching.
    grows = isinstance(value, List) and not isinstance(value.items, tuple)
    fixes = _detach(state, value, fault) if state and not grows else []
    # What is added up is part of the loss, and the line that raises shows that best.
    is_total = state is None or grows or isinstance(state.parent, (ast.AugAssign, ast.BinOp))
    yield Complaint(
        f"{abridged(state) if state else 'this loss'} still leads back to the previous "
        "iteration's computation (its graph), which `backward()` has already used: detach it or "
        "start it afresh in each iteration",
        note(state if is_total else backward, "gradients flow into the last iteration from here"),
        fixes,
        cause=fault.loop.site.node,
        at=backward if state is None or is_total else state,
    )


def _detach(state: Site, value: Value, fault: GraphCarried) -> list[Fix]:
    parts = [(state, value)]
    if isinstance(state.node, ast.Tuple) and isinstance(value, tuple):
        parts = list(zip(map(state.at, state.node.elts), value, strict=False))
    texts = [_detaching(part, held) for part, held in parts]
    place = _place(parts[0][0], fault)
    if place is None or not all(texts):
        return []
    changes = lines.add_after(place, *texts)
    changes += _stop_retaining(fault.where.site) if changes else ()
    return [Fix(f"Detach it: `{texts[0]}`", changes)]


def _stop_retaining(backward: Site) -> tuple[Edit, ...]:
    """Takes torch's advice back, unless the function has another pass that may need the graph."""
    names = (getattr(node, "attr", "") for node in walk(backward.scope))
    if sum(name in ("backward", "grad") for name in names) > 1:
        return ()
    return edits.remove_keyword(backward, "retain_graph")


def _detaching(part: Site, value: Value) -> str:
    name = part.text
    if not part.is_path:
        return ""
    if isinstance(value, Tensor):
        return f"{name} = {name}.detach()"
    if not all(isinstance(member, Tensor) for member in members_of(value)):
        return ""
    each = f"part.detach() for part in {name}"
    return f"{name} = [{each}]" if isinstance(value, List) else f"{name} = tuple({each})"


def _place(state: Site, fault: GraphCarried) -> Site | None:
    """After the backward pass; in a function that has none, after the state gets its new value."""
    if not state.is_path:
        return None
    stores = [it for it in map(state.at, bindings.stores(state)) if it.scope is state.scope]
    for site in fault.where.sites:
        if site.scope is state.scope:
            # A new state may be put under the old name only after the pass.
            loop = fault.loop.site.node
            later = [s for s in stores if s.span > site.span and loop in s.ancestors]
            return (later[-1] if later else site).statement
    if not stores or not isinstance(state.node, ast.Attribute):
        return None
    last = stores[-1].statement
    return last.at(last.loops[-1]) if last.loops else last
