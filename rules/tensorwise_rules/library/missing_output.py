"""A Hugging Face model's output does not have the field that is used.

`loss` is None unless the model is given `labels`, and `hidden_states` is None unless it is given
`output_hidden_states=True`. A bare model has `last_hidden_state` but no `logits`, and a model with
a head has the reverse. Only some families have a `pooler_output`.

Reported:

    from transformers import BertConfig, BertForMaskedLM

    model = BertForMaskedLM(BertConfig(vocab_size=50, hidden_size=24, num_hidden_layers=1))
    ids = torch.ones(2, 8, dtype=torch.long)
    model(ids).loss.backward()

Instead:

    from transformers import BertConfig, BertForMaskedLM

    model = BertForMaskedLM(BertConfig(vocab_size=50, hidden_size=24, num_hidden_layers=1))
    ids = torch.ones(2, 8, dtype=torch.long)
    model(ids, labels=ids).loss.backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.pretrained import OutputLacks
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.library._model_calls import may_be_for_another_model
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note

_SIMPLE = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return)
_GUARDS = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.comprehension)
_LEAVING = (ast.Return, ast.Continue, ast.Break, ast.Raise)


@rule("library/missing-output", Severity.ERROR)
def check(fact: OutputLacks) -> Iterator[Complaint]:
    site, name, maker = fact.where.site, fact.field, fact.maker
    if may_be_for_another_model(fact.where) or (fact.is_declared and maker is None):
        return
    if fact.gives_none and not _is_needed(site):
        return
    fixes, flag = [], f"output_{name.removeprefix('encoder_').removeprefix('decoder_')}"
    if fact.record == "tuple":
        message = f"with `return_dict=False` the model's output is a tuple, which has no `{name}`"
    elif not fact.is_declared:
        fields = ", ".join(f"`{it}`" for it in fact.present)
        article = "an" if fact.record[0] in "AEIO" else "a"
        message = f"the model's output, {article} {fact.record}, has no `{name}`; it has {fields}"
    elif name == "loss":
        message = "the model's output has no `loss`, because the model is given no `labels`"
    elif name.endswith(("hidden_states", "attentions")):
        message = f"the model's output has no `{name}`, because `{flag}=True` is not passed"
        if name != "attentions":
            fixes = edits.keyword_fixes("Pass `{}`", maker, flag, "True")
    else:
        message = f"the `{name}` of this model's output is None"
    yield Complaint(
        message, note(maker, "the model is called here"), fixes, cause=maker and maker.node
    )


def _is_needed(value: Site) -> bool:
    """Whether what comes next would fail on None."""
    if _fails_on_none(value):
        return True
    if (target := bindings.name_given(value)) is None:
        return False
    for statement in lines.below(value.statement):
        uses = [value.at(it) for it in nodes_of(statement.node, ast.Name) if it.id == target.text]
        is_plain = isinstance(statement.node, _SIMPLE) and not statement.has(*_GUARDS)
        if not is_plain and (uses or statement.has(*_LEAVING)):
            return False
        if any(map(_fails_on_none, uses)) or any(use.is_store for use in uses):
            return any(map(_fails_on_none, uses))
    return False


def _fails_on_none(value: Site) -> bool:
    parent = value.parent
    if isinstance(parent, (ast.Attribute, ast.Subscript)):
        return parent.value is value.node
    is_formatting = isinstance(getattr(parent, "op", None), ast.Mod)
    return isinstance(parent, (ast.BinOp, ast.AugAssign)) and not is_formatting
