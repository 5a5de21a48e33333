"""The labels that a data file gives to a binary cross-entropy are not between 0 and 1.

Files often code two classes as 1 and 2, or as -1 and 1. `BCELoss` raises on those.
`BCEWithLogitsLoss` does not, and its loss then falls without end.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("area,sold\\n70,1\\n95,-1\\n")
    sold = torch.tensor(pd.read_csv("homes.csv")["sold"].values)
    loss = F.binary_cross_entropy_with_logits(torch.zeros(2), sold.float())

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("area,sold\\n70,1\\n95,-1\\n")
    sold = torch.tensor(pd.read_csv("homes.csv")["sold"].values)
    loss = F.binary_cross_entropy_with_logits(torch.zeros(2), (sold == 1).float())
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.data._columns import name_of, reading_of
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.contents import span_of
from tensorwise_rules.queries.operands import expression_of, operation_name
from tensorwise_rules.queries.uses import is_only_use

LOSSES = "binary_cross_entropy binary_cross_entropy_with_logits"


@rule("data/binary-labels", Severity.WARNING, watch=LOSSES, needs=Facts.is_unscreened)
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    target, where = operand_of(applied, "target"), applied.where
    is_masked = applied.operands.get("reduction") == "none" or applied.operands.get("weight")
    span = span_of(target) if target and not is_masked and facts.may_blame(where) else None
    if target is None or span is None or 0 <= span[0] <= span[1] <= 1:
        return
    low, high, contents = span
    column = next(c for c in contents.columns if not {low, high}.isdisjoint(c.numbers or ()))
    fixes, given = [], expression_of(where.site, target)
    is_pair = column.numbers == frozenset([low, high]) and contents.column and low != high
    if given and is_pair and float(f"{high:g}") == high and is_only_use(given, facts):
        change = edits.replace(given, f"({edits.grouped(given)} == {high:g}).float()")
        fixes.append(Fix(f"Take {high:g} for the positive class", (change,)))
    are_labels = low % 1 == high % 1 == 0
    yield Complaint(
        f"{operation_name(where)} needs targets between 0 and 1, but those from {name_of(column)} "
        + (f"run from {low:g} to {high:g}" if are_labels else "lie outside that"),
        reading_of(column),
        fixes,
        contents.assumptions,
        cause=column.origin,
    )
