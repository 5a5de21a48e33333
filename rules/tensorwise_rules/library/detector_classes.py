"""A detector has fewer classes than its labels need.

torchvision's detectors count the background as class 0, so `num_classes` is the number of kinds of
object plus one.

Reported:

    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=2)
    target = {"boxes": torch.tensor([[4.0, 4.0, 60.0, 60.0]]), "labels": torch.tensor([2])}
    losses = model([torch.rand(3, 64, 64)] * 2, [target] * 2)

Instead:

    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=3)
    target = {"boxes": torch.tensor([[4.0, 4.0, 60.0, 60.0]]), "labels": torch.tensor([2])}
    losses = model([torch.rand(3, 64, 64)] * 2, [target] * 2)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.base.results import Severity
from tensorwise.model.facts.images import DetectorTrained
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note, written_for
from tensorwise_rules.shape._ranges import range_of
from tensorwise_rules.shape._resizing import is_literal


@rule("library/detector-classes", Severity.ERROR)
def check(fact: DetectorTrained, facts: Facts) -> Iterator[Complaint]:
    values, classes = range_of(fact.labels, facts), fact.classes
    if values is None or values.high < classes:
        return
    assumptions = assumptions_of(classes, values.high)
    if not values.certain:
        assumptions |= assuming(Basis.CIRCUMSTANCE, "it fails once a batch holds such a label")
    argument, fixes = fact.head and written_for(fact.head, classes), []
    if argument is not None and values.high == classes:
        more = str(classes + 1) if is_literal(argument) else f"{edits.grouped(argument)} + 1"
        fixes = edits.replacing_fixes("Count the background: `{}`", argument, more)
    yield Complaint(
        f"the detector's classes end at {classes - 1}, as the background is class 0, but the "
        f"labels go up to {values.high}",
        note(argument, "the number of classes is given here")
        + note(values.site, "the labels come from here"),
        fixes,
        assumptions,
    )
