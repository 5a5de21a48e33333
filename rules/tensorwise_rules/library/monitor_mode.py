"""A callback or a scheduler takes the worst value of a metric for the best.

`ModelCheckpoint`, `EarlyStopping` and `ReduceLROnPlateau` look for the lowest value, unless they
are told `mode="max"`. Which way is better is read from how the value is computed, not from its key.

Reported:

    import lightning as L
    from lightning.pytorch.callbacks import EarlyStopping
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 4)

        def training_step(self, batch):
            loss = F.mse_loss(self.head(batch), batch)
            self.log("error", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=1, callbacks=[EarlyStopping("error", mode="max")])
    trainer.fit(Net(), DataLoader(torch.rand(8, 4), 4))

Instead:

    import lightning as L
    from lightning.pytorch.callbacks import EarlyStopping
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 4)

        def training_step(self, batch):
            loss = F.mse_loss(self.head(batch), batch)
            self.log("error", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=1, callbacks=[EarlyStopping("error", mode="min")])
    trainer.fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.lightning import Fitted, Logged
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note

ENDS = {"min": "lowest", "max": "highest"}


@rule("library/monitor-mode", Severity.WARNING)
def check(fit: Fitted, facts: Facts) -> Iterator[Complaint]:
    for key, reader, site, mode in fit.monitors:
        names = (key, key.removesuffix("_epoch"), key.removesuffix("_step"))
        logged = [it for it in facts.of(Logged) if it.key in names]
        best = logged[0].best if len({it.best for it in logged}) == 1 else None
        if best is None or mode not in ("min", "max") or mode == best:
            continue
        if any(it[:2] == (key, reader) and it.mode == best for it in fit.monitors):
            continue  # both ends are wanted
        position = 1 if reader.startswith("Reduce") else None
        fixes = edits.keyword_fixes("Pass `{}`", site, "mode", f'"{best}"', position)
        is_shared = any(it.site.node is site.node and it[0] != key for it in fit.monitors)
        is_shared |= any(it.arg is None for it in getattr(site.node, "keywords", ()))
        yield Complaint(
            f'`{reader}` takes the {ENDS[str(mode)]} "{key}" for the best, '
            f"but that is the {ENDS[best]}",
            note(logged[0].where.site, "it is logged here"),
            [] if is_shared else fixes,
            at=site,
        )
