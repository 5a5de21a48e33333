"""A rotary embedding pairs the features in one way, and lays out its angles for another.

Each pair of features is turned by one angle. A pair is either two neighbours, with angles
`a, a, b, b`, or one feature from each half, with angles `a, b, a, b`. If the two are mixed, the
shapes fit, but the result is no rotation, and attention no longer depends on distance alone.

Reported:

    x, angles = torch.randn(5, 8), torch.randn(5, 4)
    angles = angles.repeat_interleave(2, dim=-1)
    turned = x * angles.cos() + torch.cat([-x[:, 4:], x[:, :4]], dim=-1) * angles.sin()

Instead:

    x, angles = torch.randn(5, 8), torch.randn(5, 4)
    angles = torch.cat([angles, angles], dim=-1)
    turned = x * angles.cos() + torch.cat([-x[:, 4:], x[:, :4]], dim=-1) * angles.sin()
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.axes import operand
from tensorwise_rules.queries.operands import note

HALVES, NEIGHBOURS = "the two halves", "neighbours"
RESHAPING = ("view", "reshape", "flatten", "view_as", "reshape_as")
KEEPING_ORDER = frozenset(
    """sin to float half bfloat16 type type_as cuda cpu clone contiguous detach unsqueeze squeeze
    expand getitem""".split()
).union(RESHAPING)


@rule("axis/rotary-pairs", Severity.WARNING, watch="mul")
def check(product: Applied, facts: Facts) -> Iterator[Complaint]:
    factors = [it for it in product.operands.values() if isinstance(it, Tensor) and it.shape]
    for features, sines in (factors, factors[::-1]) if len(factors) == 2 else ():
        if (turned := _doubling(features)) is None or not _is_quarter_turn(turned[0]):
            continue
        if (table := _doubling(sines)) is None or table[1] == turned[1]:
            continue
        inner = _doubling(table[0].inputs[0])
        if features.last_dim == 2 or (inner and inner[1] == turned[1]):
            continue  # the angles fit both layouts
        is_repeated = len(set(table[0].inputs)) == 1
        has_sines = any(step.op == "sin" for step in history(sines))
        if is_repeated and has_sines and facts.may_blame(product.where, features, sines):
            yield Complaint(
                f"this rotation pairs {turned[1]} of the last axis, but its angles are laid out "
                f"for {table[1]}, so the features of a pair are turned by different angles",
                note(turned[0].site, "the features are paired here")
                + note(table[0].site, "the angles are repeated here"),
            )


def _doubling(tensor: Tensor) -> tuple[Tensor, str] | None:
    """The step that made the last axis out of two parts, and how they lie in it."""
    for step, source in pairwise(history(tensor)):
        given = step.operands or {}
        if not step.shape or not source.shape or step.owner.written:
            break
        if step.op == "cat" and _joins_two(step):
            return step, HALVES
        if step.op in RESHAPING and source.op == "stack" and _joins_two(source):
            return (source, NEIGHBOURS) if step.last_dim == source.dims[-2] * 2 else None
        if step.op in ("repeat", "tile") and step.last_dim == source.dims[-1] * 2:
            return step, HALVES
        if step.op == "repeat_interleave" and given.get("repeats") == 2 and _is_on_last(step):
            return step, NEIGHBOURS
        is_scaled = step.op == "mul" and not any(it.shape != () for it in step.inputs[1:])
        if step.last_dim != source.last_dim or not (step.op in KEEPING_ORDER or is_scaled):
            break
        index = given.get("index")
        if isinstance(index, tuple) and index and not isinstance(index[-1], (slice, type(None))):
            break  # it may reorder them
    return None


def _is_on_last(step: Tensor) -> bool:
    return operand(step, "dim") in (-1, step.rank - 1)


def _joins_two(step: Tensor) -> bool:
    parts = operand(step, "tensors")
    return isinstance(parts, tuple) and len(parts) == 2 and step.rank > 1 and _is_on_last(step)


def _is_quarter_turn(step: Tensor) -> bool:
    """`(-b, a)` or `(b, -a)`, of two parts of one tensor."""
    parts = [it.inputs[0] if it.op == "neg" and it.inputs else it for it in step.inputs]
    is_signed = sum(it.op == "neg" for it in step.inputs) == 1
    return is_signed and len(set(parts)) == 2 and parts[0].owner is parts[1].owner
