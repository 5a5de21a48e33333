"""A Hugging Face model cannot take what it is given.

It takes integer ids with a batch axis, and no more tokens than it has positions. A tokenizer's
result has to be spread with `**`, and has to hold tensors. An encoder-decoder needs `labels` or
`decoder_input_ids` too. A classifier that reads the last token needs a `pad_token_id` to find it,
unless the batch has one row.

Reported:

    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(hidden_size=24, num_hidden_layers=1))
    output = model(torch.tensor([101, 7592, 102]))

Instead:

    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(hidden_size=24, num_hidden_layers=1))
    output = model(torch.tensor([101, 7592, 102]).unsqueeze(0))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.pretrained import InputMisfit, NotATensor, UnknownArgument
from tensorwise.model.provenance import first_step
from tensorwise.model.values.containers import List
from tensorwise.model.values.joins import kind_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.library._model_calls import made_here, model_name
from tensorwise_rules.library.words_as_batch import as_one_text
from tensorwise_rules.queries.contents import has_fractions
from tensorwise_rules.queries.operands import argument_at, quoted, written_for
from tensorwise_rules.queries.words import appended, axes, name_of, shape_note, typed
from tensorwise_rules.shape._resizing import resize

CODE = "library/model-input"


@rule(CODE, Severity.ERROR)
def check(fault: InputMisfit) -> Iterator[Complaint]:
    where, ids, expected = fault.where, fault.ids, fault.expected
    given = f"{name_of(where, ids, '`input_ids`')} is {typed(ids)}"
    problems = {
        "dtype": f"takes the ids of tokens as integers, but {given}",
        "rank": f"takes ids with {axes(expected)}, from the batch to the tokens, but {given}",
        "length": f"has positions for at most {expected} tokens, but {given}",
        "room": f"counts the prompt in `max_length`, which is {expected}, but {given}: use "
        "`max_new_tokens`",
        "padding": "reads the last token of each row, and cannot find it in a batch of several "
        "while its `config.pad_token_id` is None",
        "decoder": "has a decoder, which is given nothing: pass `labels` or `decoder_input_ids`, "
        "or call `generate`",
    }
    is_of_ids = fault.problem not in ("padding", "decoder")
    yield Complaint(
        f"{model_name(where)} {problems[fault.problem]}",
        shape_note(ids) * is_of_ids + made_here(fault.model),
        _fixes(fault),
        cause=None if is_of_ids else fault.model,
    )


def _fixes(fault: InputMisfit) -> list[Fix]:
    where, ids = fault.where, fault.ids
    if fault.problem == "dtype":
        return appended(where, ids, None if has_fractions(ids) else ".long()", "Make them integers")
    if fault.problem == "rank" and len(ids.dims) == 3 and (fixes := as_one_text(ids)):
        return fixes
    if fault.problem == "rank" and fault.expected == 2 and len(fault.operands) == 1:
        if ids.rank == 1:
            return appended(where, ids, ".unsqueeze(0)", "Add a batch axis")
        suffix = ".squeeze(1)" if ids.dims[1:2] == (1,) else None
        return appended(where, ids, suffix, "Drop the axis")
    first = first_step(ids)
    call = first.site
    if fault.problem == "length" and first.op == "tokenize" and isinstance(call, Operation):
        changes = [edits.add_keyword(call, "max_length", str(fault.expected))]
        if written := argument_at(call, None, "max_length"):  # other sizes may follow from it
            changes = [*resize(written, call.kwargs.get("max_length"), fault.expected)] or changes
        if call.kwargs.get("truncation") is not True:
            changes.append(edits.add_keyword(call, "truncation", "True"))
        return [Fix(f"Cut the texts at {fault.expected} tokens", tuple(changes))]
    return []


@rule(CODE, Severity.ERROR)
def check_kind(fault: NotATensor) -> Iterator[Complaint]:
    site, value, fixes = fault.where.site, fault.value, []
    given = written_for(site, value)
    if isinstance(value, List):
        problem = 'a list: ask the tokenizer for `return_tensors="pt"`, or make a tensor of it'
    elif kind_of(value) is str:
        problem = "a string: it has to go through the tokenizer first"
    else:
        problem = "a whole batch: spread it with `**`"
        if given and isinstance(site.node, ast.Call) and site.node.args == [given.node]:
            fixes = [Fix("Spread it with `**`", (edits.before(given, "**"),))]
    yield Complaint(
        f"{model_name(fault.where)} needs a tensor as its `{fault.role}`, but "
        f"{quoted(given, 'that')} is {problem}",
        fixes=fixes,
    )


@rule(CODE, Severity.ERROR)
def check_keyword(fault: UnknownArgument) -> Iterator[Complaint]:
    message = f"{model_name(fault.where)} takes no `{fault.keyword}`"
    if fault.keyword == "token_type_ids":
        message += ": ask the tokenizer for `return_token_type_ids=False`"
    yield Complaint(message, made_here(fault.model))
