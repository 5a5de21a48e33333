"""An optimizer is given a tensor that autograd computed.

It can update only a leaf, torch's word for a tensor that was not computed from any that requires
grad: `backward()` fills no other's `.grad`. Moving, casting or scaling a tensor that requires grad
gives a new one, which is no leaf: do that first, and ask for the gradient last.

Reported:

    latent = torch.randn(8, requires_grad=True) * 0.1
    optimizer = torch.optim.Adam([latent])

Instead:

    latent = (torch.randn(8) * 0.1).requires_grad_()
    optimizer = torch.optim.Adam([latent])
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.autograd import NonLeafParameter
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import is_same, note, quoted

# Other ops, such as `contiguous`, may return the leaf itself.
ALWAYS_NEW = frozenset("to add sub mul div clone view reshape unsqueeze repeat".split())


@rule("autograd/non-leaf-parameter", Severity.ERROR, consults="retain_grad")
def check(fault: NonLeafParameter, facts: Facts) -> Iterator[Complaint]:
    tensor, made = fault.tensor, fault.tensor.site
    retained = (fact.args[0] for fact in facts.named(Called, "retain_grad"))
    if made is None or tensor.op not in ALWAYS_NEW or any(is_same(it, tensor) for it in retained):
        return
    if not facts.surely_absent("no_grad", fault.where):
        return
    yield Complaint(
        f"{quoted(made, 'one of these tensors')} is computed from a tensor that requires grad, "
        "so it gets no `.grad` of its own (it is a non-leaf), and the optimizer refuses it",
        note(made, "this gives a new tensor"),
        edits.suffix_fixes(
            "Give it gradients of its own: `{}`", made, ".detach().requires_grad_()"
        ),
        cause=made.node,
    )
