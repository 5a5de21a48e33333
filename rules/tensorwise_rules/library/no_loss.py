"""The model gives `Trainer` no loss to train on.

A library model computes one only from an argument named `labels`; `Trainer` drops a column of any
other name. Your own model has to return a dict with a `"loss"`, or a tuple that starts with it.

Reported:

    from transformers import Trainer, TrainingArguments

    class Net(nn.Linear):
        def forward(self, x, labels):
            return super().forward(x)

    rows = [{"x": torch.ones(4), "labels": 1}] * 2
    Trainer(Net(4, 3), TrainingArguments("out", max_steps=1), train_dataset=rows).train()

Instead:

    from transformers import Trainer, TrainingArguments

    class Net(nn.Linear):
        def forward(self, x, labels):
            return {"loss": F.cross_entropy(super().forward(x), labels)}

    rows = [{"x": torch.ones(4), "labels": 1}] * 2
    Trainer(Net(4, 3), TrainingArguments("out", max_steps=1), train_dataset=rows).train()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.text_data import DROPPED, NoLoss
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule


@rule("library/no-loss", Severity.ERROR)
def check(fault: NoLoss) -> Iterator[Complaint]:
    gone = fault.lineage.gone if fault.lineage else {}
    dropped = ", ".join(sorted(repr(key) for key, it in gone.items() if it.how == DROPPED))
    if isinstance(fault.output, (Tensor, tuple)):
        what = "a bare tensor" if isinstance(fault.output, Tensor) else "a tuple"
        problem = (
            f"`Trainer` takes the first item of the output for the loss, but the model gives {what}"
        )
        problem += "" if isinstance(fault.output, Tensor) else " that starts with something else"
    elif "labels" in fault.inputs:
        problem = "the model gives `Trainer` no 'loss'"
    else:
        problem = "the model gives `Trainer` no loss, as the batch has no 'labels'"
        problem += f"; it dropped {dropped}, for which `forward` has no parameter" * bool(dropped)
    yield Complaint(problem, cause=problem)
