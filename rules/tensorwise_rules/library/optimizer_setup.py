"""`configure_optimizers` returns what Lightning refuses, or two ways of optimising are mixed.

A scheduler goes in a second list or in a dict, and `ReduceLROnPlateau` needs a key to monitor.
Several optimizers and `manual_backward` need `self.automatic_optimization = False`, and then the
Trainer neither clips nor accumulates gradients. Otherwise Lightning calls `backward()` itself, and
an earlier call frees the values that autograd saved for it (the loss's graph).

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
            optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
            return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1)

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

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1)]

    L.Trainer(max_epochs=1).fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.lightning import OptimizerSetup, WrongOptimisation
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.library._hooks import result_of
from tensorwise_rules.queries.arrival import is_discarded
from tensorwise_rules.queries.operands import argument_at, note

CODE = "library/optimizer-setup"
NEED_GRADIENTS = ("grad", "step", "clip_gradients", "clip_grad_norm_", "clip_grad_value_")
PROBLEMS = {
    "form": "an optimizer and its scheduler side by side; write `[optimizer], [scheduler]`",
    "key": 'a dict with no key "optimizer"',
    "several": "several optimizers, which needs `self.automatic_optimization = False`",
    "monitor": 'a `ReduceLROnPlateau` with no "monitor", the logged key that it should watch',
    "interval": 'a scheduler whose "interval" is neither "step" nor "epoch"',
    "scheduler": 'the settings of a scheduler with no key "scheduler"',
}


@rule(CODE, Severity.ERROR)
def check(fault: OptimizerSetup) -> Iterator[Complaint]:
    site, fixes = result_of(fault.hook), []
    match site.node:
        case ast.Tuple([ast.Name(first), ast.Name(second)]) if fault.problem == "form":
            fixes = edits.replacing_fixes("Return `{}`", site, f"[{first}], [{second}]")
    message = f"`configure_optimizers` returns {PROBLEMS[fault.problem]}"
    yield Complaint(message, note(fault.where.site, "this raises"), fixes, at=site)


@rule(CODE, Severity.ERROR)
def check_mode(fault: WrongOptimisation) -> Iterator[Complaint]:
    message = f"the Trainer does not accept `{fault.word}` for a model that optimises manually"
    if fault.word == "manual_backward":
        message = "`manual_backward` needs `self.automatic_optimization = False`"
    elif fault.word == "backward":
        message = (
            "Lightning calls `backward()` on the loss that the step returns, but this call has "
            "already freed the values saved for its gradients (its graph)"
        )
        is_needed = any(it.has_member(*NEED_GRADIENTS) for it in lines.below(fault.place.statement))
        is_spare = is_discarded(fault.place) and not is_needed
        removal = lines.remove(fault.place.statement) if is_spare else ()
        yield Complaint(message, fixes=[Fix("Leave it to Lightning", removal)], at=fault.place)
        return
    yield Complaint(message, at=argument_at(fault.place, None, fault.word) or fault.place)
