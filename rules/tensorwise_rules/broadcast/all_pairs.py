"""A column meets a vector, so every sample is paired with every other.

`[N, 1]` against `[N]` is not N pairs: both stretch, and the result is `[N, N]`. A mean hides it,
the program runs, and a model trained on such a loss learns to predict the average. The same
happens to `[batch, 1, H, W]` against `[batch, H, W]`.

Reported:

    predicted = nn.Linear(6, 1)(torch.randn(32, 6))
    loss = F.mse_loss(predicted, torch.randn(32))

Instead:

    predicted = nn.Linear(6, 1)(torch.randn(32, 6))
    loss = F.mse_loss(predicted.squeeze(1), torch.randn(32))

If you do want all pairs, say so where the two meet: `a[:, None] - b` is never reported.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.doubt.blame import knows_callers, may_blame
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import origin
from tensorwise.model.values.dims import ANONYMOUS, assumptions_of, on_full_batch
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.common import broadcast
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.broadcast._stretching import (
    ARITHMETIC,
    are_one_source,
    insertion,
    is_grid,
    is_learned,
    pair_of,
    stretched_axis,
)
from tensorwise_rules.edits.keepdim import keepdim_fixes, reduction_behind, with_kept_axes
from tensorwise_rules.queries.axes import (
    REDUCTION_NAMES,
    REDUCTIONS,
    is_one,
    loader_batch,
    operand,
    realigned,
    role,
    same_shape,
    same_size,
    without_ones,
)
from tensorwise_rules.queries.ranks import least_rank
from tensorwise_rules.queries.uses import tensors_of, uses
from tensorwise_rules.queries.words import actor, appended, name_of, shape_note, shape_of

CODE = "broadcast/all-pairs"
LOSSES = frozenset(["mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "kl_div"])
# What a program does with a matrix that it meant to make.
MATRIX_OPS = (
    "matmul mm bmm softmax log_softmax getitem triu tril masked_fill topk sort argmin argmax"
)
_PAIRING = frozenset([*ARITHMETIC.split(), "where", "log_prob"])


@dataclass
class Sequel:
    """What becomes of the stretched result."""

    is_matrix: bool = False
    is_totalled: bool = False
    meets_loss: bool = False
    partners: list[Tensor] = field(default_factory=list)


def _crosses(long: Tensor, short: Tensor) -> bool:
    """The same sizes, set apart by axes of size 1, so that each stretches the other."""
    sizes = without_ones(long.dims)
    if not sizes or not same_shape(sizes, without_ones(short.dims)):
        return False
    return stretched_axis(long, short) is not None


def _may_cross(long: Tensor, short: Tensor) -> bool:
    """A column and a vector whose lengths the source does not state, as those read from a file."""
    if long.dims[1:] != (1,) or short.rank != 1:
        return False
    lengths = (long.dims[0], short.dims[0])
    is_output = role(long, 1) == "feature" or is_learned(short)
    return is_output and all(on_full_batch(length) is None for length in lengths)


def _shifts_batch(long: Tensor, short: Tensor) -> bool:
    """`[batch, 1, ...]` and `[batch, ...]`, whatever their other sizes are."""
    if long.rank != short.rank + 1 or long.dims[1] != 1 or is_one(short.dims[0]):
        return False
    first, second = long.dims[0], short.dims[0]
    is_open = on_full_batch(first) is None or on_full_batch(second) is None
    return same_size(first, second) or (is_open and not is_one(first) and role(short, 0) == "batch")


def _sequel(fact: Applied, facts: Facts) -> Sequel:
    found = Sequel()
    for use, followed, others in uses(fact, facts):
        shaped = [other for other in others if other.shape]
        if use.name in ("min", "max") and len(tensors_of(use)) == 2:
            continue  # of two tensors, it is elementwise
        if use.name in REDUCTIONS:
            is_total = isinstance(use.result, Tensor) and use.result.shape == ()
            found.is_totalled |= is_total
            found.is_matrix |= not is_total and followed.rank == 2
        elif use.name in LOSSES or use.name in _PAIRING:
            is_full = any(same_shape(other.dims, followed.dims) for other in shaped)
            found.is_matrix |= is_full and not any(map(_is_crossed, shaped))
            found.meets_loss |= use.name in LOSSES and not is_full
            found.partners += shaped
        elif use.name in MATRIX_OPS.split():
            found.is_matrix = True
    return found


def _is_crossed(tensor: Tensor) -> bool:
    """Whether a second slip of the same kind gave it its shape."""
    sources = [source for source in origin(tensor, "shape").inputs if source.shape]
    return len(sources) == 2 and _crosses(*sorted(sources, key=lambda source: -source.rank))


def _is_slip(fact: Applied, long: Tensor, short: Tensor, sequel: Sequel) -> bool:
    axis = stretched_axis(long, short)
    inserted = insertion(long, axis) if axis is not None else None
    if sequel.is_matrix or are_one_source(long, short):
        return False
    if sequel.meets_loss:
        return True
    site = fact.where.site
    is_prediction_and_target = is_learned(long) != is_learned(short)
    if inserted is not None and inserted.site is not None:
        if inserted.site.statement.node is site.statement.node:
            return False
        if inserted.site.scope is site.scope and not is_prediction_and_target:
            return False
    if (is_grid(long) or is_grid(short)) and not (is_prediction_and_target and sequel.is_totalled):
        return False
    if long.is_parameter or short.is_parameter:
        return False
    is_output = axis is not None and role(long, axis) in ("feature", "channel")
    return sequel.is_totalled or is_output or loader_batch(long.dims[0]) is not None


@rule(CODE, Severity.WARNING, watch=" ".join(_PAIRING), consults=f"{REDUCTION_NAMES} {MATRIX_OPS}")
def check_arithmetic(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    pair = pair_of(fact)
    if pair is None or pair[0].rank == pair[1].rank:
        return
    if fact.name == "log_prob" and (fact.operands["count"] or any(map(is_grid, pair))):
        return  # the last axes make up one event, or every outcome is scored
    is_sure = _crosses(*pair)
    if not is_sure and not (knows_callers(fact.where) and _may_cross(*pair)):
        return
    sequel = _sequel(fact, facts)
    if not is_sure and not (sequel.is_totalled and is_learned(pair[0]) != is_learned(pair[1])):
        return
    if isinstance(fact.result, Tensor) and _is_slip(fact, *pair, sequel):
        yield _complaint(fact, *pair, sequel.partners)


@rule(CODE, Severity.WARNING, watch=" ".join(LOSSES))
def check_loss(fact: Applied) -> Iterator[Complaint]:
    pair = pair_of(fact)
    if pair is None:
        yield from _of_unknown_rank(fact)
    elif _crosses(*pair) or _crosses(*pair[::-1]) or _may_cross(*pair) or _shifts_batch(*pair):
        is_unreduced = isinstance(fact.result, Tensor) and fact.result.shape != ()
        axis = stretched_axis(*pair)
        inserted = insertion(pair[0], axis) if axis is not None else None
        if not (is_unreduced and inserted is not None):
            yield _complaint(fact, *pair, [])


def _of_unknown_rank(fact: Applied) -> Iterator[Complaint]:
    sides = [fact.operands["input"], fact.operands["target"]]
    for long, short in (sides, sides[::-1]):
        if not isinstance(long, Tensor) or not isinstance(short, Tensor):
            return
        if long.shape is None and len(short.shape or ()) == 1 and not is_one(short.dims[0]):
            if _is_column(long, short, fact) and may_blame(long, short):
                yield _complaint(fact, long, short, [])


def _is_column(long: Tensor, short: Tensor, fact: Applied) -> bool:
    """Whatever they are given, a Linear with one output and `unsqueeze(1)` leave an axis of 1."""
    if long.trailing == 1 and loader_batch(short.dims[0]):
        return True
    if not knows_callers(fact.where) or getattr(fact.result, "shape", None) != ():
        return False
    return long.op == "unsqueeze" and operand(long, "dim") in (1, -1) and least_rank(long) > 1


def _complaint(fact: Applied, long: Tensor, short: Tensor, partners: list[Tensor]) -> Complaint:
    where = fact.where
    shape = broadcast(None, long, short).shape or (*short.dims, *short.dims)
    sizes = f"{shape_of(long)} and {shape_of(short)} both stretch to {spell_shape(shape)}"
    if all(list(map(str, it.shape or ())).count(ANONYMOUS) == 1 for it in (long, short)):
        sizes = f"with N samples, {sizes.replace(ANONYMOUS, 'N')}"
    return Complaint(
        f"{actor(where)} pairs every sample of {name_of(where, long, 'one tensor')} with every "
        f"sample of {name_of(where, short, 'the other')}: {sizes}",
        shape_note(long) + shape_note(short),
        _fixes(fact, long, short, partners),
        long.assumptions | short.assumptions | assumptions_of(long.shape, short.shape),
    )


def _fixes(fact: Applied, long: Tensor, short: Tensor, partners: list[Tensor]) -> list[Fix]:
    where = fact.where
    if long.shape is None:
        return appended(where, long, ".squeeze(-1)", "Drop the axis of size 1")
    drop, add = realigned(long.dims, short.dims), realigned(short.dims, long.dims)
    if _may_cross(long, short) or (drop is None and _shifts_batch(long, short)):
        drop, add = ".squeeze(1)", ".unsqueeze(1)"
    elif long.rank == short.rank == 2:
        add = ".T"
    dropping = appended(where, long, drop, "Drop the axis of size 1")
    adding = appended(where, short, add, "Match the other shape")
    reduction = reduction_behind(short)
    if reduction is not None and same_shape(with_kept_axes(reduction), long.dims):
        adding = keepdim_fixes(reduction, where.site) + adding
    # The result has to fit whatever it meets next.
    shapes = (short.dims, long.dims)
    met = next((s for t in partners for s in shapes if same_shape(t.dims, s)), None)
    drops = met is short.dims if met is not None else long.rank == 2
    return dropping + adding if drops else adding + dropping
