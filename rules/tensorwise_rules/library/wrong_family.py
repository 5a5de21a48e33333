"""A checkpoint is loaded into a class of another family, so all weights stay random.

The names of the weights differ between families. `from_pretrained` only logs that it found none,
and the model then learns poorly or answers nonsense. The Auto classes pick the right family.

Reported:

    from transformers import BertModel, GPT2Config, GPT2Model

    GPT2Model(GPT2Config(vocab_size=50, n_embd=24, n_layer=1)).save_pretrained("tiny")
    model = BertModel.from_pretrained("tiny", hidden_size=24, num_hidden_layers=1)

Instead:

    from transformers import AutoModel, GPT2Config, GPT2Model

    GPT2Model(GPT2Config(vocab_size=50, n_embd=24, n_layer=1)).save_pretrained("tiny")
    model = AutoModel.from_pretrained("tiny")
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.pretrained import NothingLoaded
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import class_name


@rule("library/wrong-family", Severity.WARNING)
def check(fact: NothingLoaded) -> Iterator[Complaint]:
    yield Complaint(
        f"the checkpoint is of the family {fact.family}, and has none of the weights of a "
        f"{class_name(fact.model)}, so they all stay random",
        assumptions=fact.model.assumptions,
    )
