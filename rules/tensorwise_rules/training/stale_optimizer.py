"""Layers are made after the optimizer that should train them.

An optimizer keeps the parameters that it was given. A layer that is replaced or added later, or a
whole new model under the old name, gets gradients but is never updated.

Reported:

    model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model[1] = nn.Linear(8, 2)
    model(torch.randn(8, 4)).mean().backward()
    optimizer.step()

Instead:

    model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 10))
    model[1] = nn.Linear(8, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.randn(8, 4)).mean().backward()
    optimizer.step()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import groupby

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, ModelCalled, OptimizerBuilt, Stepped
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import behind_targets, graph_of, weights_of
from tensorwise_rules.queries.operands import note, quoted
from tensorwise_rules.training import _gradients as gradients


@rule("training/stale-optimizer", Severity.WARNING)
def check(built: OptimizerBuilt, facts: Facts) -> Iterator[Complaint]:
    steps = gradients.steps_of(facts, built.optimizer)
    left_out = facts.memo(gradients.left_out) if steps else []
    late = [leaf for leaf in left_out if leaf.is_parameter and leaf.born > built.where.time]
    if not late or _may_be_updated_unseen(built, facts):
        return
    with facts.seen.at(steps[-1].where.moment):
        missed = [leaf for leaf in late if leaf.site and facts.may_blame(leaf)]
    places = []
    for backward, leaves in groupby(missed, facts.memo(gradients.reached_leaves).__getitem__):
        places += [it.site for it in _its_job(built, [*leaves], backward, facts) if it.site]
    if not places:
        return
    name = quoted(bindings.assigned_to(built.where.site), "this optimizer")
    yield Complaint(
        f"{name} is made before some of the layers that are trained with it, so it never "
        "updates them",
        [line for place in places[:6] for line in note(place, "this is made later")],
        _fixes(built, places),
    )


def _may_be_updated_unseen(built: OptimizerBuilt, facts: Facts) -> bool:
    return (
        not built.parameters
        or not facts.accounts_for("step")
        or facts.memo(gradients.reads_grad)
        or any(map(_reaches_parameters, timeline.mentions(facts, "param_groups")))
    )


def _reaches_parameters(groups: Site) -> bool:
    """`param_groups[0]["params"]`, or `param_groups.append({"params": ...})`."""
    statement = groups.statement
    return not hasattr(statement.node, "body") and bool(statement.constants("params"))


def _its_job(
    built: OptimizerBuilt, leaves: list[Tensor], backward: Backpropagated, facts: Facts
) -> list[Tensor]:
    """Of the leaves that this pass is the first to reach."""
    reached, time = facts.memo(gradients.reached_leaves), backward.where.time
    step = next((s for s in facts.of(Stepped) if s.where.time > time), None)
    if step is None or step.optimizer is not built.optimizer:
        return []
    last_calls = {it.model: it.where.time for it in facts.of(ModelCalled) if it.where.time < time}
    # It may hold nothing that this loss depends on: then its model was replaced altogether.
    feeding = {source for node in graph_of(backward.root) for source in node.leaves}
    models = last_calls if feeding.isdisjoint(step.parameters) else {}
    with facts.seen.at(backward.where.moment):
        own = weights_of(built.owner) if built.owner else set()
        calls = [(weights_of(model), called) for model, called in models.items()]
    trained = reached.keys() & step.parameters
    last_use = max((called for held, called in calls if held & trained), default=0)
    used = {leaf for held, _ in calls for leaf in held if leaf.born >= last_use}
    teaching = behind_targets(backward.root) if not models else ()
    return [leaf for leaf in leaves if (leaf in own or leaf in used) and leaf not in teaching]


def _fixes(built: OptimizerBuilt, places: list[Site]) -> list[Fix]:
    statement, variable = built.where.site.statement, bindings.name_given(built.where.site)
    anchors = [lines.sibling_around(place, statement) for place in places]
    if variable is None or None in anchors:
        return []
    last = max((anchor for anchor in anchors if anchor), key=lambda anchor: anchor.span)
    if not isinstance(last.node, (ast.Assign, ast.AnnAssign, ast.Expr)):
        return []
    passed = [it.node for it in lines.below(statement) if it.node.lineno <= last.node.lineno]
    if not passed:
        return []
    users = [node for node in passed if variable.text in loaded_names(node)]
    holders = (statement.at(it.targets[0]) for it in users if isinstance(it, ast.Assign))
    if any(
        read.node.lineno > last.node.lineno for it in holders for read in bindings.later_reads(it)
    ):
        return []  # a scheduler would go on with the old optimizer
    if users:
        changes = () if "\n" in statement.text else lines.add_after(last, statement.text)
        return [Fix("Make a new optimizer after the layers", changes)]
    return [Fix("Make the optimizer after the layers", lines.move(statement, last, after=True))]
