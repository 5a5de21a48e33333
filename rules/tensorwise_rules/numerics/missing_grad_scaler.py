"""A loss from float16 autocast is backpropagated without a GradScaler.

Gradients below about 6e-8 round to 0 in float16, and many do. A `GradScaler` multiplies the loss
so that they survive. bfloat16 has the range of float32 and needs none.

Reported:

    model = nn.Linear(4, 1).cuda()
    with torch.autocast("cuda"):
        loss = model(torch.randn(8, 4).cuda()).mean()
    loss.backward()

Instead:

    model = nn.Linear(4, 1).cuda()
    with torch.autocast("cuda", dtype=torch.bfloat16):
        loss = model(torch.randn(8, 4).cuda()).mean()
    loss.backward()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, ModelCalled
from tensorwise.model.values.dtypes import FLOAT16
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.models import graph_of
from tensorwise_rules.queries.operands import calls_grad, note


@rule("numerics/missing-grad-scaler", Severity.INFO)
def check(backward: Backpropagated, facts: Facts) -> Iterator[Complaint]:
    calls = [call for call in facts.of(ModelCalled) if call.gpu_autocast is FLOAT16]
    if not calls or not facts.surely_absent("set_up", backward.where):
        return
    graph = graph_of(backward.root)
    if calls_grad(backward.where.site) or any(node.op == "scale" for node in graph):
        return
    for call in calls:
        if any(o.node in graph and o.device and o.device.type == "cuda" for o in call.outputs):
            yield Complaint(
                "small gradients underflow to 0 under float16 autocast: scale the loss with a "
                "`GradScaler`, or use bfloat16",
                note(call.where.site, "this runs in float16"),
            )
            return
