"""A loss is given another kind of score than the one it is defined on.

`NLLLoss`, `KLDivLoss` and `CTCLoss` take log-probabilities, and `BCELoss` takes probabilities.
None of them converts its input. NLL on probabilities is negative and barely trains; on raw scores
it falls without bound. BCE raises as soon as a score leaves the range from 0 to 1.

Reported:

    scores = nn.Linear(4, 3)(torch.randn(8, 4))
    loss = F.nll_loss(F.softmax(scores, dim=1), torch.randint(3, (8,)))

Instead:

    scores = nn.Linear(4, 3)(torch.randn(8, 4))
    loss = F.nll_loss(F.log_softmax(scores, dim=1), torch.randint(3, (8,)))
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
from tensorwise_rules.queries import activations
from tensorwise_rules.queries.operands import (
    expression_of,
    note,
    operation_name,
    quoted,
    step_place,
    values_given,
)

RAW = activations.AFFINE | {"relu"}
KINDS = {
    **dict.fromkeys(activations.PROBABILITIES, "probabilities"),
    **dict.fromkeys(RAW, "raw scores"),
    **dict.fromkeys(("log_softmax", "logsigmoid"), "log-probabilities"),
    "tanh": "values from -1 to 1",
}
NEEDS = {
    **dict.fromkeys(("nll_loss", "kl_div", "ctc_loss"), "log-probabilities"),
    "binary_cross_entropy": "probabilities",
}
LOGITS_LOSSES = {
    "nll_loss": ("cross_entropy", "CrossEntropyLoss"),
    "binary_cross_entropy": ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss"),
}


@rule(
    "training/wrong-scores",
    Severity.WARNING,
    watch=" ".join(NEEDS),
    consults=f"logsumexp add {activations.NEED_PROBABILITIES}",
)
def check(loss: Applied, facts: Facts) -> Iterator[Complaint]:
    scores = activations.operand_of(loss, "log_probs" if loss.name == "ctc_loss" else "input")
    step = activations.producer(scores)
    if scores is None or step is None or KINDS.get(step.op) in (None, NEEDS[loss.name]):
        return
    if _only_picks(loss, facts) or _is_normalised_by_hand(scores, facts):
        return
    if step.op in activations.AFFINE and not _is_learned(step):
        return
    if step.op == "relu" and loss.name == "binary_cross_entropy":
        return  # its input may be known to stay below 1
    site = loss.where.site
    given = quoted(expression_of(site, scores), "its input")
    yield Complaint(
        f"{operation_name(loss.where)} takes {NEEDS[loss.name]}, but {given} holds "
        f"{KINDS[step.op]}, from `{step.op}`",
        note(step_place(step), f"the {KINDS[step.op]} are made here"),
        list(_fixes(loss, scores, step, facts)),
        step.assumptions | scores.assumptions,
    )


def _is_normalised_by_hand(scores: Tensor, facts: Facts) -> bool:
    return any(total.operands.get("input") is scores for total in facts.named(Applied, "logsumexp"))


def _is_learned(step: Tensor) -> bool:
    """A fixed kernel, such as a blur, may well keep probabilities in their range."""
    if step.layer is None or step.layer.cls.site is not None:
        return False
    is_frozen = getattr(step.layer.vars.get("weight"), "requires_grad", None) is False
    source = activations.producer(step.inputs[0]) if is_frozen else None
    return source is None or source.op not in activations.PROBABILITIES


def _only_picks(loss: Applied, facts: Facts) -> bool:
    """Unreduced, negated or as `1 + nll_loss(...)`, it is a way to pick each sample's entry."""
    if isinstance(loss.where.site.parent, ast.UnaryOp) or _is_added_to_one(loss, facts):
        return loss.name == "nll_loss"
    reduced = loss.operands.get("reduction", "mean") in ("mean", "sum")
    reduced &= loss.operands.get("reduce") is None
    return loss.name == "nll_loss" and not reduced


def _is_added_to_one(loss: Applied, facts: Facts) -> bool:
    """Or to a multiple of it, as in `2 + 2 * nll_loss(...)`."""
    for total in facts.named(Applied, "add"):
        terms = values_given(total.where.site)
        for term in (it for it in terms if isinstance(it, Tensor)):
            factors = values_given(term.site) if term.op == "mul" else (term, 1)
            if any(it is loss.result for it in factors):
                if any(isinstance(it, (int, float)) and it in terms for it in factors):
                    return True
    return False


def _is_shared(loss: Applied, facts: Facts) -> bool:
    """Whether its layer is also given something other than raw scores."""
    uses = (it for it in facts.named(Applied, loss.name) if it.where.layer is loss.where.layer)
    steps = (activations.producer(activations.operand_of(it, "input")) for it in uses)
    return loss.where.layer is not None and any(it and it.op not in RAW for it in steps)


def _fixes(loss: Applied, scores: Tensor, step: Tensor, facts: Facts) -> Iterator[Fix]:
    given = expression_of(loss.where.site, scores)
    if step.op == "softmax" and activations.is_needed_elsewhere(step, facts):
        yield from edits.suffix_fixes("Take the logarithm: `{}`", given, ".clamp_min(1e-12).log()")
    elif step.op == "softmax":
        yield Fix("Use `log_softmax`", activations.as_logarithm(step))
    elif step.op in RAW and loss.name == "binary_cross_entropy" and _is_shared(loss, facts):
        yield from edits.suffix_fixes("Make probabilities: `{}`", given, ".sigmoid()")
    elif step.op in RAW and loss.name in LOGITS_LOSSES:
        function, layer = LOGITS_LOSSES[loss.name]
        name = layer if loss.where.layer else function
        yield Fix(f"Use `{name}`", activations.other_loss(loss.where, function, layer))
    elif step.op in RAW and given:
        yield Fix("Apply `log_softmax`", edits.append(given, ".log_softmax(-1)"))
    elif KINDS[step.op] == "log-probabilities" and given:
        yield Fix("Undo the logarithm", edits.append(given, ".exp()"))


@rule("training/wrong-scores", Severity.WARNING, watch="kl_div")
def check_target(loss: Applied) -> Iterator[Complaint]:
    step = activations.producer(loss.operands.get("target"))
    is_expected = loss.operands.get("log_target", False) is not False
    if step is None or step.op != "log_softmax" or is_expected:
        return
    where = loss.where
    call = where.layer.site if where.layer else where.site
    yield Complaint(
        f"{operation_name(where)} takes probabilities as its target, but gets log-probabilities",
        note(step_place(step), "the log-probabilities are made here"),
        edits.keyword_fixes("Set `{}`", call, "log_target", "True"),
    )
