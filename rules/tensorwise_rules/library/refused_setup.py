"""`Trainer`, a dataset, a collator or a processor refuses what it is given.

Settings contradict each other, an evaluation has no dataset or lacks the metric that picks the best
model, the data is not a dataset of dicts, or a sound has another sampling rate than the model's.
`map` needs a dict whose columns are equally long, and a tokenizer cannot decode the label -100.

Reported:

    from transformers import TrainingArguments

    args = TrainingArguments("out", eval_strategy="epoch", load_best_model_at_end=True)

Instead:

    from transformers import TrainingArguments

    args = TrainingArguments(
        "out", eval_strategy="epoch", save_strategy="epoch", load_best_model_at_end=True
    )
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import BadSetup
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note


@rule("library/refused-setup", Severity.ERROR, needs=Facts.may_blame)
def check(fault: BadSetup) -> Iterator[Complaint]:
    site, place, fixes = fault.where.site, fault.place, []
    if fault.keyword and fault.cure:
        fixes = edits.keyword_fixes("Use `{}`", place, fault.keyword, fault.cure)
    related = note(place, "it is made here") if place and place.node is not site.node else []
    yield Complaint(fault.problem, related, fixes, cause=fault.problem)
