"""A tokenizer: its settings, and what it makes of the texts that it is called with."""

from __future__ import annotations

import copy

from tensorwise.base.assumptions import Assumptions
from tensorwise.engine.language import subscripts
from tensorwise.libraries.huggingface import declarations
from tensorwise.libraries.huggingface.encodings import (
    WINDOWS,
    Encoding,
    Texts,
    check_even,
    filled,
    length_of,
    pads,
)
from tensorwise.libraries.huggingface.tokenizer_files import ROLES, Description, base_outline
from tensorwise.model.facts.text_data import MissingToken, NotInRelease, NotText, TokensForText
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.containers import Dict, List
from tensorwise.model.values.dims import Dim, assumed, on_full_batch, symbol
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Args, Builtin, Kwargs, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import RIGHT_PADDED, Lineage, innermost, keyed
from tensorwise.model.values.unknown import FAILED, MISSING, SOME_STR, UNKNOWN, Failed, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.parsed import Site

LEADING = ("text", "text_pair", "text_target", "text_pair_target")
OPTIONAL_PARTS = {
    "token_type_ids": "return_token_type_ids",
    "attention_mask": "return_attention_mask",
    "special_tokens_mask": "return_special_tokens_mask",
    "offset_mapping": "return_offsets_mapping",
    "length": "return_length",
    "overflow_to_sample_mapping": "return_overflowing_tokens",
}
REMOVED = "encode_plus batch_encode_plus as_target_tokenizer prepare_seq2seq_batch max_len".split()
NOT_TEXT = (Form.SERIES, Form.FRAME, Form.ARRAY, Form.TENSOR)
ADDED = "<added>"  # in the state: the tokens that the program has added, in order
IN_USE = "<in use>"  # how many of those its texts may hold


class Tokenizer(Modelled):
    is_truthy = True

    def __init__(self, site: Site, description: Description, assumptions: Assumptions) -> None:
        self.site, self.assumptions = site, assumptions
        self.keys, self.vocabulary = description.keys, description.vocabulary
        self.state = Dict(dict([*description.settings.items(), (ADDED, ()), (IN_USE, 0)]))
        self._unknown_limit = some_size()

    def held(self) -> tuple[Value, ...]:
        return (self.state,)

    def copied(self) -> Tokenizer:
        result = copy.copy(self)
        result.born, result.state = tick(), Dict(self.state.entries.known)
        return result

    def setting(self, name: str) -> Value:
        return self.state.entries.known.get(name, UNKNOWN)

    def length(self, run: Machine) -> Dim:
        added = self.setting(ADDED)
        if self.vocabulary is None or not isinstance(added, tuple):
            return some_size()
        return assumed(len(self.vocabulary.ids) + len(added), self.assumptions)

    def id_of(self, token: Value) -> Value:
        added = self.setting(ADDED)
        if token is not None and (self.vocabulary is None or not isinstance(token, str)):
            return some_size() if kind_of(token) is str else UNKNOWN
        if token is None or self.vocabulary is None:
            return None
        if isinstance(added, tuple) and token in added:
            return assumed(len(self.vocabulary.ids) + added.index(token), self.assumptions)
        found = self.vocabulary.ids.get(str(token))
        return some_size() if found is None else assumed(found, self.assumptions)

    def bounds(self, is_padded: bool) -> tuple[int, int] | None:
        """Special tokens that come with the files are left out: a model may lack some."""
        if self.vocabulary is None:
            return None
        used, pad = self.setting(IN_USE), self.id_of(self.setting("pad_token"))
        ends = [self.vocabulary.learnt - 1]
        ends += [len(self.vocabulary.ids) + used - 1] if isinstance(used, int) and used else []
        ends += [pad] if is_padded and isinstance(pad, int) else []
        return 0, max(ends)

    def attribute(self, run: Machine, name: str) -> Value:
        if name.removesuffix("_id") in ROLES and name not in ROLES:
            return self.id_of(self.setting(name.removesuffix("_id")))
        if name == "vocab_size":
            sizes = self.vocabulary and {self.vocabulary.learnt, len(self.vocabulary.ids)}
            return assumed(sizes.pop(), self.assumptions) if sizes and len(sizes) == 1 else UNKNOWN
        if name in REMOVED and name not in self.state.entries.known:
            base = base_outline(run)
            if base and name not in base.methods:
                successor = declarations.SUCCESSORS.get(name)
                declarations.blame_release(run, NotInRelease("tokenizer", name, False, successor))
            if name.endswith("encode_plus"):
                return Builtin(
                    name, lambda run, /, *args, **kw: self._encode_plus(name, run, args, kw)
                )
        return self.setting(name)

    def _encode_plus(self, name: str, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        text = args[0] if args else kwargs.get("text")
        if name == "encode_plus" and kind_of(text) is not str:
            if isinstance(text, (List, tuple)) and not kwargs.get("is_split_into_words"):
                run.record(TokensForText())
            args, kwargs = (SOME_STR, *args[1:]), {**kwargs, "text": SOME_STR}
        return self.call(run, args, kwargs)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        if name.removesuffix("_id") in ROLES and name not in ROLES:
            end = self.setting("eos_token")
            is_end = isinstance(value, int) and value == self.id_of(end)
            name = name.removesuffix("_id")
            value = end if is_end else None if value is None else SOME_STR
        elif name == "model_input_names":
            run.heap.set(self, "keys", None)
        subscripts.put_entry(run, self.state, name, value)

    def need(self, run: Machine, role: str) -> None:
        if self.setting(role) is None:
            has_end = kind_of(self.setting("eos_token")) is str
            run.blame(MissingToken(role, self.site, has_end), "tokenize", {}, self.assumptions)
            self.set_attribute(run, role, UNKNOWN)

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        options = {**kwargs, **dict(zip(LEADING, args, strict=False))}
        if len(args) > 2 or UNKNOWN_KEYWORDS in options:
            return UNKNOWN
        text, target = options.get("text"), options.get("text_target")
        if any(_rejects(run, options.get(name)) for name in LEADING):
            return FAILED
        if pads(options.get("padding")):
            self.need(run, "pad_token")
        if text is None:
            return self.encode(run, target, options.get("text_pair_target"), options)
        result = self.encode(run, text, options.get("text_pair"), options)
        if target is not None:
            options["max_length"] = options.get("max_target_length", options.get("max_length"))
            labels = self.encode(run, target, options.get("text_pair_target"), options)
            result.set_item(run, "labels", labels.item(run, "input_ids"))
        return result

    def encode(self, run: Machine, text: Value, pair: Value, options: Kwargs) -> Encoding:
        texts = Texts.of(text, pair, options.get("is_split_into_words", False))
        limit, form = self.setting("model_max_length"), options.get("return_tensors")
        length = length_of(
            run, texts, options, limit if type(limit) is int else self._unknown_limit
        )
        rows = texts.rows
        if overflows := run.truth(options.get("return_overflowing_tokens")) is not False:
            rows = symbol(WINDOWS, minimum=1)
        if form == "pt":
            length = check_even(run, rows, length)
        shape = (length,) if rows is form is None else (1 if rows is None else rows, length)
        if form is None and (not texts.is_known or (overflows and texts.rows is None)):
            form = UNKNOWN
        is_padded = options.get("padding") == "max_length" or on_full_batch(rows or 1) != 1
        bounds = self.bounds(is_padded and bool(pads(options.get("padding"))))
        parts: dict[Value, Value] = {"input_ids": filled(run, shape, form, bounds)}
        is_even = texts.words[0] is not None and len(set(texts.words)) == 1
        if is_padded and texts.is_known and (not is_even or options.get("padding") == "max_length"):
            self.note_padding(parts["input_ids"], options, options.get("padding"))
        is_plain = not overflows or (texts.rows is not None and declarations.is_since(run, 5))
        is_whole = self.keys is not None and bool(is_plain)
        for key, switch in OPTIONAL_PARTS.items():
            usual = key in (self.keys or ("attention_mask",))
            wanted = usual if options.get(switch) is None else run.truth(options[switch])
            is_whole &= wanted is not None
            if wanted:
                own = {"offset_mapping": (*shape, 2), "length": shape[:-1] or (1,)}.get(key, shape)
                parts[key] = filled(
                    run, shape[:1] if key.startswith("overflow") else own, form, part=key
                )
        others = MISSING if is_whole else UNKNOWN
        result = Encoding(
            keyed(parts, others, Lineage("the tokenizer's result", {}, self.assumptions))
        )
        result.tokens = length
        return result

    def note_padding(self, ids: Value, options: Kwargs, padding: Value) -> None:
        side = options.get("padding_side") or self.setting("padding_side")
        if isinstance(ids, Tensor) and pads(padding) and side == "right":
            ids.operands = {**(ids.operands or {}), RIGHT_PADDED: self.site}


def _rejects(run: Machine, text: Value) -> bool:
    form = form_of(text)
    is_column = isinstance(text, Modelled) and "datasets.Column" in text.type_names
    if is_column or (form is not None and form in NOT_TEXT):
        if form is None:
            declarations.blame_release(run, NotText(text, "a column of a dataset"), "datasets")
        else:
            run.blame(NotText(text, form.value), "tokenize")
        return not run.undecided
    if isinstance(text, Dict) or kind_of(innermost(text)) in (int, float):
        what = "a dict" if isinstance(text, Dict) else "made of numbers"
        return run.blame(NotText(text, what), "tokenize") and not run.undecided
    contents = contents_of(text)
    if contents and (column := contents.column) and column.blanks:
        if None in contents.met(column, lambda cell: cell is None):
            run.blame(NotText(text, None), "tokenize", {}, contents.assumptions)
    return isinstance(text, Failed)
