"""Attention weights are normalised along another axis than the keys.

In `softmax(q @ k.T) @ v` each query takes a weighted mean of the values, so its weights must add
up to 1 along the last axis. A softmax along the heads or the queries runs just as well, but gives
no mean, and lets a causal model read later tokens.

Reported:

    q, k, v = torch.randn(3, 2, 4, 9, 8)
    mixed = torch.softmax(q @ k.transpose(-2, -1), dim=1) @ v

Instead:

    q, k, v = torch.randn(3, 2, 4, 9, 8)
    mixed = torch.softmax(q @ k.transpose(-2, -1), dim=-1) @ v

Weights that are transposed or normalised again before they meet the values are not reported.
Nor is inverted attention, in which queries of their own, such as slots, compete for each key.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import before
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import SWAPS, is_one, operand, role
from tensorwise_rules.queries.operands import argument_at
from tensorwise_rules.queries.words import shape_of

PRODUCTS = ("matmul", "bmm")
AFTER_SOFTMAX = ("dropout", "to", "contiguous")
BEFORE_SOFTMAX = ("softmax", "add", "sub", "mul", "div", "masked_fill", "to")


def _are_scaled_scores(weights: Tensor) -> bool:
    """`q @ k.T`, scaled or masked. Bare affinities are normalised either way round on purpose."""
    scores = before(weights, BEFORE_SOFTMAX)
    if scores.op not in PRODUCTS or scores.inputs[-1].op not in (*SWAPS, "permute"):
        return False
    return weights.rank == 4 or weights.inputs[0] is not scores


@rule("axis/not-the-keys", Severity.WARNING, watch=" ".join(PRODUCTS), consults="sum softmax")
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    left = fact.operands["input"]
    weights = before(left, AFTER_SOFTMAX) if isinstance(left, Tensor) else None
    if weights is None or weights.op != "softmax" or len(weights.shape or ()) < 3:
        return
    dim, site = operand(weights, "dim"), weights.site
    if site is None or not isinstance(dim, int) or dim % weights.rank in (0, weights.rank - 1):
        return
    if is_one(weights.dims[-1]) or role(weights, dim) == "batch" or not facts.may_blame(weights):
        return
    if dim % weights.rank == weights.rank - 2 and weights.dims[-2] != weights.dims[-1]:
        return  # queries of their own may be meant to compete for each key
    if not _are_scaled_scores(weights) or _is_used_both_ways(weights, fact, facts):
        return
    given = argument_at(site, len(getattr(site.node, "args", ())) - 1, "dim")
    literal = given if given and given.text == str(dim) else None
    yield Complaint(
        f"this softmax is along axis {dim} of the shape {shape_of(weights)}, but the product with "
        "the values sums over the last axis, the keys, so a query's weights do not add up to 1",
        fixes=edits.replacing_fixes("Normalise over the keys", literal, "-1"),
        assumptions=weights.assumptions,
        at=site,
    )


def _is_used_both_ways(weights: Tensor, product: Applied, facts: Facts) -> bool:
    """As in co-attention, or where the mean is taken afterwards by dividing by the weights' sum."""
    uses = facts.named(Applied, "sum", "softmax", *PRODUCTS)
    return any(
        given in (weights, weights.inputs[0]) or before(given, ("add",)) is weights
        for fact in uses
        if fact.result is not weights and fact.where.site.node is not product.where.site.node
        if isinstance(given := fact.operands["input"], Tensor)
    )
