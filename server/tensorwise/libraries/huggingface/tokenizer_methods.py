"""What a tokenizer does besides being called: encoding, padding, chats and decoding."""

from __future__ import annotations

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.engine.registry import method
from tensorwise.libraries.huggingface import declarations
from tensorwise.libraries.huggingface.padding import IGNORED, Stacking, entries_of
from tensorwise.libraries.huggingface.tokenizers import Tokenizer
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.construction import measure
from tensorwise.model.facts.text_data import BadSetup
from tensorwise.model.frames import Frame
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, Many, count_of, items_of
from tensorwise.model.values.dims import ANONYMOUS
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.tokens import TokenCount, nested
from tensorwise.model.values.unknown import SOME_STR, UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size


@method(Tokenizer, "encode")
def _ids(run: Machine, self: Tokenizer, text: Value, text_pair: Value = None, **kw: Value) -> Value:
    # A list is the tokens of one text before version 5, and a batch since.
    if items_of(text) is not None and kw.get("is_split_into_words") is not True:
        text = UNKNOWN
    elif kind_of(text) is not str and items_of(text) is None:
        text = SOME_STR
    return run.item(self.call(run, (text, text_pair), kw), "input_ids")


@method(Tokenizer, "pad")
def _pad(run: Machine, self: Tokenizer, encoded_inputs: Value, **options: Value) -> Value:
    sample, size = entries_of(encoded_inputs), None
    if (samples := items_of(encoded_inputs)) is not None:
        sample, size = entries_of(element_of(samples)), count_of(samples)
    elif sample is not None:
        columns = {key: items_of(column) for key, column in sample.entries.known.items()}
        rows = {key: element_of(items) if items else UNKNOWN for key, items in columns.items()}
        if (ids := columns.get("input_ids")) and measure(run, rows["input_ids"]).shape:
            sample, size = Dict(rows, sample.entries.others), count_of(ids)
    is_plain = options.keys().isdisjoint((UNKNOWN_KEYWORDS, "return_attention_mask"))
    if sample is None or size is None or options.get("return_tensors") != "pt" or not is_plain:
        return UNKNOWN
    return Stacking(run, size, run.site, "padding").pad(self, sample, options)


def _makes_one_sample(frame: Frame | None) -> bool:
    while frame and not (frame.function and frame.function.name == "__getitem__"):
        frame = frame.parent
    return frame is not None


@method(Tokenizer, "apply_chat_template")
def _chat(run: Machine, self: Tokenizer, conversation: Value, **options: Value) -> Value:
    if UNKNOWN_KEYWORDS in options:
        return UNKNOWN
    if "chat_template" not in options:
        self.need(run, "chat_template")
    turns = items_of(conversation)
    is_one = entries_of(element_of(turns)) if turns else _makes_one_sample(run.frame)
    text: Value = SOME_STR if is_one else UNKNOWN
    if turns and items_of(element_of(turns)):
        text = List(Many(SOME_STR, count_of(turns)))
    if options.get("tokenize") is False:
        return text
    as_dict = options.get("return_dict", declarations.is_since(run, 5))
    if "return_assistant_tokens_mask" in options or options.get("tokenize", True) is not True:
        return UNKNOWN
    encoded = self.call(run, (text,), options)
    if not isinstance(as_dict, bool):
        return UNKNOWN
    return encoded if as_dict else run.item(encoded, "input_ids")


def _decoded_shape(run: Machine, ids: Value) -> Shape | None:
    is_intact = isinstance(ids, Array) or (isinstance(ids, Tensor) and ids.owner.written is None)
    if is_intact and getattr(ids, "bounds", None) == IGNORED:
        problem = "labels are padded with -100, which is no token: replace it before decoding"
        run.blame(
            BadSetup(problem), "decode", {}, assuming(Basis.CIRCUMSTANCE, "once one is padded")
        )
    return measure(run, ids).shape


@method(Tokenizer, "decode")
def _decode(run: Machine, self: Tokenizer, token_ids: Value, *args: Value, **kw: Value) -> Value:
    shape = _decoded_shape(run, token_ids)
    return SOME_STR if shape is not None and len(shape) < 2 else UNKNOWN


@method(Tokenizer, "batch_decode")
def _decode_all(
    run: Machine, self: Tokenizer, sequences: Value, *args: Value, **kw: Value
) -> Value:
    shape = _decoded_shape(run, sequences) or ()
    return List(Many(SOME_STR, shape[0] if len(shape) == 2 else None))


@method(Tokenizer, "convert_tokens_to_ids")
def _to_ids(run: Machine, self: Tokenizer, tokens: Value) -> Value:
    items = items_of(tokens)
    return self.id_of(tokens) if items is None else nested(some_size(), (count_of(items),))


@method(Tokenizer, "tokenize")
def _pieces(run: Machine, self: Tokenizer, *args: Value, **options: Value) -> Value:
    return List(Many(SOME_STR, TokenCount(run.site, None, False, ANONYMOUS).dim))


method(Tokenizer, "get_vocab")(lambda run, self: Dict({}, some_size()))
method(Tokenizer, "save_pretrained")(lambda run, self, *args, **kwargs: UNKNOWN)
