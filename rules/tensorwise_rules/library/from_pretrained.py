"""`from_pretrained` is asked for what the checkpoint cannot give.

A checkpoint that was trained as a classifier has a head for its own classes. With another
`num_labels` that head cannot be loaded, and `ignore_mismatched_sizes=True` starts it afresh. The
same goes for `vocab_size` and other sizes, where starting afresh loses what was learnt.

It also raises for a keyword that the configuration does not have, and for a head that the family
does not have.

Reported:

    from transformers import BertConfig, BertForTokenClassification

    config = BertConfig(vocab_size=50, hidden_size=24, num_hidden_layers=1, num_labels=9)
    BertForTokenClassification(config).save_pretrained("tagger")
    model = BertForTokenClassification.from_pretrained("tagger", num_labels=5)

Instead:

    from transformers import BertConfig, BertForTokenClassification

    config = BertConfig(vocab_size=50, hidden_size=24, num_hidden_layers=1, num_labels=9)
    BertForTokenClassification(config).save_pretrained("tagger")
    model = BertForTokenClassification.from_pretrained(
        "tagger", num_labels=5, ignore_mismatched_sizes=True
    )
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.pretrained import CheckpointMisfit, NoSuchHead, UnknownSetting
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits

CODE = "library/from-pretrained"


@rule(CODE, Severity.ERROR)
def check(fault: CheckpointMisfit) -> Iterator[Complaint]:
    site, title = fault.where.site, "Start the head afresh with `{}`"
    fixes = edits.keyword_fixes(title, site, "ignore_mismatched_sizes", "True")
    yield Complaint(
        f"the checkpoint's weights are for a `{fault.setting}` of {fault.stored}, so they cannot "
        f"be loaded into a model that has {fault.asked}",
        fixes=fixes if fault.setting == "num_labels" else [],
    )


@rule(CODE, Severity.ERROR)
def check_keyword(fault: UnknownSetting) -> Iterator[Complaint]:
    yield Complaint(
        f"`{fault.keyword}` is no setting of a {fault.model}: its configuration has no such field"
    )


@rule(CODE, Severity.ERROR)
def check_head(fault: NoSuchHead) -> Iterator[Complaint]:
    others = ", ".join(f"`{name}`" for name in fault.others)
    yield Complaint(
        f"`{fault.auto}` has no model of the family {fault.family}, which loads with {others}"
    )
