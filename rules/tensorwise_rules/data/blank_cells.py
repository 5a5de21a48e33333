"""Blank cells of a data file reach a layer or a loss as NaN.

pandas and NumPy read an empty cell as NaN, and scalers let it through. Nothing raises: the loss is
NaN, and after one step so is every weight. `map` with a dict that lacks a value, `shift` and
`to_numeric(errors="coerce")` make blanks too.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("rooms,area\\n3,70\\n2,\\n4,95\\n")
    homes = pd.read_csv("homes.csv")
    prices = nn.Linear(2, 1)(torch.tensor(homes.values).float())

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("rooms,area\\n3,70\\n2,\\n4,95\\n")
    homes = pd.read_csv("homes.csv").dropna()
    prices = nn.Linear(2, 1)(torch.tensor(homes.values).float())

The fix is unsafe: whether to drop such rows or to fill them depends on the data. Dropping them
is offered only if the program has no other data, with which the rows would no longer line up.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry, first_step
from tensorwise.model.values.cell_arithmetic import ZERO_SPREAD
from tensorwise.model.values.columns import Source
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.flow import Use
from tensorwise_rules import edits
from tensorwise_rules.data._columns import blanks_of, name_of, reading_of
from tensorwise_rules.data._gaps import LAYERS, LOSSES, TESTS, Gap, gap_at
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.arrival import outermost_model
from tensorwise_rules.queries.flow import has_use
from tensorwise_rules.queries.operands import holds_floats, holds_integers, note, operation_name
from tensorwise_rules.queries.words import count

MAX_LISTED = 8
READERS = """.read_csv .read_table .read_json .read_excel .read_parquet .read_pickle .read_feather
    pandas.read_csv .load numpy.load torch.load numpy.loadtxt numpy.genfromtxt numpy.fromfile
    numpy.memmap builtins.open .open .read_text .glob .iterdir glob os.listdir h5py scipy.loadmat
    datasets torchvision sklearn.load_svmlight_file"""


@rule("data/blank-cells", Severity.WARNING, watch=f"{LAYERS} {LOSSES}", consults=TESTS)
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    found = gap_at(applied, facts)
    if found is None:
        return
    tensor, gap = found
    column, where = gap.columns[0], applied.where
    if column.origin is None or (column.blanked and column.blanked[1] is ZERO_SPREAD):
        return
    arrival = outermost_model(where)
    taker = "the model" if applied.name in LAYERS.split() else operation_name(where)
    effect = "everything that is computed from it is NaN"
    if holds_integers(tensor):
        effect = "as an integer it is a huge, meaningless number"
    if column.blanked is not None:
        site, related = column.blanked[0], note(arrival, "the NaN arrives here")
    else:
        site, related = arrival, reading_of(column)
    what = blanks_of(column)
    what += " in its first rows" * (not column.blanked and not gap.contents.rows.complete)
    others = f" (as in {count(len(gap.columns) - 1, 'other', 'others')})" * (len(gap.columns) > 1)
    yield Complaint(
        f"{name_of(column)} {what}{others}: a NaN reaches {taker}, and {effect}",
        related,
        [] if column.blanked else _fixes(gap, facts, is_feature=applied.name in LAYERS.split()),
        gap.contents.assumptions,
        cause=(column.origin.source.site.node, column.origin.name),
        at=site,
    )


def _is_all_the_data(source: Source, facts: Facts) -> bool:
    """Nothing else is read, and all that the layers and losses get comes from it."""
    if any(source.site.node not in it.ancestors for it in facts.uses(READERS)):
        return False
    takers = facts.named(Applied, *LAYERS.split(), *LOSSES.split())
    given = [it.operands[key] for it in takers for key in ("input", "target") if key in it.operands]
    roots = (it for tensor in given if isinstance(tensor, Tensor) for it in ancestry(tensor))
    return all(isinstance(it, Tensor) for it in given) and all(
        it.layer or it.is_parameter or (it.contents and {*it.contents.sources} == {source})
        for it in roots
        if not it.inputs and it.shape != ()
    )


def _gets_other_column(use: Use) -> bool:
    """One that is not computed from the frame, and so keeps its length."""
    match use.parent:
        case ast.Subscript(ctx=ast.Store()) as target:
            given = [bindings.assigned_value(use.site.at(target))]
        case ast.Attribute(attr="assign" | "insert") as method:
            call = use.site.file.parent(method)
            parts = (
                [*call.args, *(it.value for it in call.keywords)]
                if isinstance(call, ast.Call)
                else []
            )
            given = [use.site.at(it) for it in parts]
        case _:
            return False
    return any(
        not any(bindings.is_same_path(part, use.site.node) for part in bindings.parts_behind(it, 2))
        for it in given
        if it and not isinstance(it.node, (ast.Constant, ast.Lambda))
    )


def _fixes(gap: Gap, facts: Facts, is_feature: bool) -> list[Fix]:
    fixes = []
    origins = [column.origin for column in gap.columns if column.origin]
    reading = origins[0].source.site
    is_frame = getattr(getattr(reading, "callee", None), "name", "").startswith("pandas.")
    is_frame = is_frame and not has_use([reading], _gets_other_column)
    if is_frame and len(origins) <= MAX_LISTED and _is_all_the_data(origins[0].source, facts):
        labels = dict.fromkeys(it.name for it in origins)
        names = ", ".join(edits.literal(it) if isinstance(it, str) else repr(it) for it in labels)
        suffix = f".dropna(subset=[{names}])"
        suffix += ".reset_index(drop=True)" * ("index_col" not in getattr(reading, "kwargs", ()))
        fixes.append(Fix("Drop the rows with blanks", edits.append(reading, suffix)))
    first = first_step(gap.tensor)
    if is_feature and first.op in ("tensor", "from_numpy") and holds_floats(first):
        fixes += edits.suffix_fixes("Put 0 in their place", first.site, ".nan_to_num()")
    return fixes
