"""`view` or `reshape` is used to reorder axes, which scrambles the data.

Both keep the elements in their order and only cut them up differently. The result has the shape
that you asked for, but its rows mix samples, or its channels mix pixels. To move an axis, use
`permute` or `transpose`.

Reported:

    _, state = nn.GRU(4, 9, bidirectional=True)(torch.randn(7, 20, 4))
    summary = state.view(20, 18)

Instead:

    _, state = nn.GRU(4, 9, bidirectional=True)(torch.randn(7, 20, 4))
    summary = state.transpose(0, 1).reshape(20, 18)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.calls import Applied, Called
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import ShapeFault
from tensorwise.model.values.dims import (
    ANONYMOUS,
    Dim,
    Poly,
    Traced,
    assumptions_of,
    constant,
    equal,
    exact_quotient,
    on_full_batch,
    product,
)
from tensorwise.model.values.forms import Form, Formed
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.ops.reshaping import resolve
from tensorwise.ops.sizes import sizes_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.broadcast._stretching import is_learned
from tensorwise_rules.queries.axes import RESHAPES, is_one, moving, reordering, role
from tensorwise_rules.queries.operands import expression_of, quoted, written_for
from tensorwise_rules.queries.sequences import SEQUENCE_LAYERS
from tensorwise_rules.queries.uses import uses
from tensorwise_rules.queries.words import name_of, shape_note, shape_of
from tensorwise_rules.shape._causes import requested_shape
from tensorwise_rules.shape._flattening import size_arguments, written_sizes

CODE = "axis/scrambled-reshape"
ATTENTION = "scaled_dot_product_attention"
READERS = frozenset(["conv1d", "conv2d", "conv3d", ATTENTION, *SEQUENCE_LAYERS])
NOUNS = {"batch": "the batch", "time": "time", "channel": "the channels", "feature": "the features"}
LOSSES = ("cross_entropy", "nll_loss")
COLOURS = (3, 4)


def _permutation(old: Shape, new: Shape) -> list[int] | None:
    """The order of the old axes in the new shape, if it has the same sizes in another order."""
    if len(old) != len(new):
        return None
    order: list[int] = []
    for place, size in enumerate(new):
        free = [axis for axis in range(len(old)) if axis not in order and equal(old[axis], size)]
        if not free:
            return None
        order.append(place if place in free and size == 1 else free[0])
    moved = [axis for axis in order if not is_one(old[axis])]
    return order if moved != sorted(moved) else None


def _is_that_axis(written: Dim, size: Dim) -> bool:
    """The same number by descent, and not by chance."""
    if isinstance(written, Poly) or isinstance(size, Poly):
        return written == size
    sites = [number.site for number in (written, size) if isinstance(number, Traced)]
    return written == size and len(sites) == 2 and sites[0] is sites[1] is not None


def _regroups(order: list[int], written: Shape) -> bool:
    """`view(batch * groups, heads // groups, ...)`, whose sizes are the old ones by chance."""
    sizes = (size for place, size in enumerate(written) if order[place] != place)
    sites = [size.site if isinstance(size, Traced) else None for size in sizes]
    operators = {type(getattr(site and site.node, "op", None)) for site in sites}
    return operators == {ast.Mult, ast.FloorDiv}


def _skews(fact: Applied, source: Tensor, facts: Facts) -> bool:
    """Pad, cut anew and slice: that shifts each row by its number, for relative positions."""
    has_zeros = source.op == "cat" and any("zeros" in part.op for part in source.inputs)
    is_padded = has_zeros or source.op == "pad"
    return is_padded and any(use.name == "getitem" for use, *_ in uses(fact, facts))


def _displaced(source: Tensor, new: Shape, written: Shape) -> tuple[int, int] | None:
    """An axis that keeps its size, but not the number of elements that come before it."""
    old = source.dims
    for axis, size in enumerate(old):
        if old[: axis + 1] == new[: axis + 1] or is_one(size):
            continue
        places = [place for place, other in enumerate(new) if equal(other, size)]
        if not places:
            continue
        place, before = places[0], product(old[:axis])
        if any(equal(product(new[:p]), before) for p in places):
            continue
        is_batch = place == 0 and role(source, axis) == "batch"
        # [batch, heads, steps, width] as [batch, steps, heads * width]
        is_steps = source.op == ATTENTION and (len(old), axis, len(new), place) == (4, 2, 3, 1)
        if not is_batch and not is_steps and not _is_that_axis(written[place], size):
            continue
        if any(equal(other, size) for other in (*old[:axis], *old[axis + 1 :])):
            continue
        after = product(new[:place])
        ratio = exact_quotient(before, after) or exact_quotient(after, before)
        if ratio is not None and (on_full_batch(ratio) or 0) > 1:
            return axis, place
    return None


def _classes_cut_into_rows(
    fact: Applied, maps: Tensor, new: Shape, facts: Facts
) -> tuple[int, int] | None:
    """`view(-1, classes)` of a convolution's scores, for a loss that wants one row per pixel."""
    if len(new) != 2 or maps.rank < 3 or not equal(new[1], maps.dims[1]) or is_one(new[1]):
        return None
    if (on_full_batch(product(maps.dims[2:])) or 2) == 1 or role(maps, 1) != "channel":
        return None
    return (1, 1) if any(use.name in LOSSES for use, *_ in uses(fact, facts)) else None


def _has_meaning(fact: Applied, source: Tensor, facts: Facts) -> bool:
    """Whether the axes stand for something, so that their order matters."""
    if any(role(source, axis) for axis in range(source.rank)):
        return True
    if source.op == ATTENTION:
        return True
    if source.op in RESHAPES:
        return any(use.name == ATTENTION for use, *_ in uses(fact, facts))
    if _is_image(source.dims) or (source.rank > 2 and is_learned(source)):
        return True
    return any(use.name in READERS for use, *_ in uses(fact, facts))


def _is_image(shape: Shape) -> bool:
    """Colour pictures, with the channels first or last."""
    if len(shape) not in (3, 4):
        return False
    first, middle, last = (constant(size) or 0 for size in shape[-3:])
    return middle > 8 and min(first, last) in COLOURS and max(first, last) > 8


@rule(
    CODE, Severity.WARNING, watch="view reshape", consults=" ".join([*READERS, *LOSSES, "getitem"])
)
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    source, result, site = fact.operands.get("input"), fact.result, fact.where.site
    if not isinstance(source, Tensor) or not isinstance(result, Tensor):
        return
    if len(source.shape or ()) < 2 or len(result.shape or ()) < 2 or not facts.may_blame(source):
        return
    old, new, written = source.dims, result.dims, requested_shape(result)
    if len(written) != len(new):
        return
    order = _permutation(old, new)
    if order is not None and (_regroups(order, written) or _skews(fact, source, facts)):
        return
    if order is not None and not facts.may_blame(*old):
        order = None  # an argument with no call site may always be 1
    moved = _displaced(source, new, written) if order is None else None
    if order is not None:
        place = max(range(len(order)), key=lambda p: (not is_one(new[p]), abs(order[p] - p)))
        moved = order[place], place
    moved = moved or _classes_cut_into_rows(fact, source, new, facts)
    if not (moved and equal(source.numel, result.numel) and _has_meaning(fact, source, facts)):
        return
    axis, place = moved
    goal = "the end" if place == len(new) - 1 else place
    move = "past the other axes" if axis == place else f"from position {axis} to {goal}"
    unnamed = "an axis" if str(old[axis]) == ANONYMOUS else f"the axis of size {old[axis]}"
    noun = NOUNS.get(role(source, axis) or "", unnamed)
    yield Complaint(
        f"`{fact.name}` does not move {noun} {move}: it cuts the "
        f"elements of {name_of(fact.where, source)}, of shape {shape_of(source)}, into "
        f"{spell_shape(new)} in their old order, which scrambles them",
        shape_note(source),
        _permuting(site, source, order) if order else _moving(site, source, new, axis, place),
        source.assumptions | assumptions_of(old, written),
    )


def _permuting(site: Site, source: Tensor, order: list[int]) -> list[Fix]:
    given, suffix = expression_of(site, source), reordering(order)
    if given is None:
        return []
    # What follows may rely on the contiguous result that it had.
    change = edits.replace(site, f"{edits.grouped(given)}{suffix}.contiguous()")
    return [Fix(f"Move the axes: `{suffix}`", (change,))]


def _moving(site: Site, source: Tensor, new: Shape, axis: int, place: int) -> list[Fix]:
    given, old = expression_of(site, source), source.dims
    if given is None or not isinstance(site.node, ast.Call):
        return []
    others = (*old[:axis], *old[axis + 1 :])
    for position in range(len(old)):
        if equal(product(others[:position]), product(new[:place])):
            suffix = moving(len(old), axis, position)
            changes = edits.append(given, suffix)
            if getattr(site.node.func, "value", None) is given.node:
                changes = (edits.rename_method(site, f"{suffix[1:]}.reshape"),)
            return [Fix(f"Move the axis first: `{suffix}`", changes)]
    span, sizes = size_arguments(site, source), [size.text for size in written_sizes(site, given)]
    others = (*new[:place], *new[place + 1 :])
    for position in range(len(new) if span and len(sizes) == len(new) else 0):
        if span and equal(product(others[:position]), product(old[:axis])):
            sizes.insert(position, sizes.pop(place))
            suffix = moving(len(new), position, place)
            changes = (Edit(span, ", ".join(sizes)), edits.after(site, f"{suffix}.contiguous()"))
            return [Fix(f"Split first, then move the axis: `{suffix}`", changes)]
    return []


@rule(CODE, Severity.WARNING, watch="reshape numpy.reshape")
def check_array(fact: Called) -> Iterator[Complaint]:
    """Pictures are often given their axes while they are still NumPy arrays."""
    source, site = fact.args[0] if fact.args else None, fact.where.site
    array = source.as_tensor() if isinstance(source, Formed) and source.form is Form.ARRAY else None
    if array is None or array.shape is None or not _is_image(array.shape):
        return
    requested = None if fact.kwargs else sizes_of(fact.args[1:])
    try:
        new = resolve(array, array.shape, requested) if requested else ()
    except ShapeFault:
        return
    order = _permutation(array.shape, new)
    if order is None or not _is_image(new) or equal(new[-1], array.shape[-1]):
        return
    given = written_for(site, source)
    suffix = f".transpose({', '.join(map(str, order))})"
    changes = (edits.replace(site, f"{edits.grouped(given)}{suffix}.copy()"),) if given else ()
    yield Complaint(
        f"`reshape` does not move the colour channels: it cuts the elements of "
        f"{quoted(given, 'the array')}, {spell_shape(array.shape)}, into {spell_shape(new)} in "
        "their old order, which scrambles them",
        fixes=[Fix(f"Move the axes: `{suffix}`", changes)],
    )
