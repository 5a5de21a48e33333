"""A column of a data file has one value throughout, and is divided by its spread, which is 0.

Standardising by hand, with `std` or with `max - min`, gives NaN for such a column, and then a NaN
loss. scikit-learn's scalers divide by 1 there.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("floors,area\\n1,70\\n1,95\\n")
    homes = pd.read_csv("homes.csv").values
    scaled = (homes - homes.mean(0)) / homes.std(0)
    prices = nn.Linear(2, 1)(torch.tensor(scaled).float())

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("floors,area\\n1,70\\n1,95\\n")
    homes = pd.read_csv("homes.csv").values
    scaled = (homes - homes.mean(0)) / (homes.std(0) + 1e-8)
    prices = nn.Linear(2, 1)(torch.tensor(scaled).float())

Nothing is reported if the column is dropped or filled before it is used.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated
from tensorwise.model.values.cell_arithmetic import ZERO_SPREAD
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.data._columns import name_of, reading_of
from tensorwise_rules.data._gaps import LAYERS, LOSSES, TESTS, gap_at

CODE = "data/constant-column"


@rule(CODE, Severity.WARNING, watch=f"{LAYERS} {LOSSES}", consults=TESTS)
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    return _complaints(applied, facts)


@rule(CODE, Severity.WARNING)
def check_backward(event: Backpropagated, facts: Facts) -> Iterator[Complaint]:
    return _complaints(event, facts)


def _complaints(fact: Applied | Backpropagated, facts: Facts) -> Iterator[Complaint]:
    found = gap_at(fact, facts)
    if found is None:
        return
    column = found[1].columns[0]
    if column.blanked is not None and column.blanked[1] is ZERO_SPREAD:
        site = column.blanked[0]
        yield Complaint(
            f"{name_of(column)} {ZERO_SPREAD}",
            reading_of(column),
            _fixes(site),
            found[1].contents.assumptions,
            at=site,
        )


def _fixes(division: Site) -> list[Fix]:
    if not isinstance(division.node, ast.BinOp):
        return []
    spread = division.at(division.node.right)
    if spread.is_path:
        text = f"({spread.text} + ({spread.text} == 0))"
        return edits.replacing_fixes("Divide by 1 where the spread is 0", spread, text)
    if isinstance(getattr(spread.node, "op", None), (ast.Add, ast.Sub)):  # it has its brackets
        return [Fix("Add 1e-8", (edits.after(spread, " + 1e-8"),))]
    return [Fix("Add 1e-8", edits.surround(spread, "(", " + 1e-8)"))]
