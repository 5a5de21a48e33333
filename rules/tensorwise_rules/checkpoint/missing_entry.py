"""A checkpoint is asked for an entry that was not saved in it.

Reported:

    torch.save({"model": nn.Linear(4, 2).state_dict(), "epoch": 3}, "last.pt")
    weights = torch.load("last.pt")["state_dict"]

Instead:

    torch.save({"model": nn.Linear(4, 2).state_dict(), "epoch": 3}, "last.pt")
    weights = torch.load("last.pt")["model"]
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.checkpoints import NoSuchEntry
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.checkpoint._keys import is_picked, listed, origin_note


@rule("checkpoint/missing-entry", Severity.ERROR, needs=Facts.is_unguarded)
def check(fault: NoSuchEntry) -> Iterator[Complaint]:
    where, keys = fault.where, [str(key) for key in fault.checkpoint.entries.known]
    what = "only weights, such as " if _is_weights(fault.checkpoint) else ""
    yield Complaint(
        f"the checkpoint has no entry {fault.key!r}; it has {what}{listed(keys) or 'none'}",
        origin_note(fault.checkpoint),
        _to_weights(where.site, fault.checkpoint),
        cause=fault.checkpoint,
    )


def _is_weights(value: Value) -> bool:
    held = list(value.entries.known.values()) if isinstance(value, Dict) else []
    return bool(held) and all(isinstance(member, Tensor) for member in held)


def _to_weights(site: Site, checkpoint: Dict) -> list[Fix]:
    """Only for what goes straight into `load_state_dict`."""
    callee = getattr(site.parent, "func", None)
    if not isinstance(site.node, ast.Subscript) or getattr(callee, "attr", "") != "load_state_dict":
        return []
    if not isinstance(site.node.slice, ast.Constant):
        return []  # a variable stands for other entries too
    if _is_weights(checkpoint):
        return edits.replacing_fixes("Load the whole dict", site, site.at(site.node.value).text)
    keys = [key for key, held in checkpoint.entries.known.items() if _is_weights(held)]
    keys = [key for key in keys if not is_picked(key, site)] or keys
    index = site.at(site.node.slice)
    return [Fix(f"Load `[{key!r}]`", (edits.replace(index, repr(key)),)) for key in keys]
