"""An adaptive optimizer updates float16 weights.

Adam and its relatives divide by the root of a squared gradient plus `eps`. In float16, both that
square and the default `eps` round to 0, so the weights turn NaN on the first step. Keep them in
float32 and run the forward pass under `torch.autocast`, or use bfloat16. A `GradScaler` refuses
float16 weights with any optimizer.

Reported:

    model = nn.Linear(4, 1).half()
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(8, 4).half()).mean().backward()
    optimizer.step()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.Adam(model.parameters())
    with torch.autocast("cpu"):
        loss = model(torch.randn(8, 4)).mean()
    loss.backward()
    optimizer.step()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Stepped
from tensorwise.model.names import SCALER
from tensorwise.model.values.containers import Dict, members_of
from tensorwise.model.values.objects import Bound, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import class_name, note

ADAPTIVE = ("Adam", "AdamW", "Adamax", "NAdam", "RMSprop", "Adagrad")
SMALLEST_HALF = 6e-8


@rule("numerics/half-weights", Severity.WARNING)
def check(step: Stepped, facts: Facts) -> Iterator[Complaint]:
    weights, made, name = step.half, step.optimizer.site, class_name(step.optimizer)
    if weights is not None and _is_unscaled(step, weights):
        yield Complaint(
            "a GradScaler refuses to unscale float16 gradients: keep the weights in float32, and "
            "let `torch.autocast` do the casting",
            note(weights.moved_at or weights.site, "the weights become float16 here"),
        )
        return
    if weights is None or name not in ADAPTIVE or step.optimizer.cls.site is not None:
        return
    if not isinstance(made, Operation) or not isinstance(made.node, ast.Call):
        return
    epsilon = made.kwargs.get("eps", 0)
    hidden = len(made.args) > 2 or any(it.arg in (None, "fused") for it in made.node.keywords)
    if hidden or not isinstance(epsilon, (int, float)) or epsilon >= SMALLEST_HALF:
        return
    lists = (*made.args[:1], made.kwargs.get("params"), step.optimizer.vars.get("param_groups"))
    groups = (group for given in lists for group in members_of(given))
    if any(isinstance(group, Dict) and "eps" in group.entries.known for group in groups):
        return
    if not facts.may_blame(weights) or not facts.surely_absent("set_up", step.where):
        return
    yield Complaint(
        f"{name} updates float16 weights, in which its `eps` rounds to 0, so they turn NaN: keep "
        "them in float32 and use `torch.autocast`",
        note(weights.moved_at or weights.site, "the weights become float16 here"),
        [Fix("Use an `eps` that float16 can hold", (edits.add_keyword(made, "eps", "1e-4"),))],
        at=made,
    )


def _is_unscaled(step: Stepped, weights: Tensor) -> bool:
    """The step is a GradScaler's, which nothing has disabled."""
    callee = getattr(step.where.site, "callee", None)
    scaler = callee.receiver if isinstance(callee, Bound) else None
    if not isinstance(scaler, Instance) or scaler.cls.name != SCALER:
        return False
    is_enabled = isinstance(scaler.site, Operation) and "enabled" not in scaler.site.kwargs
    return is_enabled and weights.device is not None and weights.device.type == "cuda"
