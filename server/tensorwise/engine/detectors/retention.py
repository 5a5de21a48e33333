"""Notices a tensor's graph being stored in something that outlives a loop's iteration."""

from __future__ import annotations

import ast
import copy

from tensorwise.model.facts.autograd import Kept, Stored
from tensorwise.model.facts.core import Loop
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Entries, List, Record, members_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.graph import ACCUMULATING, MAX_DISTANCE, UNSEEN, Node
from tensorwise.model.values.objects import Class
from tensorwise.model.values.tensor import Presumed, Tensor, blank
from tensorwise.model.values.unknown import Unknown, Value, options_of
from tensorwise.syntax.graphs import backpropagated_reads
from tensorwise.syntax.names import stored_names


def as_loss(run: Machine, value: Unknown, read: ast.Name) -> Value:
    """What a loop calls `backward()` on is a tensor with a graph, even if its model is unknown."""
    if value.kind is not None or isinstance(value, Presumed):
        return value
    file = run.frame.file
    if not any(read in file.memo(backpropagated_reads, loop.site.node) for loop in run.loops):
        return value
    loss = blank(value)
    loss.node = Node(UNSEEN, None, ())
    loss.node.reached = True
    return loss


def graph_nodes(value: Value) -> list[Node]:
    tensors = (option for option in options_of(value) if isinstance(option, Tensor))
    return [tensor.node for tensor in tensors if tensor.node is not None]


def note_total(
    run: Machine, before: list[Node], total: Value, added: Value, node: ast.expr
) -> None:
    """A variable that held the graph `before` has been given `total`."""
    if not isinstance(total, Tensor) or total.node is None or run.grad_enabled is not True:
        return
    tensor = added if isinstance(added, Tensor) else total
    for loop in run.loops:
        earlier = [old for old in before if loop.began < old.born < loop.iteration_began]
        if earlier and tensor.requires_grad is not False and _builds_on(total.node, earlier):
            run.record(Kept(tensor, total.node, loop, node, None))


def note_entry(run: Machine, node: ast.AugAssign, total: Value, added: Value) -> None:
    """`table[key] += added`, where all we know of the table is that the loop does not assign it."""
    loop, target = run.loops[-1], node.target
    if not (isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name)):
        return
    if isinstance(added, Tensor) and isinstance(total, Tensor) and total.node is not None:
        is_own = loop.site.scope is run.site.scope and isinstance(node.op, ast.Add)
        if is_own and target.value.id not in run.frame.file.memo(stored_names, loop.site.node):
            run.record(Kept(added, total.node, loop, node.value, None))


def note_slot(run: Machine, owner: Tensor, value: Value, holder: Node) -> None:
    """`owner[index] = value` adds to the graph of `owner`, even if it overwrites the same place."""
    if isinstance(value, Tensor) and value.node is not None and value.requires_grad is not False:
        for loop in run.loops:
            if owner.born < loop.began and value.node.born > loop.iteration_began:
                expression = getattr(run.site.statement.node, "value", None)
                run.record(Kept(value, holder, loop, expression, None))


def _builds_on(node: Node, earlier: list[Node]) -> bool:
    level = [node]
    for _ in range(MAX_DISTANCE):
        level = [parent for n in level if n.op in ACCUMULATING for parent in n.parents]
        if any(parent in earlier for parent in level):
            return True
    return False


def keep(run: Machine, container: List | Dict, value: Value, node: ast.expr | None) -> Value:
    """What to store for `value`: a graph in it is routed through a node that tells on its use."""
    loops = [
        loop
        for loop in run.loops
        if container.born < loop.began
        or (container.born < loop.iteration_began and _is_looked_up(run.site.node))
    ]
    if not loops or isinstance(value, (List, Dict)):
        return _keep_members(run, container, value, node, loops)
    if type(value) is tuple:
        parts = node.elts if isinstance(node, ast.Tuple) and len(node.elts) == len(value) else None
        return tuple(
            keep(run, container, v, (parts and parts[i]) or None) for i, v in enumerate(value)
        )
    if isinstance(value, Record) and value.cls is not None:
        return _keep_fields(run, container, value, node)
    if isinstance(value, Tensor) and (value.requires_grad or value.device not in (None, CPU)):
        run.record(Stored(value))
    if not isinstance(value, Tensor) or value.node is None or value.requires_grad is False:
        return value
    stored = copy.copy(value)
    stored.base = value.owner
    stored.node = Node("keep", run.site, (value.node,))
    for loop in loops:
        if value.node.born > loop.iteration_began:
            run.record(Kept(value, stored.node, loop, node, container))
    return stored


def _is_looked_up(call: ast.AST) -> bool:
    """`history[key].append(...)`: a dict makes such a list on first use, and holds on to it."""
    receiver = getattr(getattr(call, "func", None), "value", None)
    return isinstance(receiver, (ast.Subscript, ast.Call))


def _keep_fields(
    run: Machine, container: List | Dict, value: Record, node: ast.expr | None
) -> Record:
    written: dict[str | None, ast.expr] = {}
    name = value.cls.name if isinstance(value.cls, Class) else None
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == name:
        if not any(isinstance(argument, ast.Starred) for argument in node.args):
            written.update(zip(value.fields, node.args, strict=False))
        written.update((keyword.arg, keyword.value) for keyword in node.keywords)
    pairs = zip(value.fields, value, strict=True)
    return value.holding(keep(run, container, it, written.get(field)) for field, it in pairs)


def _keep_members(
    run: Machine, container: List | Dict, value: Value, node: ast.expr | None, loops: list[Loop]
) -> Value:
    """A dict or list display is new, so nothing else can tell that its members are replaced."""
    if loops and isinstance(value, Dict) and isinstance(node, ast.Dict):
        known = value.entries.known
        if len(known) == len(node.values):
            for (key, member), part in zip(list(known.items()), node.values, strict=True):
                known[key] = keep(run, container, member, part)
    elif loops and isinstance(value, Dict) and isinstance(node, ast.Call):
        if value.born > loops[-1].iteration_began:  # as the metrics that a step returns
            known = {key: keep(run, container, v, None) for key, v in value.entries.known.items()}
            run.heap.set(value, "entries", Entries(known, value.entries.others))
    elif loops and isinstance(value, List) and isinstance(node, ast.List):
        members = tuple(members_of(value))
        if isinstance(value.items, tuple) and len(members) == len(node.elts):
            pairs = zip(members, node.elts, strict=True)
            value.items = tuple(keep(run, container, member, part) for member, part in pairs)
    return value
