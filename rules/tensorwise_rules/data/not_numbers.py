"""A table with text in it, or with mixed types, is converted to numbers or to a tensor.

One column of text makes `.values` an array of Python objects, which torch refuses. So do the
booleans that `get_dummies` gives beside numbers. A row of such a table stays an array of objects,
even when only its numbers are picked. And a blank cell cannot become an integer.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("town,area\\nEly,70\\nRye,95\\n")
    homes = pd.get_dummies(pd.read_csv("homes.csv"))
    features = torch.tensor(homes.values)

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("town,area\\nEly,70\\nRye,95\\n")
    homes = pd.get_dummies(pd.read_csv("homes.csv"), dtype=float)
    features = torch.tensor(homes.values)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.columns import NotNumbers, ObjectsAsTensor
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.columns import TEXTUAL
from tensorwise.model.values.dtypes import FLOAT64, INT64
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.data._columns import blanks_of, name_of, reading_of
from tensorwise_rules.queries.operands import quoted, values_given, written_for

CODE = "data/not-numbers"


@rule(CODE, Severity.ERROR, needs=Facts.is_unscreened)
def check_objects(fault: ObjectsAsTensor) -> Iterator[Complaint]:
    site, columns = fault.where.site, fault.contents.columns
    given = written_for(site, fault.data)
    texts = [column for column in columns if column.dtype in TEXTUAL]
    culprit = (*texts, *fault.contents.objects)[0]
    is_text = culprit.dtype in TEXTUAL
    why = "holds text" if is_text else "gives booleans, which pandas does not mix with numbers"
    subject = "a sample" if fault.op == "collate" else quoted(given, "this")
    if not fault.contents.objects:
        message = f"{subject} is an array of strings, which cannot become a tensor: what is read "
        message += "from a file stays text until `int` or `float` converts it"
        yield Complaint(message, reading_of(culprit))
        return
    fixes = []
    if given and not texts:
        dtype = "float64" if any(it is FLOAT64 for it in values_given(site)) else "float32"
        dtype = "int64" if all(column.dtype is INT64 for column in columns) else dtype
        fixes = edits.suffix_fixes("Convert it with `{}`", given, f'.astype("{dtype}")')
    yield Complaint(
        f"{subject} is an array of Python objects, which cannot become a tensor, because "
        f"{name_of(culprit)} {why}",
        reading_of(culprit),
        fixes,
    )


@rule(CODE, Severity.ERROR, needs=Facts.is_unscreened)
def check_cast(fault: NotNumbers) -> Iterator[Complaint]:
    column = fault.column
    what = "holds text, which cannot be converted to numbers"
    if not fault.has_text:
        what = f"{blanks_of(column)}, and NaN cannot be converted to an integer"
    yield Complaint(f"{name_of(column)} {what}", reading_of(column))
