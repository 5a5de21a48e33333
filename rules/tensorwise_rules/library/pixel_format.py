"""Pixels are in a layout or a dtype that an image function does not take.

A tensor has its channels first, and an array has them last. Pillow makes a colour image only from
bytes, and some of torchvision's augmentations work only on bytes, so they go before `ToTensor`.

Reported:

    from torchvision.transforms.functional import to_pil_image

    picture = to_pil_image(torch.rand(32, 32, 3))

Instead:

    from torchvision.transforms.functional import to_pil_image

    picture = to_pil_image(torch.rand(32, 32, 3).permute(2, 0, 1))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.images import Need, UnfitPixels
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note, written_for

NEEDS = {
    Need.CHANNELS_FIRST: "takes a tensor with at most 4 channels, on its first axis",
    Need.CHANNELS_LAST: "takes an array with at most 4 channels, on its last axis",
    Need.BYTES: "takes pixels of dtype uint8",
    Need.ONE_IMAGE: "takes one image, of 2 or 3 axes",
    Need.COLOURS: "takes a colour image",
    Need.CHANNEL_AXIS: "takes a tensor with an axis for the channels",
    Need.NO_CHANNEL: "takes a gray image without an axis for its one channel",
}


@rule("library/pixel-format", Severity.ERROR, needs=Facts.is_unscreened)
def check(fault: UnfitPixels) -> Iterator[Complaint]:
    pixels, call = fault.pixels, fault.where.site
    is_spelled = pixels.shape is not None and "?" not in str(pixels.shape)
    given = f"of shape {list(pixels.dims)}" if is_spelled else f"of {len(pixels.shape or ())} axes"
    if fault.need is Need.BYTES and pixels.dtype:
        given = f"of {pixels.dtype.name}"
    yield Complaint(
        f"`{fault.op}` {NEEDS[fault.need]}, but is given one {given}",
        note(call if fault.transform else None, "the transform is applied here"),
        _fixes(fault),
        at=fault.transform,
    )


def _fixes(fault: UnfitPixels) -> list[Fix]:
    shape, call = fault.pixels.shape or (), fault.where.site
    suffix = {
        Need.CHANNELS_FIRST: shape[2:] in ((1,), (3,), (4,)) and ".permute(2, 0, 1)",
        Need.CHANNELS_LAST: shape[:1] in ((3,), (4,)) and ".transpose(1, 2, 0)",
        Need.NO_CHANNEL: ".squeeze(2)",
    }.get(fault.need)
    given = call.args[:1] if isinstance(call, Operation) else ()
    if not suffix or not given or getattr(given[0], "shape", None) != shape:
        return []
    return edits.suffix_fixes("Add `{}`", written_for(call, given[0]), str(suffix))
