"""A tokenizer takes the words of one sample for a batch of texts.

Given a list, it makes one sequence of each item, so that a batch of such samples has three axes.
`is_split_into_words=True` says that the list is one text.

Reported:

    from transformers import BertTokenizer, DistilBertConfig, DistilBertModel

    tokenizer = BertTokenizer()
    model = DistilBertModel(DistilBertConfig(vocab_size=5, dim=8, n_heads=2, n_layers=1))
    words = f"drawn at {torch.rand(1)} for the first time".split()
    ids = tokenizer(words, padding="max_length", truncation=True, max_length=3)["input_ids"]
    output = model(torch.tensor(ids).unsqueeze(0))

Instead:

    from transformers import BertTokenizer, DistilBertConfig, DistilBertModel

    tokenizer = BertTokenizer()
    model = DistilBertModel(DistilBertConfig(vocab_size=5, dim=8, n_heads=2, n_layers=1))
    words = f"drawn at {torch.rand(1)} for the first time".split()
    ids = tokenizer(words, is_split_into_words=True)["input_ids"]
    output = model(torch.tensor(ids).unsqueeze(0))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.pretrained import IndicesTaken
from tensorwise.model.provenance import first_step
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import bounded_in
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.library._model_calls import model_name
from tensorwise_rules.queries.operands import note


@rule("library/words-as-batch", Severity.WARNING, unless=lambda fact: fact.role != "input_ids")
def check(fact: IndicesTaken) -> Iterator[Complaint]:
    shape = fact.indices.shape or ()
    if len(shape) != 3 or fact.is_folded:
        return
    if (isinstance(shape[1], Poly) or shape[1] > 1) and (call := given_a_list(fact.indices)):
        yield Complaint(
            f"{model_name(fact.where)} takes one sequence for each sample, but gets several: "
            "the tokenizer took each item of a list for a text of its own",
            note(call, "it is given the list here"),
            as_one_text(fact.indices),
        )


def given_a_list(ids: Tensor) -> Site | None:
    """The tokenizer's call."""
    first = first_step(ids)
    call = first.site if first.op == "tokenize" else None
    if first.op == "tensor" and isinstance(first.site, Operation) and first.site.args:
        number = bounded_in(first.site.args[0])
        call = number.site if number and number.is_token else None
    if not isinstance(call, Operation) or not isinstance(call.node, ast.Call) or not call.args:
        return None
    is_list = items_of(call.args[0]) is not None and "is_split_into_words" not in call.kwargs
    return call if is_list and len(call.args) == 1 else None


def as_one_text(ids: Tensor) -> list[Fix]:
    call = given_a_list(ids)
    if "return_tensors" in getattr(call, "kwargs", ()):
        return []
    title = "Say that they are words, with `{}`"
    return edits.keyword_fixes(title, call, "is_split_into_words", "True")
