"""A second backward pass needs values that the first has freed.

Autograd records the steps of a computation, with the values that their gradients need. Torch calls
that the graph, and `backward()` frees its values. Two losses that share a part of their computation
need one pass over their sum, or `retain_graph=True` on the first. A part that the first loss should
not train, such as a GAN's generator, needs `.detach()`. A tensor that is computed before a loop and
used in it needs computing anew, or detaching.

Reported:

    shared = torch.ones(3, requires_grad=True).sigmoid()
    shared.sum().backward()
    shared.mean().backward()

Instead:

    shared = torch.ones(3, requires_grad=True).sigmoid()
    (shared.sum() + shared.mean()).backward()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.autograd import ForwardPass, GraphFreed
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Event
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.autograd._crossings import crossing
from tensorwise_rules.autograd._repeats import repeated_pass
from tensorwise_rules.queries.arrival import line_of
from tensorwise_rules.queries.models import graph_of
from tensorwise_rules.queries.operands import note, operands, quoted


@rule("autograd/second-backward", Severity.ERROR)
def check(fault: GraphFreed, facts: Facts) -> Iterator[Complaint]:
    site, first = fault.where.site, fault.freed_at
    if fault.loop is not None and first.node is site.node:
        yield _computed_once(fault, fault.loop.began, facts)
        return
    fixes = _detach_first_use(fault, facts)
    if not fault.modified and len(getattr(first.node, "args", ())) <= 2:
        title = "Make the first pass keep its values: `{}`"
        fixes += edits.keyword_fixes(title, first, "retain_graph", "True")
    yield Complaint(
        f"this backward pass shares steps with the one on {line_of(first, site)}, which has freed "
        "the values that they saved for gradients (their graph)",
        note(first, "the first pass") + note(fault.node.site, "both go through this step"),
        fixes,
        cause=first.node,
    )


@rule("autograd/second-backward", Severity.ERROR)
def check_repeated(event: Event, facts: Facts) -> Iterator[Complaint]:
    """One loss is backpropagated twice, and we have lost track of what its graph saved."""
    first = repeated_pass(event, facts)
    if first is not None:
        site = event.where.site
        yield Complaint(
            f"this loss has been through the backward pass on {line_of(first, site)}, which "
            "has freed the values saved for its gradients (its graph)",
            note(first, "the first pass"),
            assumptions=assuming(
                Basis.CIRCUMSTANCE, "if computing it saved any tensor, as a model does"
            ),
            cause=first.node,
        )


def _computed_once(fault: GraphFreed, began: int, facts: Facts) -> Complaint:
    found = crossing(fault.root, fault.node, lambda node: node.born < began, facts)
    given, value = found or (None, None)
    made = value.site if isinstance(value, Tensor) else fault.node.site
    fixes = []
    # Detaching cures it only if something else is left to train.
    graph = graph_of(fault.root)
    trains = any(it.leaves for it in graph if it.born > began)
    trains |= any(it.loops is None and it.layer for it in graph)
    if given and trains and isinstance(value, Tensor) and not given.is_store:
        fixes = edits.suffix_fixes("Treat it as a constant: `{}`", given, ".detach()")
    return Complaint(
        f"{quoted(given, 'a part of the loss')} is computed once, before the loop, and the first "
        "backward pass frees the values saved for its gradients (its graph): compute it in the "
        "loop, or detach it",
        note(made, "computed here, with autograd on"),
        fixes,
    )


def _detach_first_use(fault: GraphFreed, facts: Facts) -> list[Fix]:
    """One model judges the same tensor for two losses, as a discriminator does."""
    uses = [
        (forward.model, part, value)
        for forward in facts.of(ForwardPass)
        if fault.node.born < forward.where.time < fault.where.time
        for part, value in operands(forward.where.site)
        if isinstance(value, Tensor) and fault.node in graph_of(value)
    ]
    for position, (model, part, value) in enumerate(uses):
        if any(other is model and again is value for other, _, again in uses[position + 1 :]):
            title = f"Keep {quoted(part, 'it')} out of the first pass: `.detach()`"
            return [Fix(title, edits.append(part, ".detach()"))]
    return []
