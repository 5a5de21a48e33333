"""An operation is not defined for the tensor's dtype, as the mean of integers or bools is not.

`mean`, `std`, `softmax` and `interpolate` need floats, and torch does not convert for them. The
bitwise operators need integers or bools. Only floats can require grad.

Reported:

    hits = torch.tensor([1, 0, 2]) == torch.tensor([1, 1, 2])
    accuracy = hits.mean()

Instead:

    hits = torch.tensor([1, 0, 2]) == torch.tensor([1, 1, 2])
    accuracy = hits.float().mean()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dtypes import BFLOAT16, BOOL, DTYPES, FLOAT32, INT64
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.arguments import argument_node
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import cast, complain, since
from tensorwise_rules.queries.arrival import is_discarded
from tensorwise_rules.queries.operands import expression_of, operation_name, quoted, values_given

NEEDS = {
    "floating": ("floats", FLOAT32),
    "integer": ("integers or bools", INT64),
    "complex": ("complex numbers", DTYPES["complex64"]),
}


@rule("dtype/unsupported", Severity.ERROR)
def check(fault: UnsupportedDType, facts: Facts) -> Iterator[Complaint]:
    if fault.wanted not in NEEDS:
        return
    words, wanted = NEEDS[fault.wanted]
    name = f"`{fault.op}`" if fault.where.layer is None else operation_name(fault.where)
    if fault.op.startswith("bitwise_") and "shift" not in fault.op:
        has_bits = any(isinstance(it, int) and it > 1 for it in values_given(fault.where.site))
        name, wanted = "a bitwise operator", INT64 if has_bits else BOOL
    needs = f"{name} needs {words}"
    for complaint in complain(fault, facts, fault.input, wanted, lambda has: f"{needs}, but {has}"):
        if fault.op in ("cross_entropy", "nll_loss"):
            complaint.message += ": its first argument is the score of every class, not a label"
            complaint.fixes = []
        yield complaint


@rule("dtype/unsupported", Severity.ERROR, watch="numpy requires_grad_")
def check_method(call: Called, facts: Facts) -> Iterator[Complaint]:
    tensor, site = call.args[0] if call.args else None, call.where.site
    if not isinstance(tensor, Tensor) or tensor.dtype is None or not facts.may_blame(tensor):
        return
    if call.name == "numpy":
        limit = "NumPy has no such dtype" if tensor.dtype is BFLOAT16 else ""
    else:
        turns_on = (*call.args[1:], *call.kwargs.values()) in ((), (True,))
        limit = "only floats can require grad" * (turns_on and not tensor.dtype.differentiable)
    if limit and (given := expression_of(site, tensor)) is not None:
        yield Complaint(
            f"{quoted(given, 'the tensor')} is {tensor.dtype}{since(tensor, site)}, and {limit}",
            fixes=[] if is_discarded(site) and call.name != "numpy" else [cast(given, FLOAT32)],
        )


@rule("dtype/unsupported", Severity.ERROR, watch="torch.tensor")
def check_creation(call: Called) -> Iterator[Complaint]:
    if call.kwargs.get("requires_grad") is not True or "dtype" in call.kwargs:
        return
    site = call.where.site
    if len(call.args) == 1 and _holds_only_integers(argument_node(site.node, 0)):
        message = "whole numbers make an int64 tensor, and only floats can require grad"
        yield Complaint(message, fixes=[edits.dtype_fix(site, "float32")])


def _holds_only_integers(node: ast.expr | None) -> bool:
    if isinstance(node, (ast.List, ast.Tuple)):
        return bool(node.elts) and all(map(_holds_only_integers, node.elts))
    if isinstance(node, ast.UnaryOp):
        return _holds_only_integers(node.operand)
    return isinstance(node, ast.Constant) and isinstance(node.value, int)
