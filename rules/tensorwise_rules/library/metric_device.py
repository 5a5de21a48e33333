"""A metric of torchmetrics stays on the CPU, and is given tensors on a GPU.

A metric is a module that keeps running totals. It has to be moved like a model, or be an attribute
of one; a plain list or dict hides it from `.to()`.

Reported:

    from torchmetrics import MeanSquaredError

    error = MeanSquaredError()
    error(torch.rand(8).cuda(), torch.rand(8).cuda())

Instead:

    from torchmetrics import MeanSquaredError

    error = MeanSquaredError().cuda()
    error(torch.rand(8).cuda(), torch.rand(8).cuda())
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.metrics import MetricElsewhere
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.reach import reachable
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.device._placing import device_variable
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import fits_container
from tensorwise_rules.queries.operands import callee_of, class_name, note, owner_of
from tensorwise_rules.queries.words import device_name, name_of


@rule("library/metric-device", Severity.ERROR)
def check(fault: MetricElsewhere) -> Iterator[Complaint]:
    where, device, made = fault.where, fault.given.device, fault.metric.site
    holder = _outermost(made) if made else None
    fixes = []
    if holder and device and holder.scope is where.site.scope:
        if callee_of(holder) and (words := device_variable(where, where.scope, holder, device)):
            fixes = edits.suffix_fixes("Move it with `{}`", holder, f".to({words})")
    elif holder and (target := bindings.assigned_to(holder)) and owner_of(target):
        values = reachable(tuple(where.visible(where.scope).values()))
        held = next((it for it in values if any(m is fault.metric for m in members_of(it))), None)
        fits = fits_container(held, target)
        if fits and isinstance(holder.node, (ast.Dict, ast.DictComp, ast.List, ast.ListComp)):
            kind = "Dict" if isinstance(holder.node, (ast.Dict, ast.DictComp)) else "List"
            fixes.append(edits.registering_fix(holder, f"Module{kind}"))
    yield Complaint(
        "this metric keeps its totals on the CPU, but "
        f"{name_of(where, fault.given, 'the prediction')} is on {device_name(device)}",
        note(made, f"this {class_name(fault.metric)} is not moved"),
        fixes,
        cause=holder and holder.node,
    )


def _outermost(made: Site) -> Site:
    """The metric, or the collection, list or dict that it is written in."""
    parts = (ast.Call, ast.List, ast.Dict, ast.ListComp, ast.DictComp)
    while isinstance(made.parent, parts):
        made = made.at(made.parent)
    return made
