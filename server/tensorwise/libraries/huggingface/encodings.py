"""What a tokenizer gives for a text, or for a batch of them."""

from __future__ import annotations

from typing import NamedTuple

from tensorwise.engine.flow import escape
from tensorwise.engine.language import subscripts
from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import function, getter, method
from tensorwise.engine.samples import makes_sample
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.construction import created
from tensorwise.model.facts.text_data import UnevenTokens
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import is_cell
from tensorwise.model.values.containers import Dict, List, Many, count_of, items_of, members_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import ANONYMOUS, Dim, as_dim, on_full_batch, symbol
from tensorwise.model.values.dtypes import INT64, DType
from tensorwise.model.values.joins import element_of, join, kind_of
from tensorwise.model.values.objects import AS_DICT, Kwargs, Modelled
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor
from tensorwise.model.values.tokens import (
    Bounded,
    TokenCount,
    fewest_words,
    nested,
    outline_of,
    uneven,
    words_in,
)
from tensorwise.model.values.unknown import MISSING, UNKNOWN, OneOf, Value
from tensorwise.ops.sizes import some_size

NO_LIMIT = 10**20  # a larger `model_max_length` means that there is none
MAX_SPECIALS = 8  # that a tokenizer puts around a text
SEVERAL = 2  # the longest text of a batch is taken to have at least this many tokens
WINDOWS = "windows"  # the name of the rows that `return_overflowing_tokens` makes
LONG = 32  # a text with this many words is taken to set the length of a padded batch


class Encoding(DictLike):
    """A `BatchEncoding` or a `BatchFeature`."""

    type_names = ("transformers.BatchEncoding", "Mapping", "MutableMapping")
    tokens: Dim | None = None  # how many each text has

    def holding(self, data: Dict) -> Encoding:
        result = Encoding(data)
        result.tokens = self.tokens
        return result

    def copied(self) -> Encoding:
        return self.holding(Dict(self.data.entries.known, self.data.entries.others))

    def length(self, run: Machine) -> Dim:
        return run.length(self.data)

    def item(self, run: Machine, index: Value) -> Value:
        is_position = kind_of(index) is int or isinstance(index, slice)
        return UNKNOWN if is_position else super().item(run, index)

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Encoding)
        data = join(self.data, other.data)
        return Encoding(data) if isinstance(data, Dict) else MISSING


getter(Encoding, "data")(lambda run, self: self.data)
method(Encoding, AS_DICT)(lambda run, self: self.data)
method(Encoding, "__delitem__")(lambda run, self, key: subscripts.delete(run, self.data, key))
method(Encoding, "copy")(lambda run, self: self.copied())


@function("transformers.BatchEncoding transformers.BatchFeature")
def _wrap(run: Machine, data: Value) -> Value:
    return Encoding(data) if isinstance(data, Dict) else UNKNOWN


@method(Encoding, "to")
def _move(run: Machine, self: Encoding, device: Value, *more: Value, **options: Value) -> Value:
    """Unlike a tensor, it moves in place. A dtype applies to the floating parts alone."""
    dtype = options.get("dtype", more[0] if more else device)
    for name, part in self.data.entries.known.items():
        if items_of(part) is not None:
            continue
        with run.muting():  # or it would pass for a move whose result is thrown away
            if not isinstance(device, DType):
                part = run.call_method(part, "to", device=device)
            is_float = isinstance(part, Tensor) and part.dtype and part.dtype.is_float
            if is_float and (isinstance(dtype, DType) or dtype is not device):
                part = run.call_method(part, "to", dtype=dtype)
        self.set_item(run, name, part)
    return self


@method(Encoding, "convert_to_tensors")
def _convert(run: Machine, self: Encoding, *args: Value, **options: Value) -> Value:
    escape.forget(run, self)
    return self


@method(Encoding, "word_ids sequence_ids")
def _word_ids(run: Machine, self: Encoding, batch_index: Value = 0) -> Value:
    return List(Many(OneOf((None, symbol(minimum=0))), self.tokens))


def filled(
    run: Machine,
    shape: Shape,
    form: Value,
    bounds: tuple[int, int] | None = None,
    part: str | None = None,
) -> Value:
    """Integers in the `form` that `return_tensors` names."""
    if form is None:
        number = Bounded(bounds, run.site, True)
        number.part = part
        return nested(number.dim, shape)
    if form == "np" and not (uneven(shape[-1]) and shape[0] != 1):
        return Array(shape, INT64)
    if form != "pt":
        return UNKNOWN
    result = created(run, Tensor(shape, INT64, CONTIGUOUS), "tokenize", CPU)
    result.bounds, result.operands = bounds, {"part": part} if part else None
    return result


def rounded_up(length: Dim, multiple: Value) -> Dim:
    if multiple is None:
        return length
    if isinstance(length, int) and isinstance(multiple, int) and multiple > 0:
        return -(-length // multiple) * multiple
    return some_size()


def pads(padding: Value) -> bool | None:
    if padding is None or padding is False or padding == "do_not_pad":
        return False
    return True if padding is True or isinstance(padding, str) else None


def _is_text(value: Value) -> bool:
    return is_cell(value) or kind_of(value) is str


class Texts(NamedTuple):
    """The first two arguments of a tokenizer."""

    rows: Dim | None  # None for a single text
    is_known: bool  # whether it is one text or a batch
    words: tuple[int | None, ...] = (None,)  # of each text that is spelled out, or of any
    letters: int | None = None  # the most bytes that one has
    fewest: int = 0  # words that each has, even if it is known only in part

    @classmethod
    def of(cls, text: Value, pair: Value, is_split: Value) -> Texts:
        items = items_of(text)
        if items is None:
            return cls._counted(None, [text], [pair]) if _is_text(text) else cls(some_size(), False)
        if is_split is not False:
            word = element_of(items)
            if is_split is True and _is_text(word):
                return cls(None, True, (len(items) if isinstance(items, tuple) else None,))
            if is_split is not True or items_of(word) is None:
                return cls(some_size(), False)
            counts = [count_of(items_of(row) or ()) for row in _each(text)]
            return cls(count_of(items), True, tuple(n if type(n) is int else None for n in counts))
        return cls._counted(count_of(items), _each(text), _each(pair))

    @classmethod
    def _counted(cls, rows: Dim | None, texts: list[Value], pairs: list[Value]) -> Texts:
        if len(pairs) != len(texts):
            pairs = [pairs[0] if len(pairs) == 1 else UNKNOWN] * len(texts)
        both = [[a] if b is None else [a, b] for a, b in zip(texts, pairs, strict=True)]
        counts = [[words_in(part) for part in row] for row in both]
        ends = ((row, end) for row in counts for end in (0, -1))
        # Of a pair, the longest texts need not go together.
        words = tuple(
            row[0][end] + sum(n[0] for n in row[1:]) if all(row) else None for row, end in ends
        )
        if any(len(n) > 1 for row in counts for n in row[1:]) and len(set(words)) == 1:
            words = (None,)
        if not both or not all(isinstance(part, str) for row in both for part in row):
            fewest = min((fewest_words(outline_of(text)) for text in texts), default=0)
            return cls(rows, True, words or (None,), None, fewest)
        letters = {len(" ".join(map(str, row)).encode(errors="replace")) for row in both}
        if len(letters) == 1:  # a token may be a character
            words = (min(it or 0 for it in words),)
        return cls(rows, True, words, max(letters))


def _each(value: Value) -> list[Value]:
    return [value] if items_of(value) is None else [*members_of(value)]


def length_of(run: Machine, texts: Texts, options: Kwargs, limit: Dim) -> Dim:
    """How many tokens each text gets. `limit` is the tokenizer's own."""
    padding, truncation = options.get("padding", False), options.get("truncation")
    multiple, most = options.get("pad_to_multiple_of"), limit
    if options.get("max_length") is not None:
        most = as_dim(options["max_length"])
        truncation = True if truncation is None and padding is False else truncation
    elif isinstance(limit, int) and limit > NO_LIMIT:
        padding, truncation = padding if padding != "max_length" else False, False
    cuts = False if truncation == "do_not_truncate" else run.truth(truncation)
    if pads(padding) is None or "pad_to_max_length" in options:
        return some_size()
    is_sample = makes_sample(run)
    known = [words for words in texts.words if words is not None]
    alone = texts.rows is None or on_full_batch(texts.rows) == 1
    if isinstance(most, int) and cuts and len(known) == len(texts.words):
        if min(known) >= most and multiple is None:
            return most
    is_long = isinstance(most, int) and max(known, default=0) > most
    if padding == "max_length":
        # A longer text that is not cut would not stack with the others.
        fits = isinstance(most, int) and (texts.letters or most) + MAX_SPECIALS <= most
        is_stacked = not is_long and texts.is_known and (is_sample or not alone)
        if cuts or fits or is_stacked:
            return rounded_up(most, multiple)
    name = "tokens" if options.get("return_tensors") or pads(padding) else ANONYMOUS
    is_padded = pads(padding) and not (alone and padding != "max_length" and multiple is None)
    is_padded = is_padded and not (padding == "max_length" and is_long)
    if is_padded or not texts.is_known:
        length = symbol(name)
    else:
        words = texts.words[0] if len(set(texts.words)) == 1 else None
        varies = words is None and bool(not alone or is_sample or run.loops)
        varies &= not options.get("return_overflowing_tokens")
        if cuts is not False and not known:
            varies = False  # each may be long enough to be cut
        count = TokenCount(run.site, words, varies, name)
        count.within = tuple(filter(None, (*run.loops[-1:], is_sample))) if alone else ()
        count.longest, length = max(known, default=0) if cuts is False else 0, count.dim
    is_longest = is_padded and (texts.letters is not None or max(known, default=0) >= LONG)
    least = (max if is_longest else min)(known) if len(known) == len(texts.words) else texts.fewest
    if cuts is not False:
        least = min(least, most) if isinstance(most, int) else 0
    if is_padded and not alone:
        least = max(least, SEVERAL)
    length.symbols[0].minimum, length.symbols[0].site = least, run.site
    return length


def check_even(run: Machine, rows: Dim | None, length: Dim) -> Dim:
    """Of a batch that becomes one tensor."""
    if rows is None or on_full_batch(rows) == 1 or not (count := uneven(length)):
        return length
    run.blame(UnevenTokens(count, "tokenizer"), "tokenize")
    return symbol("tokens", minimum=0)
