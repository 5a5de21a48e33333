"""A square root, a logarithm or a division in the graph meets a value that can be exactly 0.

`sqrt(0)` is 0, so the loss looks fine, but its gradient is infinite and the weights turn NaN on
the next step. Distances of points to themselves, the gradients of a flat image, variances and the
results of `relu` or `clamp(min=0)` are all 0 in ordinary use.

Reported:

    points = nn.Linear(4, 2)(torch.randn(8, 4))
    distances = (points[:, None] - points[None]).pow(2).sum(-1).sqrt()

Instead:

    points = nn.Linear(4, 2)(torch.randn(8, 4))
    distances = ((points[:, None] - points[None]).pow(2).sum(-1) + 1e-8).sqrt()

`norm` and `std` are safe: torch gives them a gradient of 0 there.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.numerics import _zeros as zeros
from tensorwise_rules.numerics._epsilon import epsilon_fixes
from tensorwise_rules.queries import activations
from tensorwise_rules.queries.operands import expression_of, note, quoted, step_place

ROOT = "the gradient of its square root is infinite"
EFFECTS = {
    "sqrt": ROOT,
    "pow": ROOT,
    "rsqrt": "its inverse square root is infinite",
    "log": "its logarithm is -inf",
    "div": "dividing by it gives inf or NaN",
}


@rule("numerics/singular-at-zero", Severity.WARNING, watch=" ".join(EFFECTS))
def check(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    tensor = activations.operand_of(applied, "other" if applied.name == "div" else "input")
    if tensor is None or not tensor.requires_grad or applied.where.grad_enabled is False:
        return
    step = activations.producer(tensor)
    if step is None or zeros.is_masked_off(tensor) or not _is_singular(applied, step):
        return
    reason = zeros.reason_for_zero(tensor)
    if reason is None or _is_never_differentiated(applied, facts):
        return
    site = applied.where.site
    given = expression_of(site, tensor)
    yield Complaint(
        f"{quoted(given, 'this operand')} is 0 {reason}, and there {EFFECTS[applied.name]}, which "
        "turns the weights NaN",
        note(step_place(step), "no epsilon is added to this"),
        epsilon_fixes(site, tensor),
    )


def _is_never_differentiated(applied: Applied, facts: Facts) -> bool:
    """A root of 0 is harmless if the program's backward passes all go another way."""
    if EFFECTS[applied.name] is not ROOT or not facts.knows_callers(applied.where):
        return False
    alike = (f.result for f in facts.at(Applied, applied.where.site))
    nodes = [result.node for result in alike if isinstance(result, Tensor) and result.node]
    trains = any(facts.knows_callers(event.where) for event in facts.of(Backpropagated))
    is_traced = facts.may_blame(*nodes) and facts.accounts_for("backward")
    return trains and is_traced and not any(node.reached for node in nodes)


def _is_singular(applied: Applied, step: Tensor) -> bool:
    if applied.name == "pow" and not zeros.is_root(applied):
        return False
    if EFFECTS[applied.name] is ROOT:
        # The backward pass of `relu` puts 0 in place of the infinite gradient.
        return step.op != "relu"
    return zeros.is_cut_at_zero(step) or step.op in (*zeros.TOTALS, "var")
