"""`backward()` is called on a tensor with several elements.

A gradient is that of one number. `reduction="none"`, or a handwritten loss without `.mean()`,
gives one per sample.

Reported:

    errors = nn.Linear(4, 1)(torch.randn(8, 4)).square()
    errors.backward()

Instead:

    errors = nn.Linear(4, 1)(torch.randn(8, 4)).square()
    errors.mean().backward()

The fix is unsafe: `.sum()` may be what is meant, and gives a larger gradient.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.model.facts.autograd import NonScalarBackward
from tensorwise.model.provenance import ancestry
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.autograd._cuts import loss_expression
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.activations import is_loss
from tensorwise_rules.queries.operands import calls_grad, note, quoted
from tensorwise_rules.queries.words import shape_of


@rule("autograd/non-scalar-backward", Severity.ERROR)
def check(fault: NonScalarBackward) -> Iterator[Complaint]:
    site, root = fault.where.site, fault.root
    given = loss_expression(site, root)
    step = next((it for it in ancestry(root) if it.shape and is_loss(it.op)), None)
    place = step.site if step else None
    if step and step.layer and not step.layer.cls.site:
        place = step.layer.site
    # The derivative of each output by its own input is that of their sum.
    suffixes = (".sum()", ".mean()") if calls_grad(site) else (".mean()", ".sum()")
    yield Complaint(
        f"{quoted(given, 'the loss')} has the shape {shape_of(root)}, but a backward pass starts "
        "from a single number",
        note(place, "this loss is not reduced"),
        [Fix(f"Reduce it with `{it}`", _reduce(given, it)) for it in suffixes if given],
    )


def _reduce(given: Site, suffix: str) -> tuple[Edit, ...]:
    """For the code that follows too, if that takes the variable for a number."""
    if not isinstance(given.node, ast.Name):
        return edits.append(given, suffix)
    binding = bindings.last_binding(given)
    start = binding.statement.node.end_lineno or 0 if binding else 0
    others = [n for n in bindings.mentions(given) if n.lineno > start and n is not given.node]
    if any(getattr(given.file.parent(n), "attr", "") in ("mean", "sum") for n in others):
        return edits.append(given, suffix)
    value = binding and bindings.assigned_value(binding)
    used_before = any(n.lineno < given.node.lineno for n in others)
    if binding and value and bindings.dominates(binding, given) and not used_before:
        return edits.append(value, suffix)
    rebinding = lines.add_before(given.statement, f"{given.text} = {given.text}{suffix}")
    return rebinding if others and rebinding else edits.append(given, suffix)
