"""A row's sum or mean is applied to a column, because the reduction dropped its axis.

Without `keepdim=True`, one number per row is a plain vector, and a vector lines up with the last
axis. That raises for most shapes. When two sizes happen to be equal, it runs and is wrong.

Reported:

    weights = torch.rand(6, 6)
    shares = weights / weights.sum(dim=1)

Instead:

    weights = torch.rand(6, 6)
    shares = weights / weights.sum(dim=1, keepdim=True)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.broadcast._stretching import pair_of
from tensorwise_rules.edits.keepdim import keepdim_fixes, reduction_behind
from tensorwise_rules.queries.axes import SWAPS, dropped_axes, is_one, same_shape
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.uses import uses
from tensorwise_rules.queries.words import appended, name_of, shapes, subject

MAX_DISTANCE = 4


def _recent_steps(tensor: Tensor) -> set[int]:
    """The tensor and those that it is a plain elementwise function of."""
    found = set()
    for _, step in zip(range(MAX_DISTANCE), history(tensor), strict=False):
        found.add(step.born)
        sources = {source.born for source in step.inputs if source.shape}
        if step.op in SWAPS or step.op == "permute" or len(sources) != 1:
            break
        if step.inputs[0].shape != tensor.shape:
            break
    return found


def _is_also_applied_to_rows(fact: Applied, reduction: Tensor, facts: Facts) -> bool:
    """`a / d / d[:, None]` scales a symmetric matrix on both sides."""
    later = (others for use, _, others in uses(fact, facts) if use.name == fact.name)
    columns = (it for others in later for it in others if it.last_dim == 1)
    steps = (step for column in columns for step in history(column) if step.op == reduction.op)
    return any(step.inputs[0] is reduction.inputs[0] for step in steps)


@rule("broadcast/missing-keepdim", Severity.WARNING, watch="sub subtract div divide")
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    pair = pair_of(fact)
    if pair is None or pair[0].rank == pair[1].rank or pair[0] is not fact.operands["input"]:
        return
    whole, part = pair
    reduction = reduction_behind(part)
    if reduction is None or not same_shape(reduction.inputs[0].shape or (), whole.dims):
        return
    dropped = dropped_axes(reduction) or []
    kept = [axis for axis in range(whole.rank) if axis not in dropped]
    offset = whole.rank - part.rank
    slipped = [
        (a, i + offset) for i, a in enumerate(kept) if a != i + offset and not is_one(whole.dims[a])
    ]
    if not slipped or _recent_steps(whole).isdisjoint(_recent_steps(reduction.inputs[0])):
        return
    if any(is_one(whole.dims[axis]) for _, axis in slipped):
        return  # both stretch, which is `broadcast/all-pairs`
    where, (meant, met) = fact.where, slipped[0]
    if _is_also_applied_to_rows(fact, reduction, facts):
        return
    suffix = f".unsqueeze({dropped[0]})" if len(dropped) == 1 else None
    yield Complaint(
        f"{name_of(where, part, f'the `{reduction.op}`')} has one value for each position on axis "
        f"{meant} of {subject(where, whole)}, but lines up with axis {met}, which "
        f"happens to have {whole.dims[met]} too: {shapes(whole, part)}",
        note(reduction.site, f"axis {', '.join(map(str, dropped))} is dropped here"),
        keepdim_fixes(reduction, where.site) + appended(where, part, suffix, "Put the axis back"),
        whole.assumptions | assumptions_of(whole.shape),
    )
