"""`self.log` is given something other than one number, or is called where Lightning cannot log.

It takes a number, a tensor of one element, or a metric that the model holds as a module.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            errors = self.head(batch).abs()
            self.log("error", errors)
            return errors.mean()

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
            errors = self.head(batch).abs()
            self.log("error", errors.mean())
            return errors.mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=1).fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.lightning import Logged, Unloggable
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import callee_of, holds_floats, note, quoted, written_for
from tensorwise_rules.queries.words import shape_note


@rule("library/logged-value", Severity.ERROR)
def check(fault: Unloggable) -> Iterator[Complaint]:
    call, value = fault.where.site, fault.value
    given = written_for(call, value)
    name, actor = quoted(given, "a value here"), quoted(callee_of(call), "`log`")
    shape = spell_shape(value.shape) if isinstance(value, Tensor) and value.shape else ""
    is_mapping = isinstance(value, (Dict, Instance))
    message = {
        "type": f"{actor} takes one number, and {name} is not one"
        + ("; `log_dict` takes several by name" if is_mapping else ""),
        "size": f"{actor} takes one number, but {name} has the shape {shape}",
        "unregistered": f"{name} is not a module of the model, so Lightning cannot log it; keep it "
        "in an attribute or an `nn.ModuleDict`",
        "hook": f"Lightning does not allow {actor} in `{fault.hook}`",
        "on_step": f"Lightning does not allow `on_step=True` in `{fault.hook}`",
    }[fault.problem]
    has_floats = fault.problem == "size" and isinstance(value, Tensor) and holds_floats(value)
    fixes = edits.suffix_fixes("Log its mean", given, ".mean()") if has_floats else []
    yield Complaint(message, shape_note(value) if isinstance(value, Tensor) else [], fixes)


@rule("library/logged-value", Severity.ERROR)
def check_repeat(logged: Logged, facts: Facts) -> Iterator[Complaint]:
    def is_certain(it: Logged) -> bool:
        is_known = it.hook and it.style and all(isinstance(flag, bool) for flag in it.style)
        return bool(is_known) and isinstance(it.key, str) and facts.may_blame(it.where)

    for first in facts.of(Logged) if is_certain(logged) and logged.where.loop else ():
        is_same = (first.key, first.hook) == (logged.key, logged.hook)
        if is_same and first.where.loop is logged.where.loop and is_certain(first):
            if first.where.time < logged.where.time and first.style != logged.style:
                yield Complaint(
                    f'"{logged.key}" is logged twice in `{logged.hook}` with other options, which '
                    "Lightning does not allow",
                    note(first.where.site, "it is first logged here"),
                )
                return
