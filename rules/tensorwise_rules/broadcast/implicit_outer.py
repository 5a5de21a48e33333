"""Both operands stretch, and nothing in the code says that an outer product is meant.

`[N, 1]` times `[M]` gives `[N, M]`. When the axis of size 1 is a by-product, such as the single
output of a layer, a reader cannot tell this from a slip. Write `[:, None]`, or an einsum.

Reported:

    gains = nn.Linear(4, 1)(torch.randn(8, 4))
    curves = gains * torch.randn(5)

Instead:

    gains = nn.Linear(4, 1)(torch.randn(8, 4))
    curves = torch.einsum("i,j->ij", gains.squeeze(1), torch.randn(5))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.calls import Applied
from tensorwise.model.values.dims import differs
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.broadcast._stretching import is_grid, pair_of
from tensorwise_rules.queries.axes import is_one, role
from tensorwise_rules.queries.operands import expression_of
from tensorwise_rules.queries.words import actor, name_of, shape_note, shapes


@rule("broadcast/implicit-outer", Severity.INFO, watch="add sub mul div")
def check(fact: Applied) -> Iterator[Complaint]:
    pair = pair_of(fact)
    if pair is None or pair[0].dims[1:] != (1,) or pair[1].rank != 1:
        return
    column, vector = pair
    rows, width = column.dims[0], vector.dims[0]
    if is_one(rows) or is_one(width) or not differs(rows, width):
        return
    if role(column, 1) != "feature" or vector.is_parameter or is_grid(vector):
        return
    where = fact.where
    yield Complaint(
        f"in {actor(where)}, both {name_of(where, column, 'the column')} and "
        f"{name_of(where, vector, 'the vector')} stretch, to {spell_shape((rows, width))}: "
        f"{shapes(column, vector)}",
        shape_note(column),
        _as_einsum(fact, column, vector),
    )


def _as_einsum(fact: Applied, column: Tensor, vector: Tensor) -> list[Fix]:
    site = fact.where.site
    left, right = expression_of(site, column), expression_of(site, vector)
    if fact.name != "mul" or not isinstance(site.node, ast.BinOp) or not left or not right:
        return []
    torch, imports = edits.module_name(site, "torch")
    text = f'{torch}.einsum("i,j->ij", {edits.grouped(left)}.squeeze(1), {right.text})'
    return [Fix("Write it as an einsum", (*imports, edits.replace(site, text)))]
