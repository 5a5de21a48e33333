"""A PEFT model is compared with its base model, which has the adapter too.

PEFT puts the adapter's layers into the model that it is given, and `get_base_model()` gives that
same model. So both compute the same. A new adapter changes nothing yet, and is not reported.

Reported:

    from peft import LoraConfig, get_peft_model

    base, data = nn.Sequential(nn.Linear(8, 4)), torch.rand(2, 8)
    tuned = get_peft_model(base, LoraConfig(target_modules=["0"]))
    tuned(data).sum().backward()
    torch.optim.SGD(tuned.parameters(), lr=0.1).step()
    after = tuned(data)
    before = base(data)

Instead:

    from peft import LoraConfig, get_peft_model

    base, data = nn.Sequential(nn.Linear(8, 4)), torch.rand(2, 8)
    tuned = get_peft_model(base, LoraConfig(target_modules=["0"]))
    tuned(data).sum().backward()
    torch.optim.SGD(tuned.parameters(), lr=0.1).step()
    after = tuned(data)
    with tuned.disable_adapter():
        before = tuned(data)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import Adapted
from tensorwise.model.facts.training import Backpropagated, ModelCalled, Stepped
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import note

# The program switches the adapter, or means to show that the two are equal.
AWARE = """.disable_adapter .disable_adapters .disable_adapter_layers .enable_adapters .set_adapter
    .enable_adapter_layers .add_adapter .load_adapter .delete_adapter .unload .merge_and_unload
    .merge .merge_adapter .unmerge .unmerge_adapter .scaling .set_scale .allclose .equal
    torch.allclose torch.equal torch.assert_close numpy.assert_allclose numpy.array_equal"""
CHANGING = ".backward .train .fit .load_state_dict peft.set_peft_model_state_dict"


@rule("library/adapted-baseline", Severity.WARNING)
def check(fact: Adapted, facts: Facts) -> Iterator[Complaint]:
    if not fact.is_loaded and not facts.uses(CHANGING):
        return
    calls = timeline.after(fact.where, facts.of(ModelCalled))
    tuned = {_data(it): it for it in calls if it.model is fact.wrapper}
    for call in calls:
        if call.model is not fact.base or not _data(call) or not (twin := tuned.get(_data(call))):
            continue
        start, end = sorted((call.where, twin.where), key=lambda where: where.time)
        files = {site.file for it in (fact, call, twin) for site in it.where.sites}
        if timeline.between(start, end, (*facts.of(Stepped), *facts.of(Backpropagated))):
            continue
        if facts.may_blame(fact.wrapper) and not facts.uses(AWARE, *files):
            others = [it.node for it in twin.where.sites]
            if site := next((it for it in call.where.sites if it.node not in others), None):
                yield Complaint(
                    "the base model has the adapter's layers too, so it gives the same as the "
                    "PEFT model: call that under `disable_adapter()` for a baseline",
                    note(fact.where.site, "this changes the base model in place"),
                    at=site,
                )


def _data(call: ModelCalled) -> frozenset[Tensor]:
    return frozenset(it for it in call.inputs if isinstance(it, Tensor))
