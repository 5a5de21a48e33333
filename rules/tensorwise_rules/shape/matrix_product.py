"""The axes that a matrix product or an einsum sums over differ in size.

`a @ b` pairs the last axis of `a` with the last but one of `b`. Two tensors that both end in
their features, such as queries and keys, need the second one transposed.

Reported:

    queries, keys = torch.zeros(4, 11, 16), torch.zeros(4, 9, 16)
    scores = queries @ keys

Instead:

    queries, keys = torch.zeros(4, 11, 16), torch.zeros(4, 9, 16)
    scores = queries @ keys.transpose(-2, -1)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.shapes import EinsumSize, InnerMismatch
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import same_size
from tensorwise_rules.queries.operands import is_same, operands
from tensorwise_rules.queries.words import actor, appended, name_of, shapes
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape._sizes import explain_axis

CODE = "shape/matrix-product"
SWAP = ".transpose(-2, -1)"


@rule(CODE, Severity.ERROR, unless=cause_of)
def check(fault: InnerMismatch) -> Iterator[Complaint]:
    where, left, right = fault.where, fault.left, fault.right
    columns = left.dims[fault.left_axis] if left.shape else left.trailing
    rows = right.dims[fault.right_axis]
    yield Complaint(
        f"{actor(where)} pairs axis {fault.left_axis} of {name_of(where, left, 'one tensor')}, "
        f"which has {columns}, with axis {fault.right_axis} of "
        f"{name_of(where, right, 'the other')}, which has {rows}: {shapes(left, right)}",
        explain_axis(left, fault.left_axis) + explain_axis(right, fault.right_axis),
        _transposing(fault),
        assumptions_of(columns, rows),
    )


def _transposing(fault: InnerMismatch) -> list[Fix]:
    where, left, right = fault.where, fault.left, fault.right
    if left.last_dim is None or fault.op == "scaled_dot_product_attention":
        return []
    fixes = []
    if right.rank > 1 and same_size(left.last_dim, right.dims[-1]):
        # In `x @ x` the same tensor is written twice.
        written = [part for part, value in operands(where.site) if is_same(value, right)]
        title = f"Transpose the right operand: `{SWAP}`"
        fixes += [Fix(title, edits.append(part, SWAP)) for part in written[-1:]]
    if len(left.shape or ()) > 1 and same_size(left.dims[-2], right.dims[fault.right_axis]):
        fixes += appended(where, left, SWAP, "Transpose the left operand")
    return fixes


@rule(CODE, Severity.ERROR, unless=cause_of)
def check_einsum(fault: EinsumSize) -> Iterator[Complaint]:
    where, left, right = fault.where, fault.left, fault.right
    sizes = left.dims[fault.left_axis], right.dims[fault.right_axis]
    yield Complaint(
        f"`{fault.letter}` is {sizes[0]} in {name_of(where, left, 'one operand')}, but {sizes[1]} "
        f"in {name_of(where, right, 'another')}: {shapes(left, right)}",
        explain_axis(left, fault.left_axis) + explain_axis(right, fault.right_axis),
        assumptions=assumptions_of(sizes),
    )
