"""A hook that Lightning's Trainer calls is missing, has other parameters, or gives no loader.

The Trainer finds hooks by their names, so a misspelt one is simply absent. It calls `setup` with
the stage `"fit"`, `"validate"`, `"test"` or `"predict"`, and never `"train"`.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return self.head(batch).mean()

        def on_train_epoch_end(self, outputs):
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

from collections.abc import Iterator

from tensorwise.base.nearest import nearest
from tensorwise.base.results import Severity
from tensorwise.model.facts.lightning import HookMissing, HookSignature, NoLoader
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.library._hooks import heading, result_of
from tensorwise_rules.queries.models import own_methods
from tensorwise_rules.queries.operands import class_name, note

CODE = "library/lightning-hook"


@rule(CODE, Severity.ERROR, absence=True)
def check_missing(fault: HookMissing) -> Iterator[Complaint]:
    methods = {getattr(it.node, "name", ""): it for it in own_methods(fault.owner)}
    others = [name for name in methods if not name.endswith(fault.hook.rpartition("_")[2])]
    others += [name for name in methods if name in ("train_step", "training_dataloader")]
    alike = nearest(fault.hook, others, 0.8)
    yield Complaint(
        f"the Trainer needs a method `{fault.hook}`, which `{class_name(fault.owner)}` does not "
        "have" + (f"; is `{alike}` meant to be it?" if alike else ""),
        note(heading(methods[alike]) if alike else None, "Lightning does not call this"),
    )


@rule(CODE, Severity.ERROR)
def check_signature(fault: HookSignature) -> Iterator[Complaint]:
    hook = fault.hook
    passed = ", ".join("stage=..." if name == "stage" else name for name in fault.arguments)
    yield Complaint(
        f"Lightning calls `{hook.name}({passed})`, which does not fit these parameters",
        note(fault.where.site, "this raises"),
        at=heading(Site(hook.file, hook.node)),
    )


@rule(CODE, Severity.ERROR, absence=True)
def check_loader(fault: NoLoader) -> Iterator[Complaint]:
    name, related = fault.hook.name, note(fault.where.site, "this raises")
    if fault.attribute is None:
        yield Complaint(f"`{name}` gives None, not a loader", related, at=result_of(fault.hook))
    else:
        yield Complaint(
            f"`{name}` needs `{fault.attribute.text}`, which `setup` does not assign for the "
            f'stage "{fault.stage}"',
            related,
            at=fault.attribute,
        )
