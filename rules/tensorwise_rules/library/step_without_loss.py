"""`training_step` returns nothing, so Lightning skips every batch.

Under automatic optimisation the Trainer backpropagates what the step returns. It takes None as a
request to skip the batch, and the model never changes. With `automatic_optimization = False` it
is the step that has to call `manual_backward` and the optimizer's `step`.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.log("loss", loss)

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
            loss = self.head(batch).mean()
            self.log("loss", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=1).fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.lightning import NoLoss
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Stepped
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.library._hooks import heading


@rule("library/step-without-loss", Severity.WARNING, absence=True)
def check(fact: NoLoss, facts: Facts) -> Iterator[Complaint]:
    step = Site(fact.step.file, fact.step.node)
    if fact.is_automatic:
        mistake = "returns no loss, so Lightning skips every batch"
    elif any(facts.of(Stepped)) or facts.uses(".step .optimizers .grad .data", step.file):
        return  # it steps somewhere, or updates its weights by hand
    else:
        mistake = "steps no optimizer, though `automatic_optimization` is off,"
    if facts.may_blame(step.file):
        yield Complaint(f"`training_step` {mistake} and the model never changes", at=heading(step))
