"""Pixels from 0 to 255 are normalised with statistics that are meant for 0 to 1.

`ToTensor` divides by 255. `.float()` and `ToDtype` without `scale=True` do not, so the model gets
values in the hundreds, and nothing raises.

Reported:

    from PIL import Image
    from torchvision.transforms import v2

    pixels = v2.ToDtype(torch.float32)(v2.ToImage()(Image.new("RGB", (8, 8), "red")))
    image = v2.Normalize([0.5, 0.5, 0.5], [0.25, 0.25, 0.25])(pixels)

Instead:

    from PIL import Image
    from torchvision.transforms import v2

    pixels = v2.ToDtype(torch.float32, scale=True)(v2.ToImage()(Image.new("RGB", (8, 8), "red")))
    image = v2.Normalize([0.5, 0.5, 0.5], [0.25, 0.25, 0.25])(pixels)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.normalizing import Normalized
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dtypes import UINT8
from tensorwise.model.values.masks import pixels_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.data._masks import KEEPING
from tensorwise_rules.queries.contents import intact_history
from tensorwise_rules.queries.operands import note, step_place

READERS = ("to_image", "pil_to_tensor", "read_image")
IN_RANGE = KEEPING | {"resize", "crop", "pad", "Image"}


@rule("data/unscaled-pixels", Severity.WARNING, needs=Facts.is_unscreened)
def check(fact: Normalized, facts: Facts) -> Iterator[Complaint]:
    if not (_are_fractions(fact.mean) and _are_fractions(fact.std) and facts.may_blame(fact.where)):
        return
    if (cast := _cast_of_bytes(fact.image)) is not None:
        yield Complaint(
            "these pixels stay between 0 and 255, but are normalised with a mean and a spread for "
            "0 to 1; divide them by 255, as `ToDtype` does with `scale=True`",
            note(fact.where.site, "they are normalised here"),
            at=step_place(cast),
        )


def _are_fractions(statistics: Value) -> bool:
    items = items_of(statistics)
    return isinstance(items, tuple) and all(isinstance(n, float) and 0 < n < 1 for n in items)


def _cast_of_bytes(image: Tensor) -> Tensor | None:
    """The step that made floats of a picture's bytes, if nothing has changed their range."""
    cast = None
    for step in intact_history(image):
        if pixels_of(step.contents) or step.dtype is None:
            return None
        if step.dtype is not UINT8:
            cast = step
        elif step.op in READERS:
            return cast
        elif step.op == "transform":
            continue
        if step.op not in IN_RANGE:
            return None
    return None
