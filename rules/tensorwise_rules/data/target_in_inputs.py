"""The column that a model is to predict is also one of its inputs.

The model learns to copy it. Nothing raises, and the scores are excellent until it meets data
without the answer. Forecasts from earlier rows, and models that rebuild several of their inputs,
are left alone.

Reported:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("area,price\\n70,3\\n55,2\\n95,4\\n")
    homes = pd.read_csv("homes.csv")
    inputs = torch.tensor(homes.values).float()
    prices = torch.tensor(homes[["price"]].values).float()
    loss = F.mse_loss(nn.Linear(inputs.shape[1], 1)(inputs), prices)

Instead:

    from pathlib import Path

    import pandas as pd

    Path("homes.csv").write_text("area,price\\n70,3\\n55,2\\n95,4\\n")
    homes = pd.read_csv("homes.csv")
    inputs = torch.tensor(homes.drop(columns="price").values).float()
    prices = torch.tensor(homes[["price"]].values).float()
    loss = F.mse_loss(nn.Linear(inputs.shape[1], 1)(inputs), prices)
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.columns import DataRead
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history, main_input
from tensorwise.model.values.contents import Contents, Order
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.data._columns import name_of
from tensorwise_rules.data._gaps import LOSSES
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.axes import RESHAPES, operand
from tensorwise_rules.queries.contents import COPIES, Replay, is_unchanged
from tensorwise_rules.queries.operands import note

KEEPING = COPIES | RESHAPES | {"collate", "squeeze", "unsqueeze"}


class Selection(NamedTuple):
    tensor: Tensor  # as it was made from the table
    contents: Contents
    rows: list[Value]  # the indices that it has been through since


@rule("data/target-in-inputs", Severity.WARNING, watch=LOSSES)
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    if not any(facts.of(DataRead)) or not facts.may_blame(applied.where):
        return
    scores, target = operand_of(applied, "input"), _selection(operand_of(applied, "target"))
    column = target and target.contents.column
    if scores is None or target is None or column is None or not column.values:
        return
    layers = [step for step in history(scores) if step.op == "linear"]
    is_plain = layers and all(it.is_parameter for it in layers[-1].inputs[1:])  # not masked
    inputs = _selection(main_input(layers[-1])) if is_plain else None
    if inputs is None or inputs.contents.column or not _line_up(inputs, target):
        return
    if not any(map(column.is_like, inputs.contents.columns)):
        return
    for other in facts.named(Applied, *LOSSES.split()):
        also = _selection(operand_of(other, "target"))
        if also is None or [it.origin for it in also.contents.columns] != [column.origin]:
            return
    yield Complaint(
        f"{name_of(column)} is the target and is also among these inputs, so the model only has "
        "to copy it",
        note(target.tensor.site, "the target is made here"),
        assumptions=inputs.contents.assumptions,
        cause=column.origin,
        at=inputs.tensor.site,
    )


def _selection(tensor: Tensor | None) -> Selection | None:
    """If it has only been scaled, and picked from by rows."""
    rows: list[Value] = []
    for step in history(tensor) if tensor else ():
        if not step.inputs:
            contents = Replay().contents(step)
            return Selection(step, contents, rows) if contents else None
        is_scaled = step.op in ("sub", "div") and all(
            it.shape is not None and len(it.shape) < 2 for it in step.inputs[1:]
        )
        if not is_unchanged(step):
            break
        if step.op == "getitem" and not isinstance(index := operand(step, "index"), tuple):
            rows.append(index)
        elif step.op not in KEEPING and not is_scaled:
            break
    return None


def _line_up(inputs: Selection, target: Selection) -> bool:
    ours, theirs = inputs.contents.rows, target.contents.rows
    is_split = all(it.order is Order.SHUFFLED and not it.trimmed for it in (ours, theirs))
    is_split = is_split and isinstance(ours.count, int) and ours.count == theirs.count
    is_matrix = len(inputs.tensor.shape or ()) == 2
    return is_matrix and (ours is theirs or is_split) and inputs.rows == target.rows
