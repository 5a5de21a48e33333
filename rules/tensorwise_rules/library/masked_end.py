"""The end token that the program appends to its texts is left out of the loss.

`DataCollatorForLanguageModeling` ignores every label that equals the padding token. If that is the
end token too, the model never learns to stop. Give the tokenizer a padding token of its own.

Reported:

    from transformers import DataCollatorForLanguageModeling, GPT2Tokenizer
    from transformers import GPT2Config, GPT2LMHeadModel

    vocab = {"a": 0, "</s>": 1, "<pad>": 2}
    tokenizer = GPT2Tokenizer(vocab=vocab, merges=[], eos_token="</s>", pad_token="</s>")
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=20, n_embd=24, n_layer=1))
    model(**collator([tokenizer("aa" + tokenizer.eos_token)])).loss.backward()

Instead:

    from transformers import DataCollatorForLanguageModeling, GPT2Tokenizer
    from transformers import GPT2Config, GPT2LMHeadModel

    vocab = {"a": 0, "</s>": 1, "<pad>": 2}
    tokenizer = GPT2Tokenizer(vocab=vocab, merges=[], eos_token="</s>", pad_token="<pad>")
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=20, n_embd=24, n_layer=1))
    model(**collator([tokenizer("aa" + tokenizer.eos_token)])).loss.backward()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.pretrained import EndMasked
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import note


@rule("library/masked-end", Severity.WARNING)
def check(fact: EndMasked) -> Iterator[Complaint]:
    if fact.where.grad_enabled and fact.labels.site:
        yield Complaint(
            "the padding token is the end token, so this collator leaves the end of each text out "
            "of the loss, and the model never learns to stop: use another `pad_token`",
            note(fact.ended, "these texts close with it"),
            at=fact.labels.site,
        )
