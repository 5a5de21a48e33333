"""A loss or an output is kept, with its graph, from one iteration to the next.

A tensor that requires grad holds on to the graph that computed it. Adding it to a running total
or a list keeps one more graph alive on every iteration, so memory grows until the loop ends.

Reported:

    model, total = nn.Linear(4, 1), 0
    for step in range(100):
        loss = model(torch.randn(8, 4)).mean()
        loss.backward()
        total += loss

Instead:

    model, total = nn.Linear(4, 1), 0
    for step in range(100):
        loss = model(torch.randn(8, 4)).mean()
        loss.backward()
        total += loss.item()

`.item()` gives a Python number. `.detach()` is offered instead when the value has several
elements, or is used as a tensor later.

`.item()` is safe when all that becomes of the total is to be reported, rounded to four decimals or
fewer: a sum of Python floats differs from one in float32 only in its later digits. `.detach()` is
safe when the total is only used as a number. Neither is if the tensor itself is printed, since
`tensor(0.5, grad_fn=...)` would read differently.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.autograd import BackwardPass, ForwardPass, Kept, Piled
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.devices import UnreadableTensor
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import List
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64
from tensorwise.model.values.graph import ACCUMULATING, ARITHMETIC, MAX_DISTANCE, UNSEEN
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Unknown
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.graphs import backpropagated_reads
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.memory._evaluation import evaluating_loop
from tensorwise_rules.memory._reporting import Keeping, is_only_reported
from tensorwise_rules.memory._uses import Uses
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import graph_of
from tensorwise_rules.queries.operands import note, owner_of, quoted, receiver_of
from tensorwise_rules.queries.words import abridged

_GRAPH = "autograd graph (the record of how it was computed)"


@rule("memory/kept-graph", Severity.WARNING, absence=True)
def check(kept: Kept, facts: Facts) -> Iterator[Complaint]:
    site = kept.where.site
    if not _leaks(kept, facts) or _inherits_a_leak(kept, facts):
        return
    holder, part = _holder(site), _culprit(kept, _holder(site))
    made = kept.tensor.site
    freed = any(step.reached for step in graph_of(kept.tensor))
    cost = _GRAPH if freed else f"{_GRAPH} and saved activations"
    is_apart = made and made.node.lineno != site.node.lineno
    yield Complaint(
        _message(quoted(holder, "this"), [part] if part else [], cost),
        note(made, "it is computed here, with autograd on") if is_apart else [],
        [] if part is None else _fixes(kept, part, facts),
    )


@rule("memory/kept-graph", Severity.WARNING, absence=True)
def check_piled(piled: Piled, facts: Facts) -> Iterator[Complaint]:
    uses = Uses(piled.mentions, piled.files)
    if uses.backward or (uses.handed_out and not piled.is_spent):
        return
    is_scalar = all(tensor.shape == () for tensor in piled.tensors)
    numbers = piled.tensors if is_scalar and not uses.as_tensor else []
    yield Complaint(
        _message(f"`{piled.holder}`", piled.parts, _GRAPH),
        fixes=_cures(piled.parts, is_scalar, numbers, piled.where, facts) if piled.parts else [],
    )


def _message(holder: str, parts: list[Site], cost: str) -> str:
    kept = " and ".join(map(abridged, parts)) or "each step's result"
    return f"{holder} keeps {kept} with its {cost}, so memory grows on every iteration"


def _inherits_a_leak(kept: Kept, facts: Facts) -> bool:
    """All its graph comes from an earlier leak, whose fix may leave a float here."""
    own = kept.where.site.statement.node

    @cache
    def is_a_leak(statement: ast.AST) -> bool:
        there = facts.memo(_by_statement).get(statement, ())
        return statement is not own and any(_leaks(other, facts) for other in there)

    pending = [kept.tensor.node] if kept.tensor.node else []
    seen = set(pending)
    for node in pending:
        if node.site and node.op in ACCUMULATING and is_a_leak(node.site.statement.node):
            continue
        if node.leaves or not node.parents:
            return False
        pending += set(node.parents) - seen
        seen.update(node.parents)
    return bool(seen)


def _by_statement(facts: Facts) -> dict[ast.AST, list[Kept]]:
    found: dict[ast.AST, list[Kept]] = {}
    for kept in facts.of(Kept):
        found.setdefault(kept.where.site.statement.node, []).append(kept)
    return found


def _leaks(kept: Kept, facts: Facts) -> bool:
    loop, alike = kept.loop, list(facts.at(Kept, kept.where.site))
    if loop.in_module or not (loop.trains or loop.over_loader):
        return False
    if not kept.tensor.requires_grad and not _is_backpropagated(kept.tensor, facts):
        return False
    if any(other.holder.reached for other in alike):
        return False  # it is kept for a backward pass
    if kept.container is None and _feeds_next_pass(kept, facts):
        return False
    holders = {other.holder for other in alike}
    if any(holders & graph_of(fault.tensor) for fault in facts.of(UnreadableTensor)):
        return False  # that raises, and has the same fix
    if isinstance(kept.container, List) and (
        _is_replaced(kept) or not facts.may_blame(kept.container)
    ):
        return False
    if _is_a_derivative(kept.tensor) or facts.uses(".detach_", loop.site):
        return False
    is_traced = facts.may_blame(*holders) or (loop.trains and facts.accounts_for("backward"))
    if not is_traced and not _is_unseen_loss(kept.tensor):
        return False
    if not loop.trains and not facts.surely_absent("no_grad", kept.where):
        return False
    # Under `no_grad` there would be no graph to keep, so that is the one mistake.
    near = (it for it in facts.of(ForwardPass) if it.where.loops[:1] == kept.where.loops[:1])
    cured = (evaluating_loop(forward, facts) for forward in near)
    return not any(other in kept.where.loops for other in cured)


def _is_replaced(kept: Kept) -> bool:
    """The loop gives the list's variable another value, as in `recent = recent[-10:]`."""
    holder = _holder(kept.where.site)
    if holder is None or not holder.is_path:
        return False
    stores = map(holder.at, bindings.stores(holder))
    loop = kept.loop.site.node
    return any(isinstance(it.parent, ast.Assign) and loop in it.ancestors for it in stores)


def _is_a_derivative(tensor: Tensor) -> bool:
    """`create_graph=True` has asked for its graph, and no backward pass has spent that yet."""
    nodes = [node for node in graph_of(tensor) if node.op == "grad"]
    return bool(nodes) and not any(node.reached for node in nodes)


def _feeds_next_pass(kept: Kept, facts: Facts) -> bool:
    """Whether a backward pass went through the value that an earlier iteration left."""
    own = {node for node in kept.holder.lineage() if node.born > kept.loop.began}
    return any(
        node in own and node.born < backward.since
        for backward in facts.of(BackwardPass)
        if backward.root.node and backward.where.loops[-1:] == (kept.loop,)
        for node in backward.root.node.lineage()
    )


def _is_backpropagated(tensor: Tensor, facts: Facts) -> bool:
    """A backward pass from it, or from a term of it, shows that it has a graph."""
    roots = {backward.root.node for backward in facts.of(BackwardPass)}
    roots |= {n for root in roots if root and root.op in ("scale", "div") for n in root.parents}
    level = [tensor.node] if tensor.node else []
    for _ in range(MAX_DISTANCE):
        if any(node in roots or node.op == UNSEEN for node in level):
            return True
        level = [
            p for node in level if node.certain and node.op in ARITHMETIC for p in node.parents
        ]
    return False


def _is_unseen_loss(tensor: Tensor) -> bool:
    """Its own backward pass uses the graph up, so no other can need what is kept."""
    return any(node.op == UNSEEN for node in graph_of(tensor))


def _holder(site: Site) -> Site | None:
    match site.node:
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.Assign([target, *_]):
            return site.at(target)
    return receiver_of(site) or (owner_of(site) if isinstance(site.node, ast.Subscript) else None)


def _culprit(kept: Kept, holder: Site | None) -> Site | None:
    """The smallest part of the statement that brings the graph in."""
    if kept.expression is None:
        return None
    part = kept.where.site.at(kept.expression)
    names = kept.where.visible(kept.where.scope)

    def may_bring_graph(node: ast.expr) -> bool:
        if holder is not None and part.at(node).text == holder.text:
            return False
        if isinstance(node, ast.BinOp):
            return may_bring_graph(node.left) or may_bring_graph(node.right)
        if isinstance(node, ast.Name):
            value = names.get(node.id)
            if isinstance(value, Unknown):
                return node in part.file.memo(backpropagated_reads, kept.loop.site.node)
            return isinstance(value, Tensor) and value.node is not None
        return not _is_plain_number(node, names)

    while isinstance(part.node, ast.BinOp):
        sides = [side for side in (part.node.left, part.node.right) if may_bring_graph(side)]
        if len(sides) != 1:
            break
        part = part.at(sides[0])
    return part


def _is_plain_number(node: ast.expr, names: dict[str, object]) -> bool:
    match node:
        case (
            ast.Constant() | ast.Call(func=ast.Name(id="len") | ast.Attribute(attr="size" | "item"))
        ):
            return True
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            return True
        case ast.Attribute(value=ast.Name(id=name), attr=attribute):
            members = getattr(names.get(name), "vars", {})
            return not isinstance(members.get(attribute, None), Tensor)
    return False


def _fixes(kept: Kept, part: Site, facts: Facts) -> list[Fix]:
    names, value = kept.where.visible(kept.where.scope), kept.tensor
    if isinstance(part.node, ast.Name) and isinstance(named := names.get(part.node.id), Tensor):
        value = named
    is_root = bool(value.node and value.node.reached) and not _is_unseen_loss(value)
    is_number = value.shape == () or (value.shape is None and is_root)
    holder = _holder(kept.where.site)
    total = names.get(holder.text) if holder else None
    is_scalar = is_number and not (isinstance(total, Tensor) and total.shape)
    handled = any(other.holder.handled for other in facts.at(Kept, kept.where.site))
    numbers = [value] if is_number and not handled else []
    return _cures([part], is_scalar, numbers, kept.where, facts)


def _cures(
    parts: list[Site], is_scalar: bool, numbers: list[Tensor], where: Where, facts: Facts
) -> list[Fix]:
    """`numbers` are the kept tensors, if floats could take their place."""
    name = " and ".join(quoted(part, "it") for part in parts)

    def fix(title: str, suffix: str, keeping: Keeping, is_exact: bool = True) -> Fix:
        is_safe = is_exact and all(is_only_reported(it, keeping, where, facts) for it in parts)
        added = tuple(edit for part in parts for edit in edits.append(part, suffix))
        return Fix(f"{title}: `{suffix}`", added, is_safe)

    keeping = Keeping.SCALAR if is_scalar else Keeping.TENSOR
    detach = fix(f"Keep only the values of {name}", ".detach()", keeping)
    if not numbers:
        return [detach]
    # A sum in half precision is far off.
    is_wide = all(number.dtype in (FLOAT32, FLOAT64, None) for number in numbers)
    item = fix(f"Keep only the number in {name}", ".item()", Keeping.NUMBER, is_wide)
    return sorted([item, detach], key=lambda it: not it.safe)
