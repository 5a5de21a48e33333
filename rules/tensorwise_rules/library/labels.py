"""The `labels` that a Hugging Face model is given do not fit its head.

A classifier has two classes unless `num_labels` says otherwise. Unless `problem_type` is set, it
picks its loss by the labels' dtype: integers are one class for each sample, and floats are a 0 or
a 1 for each class. A token classifier and a language model need a label for each token.

Reported:

    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(hidden_size=24, num_hidden_layers=1, num_labels=2)
    model = BertForSequenceClassification(config)
    output = model(torch.ones(2, 8, dtype=torch.long), labels=torch.tensor([0, 2]))

Instead:

    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(hidden_size=24, num_hidden_layers=1, num_labels=3)
    model = BertForSequenceClassification(config)
    output = model(torch.ones(2, 8, dtype=torch.long), labels=torch.tensor([0, 2]))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import IndicesTaken, LabelsMisfit
from tensorwise.model.values.dims import Traced, differs
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.tensor import Shape
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.library._model_calls import beyond, made_here, model_name
from tensorwise_rules.queries.contents import has_fractions
from tensorwise_rules.queries.operands import expression_of, holds_floats, method_name, note
from tensorwise_rules.queries.uses import is_only_use
from tensorwise_rules.queries.words import appended, count, name_of, shape_note, typed
from tensorwise_rules.shape._ranges import counting_from_zero
from tensorwise_rules.shape._resizing import is_literal

CODE = "library/labels"
MULTI_LABEL = "multi_label_classification"


@rule(CODE, Severity.ERROR)
def check(fault: LabelsMisfit) -> Iterator[Complaint]:
    where, labels, scores = fault.where, fault.labels, fault.scores
    name, model = name_of(where, labels, "`labels`"), model_name(where)
    per_class = _fits(labels.shape, scores.shape) and not str(labels.last_dim).endswith("tokens")
    per_row = _fits(labels.shape, scores.shape and scores.shape[:-1])
    needs_classes, suffix = fault.loss == "cross_entropy", None
    if isinstance(fault.classes, int) and differs(fault.classes, scores.last_dim or fault.classes):
        problem = f"the loss of {model} goes by its `num_labels`, which is {fault.classes}, "
        problem += f"while its head gives {count(scores.last_dim, 'score')}"
    elif per_class and not holds_floats(labels) and len(scores.dims) == 2:
        problem = f"{model} takes a label for each class only as floats"
        suffix = ".float()" if fault.problem_type != "single_label_classification" else None
    elif per_row and labels.dtype is not INT64 and fault.problem_type != MULTI_LABEL:
        problem = f"{model} takes class numbers only as int64"
        problem += "" if needs_classes else ", and floats as a label for each class"
        suffix = None if has_fractions(labels) else ".long()"
    elif scores.shape is not None:
        wanted = spell_shape(scores.shape[:-1] if needs_classes else scores.shape)
        problem = f"{model} gives scores of shape {spell_shape(scores.shape)}"
        problem += f", so it needs labels of shape {wanted}" * (scores.rank < 4)
    else:
        problem = f"the loss of {model} does not take that"
    yield Complaint(
        f"{name} is {typed(labels)}, but {problem}",
        made_here(fault.model) + shape_note(labels),
        appended(where, labels, suffix, "Convert the labels"),
    )


def _fits(shape: Shape | None, wanted: Shape | None) -> bool:
    if shape is None or wanted is None or len(shape) != len(wanted):
        return False
    return not any(map(differs, shape, wanted))


@rule(CODE, Severity.ERROR, unless=lambda fact: fact.role != "labels")
def check_values(fact: IndicesTaken, facts: Facts) -> Iterator[Complaint]:
    if (found := beyond(fact, facts)) is None:
        return
    (values, assumptions), where = found, fact.where
    yield Complaint(
        f"{model_name(where)} has {count(fact.count, 'class', 'classes')}, so labels end at "
        f"{fact.count - 1}, but {name_of(where, fact.indices, '`labels`')} runs from "
        f"{values.low} to {values.high}",
        note(values.site, "the values come from here") + made_here(fact.model),
        _fixes(fact, facts, values.low, values.high),
        assumptions,
        cause=fact.model,
    )


def _fixes(fact: IndicesTaken, facts: Facts, low: int, high: int) -> list[Fix]:
    given, made = expression_of(fact.where.site, fact.indices), fact.model.site
    written = fact.count.site if isinstance(fact.count, Traced) else None
    fixes, title = [], f"Make room for every class: `num_labels={high + 1}`"
    if given is not None and (low, high) == (1, fact.count) and is_only_use(given, facts):
        fixes.append(counting_from_zero(given))
    if "ForCTC" in fact.model.cls.name:
        return []  # its classes are set by `vocab_size`
    if low < 0 or (fact.model.cls.site and "Classification" not in fact.model.cls.name):
        return fixes
    if written is not None and is_literal(written):
        fixes.append(Fix(title, (edits.replace(written, str(high + 1)),)))
    elif isinstance(made, Operation) and method_name(made.node) == "from_pretrained":
        if made.kwargs.keys().isdisjoint(("config", "id2label", "num_labels")):
            fixes.append(Fix(title, (edits.add_keyword(made, "num_labels", str(high + 1)),)))
    return fixes
