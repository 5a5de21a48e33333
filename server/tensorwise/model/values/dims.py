"""Sizes: integers that remember their origin, and polynomials over named symbols."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.model.values.carriers import AssumedFloat, AssumedText, Carrier
from tensorwise.model.values.heap import tick
from tensorwise.model.values.unknown import Unknown, as_data, first_loss

if TYPE_CHECKING:
    from tensorwise.model.values.contents import Contents
    from tensorwise.syntax.parsed import Site

ANONYMOUS = "?"
MAX_PRODUCT = 2**256  # far more elements than torch allows, and still short to print
MAX_TERMS = 12
MAX_DEGREE = 8
MAX_NAME = 24

Constant = TypeVar("Constant", bound=float | str)


class Traced(int):
    """An integer that knows which expression wrote it."""

    site: Site | None = None
    measured = False  # read from a tensor's shape
    origin: int | None = None  # a memo of `engine.replay`


class Assumed(Traced, Carrier):
    """Holds only under `assumptions`, such as a flag's default. So does what it computes."""


def _carrying(name: str) -> Callable[..., object]:
    plain = getattr(int, name)

    def method(self: Assumed, *others: object) -> object:
        result = plain(self, *others)
        if type(result) is not int:
            return result
        carrier = Assumed(result)
        carrier.assumptions = self.assumptions
        if isinstance(others[0], Carrier):
            carrier.assumptions |= others[0].assumptions
        return carrier

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    setattr(Assumed, f"__{_name}__", _carrying(f"__{_name}__"))
    setattr(Assumed, f"__r{_name}__", _carrying(f"__r{_name}__"))


def assumed(value: Constant, assumptions: Assumptions) -> Constant:
    """A copy that rests on these too."""
    kind = (
        Assumed
        if isinstance(value, int)
        else AssumedText
        if isinstance(value, str)
        else AssumedFloat
    )
    result: Any = kind(value)
    vars(result).update(getattr(value, "__dict__", ()))
    result.assumptions |= assumptions
    return cast(Constant, result)


def traced(number: int, site: Site | None, measured: bool = False) -> Traced:
    result = assumed(number, NO_ASSUMPTIONS) if type(number) is Assumed else Traced(number)
    result.site, result.measured, result.origin = site, measured, None
    return result


def assumptions_of(*values: object) -> Assumptions:
    found = NO_ASSUMPTIONS
    for value in values:
        if isinstance(value, Carrier):
            found |= value.assumptions
        elif isinstance(value, Poly):
            found |= assumptions_of(*(symbol.full for symbol in value.symbols))
        elif isinstance(value, tuple):
            found |= assumptions_of(*value)
    return found


class Symbol:
    """An integer that is not known. Two symbols may well be equal."""

    contents: Contents | None = None  # it is one cell of a data file
    counts_all = False  # a loader's index, which comes to each position of its dataset

    def __init__(self, name: str) -> None:
        self.name = name
        self.serial = tick()
        self.minimum: int | None = None
        self.maximum: Dim | None = None  # of a counter, so that `x[i : i + n]` is known to fit
        self.role: str | None = None  # of the axis that has this size, such as "batch"
        self.full: int | None = None  # a loader's batch size
        self.last: int | None = None  # the size of its last batch
        self.loose = False  # stands for a value from outside the source, which may always be 1
        self.loss: Unknown | None = None
        self.awaits_name = False  # it is one number, and takes the first name that it is bound to
        self.label: Dim | None = None  # how hints spell a nameless one; it is never compared
        self.is_offset = False  # drawn, or asked of a dataset: a window that starts there fits
        self.formula: tuple[str, Dim, Dim] | None = None  # of a quotient, a remainder or a join
        self.site: Site | None = None
        self.derived: dict[tuple[str, Dim, Dim], Poly] = {}


Monomial: TypeAlias = tuple[Symbol, ...]
_by_serial = operator.attrgetter("serial")


class Poly:
    """A sum of products of symbols. Arithmetic gives a plain int when the symbols cancel."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None

    @property
    def symbols(self) -> list[Symbol]:
        return [symbol for monomial in self.terms for symbol in monomial]

    @property
    def symbol(self) -> Symbol | None:
        """The symbol, if this is nothing more."""
        if len(self.terms) == 1:
            ((monomial, factor),) = self.terms.items()
            if factor == 1 and len(monomial) == 1:
                return monomial[0]
        return None

    @property
    def loose(self) -> bool:
        return any(part.loose for part in self.symbols)

    def __eq__(self, other: object) -> bool:
        """The same expression. For the same number, use `equal` and `differs`."""
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __add__(self, other: Dim) -> Dim:
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return _normal(terms)

    __radd__ = __add__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            if other == 1:
                return self
            return _normal({monomial: factor * other for monomial, factor in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for left, left_factor in self.terms.items():
            for right, right_factor in other.terms.items():
                if len(left) + len(right) > MAX_DEGREE:
                    return _successor(ANONYMOUS, self, other)
                monomial = tuple(sorted(left + right, key=_by_serial))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        return _normal(terms)

    __rmul__ = __mul__

    def __floordiv__(self, other: Dim) -> Dim:
        exact = exact_quotient(self, other)
        if exact is not None:
            return exact
        if isinstance(other, int) and other > 0:
            # Taking out the constant's multiples makes (n + 2) // 2 equal n // 2 + 1.
            whole, remainder = divmod(self.terms.get((), 0), other)
            rest = self - whole * other
            exact = exact_quotient(rest - remainder, other)
            return whole + (_quotient(rest, other) if exact is None else exact)
        if isinstance(other, Poly) and other.symbol and (count := self.terms.get((other.symbol,))):
            return count + (self - count * other) // other  # as in (n - k) // k + 1
        return _derived("//", self, other)

    def __rfloordiv__(self, other: int) -> Dim:
        return _derived("//", other, self)

    def __mod__(self, other: Dim) -> Dim:
        return 0 if exact_quotient(self, other) is not None else _derived("%", self, other)

    def __rmod__(self, other: int) -> Dim:
        return _derived("%", other, self)

    def __str__(self) -> str:
        return self.spelled(MAX_NAME)

    def spelled(self, longest: int) -> str:
        if any(symbol.name == ANONYMOUS for symbol in self.symbols):
            return ANONYMOUS
        text = ""
        for monomial, factor in sorted(self.terms.items(), key=lambda t: (t[1] < 0, -len(t[0]))):
            words = [symbol.name for symbol in monomial]
            if abs(factor) != 1 or not words:
                words.insert(0, str(abs(factor)))
            if len(words) > 1:
                words = list(map(_bracketed, words))
            text += ("-" if factor < 0 else "+" if text else "") + "*".join(words)
        return text if len(text) <= longest else ANONYMOUS

    __repr__ = __str__


Dim: TypeAlias = int | Poly


def _bracketed(word: str) -> str:
    return word if set(word).isdisjoint("+-*/%") else f"({word})"


def _terms(dim: Dim) -> dict[Monomial, int]:
    return dim.terms if isinstance(dim, Poly) else {(): dim}


def _normal(terms: dict[Monomial, int]) -> Dim:
    if 0 in terms.values():
        terms = {monomial: factor for monomial, factor in terms.items() if factor}
    if not terms or (len(terms) == 1 and () in terms):
        return terms.get((), 0)
    result = Poly(terms)
    return result if len(terms) <= MAX_TERMS else _successor(ANONYMOUS, result)


def _successor(name: str, *operands: Dim) -> Poly:
    result = Symbol(name)
    parts = [part for dim in operands if isinstance(dim, Poly) for part in dim.symbols]
    result.loose = any(part.loose for part in parts)
    result.loss = first_loss(*(part.loss for part in parts))
    return Poly({(result,): 1})


def _derived(sign: str, left: Dim, right: Dim) -> Poly:
    """One symbol per distinct quotient or remainder, so that equal expressions stay equal."""
    owner = next(dim for dim in (left, right) if isinstance(dim, Poly)).symbols[0]
    key = (sign, left, right)
    if key not in owner.derived:
        owner.derived[key] = _successor(_spell_formula(sign, str(left), str(right)), left, right)
        owner.derived[key].symbols[0].formula = key
    return owner.derived[key]


def _spell_formula(sign: str, left: str, right: str) -> str:
    name = left if (sign, right) == ("//", "1") else _bracketed(left) + sign + _bracketed(right)
    return ANONYMOUS if ANONYMOUS in (left, right) or len(name) > MAX_NAME else name


def _quotient(dividend: Dim, divisor: int) -> Dim:
    """`n // 2 // 2` is `n // 4`."""
    inner = dividend.symbols[0] if isinstance(dividend, Poly) else None
    if inner is not None and inner.formula and inner.formula[0] == "//":
        _, size, step = inner.formula
        extra = dividend - Poly({(inner,): 1})
        if isinstance(extra, int) and isinstance(step, int) and 1 < step < MAX_PRODUCT:
            return (size + extra * step) // (step * divisor)
    return _derived("//", dividend, divisor)


def symbol(name: str = ANONYMOUS, minimum: int | None = None, role: str | None = None) -> Poly:
    """A new unknown integer."""
    fresh = Symbol(name)
    fresh.minimum = minimum
    fresh.role = role
    return Poly({(fresh,): 1})


def shown_as(size: Dim) -> Poly:
    """A new unknown size, which hints spell as this one."""
    shown = symbol(minimum=0)
    shown.symbols[0].label = size
    return shown


def show_as(size: Dim, words: Dim | str) -> None:
    """Gives hints a name for a size that lacks one. Never a number: the use may be conditional."""
    part = size.symbol if isinstance(size, Poly) else None
    if part and part.name == ANONYMOUS and part.label is None and not isinstance(words, int):
        if words != size:
            part.label = symbol(words) if isinstance(words, str) else words


def offset() -> Poly:
    """A position that was chosen so that what is read from there on exists."""
    position = symbol(minimum=0)
    position.symbols[0].is_offset = True
    return position


def batch_size(full: int | None, last: int | None, site: Site | None) -> Poly:
    """A loader's batch axis: `full` on every batch but the last."""
    fresh = Symbol("batch")
    fresh.minimum, fresh.role, fresh.site = 1, "batch", site
    fresh.full, fresh.last = full, last
    return Poly({(fresh,): 1})


class Named(Unknown):
    """One unknown value. It may be no number, but used as a size it is always the same one."""

    is_kept = False  # used as a size, or bound to a name
    is_iterated = False  # so it may be an iterator, which changes as it gives its items
    is_computed = False
    is_scalar = False  # computed in a way that no tuple, list or string allows

    def __init__(
        self, loss: Unknown, name: str, path: str = "", keys: tuple[object, ...] = ()
    ) -> None:
        super().__init__(loss.reason, loss.site)
        self.born = tick()
        self.name = name
        self.path = path or name  # as in `cfg.encoder.dim`
        self.keys = keys or (loss.origin,)  # its origin, then the members that lead to it
        self.members: dict[str | int, Named] = {}
        self.per_axis: dict[int, Poly] = {}  # as a kernel size or a stride, which may be a tuple

    @classmethod
    def computed(cls, loss: Unknown, dim: Poly, is_scalar: bool) -> Named:
        result = cls(loss, ANONYMOUS, keys=(loss.origin, ANONYMOUS))
        result.dim, result.is_scalar, result.is_computed = dim, is_scalar, True
        return result

    @cached_property
    def dim(self) -> Poly:
        self.is_kept = True
        fresh = Symbol(self.name)
        fresh.serial, fresh.loss, fresh.loose = self.born, self, True
        return Poly({(fresh,): 1})

    def copied(self) -> Named:
        """The same number, if it is one; else an object whose members go their own way."""
        result = Named(self, self.name, self.path, self.keys)
        result.dim, result.is_scalar = self.dim, self.is_scalar
        result.is_number = self.is_number
        return result

    def adopt(self, name: str) -> None:
        """`n` says more than `shape[0]`."""
        self.is_kept = True
        if self.name.endswith("]") or self.name == ANONYMOUS:
            self.name = self.path = name


def integer_part(value: Named) -> Dim:
    """`int(2 * ratio)` need not be twice `int(ratio)`."""
    return value.dim if value.dim.symbol else _derived("//", value.dim, 1)


def as_dim(value: object) -> Dim:
    """Any value that the program uses as a size."""
    if isinstance(value, (int, Poly)):
        return value
    if isinstance(value := as_data(value), Named):
        value.is_number = True
        return value.dim
    if isinstance(number := getattr(value, "number", None), int):  # a scalar of NumPy's
        return number
    size = symbol()
    size.symbols[0].loss = first_loss(value)
    size.symbols[0].label = value.label if isinstance(value, Unknown) else None
    return size


def role_of(dim: Dim) -> str | None:
    part = dim.symbol if isinstance(dim, Poly) else None
    return part.role if part else None


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = dim * result
    return symbol() if isinstance(result, int) and result > MAX_PRODUCT else result


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """None unless the division leaves no remainder, whatever the symbols are."""
    if isinstance(divisor, int):
        if divisor == 0:
            return None
        if isinstance(dividend, int):
            return None if dividend % divisor else dividend // divisor
        if divisor == 1:
            return dividend
    # Long division, always cancelling the leading term.
    lead, lead_factor = max(_terms(divisor).items(), key=_order)
    quotient: Dim = 0
    for _ in range(MAX_TERMS + 1):
        if dividend == 0:
            return quotient
        monomial, factor = max(_terms(dividend).items(), key=_order)
        rest = list(monomial)
        for part in lead:
            if part not in rest:
                return None
            rest.remove(part)
        if factor % lead_factor:
            return None
        term = _normal({tuple(rest): factor // lead_factor})
        quotient, dividend = quotient + term, dividend - term * divisor
    return None


def _order(term: tuple[Monomial, int]) -> tuple[int, list[int]]:
    return len(term[0]), [part.serial for part in reversed(term[0])]


def _evaluate(dim: Dim, field: str) -> int | None:
    if isinstance(dim, int):
        return dim
    total = 0
    for monomial, factor in dim.terms.items():
        for part in monomial:
            size = getattr(part, field)
            if size is None:
                return None
            factor = factor * size
        total = total + factor
    return total


def on_full_batch(dim: Dim) -> int | None:
    return _evaluate(dim, "full")


def on_last_batch(dim: Dim) -> int | None:
    return _evaluate(dim, "last")


def constant(dim: Dim) -> int | None:
    """The number, if it is the same on every batch."""
    full = on_full_batch(dim)
    return full if full == on_last_batch(dim) else None


def lower_bound(dim: Dim) -> int | None:
    if isinstance(dim, int):
        return dim
    total = 0
    for monomial, factor in dim.terms.items():
        for part in monomial:
            if factor < 0 or part.minimum is None or part.minimum < 0:
                return None
            factor = factor * part.minimum
        total += factor
    return total


def equal(left: Dim, right: Dim) -> bool:
    """Provably the same number."""
    if left is right or left == right:
        return True
    return not (isinstance(left, int) and isinstance(right, int)) and constant(left - right) == 0


def differs(left: Dim, right: Dim) -> bool:
    """Different, at least on a full batch and unless both are 0.

    Distinct symbols never are, and neither are unknown sizes.
    """
    if isinstance(left, int) and isinstance(right, int):
        return left != right
    if left is right:
        return False
    apart = bool(on_full_batch(left - right)) or _is_multiple(left, right)
    apart = apart or _is_scaled(left, right) or _is_scaled(right, left)
    return apart and are_comparable(left, right)


def _is_scaled(large: Dim, small: Dim) -> bool:
    """`batch * tokens` and `batch`, where there are several tokens; or a long text and a limit."""
    if isinstance(large, Poly) and isinstance(small, int) and large.symbol and small > 1:
        return (large.symbol.minimum or 0) > small
    if (
        not isinstance(large, Poly)
        or small == 1
        or all((s.minimum or 0) < 2 for s in large.symbols)
    ):
        return False
    quotient = exact_quotient(large, small)
    return quotient is not None and (lower_bound(quotient) or 0) > 1


def shapes_differ(left: Sequence[Dim], right: Sequence[Dim]) -> bool:
    return len(left) != len(right) or any(map(differs, left, right))


def are_comparable(left: Dim, right: Dim) -> bool:
    """A size spelled `?` may be another number at each use, as that of a list's items is.

    So nothing follows from a symbol that it has in common with another.
    """
    nameless = [dim for dim in (left, right) if str(dim) == ANONYMOUS]
    return len(nameless) < 2 and all(on_full_batch(dim) is not None for dim in nameless)


def _is_multiple(left: Dim, right: Dim) -> bool:
    """`2 * d` and `3 * d`, which are equal only for a size of 0."""
    if not isinstance(left, Poly) or not isinstance(right, Poly):
        return False
    if left.terms.keys() != right.terms.keys() or left.terms == right.terms:
        return False
    pairs = [(factor, right.terms[monomial]) for monomial, factor in left.terms.items()]
    first, second = pairs[0]
    return all(a > 0 and b > 0 and a * second == b * first for a, b in pairs)


def less(left: Dim, right: Dim) -> bool | None:
    """None when it depends on the symbols or on the batch."""
    gap = right - left
    if isinstance(gap, int):
        return gap > 0
    full, last = on_full_batch(gap), on_last_batch(gap)
    if full is not None and last is not None:
        return full > 0 if (full > 0) == (last > 0) else None
    if isinstance(left, Poly) and _is_multiple(left, right) and are_comparable(left, right):
        return all(
            factor > 0 for factor in gap.terms.values()
        )  # so that tests agree with `differs`
    if (least := lower_bound(gap)) is not None and least > 0:
        return True
    if (least := lower_bound(-gap)) is not None and least >= 0:
        return False
    return None
