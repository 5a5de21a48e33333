"""A token's id lies beyond a Hugging Face model's embedding table.

Tokens that are added to a tokenizer get new ids, for which the model has no rows until
`resize_token_embeddings` is called. The same happens with the tokenizer of another model, and with
`token_type_ids` of 1 in a model that knows one type. On a GPU this shows only as "device-side
assert triggered".

Reported:

    from transformers import GPT2Config, GPT2Model

    model = GPT2Model(GPT2Config(vocab_size=50, n_embd=24, n_layer=1))
    output = model(torch.tensor([[7, 50]]))

Instead:

    from transformers import GPT2Config, GPT2Model

    model = GPT2Model(GPT2Config(vocab_size=50, n_embd=24, n_layer=1))
    model.resize_token_embeddings(51)
    output = model(torch.tensor([[7, 50]]))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import IndicesTaken
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.edits import lines
from tensorwise_rules.library._model_calls import beyond, made_here, model_name
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import after_methods, method_name, note, receiver_of
from tensorwise_rules.queries.words import count, name_of

ADDING = ("add_tokens", "add_special_tokens")


@rule("library/vocabulary", Severity.ERROR, unless=lambda fact: fact.role == "labels")
def check(fact: IndicesTaken, facts: Facts) -> Iterator[Complaint]:
    if (found := beyond(fact, facts)) is None:
        return
    (values, assumptions), where = found, fact.where
    are_tokens = fact.role.endswith("input_ids")
    added = _last_addition(values.site) if are_tokens and values.low >= 0 else None
    yield Complaint(
        f"{model_name(where)} has embeddings for "
        f"{count(fact.count, 'token' if are_tokens else 'value')}, so its `{fact.role}` end at "
        f"{fact.count - 1}, but {name_of(where, fact.indices)} "
        + (f"reaches {values.high}" if values.low >= 0 else f"holds {values.low}"),
        note(added, "tokens are added here")
        + note(values.site, "the values come from here")
        + made_here(fact.model),
        _resized(fact.model.site, added) if added and fact.model.site else [],
        assumptions,
        cause=fact.model,
    )


def _last_addition(tokenized: Site | None) -> Site | None:
    calls = nodes_of(tokenized.file.tree, ast.Call) if tokenized else ()
    adding = [call for call in calls if method_name(call) in ADDING]
    if len({ast.unparse(getattr(it.func, "value", it)) for it in adding}) > 1:
        return None  # there are several tokenizers
    return tokenized.at(max(adding, key=lambda it: it.lineno)) if tokenized and adding else None


def _resized(made: Site, added: Site) -> list[Fix]:
    moved = after_methods(made, "to", "cuda", "eval", "train")
    target, tokenizer = bindings.assigned_to(moved), receiver_of(added)
    if target is None or tokenizer is None or made.scope is not added.scope:
        return []
    text = f"{target.text}.resize_token_embeddings(len({tokenizer.text}))"
    anchor = lines.sibling_around(added, made.statement)
    last = anchor if anchor and anchor.span > made.span else made.statement
    return [Fix(f"Add `{text}`", lines.add_after(last, text))]
