"""A long loop grows a large tensor with `cat`, once per iteration.

Each `cat` copies everything gathered so far, so the time grows with the square of the count.
Collect the pieces in a list and join them once.

Reported:

    rows = torch.empty(0, 64)
    for _ in range(1000):
        rows = torch.cat([rows, torch.randn(2, 64)])

Instead:

    pieces = []
    for _ in range(1000):
        pieces.append(torch.randn(2, 64))
    rows = torch.cat(pieces)

It is reported only for a loop that is known to run at least 500 times and to copy a million
floats or more in all. A loop that calls a model, may end early or reads the growing tensor, as
text generation does, is not reported.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.sizes import at_least
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules.perf._loops import runs_a_model
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import holds_floats

JOINS = "cat concat concatenate vstack hstack"
MIN_ITERATIONS = 500
MIN_COPIED = 10**6  # elements, over the whole loop


@rule("perf/cat-in-loop", Severity.INFO, watch=JOINS)
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    where, loop = applied.where, applied.where.loop
    if loop is None or not _is_costly(applied, loop) or runs_a_model(loop, facts):
        return
    total = _grown(where.site)
    if total is None:
        return
    repeated: ast.AST = loop.site.node
    if loop.site.scope is not total.scope:
        if not isinstance(total.node, ast.Attribute):
            return
        repeated = total.scope  # a method that the loop calls
    file, statement = total.file, where.site.statement.node
    for mention in bindings.mentions(total):
        around = list(file.ancestors(mention))
        if repeated in around and statement not in around and not _is_start(total.at(mention)):
            return
    within = set(walk(where.site.node))
    if sum(mention in within for mention in bindings.mentions(total)) > 1:
        return  # the new piece is computed from it
    yield Complaint(
        f"`{total.text}` is copied whole on every iteration: collect the pieces in a list and "
        f"call `{applied.name}` once"
    )


def _is_costly(applied: Applied, loop: Loop) -> bool:
    if loop.count is None or loop.count < MIN_ITERATIONS or not may_blame(applied.where):
        return False
    if loop.site.has(ast.Break, ast.Return):
        return False
    pieces = [
        math.prod(map(at_least, piece.shape))
        for piece in members_of(applied.operands.get("tensors"))
        if isinstance(piece, Tensor) and piece.shape is not None and 0 not in piece.shape
        if holds_floats(piece)
    ]
    return min(pieces, default=0) * loop.count**2 // 2 >= MIN_COPIED


def _grown(call: Site) -> Site | None:
    """`total`, in `total = torch.cat([total, piece])`."""
    if isinstance(call.parent, ast.Call):
        return None  # a layer takes it, as with a skip connection
    match call.statement.node, call.node:
        case ast.Assign(targets=[target]), ast.Call(
            args=[ast.List(elts=parts) | ast.Tuple(elts=parts), *_]
        ):
            is_path = isinstance(target, (ast.Name, ast.Attribute))
            if is_path and any(call.at(part).text == call.at(target).text for part in parts):
                return call.at(target)
    return None


def _is_start(mention: Site) -> bool:
    """`if total is None: total = piece`."""
    parent = mention.parent
    is_test = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], (ast.Is, ast.IsNot))
    return is_test or (mention.is_store and isinstance(mention.statement.parent, ast.If))
