"""One metric object adds up both Lightning's training and its validation steps.

Validation runs before the training epoch ends, so its figure includes the training batches.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader
    from torchmetrics import MeanMetric

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head, self.trained, self.validated = nn.Linear(4, 1), MeanMetric(), MeanMetric()

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.trained.update(loss)
            return loss

        def validation_step(self, batch):
            metric = self.trained
            metric.update(self.head(batch).mean())
            self.log("loss", metric)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    loader = DataLoader(torch.rand(8, 4), 4)
    L.Trainer(max_epochs=1).fit(Net(), loader, loader)

Instead:

    import lightning as L
    from torch.utils.data import DataLoader
    from torchmetrics import MeanMetric

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head, self.trained, self.validated = nn.Linear(4, 1), MeanMetric(), MeanMetric()

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.trained.update(loss)
            return loss

        def validation_step(self, batch):
            metric = self.validated
            metric.update(self.head(batch).mean())
            self.log("loss", metric)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    loader = DataLoader(torch.rand(8, 4), 4)
    L.Trainer(max_epochs=1).fit(Net(), loader, loader)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.lightning import Fitted
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.metrics import MetricUsed
from tensorwise.model.values.objects import Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import note


@rule("library/shared-metric", Severity.WARNING)
def check(fit: Fitted, facts: Facts) -> Iterator[Complaint]:
    by_metric: dict[Instance, dict[tuple[str, str], MetricUsed]] = {}
    for use in facts.of(MetricUsed):
        calls = (it for it in use.where.calls if it.site.node is fit.where.site.node)
        if hook := next((getattr(call.callee, "name", "") for call in calls), None):
            if use.use != "update" or facts.may_blame(use.where):
                by_metric.setdefault(use.metric, {}).setdefault((use.use, hook), use)
    for uses in by_metric.values():
        training, validation = (
            uses.get(("update", f"{it}_step")) for it in ("training", "validation")
        )
        is_read = any(use in ("compute", "logged") for use, _ in uses)
        is_parted = any(use == "reset" and not hook.endswith("epoch_end") for use, hook in uses)
        if training and validation and is_read and not is_parted:
            yield Complaint(
                "this metric is also updated in `training_step`, so its result mixes training "
                "and validation; use one object for each",
                note(training.where.site, "the training batches are added here"),
                at=validation.where.site,
            )
