"""Indices or token ids are not integers.

Indexing, `nn.Embedding`, `gather` and `one_hot` look positions up, so they refuse floats even
when the values are whole. Floats come from `torch.zeros`, `torch.Tensor(...)` and `/`.

Reported:

    tokens = torch.zeros(2, 6)
    vectors = nn.Embedding(10, 4)(tokens)

Instead:

    tokens = torch.zeros(2, 6, dtype=torch.long)
    vectors = nn.Embedding(10, 4)(tokens)

The fix is unsafe: it truncates fractions, which would mean that these are not indices.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import before
from tensorwise.model.values.dtypes import BOOL, INT64
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.dtype._casts import complain
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.operands import operation_name


@rule("dtype/index", Severity.ERROR)
def check(fault: UnsupportedDType, facts: Facts) -> Iterator[Complaint]:
    if fault.wanted != "int64":
        return
    needs = f"{operation_name(fault.where)} needs indices as int64"
    wanted = INT64
    if fault.op in ("getitem", "setitem"):
        wanted = BOOL if _is_mask(fault.input, operand_of(fault, "input")) else INT64
        needs = "an index must be int64, or a mask of bools"
    for complaint in complain(fault, facts, fault.input, wanted, lambda has: f"{needs}, but {has}"):
        if fault.input.requires_grad:
            complaint.fixes = []  # computed values, which truncation would only hide
        yield complaint


def _is_mask(index: Tensor, table: Tensor | None) -> bool:
    """As integers, its zeros and ones would pick the first two rows again and again."""
    source = before(index, ("to",))
    if table is None or not index.shape or index.shape != (table.shape or ())[: index.rank]:
        return False
    return source.dtype is BOOL or source.op == "bernoulli"
