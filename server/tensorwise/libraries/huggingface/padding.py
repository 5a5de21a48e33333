"""Samples become a batch of tensors, as Hugging Face's collators and `pad` make it."""

from __future__ import annotations

from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import function
from tensorwise.libraries.huggingface.encodings import (
    LONG,
    SEVERAL,
    Encoding,
    filled,
    pads,
    rounded_up,
)
from tensorwise.libraries.huggingface.tokenizers import Tokenizer
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.construction import created, measure
from tensorwise.libraries.torch.data.collate import Collation
from tensorwise.model.facts.text_data import AbsentKey, TextInBatch, UnevenTokens
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.containers import Dict, items_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import Dim, as_dim, on_full_batch, symbol
from tensorwise.model.values.dtypes import BOOL, FLOAT32, INT32, INT64, DType
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Kwargs
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.tokens import (
    Lineage,
    bounded_in,
    innermost,
    keyed,
    lineage_of,
    nested,
    token_count,
    uneven,
)
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.parsed import Site

IGNORED = (-100, 0)  # as the bounds of labels: some are padding
PADDED = ("input_ids", "attention_mask", "token_type_ids", "special_tokens_mask")


def entries_of(value: Value) -> Dict | None:
    value = value.data if isinstance(value, DictLike) else value
    return value if isinstance(value, Dict) else None


def as_tensor(run: Machine, data: Value) -> Tensor:
    """What `torch.tensor` makes of it, without its checks."""
    if isinstance(data, Tensor):
        return data
    if isinstance(items := items_of(data), tuple) and isinstance(
        first := element_of(items), Tensor
    ):
        return created(run, Tensor(first.shape and (len(items), *first.shape), None), "stack", CPU)
    result = created(run, measure(run, data), "tensor", CPU)
    result.strides = None if result.shape is None else CONTIGUOUS
    result.contents = contents_of(data)
    if bounded := bounded_in(data):
        result.bounds, result.site = bounded.bounds, bounded.site
        result.op = "tokenize" if bounded.is_token else result.op
    return result


class Stacking:
    """One batch of `size` samples. `collator` is where the program made the one that does it."""

    def __init__(self, run: Machine, size: Dim, collator: Site | None, by: str) -> None:
        self.run, self.size, self.collator, self.by = run, size, collator, by
        self.lengths: dict[Dim, Dim] = {}  # before padding, and after

    def pad(self, tokenizer: Tokenizer, sample: Dict, options: Kwargs) -> Value:
        """As `tokenizer.pad` does, into tensors."""
        run, known = self.run, sample.entries.known
        lineage = lineage_of(sample) or Lineage("a sample")
        if "input_ids" not in known:
            if sample.entries.others is not MISSING or tokenizer.keys is None:
                return UNKNOWN
            run.blame(AbsentKey("input_ids", tuple(known), lineage), "pad")
            return FAILED
        if pads(options.get("padding", True)):
            tokenizer.need(run, "pad_token")
        if options.get("padding") == "max_length" and options.get("max_length") is None:
            options = {**options, "max_length": tokenizer.setting("model_max_length")}
        length = self.pad_to(known["input_ids"], options)
        if measure(run, known["input_ids"]).shape is None and not items_of(known["input_ids"]):
            length = symbol("tokens", minimum=0)
        has_mask = "attention_mask" in (tokenizer.keys or ("attention_mask",))
        added = {"attention_mask": nested(some_size(), (length,))} if length and has_mask else {}
        parts: dict[Value, Value] = {}
        for key, part in (known | {k: v for k, v in added.items() if k not in known}).items():
            is_padded = key in PADDED and length is not None
            parts[key] = self.column(key, part, *((length, INT64) if is_padded else ()))
            if isinstance(parts[key], Failed):
                return FAILED
        ids, bounds = parts["input_ids"], tokenizer.bounds(on_full_batch(self.size) != 1)
        if bounds and bounds != tokenizer.bounds(False) and length is not None:
            parts["input_ids"] = filled(run, (self.size, length), "pt", bounds) if ids else ids
        if on_full_batch(self.size) != 1:
            if any(map(uneven, measure(run, known["input_ids"]).shape or ())):
                tokenizer.note_padding(parts["input_ids"], options, options.get("padding", True))
        is_whole = sample.entries.others is MISSING and (length or "attention_mask" in known)
        others = MISSING if is_whole else UNKNOWN
        return Encoding(keyed(parts, others, lineage._replace(what="the batch")))

    def pad_to(self, part: Value, options: Kwargs, name: str = "tokens") -> Dim | None:
        """Settles the length that `part` gets. None if it has not exactly one axis."""
        shape, padding = as_tensor(self.run, part).shape, options.get("padding", True)
        if shape is None or len(shape) != 1 or pads(padding) is False:
            return None
        (own,), most = shape, options.get("max_length")
        if own not in self.lengths:
            least = 0 if on_full_batch(self.size) == 1 else SEVERAL
            longest = count.longest if (count := token_count(own)) else 0
            length: Dim = symbol(name, minimum=longest if longest >= LONG else least)
            if padding == "max_length" and most is not None:
                is_longer = isinstance(own, int) and isinstance(most, int) and own > most
                length = own if is_longer else as_dim(most)
            elif padding in (True, "longest") and isinstance(own, int):
                length = own
            self.lengths[own] = rounded_up(length, options.get("pad_to_multiple_of"))
        return self.lengths[own]

    def column(
        self, key: Value, part: Value, length: Dim | None = None, dtype: DType | None = None
    ) -> Value:
        """`length`: that to which it is padded."""
        run = self.run
        if part is None or isinstance(part, Failed):
            return part
        words = items_of(part)
        if kind_of(innermost(element_of(words) if words else part)) is str:
            run.blame(TextInBatch(key, self.collator), "collate")
            return FAILED
        sample = as_tensor(run, part)
        shape = sample.shape
        if length is not None:
            shape = (length,) if shape is None or len(shape) == 1 else None
        elif shape and on_full_batch(self.size) != 1:
            if count := next(filter(None, map(uneven, shape)), None):
                run.blame(UnevenTokens(count, self.by, key, self.collator), "collate")
                return FAILED
            # They stack, so they were as long as the ids already.
            shape = tuple(n if isinstance(n, int) else self.lengths.get(n, n) for n in shape)
        batch = Collation(run, self.size, run.site).of(sample)
        assert isinstance(batch, Tensor)
        if shape is not None:
            batch.shape, batch.trailing, batch.strides = (self.size, *shape), None, CONTIGUOUS
        if dtype is not None:
            batch.dtype = dtype
        elif self.by == "padding" and batch.dtype not in (INT64, FLOAT32, BOOL):
            batch.dtype = None  # it may have been through a list
        return batch


@function(
    " ".join(
        f"{package}.{module}.pad_sequences"
        for package in ("keras", "tensorflow.keras")
        for module in ("utils", "preprocessing.sequence")
    )
)
def _padded(run: Machine, sequences: Value, maxlen: Value = None, **options: Value) -> Value:
    """Keras pads the token ids of many a PyTorch notebook."""
    if "dtype" in options or UNKNOWN_KEYWORDS in options:
        return Array(None, None)  # the steps may be vectors
    return Array((some_size(), some_size() if maxlen is None else as_dim(maxlen)), INT32)
