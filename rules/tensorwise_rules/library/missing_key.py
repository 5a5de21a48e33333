"""A dataset, a tokenizer's result or a batch is asked for a key that it does not have.

`Trainer` drops every column that the model's `forward` has no parameter for, before a collator or
a transform sees it. Collators rename `label` to `labels`. Only some tokenizers give
`token_type_ids`.

Reported:

    from transformers import default_data_collator

    batch = default_data_collator([{"x": 0.5, "label": 1}])
    print(batch["label"])

Instead:

    from transformers import default_data_collator

    batch = default_data_collator([{"x": 0.5, "label": 1}])
    print(batch["labels"])
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.nearest import misspelt
from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import DROPPED, AbsentKey
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import called_name
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note

MAX_LISTED = 8


@rule("library/missing-key", Severity.ERROR, needs=Facts.is_unguarded)
def check(fault: AbsentKey) -> Iterator[Complaint]:
    lineage = fault.lineage
    how, place, new_key = lineage.gone.get(fault.key, (None, None, None))
    problem = f"{lineage.what} has no {fault.key!r}"
    if fault.op == "pad":
        problem = "the samples have no 'input_ids' to pad, so they need to be tokenized first"
    keys = [str(key) for key in fault.keys]
    listed = ", ".join(map(repr, keys[:MAX_LISTED])) + ", …" * (len(keys) > MAX_LISTED)
    meant = new_key if how else misspelt(str(fault.key), keys, 0.8)
    yield Complaint(
        f"{problem}: {how or f'there is only {listed}'}" if how or keys else problem,
        note(place, "because of this"),
        _keep(place, fault) if how == DROPPED else _respell(fault, meant),
        cause=place.node if place else None,
    )


def _keep(arguments: Site | None, fault: AbsentKey) -> list[Fix]:
    is_collated = any(getattr(it.callee, "name", "") == "compute_loss" for it in fault.where.calls)
    if is_collated and sum(it.how == DROPPED for it in fault.lineage.gone.values()) > 1:
        return []  # the other columns, such as texts, would reach the collator and the model too
    if arguments is None or not called_name(arguments).endswith("TrainingArguments"):
        return []
    return edits.keyword_fixes(
        "Keep all columns, with `{}`", arguments, "remove_unused_columns", "False"
    )


def _respell(fault: AbsentKey, meant: str | None) -> list[Fix]:
    site = fault.where.site
    written = site.constants(fault.key)
    if meant is None or meant not in fault.keys or len(written) != 1 or fault.op == "pad":
        return []
    is_single = written[0].text.startswith("'")
    text = repr(meant) if is_single else edits.literal(meant)
    return [Fix(f"Use {meant!r}", (edits.replace(written[0], text),))]
