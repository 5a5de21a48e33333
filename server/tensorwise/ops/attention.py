"""Scaled dot-product attention, and the multi-head attention of torch.nn."""

from __future__ import annotations

from dataclasses import dataclass

from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.shapes import AttentionMaskShape, InnerMismatch
from tensorwise.model.values.dims import Dim, differs, shapes_differ, show_as, symbol
from tensorwise.model.values.dtypes import DType, Kind
from tensorwise.model.values.tensor import NeedsShape, Shape, Tensor, unranked
from tensorwise.model.values.unknown import NotKnown, OneOf, Value
from tensorwise.ops.common import (
    better_known,
    broadcast_dims,
    broadcast_shapes,
    common_dtype,
    need_input_size,
    need_least_rank,
    need_rank,
    need_same_sizes,
)
from tensorwise.ops.recurrent import sequence_shape
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.signature import Number
from tensorwise.ops.windows import HAS_BATCH, is_empty


def check_mask_dtype(mask: Tensor) -> None:
    if mask.dtype is not None and mask.dtype.kind is Kind.INTEGER:
        raise UnsupportedDType(mask, "bool")


@op("F.scaled_dot_product_attention", autocast=Autocast.LOWER)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Value = None,
    dropout_p: Number = 0.0,
    is_causal: Number = False,
    scale: Number = None,
    enable_gqa: Value = False,
) -> Tensor:
    dtype = common_dtype(query, key, value)
    if query.shape is None or key.shape is None or value.shape is None:
        return unranked(value.last_dim, dtype)
    for operand in (query, key, value):
        need_least_rank(operand, 2, 3, 4)
        if is_empty(operand):
            raise NotKnown
    if differs(query.shape[-1], key.shape[-1]):
        raise InnerMismatch(query, key, -1, -1)
    batch = query.shape[:-2]
    if enable_gqa is False:
        for other in (key, value):
            batch = broadcast_shapes(query, other, batch, other.dims[:-2], offset=2)
    elif not query.rank == key.rank == value.rank:
        return unranked(value.last_dim, dtype)
    else:
        for other in (key, value):
            batch = (*broadcast_shapes(query, other, batch[:-1], other.dims[:-3], 3), *batch[-1:])
    if isinstance(attn_mask, Tensor):
        check_mask_dtype(attn_mask)
        scores = (*batch, query.shape[-2], key.shape[-2])
        pairs = zip(reversed(scores), reversed(attn_mask.shape or ()), strict=False)
        if any(broadcast_dims(*pair) is None for pair in pairs):
            raise AttentionMaskShape(attn_mask, "attn_mask", scores, query)
    return Tensor((*batch, query.shape[-2], value.shape[-1]), dtype)


@dataclass
class Attention:
    """One attention between sequences. Its methods check what a call of a layer was given."""

    query: Tensor
    key: Tensor
    heads: Dim
    batch_first: Value

    def check_features(self, tensor: Tensor, expected: Dim, parameter: str) -> None:
        if tensor.shape is None:
            if tensor is self.query or len(self.query.dims) == 3:
                shape = sequence_shape(tensor, expected, self.batch_first)
                raise NeedsShape(tensor, shape, HAS_BATCH if tensor is self.query else None)
            raise NotKnown
        allowed = (2, 3) if tensor is self.query else (self.query.rank,)
        need_rank(tensor, *allowed)
        if is_empty(tensor):
            raise NotKnown
        need_input_size(tensor, -1, expected, "features", parameter)

    def sizes(self) -> tuple[Shape, Dim, Dim]:
        """The batch axis if there is one, the number of queries and the number of keys."""
        query, key = self.query.dims, self.key.dims
        if len(query) == 2:
            return (), query[0], key[0]
        if not isinstance(self.batch_first, int):
            return (symbol(),), symbol(), symbol()
        batch, time = (0, 1) if self.batch_first else (1, 0)
        need_same_sizes(self.query, self.key, batch)
        show_as(query[batch], "batch")
        show_as(query[time], "T")
        return (better_known(query[batch], key[batch]),), query[time], key[time]

    def check_masks(self, **masks: Value) -> None:
        batch, queries, keys = self.sizes()
        for name, mask in masks.items():
            if not isinstance(mask, Tensor):
                continue
            check_mask_dtype(mask)
            if mask.shape is None:
                continue
            if name.endswith("padding_mask"):
                expected = (*batch, keys)
            elif mask.rank == 3:
                expected = (self.heads * (batch[0] if batch else 1), queries, keys)
            else:
                expected = (queries, keys)
            if shapes_differ(mask.shape, expected):
                raise AttentionMaskShape(mask, name, expected, self.query)


def _unless_causal(mask: Value, is_causal: Value) -> Value:
    """With the causal hint, torch may not look at the mask."""
    return mask if is_causal is False else None


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_padding_mask: Value = None,
    need_weights: Value = True,
    attn_mask: Value = None,
    average_attn_weights: Value = True,
    is_causal: Value = False,
    *,
    weight: Tensor,
    embed_dim: Dim,
    num_heads: Dim,
    kdim: Dim,
    vdim: Dim,
    batch_first: Value,
    bias_k: Value,
    add_zero_attn: Value,
) -> Value:
    attention = Attention(query, key, num_heads, batch_first)
    attention.check_features(query, embed_dim, "embed_dim")
    attention.check_features(key, kdim, "embed_dim" if kdim is embed_dim else "kdim")
    attention.check_features(value, vdim, "embed_dim" if vdim is embed_dim else "vdim")
    need_same_sizes(key, value, *range(key.rank - 1))
    attention.check_masks(
        key_padding_mask=key_padding_mask, attn_mask=_unless_causal(attn_mask, is_causal)
    )
    dtype = None
    for operand in (query, key, value):
        dtype = common_dtype(operand, weight)
    output = Tensor((*query.dims[:-1], better_known(query.dims[-1], embed_dim)), dtype)
    if need_weights is False:
        return output, None
    batch, queries, keys = attention.sizes()
    for extra in (isinstance(bias_k, Tensor) or bias_k, add_zero_attn):
        if extra is not None and extra is not False:
            keys = keys + 1 if extra is True else symbol()
    heads = () if average_attn_weights else (num_heads,)
    known = isinstance(average_attn_weights, int)
    # Under autocast the weights come from a softmax, and may stay in float32.
    weights = Tensor((*batch, *heads, queries, keys) if known else None, _if_plain(dtype))
    return output, weights if need_weights is True else OneOf((weights, None))


def _if_plain(dtype: DType | None) -> DType | None:
    return dtype if dtype is not None and dtype.itemsize > 2 else None


def encoder_layer(
    src: Tensor,
    src_mask: Value = None,
    src_key_padding_mask: Value = None,
    is_causal: Value = False,
    *,
    weight: Tensor,
    embed_dim: Dim,
    num_heads: Dim,
    batch_first: Value,
) -> Tensor:
    attention = Attention(src, src, num_heads, batch_first)
    attention.check_features(src, embed_dim, "d_model")
    attention.check_masks(
        src_mask=_unless_causal(src_mask, is_causal), src_key_padding_mask=src_key_padding_mask
    )
    shape = (*src.dims[:-1], better_known(src.dims[-1], embed_dim))
    return Tensor(shape, common_dtype(src, weight))


def decoder_layer(
    tgt: Tensor,
    memory: Tensor,
    tgt_mask: Value = None,
    memory_mask: Value = None,
    tgt_key_padding_mask: Value = None,
    memory_key_padding_mask: Value = None,
    tgt_is_causal: Value = False,
    memory_is_causal: Value = False,
    *,
    weight: Tensor,
    embed_dim: Dim,
    num_heads: Dim,
    batch_first: Value,
) -> Tensor:
    own = Attention(tgt, tgt, num_heads, batch_first)
    own.check_features(tgt, embed_dim, "d_model")
    own.check_masks(
        tgt_mask=_unless_causal(tgt_mask, tgt_is_causal), tgt_key_padding_mask=tgt_key_padding_mask
    )
    cross = Attention(tgt, memory, num_heads, batch_first)
    cross.check_features(memory, embed_dim, "d_model")
    cross.check_masks(
        memory_mask=_unless_causal(memory_mask, memory_is_causal),
        memory_key_padding_mask=memory_key_padding_mask,
    )
    common_dtype(memory, weight)
    shape = (*tgt.dims[:-1], better_known(tgt.dims[-1], embed_dim))
    return Tensor(shape, common_dtype(tgt, weight))
