"""A module keeps parameters where `parameters()` does not look, so they are never trained.

A module registers the parameters and modules that are assigned to it directly. Those in a plain
list or dict are missed, and so is the copy that `.to(device)` makes of a `Parameter`, or a plain
tensor that requires grad. The optimizer never sees them, and `state_dict()` does not save them.

Reported:

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = [nn.Linear(4, 4) for _ in range(2)]
            self.head = nn.Linear(4, 1)

        def forward(self, x):
            return self.head(self.hidden[1](self.hidden[0](x)))

    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.randn(8, 4)).mean().backward()
    optimizer.step()

Instead:

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = nn.ModuleList([nn.Linear(4, 4) for _ in range(2)])
            self.head = nn.Linear(4, 1)

        def forward(self, x):
            return self.head(self.hidden[1](self.hidden[0](x)))

    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.randn(8, 4)).mean().backward()
    optimizer.step()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.autograd import InputGradientRead
from tensorwise.model.facts.devices import DeviceMismatch
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import ModelCalled, OptimizerBuilt
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.containers import Dict, members_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, options_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import (
    assignments,
    fits_container,
    is_in_constructor,
    weights_of,
)
from tensorwise_rules.queries.operands import note
from tensorwise_rules.training import _gradients as gradients
from tensorwise_rules.training._members import Stray, strays


@rule("training/unregistered-parameters", Severity.WARNING, absence=True)
def check(built: OptimizerBuilt, facts: Facts) -> Iterator[Complaint]:
    held = facts.memo(gradients.optimized)
    if held is None or (built.parameters and not facts.memo(gradients.left_out)):
        return
    *_, last = built, *gradients.steps_of(facts, built.optimizer)
    with facts.seen.at(last.where.moment):  # the models are judged as they are trained
        yield from _complaints(built, held, facts)


def _complaints(built: OptimizerBuilt, held: set[Tensor], facts: Facts) -> Iterator[Complaint]:
    found = [stray for model in _models(built, facts) for stray in strays(model)]
    reached = facts.memo(gradients.reached_leaves)
    for stray in found:
        is_used = not built.parameters or any(leaf in reached for leaf in stray.leaves)
        target = _assignment(stray)
        if target is None or not is_used or not held.isdisjoint(stray.leaves):
            continue
        if _raises_first(stray, facts) or _is_state(stray, facts):
            continue
        yield Complaint(
            f"`{target.text}` {_problem(stray)}, so `parameters()` leaves it out and the optimizer "
            "never updates it",
            note(built.where.site, "this optimizer does not get it"),
            list(_fixes(stray, target)),
            at=target,
        )


def _is_state(stray: Stray, facts: Facts) -> bool:
    """It is replaced as the model runs, or its gradient is wanted for something else."""
    is_plain = not any(leaf.is_parameter for leaf in stray.leaves)
    asked = (it for read in facts.of(InputGradientRead) for it in read.inputs)
    if is_plain and any(it is given for it in asked for given in (*stray.leaves, *stray.members)):
        return True  # such as the points at which a network's derivative is taken
    if not isinstance(stray.value, Tensor):
        return is_plain and facts.memo(gradients.reads_grad)
    files, cls = facts.memo(timeline.files_of), stray.owner.cls
    members = bindings.members_in(files, stray.name)
    sites = (it for it in members if facts.owners.get(it.node, cls) in cls.mro)
    is_replaced = any(site.is_store and not is_in_constructor(site) for site in sites)
    return is_replaced or facts.memo(gradients.reads_grad)


def _raises_first(stray: Stray, facts: Facts) -> bool:
    """`.to()` misses it too, and that is reported with the same cure."""
    mismatched = (step for fault in facts.of(DeviceMismatch) for step in ancestry(fault.stray))
    return any(step in stray.leaves for step in mismatched)


def _models(built: OptimizerBuilt, facts: Facts) -> list[Instance]:
    if built.owner is not None:
        return [built.owner]
    held = set(built.parameters)
    called = dict.fromkeys(call.model for call in facts.of(ModelCalled))
    return [m for m in called if not held.isdisjoint(weights_of(m))]


def _assignment(stray: Stray) -> Site | None:
    """`self.name` where the constructor assigns it, if nothing else does."""
    targets, methods = assignments(stray.owner, stray.name), stray.owner.cls.all_methods
    if not targets or any(m.name in ("parameters", "named_parameters") for m in methods):
        return None
    if isinstance(stray.value, Tensor) and not all(map(is_in_constructor, targets)):
        return None  # state that is replaced as the model runs
    return targets[0]


def _problem(stray: Stray) -> str:
    if not isinstance(stray.value, Tensor):
        return f"is a plain {'dict' if isinstance(stray.value, Dict) else 'list'}"
    if stray.leaves[0].is_parameter:
        return "is a converted copy of a Parameter, and no Parameter itself"
    return "requires grad but is no Parameter"


def _fixes(stray: Stray, target: Site) -> Iterator[Fix]:
    value = bindings.assigned_value(target)
    if value is None or bindings.last_binding(target) is None:
        return
    if isinstance(stray.value, Tensor):
        match value.node:
            case ast.Call(func=ast.Attribute(value=ast.Call(args=[data, *_]) as made)):
                if stray.leaves[0].is_parameter and value.text.startswith(value.at(made).text):
                    moving = value.text.removeprefix(value.at(made).text)
                    inner = edits.grouped(value.at(data)) + moving
                    text = value.at(made).text.replace(value.at(data).text, inner, 1)
                    yield Fix("Convert the data instead", (edits.replace(value, text),))
                    return
        yield edits.registering_fix(value, "Parameter")
        return
    kinds = {type(member) for member in stray.members}
    is_flat = all(isinstance(member, (Instance, Tensor)) for member in _items(stray))
    if len(kinds) == 1 and is_flat and fits_container(stray.value, target):
        kind = "Module" if Instance in kinds else "Parameter"
        container = "Dict" if isinstance(stray.value, Dict) else "List"
        yield edits.registering_fix(value, kind + container)


def _items(stray: Stray) -> list[object]:
    items = [option for member in members_of(stray.value) for option in options_of(member)]
    return [item for item in items if item is not MISSING]
