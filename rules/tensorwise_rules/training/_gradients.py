"""Who clears, fills and applies an optimizer's gradients, and who else might."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.model import timeline
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, OptimizerBuilt, Stepped, Zeroed
from tensorwise.model.values.graph import Node
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import calls_grad, chain_above, quoted, written_for

CLEARING = ("zero_", "_foreach_zero_", "mul_", "_foreach_mul_")


def reached_leaves(facts: Facts) -> dict[Tensor, Backpropagated]:
    """Each leaf that gets a gradient, with the first backward pass that gives it one."""
    found: dict[Tensor, Backpropagated] = {}
    seen: set[Node] = set()
    with facts.seen.at(None):
        for event in facts.of(Backpropagated):
            pending = [event.root.node] if event.root.node else []
            while pending:
                node = pending.pop()
                if node not in seen:
                    seen.add(node)
                    pending += node.parents
                    for leaf in node.leaves:
                        found.setdefault(leaf, event)
    return found


def steps_of(facts: Facts, optimizer: Instance) -> list[Stepped]:
    return [step for step in facts.of(Stepped) if step.optimizer is optimizer]


def optimized(facts: Facts) -> set[Tensor] | None:
    """All that some optimizer holds; None if one has a list that may hold anything."""
    if not all(built.owner or may_blame(built) for built in facts.of(OptimizerBuilt)):
        return None
    events: list[OptimizerBuilt | Stepped] = [*facts.of(OptimizerBuilt), *facts.of(Stepped)]
    return {parameter for event in events for parameter in event.parameters}


def left_out(facts: Facts) -> list[Tensor]:
    """The leaves that get a gradient, and that surely no optimizer holds."""
    held = facts.memo(optimized)
    return [] if held is None else [it for it in facts.memo(reached_leaves) if it not in held]


def may_clear(zero: Zeroed, step: Stepped) -> bool:
    if zero.owner is step.optimizer or not set(zero.parameters).isdisjoint(step.parameters):
        return True
    # With part of one list unknown, the known parts being disjoint still tells two models apart.
    return not zero.parameters or not step.parameters


def clears_all(zero: Zeroed, step: Stepped) -> bool:
    covered = bool(step.parameters) and set(zero.parameters).issuperset(step.parameters)
    return zero.owner is step.optimizer or (covered and may_blame(step))


def stepping_loop(step: Stepped, facts: Facts) -> Loop | None:
    """The innermost loop that runs a backward pass and this step again and again."""
    # `autograd.grad` adds nothing to any `.grad`.
    passes = [it for it in facts.memo(timeline.backward_passes) if not calls_grad(it.where.site)]
    steps = steps_of(facts, step.optimizer)
    for loop in reversed(step.where.loops):
        if step.parameters and all(p.born > loop.began for p in step.parameters):
            break  # each iteration has new parameters, with no gradients yet
        repeats = loop.repeats or len(timeline.inside(loop, steps)) > 1
        if repeats and timeline.inside(loop, passes):
            return loop
    return None


def _grad_uses(facts: Facts) -> list[Site]:
    """`tensor.grad`, as opposed to the function `autograd.grad`."""
    return [it for it in timeline.mentions(facts, "grad") if not timeline.is_called(it)]


def reads_grad(facts: Facts) -> bool:
    return bool(_grad_uses(facts))


def works_with_grad(facts: Facts) -> bool:
    """Whether it does more with some `.grad` than print or log it."""
    return not all(map(_is_only_shown, _grad_uses(facts)))


def _is_only_shown(use: Site) -> bool:
    match use.statement.node:
        case ast.Expr(ast.Call(func=ast.Name(id="print"))):
            return True
        case ast.Expr(ast.Call(func=ast.Attribute(attr=method), args=[label, _, *_])):
            # `writer.add_histogram(name + "/grad", p.grad)`
            texts = (n for n in walk(label) if isinstance(getattr(n, "value", None), str))
            return any(texts) and not method.endswith("_")
    return False


def sets_grad(facts: Facts) -> bool:
    """Whether the program gives some `.grad` a value, as opposed to clearing it."""
    stores = (site for site in _grad_uses(facts) if site.is_store)
    given = (getattr(site.statement.node, "value", None) for site in stores)
    return any(not isinstance(it, ast.Constant) or it.value is not None for it in given)


def writes_grad(facts: Facts) -> bool:
    """Whether the program clears or sets some `.grad` itself."""
    for site in _grad_uses(facts):
        for node in (site.node, *chain_above(site)):
            if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
                return True
            if getattr(node, "attr", None) in ("zero_", "fill_", "copy_"):
                return True
    # Gradients may be cleared under another name, or all in one call.
    scopes = {site.scope for site in _grad_uses(facts)}
    members = (it for name in CLEARING for it in timeline.mentions(facts, name))
    return any(site.scope in scopes and _clears(site) for site in members)


def _clears(member: Site) -> bool:
    match member.parent:
        case ast.Call(ast.Attribute(attr="mul_" | "_foreach_mul_"), args):
            return any(isinstance(it, ast.Constant) and it.value == 0 for it in args)
    return True


def descending(statement: ast.stmt) -> str | None:
    """`w`, in `w -= rate * w.grad` and its like."""
    match statement:
        case ast.AugAssign(target=target, value=change):
            pass
        case ast.Assign(targets=[ast.Attribute(attr="data") as target], value=change):
            pass
        case ast.Expr(ast.Call(func=ast.Attribute(value=target, attr="add_" | "sub_")) as change):
            pass
        case _:
            return None
    name = ast.unparse(target).removesuffix(".data")
    reads = (n for n in walk(change) if isinstance(n, ast.Attribute) and n.attr == "grad")
    return name if any(ast.unparse(read.value) == name for read in reads) else None


def name_of(site: Site, optimizer: Instance) -> str:
    return quoted(written_for(site, optimizer), "the optimizer")


def uncalled(facts: Facts, method: str, loop: Loop, effect: str) -> Complaint | None:
    """A line of the loop that names the method without calling it."""
    for site in timeline.mentions(facts, method):
        if timeline.is_left_uncalled(site) and loop.site.node in site.ancestors:
            fix = Fix(f"Call `{site.text}()`", (edits.after(site, "()"),))
            return Complaint(f"`{site.text}` is not called, so {effect}", fixes=[fix], at=site)
    return None
