"""NumPy, Matplotlib or scikit-learn is given a tensor that requires grad.

An array cannot take part in the graph, so torch wants to be told that this is meant.
`model.eval()` does not turn autograd off; `torch.no_grad()` does.

Reported:

    scores = nn.Linear(4, 2)(torch.randn(8, 4))
    table = scores.numpy()

Instead:

    scores = nn.Linear(4, 2)(torch.randn(8, 4))
    table = scores.detach().numpy()

The fix is safe unless the array finds its way back into a loss: `backward` would then run, and
leave out every layer before it. An array of weights that is kept while training goes on would
change with them, so there the fix adds `.clone()` too, and is unsafe.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.devices import UnreadableTensor
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.edits import blocks
from tensorwise_rules.memory._evaluation import evaluating_loop
from tensorwise_rules.queries.models import passes_behind
from tensorwise_rules.queries.operands import note, step_place
from tensorwise_rules.queries.unreadable import (
    GPU_QUESTIONS,
    bring_to_cpu,
    complaint_about,
    convert,
    has_graph,
    is_graph_to_blame,
    reader,
    same_call,
    storing_places,
)


@rule("autograd/numpy", Severity.ERROR, consults=GPU_QUESTIONS)
def check(fault: UnreadableTensor, facts: Facts) -> Iterator[Complaint]:
    tensor = fault.tensor
    if not has_graph(fault, facts) or not is_graph_to_blame(fault, facts):
        return
    stored = storing_places(fault, facts)
    fixes = convert(fault, facts, ".item()" if stored and tensor.shape == () else ".detach()")
    for forward in passes_behind(tensor, facts):
        if loop := evaluating_loop(forward, facts):
            block = blocks.under(loop.site.statement, "no_grad", "Put the loop")
            fixes = sorted(block + fixes, key=lambda fix: not fix.safe)
            break
    problem = f"requires grad, so {reader(fault)} cannot read it"
    if any(other.device for other in same_call(fault, facts)):
        problem += "; on a GPU it needs `.cpu()` as well"
        fixes = bring_to_cpu(fault, facts)
    complaint = complaint_about(fault, facts, problem, fixes)
    if not stored:
        complaint.related = note(step_place(tensor), "it comes from here")
    yield complaint
