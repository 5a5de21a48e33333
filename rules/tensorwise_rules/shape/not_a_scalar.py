"""A tensor of several elements is used as one number, or as a condition.

`.item()`, `float()`, `int()` and `if` need exactly one element. Code that was written for one
sample stops here once it is given a batch.

Reported:

    hits = torch.randn(8, 3).argmax(1) == torch.zeros(8)
    correct = hits.item()

Instead:

    hits = torch.randn(8, 3).argmax(1) == torch.zeros(8)
    correct = hits.sum().item()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.autograd import NonScalarBackward
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import NotAScalar
from tensorwise.model.values.dims import on_last_batch
from tensorwise.model.values.dtypes import BOOL
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import expression_of, holds_floats
from tensorwise_rules.queries.words import called, shape_note, shape_of

USES = {"item": "`.item()`", "float": "`float()`", "int": "`int()`", "bool": "a condition"}


@rule("shape/not-a-scalar", Severity.ERROR)
def check(fault: NotAScalar, facts: Facts) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.tensor
    is_fixed = not fault.assumptions and isinstance(tensor.numel, int)
    if not (is_fixed or facts.may_blame(tensor, where)) or on_last_batch(tensor.numel) == 1:
        return  # only a batch of one may get here
    if any(other.root.born == tensor.born for other in facts.of(NonScalarBackward)):
        return  # an unreduced loss is one mistake, and has one fix
    given = where.site if fault.op == "bool" else expression_of(where.site, tensor)
    yield Complaint(
        f"{called(given, tensor, fault.where)} has the shape {shape_of(tensor)}, but "
        f"{USES[fault.op]} needs a single element",
        shape_note(tensor),
        _fixes(fault, given) if given else [],
    )


def _fixes(fault: NotAScalar, given: Site) -> list[Fix]:
    dtype = fault.tensor.dtype
    if fault.op == "bool" and dtype is not BOOL:
        if not given.is_path:
            return []
        return [Fix("Test whether it is given", (edits.after(given, " is not None"),))]
    names: tuple[str, ...] = ()
    if dtype is BOOL:
        names = ("all", "any") if fault.op == "bool" else ("sum",)
    elif holds_floats(fault.tensor):
        names = ("mean", "sum")
    fixes = [Fix(f"Reduce it with `.{it}()`", edits.append(given, f".{it}()")) for it in names]
    if fault.op == "item":
        listing = edits.rename_method(fault.where.site, "tolist")
        fixes.append(Fix("Take every element with `.tolist()`", (listing,)))
    return fixes
