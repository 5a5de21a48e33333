"""What can be said of a size that may be symbolic. A symbolic axis is taken not to be empty."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tensorwise.model.facts.dtypes import FloatForInteger
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import (
    Dim,
    Poly,
    are_comparable,
    as_dim,
    assumed,
    assumptions_of,
    constant,
    lower_bound,
    on_full_batch,
    on_last_batch,
    show_as,
    shown_as,
    symbol,
)
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import Unknown, Value


def whole(value: Value) -> Dim:
    if kind_of(value) is float:
        raise FloatForInteger(value)
    return as_dim(value)


def some_size() -> Poly:
    """A size that depends on the data, or on what is not known."""
    return symbol(minimum=0)


def sizes_of(values: tuple[Value, ...]) -> Shape | None:
    """`f(2, 3)` and `f((2, 3))` alike. None if even their number is unknown."""
    if len(values) == 1:
        items = items_of(values[0])
        if isinstance(items, tuple):
            values = items
        elif not _is_number(values[0]):
            return None
    return tuple(map(whole, values))


def _is_number(value: Value) -> bool:
    if isinstance(value, Unknown) and value.is_number:
        return True
    return kind_of(value) in (int, float) or (isinstance(value, Tensor) and value.shape == ())


def at_least(size: Dim) -> int:
    """The least that a size can be, on a full batch."""
    if isinstance(size, int):
        return size
    if (full := on_full_batch(size)) is not None:
        return full
    return max(_smallest(size), 1)


def _smallest(size: Poly) -> int:
    """On any batch. `4 * n` is at least 4, since it is not empty; `n + 1` may well be 1."""
    least = lower_bound(size) or 0
    return max(least, *size.terms.values()) if len(size.terms) == 1 else max(least, 1)


def is_one(size: Dim) -> bool | None:
    """None when it depends on the symbols or on the batch."""
    if isinstance(size, int):
        return size == 1
    full, last = on_full_batch(size), on_last_batch(size)
    if full is not None and last is not None:
        return full == 1 if (full == 1) == (last == 1) else None
    return False if _smallest(size) > 1 else None


def exceeds(size: Dim, limit: Dim) -> bool:
    """Provably greater, at least on a full batch."""
    return (on_full_batch(size - limit) or 0) > 0 and are_comparable(size, limit)


def computed(function: Callable[..., int], *sizes: Dim) -> Dim:
    """Applies integer arithmetic that polynomials cannot express, to each kind of batch."""
    if all(isinstance(size, int) for size in sizes):
        return _carried(function(*sizes), sizes)
    fulls, lasts = list(map(on_full_batch, sizes)), list(map(on_last_batch, sizes))
    full = None if None in fulls else _carried(function(*fulls), sizes)
    last = None if None in lasts else function(*lasts)
    if full is not None and last is not None:
        if full == last:
            return full
        for size, *known in zip(sizes, fulls, lasts, strict=True):
            if known == [full, last]:
                return size
    result = some_size()
    result.symbols[0].full, result.symbols[0].last = full, last
    return result


def _carried(number: int, sources: Shape) -> int:
    """What is computed from a flag's default holds only with that default."""
    assumptions = assumptions_of(*sources)
    return assumed(number, assumptions) if assumptions else number


def settled(size: Dim) -> Dim:
    """The number itself, if it is the same on every batch."""
    number = constant(size)
    return size if number is None else number


def slice_extent(size: Dim, start: Dim | None, stop: Dim | None, step: Dim = 1) -> Dim:
    """How many of `size` positions a slice with a positive step picks."""
    if step == 1 and (start is None or start == 0) and (stop is None or stop == size):
        return size
    if step == 1 and not start and isinstance(size, int) and isinstance(stop, Poly):
        if (lower_bound(stop) or 0) >= size:
            return size
    first: Dim = 0 if start is None else start
    last: Dim = size if stop is None else stop
    if step == 1:
        begin, end = _position(first, size), _position(last, size)
        if begin is not None and end is not None:
            if begin == 0 or end == size or _fits(begin, end, size):
                return end if begin == 0 else end - begin
        width = last - first if first != 0 else last
        if stop is not None and _is_taken_to_fit(size, first, width):
            return width
        if isinstance(first, Poly) and isinstance(width, int):
            return _window(size, width)
    if stop is None and isinstance(size, Poly) and on_full_batch(size) is None:
        if isinstance(first, int) and isinstance(step, int) and 0 <= first < step:
            return (size + step - 1 - first) // step
    extent = computed(lambda n, *bounds: len(range(n)[slice(*bounds)]), size, first, last, step)
    least = lower_bound(first) if step == 1 and stop is None else None
    if least is not None and least >= 0 and isinstance(extent, Poly):
        if extent.symbol and on_full_batch(extent) is None:
            extent.symbol.label = shown_as(size) - first  # for hints, which take it not to be empty
    elif step == 1 and stop is None and isinstance(first, Poly) and isinstance(extent, Poly):
        if extent.symbol and all(factor < 0 for factor in _factors(first)):
            show_as(extent, -first)
    elif step == 1 and first == 0 and isinstance(stop, Poly) and _is_rounded_from(size, stop):
        show_as(extent, stop)
    return extent


def _is_rounded_from(size: Dim, stop: Poly) -> bool:
    """As `(n + 63) // 64 * 64` is from `n`."""
    formulas = (part.formula for part in size.symbols) if isinstance(size, Poly) else ()
    return any(
        it and it[0] == "//" and size == (it[1] // it[2]) * it[2] and it[1] - stop == it[2] - 1
        for it in formulas
    )


def _is_taken_to_fit(size: Dim, start: Dim, width: Dim) -> bool:
    """A window at a drawn position, or as many rows of a table as another tensor has steps."""
    if any(factor < 0 for dim in (start, width) for factor in _factors(dim)) or exceeds(
        width, size
    ):
        return False
    if isinstance(start, Poly) and any(part.is_offset for part in start.symbols):
        if isinstance(width, int) and isinstance(size, int):
            return not _may_overrun(size, start, width)
        return isinstance(width, int) or not any(part.is_offset for part in width.symbols)
    if isinstance(width, int) or on_full_batch(width) is not None:
        return False
    is_table = isinstance(size, int) or all(part.loose for part in size.symbols)
    return is_table and any(part.minimum is not None for part in width.symbols)


def _may_overrun(size: int, start: Poly, width: int) -> bool:
    if start.symbol and isinstance(start.symbol.maximum, int):
        return start.symbol.maximum + width > size
    return list(start.terms.values()) == [width] and size % width != 0


def _factors(size: Dim) -> Iterable[int]:
    return size.terms.values() if isinstance(size, Poly) else (size,)


def _window(size: Dim, width: int) -> Dim:
    """`x[i : i + n]` is a batch of `n`, but for the last, which the end may cut short."""
    if width == 1:
        return 1
    result = some_size()
    if 1 < width <= at_least(size):
        result.symbols[0].full = width
    return result


def _position(bound: Dim, size: Dim) -> Dim | None:
    """Where a slice's bound lies. None if it may be clamped, or may count from either end."""
    if bound == size or bound == 0:
        return bound
    if isinstance(bound, Poly) and bound.symbol and (formula := bound.symbol.formula):
        if formula[:2] == ("//", size) and isinstance(formula[2], int) and formula[2] > 0:
            return bound
    if isinstance(bound, int) and bound < 0:
        bound = size + bound
    return bound if _fits(0, bound, size) and _fits(bound, size, size) else None


def _fits(low: Dim, high: Dim, size: Dim) -> bool:
    """Whether `low <= high` on every batch, given that `size` is that of an axis."""
    gap = high - low
    if isinstance(gap, int):
        return gap >= 0
    full, last = on_full_batch(gap), on_last_batch(gap)
    if full is not None and last is not None:
        return min(full, last) >= 0
    if isinstance(size, Poly) and isinstance(offset := gap - size, int):
        return _smallest(size) + offset >= 0
    least: Dim = gap
    for monomial, factor in gap.terms.items():
        if factor < 0 and len(monomial) == 1 and monomial[0].maximum is not None:
            least = least - Poly({monomial: factor}) + factor * monomial[0].maximum
    bound = lower_bound(least)
    return bound is not None and bound >= 0
