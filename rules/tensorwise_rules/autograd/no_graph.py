"""Gradients are asked of a value that does not remember how it was computed.

`backward()` follows autograd's record of the steps that led to a tensor: its graph, which starts at
its `grad_fn`. `.detach()`, `.item()`, `torch.tensor(...)`, `argmax`, a comparison and `no_grad` all
give values without that record. Setting `requires_grad=True` on the loss afterwards silences the
error, but no gradient reaches the model. Compute the loss without that step instead.

Reported:

    weight = torch.ones(3, requires_grad=True)
    terms = [weight.sum(), weight.prod()]
    torch.tensor(terms).mean().backward()

Instead:

    weight = torch.ones(3, requires_grad=True)
    terms = [weight.sum(), weight.prod()]
    torch.stack(terms).mean().backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.model.facts.autograd import ConstantInput, NoGraph
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import AdapterFrozen
from tensorwise.model.facts.training import ModelCalled
from tensorwise.model.provenance import ancestry, history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.imports import called_name
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.autograd._cuts import Cut, find_cut, loss_expression, mend
from tensorwise_rules.edits import blocks
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.arrival import line_of
from tensorwise_rules.queries.models import behind_targets, weights_of
from tensorwise_rules.queries.operands import expression_of, holds_floats, note, quoted, step_place
from tensorwise_rules.training._gradients import optimized

MODES = ("no_grad", "inference_mode")


@rule("autograd/no-graph", Severity.ERROR)
def check(fault: NoGraph, facts: Facts) -> Iterator[Complaint]:
    where, site = fault.where, fault.where.site
    cut = find_cut(fault.root)
    if where.grad_enabled is not False and not facts.surely_absent("attach", where):
        return
    is_certain = facts.may_blame(where) and facts.knows_callers(where)
    if cut is None and (not is_certain or _is_placeholder(fault.root)):
        return
    loss = quoted(loss_expression(site, fault.root), "the loss")
    lack = f"no gradient can flow back from {loss} (it has no `grad_fn`)"
    in_mode = cut.kind == "mode" if cut else where.grad_enabled is False
    if in_mode and (found := _switch(fault)):
        switch, inside = found
        yield Complaint(
            f"{lack}: it is computed under {quoted(switch, '`no_grad`')} ({line_of(switch, site)})",
            note(switch, "autograd is turned off here"),
            [] if cut and _is_update(cut) else _switch_on(switch, inside, fault, facts),
        )
    elif in_mode and (trainer := fault.inference) and called_name(trainer).endswith(".Trainer"):
        yield Complaint(
            f"{lack}: `Trainer` runs this step in inference mode, which `enable_grad` does not "
            "lift on its own: it needs `inference_mode=False` too",
            note(trainer, "the trainer is made here"),
            edits.keyword_fixes("Use `{}`", trainer, "inference_mode", "False"),
        )
    elif (cut is None or cut.kind == "frozen") and (loaded := _frozen_adapter(fault, facts)):
        yield Complaint(
            f"{lack}: the adapter is loaded frozen, like the model ({line_of(loaded, site)})",
            note(loaded, "the adapter is loaded here"),
            edits.keyword_fixes("Load it with `{}`", loaded, "is_trainable", "True"),
        )
    elif cut is None:
        yield Complaint(f"{lack}: nothing that it is computed from requires grad")
    else:
        yield Complaint(
            f"{lack}: {cut.reason} ({line_of(cut.site, site)})",
            note(cut.site, "gradients stop here"),
            mend(cut),
            cause=cut.site.node,
        )


@rule("autograd/no-graph", Severity.ERROR)
def check_input(fault: ConstantInput) -> Iterator[Complaint]:
    site = fault.where.site
    given = expression_of(site, fault.input)
    value = bindings.bound_value(given) if given and holds_floats(fault.input) else None
    yield Complaint(
        f"{quoted(given, 'an input')} does not require grad, so autograd has not tracked it: "
        "set `requires_grad` before it is used",
        note(step_place(fault.input), "it is made here"),
        edits.suffix_fixes("Add `{}`", value, ".requires_grad_()"),
    )


def _frozen_adapter(fault: NoGraph, facts: Facts) -> Site | None:
    for fact in facts.of(AdapterFrozen):
        if not weights_of(fact.model).isdisjoint(ancestry(fault.root)):
            return fact.where.site
    return None


def _is_placeholder(root: Tensor) -> bool:
    """Zeros, to which code that we do not follow may have added the loss."""
    starts = [step for step in ancestry(root) if not step.inputs]
    data = (step.site and argument_node(step.site.node, 0) for step in starts if not step.shape)
    is_constant = any(isinstance(node, ast.Constant) for node in data)
    return is_constant or any(step.op.startswith("zeros") for step in starts)


def _switch(fault: NoGraph) -> tuple[Site, Site] | None:
    """The `with` item or decorator that turned autograd off, and the code under it."""
    places = [step.site for step in history(fault.root) if step.site is not None]
    if fault.where.grad_enabled is False:
        places = fault.where.sites
    for place in places:
        for manager in blocks.managers(place):
            if _mode_of(manager) in MODES:
                return place.at(manager), place
    return None


def _mode_of(manager: ast.AST) -> str | None:
    return getattr(getattr(manager, "func", manager), "attr", None)


def _is_update(cut: Cut) -> bool:
    """As in `w = w - rate * w.grad`, which is rightly done with autograd off, but not in place."""
    return any(step.op == "grad" for step in ancestry(cut.step))


def _is_under(call: ModelCalled, statement: Site) -> bool:
    return any(statement.node in site.ancestors for site in call.where.sites)


def _teachers(block: Site, loss: Tensor, facts: Facts) -> list[ModelCalled]:
    """The calls in it that rightly have autograd off, beside one of a model that is trained."""
    calls = [call for call in facts.of(ModelCalled) if _is_under(call, block)]
    held, targets = facts.memo(optimized) or set(), behind_targets(loss)
    learnt = {it for call in calls if weights_of(call.model) & held for it in call.outputs}
    return [
        call
        for call in calls
        for output in call.outputs
        if any(weight.requires_grad for weight in weights_of(call.model))
        if output in targets or (learnt and learnt.isdisjoint(ancestry(output)))
    ]


def _switch_on(switch: Site, inside: Site, fault: NoGraph, facts: Facts) -> list[Fix]:
    block, backward = switch.statement, fault.where.site
    teachers = _teachers(block, fault.root, facts)
    is_helper = inside.scope is not backward.scope is not backward.file.tree
    if (teachers or is_helper) and _mode_of(switch.node) == "no_grad":
        if not any(_is_under(call, inside.statement) for call in teachers):
            return blocks.under(inside.statement, "enable_grad", "Make this call")
    if teachers:
        return []
    if not isinstance(block.node, ast.With):
        line = switch.span._replace(column=0, end_line=switch.span.end_line + 1, end_column=0)
        return [Fix(f"Remove `@{switch.text}`", (Edit(line, ""),))]
    updates = any(not isinstance(it.op, ast.Add) for it in nodes_of(block.node, ast.AugAssign))
    changes = () if updates else blocks.unwrap(block)
    return [Fix(f"Remove `with {switch.text}:`", changes)]
