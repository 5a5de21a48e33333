"""A tensor is moved or cast, and the result is thrown away.

`Module.to` changes a module in place, so the same line looks right for a tensor. It is not: the
converted tensor is returned, and the original stays as it was.

Reported:

    batch = torch.zeros(8, 4)
    batch.to("cuda")
    print(batch.device)

Instead:

    batch = torch.zeros(8, 4)
    batch = batch.to("cuda")
    print(batch.device)

The fix is unsafe: every later use of the name gets the new device or dtype.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.devices import DeviceMismatch, LengthsOnGpu, UnreadableTensor
from tensorwise.model.facts.dtypes import DTypeFault
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.arrival import (
    before_conversions,
    is_discarded_conversion,
    would_have_cured,
)
from tensorwise_rules.queries.operands import quoted, receiver_of, tensors_within

CONVERSIONS = {"to", "cuda", "cpu", "type", "type_as", "float", "double", "half", "bfloat16"}
CONVERSIONS |= {"long", "int", "short", "byte", "char", "bool"}


@rule("device/discarded-move", Severity.WARNING, watch="to")
def check(conversion: Applied, facts: Facts) -> Iterator[Complaint]:
    site, after = conversion.where.site, conversion.result
    if not is_discarded_conversion(site) or not isinstance(after, Tensor):
        return
    receiver, before = _start_of(site), before_conversions(after, site)
    moves = None not in (before.device, after.device) and before.device != after.device
    casts = None not in (before.dtype, after.dtype) and before.dtype is not after.dtype
    if not (moves or casts):
        return
    # A notebook's cell may end in such an expression to show its value.
    to_gpu = moves and after.device != CPU
    may_be_shown = site.statement.node in site.file.tree.body and not to_gpu
    may_be_shown |= any(cell[-1] is site.statement.node for cell in site.file.cells if cell)
    if not _leads_to_fault(conversion, facts) and (may_be_shown or not _is_used_later(receiver)):
        return
    state = f"on {'the CPU' if before.device == CPU else before.device}" if moves else before.dtype
    # The converted tensor would be no leaf, and get no `.grad`.
    is_trained = before.requires_grad and before.node is None
    yield Complaint(
        f"{quoted(site, 'this call')} gives a new tensor, which is thrown away: "
        f"{quoted(receiver, 'the original')} stays {state}",
        fixes=[] if before.is_parameter or is_trained else _assign(site),
    )


def _start_of(site: Site) -> Site:
    receiver = receiver_of(site, *CONVERSIONS)
    return _start_of(receiver) if receiver else site


def _leads_to_fault(conversion: Applied, facts: Facts) -> bool:
    for fault in facts.of(Fault):
        if isinstance(fault, (DeviceMismatch, DTypeFault, UnreadableTensor, LengthsOnGpu)):
            field = "dtype" if isinstance(fault, DTypeFault) else "device"
            tensors = tensors_within(tuple(vars(fault).values()))
            if any(would_have_cured(conversion, tensor, field) for tensor in tensors):
                return True
    return False


def _is_used_later(receiver: Site) -> bool:
    if not isinstance(receiver.node, ast.Name):
        return isinstance(receiver.node, (ast.Attribute, ast.Subscript))
    return bool(bindings.later_reads(receiver))


def _assign(site: Site) -> list[Fix]:
    statement = site.statement
    assert isinstance(statement.node, ast.Expr)
    whole = statement.node.value
    parts = [_start_of(site.at(node)) for node in getattr(whole, "elts", [whole])]
    if not all(isinstance(p.node, (ast.Name, ast.Attribute, ast.Subscript)) for p in parts):
        return []
    if any(isinstance(part.node, ast.Name) and not bindings.is_local(part) for part in parts):
        return []
    if not all(map(_is_used_later, parts)):
        return []  # a loop's variable: assigning it would leave the container as it is
    names = ", ".join(part.text for part in parts)
    return [Fix(f"Assign the result to `{names}`", (edits.before(statement, f"{names} = "),))]
