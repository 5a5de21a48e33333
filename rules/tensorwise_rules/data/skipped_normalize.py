"""A model is trained on normalised images, and then given one that is not normalised.

Nothing raises, but the pixels are in another range than those from which the model learned.

Reported:

    from PIL import Image
    from torchvision.transforms import Normalize, ToTensor

    model, normalize = nn.Conv2d(3, 2, 8), Normalize([0.5] * 3, [0.25] * 3)
    model(normalize(ToTensor()(Image.new("RGB", (8, 8))))).sum().backward()
    with torch.no_grad():
        scores = model(ToTensor()(Image.new("RGB", (8, 8))))

Instead:

    from PIL import Image
    from torchvision.transforms import Normalize, ToTensor

    model, normalize = nn.Conv2d(3, 2, 8), Normalize([0.5] * 3, [0.25] * 3)
    model(normalize(ToTensor()(Image.new("RGB", (8, 8))))).sum().backward()
    with torch.no_grad():
        scores = model(normalize(ToTensor()(Image.new("RGB", (8, 8)))))

A first layer whose weights are rescaled after training may have the normalisation folded in.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.normalizing import Normalized
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import Site
from tensorwise_rules.data._masks import KEEPING
from tensorwise_rules.queries.arrival import outermost_model
from tensorwise_rules.queries.contents import intact_history
from tensorwise_rules.queries.operands import note

IN_RANGE = KEEPING | {"resize", "crop", "pad", "transform"}
SCALING = "mul div mul_ div_ copy copy_"
TRACERS = ("torch.jit.", "torch.onnx.", "torch.export.")


@rule("data/skipped-normalize", Severity.WARNING, watch="conv2d features", consults=SCALING)
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    where = fact.where
    if where.grad_enabled is not False or not (
        facts.knows_callers(where) and facts.may_blame(where)
    ):
        return
    source = _source(fact.operands.get("input"))
    if source is None or source.op != "to_tensor" or not source.operands:
        return
    site = outermost_model(where)
    if _is_a_dry_run(site):
        return
    if any(source in history(done.image) for done in facts.of(Normalized)):
        return  # it is tried both ways
    trained = [
        _source(other.operands.get("input"))
        for other in facts.named(Applied, fact.name)
        if other.where.grad_enabled and other.operands.get("weight") is fact.operands.get("weight")
    ]
    if not trained or not all(step and step.op == "normalize" for step in trained):
        return
    if _is_rescaled(fact, max(step.born for step in trained if step), facts):
        return
    for done in facts.of(Normalized):
        is_shifted = any(isinstance(n, float) and n for n in (done.mean, *members_of(done.mean)))
        if is_shifted and any(step and done.image in step.inputs for step in trained):
            yield Complaint(
                "this image is only scaled to between 0 and 1, but the model was trained on "
                "normalised ones: apply the same `Normalize`",
                note(done.where.site, "the training images are normalised here"),
                at=site,
            )
            return


def _is_rescaled(layer: Applied, since: int, facts: Facts) -> bool:
    return any(
        isinstance(given, Tensor) and layer.operands.get("weight") in (given.owner, *given.inputs)
        for it in facts.named(Applied, *SCALING.split())
        if since < it.where.time < layer.where.time
        for given in it.operands.values()
    )


def _is_a_dry_run(call: Site) -> bool:
    """The values do not matter where a model is traced, or only its result's shape is read."""
    name = imports.library_name(call.file, getattr(call.node, "func", call.node))
    return name.startswith(TRACERS) or getattr(call.parent, "attr", "") in ("shape", "size")


def _source(image: Value) -> Tensor | None:
    """The last step that set the range of its values."""
    return next((step for step in intact_history(image) if step.op not in IN_RANGE), None)
