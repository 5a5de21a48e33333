"""Integer tensors on a CUDA GPU go into a matrix product, a convolution or a pool.

Torch has these operations for integers on the CPU only. So a confusion matrix made of one-hot
labels, or a pooled mask of class numbers, works on a laptop and raises on a GPU.

Reported:

    hot = F.one_hot(torch.tensor([0, 2, 1], device="cuda"), 3)
    counts = hot.T @ hot

Instead:

    hot = F.one_hot(torch.tensor([0, 2, 1], device="cuda"), 3)
    counts = hot.T.float() @ hot.float()

The fix is unsafe: the result is float32, which holds whole numbers exactly only up to 2**24.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.devices import IntegersOnCuda
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import origin_note
from tensorwise_rules.queries.operands import is_same, operands, operation_name, quoted
from tensorwise_rules.queries.words import device_name


@rule("device/integer-operands", Severity.ERROR)
def check(fault: IntegersOnCuda) -> Iterator[Complaint]:
    site, first = fault.where.site, fault.tensors[0]
    given = [
        part for part, value in operands(site) if any(is_same(value, t) for t in fault.tensors)
    ]
    name = f"`{fault.op}`" if fault.where.layer is None else operation_name(fault.where)
    changes = tuple(edit for part in given for edit in edits.append(part, ".float()"))
    is_curable = len(given) == len(fault.tensors) and site.node is not site.statement.node
    yield Complaint(
        f"{quoted(next(iter(given), None), 'the input')} is {first.dtype} on "
        f"{device_name(first.device)}, but {name} takes integers only on the CPU",
        origin_note(first),
        [Fix("Convert the operands with `.float()`", changes)] if is_curable else [],
    )
