"""Pixels that `ToTensor` has already divided by 255 are divided again.

An image processor does that, as does `/ 255`, or a `Normalize` with statistics for 0 to 255. The
model then sees an almost black image, whatever the picture.

Reported:

    from PIL import Image
    from torchvision.transforms.functional import to_tensor
    from transformers import ViTImageProcessor

    pixels = to_tensor(Image.new("RGB", (32, 32), "red"))
    batch = ViTImageProcessor()(pixels, return_tensors="pt")

Instead:

    from PIL import Image
    from torchvision.transforms.functional import to_tensor
    from transformers import ViTImageProcessor

    pixels = to_tensor(Image.new("RGB", (32, 32), "red"))
    batch = ViTImageProcessor()(pixels, return_tensors="pt", do_rescale=False)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Related, Severity
from tensorwise.model.facts.calls import Attempted
from tensorwise.model.facts.images import Rescaled
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.normalizing import Normalized
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.data._masks import KEEPING
from tensorwise_rules.queries.operands import note

IN_RANGE = KEEPING | {"stack", "resize", "crop", "center_crop", "flip"}
CODE = "library/rescaled-twice"
MIN_BYTE_SPREAD = 20


def _scaling(pixels: Value) -> list[Related]:
    """Where `ToTensor` has divided them, if nothing has changed their range since."""
    while isinstance(pixels, Tensor) and Facts.may_blame(pixels) and not pixels.owner.written:
        if pixels.op == "to_tensor" and "divisor" in (pixels.operands or {}):
            return note(pixels.site, "they are divided by 255 here")
        pixels = pixels.inputs[0] if pixels.op in IN_RANGE and pixels.inputs else None
    return []


@rule(CODE, Severity.WARNING)
def check(fact: Rescaled) -> Iterator[Complaint]:
    if scaling := _scaling(fact.pixels):
        yield Complaint(
            "the processor divides by 255, but these pixels are already between 0 and 1",
            scaling,
            edits.keyword_fixes("Pass `{}`", fact.where.site, "do_rescale", "False"),
        )


@rule(CODE, Severity.WARNING, watch="div()")
def check_division(fact: Attempted, facts: Facts) -> Iterator[Complaint]:
    if fact.args[1:] == (255,) and (scaling := _scaling(fact.args[0])):
        if facts.may_blame(fact.where) and facts.is_unguarded(fact.where):
            message = "this divides by 255, but these pixels are already between 0 and 1"
            yield Complaint(message, scaling)


@rule(CODE, Severity.WARNING, needs=Facts.is_unscreened)
def check_statistics(fact: Normalized, facts: Facts) -> Iterator[Complaint]:
    numbers = [*members_of(fact.mean), *members_of(fact.std)]
    if numbers and all(isinstance(it, (int, float)) and it > MIN_BYTE_SPREAD for it in numbers):
        if (scaling := _scaling(fact.image)) and facts.may_blame(fact.where):
            message = "these pixels are between 0 and 1, but the mean and spread are for 0 to 255"
            yield Complaint(message, scaling)
