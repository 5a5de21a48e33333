"""Probabilities are given to a loss that applies its own softmax or sigmoid.

`CrossEntropyLoss` and `BCEWithLogitsLoss` take raw scores. Squashed a second time, the scores can
differ by at most 1, so the loss never gets near 0 and the gradients are tiny. The model still
learns a little, which is why this goes unnoticed.

Reported:

    model = nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=1))
    loss = F.cross_entropy(model(torch.randn(8, 4)), torch.randint(3, (8,)))

Instead:

    model = nn.Sequential(nn.Linear(4, 3))
    loss = F.cross_entropy(model(torch.randn(8, 4)), torch.randint(3, (8,)))

The fix is unsafe: other code may need probabilities, and must then apply the activation itself.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries import activations, bindings
from tensorwise_rules.queries.operands import expression_of, note, operation_name, step_place

BUILT_IN = {"cross_entropy": "softmax", "binary_cross_entropy_with_logits": "sigmoid"}


@rule(
    "training/double-activation",
    Severity.WARNING,
    watch=" ".join(BUILT_IN),
    consults=activations.NEED_PROBABILITIES,
)
def check(loss: Applied, facts: Facts) -> Iterator[Complaint]:
    scores = activations.operand_of(loss, "input")
    step = activations.producer(scores)
    if scores is None or step is None or step.op not in activations.PROBABILITIES:
        return
    if (place := step_place(step)) is None:
        return
    yield Complaint(
        f"the result of this {step.op} goes to {operation_name(loss.where)}, which takes raw "
        f"scores and applies a {BUILT_IN[loss.name]} of its own",
        note(loss.where.site, "the probabilities are squashed again here"),
        list(_fixes(loss, scores, step, facts)),
        step.assumptions | scores.assumptions,
        at=place,
    )


def _fixes(loss: Applied, scores: Tensor, step: Tensor, facts: Facts) -> Iterator[Fix]:
    given, raw = expression_of(loss.where.site, scores), activations.argument_of(step)
    if step is scores and given and raw and given.scope is raw.scope:
        # Both have a name, so the probabilities can stay for whatever else reads them.
        if isinstance(given.node, ast.Name) and isinstance(raw.node, ast.Name):
            stores = bindings.stores(raw)
            later = [n for n in stores if raw.node.lineno <= n.lineno < given.node.lineno]
            if given.text != raw.text and not later:
                yield Fix(f"Give the loss `{raw.text}`", (edits.replace(given, raw.text),))
                return
    if not activations.is_needed_elsewhere(step, facts):
        yield Fix(f"Remove the {step.op}", activations.dropped(step))
    if step.op == BUILT_IN[loss.name] == "sigmoid" and loss.operands.get("pos_weight") is None:
        changes = activations.other_loss(loss.where, "binary_cross_entropy", "BCELoss")
        yield Fix("Use the loss that takes probabilities", changes)
