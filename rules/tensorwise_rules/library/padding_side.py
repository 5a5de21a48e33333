"""Prompts that are padded on the right are given to `generate`.

A model such as GPT-2 continues each row from its last position. With padding on the right, that is
a padding token in all but the longest prompt, and what follows is nonsense. The attention mask does
not help. Pad on the left to generate.

Reported:

    from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

    tokenizer = GPT2Tokenizer({"a": 0, "b": 1}, [], pad_token="b")
    model = GPT2LMHeadModel(GPT2Config(n_embd=24, n_layer=1)).eval()
    prompts = tokenizer(["a", "a a a"], padding=True, return_tensors="pt")
    model.generate(**prompts, max_new_tokens=1)

Instead:

    from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

    tokenizer = GPT2Tokenizer({"a": 0, "b": 1}, [], pad_token="b", padding_side="left")
    model = GPT2LMHeadModel(GPT2Config(n_embd=24, n_layer=1)).eval()
    prompts = tokenizer(["a", "a a a"], padding=True, return_tensors="pt")
    model.generate(**prompts, max_new_tokens=1)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import Continued, IndicesTaken
from tensorwise.model.provenance import before
from tensorwise.model.values.tokens import RIGHT_PADDED
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import keyword_of
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.axes import operand
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.uses import tensors_of

MOVES = ("to", "cuda", "cpu", "long", "clone", "contiguous", "detach")


@rule("library/padding-side", Severity.WARNING, consults="sum")
def check(fact: Continued, facts: Facts) -> Iterator[Complaint]:
    ids = before(fact.ids, MOVES)
    made = operand(ids, RIGHT_PADDED)
    if not isinstance(made, Site) or ids.owner.written or fact.ids.owner.written:
        return
    if ids.site and any(map(_is_one_prompt, edits.arguments(ids.site)[:1])):
        return
    # The call alone is changed, since the tokenizer may also pad the texts for training.
    call = ids.site if ids.site and keyword_of(ids.site.node, "padding") else None
    scored = (it for it in facts.of(IndicesTaken) if it.where.site.node is not fact.where.site.node)
    if any(before(it.indices, MOVES) is ids for it in scored):
        call = None  # another call of a model counts on the side that they have
    totals = (tensor for it in facts.named(Applied, "sum") for tensor in tensors_of(it))
    if any(before(it, (*MOVES, "getitem")).site is ids.site for it in totals):
        call = None  # so do the lengths, with which the answers are cut out
    fixes = edits.keyword_fixes("Pad on the left", call, "padding_side", '"left"')
    if facts.may_blame(fact.where, fact.ids):
        yield Complaint(
            "the prompts are padded on the right, so the shorter ones are continued from a padding "
            'token: use `padding_side="left"`',
            note(made, "this tokenizer pads on the right"),
            fixes,
            cause=made.node,
        )


def _is_one_prompt(texts: Site) -> bool:
    """Alone or repeated, so that nothing is padded."""
    if any(it.arg == "max_length" for it in getattr(texts.parent, "keywords", ())):
        return False
    match (bindings.bound_value(texts) or texts).node:
        case ast.Subscript(slice=ast.Slice(ast.Name(a), ast.BinOp(ast.Name(b), ast.Add(), step))):
            return a == b and getattr(step, "value", None) == 1
    return bindings.is_repetition(texts)
