"""Finds the earlier backward pass from the same loss, where the loss's graph is not known."""

from __future__ import annotations

import ast
from itertools import takewhile

from tensorwise.model.facts.autograd import GraphFreed
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, Event, Untracked
from tensorwise.model.values.graph import ARITHMETIC, Node
from tensorwise.syntax.handlers import swallows_faults
from tensorwise.syntax.names import own_nodes, stored_names
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import lines

TOTALS = ("sum", "mean")
# A graph of only these may be walked any number of times.
SAVING_NOTHING = frozenset(
    [*ARITHMETIC, *TOTALS, *"scale to view reshape getitem cat stack clone t transpose".split()]
)


def repeated_pass(event: Event, facts: Facts) -> Site | None:
    """An earlier statement of the same block, with nothing between that could renew the loss."""
    if isinstance(event, Backpropagated):
        if event.root.requires_grad is False or not _may_have_saved(event.root.node):
            return None
    elif not isinstance(event, Untracked) or event.method != "backward":
        return None
    statement = event.where.site.statement
    is_followed = isinstance(event, Backpropagated)
    loss = _loss_of(statement.node, is_followed)
    if loss is None or _may_be_caught(statement):
        return None
    if not (is_followed or facts.memo(_trains) or _is_read_as_a_number(loss, statement)):
        return None  # other things than tensors have a `backward`
    block = takewhile(lambda node: node is not statement.node, lines.block_of(statement))
    for earlier in reversed(list(block)):
        if isinstance(earlier, ast.Expr) and _loss_of(earlier, is_followed) == loss:
            faults = (fault.where.site.statement.node for fault in facts.of(GraphFreed))
            return None if statement.node in faults else statement.at(earlier.value)
        if loss in stored_names(earlier):
            break
    return None


def _trains(facts: Facts) -> bool:
    """Whether the run shows any other step of training, or a model at work."""
    return any(not isinstance(e, Untracked) or e.method != "backward" for e in facts.of(Event))


def _is_read_as_a_number(loss: str, statement: Site) -> bool:
    reads = (node for node in own_nodes(statement.scope) if isinstance(node, ast.Attribute))
    return any(read.attr == "item" and getattr(read.value, "id", None) == loss for read in reads)


def _may_have_saved(root: Node | None) -> bool:
    graph = root.lineage() if root else ()
    return any(node.op not in SAVING_NOTHING or _is_loose_end(node) for node in graph)


def _is_loose_end(node: Node) -> bool:
    return not node.parents and not node.leaves


def _loss_of(statement: ast.AST, is_followed: bool) -> str | None:
    """`loss`, in `loss.backward()`, `scaler.scale(loss).backward()` and `loss.sum().backward()`.

    An unknown value that is summed may be a leaf, which has no graph to free.
    """
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(value=loss, attr="backward"), args=[], keywords=[])):
            pass
        case _:
            return None
    match loss:
        case ast.Call(func=ast.Attribute(attr="scale"), args=[scaled]):
            loss = scaled
        case ast.Call(func=ast.Attribute(value=terms, attr=total)) if total in TOTALS:
            loss = terms if is_followed else loss
    return loss.id if isinstance(loss, ast.Name) else None


def _may_be_caught(statement: Site) -> bool:
    """Events are recorded even there, unlike faults."""
    handlers = (getattr(outer, "handlers", ()) for outer in statement.ancestors)
    return any(swallows_faults(handler) for group in handlers for handler in group)
