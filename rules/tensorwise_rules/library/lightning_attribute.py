"""A read-only attribute of a LightningModule is assigned, or a hyperparameter was never saved.

`hparams`, `device`, `logger` and `current_epoch` are properties. `self.hparams` holds only what
`self.save_hyperparameters()` has put there.

Reported:

    import lightning as L

    class Net(L.LightningModule):
        def __init__(self, width):
            super().__init__()
            self.head = nn.Linear(self.hparams.width, 1)

    model = Net(4)

Instead:

    import lightning as L

    class Net(L.LightningModule):
        def __init__(self, width):
            super().__init__()
            self.save_hyperparameters()
            self.head = nn.Linear(self.hparams.width, 1)

    model = Net(4)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.lightning import MissingHyperparameter, ReadOnlyAttribute
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits

CODE = "library/lightning-attribute"


@rule(CODE, Severity.ERROR)
def check_assignment(fault: ReadOnlyAttribute) -> Iterator[Complaint]:
    statement, name = fault.where.site.statement, fault.attribute
    advice = "use `save_hyperparameters`" if name == "hparams" else "choose another name"
    fixes = []
    match statement.node:
        case ast.Assign([ast.Attribute(ast.Name(owner), "hparams")], ast.Name(value)):
            text = f"{owner}.save_hyperparameters({value})"
            fixes = edits.replacing_fixes("Write `{}`", statement, text)
    message = f"`{name}` is a property of Lightning's, and cannot be assigned: {advice}"
    yield Complaint(message, fixes=fixes)


@rule(CODE, Severity.ERROR, absence=True)
def check_key(fault: MissingHyperparameter) -> Iterator[Complaint]:
    reason = "nothing has been saved with `save_hyperparameters()`"
    if fault.saved:
        reason = "the saved ones are " + ", ".join(f"`{name}`" for name in fault.saved)
    yield Complaint(f"there is no hyperparameter `{fault.key}`: {reason}")
