"""A length or a spread is used in the graph with no epsilon to keep it from 0.

This works until one sample happens to give exactly 0: two equal embeddings, a row that `relu` has
emptied, a constant channel. That one NaN then reaches every weight.

Reported:

    a, b = nn.Linear(4, 2)(torch.randn(8, 4)), torch.randn(8, 2)
    distances = (a - b).pow(2).sum(1).sqrt()

Instead:

    a, b = nn.Linear(4, 2)(torch.randn(8, 4)), torch.randn(8, 2)
    distances = ((a - b).pow(2).sum(1) + 1e-8).sqrt()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.numerics import _zeros as zeros
from tensorwise_rules.numerics._epsilon import epsilon_fixes
from tensorwise_rules.queries import activations
from tensorwise_rules.queries.operands import expression_of, quoted

SIZES = ("sum", "mean", "norm", "vector_norm", "amax", "max")


@rule("numerics/missing-epsilon", Severity.INFO, watch="sqrt pow div")
def check(applied: Applied) -> Iterator[Complaint]:
    divides = applied.name == "div"
    tensor = activations.operand_of(applied, "other" if divides else "input")
    if tensor is None or not tensor.requires_grad or applied.where.grad_enabled is False:
        return
    if tensor.shape == () or not (divides or zeros.is_root(applied)):
        return
    is_exposed = _may_vanish(tensor) if divides else zeros.is_sum_of_squares(tensor)
    if is_exposed and zeros.reason_for_zero(tensor) is None and not zeros.is_masked_off(tensor):
        site = applied.where.site
        effect = "dividing by it gives NaN" if divides else "its root has an infinite gradient"
        yield Complaint(
            f"if {quoted(expression_of(site, tensor), 'this operand')} is 0 for some sample, "
            f"{effect}: add an epsilon",
            fixes=epsilon_fixes(site, tensor),
        )


def _may_vanish(divisor: Tensor) -> bool:
    step = activations.producer(divisor)
    if step is None or step.op not in (*SIZES, "std") or not step.inputs:
        return False
    values = activations.producer(step.inputs[0])
    if values is not None and values.op == "mul":  # masked
        return any(part.requires_grad is False and _is_mask(part) for part in values.inputs)
    return step.op == "std" or (values is not None and zeros.is_cut_at_zero(values))


def _is_mask(tensor: Tensor) -> bool:
    step = activations.producer(tensor)
    return step is not None and step.dtype is not None and step.dtype.name == "bool"
