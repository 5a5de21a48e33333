"""A reversed view of an array is made a tensor.

`image[:, :, ::-1]`, which turns OpenCV's BGR into RGB, and `np.flip` copy nothing: they give a view
that steps backwards through memory. Torch has no such tensors, and asks for a copy.

Reported:

    import numpy as np

    image = np.zeros((8, 8, 3), np.uint8)[:, :, ::-1]
    pixels = torch.from_numpy(image)

Instead:

    import numpy as np

    image = np.zeros((8, 8, 3), np.uint8)[:, :, ::-1].copy()
    pixels = torch.from_numpy(image)

Where the view or its array is written to, the fix makes the copy only when it becomes a tensor.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.images import ReversedArray
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.flow import Fate, Flow, Use
from tensorwise.syntax.imports import library_name
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name, walk
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, written_for

VIEWS = "transpose swapaxes moveaxis reshape squeeze expand_dims view asarray".split()


@rule("library/reversed-array", Severity.ERROR, needs=Facts.is_unscreened)
def check(fault: ReversedArray) -> Iterator[Complaint]:
    view = fault.reversal
    copied = written_for(fault.where.site, fault.array) if _may_be_written(view) else view
    yield Complaint(
        "a reversed view of an array has a negative stride, and cannot become a tensor",
        note(fault.reversal, "it is reversed here"),
        [Fix("Copy it with `.copy()`", edits.append(copied, ".copy()"))] if copied else [],
        cause=fault.reversal.node,
    )


def _may_be_written(view: Site) -> bool:
    """Later on, itself or through the array that it is a view of."""
    parts = (view.at(it) for it in walk(view.node) if isinstance(it, ast.expr))
    own = (it for it in parts if it.is_path and not library_name(view.file, it.node))
    mentions = (view.at(node) for it in own for node in bindings.mentions(it))
    later = (it for it in mentions if it.span.line > view.span.line or it.scope is not view.scope)
    return Flow([view.file]).fate([view, *later], _judge_array) is Fate.SPOILS


def _judge_array(use: Use) -> Fate:
    """A call whose result is dropped is made for what it changes."""
    parent = use.parent
    if isinstance(parent, ast.Call) and last_name(parent.func) != "print":
        is_dropped = isinstance(use.site.file.parent(parent), ast.Expr)
        if is_dropped or any(it.arg in ("out", "dst") for it in parent.keywords):
            return Fate.SPOILS
        return Fate.GOES_ON if last_name(parent.func) in VIEWS else Fate.ENDS
    if isinstance(parent, ast.AugAssign) and parent.target is use.site.node:
        return Fate.SPOILS
    if isinstance(parent, ast.Subscript) and parent.value is use.site.node:
        return Fate.SPOILS if isinstance(parent.ctx, ast.Store) else Fate.GOES_ON
    return Fate.GOES_ON if isinstance(parent, ast.Attribute) else Fate.ENDS
