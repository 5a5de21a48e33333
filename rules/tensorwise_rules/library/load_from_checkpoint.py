"""`load_from_checkpoint` is called on an instance, or lacks arguments for the class.

It is a classmethod that builds a new model, from the hyperparameters in the checkpoint and the
keywords of the call. A class that does not call `save_hyperparameters()` puts none there.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=1)
    trainer.fit(Net(), DataLoader(torch.rand(8, 4), 4))
    trainer.save_checkpoint("net.ckpt")
    model = Net()
    model.load_from_checkpoint("net.ckpt")

Instead:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=1)
    trainer.fit(Net(), DataLoader(torch.rand(8, 4), 4))
    trainer.save_checkpoint("net.ckpt")
    model = Net.load_from_checkpoint("net.ckpt")
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.lightning import ArgumentsNotSaved, LoadedOnInstance
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.bindings import stores
from tensorwise_rules.queries.operands import receiver_of

CODE = "library/load-from-checkpoint"


@rule(CODE, Severity.ERROR)
def check_receiver(fault: LoadedOnInstance) -> Iterator[Complaint]:
    call, name = fault.where.site, fault.cls.name
    receiver = receiver_of(call)
    cls = name if fault.where.visible(fault.where.scope).get(name) is fault.cls else None
    fixes = []
    if cls and receiver and isinstance(receiver.node, ast.Name):
        target = f"{receiver.text} = " if isinstance(call.parent, ast.Expr) else ""
        if not target or stores(receiver):  # else the caller would keep the untrained model
            fixes.append(Fix(f"Call it on `{cls}`", (edits.replace(receiver, target + cls),)))
    yield Complaint(
        "`load_from_checkpoint` builds a new model, and cannot be called on an instance: call it "
        f"on `{name}`, and keep the result",
        fixes=fixes,
    )


@rule(CODE, Severity.ERROR)
def check_arguments(fault: ArgumentsNotSaved) -> Iterator[Complaint]:
    names = ", ".join(f"`{name}`" for name in fault.names)
    yield Complaint(
        f"`{fault.cls.name}` needs {names}, which the checkpoint does not hold: pass the value "
        "here, or save it with `save_hyperparameters()`"
    )
