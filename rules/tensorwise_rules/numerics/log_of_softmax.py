"""The logarithm of a softmax or a sigmoid is taken as a separate step.

A confident score makes a probability round to exactly 0. Its logarithm is then `-inf`, and the
gradient NaN. `log_softmax` and `logsigmoid` give the same values and never form the probability.

Reported:

    scores = nn.Linear(4, 3)(torch.randn(8, 4))
    log_probs = torch.log(F.softmax(scores, dim=1))

Instead:

    scores = nn.Linear(4, 3)(torch.randn(8, 4))
    log_probs = F.log_softmax(scores, dim=1)

Scores that cannot grow, such as cosine similarities over a temperature, are not reported.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Operation
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import keyword_of
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.numerics._bounds import magnitude
from tensorwise_rules.queries import activations
from tensorwise_rules.queries.operands import expression_of, note, quoted, step_place

# Scores that stay below these keep a float32 probability off 0, and off 1.
ROUNDS_TO_ZERO, ROUNDS_TO_ONE = 40, 8


@rule("numerics/log-of-softmax", Severity.WARNING, watch="log log2 log10")
def check(log: Applied) -> Iterator[Complaint]:
    probabilities = activations.operand_of(log, "input")
    step = activations.producer(probabilities)
    if probabilities is None or step is None or probabilities.requires_grad is False:
        return
    is_complement = _is_complement(step)
    if is_complement:
        step = activations.producer(step.inputs[0])
    kind = None if step is None else "softmax" if _is_softmax_by_hand(step) else step.op
    if step is None or kind not in activations.PROBABILITIES:
        return
    if _scores(step).is_parameter and not is_complement:
        return  # a weight itself does not grow so far
    if magnitude(_scores(step)) < (ROUNDS_TO_ONE if is_complement else ROUNDS_TO_ZERO):
        return
    site = log.where.site
    given = expression_of(site, probabilities)
    stable = "log_softmax" if kind == "softmax" else "logsigmoid"
    yield Complaint(
        f"{quoted(given, 'this')} comes from a {kind} and can round to 0, where its logarithm "
        f"is -inf and the gradient NaN: use `{stable}`",
        note(step_place(step), "the probabilities are made here"),
        list(_fixes(log, step, given)),
    )


def _scores(step: Tensor) -> Tensor:
    top = activations.producer(step.inputs[0]) if step.op == "div" else step
    return top.inputs[0] if top and top.inputs else step


def _is_softmax_by_hand(step: Tensor) -> bool:
    if step.op != "div" or len(step.inputs) != 2:
        return False
    top, total = map(activations.producer, step.inputs)
    summed = activations.producer(total.inputs[0]) if total and total.op == "sum" else None
    return top is not None and summed is not None and top.op == summed.op == "exp"


def _is_complement(step: Tensor) -> bool:
    """`1 - p`."""
    site = step.site
    is_difference = step.op == "sub" and len(step.inputs) == 1
    return is_difference and isinstance(site, Operation) and site.args[0] == 1


def _fixes(log: Applied, step: Tensor, given: Site | None) -> Iterator[Fix]:
    site, raw = log.where.site, activations.argument_of(step)
    if given is None or log.in_place:
        return
    is_nested = log.name == "log" and step.site is not None and step.site.node is given.node
    hides_axis = step.layer is not None and step.op == "softmax"
    is_nested &= step.op in activations.PROBABILITIES
    if is_nested and not hides_axis and raw is not None and isinstance(given.node, ast.Call):
        functional, imports = edits.module_name(site, activations.FUNCTIONAL)
        rest = [it.text for it in edits.arguments(given)]
        arguments = rest if raw.node in given.node.args else [raw.text, *rest]
        name = "log_softmax" if step.op == "softmax" else "logsigmoid"
        if not keyword_of(given.node, "input"):
            text = f"{functional}.{name}({', '.join(arguments)})"
            yield Fix(f"Use `{name}`", (*imports, edits.replace(site, text)))
            return
    yield Fix("Keep the probabilities above 0", edits.append(given, ".clamp_min(1e-12)"))
