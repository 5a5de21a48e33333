"""Texts, the tokens that they become, and the dicts that carry those to a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.model.values.cells import Cell
from tensorwise.model.values.containers import Dict, List, Many, items_of
from tensorwise.model.values.dims import ANONYMOUS, Dim, Poly, Symbol
from tensorwise.model.values.unknown import SOME_STR, Some, Value

if TYPE_CHECKING:
    from tensorwise.syntax.parsed import Site

HOLE = "\0"
PROMPT_WORDS = 4
MAX_OUTLINE = 4000
RIGHT_PADDED = "right_padded"  # among the operands of ids: where their tokenizer was made


class Text(Some):
    """Any of several texts that the program spells out."""

    def __init__(self, texts: Iterable[str]) -> None:
        super().__init__("str", str)
        self.words = _extremes(tuple(texts))


@lru_cache(maxsize=256)
def sentence(words: int) -> Text:
    """Any text of so many words. It is one object, so that it outlasts a join."""
    return Text(["word " * words])


class Template(Some):
    """A text that is known but for some holes."""

    def __init__(self, outline: str) -> None:
        super().__init__("str", str)
        self.outline = outline


def outline_of(text: Value) -> str:
    return text if isinstance(text, str) else text.outline if isinstance(text, Template) else HOLE


def fewest_words(outline: str) -> int:
    return len(outline.replace(HOLE, "").split())


@lru_cache(maxsize=256)
def partly_known(outline: str) -> Value:
    """Kept only where it tells something about tokens: a prompt, or a closing `</s>`."""
    is_telling = fewest_words(outline) >= PROMPT_WORDS or outline.endswith(">")
    return Template(outline[-MAX_OUTLINE:]) if is_telling else SOME_STR


@lru_cache(maxsize=16)
def _extremes(texts: tuple[object, ...]) -> tuple[int, ...]:
    counts = {len(text.split()) for text in texts if isinstance(text, str)}
    return tuple(sorted({min(counts), max(counts)})) if counts else ()


EVEN_TEXT = sentence(0)  # it is made to a length, which may be that of its tokens too


def words_in(text: Value) -> tuple[int, ...]:
    """The fewest and the most words, of a value that may stand for many texts. Empty if unknown."""
    if isinstance(text, Cell) and (column := text.contents.column):
        extremes = _extremes(
            text.contents.met(column, lambda cell: False) if column.literal else ()
        )
        return extremes if text.contents.rows.complete else ()
    if isinstance(text, str):
        return (len(text.split()),)
    return text.words if isinstance(text, Text) else ()


class TokenCount(Symbol):
    """The length of a text that the tokenizer's call at `site` did not pad."""

    def __init__(self, site: Site | None, words: int | None, varies: bool, name: str) -> None:
        super().__init__(name)
        self.site, self.minimum = site, 0
        self.words = words
        self.within: tuple[object, ...] = ()  # the loop and the call during which it is one text
        self.longest = words or 0  # one of the texts has at least this many
        self.varies = varies  # it stands for the lengths of several texts, which may differ

    @property
    def dim(self) -> Poly:
        return Poly({(self,): 1})

    def either(self, other: TokenCount) -> Poly:
        words = self.words if self.words == other.words else None
        varies = self.varies or other.varies or self.words != other.words
        name = self.name if self.name == other.name else ANONYMOUS
        result = TokenCount(self.site, words, varies, name)
        result.longest = max(self.longest, other.longest)
        result.within = self.within if self.within == other.within else ()
        return result.dim


def token_count(size: Dim) -> TokenCount | None:
    found = size.symbol if isinstance(size, Poly) else None
    return found if isinstance(found, TokenCount) else None


def uneven(size: Dim) -> TokenCount | None:
    """Also of texts that are put end to end."""
    terms = size.terms.items() if isinstance(size, Poly) else ()
    parts = [part for monomial, _ in terms for part in monomial]
    counts = [part for part in parts if isinstance(part, TokenCount)]
    if len(counts) < len(parts) or any(factor < 0 for monomial, factor in terms if monomial):
        return None
    if len(counts) == 1 and not token_count(size):
        return None  # `n + 1` is also what a loop leaves of a list that it fills up
    return next((count for count in counts if count.varies), None)


class Bounded(Symbol):
    """Each integer of a list, such as a token's id. Both `bounds` turn up sooner or later."""

    part: str | None = None  # the key that a tokenizer gave the list

    def __init__(self, bounds: tuple[int, int] | None, site: Site | None, is_token: bool) -> None:
        super().__init__(ANONYMOUS)
        self.bounds, self.site, self.is_token = bounds, site, is_token
        self.minimum = 0 if bounds and bounds[0] >= 0 else None

    @property
    def dim(self) -> Poly:
        return Poly({(self,): 1})


def innermost(value: Value) -> Value:
    """What describes the items of nested lists that are not spelled out."""
    while isinstance(items := items_of(value), Many):
        value = items.element
    return value


def bounded_in(value: Value) -> Bounded | None:
    number = innermost(value)
    found = number.symbol if isinstance(number, Poly) else None
    return found if isinstance(found, Bounded) else None


def nested(element: Value, shape: tuple[Dim, ...]) -> Value:
    for size in reversed(shape):
        element = List(Many(element, size))
    return element


class Gone(NamedTuple):
    """What became of a key, and where."""

    how: str
    site: Site | None = None
    new_key: str | None = None


class Lineage(NamedTuple):
    """Of a dict whose keys a library has settled, so that asking for another is a mistake."""

    what: str  # such as "the tokenizer's result"
    gone: Mapping[Value, Gone] = {}
    assumptions: Assumptions = NO_ASSUMPTIONS
    perhaps: frozenset[Value] = frozenset()  # keys that it may have besides

    def without(self, key: Value, how: str, site: Site | None, to: str | None = None) -> Lineage:
        return self._replace(gone={**self.gone, key: Gone(how, site, to)})


class Keyed(NamedTuple):
    lineage: Lineage
    keys: tuple[Value, ...]  # that the dict began with


def keyed(known: Mapping[Value, Value], others: Value, lineage: Lineage | None) -> Dict:
    result = Dict(dict(known), others)
    result.keyed = lineage and Keyed(lineage, tuple(known))
    return result


def lineage_of(data: Dict) -> Lineage | None:
    return data.keyed.lineage if isinstance(data.keyed, Keyed) else None
