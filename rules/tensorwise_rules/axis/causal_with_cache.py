"""`is_causal=True` is used with cached keys, so new tokens see only the oldest ones.

The causal mask of `scaled_dot_product_attention` starts at the first key: query 0 sees key 0,
query 1 sees keys 0 and 1, and so on. That is right while there are as many keys as queries. With
a cache the queries are the *last* positions, and a single new token sees nothing but the first
token of the prompt. Training works, and the generated text is nonsense.

Reported:

    query, key, past = torch.randn(2, 4, 1, 8), torch.randn(2, 4, 1, 8), torch.randn(2, 4, 9, 8)
    keys = torch.cat([past, key], dim=2)
    mixed = F.scaled_dot_product_attention(query, keys, keys, is_causal=True)

Instead:

    query, key, past = torch.randn(2, 4, 1, 8), torch.randn(2, 4, 1, 8), torch.randn(2, 4, 9, 8)
    keys = torch.cat([past, key], dim=2)
    mixed = F.scaled_dot_product_attention(query, keys, keys, is_causal=query.size(-2) > 1)

One new token needs no mask. For several, pass `attn_mask=causal_lower_right(queries, keys)`, from
`torch.nn.attention.bias`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dims import Dim, assumptions_of, equal, less
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import trace
from tensorwise_rules.queries.operands import argument_at, expression_of
from tensorwise_rules.queries.words import shape_note, shape_of


def _extension(keys: Tensor, queries: Dim) -> Tensor | None:
    """The step that puts earlier positions before the new ones: a `cat`, or a slice of a buffer."""
    for step, axis in trace(keys, -2):
        if step.op in ("cat", "concat", "concatenate"):
            newest = step.inputs[-1]
            if "zeros" in newest.op:  # padding, which the mask rightly hides
                return None
            if len(newest.shape or ()) == step.rank and equal(newest.dims[axis], queries):
                return step
        # Several queries may be a prompt, which starts where the buffer does.
        elif step.op == "getitem" and step.owner.written and queries == 1:
            buffer = step.inputs[0]
            if len(buffer.shape or ()) == step.rank and buffer.dims[axis] != step.dims[axis]:
                return step if less(1, step.dims[axis]) else None
    return None


@rule("axis/causal-with-cache", Severity.WARNING, watch="scaled_dot_product_attention")
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    query, keys, site = fact.operands["query"], fact.operands["key"], fact.where.site
    if fact.operands.get("is_causal") is not True or not facts.may_blame(query, keys, fact.where):
        return
    if not (isinstance(query, Tensor) and query.shape and isinstance(keys, Tensor) and keys.shape):
        return
    count, length = query.dims[-2], keys.dims[-2]
    if equal(count, length) or (extension := _extension(keys, count)) is None:
        return
    flag = argument_at(site, 5, "is_causal")
    given, fixes = expression_of(site, query), []
    if count == 1 and flag is not None and given is not None and isinstance(given.node, ast.Name):
        text = f"{given.text}.size(-2) > 1"
        if not isinstance(flag.node, ast.Constant):
            text = f"{edits.grouped(flag)} and {text}"
        fixes = edits.replacing_fixes("Use no mask for a single new token", flag, text)
    seen = "the new token sees only the first key" if count == 1 else "they miss the latest keys"
    yield Complaint(
        "`is_causal=True` lines the queries up with the first keys, but they come after the "
        f"cached ones, so {seen}: the queries have the shape {shape_of(query)} and the keys "
        f"{shape_of(keys)}",
        shape_note(extension),
        fixes,
        query.assumptions | keys.assumptions | assumptions_of(count, length),
    )
