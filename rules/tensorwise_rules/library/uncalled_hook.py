"""A method looks like one of Lightning's hooks, but Lightning never calls it.

`on_epoch_end`, `training_step_end` and their like were removed, and `on_training_epoch_end` or
`val_step` never existed. The Trainer passes over them without a word.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def on_epoch_end(self):
            print("done")

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=1).fit(Net(), DataLoader(torch.rand(8, 4), 4))

Instead:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def on_train_epoch_end(self):
            print("done")

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=1).fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.lightning import Fitted
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.objects import Builtin
from tensorwise.model.values.unknown import MISSING
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import references
from tensorwise_rules.library._hooks import heading
from tensorwise_rules.queries.models import own_methods

MEANT = {
    **{
        f"on_{wrong}{part}{end}": f"on_{right}_{part}{end}"
        for wrong, right in (("training_", "train"), ("val_", "validation"), ("", "train"))
        for part in ("epoch_", "batch_")
        for end in ("start", "end")
    },
    "training_step_end": "on_train_batch_end",
    "validation_step_end": "on_validation_batch_end",
    "val_step": "validation_step",
    "valid_step": "validation_step",
    "validation_dataloader": "val_dataloader",
    "valid_dataloader": "val_dataloader",
}


@rule("library/uncalled-hook", Severity.WARNING)
def check(fit: Fitted, facts: Facts) -> Iterator[Complaint]:
    for owner in fit.owners:
        files = {it.file for it in own_methods(owner)} | {fit.where.site.file}
        for method in fit.idle if facts.may_blame(owner) else ():
            name = method.name
            is_own = owner.cls.find(name) is method
            if name in MEANT and is_own and isinstance(method.node, ast.FunctionDef):
                meant = owner.cls.find(MEANT[name])
                is_used = any(references(method.file, method.node, files))
                if not is_used and (meant is MISSING or isinstance(meant, Builtin)):
                    yield Complaint(
                        f"Lightning never calls `{name}`; the hook is named `{MEANT[name]}`",
                        at=heading(Site(method.file, method.node)),
                    )
