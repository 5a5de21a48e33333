"""The keys of a batch do not fit the parameters of the `forward` that gets them as keywords.

`Trainer` and `model(**batch)` pass every key. A tokenizer may add `token_type_ids`, and collators
call the labels `labels`.

Reported:

    from transformers import BertTokenizer

    def count(input_ids, attention_mask):
        return attention_mask.sum()

    count(**BertTokenizer()("one", return_tensors="pt"))

Instead:

    from transformers import BertTokenizer

    def count(input_ids, attention_mask, token_type_ids=None):
        return attention_mask.sum()

    count(**BertTokenizer()("one", return_tensors="pt"))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import KeywordsRefused
from tensorwise.model.provenance import history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules.library._hooks import add_parameter
from tensorwise_rules.queries.operands import note

OF_A_BATCH = ("tokenize", "collate", "preprocess", "token_labels")


@rule("library/batch-keywords", Severity.ERROR)
def check(call: KeywordsRefused, facts: Facts) -> Iterator[Complaint]:
    function = call.function
    tensors = {name: value for name, value in call.given.items() if isinstance(value, Tensor)}
    is_batch = any(step.op in OF_A_BATCH for it in tensors.values() for step in history(it))
    if not is_batch or function.file.is_installed or not facts.may_blame(call.where):
        return
    if getattr(function.node, "decorator_list", ()):
        return
    spec = function.node.args
    names = [
        it.arg for it in (*(spec.posonlyargs + spec.args)[call.positional :], *spec.kwonlyargs)
    ]
    taken = [it.arg for it in spec.args[: call.positional]]
    extra = [] if spec.kwarg else [name for name in tensors if name not in (*names, *taken)]
    lacking = [name for name in names if name not in call.given and name not in function.defaults]
    fixes: list[Fix] = []
    if extra:
        problem = f"the batch has {extra[0]!r}, but `{function.name}` has no such parameter"
        fixes = add_parameter(function, extra[0]) if extra == ["token_type_ids"] else []
    elif lacking and all(map(str.isidentifier, call.given)):
        listed = ", ".join(map(repr, call.given))
        problem = f"`{function.name}` needs `{lacking[0]}`, but is given only {listed}"
    else:
        return
    related = note(Site(function.file, spec.args[0]) if spec.args else None, "its parameters")
    yield Complaint(problem, related, fixes, cause=function.node)
