"""A table is indexed as if it were an array.

`frame[i]` picks a column, and `series[i]` and `.loc[i]` pick the row that is labelled `i`. Rows
keep their labels through `train_test_split`, `dropna` and filters, so a dataset that is then asked
for every position from 0 meets a KeyError. `.iloc` goes by position. `torch.tensor(series)`
looks up the label 0 too, which only one part of a split has.

Reported:

    import numpy as np
    import pandas as pd

    homes = pd.DataFrame(np.ones((4, 2)), columns=["rooms", "area"])
    rooms = homes[:, 0]

Instead:

    import numpy as np
    import pandas as pd

    homes = pd.DataFrame(np.ones((4, 2)), columns=["rooms", "area"])
    rooms = homes.iloc[:, 0]
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.columns import PositionAsLabel
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import argument_at, quoted


@rule("data/row-by-label", Severity.ERROR, needs=Facts.is_unscreened)
def check(fault: PositionAsLabel) -> Iterator[Complaint]:
    site = fault.where.site
    if fault.op == "tensor":
        yield Complaint(
            "torch looks up the row labelled 0 in a Series, and a split or a filter takes that "
            "label away with its row: pass the values, with `.to_numpy()`",
            fixes=edits.suffix_fixes("Add `{}`", argument_at(site, 0), ".to_numpy()"),
        )
        return
    table = site.at(site.node.value) if isinstance(site.node, ast.Subscript) else None
    indexer = getattr(table and table.node, "attr", None)
    changes = edits.append(table, ".iloc") if table and indexer not in ("loc", "at") else ()
    if table and indexer == "loc" and not isinstance(getattr(site.node, "slice", None), ast.Tuple):
        changes = (edits.replace_end(table, "loc", "iloc"),)
    message = (
        "is a DataFrame, so `[...]` picks a column by its name, and not rows by their position"
    )
    if fault.has_gaps:
        message = (
            "picks a row by its label, and some labels went with the rows that were taken out, "
            "but the loader asks for every position: use `.iloc`, or `reset_index(drop=True)`"
        )
    subject = quoted(site if fault.has_gaps else table, "this" if table else "the dataset")
    yield Complaint(f"{subject} {message}", fixes=[Fix("Pick by position with `.iloc`", changes)])
