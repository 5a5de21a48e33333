"""A random crop is larger than the image.

`CenterCrop` of torchvision pads a small image, but `RandomCrop`, `FiveCrop` and the crops of
Albumentations raise. Resize the image first, or let the crop pad it.

Reported:

    from torchvision import transforms

    augment = transforms.Compose([transforms.Resize(32), transforms.RandomCrop(40)])
    image = augment(torch.rand(3, 64, 64))

Instead:

    from torchvision import transforms

    augment = transforms.Compose([transforms.Resize(48), transforms.RandomCrop(40)])
    image = augment(torch.rand(3, 64, 64))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.images import CropTooLarge
from tensorwise.model.values.dims import less
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import called_name
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note


@rule("data/crop-too-large", Severity.ERROR)
def check(fault: CropTooLarge) -> Iterator[Complaint]:
    applied = fault.where.site
    site = fault.transform or applied
    crop = " × ".join(map(str, fault.crop))
    sides = zip(fault.size, fault.crop, ("high", "wide"), strict=True)
    side, word = next((n, word) for n, cut, word in sides if less(n, cut))
    crop_call = site if called_name(site).endswith(("RandomCrop", "CenterCrop")) else None
    yield Complaint(
        f"the crop is {crop}, but the image is only {side} pixels {word}",
        note(applied, "the transform is applied here") if site is not applied else [],
        edits.keyword_fixes("Pad smaller images", crop_call, "pad_if_needed", "True", 2),
        at=site,
    )
