"""Lightning's steps add to a list that is summed up after each epoch, and never emptied.

Each epoch's figure then mixes in all earlier epochs, and memory grows until training ends.

Reported:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)
            self.losses = []

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.losses.append(loss.detach())
            return loss

        def on_train_epoch_end(self):
            self.log("loss", torch.stack(self.losses).mean())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=2).fit(Net(), DataLoader(torch.rand(8, 4), 4))

Instead:

    import lightning as L
    from torch.utils.data import DataLoader

    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 1)
            self.losses = []

        def training_step(self, batch):
            loss = self.head(batch).mean()
            self.losses.append(loss.detach())
            return loss

        def on_train_epoch_end(self):
            self.log("loss", torch.stack(self.losses).mean())
            self.losses.clear()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    L.Trainer(max_epochs=2).fit(Net(), DataLoader(torch.rand(8, 4), 4))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.lightning import Collected
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import own_methods
from tensorwise_rules.queries.operands import note

NEED_NO_ITEM = ("append", "extend", "len")
SUMMARIES = "cat concat concatenate stack vstack hstack sum mean zip".split()


@rule("library/uncleared-outputs", Severity.WARNING, absence=True)
def check(fact: Collected, facts: Facts) -> Iterator[Complaint]:
    methods = own_methods(fact.owner)
    if not facts.may_blame(fact.items, fact.owner):
        return
    files = {method.file for method in methods} | {fact.where.site.file}
    uses = bindings.members_in(files, fact.attribute)
    if any(map(_empties, uses)):
        return
    hooks = (f"on_{fact.phase}_epoch_end", f"on_{fact.phase}_end")
    ends = [it.node for it in methods if getattr(it.node, "name", "") in hooks]
    summary = next((use for use in uses if use.scope in ends and _is_summed_up(use)), None)
    if summary is None:
        return
    assert isinstance(summary.scope, ast.FunctionDef)
    last, text = summary.at(summary.scope.body[-1]), f"{summary.text}.clear()"
    others = (it.parent for it in uses if it.scope is not summary.scope and not it.is_store)
    is_read = any(last_name(getattr(it, "func", it)) not in NEED_NO_ITEM for it in others)
    changes = () if is_read or isinstance(last.node, ast.Return) else lines.add_after(last, text)
    added = next(
        (it for it in uses if getattr(it.parent, "attr", "") in ("append", "extend")), None
    )
    yield Complaint(
        f"`{summary.text}` is never emptied, so this mixes in every earlier epoch, and memory "
        "grows",
        note(added, "each step adds to it here"),
        [Fix(f"Empty it with `{text}`", changes)],
        at=summary,
    )


def _empties(use: Site) -> bool:
    match use.parent:
        case ast.Attribute(attr="clear" | "pop") | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return True
    is_set = not isinstance(getattr(use.node, "ctx", None), ast.Load)
    is_added_to = isinstance(getattr(use.parent, "op", None), ast.Add)
    return (
        is_set and not is_added_to and getattr(use.scope, "name", "") not in ("__init__", "setup")
    )


def _is_summed_up(use: Site) -> bool:
    """As a whole; a history that is plotted or saved is meant to grow."""
    node: ast.AST | None = use.parent
    if isinstance(node, ast.comprehension):
        return node.iter is use.node and not node.ifs
    if isinstance(node, ast.Starred):
        node = use.file.parent(node)
        if node and isinstance(use.file.parent(node), ast.Starred):
            return False  # its columns are handed on
    return isinstance(node, ast.Call) and last_name(node.func) in SUMMARIES
