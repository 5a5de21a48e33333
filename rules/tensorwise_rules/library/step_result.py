"""`training_step` returns something from which Lightning cannot take the loss.

It must return the loss, a dict with the key `"loss"`, or None to skip the batch.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)

        def training_step(self, batch):
            return {"error": self.head(batch).mean()}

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
            return {"loss": self.head(batch).mean()}

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=1).fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.lightning import StepResult
from tensorwise.model.values.containers import Dict, items_of, members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.library._hooks import result_of
from tensorwise_rules.queries.bindings import is_same_path
from tensorwise_rules.queries.operands import note


@rule("library/step-result", Severity.ERROR)
def check(fault: StepResult) -> Iterator[Complaint]:
    site, result = result_of(fault.step), fault.result
    if isinstance(result, Dict):
        given = 'a dict with no key "loss"'
    else:
        given = "a number, which has no gradient" if items_of(result) is None else "several values"
    yield Complaint(
        f"`training_step` returns {given}, but Lightning needs the loss as a tensor, alone or "
        'under the key "loss"',
        note(fault.where.site, "this raises"),
        _fixes(site, result),
        at=site,
    )


def _fixes(site: Site, result: object) -> list[Fix]:
    """Only where one value alone can be the loss."""
    members = list(members_of(result))
    losses = [
        position
        for position, it in enumerate(members)
        if isinstance(it, Tensor) and it.requires_grad and it.shape == ()
    ]
    match site.node:
        case ast.Dict(keys) if len(losses) == 1 and len(keys) == len(members) - 1:
            key, picks = keys[losses[0]], nodes_of(site.file.tree, ast.Subscript)
            if key and not any(is_same_path(it.slice, key) for it in picks):  # in a hook
                quote = "'" if site.at(key).text.startswith("'") else '"'
                change = edits.replace(site.at(key), f"{quote}loss{quote}")
                return [Fix('Return it under the key "loss"', (change,))]
        case ast.Tuple(parts) if len(losses) == 1 and len(parts) == len(members):
            return edits.replacing_fixes("Return only `{}`", site, site.at(parts[losses[0]]).text)
        case ast.Call(ast.Attribute(value, "item"), [], []):
            return edits.replacing_fixes("Return the tensor", site, edits.grouped(site.at(value)))
    return []
