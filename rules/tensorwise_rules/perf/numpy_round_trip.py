"""A tensor goes to NumPy and back on every training step.

From a GPU that is two copies and a wait, for work that torch can do where the tensor is.

Reported:

    model = nn.Linear(4, 2).cuda()
    for batch in torch.utils.data.DataLoader(torch.randn(64, 4), batch_size=8):
        batch = batch.cuda()
        clipped = torch.from_numpy(batch.cpu().numpy().clip(-1, 1)).cuda()
        model(clipped).mean().backward()

Instead:

    model = nn.Linear(4, 2).cuda()
    for batch in torch.utils.data.DataLoader(torch.randn(64, 4), batch_size=8):
        batch = batch.cuda()
        model(batch.clip(-1, 1)).mean().backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.perf._loops import on_gpu
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note

FROM_ARRAYS = "torch.from_numpy torch.tensor torch.as_tensor torch.Tensor"
MAX_ASSIGNMENTS = 4


@rule("perf/numpy-round-trip", Severity.INFO, watch=FROM_ARRAYS, consults="numpy")
def check(call: Called, facts: Facts) -> Iterator[Complaint]:
    loops = timeline.own_loops(call.where)
    if not loops or not loops[-1].trains or timeline.conditions_within(loops[-1], call.where):
        return
    exits: dict[ast.AST, Site] = {
        fact.where.site.node: fact.where.site
        for fact in facts.named(Called, "numpy")
        if loops[-1] in fact.where.loops and _left_the_gpu(fact)
    }
    sources = bindings.parts_behind(call.where.site, MAX_ASSIGNMENTS) if exits else ()
    start = next((exits[node] for node in sources if node in exits), None)
    if start is not None:
        yield Complaint(
            "this brings back from NumPy what left the GPU in the same step: torch's own ops "
            "would spare both copies",
            note(start, "it goes to NumPy here"),
        )


def _left_the_gpu(call: Called) -> bool:
    tensor = call.args[0]
    return isinstance(tensor, Tensor) and any(map(on_gpu, history(tensor)))
