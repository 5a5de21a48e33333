"""`loss.backward()` goes around Accelerate or Fabric, which has to scale the loss.

With float16 the optimizer's step then raises, as it finds no scaled gradients. With gradient
accumulation the loss is not divided by the number of steps.

Reported:

    from accelerate import Accelerator
    from torch.utils.data import DataLoader

    accelerator = Accelerator(gradient_accumulation_steps=2)
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(torch.rand(16, 4), 4)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch in loader:
        with accelerator.accumulate(model):
            model(batch).mean().backward()
            optimizer.step()
            optimizer.zero_grad()

Instead:

    from accelerate import Accelerator
    from torch.utils.data import DataLoader

    accelerator = Accelerator(gradient_accumulation_steps=2)
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(torch.rand(16, 4), 4)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.backward(model(batch).mean())
            optimizer.step()
            optimizer.zero_grad()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.facts.accelerate import Accumulated, DelegatedBackward, Prepared
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, Stepped
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import operand
from tensorwise_rules.queries.operands import receiver_of


@rule("library/plain-backward", Severity.WARNING)
def check(backward: Backpropagated, facts: Facts) -> Iterator[Complaint]:
    site, loop = backward.where.site, backward.where.loop
    if loop is None or any(facts.of(DelegatedBackward)):
        return
    stepped = {step.optimizer for step in timeline.inside(loop, facts.of(Stepped))}
    prepared = next((it for it in facts.of(Prepared) if stepped.intersection(it.objects)), None)
    if prepared is None:
        return
    blocks = (block for block in facts.of(Accumulated) if backward in block.events)
    root = backward.root
    is_scaled = root.op in ("div", "mul") or root.owner.written is not None
    is_total = operand(root, "reduction") == "sum"
    is_undivided = any(blocks) and not is_scaled and not is_total
    if prepared.scales:
        effect = "scale the loss for float16"
    elif is_undivided and isinstance(prepared.steps, int) and prepared.steps > 1:
        effect = f"divide the loss by the {prepared.steps} accumulation steps"
    else:
        return
    owner = receiver_of(prepared.where.site)
    name, fixes = owner.text if owner else "accelerator", []
    match site.node:
        case ast.Call(ast.Attribute(loss, "backward"), [], []) if (
            site.scope is prepared.where.site.scope and (prepared.steps == 1 or not is_scaled)
        ):
            text = f"{name}.backward({site.at(loss).text})"
            fixes.append(Fix(f"Use `{name}.backward`", (edits.replace(site, text),)))
    message = f"this does not {effect}, as `{name}.backward(...)` does"
    yield Complaint(message, fixes=fixes, assumptions=assumptions_of(prepared.steps))
