"""A schedule that is counted in batches is stepped by Lightning once in each epoch.

The Trainer steps a scheduler after every epoch, unless it is returned with `"interval": "step"`.
The learning rate then hardly leaves its starting value.

Reported:

    import lightning as L
    from torch.optim.lr_scheduler import OneCycleLR
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
            scheduler = OneCycleLR(optimizer, 0.1, epochs=2, steps_per_epoch=4)
            return [optimizer], [scheduler]

    L.Trainer(max_epochs=2).fit(Net(), DataLoader(torch.rand(8, 4), 2))

Instead:

    import lightning as L
    from torch.optim.lr_scheduler import OneCycleLR
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
            scheduler = OneCycleLR(optimizer, 0.1, epochs=2, steps_per_epoch=4)
            return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    L.Trainer(max_epochs=2).fit(Net(), DataLoader(torch.rand(8, 4), 2))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.lightning import SteppedByEpoch
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import SchedulerStepped
from tensorwise.model.values.objects import Function
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.imports import called_name
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.library._hooks import result_of
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note


@rule("library/scheduler-interval", Severity.WARNING)
def check(fact: SteppedByEpoch, facts: Facts) -> Iterator[Complaint]:
    made, result = fact.scheduler.site, result_of(fact.hook)
    if made is None or not _counts_batches(made):
        return
    if facts.uses(".lr_schedulers .lr_scheduler_configs", result.file):
        return
    if fact.hook.owner and isinstance(fact.hook.owner.find("lr_scheduler_step"), Function):
        return  # the model decides what Lightning's step does
    if any(it.scheduler is fact.scheduler for it in facts.of(SchedulerStepped)):
        return
    yield Complaint(
        "this schedule is counted in batches, but Lightning steps it once in each epoch unless "
        'it is returned with `"interval": "step"`',
        note(made, "it is made here"),
        _fixes(result),
        at=result,
    )


def _counts_batches(made: Site) -> bool:
    per_epoch = argument_node(made.node, None, "steps_per_epoch")
    if per_epoch is not None:
        return getattr(made, "kwargs", {}).get("steps_per_epoch") != 1
    parts = list(bindings.parts_behind(made, 2))
    is_converted = any(isinstance(it, (ast.Div, ast.FloorDiv, ast.IfExp, ast.Or)) for it in parts)
    totals = (it for it in parts if getattr(it, "attr", "") == "estimated_stepping_batches")
    return any(totals) and not is_converted


def _fixes(result: Site) -> list[Fix]:
    match result.node:
        case ast.Tuple([ast.List(), ast.List([ast.Name() as name])]) | ast.Dict(
            [_, ast.Constant("lr_scheduler")], [_, ast.Name() as name]
        ):
            value = bindings.bound_value(result.at(name))
            if value and isinstance(value.node, ast.Call) and called_name(value) != "builtins.dict":
                changes = edits.surround(result.at(name), '{"scheduler": ', ', "interval": "step"}')
                return [Fix("Step it after every batch", changes)]
    return []
