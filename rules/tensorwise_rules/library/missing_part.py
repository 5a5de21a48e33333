"""A Hugging Face model has no part of this name.

Each family names its parts in its own way: the body is `bert` in BERT, `distilbert` in DistilBERT
and `transformer` in GPT-2, and `base_model` in all of them. A bare model is its own body, and has
no head.

Reported:

    from transformers import DistilBertConfig, DistilBertForSequenceClassification

    model = DistilBertForSequenceClassification(DistilBertConfig(dim=24, n_layers=1))
    model.bert.requires_grad_(False)

Instead:

    from transformers import DistilBertConfig, DistilBertForSequenceClassification

    model = DistilBertForSequenceClassification(DistilBertConfig(dim=24, n_layers=1))
    model.distilbert.requires_grad_(False)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import MissingPart
from tensorwise.model.module_tree import children
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.library._model_calls import made_here, may_be_for_another_model
from tensorwise_rules.queries.operands import class_name

BODIES = ("bert", "roberta", "distilbert", "deberta", "albert", "electra", "transformer", "vit")


@rule("library/missing-part", Severity.ERROR)
def check(fact: MissingPart, facts: Facts) -> Iterator[Complaint]:
    site, model, fixes = fact.where.site, fact.model, []
    if may_be_for_another_model(fact.where) or not facts.may_blame(model):
        return
    parts, body = [name for name, _ in children(model)], model.cls.find("base_model_prefix")
    if fact.part in BODIES and body in parts:
        fixes = [Fix(f"Use `{body}`", (edits.replace_end(site, fact.part, str(body)),))]
    yield Complaint(
        f"this {class_name(model)} has no `{fact.part}`; its parts are "
        + ", ".join(f"`{name}`" for name in parts),
        made_here(model),
        fixes,
        model.assumptions,
    )
