"""Hugging Face's collators."""

from __future__ import annotations

from tensorwise.engine.registry import function, library_class, method
from tensorwise.libraries.huggingface.encodings import Encoding
from tensorwise.libraries.huggingface.padding import IGNORED, Stacking, as_tensor, entries_of
from tensorwise.libraries.huggingface.tokenizers import Tokenizer
from tensorwise.libraries.torch.construction import created
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.text_data import BadSetup
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, count_of, items_of, members_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import on_full_batch
from tensorwise.model.values.dtypes import FLOAT32, INT64
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Class, Instance, Kwargs
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.tokens import (
    Lineage,
    bounded_in,
    keyed,
    lineage_of,
    outline_of,
    uneven,
)
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, Value, without_none
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.parsed import Site

PADDING: Kwargs = {"padding": True, "max_length": None, "pad_to_multiple_of": None}
HAS_MODEL = "<has model>"


def _declare(name: str, **defaults: Value) -> Class:
    cls = library_class(f"transformers.{name} transformers.data.data_collator.{name}", opaque=True)
    defaults = {**defaults, "return_tensors": "pt"}

    @method(cls, "__init__")
    def initialise(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
        fallback = dict.fromkeys(defaults, UNKNOWN) if UNKNOWN_KEYWORDS in kwargs else defaults
        given = fallback | dict(zip(defaults, args, strict=False)) | kwargs
        given[HAS_MODEL] = given.pop("model", None) is not None  # which it leaves as it is
        run.store(self, **{key: given[key] for key in given if key != UNKNOWN_KEYWORDS})
        if given.get("mlm") is True and isinstance(tokenizer := given["tokenizer"], Tokenizer):
            tokenizer.need(run, "mask_token")

    return cls


DEFAULT = _declare("DefaultDataCollator")
WITH_PADDING = _declare("DataCollatorWithPadding", tokenizer=UNKNOWN, **PADDING)
TOKENS = _declare("DataCollatorForTokenClassification", tokenizer=UNKNOWN, **PADDING)
SEQ2SEQ = _declare(
    "DataCollatorForSeq2Seq", tokenizer=UNKNOWN, model=None, **PADDING, label_pad_token_id=-100
)
LANGUAGE = _declare("DataCollatorForLanguageModeling", tokenizer=UNKNOWN, mlm=True)


def _renamed(batch: Dict, site: Site | None) -> Dict:
    known, lineage = dict(batch.entries.known), lineage_of(batch)
    for key in ("label_ids", "label"):
        if key in known:
            known["labels"] = known.pop(key)
            how = "the collator renames it to 'labels'"
            lineage = lineage and lineage.without(key, how, site, to="labels")
    return keyed(known, batch.entries.others, lineage)


def _rejects_texts(run: Machine, sample: Value) -> bool:
    problem = "each sample is a string, but the collator takes what a tokenizer makes of it"
    return kind_of(sample) is str and run.blame(BadSetup(problem), "collate")


def stack(run: Machine, features: Value, site: Site | None = None) -> Value:
    """The default collator: it pads nothing, and leaves strings out."""
    samples = run.iterate(features)
    sample = entries_of(first := element_of(samples))
    if sample is None:
        if isinstance(first, Tensor) or items_of(first) is not None:
            what = "a tensor" if isinstance(first, Tensor) else "a tuple or a list"
            problem = f"each sample is {what}, but the default collator takes dicts, whose keys"
            run.blame(BadSetup(f"{problem} name the arguments of the model's `forward`"), "collate")
            return FAILED
        return FAILED if isinstance(first, Failed) or _rejects_texts(run, first) else UNKNOWN
    stacking, parts = Stacking(run, count_of(samples), site, "stacking"), dict[Value, Value]()
    lineage = (lineage_of(sample) or Lineage(""))._replace(what="the batch")
    for key, part in sample.entries.known.items():
        if key in ("label", "label_ids") and part is not None:
            seen = as_tensor(run, part)
            is_whole = seen.dtype and not seen.dtype.is_float
            is_listed = key == "label" and items_of(part) is not None
            dtype = FLOAT32 if is_listed else INT64 if is_whole else seen.dtype and FLOAT32
            is_kept = key == "label_ids" and isinstance(part, Tensor)
            parts[key] = stacking.column(key, part, dtype=None if is_kept else dtype)
        elif kind_of(part) is str:
            lineage = lineage.without(key, "the default collator leaves strings out", site)
        elif part is not None:
            is_known = isinstance(part, Tensor) or as_tensor(run, part).shape is not None
            parts[key] = stacking.column(key, part) if is_known else UNKNOWN
        if isinstance(parts.get(key), Failed):
            return FAILED
    others = MISSING if sample.entries.others is MISSING else UNKNOWN
    return _renamed(keyed(parts, others, lineage), site)


@function(
    "transformers.default_data_collator transformers.data.data_collator.default_data_collator"
)
def _default(run: Machine, features: Value, return_tensors: Value = "pt") -> Value:
    return stack(run, features) if return_tensors == "pt" else UNKNOWN


@method(DEFAULT, "__call__")
def _stack(run: Machine, self: Instance, features: Value) -> Value:
    return stack(run, features, self.site) if self.vars.get("return_tensors") == "pt" else UNKNOWN


def _pad(run: Machine, self: Instance, features: Value, labelled: bool) -> Value:
    """`labelled`: it pads the labels too."""
    samples, tokenizer = run.iterate(features), without_none(self.vars.get("tokenizer"))
    first = element_of(samples)
    sample = entries_of(first)
    is_plain = self.vars.get("return_tensors") == "pt" and self.cls.find("torch_call") is MISSING
    if _rejects_texts(run, first):
        return FAILED
    if sample is None or not isinstance(tokenizer, Tokenizer) or not is_plain:
        return first if isinstance(first, Failed) else UNKNOWN
    options = {key: self.vars[key] for key in PADDING if key in self.vars}
    known = dict(sample.entries.known)
    name = "label" if "label" in known else "labels"
    labels = known.pop(name, MISSING) if labelled else MISSING
    stacking = Stacking(run, count_of(samples), self.site, "padding")
    batch = stacking.pad(
        tokenizer, keyed(known, sample.entries.others, lineage_of(sample)), options
    )
    if not isinstance(batch, Encoding):
        return batch
    if labels is not MISSING:
        length = stacking.pad_to(labels, options, "target_tokens")
        ids = batch.item(run, "input_ids")
        if TOKENS in self.cls.mro:
            length = ids.shape[-1] if isinstance(ids, Tensor) and ids.shape else None
        if as_tensor(run, labels).shape == ():
            problem = f"each sample has one number as its '{name}', but this collator pads a list"
            run.blame(BadSetup(f"{problem} of labels", place=self.site), "collate")
            return FAILED
        padded = UNKNOWN if length is None else stacking.column(name, labels, length, INT64)
        is_ragged = any(map(uneven, as_tensor(run, labels).shape or ())) and SEQ2SEQ in self.cls.mro
        if isinstance(padded, Tensor) and is_ragged and on_full_batch(stacking.size) != 1:
            padded.bounds = IGNORED if self.vars.get("label_pad_token_id") == -100 else None
        batch.set_item(run, name if TOKENS in self.cls.mro else "labels", padded)
    return batch


@method(WITH_PADDING, "__call__")
def _with_padding(run: Machine, self: Instance, features: Value) -> Value:
    batch = _pad(run, self, features, labelled=False)
    return Encoding(_renamed(batch.data, self.site)) if isinstance(batch, Encoding) else batch


method(TOKENS, "__call__")(lambda run, self, features: _pad(run, self, features, labelled=True))


@method(SEQ2SEQ, "__call__")
def _seq2seq(run: Machine, self: Instance, features: Value) -> Value:
    batch = _pad(run, self, features, labelled=True)
    if not isinstance(batch, Encoding):
        return batch
    entries = batch.data.entries
    absent: dict[Value, Value] = {"labels": None} if entries.others is MISSING else {}
    # Given a model with a decoder, it adds that one's inputs.
    lineage = None if self.vars.get(HAS_MODEL) is not False else lineage_of(batch.data)
    return Encoding(keyed(absent | entries.known, entries.others, lineage))


@method(LANGUAGE, "__call__")
def _language(run: Machine, self: Instance, features: Value) -> Value:
    batch = _pad(run, self, features, labelled=False)
    if not isinstance(batch, Encoding):
        return batch
    known = dict(batch.data.entries.known)
    for key in ("special_tokens_mask", "offset_mapping"):
        known.pop(key, None)
    ids = known["input_ids"]
    labels = Tensor(ids.shape if isinstance(ids, Tensor) else None, INT64)
    labels.strides = labels.shape and CONTIGUOUS
    known["labels"] = created(run, labels, "token_labels", CPU)
    labels.site = self.site
    if self.vars.get("mlm") is False and self.cls is LANGUAGE:
        labels.operands = {"ended": _masked_end(run, self, features)}
    return Encoding(keyed(known, batch.data.entries.others, lineage_of(batch.data)))


def _masked_end(run: Machine, self: Instance, features: Value) -> Site | None:
    """The tokenizer's call, if its texts close with the very token that pads."""
    tokenizer = without_none(self.vars.get("tokenizer"))
    sample = entries_of(element_of(run.iterate(features)))
    number = sample and bounded_in(sample.entries.known.get("input_ids"))
    if not isinstance(tokenizer, Tokenizer) or not number or not isinstance(number.site, Operation):
        return None
    call, end = number.site, tokenizer.setting("eos_token")
    text = call.args[0] if call.args else call.kwargs.get("text")
    if not isinstance(end, str) or tokenizer.setting("pad_token") != end:
        return None
    texts = members_of(text) if items_of(text) else (text,)
    return call if any(outline_of(it).endswith(end) for it in texts) else None
