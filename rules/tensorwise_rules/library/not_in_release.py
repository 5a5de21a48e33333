"""The installed transformers has no such keyword or method, or passes one that you do not take.

Its source is read for the keywords of `TrainingArguments` and `Trainer`, the methods of tokenizers,
and the parameters of `compute_loss`. Nothing is reported if the project's requirements ask for an
older release than the one that is installed.

Reported:

    from transformers import TrainingArguments

    args = TrainingArguments("out", evaluation_strategy="no")

Instead:

    from transformers import TrainingArguments

    args = TrainingArguments("out", eval_strategy="no")
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import NotInRelease, TokensForText
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import keyword_of
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.library._hooks import add_parameter
from tensorwise_rules.queries.flow import is_asked_for
from tensorwise_rules.queries.operands import keyword_at, note

BATCH = "batch_text_or_text_pairs"  # a keyword that the tokenizer itself does not take
SHAPING = ("warmup_ratio", "group_by_length")  # to remove one would change the training


@rule("library/not-in-release", Severity.ERROR)
def check(fault: NotInRelease, facts: Facts) -> Iterator[Complaint]:
    site, name, successor = fault.where.site, fault.member, fault.successor
    if not facts.may_blame(fault.where):
        return  # it may have asked for the version
    if own := fault.override:
        yield Complaint(
            f"`Trainer` passes `{name}` to `{own.name}`, but this override does not take it",
            note(Site(own.file, own.node.args.args[0]), "its parameters"),
            add_parameter(own, name),
            cause=own.node,
        )
    elif fault.is_keyword:
        if word := keyword_at(site, name):
            fix = Fix(f"Remove `{name}`", (edits.remove_item(site, word.span),))
            problem = f"`{fault.owner}` has no `{name}`"
            if successor:
                text = successor + word.text.removeprefix(name)
                fix = Fix(f"Use `{successor}`", (edits.replace(word, text),))
                problem += f": it is `{successor}`"
            is_cure = bool(successor or name not in SHAPING) and not is_asked_for(site, name)
            yield Complaint(problem, fixes=[fix] * is_cure, at=word)
    elif isinstance(site.node, ast.Attribute):
        if any(it.value == name for it in nodes_of(site.file.tree, ast.Constant)):
            return  # it is asked for, as by `hasattr`
        fixes = []
        if successor:
            fixes = [Fix(f"Use `{successor}`", (edits.replace_end(site, name, successor),))]
        elif name.endswith("encode_plus") and not keyword_of(site.parent or site.node, BATCH):
            tokenizer = site.at(site.node.value).text
            changes = [edits.replace(site, tokenizer)]
            call = site.at(site.parent) if isinstance(site.parent, ast.Call) else site
            if old := keyword_at(call, "pad_to_max_length"):  # which is now ignored in silence
                changes.append(edits.replace(old, 'padding="max_length"'))
            if (not old or old.constants(True)) and not any(facts.at(TokensForText, call)):
                fixes = [Fix("Call the tokenizer itself", tuple(changes))]
        yield Complaint(f"a tokenizer has no `{name}` any more", fixes=fixes)
