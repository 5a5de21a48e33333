"""A tokenizer lacks the padding token, the mask token or the chat template that a step needs.

The tokenizers of GPT-2 and of many other generators have neither token. It is usual to pad with
the end-of-text token, which needs no new row in the model's embeddings.

Reported:

    from transformers import GPT2Tokenizer

    tokenizer = GPT2Tokenizer()
    batch = tokenizer(["one", "and two"], padding=True)

Instead:

    from transformers import GPT2Tokenizer

    tokenizer = GPT2Tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    batch = tokenizer(["one", "and two"], padding=True)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import MissingToken
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import library_name
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, values_given

PROBLEMS = {
    "pad_token": "the texts are to be padded, but this tokenizer has no padding token",
    "mask_token": "`mlm=True` masks tokens, but this tokenizer has no mask token",
    "chat_template": "this tokenizer has no chat template: its model was not made for chat",
}


@rule("library/missing-token", Severity.ERROR, needs=Facts.knows_callers)
def check(fault: MissingToken, facts: Facts) -> Iterator[Complaint]:
    if not facts.is_unscreened(fault.where):
        return
    related = note(fault.loaded, "the tokenizer is loaded here")
    cause = fault.loaded.node, fault.role
    yield Complaint(PROBLEMS[fault.role], related, _fixes(fault, facts), cause=cause)


def _fixes(fault: MissingToken, facts: Facts) -> list[Fix]:
    site, target = fault.where.site, bindings.assigned_to(fault.loaded)
    if fault.role == "mask_token" and isinstance(site.node, ast.Call):
        names = (library_name(it.file, it.node) for it in facts.uses("transformers"))
        if not fault.has_end or any(name.endswith("MaskedLM") for name in names):
            return []  # a model that sees the whole text would learn to copy it
        return edits.keyword_fixes("Predict the next token, with `{}`", site, "mlm", "False", 1)
    if fault.role != "pad_token" or not fault.has_end or target is None:
        return []
    # A flag may name another model, whose own padding token has to stay.
    own = f"{target.text}.pad_token or " * bool(assumptions_of(*values_given(fault.loaded)[:1]))
    text = f"{target.text}.pad_token = {own}{target.text}.eos_token"
    return [Fix("Pad with the end-of-text token", lines.add_after(target.statement, text))]
