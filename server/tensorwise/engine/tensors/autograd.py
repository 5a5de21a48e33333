"""Builds the graph as ops run, counts in-place writes, and walks the graph on `backward`."""

from __future__ import annotations

import ast
from itertools import takewhile

from tensorwise.engine.detectors import retention
from tensorwise.model.doubt.blame import may_blame, may_blame_op
from tensorwise.model.facts.autograd import (
    BackwardPass,
    GraphCarried,
    GraphFreed,
    GraphWritten,
    LeafModified,
    ModifiedBeforeBackward,
    NoGraph,
    NonLeafFlag,
)
from tensorwise.model.facts.core import Operation, outwards
from tensorwise.model.facts.gaps import UnseenBackward
from tensorwise.model.facts.training import Backpropagated
from tensorwise.model.machine import Machine
from tensorwise.model.provenance import history
from tensorwise.model.values.graph import Node, Saved, Write
from tensorwise.model.values.objects import Builtin, Function, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Unknown
from tensorwise.ops.registry import Autocast, Op

# One operand that requires grad makes the result a float, whatever the others are.
PROMOTING = frozenset(["add", "sub", "mul", "div", "pow", "cat", "stack"])


def _tracks(run: Machine, op: Op, inputs: list[Tensor]) -> bool | None:
    """Whether the op's result requires grad."""
    if run.grad_enabled is False or not op.differentiable:
        return False
    needed: bool | None = False
    for tensor in inputs:
        if tensor.requires_grad:
            return run.grad_enabled
        if tensor.requires_grad is None and (tensor.dtype is None or tensor.dtype.differentiable):
            needed = None
    return needed


def _current_layer(run: Machine) -> Instance | None:
    callee = run.call_stack.callee if run.call_stack else None
    return callee if isinstance(callee, Instance) else None


def _node(run: Machine, op: Op, inputs: list[Tensor]) -> Node:
    node = Node(op.name, run.site, tuple(t.node for t in inputs if t.node is not None))
    node.layer, node.loops, node.call = _current_layer(run), run.loops, run.call_stack
    node.leaves = tuple(t for t in inputs if t.requires_grad and t.node is None)
    return node


def _saved(op: Op, operands: Kwargs, result: Tensor) -> list[Saved]:
    saved = []
    for role, needed_by in op.saves:
        tensor = result if role == "result" else operands.get(role)
        if not isinstance(tensor, Tensor) or tensor.is_scalar or tensor.excused:
            continue
        if role in result.copied:
            continue
        given = (operands.get(name) for name in needed_by)
        users = [user[0] if isinstance(user, tuple) and user else user for user in given]
        if not users or any(isinstance(user, Tensor) and user.requires_grad for user in users):
            saved.append(Saved(tensor, tensor.owner.written, role))
    return saved


def record(
    run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor], outputs: list[Tensor]
) -> None:
    if op.grad_from_first:
        inputs = inputs[:1]
    tracks = _tracks(run, op, inputs)
    node = None
    for tensor in outputs:
        if tensor.dtype is not None and not tensor.dtype.differentiable:
            tensor.requires_grad = False
        elif tracks is False:
            # A view keeps its base's flag even under `no_grad`.
            viewed = tensor.base is not None and op.differentiable and inputs
            tensor.requires_grad = inputs[0].requires_grad if viewed else False
            if tensor.requires_grad:
                tensor.requires_grad = None
        else:
            if node is None:
                node = _node(run, op, inputs)
                # Under autocast an op saves its cast copies, which nothing can modify.
                if tracks and op.saves and not run.autocast:
                    node.saved = tuple(_saved(op, operands, tensor))
            tensor.node = node
            sure = tensor.dtype is not None or all(t.dtype is None for t in inputs[:1])
            sure |= op.name in PROMOTING
            if op.autocast is not Autocast.UNCHANGED:  # such ops give floats for floats
                sure |= tensor.shape is not None or tensor.trailing is not None
            tensor.requires_grad = tracks if sure else None


def write(run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor], target: Tensor) -> None:
    """An in-place op has changed `target`."""
    owner = target.owner
    is_leaf = owner.requires_grad and owner.node is None and not target.detached
    if is_leaf and run.grad_enabled and target.requires_grad:
        if run.blame(LeafModified(owner, target), op.name, operands):
            return
    if target.requires_grad and run.grad_enabled:
        run.record(GraphWritten(target))
    count_write(run, op.name, target)
    if owner.contents is not None:  # it may share its memory with an array
        owner.contents.spoil(run.heap)
    tracks = _tracks(run, op, inputs)
    if tracks is False and run.grad_enabled is not False:
        data = (value for name, value in operands.items() if name != "index")
        if any(isinstance(value, Unknown) and value.kind is None for value in data):
            tracks = None  # it may be a tensor with a graph
    if tracks is False or (target.dtype is not None and not target.dtype.differentiable):
        return
    node = _node(run, op, inputs)
    if tracks:
        # Torch copies the old value of the target when it needs it.
        saved = _saved(op, operands, target)
        node.saved = tuple(s for s in saved if s.role == "result" or s.tensor.owner is not owner)
    for tensor in {target} if target.detached else {target, owner}:
        if tensor is not target and tensor.node is not None:
            node.parents += (tensor.node,)
        run.heap.set(tensor, "node", node)
        run.heap.set(tensor, "requires_grad", tracks)
    if op.name == "setitem":
        retention.note_slot(run, owner, operands.get("value"), node)


def need_leaf(run: Machine, tensor: Tensor, flag: bool | None) -> None:
    if tensor.requires_grad and tensor.node and tensor.node.certain:
        run.blame(NonLeafFlag(tensor, flag), "requires_grad", {"self": tensor})


def count_write(run: Machine, name: str, target: Tensor) -> None:
    owner = target.owner
    run.heap.set(owner, "written", Write(name, run.site, _current_layer(run), owner.written))
    for view in takewhile(lambda it: it.base or it.op == "data", history(target)):
        if view.op == "state_dict":
            view.edits_weight = True


def write_unsure(run: Machine, target: Tensor) -> None:
    run.heap.set(target.owner, "written", Write("unknown", None, None, target.owner.written))


def note_training(run: Machine) -> None:
    """A backward pass or an optimizer step is happening."""
    run.backward_passes += 1
    for loop in run.loops:
        loop.trains = True


def backward(run: Machine, root: Tensor, retain_graph: bool | None) -> None:
    note_training(run)
    run.record(Backpropagated(root))
    if root.requires_grad is False:
        need_graph(run, root)
        return
    since = run.loops[-1].iteration_began if run.loops else 0
    run.record(BackwardPass(root, retain_graph, since))
    if root.node is None:
        run.record(UnseenBackward())
        return
    root.node.mark_reached()
    nodes = list(root.node.lineage(certain_only=True))
    for node in nodes:
        for leaf in node.leaves:
            run.heap.set(leaf, "has_grad", True)
    savers = [node for node in nodes if node.saved]
    _check_saved(run, root, savers)
    if retain_graph is False:
        free(run, savers)


def need_graph(run: Machine, root: Tensor) -> None:
    if root.requires_grad is False and (may_blame(root) or _is_freshly_detached(root)):
        fault = NoGraph(root, run.inference)
        fault.op, fault.operands, fault.assumptions = "backward", {"self": root}, root.assumptions
        run.record(fault)


def _is_freshly_detached(root: Tensor) -> bool:
    """Whatever unknown code has done to its source, it has no graph."""
    while root.op not in ("detach", "data") and len(root.inputs) == 1 and may_blame_op(root):
        root = root.inputs[0]
    return root.op in ("detach", "data") and may_blame_op(root)


def free(run: Machine, nodes: list[Node]) -> None:
    for node in nodes:
        if node.freed_at is None:
            run.heap.set(node, "freed_at", run.site)


def _check_saved(run: Machine, root: Tensor, savers: list[Node]) -> None:
    """Records the first reason for which the pass cannot read what these nodes saved."""
    for node in savers:
        changes = ((saved, first_write_since(saved)) for saved in node.saved)
        saved, write = next((pair for pair in changes if pair[1]), (None, None))
        if node.freed_at is None and write is None:
            continue
        loop = next((loop for loop in run.loops if node.born < loop.iteration_began), None)
        used_up = node.freed_at is not None or (node.revisited and write and write.op == "step")
        if used_up and loop is not None and node.born > loop.began:
            run.record(GraphCarried(root, node, loop, loop.iteration_began))
        elif node.freed_at is not None:
            if _stands_for_many(run, node):
                continue
            freed = (item for other in savers if other.freed_at for item in other.saved)
            modified = any(map(first_write_since, freed))
            run.record(GraphFreed(root, node, node.freed_at, loop, modified))
        elif saved is not None and write is not None:
            run.record(ModifiedBeforeBackward(node, saved, write))
        return


def _stands_for_many(run: Machine, node: Node) -> bool:
    """One node describes the graphs of all items of a list, or of all samples of a dataset."""
    if node.loops is None or any(not (old.in_module or old in run.loops) for old in node.loops):
        return True
    under_way = set(outwards(run.call_stack))
    call = node.call
    while call is not None and call not in under_way:
        if isinstance(call.callee, Function) and call.callee.name in ("__getitem__", "__next__"):
            return True
        mapped = isinstance(call.site, Operation) and isinstance(call.site.callee, Builtin)
        if mapped or isinstance(call.site.node, ast.For):
            return True  # `map` and its like call a function once for all items
        call = call.caller
    return False


def first_write_since(saved: Saved) -> Write | None:
    """None unless one certainly happened."""
    found = None
    change = saved.tensor.owner.written
    while change is not None and change is not saved.version:
        if change.site is not None:
            found = change
        elif change.previous is None:
            break  # paths merged here, and the history with them
        change = change.previous
    return found
