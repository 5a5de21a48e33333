"""A tensor that collects gradients, such as a parameter, is changed in place with autograd on.

Torch calls it a leaf: it was created with `requires_grad`, not computed from another tensor that
has it, and `backward()` fills its `.grad`. Autograd would have to record the change, which would
make it a computed tensor. An update or an initialisation is no part of the model, so do it under
`no_grad`.

Reported:

    weight = torch.ones(3, requires_grad=True)
    weight.sum().backward()
    weight -= 0.1 * weight.grad

Instead:

    weight = torch.ones(3, requires_grad=True)
    weight.sum().backward()
    with torch.no_grad():
        weight -= 0.1 * weight.grad
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.autograd import LeafModified
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.autograd._rewrites import changed_part, out_of_place
from tensorwise_rules.edits import blocks
from tensorwise_rules.queries.operands import layer_place, note, quoted


@rule("autograd/leaf-in-place", Severity.ERROR)
def check(fault: LeafModified, facts: Facts) -> Iterator[Complaint]:
    where = fault.where
    if not facts.surely_absent("no_grad", where):
        return
    fixes = out_of_place(where.site, where.layer)
    statement = where.site.statement
    stores = isinstance(where.site.node, ast.Subscript)
    is_update = stores or isinstance(statement.node, (ast.AugAssign, ast.Expr))
    # Inside a model, the change is part of what is computed, and needs its gradient.
    in_model = bool(where.objects)
    if is_update and fault.leaf.has_grad and not in_model:
        fixes = []  # a new tensor under its name would not be the one that is being trained
    if is_update and where.layer is None and not _adds_graph(fault):
        quietly = blocks.under(statement, "no_grad", "Do it")
        fixes = fixes + quietly if in_model and not fault.leaf.is_parameter else quietly + fixes
    what = "collects" if fault.target is fault.leaf else "is a view of a tensor that collects"
    name = quoted(None if where.layer else changed_part(where.site), "this tensor")
    yield Complaint(
        f"{name} {what} gradients (torch calls that a leaf), so it cannot be changed in place "
        "while autograd is on",
        note(fault.leaf.site, "the tensor is made here"),
        fixes,
        at=layer_place(where),
    )


def _adds_graph(fault: LeafModified) -> bool:
    """As when losses are added to a leaf of zeros: `no_grad` would lose their graphs."""
    tensors = (value for value in fault.operands.values() if isinstance(value, Tensor))
    is_start = not fault.leaf.is_parameter and not fault.leaf.has_grad
    return is_start and any(tensor.node for tensor in tensors if tensor is not fault.target)
