"""A tokenizer's attention mask or segment ids reach another parameter of the model.

Families order their parameters differently: BERT takes `attention_mask` second, and GPT-2 takes its
cache there. All these tensors have one shape, so often nothing fails. Pass them by keyword.

Reported:

    from transformers import BertConfig, BertModel, BertTokenizer

    tokenizer = BertTokenizer(vocab={"[UNK]": 0, "[CLS]": 1, "[SEP]": 2})
    text = tokenizer("a", "b", return_token_type_ids=True, return_tensors="pt")
    model = BertModel(BertConfig(hidden_size=24, num_hidden_layers=1))
    model(text["input_ids"], text["token_type_ids"])

Instead:

    from transformers import BertConfig, BertModel, BertTokenizer

    tokenizer = BertTokenizer(vocab={"[UNK]": 0, "[CLS]": 1, "[SEP]": 2})
    text = tokenizer("a", "b", return_token_type_ids=True, return_tensors="pt")
    model = BertModel(BertConfig(hidden_size=24, num_hidden_layers=1))
    model(text["input_ids"], token_type_ids=text["token_type_ids"])
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.pretrained import PartMisplaced
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.library._model_calls import model_name


@rule("library/misplaced-input", Severity.WARNING)
def check(fact: PartMisplaced) -> Iterator[Complaint]:
    yield Complaint(
        f"{model_name(fact.where)} gets the tokenizer's `{fact.part}` as its `{fact.role}`: pass "
        "each under its own keyword"
    )
