"""Gradients are clipped before they are computed, or after they are applied.

Clipping belongs between `backward()` and `step()`. Lightning runs `backward()` after
`training_step` has returned, so there it takes `Trainer(gradient_clip_val=...)`.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        model(batch).square().mean().backward()
        optimizer.step()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Between
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import GradientsClipped, Stepped, Zeroed
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.training import _gradients as gradients


@rule("training/idle-clipping", Severity.WARNING, absence=True)
def check(clip: GradientsClipped, facts: Facts) -> Iterator[Complaint]:
    site, loop = clip.where.site, clip.where.loop
    if clip.is_before_backward:
        yield Complaint(
            "Lightning runs `backward()` only after `training_step`, so this does not clip the "
            "batch's gradients: give the Trainer `gradient_clip_val`"
        )
    elif loop and clip.parameters and not facts.memo(gradients.works_with_grad):
        alike = list(facts.at(GradientsClipped, site))
        if clip is alike[0] and all(_is_idle(it, facts) for it in alike[1:] or alike):
            yield Complaint(
                "this clips nothing that is applied: put it between `backward()` and `step()`"
            )


def _is_idle(clip: GradientsClipped, facts: Facts) -> bool:
    where, own = clip.where, set(clip.parameters)
    uses: list[Zeroed | Stepped] = [*facts.of(Zeroed), *facts.of(Stepped)]
    events = [it for it in uses if own.issubset(it.parameters)]
    passes = facts.memo(timeline.backward_passes)
    for needed in (passes, [it for it in events if isinstance(it, Stepped)]):
        if not where.loop or not timeline.inside(where.loop, needed):
            return False
    ordered = sorted((*events, *passes), key=lambda it: it.where.time)
    earlier = timeline.before(where, ordered)
    if not earlier or earlier[-1] in passes:
        return False
    last, following = earlier[-1].where, ordered[len(earlier) :][:1]
    is_applied = any(isinstance(it, Stepped) for it in following)
    return (
        not is_applied
        and timeline.accompanies(last, where)
        and facts.surely_absent("backward", Between(last, where))
    )
