"""`view` is applied to a tensor whose axes were reordered.

`transpose`, `permute` and slicing with a step do not move data: they change the strides. `view`
never copies, so it cannot merge axes that are no longer next to each other in memory. `reshape`
gives the same view where there is one, and copies where there is not.

Reported:

    heads = torch.zeros(4, 3, 11, 12)
    merged = heads.transpose(1, 2).view(4, 11, 36)

Instead:

    heads = torch.zeros(4, 3, 11, 12)
    merged = heads.transpose(1, 2).reshape(4, 11, 36)

The fix is safe unless something writes to the view or to the tensor: the other would not see it.
If the tensor is then still in use, no fix is offered.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import ViewOfStrided
from tensorwise.model.provenance import history, main_input
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import method_name, note, step_place
from tensorwise_rules.queries.sharing import loses_a_write, may_copy
from tensorwise_rules.queries.words import shapes, subject


def _first_strided(tensor: Tensor) -> Tensor:
    for step in history(tensor):
        source = main_input(step)
        if source is None or source.strides in (None, CONTIGUOUS):
            return step
    return tensor


@rule("shape/non-contiguous-view", Severity.ERROR)
def check(fault: ViewOfStrided, facts: Facts) -> Iterator[Complaint]:
    site, tensor = fault.where.site, fault.input
    step, fixes = _first_strided(tensor), []
    if isinstance(site.node, ast.Call) and method_name(site.node) == fault.op:
        name = fault.op.replace("view", "reshape")
        if not site.node.keywords and not loses_a_write(site, tensor, fault.where, facts):
            is_safe = may_copy(site, tensor, fault.where, facts)
            fixes = [Fix(f"Use `{name}`", (edits.rename_method(site, name),), is_safe)]
    yield Complaint(
        f"{subject(fault.where, tensor)} is not contiguous, so `{fault.op}` cannot "
        f"give it the shape {spell_shape(fault.shape)} without a copy: {shapes(tensor)}",
        note(step_place(step), "its elements stop being in row-major order here"),
        fixes,
    )
