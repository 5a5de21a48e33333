"""A file has no header line, and pandas takes its first row for one.

Nothing raises: that sample is lost, and its cells become the names of the columns. A first line
counts as a row when its numbers are like those below them, and are not positions or years.
Nothing is reported where the program takes those names for data, as it does to put the row back,
or only measures the table.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("70.5,3\\n55.0,2\\n95.5,4\\n61.0,2\\n80.0,3\\n")
    homes = pd.read_csv("homes.csv")

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("70.5,3\\n55.0,2\\n95.5,4\\n61.0,2\\n80.0,3\\n")
    homes = pd.read_csv("homes.csv", header=None)

The fix is unsafe: the columns are then named 0, 1 and so on.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.columns import RowAsHeader
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.flow import Fate, Flow, Use
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import variables
from tensorwise.syntax.walking import last_name, nodes_of
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.flow import fate_of


@rule("data/missing-header", Severity.WARNING)
def check(fact: RowAsHeader, facts: Facts) -> Iterator[Complaint]:
    site = fact.where.site
    if not facts.may_blame(fact.where) or _is_a_peek(site) or _is_only_measured(site):
        return
    if fate_of(site, _judge_table, fact.where, facts) is not Fate.SPOILS:
        yield Complaint(
            f"the first line of {fact.file} is a row like the others, but pandas takes it for the "
            "names of the columns, so that sample is lost",
            fixes=[Fix("Add `header=None`", (edits.add_keyword(site, "header", "None"),))],
        )


def _judge_table(use: Use) -> Fate:
    """A use that takes the names of the columns for data may put the row back."""
    match use.parent:
        case ast.Attribute(attr="columns" | "keys", ctx=ast.Load()) as names:
            return Flow([use.site.file]).fate([use.site.at(names)], _judge_names)
        case ast.Attribute(attr="T" | "transpose" | "to_csv" | "to_dict" | "items" | "melt"):
            return Fate.SPOILS
        case ast.Call(ast.Name("list" | "tuple" | "map" | "float" | "int")):
            return Fate.SPOILS
        case ast.Attribute(attr="copy" | "astype" | "dropna" | "fillna"):
            return Fate.GOES_ON
    return Fate.GOES_ON if timeline.is_called(use.site) else Fate.ENDS


def _judge_names(use: Use) -> Fate:
    """They stay names where they are shown, compared, or used to pick columns."""
    match use.parent:
        case ast.Expr() | ast.FormattedValue() | ast.Compare() | ast.Call(ast.Name("print")):
            return Fate.ENDS
        case ast.Subscript(slice=index) if index is use.site.node:
            return Fate.ENDS
        case ast.Call(ast.Attribute(attr="drop" | "pop")) if not timeline.is_called(use.site):
            return Fate.ENDS
        case ast.Subscript() | ast.Attribute(attr="tolist" | "to_list" | "values"):
            return Fate.GOES_ON
    return Fate.GOES_ON if timeline.is_called(use.site) else Fate.SPOILS


def _is_a_peek(reading: Site) -> bool:
    """Only the columns are wanted, or the file may be read again as one that has no header."""
    path = [ast.dump(it) for it in getattr(reading.node, "args", ())[:1]]
    return getattr(reading.parent, "attr", "") == "columns" or any(
        [ast.dump(it) for it in call.args[:1]] == path
        and any(it.arg in ("header", "names") for it in call.keywords)
        and reading.at(call).is_inside(ast.If)
        for call in nodes_of(reading.scope, ast.Call)
    )


def _is_only_measured(reading: Site) -> bool:
    name = bindings.name_given(reading)
    uses = variables(reading.file).named(name.text, name.node).reads if name else [reading.node]
    takers = {last_name(getattr(it, "func", it)) for it in map(reading.file.parent, uses)}
    return bool(takers) and takers <= {"len", "shape"}
