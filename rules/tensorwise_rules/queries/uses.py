"""What the program goes on to do with a tensor, which shows what it was meant to be."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries.axes import SWAPS
from tensorwise_rules.queries.bindings import is_read_later

SCORES = "sklearn.metrics torchmetrics evaluate .argmax"
LOOKAHEAD = 400  # ops; a use that comes later is not seen
MAX_DISTANCE = 16


def _continues(tensor: Tensor, start: Tensor, known: dict[Tensor, bool], depth: int = 0) -> bool:
    """Whether `tensor` was computed from `start` by steps that keep its shape."""
    if tensor.born == start.born:
        return True
    if tensor.born < start.born or depth > MAX_DISTANCE or tensor.op in SWAPS:
        return False
    if tensor not in known:
        alike = len(tensor.shape or ()) == len(start.shape or ())
        sources = tensor.inputs if alike and tensor.op not in ("linear", "matmul") else ()
        known[tensor] = any(_continues(source, start, known, depth + 1) for source in sources)
    return known[tensor]


def tensors_of(fact: Applied) -> list[Tensor]:
    given = (member for value in fact.operands.values() for member in (value, *members_of(value)))
    return [value for value in given if isinstance(value, Tensor) and not value.is_scalar]


def is_only_use(labels: Site, facts: Facts) -> bool:
    """Whether labels may be renumbered here alone: no score is computed from the old numbers."""
    is_compared = any(len(tensors_of(it)) > 1 for it in facts.named(Applied, "eq", "ne"))
    return not (is_read_later(labels) or is_compared or facts.uses(SCORES))


def uses(fact: Applied, facts: Facts) -> Iterator[tuple[Applied, Tensor, list[Tensor]]]:
    """Each later op on the result or what follows from it elementwise, with its other tensors.

    Only the ops that some rule watches are seen, so a rule watches those that it asks about.
    """
    result = next(iter(members_of(fact.result)), fact.result)  # of `max`, the values
    if not isinstance(result, Tensor):
        return
    known: dict[Tensor, bool] = {}
    later = (other for other in facts.of(Applied) if other.where.time > fact.where.time)
    for other in islice(later, LOOKAHEAD):
        given = tensors_of(other)
        followed = [tensor for tensor in given if _continues(tensor, result, known)]
        if followed:
            yield other, followed[0], [tensor for tensor in given if tensor not in followed]
