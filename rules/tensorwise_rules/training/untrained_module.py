"""A module gets gradients that no optimizer applies.

If it should learn, as a new head or a loss with parameters must, add it to the optimizer. If it
should stay as it is, freeze it: its gradients cost time and memory, and pile up uncleared.

Reported:

    body, head = nn.Linear(4, 8), nn.Linear(8, 1)
    optimizer = torch.optim.SGD(body.parameters(), lr=0.1)
    head(body(torch.randn(8, 4))).mean().backward()
    optimizer.step()

Instead:

    body, head = nn.Linear(4, 8), nn.Linear(8, 1)
    optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
    head(body(torch.randn(8, 4))).mean().backward()
    optimizer.step()

A module that is pretrained, loaded or put in evaluation mode is taken to be fixed on purpose.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import ModelCalled, OptimizerBuilt, Stepped
from tensorwise.model.module_tree import walk
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import weights_of
from tensorwise_rules.queries.operands import note, quoted
from tensorwise_rules.training import _gradients as gradients
from tensorwise_rules.training import _modes as modes


@rule("training/untrained-module", Severity.INFO, consults="load_state_dict", absence=True)
def check(built: OptimizerBuilt, facts: Facts) -> Iterator[Complaint]:
    steps, held = gradients.steps_of(facts, built.optimizer), facts.memo(gradients.optimized)
    if not steps or held is None or not facts.may_blame(*facts.of(OptimizerBuilt)):
        return
    if not facts.memo(gradients.left_out) or not facts.accounts_for("step"):
        return
    if not facts.memo(gradients.reads_grad):
        with facts.seen.at(steps[-1].where.moment):  # the models are judged as they are trained
            yield from _complaints(built, steps[0], held, facts)


def _complaints(
    built: OptimizerBuilt, step: Stepped, held: set[Tensor], facts: Facts
) -> Iterator[Complaint]:
    reached = facts.memo(gradients.reached_leaves)
    calls = timeline.between(built.where, step.where, facts.of(ModelCalled))
    owned = {model: weights_of(model) for model in {call.model for call in calls}}
    if all(own.isdisjoint(step.parameters) for own in owned.values()):
        return  # it trains an input, or is stale
    idle = {it for it, own in owned.items() if held.isdisjoint(own) and own & reached.keys()}
    for call in calls:
        if call.model not in idle or call.where.loops != step.where.loops:
            continue
        if _is_fixed_on_purpose(call, facts) or modes.as_written(call) is not call:
            continue
        name = quoted(modes.model_expression(call), "a module")
        yield Complaint(
            f"{name} gets gradients, but no optimizer has its parameters: add them here, or "
            "freeze it with `requires_grad_(False)`",
            note(call.where.site, "it takes part in the loss here"),
            _fixes(built, call),
        )
        return


def _is_fixed_on_purpose(call: ModelCalled, facts: Facts) -> bool:
    parts = [part for _, part in walk(call.model)]
    loaded = (fact.args[0] for fact in facts.named(Called, "load_state_dict"))
    return (
        call.training is not True
        or any(part.is_installed or part.cls.name.startswith("torchvision.") for part in parts)
        or not facts.may_blame(*parts)
        or any(module in parts for module in loaded)
    )


def _fixes(built: OptimizerBuilt, call: ModelCalled) -> list[Fix]:
    site, model = built.where.site, modes.model_expression(call)
    if built.owner is None or model is None or model.scope is not site.scope:
        return []
    if not isinstance(site.node, ast.Call) or not site.node.args:
        return []
    if not isinstance(model.node, ast.Name) or not bindings.is_bound_before(model.text, site):
        return []
    given = site.at(site.node.args[0])
    text = f"[*{edits.grouped(given)}, *{model.text}.parameters()]"
    return [Fix(f"Give the optimizer `{model.text}` too", (edits.replace(given, text),))]
