"""An installed library's own check refuses a tensor or an argument.

The models of torchvision, timm and other libraries are read from their installed source. When a
call is sure to reach one of their assertions or `raise` statements, the finding quotes it. The
usual cause is an image of another size than the model was built for.

Reported:

    from torchvision import models

    model = models.resnet18(weights="DEFAULT", num_classes=10)

Instead:

    from torchvision import models

    model = models.resnet18(num_classes=10)

There is no fix: only you know which side should change.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.refusals import Refusal
from tensorwise.model.provenance import origin
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import callee_of, note, quoted, step_place
from tensorwise_rules.queries.words import name_of, typed

MAX_WORDS = 240


@rule("shape/refused", Severity.ERROR)
def check(fault: Refusal) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.input
    callee = quoted(callee_of(where.site), "the model" if where.modules else "this call")
    reason = f" at its test `{fault.check}`" if fault.check else ""
    if fault.words:
        words = " ".join(fault.words.split())
        reason = f': "{words[:MAX_WORDS]}{"..." * (len(words) > MAX_WORDS)}"'
    message, related = f"{callee} raises {fault.error}{reason}", []
    if tensor is not None and tensor.shape is not None:
        message += f"; {name_of(where, tensor)} is {typed(tensor)}"
        related = note(step_place(origin(tensor, "shape")), "its shape comes from here")
    if (model := next((it for it in where.modules if it.site), None)) is not None:
        related += note(model.site, "the model is built here")
    yield Complaint(message, related)
