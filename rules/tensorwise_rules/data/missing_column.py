"""A table has no column of this name, or a .npz file no such array.

Names must match to the letter, spaces included. A file whose cells are separated by `;` or by tabs
is read as one column unless `sep=` says so.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("rooms;area\\n3;70\\n")
    areas = pd.read_csv("homes.csv")["area"]

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("rooms;area\\n3;70\\n")
    areas = pd.read_csv("homes.csv", sep=";")["area"]
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.columns import DataRead, MissingColumn
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.data._columns import spelled
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.words import count


@rule("data/missing-column", Severity.ERROR, needs=Facts.is_unscreened)
def check(fault: MissingColumn, facts: Facts) -> Iterator[Complaint]:
    site, label, source = fault.where.site, fault.label, fault.source
    names = {name.strip().lower(): name for name in fault.labels if isinstance(name, str)}
    message, fixes = f"{source.name} has no {fault.noun} {spelled(label)}", []
    separators = [
        sign for sign in ";\t,|" if any(label in name.split(sign) for name in names.values())
    ]
    if label in source.labels:
        message = f"the column {spelled(label)} of {source.name} is no longer in this table"
    elif separators and len(source.labels) == 1:
        sign = json.dumps(separators[0])
        message += f": it is read as one column, because its cells are separated by {sign}"
        # The same call may read other files, which it already takes apart.
        reads = (it for it in facts.of(DataRead) if it.where.site.node is source.site.node)
        is_shared = any(it.columns > 1 for it in reads)
        if not is_shared and {"sep", "delimiter"}.isdisjoint(getattr(source.site, "kwargs", ())):
            fixes = edits.keyword_fixes("Read it with `{}`", source.site, "sep", sign)
    elif close := get_close_matches(str(label).strip().lower(), list(names), 1, 0.75):
        message += f", but it has {spelled(names[close[0]])}"
        text = edits.literal(names[close[0]])
        changes = tuple(edits.replace(it, text) for it in site.constants(label))
        if re.findall(r"\d+", str(label)) == re.findall(r"\d+", close[0]):  # else it is a sibling
            fixes.append(Fix(f"Use {text}", changes))
    else:
        message += f" among its {count(len(source.labels), fault.noun)}"
    related = note(source.site, "the file is read here")
    yield Complaint(message, related, fixes, cause=(source.site.node, label))
