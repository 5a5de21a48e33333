"""A column of strings reaches a collator that makes a tensor of everything.

Remove the texts once they are tokenized, and turn the names of classes into numbers. `Trainer`
removes them by itself, unless `remove_unused_columns` is off.

Reported:

    from transformers import BertTokenizer, DataCollatorWithPadding

    collate = DataCollatorWithPadding(BertTokenizer())
    collate([{"input_ids": [2, 1, 3], "label": "good"}])

Instead:

    from transformers import BertTokenizer, DataCollatorWithPadding

    collate = DataCollatorWithPadding(BertTokenizer())
    collate([{"input_ids": [2, 1, 3], "label": 1}])
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.text_data import TextInBatch
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import note


@rule("library/text-in-batch", Severity.ERROR)
def check(fault: TextInBatch) -> Iterator[Complaint]:
    is_label = fault.key in ("label", "labels", "label_ids")
    cure = "turn them into numbers" if is_label else "remove that column"
    yield Complaint(
        f"{fault.key!r} holds strings, of which the collator cannot make a tensor: {cure}",
        note(fault.collator, "the collator is made here"),
        cause=fault.collator.node if fault.collator else None,
    )
