"""A callback or a scheduler monitors a key that is never logged.

`EarlyStopping` and `ReduceLROnPlateau` then raise at the end of the first epoch. `ModelCheckpoint`
raises too, or with no validation never saves. Returning a value from a step does not log it.

Reported:

    import lightning as L
    from lightning.pytorch.callbacks import EarlyStopping
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.log("train_loss", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=1, callbacks=[EarlyStopping("loss")])
    trainer.fit(Net(), DataLoader(torch.rand(8, 4), 4))

Instead:

    import lightning as L
    from lightning.pytorch.callbacks import EarlyStopping
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.log("train_loss", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=1, callbacks=[EarlyStopping("train_loss")])
    trainer.fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.nearest import misspelt
from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.lightning import Fitted, Logged
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import members_named
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import own_methods
from tensorwise_rules.queries.operands import note

ALWAYS_THERE = ("step", "epoch")
SUFFIXES = ("", "_step", "_epoch")


@rule("library/monitored-key", Severity.WARNING, absence=True)
def check(fit: Fitted, facts: Facts) -> Iterator[Complaint]:
    keys = _keys(fit, facts) if fit.monitors and facts.may_blame(*fit.owners) else None
    if keys is None:
        return
    spelled = {key + suffix for key in keys for suffix in SUFFIXES}.union(ALWAYS_THERE)
    for key, reader, site, _ in fit.monitors:
        if {key, key.partition("/dataloader_idx_")[0]} & spelled or key.startswith("lr"):
            continue
        logged = ", ".join(f'"{it}"' for it in sorted(keys)) or "nothing"
        written = (n for n in nodes_of(site.scope, ast.Constant) if n.value == key)
        literals = [site.at(node) for node in written]
        inside = [it for it in literals if site.node in it.ancestors]
        place = next(iter(inside or literals * (reader == "ReduceLROnPlateau")), None)
        alike = misspelt(key, keys, 0.8)
        fixes = edits.replacing_fixes("Monitor {}", place, edits.literal(alike)) if alike else []
        yield Complaint(
            f'`{reader}` monitors "{key}", but `fit` logs {logged}'
            + ("" if fit.validates else ", and runs no validation"),
            note(fit.where.site, "the model is fitted here"),
            fixes,
            at=place or site,
        )


def _keys(fit: Fitted, facts: Facts) -> set[str] | None:
    """All that may be logged, also on paths that were not run. None if some are not known."""
    logged = timeline.before(fit.where, facts.of(Logged))
    keys = [it.key for it in logged]
    reached = {it.where.site.node for it in logged}
    files = {method.file for owner in fit.owners for method in own_methods(owner)}
    idle = ("test_", "on_test_", *(() if fit.validates else ("validation_", "on_validation_")))
    for file in files | {it.where.site.file for it in logged}:
        totals = bindings.members_in([file], "callback_metrics")
        if not facts.may_blame(file) or any(map(_is_changed, totals)):
            return None
        for member in (*members_named(file, "log"), *members_named(file, "log_dict")):
            call = file.parent(member)
            if not isinstance(call, ast.Call) or call.func is not member:
                return None  # handed on, to be called elsewhere
            if call in reached or getattr(Site(file, call).scope, "name", "").startswith(idle):
                continue
            if member.attr == "log_dict" or len(call.args) + len(call.keywords) > 1:
                key = argument_node(call, 0, "name")
                keys.append(key.value if isinstance(key, ast.Constant) else None)
    return set(map(str, keys)) if all(isinstance(key, str) for key in keys) else None


def _is_changed(use: Site) -> bool:
    match use.parent:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(attr="update" | "setdefault"):
            return True
        case ast.Assign([ast.Name() as alias]) if isinstance(use.node, ast.Attribute):
            return any(_is_changed(use.at(it)) for it in bindings.reads(use.at(alias)))
    return False
