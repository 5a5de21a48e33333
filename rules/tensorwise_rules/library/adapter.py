"""A PEFT adapter has no layer to go on, or its task type does not fit the model.

`target_modules` are the last parts of the layers' names, which differ between families: `query` in
BERT, `q_lin` in DistilBERT, `c_attn` in GPT-2 and `q_proj` in Llama. The task types `CAUSAL_LM` and
`SEQ_2_SEQ_LM` need a model that can `generate`.

Reported:

    from peft import LoraConfig, get_peft_model

    model = nn.Sequential(nn.Linear(8, 4))
    model = get_peft_model(model, LoraConfig(target_modules=["q_proj"]))

Instead:

    from peft import LoraConfig, get_peft_model

    model = nn.Sequential(nn.Linear(8, 4))
    model = get_peft_model(model, LoraConfig(target_modules=["0"]))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.pretrained import CannotGenerate, NoAdapterTarget
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.library._model_calls import made_here

MAX_LISTED = 8


@rule("library/adapter", Severity.ERROR)
def check(fault: NoAdapterTarget) -> Iterator[Complaint]:
    targets = " or ".join(f"`{name}`" for name in fault.targets[:MAX_LISTED])
    layers = ", ".join(f"`{name}`" for name in fault.layers[:MAX_LISTED])
    yield Complaint(
        f"no layer of the model is called {targets}, as `target_modules` has it"
        + (f"; its linear layers are called {layers}" if layers else ""),
        made_here(fault.model),
    )


@rule("library/adapter", Severity.ERROR)
def check_task(fault: CannotGenerate) -> Iterator[Complaint]:
    yield Complaint(
        f"the task type `{fault.task}` is for a model that generates text, but this one has no "
        "`prepare_inputs_for_generation`: leave `task_type` out, or name the model's own task",
        made_here(fault.model),
    )
