"""An attention mask does not fit the sequences that it is for.

A padding mask is `[batch, keys]`, and an attention mask `[queries, keys]`, whatever the layout of
the data. The attention and Transformer layers are time-first unless told otherwise, so a mask
that looks transposed usually means that `batch_first=True` is missing.

Reported:

    layer = nn.TransformerEncoderLayer(16, 2)
    padding = torch.zeros(4, 9, dtype=torch.bool)
    encoded = layer(torch.zeros(4, 9, 16), src_key_padding_mask=padding)

Instead:

    layer = nn.TransformerEncoderLayer(16, 2, batch_first=True)
    padding = torch.zeros(4, 9, dtype=torch.bool)
    encoded = layer(torch.zeros(4, 9, 16), src_key_padding_mask=padding)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import AttentionMaskShape
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.axes import SWAPS, loader_batch, realigned, same_shape, same_size
from tensorwise_rules.queries.operands import operation_name
from tensorwise_rules.queries.sequences import layout_fixes, steps_through_batch
from tensorwise_rules.queries.words import appended, name_of, shape_note, shape_of


@rule("shape/attention-mask", Severity.ERROR)
def check(fault: AttentionMaskShape) -> Iterator[Complaint]:
    where, mask = fault.where, fault.mask
    meaning = "[batch, keys]" if fault.parameter.endswith("padding_mask") else "[queries, keys]"
    meaning = f"{meaning} = " if len(fault.expected) == 2 else ""
    reason, fixes = "", _reshaping(fault)
    if _layout_is_wrong(fault):
        batch_first = bool(fault.operands["batch_first"])
        reason = (
            f"; with `batch_first={batch_first}` it takes axis {int(not batch_first)} of "
            f"{shape_of(fault.query)} for the batch"
        )
        fixes = layout_fixes(where.layer, not batch_first)
    yield Complaint(
        f"{operation_name(where)} needs its `{fault.parameter}` as {meaning}"
        f"{spell_shape(fault.expected)}, but {name_of(where, mask, 'the one given')} has the shape "
        f"{shape_of(mask)}{reason}",
        shape_note(mask),
        fixes,
        assumptions_of(fault.expected, mask.shape),
    )


def _layout_is_wrong(fault: AttentionMaskShape) -> bool:
    query, mask, batch_first = fault.query, fault.mask, fault.operands.get("batch_first")
    if not isinstance(batch_first, int) or query.rank != 3 or mask.rank != 2:
        return False
    batch = query.dims[int(not batch_first)]
    if loader_batch(batch) or mask.op in SWAPS:
        return False
    if not fault.parameter.endswith("padding_mask"):
        return same_size(mask.dims[0], batch)
    is_flipped = same_shape(mask.dims[::-1], fault.expected)
    return steps_through_batch(fault.operands) or (is_flipped and not batch_first)


def _reshaping(fault: AttentionMaskShape) -> list[Fix]:
    where, mask, expected = fault.where, fault.mask, fault.expected
    suffix = realigned(mask.dims, expected)
    if mask.rank == 2 and same_shape(mask.dims[::-1], expected):
        suffix = ".T"
    elif len(expected) == 4 and same_shape(mask.dims, (expected[0], expected[3])):
        suffix = "[:, None, None, :]"
    elif len(expected) == 4 and same_shape(mask.dims, (expected[0], *expected[2:])):
        suffix = ".unsqueeze(1)"
    return appended(where, mask, suffix, "Reshape the mask")
