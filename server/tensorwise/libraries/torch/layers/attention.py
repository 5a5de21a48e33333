"""MultiheadAttention and the Transformer layers."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial

from tensorwise.engine.flow import escape, summaries
from tensorwise.engine.registry import function, lookup
from tensorwise.engine.tensors import tensor_calls
from tensorwise.engine.tensors.overrides import is_intercepted
from tensorwise.libraries.torch.layers.declare import (
    Members,
    after_construction,
    build,
    class_named,
    layer,
    optional,
    parameter,
)
from tensorwise.model.machine import Machine
from tensorwise.model.provenance import before
from tensorwise.model.values.containers import List, Many, members_of
from tensorwise.model.values.dims import Dim, as_dim, differs
from tensorwise.model.values.dtypes import BOOL
from tensorwise.model.values.heap import tick
from tensorwise.model.values.objects import Args, Builtin, Descriptor, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.ops import attention, linear
from tensorwise.ops.activations import require_divisible
from tensorwise.ops.registry import Autocast, Op

MAX_LAYERS = 128
SETTINGS = ("embed_dim", "num_heads", "batch_first")
# Each mask, with the hint that it is causal and the padding mask that it is merged with.
CAUSAL_HINTS = {
    "attn_mask": ("is_causal", "key_padding_mask"),
    "src_mask": ("is_causal", "src_key_padding_mask"),
    "tgt_mask": ("tgt_is_causal", "tgt_key_padding_mask"),
    "memory_mask": ("memory_is_causal", "memory_key_padding_mask"),
}


def _dropped_masks(op: Op, args: Args, kwargs: Kwargs) -> list[Tensor]:
    """Torch drops a mask that is said to be causal, unless it must merge it or give weights."""
    try:
        given = {**op.signature.defaults, **op.signature.assign(args, kwargs)}
    except NotKnown:
        return []
    return [
        mask
        for name, (hint, padding) in CAUSAL_HINTS.items()
        if isinstance(mask := given.get(name), Tensor) and given[hint] is not False
        if not isinstance(given[padding], Tensor) and given.get("need_weights") is not True
    ]


def _anywhere(mask: Tensor) -> Tensor:
    """The mask, for an op that does not mind its device."""
    placeless = copy.copy(mask)
    placeless.device = None
    return placeless


def _as_detected(mask: Value, hint: Value, padding: Value) -> Value:
    """Given no hint, a stack of layers looks whether the mask's values are the causal ones."""
    if hint is not None or not isinstance(mask, Tensor) or isinstance(padding, Tensor):
        return mask
    made = before(mask, ("to",))
    is_filled = made.op in ("zeros", "ones", "rand", "randn") and made.written is None
    return mask if is_filled or len(mask.shape or ()) > 2 else _anywhere(mask)


def _attend(name: str, body: Callable[..., Value], child: str, cast: Autocast) -> Builtin:
    """The op gets its settings from the layer's attention, and a weight for device and dtype."""
    op = Op(name, body, saves="weight", autocast=cast)

    def forward(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> Value:
        heads = run.attribute(self, child) if child else self
        if not isinstance(heads, Instance) or (child and heads.cls is not MULTI_HEAD):
            return escape.unknown_from(*args, *kwargs.values())
        settings = (*SETTINGS, *(() if child else ("kdim", "vdim", "bias_k", "add_zero_attn")))
        kwargs.update({setting: run.attribute(heads, setting) for setting in settings})
        kwargs["weight"] = run.attribute(run.attribute(heads, "out_proj"), "weight")
        for mask in _dropped_masks(op, args, kwargs):
            args = tuple(_anywhere(mask) if value is mask else value for value in args)
            kwargs = {name: _anywhere(mask) if v is mask else v for name, v in kwargs.items()}
        return tensor_calls.apply(run, op, args, kwargs)

    return Builtin("forward", forward)


@layer(
    "MultiheadAttention",
    _attend("multi_head_attention", attention.multi_head_attention, "", Autocast.LOWER),
)
def multi_head(
    embed_dim: Dim,
    num_heads: Dim,
    dropout: Value = 0.0,
    bias: Value = True,
    add_bias_kv: Value = False,
    add_zero_attn: Value = False,
    kdim: Value = None,
    vdim: Value = None,
    batch_first: Value = False,
) -> Members:
    require_divisible(embed_dim, num_heads, "embed_dim", "num_heads")
    keys, values = (embed_dim if size is None else as_dim(size) for size in (kdim, vdim))
    members: Members = {"kdim": keys, "vdim": values}
    if num_heads != 0:
        members["head_dim"] = embed_dim // num_heads
    if keys == embed_dim == values:
        members["in_proj_weight"] = parameter(3 * embed_dim, embed_dim)
    elif differs(keys, embed_dim) or differs(values, embed_dim):
        for letter, size in zip("qkv", (embed_dim, keys, values), strict=True):
            members[f"{letter}_proj_weight"] = parameter(embed_dim, size)
    else:
        members["in_proj_weight"] = UNKNOWN
    members["in_proj_bias"] = optional(bias, parameter(3 * embed_dim))
    members["bias_k"] = optional(add_bias_kv, parameter(1, 1, embed_dim))
    members["bias_v"] = optional(add_bias_kv, parameter(1, 1, embed_dim))
    return members


MULTI_HEAD = class_named("MultiheadAttention")
_FUNCTIONAL_PARAMETERS = """query key value embed_dim_to_check num_heads in_proj_weight in_proj_bias
    bias_k bias_v add_zero_attn dropout_p out_proj_weight""".split()
_PROJECTED = Op("multi_head_attention_forward", linear.linear, autocast=Autocast.UNKNOWN)


@function("torch.nn.functional.multi_head_attention_forward")
def _functional(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
    """Only the shape of its output is known, which is that of the projected queries."""
    given = dict(zip(_FUNCTIONAL_PARAMETERS, args, strict=False)) | kwargs
    escape.lose_graph((args, tuple(kwargs.values())))
    operands = given.get("query", UNKNOWN), given.get("out_proj_weight", UNKNOWN)
    return tensor_calls.apply(run, _PROJECTED, operands, {}), UNKNOWN


@after_construction("MultiheadAttention")
def _add_projection(run: Machine, given: Members, factory: Kwargs) -> Members:
    size = given["embed_dim"]
    return {"out_proj": build(run, "Linear", size, size, given["bias"], **factory)}


def _block_forward(half: str, body: Callable[..., Value]) -> Builtin:
    return _attend(f"transformer_{half}_layer", body, "self_attn", Autocast.UNKNOWN)


@layer("TransformerEncoderLayer", _block_forward("encoder", attention.encoder_layer))
@layer("TransformerDecoderLayer", _block_forward("decoder", attention.decoder_layer))
def block(
    d_model: Dim,
    nhead: Dim,
    dim_feedforward: Dim = 2048,
    dropout: Value = 0.1,
    activation: Value = "relu",
    layer_norm_eps: Value = 1e-5,
    batch_first: Value = False,
    norm_first: Value = False,
    bias: Value = True,
) -> None:
    require_divisible(d_model, nhead, "d_model", "nhead")


def _block_parts(attentions: list[str], run: Machine, given: Members, factory: Kwargs) -> Members:
    size, hidden, rate = given["d_model"], given["dim_feedforward"], given["dropout"]
    options = {"bias": given["bias"], **factory}
    order = {"batch_first": given["batch_first"]}
    parts: Members = {
        name: build(run, "MultiheadAttention", size, given["nhead"], rate, **order, **options)
        for name in attentions
    }
    parts["linear1"] = build(run, "Linear", size, hidden, **options)
    parts["dropout"] = build(run, "Dropout", rate)
    parts["linear2"] = build(run, "Linear", hidden, size, **options)
    numbers = range(1, len(attentions) + 2)
    parts.update({f"norm{n}": build(run, "LayerNorm", size, **options) for n in numbers})
    parts.update({f"dropout{n}": build(run, "Dropout", rate) for n in numbers})
    if isinstance(given["activation"], str):
        parts["activation"] = lookup(f"torch.nn.functional.{given['activation']}")
    return parts


for _name, _attentions in (
    ("Encoder", ["self_attn"]),
    ("Decoder", ["self_attn", "multihead_attn"]),
):
    after_construction(f"Transformer{_name}Layer")(partial(_block_parts, _attentions))


def _call_part(run: Machine, part: Value, *args: Value, **kwargs: Value) -> Value:
    """A fault in one of torch's own parts belongs to the call that the program wrote."""
    if isinstance(part, Instance) and part.cls.site is None and not is_intercepted(run, part):
        return run.call_method(part, "forward", *args, **kwargs)
    return run.invoke(part, args, kwargs)


def _through_layers(
    run: Machine, self: Value, value: Value, *args: Value, **kwargs: Value
) -> Value:
    for member in members_of(run.iterate(run.attribute(self, "layers"))):
        value = _call_part(run, member, value, *args, **kwargs)
    norm = run.attribute(self, "norm")
    return value if norm is None else run.call(norm, value)


def _encode(
    run: Machine,
    self: Value,
    src: Value,
    mask: Value = None,
    src_key_padding_mask: Value = None,
    is_causal: Value = None,
) -> Value:
    mask = _as_detected(mask, is_causal, src_key_padding_mask)
    masks = {"src_mask": mask, "src_key_padding_mask": src_key_padding_mask}
    return _through_layers(run, self, src, **masks, is_causal=is_causal or False)


def _decode(
    run: Machine,
    self: Value,
    tgt: Value,
    memory: Value,
    tgt_mask: Value = None,
    memory_mask: Value = None,
    tgt_key_padding_mask: Value = None,
    memory_key_padding_mask: Value = None,
    tgt_is_causal: Value = None,
    memory_is_causal: Value = False,
) -> Value:
    if getattr(tgt_mask, "dtype", None) is not BOOL:  # only an encoder converts before it looks
        tgt_mask = _as_detected(tgt_mask, tgt_is_causal, tgt_key_padding_mask)
    return _through_layers(
        run,
        self,
        tgt,
        memory,
        tgt_mask=tgt_mask,
        memory_mask=memory_mask,
        tgt_key_padding_mask=tgt_key_padding_mask,
        memory_key_padding_mask=memory_key_padding_mask,
        tgt_is_causal=tgt_is_causal or False,
        memory_is_causal=memory_is_causal,
    )


@layer("TransformerEncoder", Builtin("forward", _encode))
def encoder(
    encoder_layer: Value,
    num_layers: Dim,
    norm: Value = None,
    enable_nested_tensor: Value = True,
    mask_check: Value = True,
) -> Members:
    return {"layers": None, "norm": norm}


@layer("TransformerDecoder", Builtin("forward", _decode))
def decoder(decoder_layer: Value, num_layers: Dim, norm: Value = None) -> Members:
    return {"layers": None, "norm": norm}


@after_construction("TransformerEncoder TransformerDecoder", called=True)
def _clone_layers(run: Machine, given: Members, factory: Kwargs) -> Members:
    name = "encoder_layer" if "encoder_layer" in given else "decoder_layer"
    count, clone = as_dim(given["num_layers"]), lookup("copy.deepcopy")
    if isinstance(count, int) and count <= MAX_LAYERS:
        clones = List([run.call(clone, given[name]) for _ in range(count)])
    else:
        began = tick()
        clones = List(Many(run.call(clone, given[name]), count))
        summaries.summarise_contents(clones.items, began)
    return {"layers": build(run, "ModuleList", clones), name: None}


def _transform(
    run: Machine,
    self: Value,
    src: Value,
    tgt: Value,
    src_mask: Value = None,
    tgt_mask: Value = None,
    memory_mask: Value = None,
    src_key_padding_mask: Value = None,
    tgt_key_padding_mask: Value = None,
    memory_key_padding_mask: Value = None,
    src_is_causal: Value = None,
    tgt_is_causal: Value = None,
    memory_is_causal: Value = False,
) -> Value:
    memory = _call_part(
        run,
        run.attribute(self, "encoder"),
        src,
        mask=src_mask,
        src_key_padding_mask=src_key_padding_mask,
        is_causal=src_is_causal,
    )
    return _call_part(
        run,
        run.attribute(self, "decoder"),
        tgt,
        memory,
        tgt_mask=tgt_mask,
        memory_mask=memory_mask,
        tgt_key_padding_mask=tgt_key_padding_mask,
        memory_key_padding_mask=memory_key_padding_mask,
        tgt_is_causal=tgt_is_causal,
        memory_is_causal=memory_is_causal,
    )


@layer("Transformer", Builtin("forward", _transform))
def transformer(
    d_model: Dim = 512,
    nhead: Dim = 8,
    num_encoder_layers: Dim = 6,
    num_decoder_layers: Dim = 6,
    dim_feedforward: Dim = 2048,
    dropout: Value = 0.1,
    activation: Value = "relu",
    custom_encoder: Value = None,
    custom_decoder: Value = None,
    layer_norm_eps: Value = 1e-5,
    batch_first: Value = False,
    norm_first: Value = False,
    bias: Value = True,
) -> None:
    if custom_encoder is None or custom_decoder is None:
        require_divisible(d_model, nhead, "d_model", "nhead")


@after_construction("Transformer", called=True)
def _halves(run: Machine, given: Members, factory: Kwargs) -> Members:
    shared = ("d_model", "nhead", "dim_feedforward", "dropout", "activation", "batch_first", "bias")
    settings = {name: given[name] for name in shared}
    parts: Members = {"activation": None}
    for half in ("encoder", "decoder"):
        part = given[f"custom_{half}"]
        if part is None:
            name = f"Transformer{half.title()}"
            one = build(run, f"{name}Layer", **settings, **factory)
            norm = build(run, "LayerNorm", given["d_model"], bias=given["bias"], **factory)
            part = build(run, name, one, given[f"num_{half}_layers"], norm)
        parts.update({half: part, f"custom_{half}": None})
    return parts


def _causal_mask(run: Machine, sz: Value, device: Value = None, dtype: Value = None) -> Value:
    mask = run.call(lookup("torch.full"), (sz, sz), float("-inf"), device=device, dtype=dtype)
    return mask if isinstance(mask, Tensor) else UNKNOWN


class_named("Transformer").vars["generate_square_subsequent_mask"] = Descriptor(
    "staticmethod", Builtin("torch.nn.Transformer.generate_square_subsequent_mask", _causal_mask)
)
