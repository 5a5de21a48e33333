"""A transform is made or called in a way that it does not allow.

A transform is an object: it is made first, as in `ToTensor()`, and then called with an image.
Those of torchvision take the image by position, and version 1 takes only one. Those of
Albumentations take `image=` and `mask=`, work on arrays, and give a dict.

Reported:

    from torchvision import transforms

    prepare = transforms.Compose([transforms.Resize(64, 64)])

Instead:

    from torchvision import transforms

    prepare = transforms.Compose([transforms.Resize((64, 64))])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.images import MaskSize, Slip, TransformMisused
from tensorwise.model.values.dims import differs
from tensorwise.model.values.objects import Class
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.exits import follows_exit
from tensorwise_rules.queries.operands import callee_of, note, written_for

CODE = "library/transform-call"
WORDS = {
    Slip.NAMED: "a transform of torchvision takes the image by position, and gives the image: "
    "`image=` and the dict are those of Albumentations",
    Slip.UNNAMED: "a transform of Albumentations takes its input by name, as in "
    '`transform(image=array)["image"]`',
    Slip.SEVERAL: "a transform of `torchvision.transforms` takes one image; those of "
    "`torchvision.transforms.v2` take an image together with its mask or boxes",
    Slip.DICT: "this transform takes an image, but is given a dict",
    Slip.CROPS: "this transform takes one image, but is given a tuple of crops: apply it to each, "
    "in a `Lambda`",
    Slip.TOO_LATE: "this transform takes an array, but is given a tensor: `ToTensorV2` goes last",
    Slip.SIZE_IN_PARTS: "the second argument of `Resize` is the interpolation: the height and "
    "the width go into one tuple",
}


@rule(CODE, Severity.ERROR)
def check(fault: TransformMisused) -> Iterator[Complaint]:
    call, made = fault.where.site, fault.transform
    if fault.slip in (Slip.NAMED, Slip.UNNAMED) and follows_exit(call):
        return  # a test may tell the transforms of the two libraries apart
    if isinstance(fault.value, Class):
        yield _not_made(fault, fault.value)
    elif fault.slip is Slip.SIZE_IN_PARTS:
        first, second = edits.arguments(call)[:2]
        changes = edits.before(first, "("), edits.after(second, ")")
        yield Complaint(WORDS[fault.slip], fixes=[Fix("Give the size as a tuple", changes)])
    elif made and (
        fault.slip in (Slip.TOO_LATE, Slip.CROPS) or not isinstance(call.node, ast.Call)
    ):
        yield Complaint(WORDS[fault.slip], note(call, "the transform is applied here"), at=made)
    else:
        related = note(made, "the transform is made here")
        yield Complaint(WORDS[fault.slip], related, _fixes(fault, call))


def _not_made(fault: TransformMisused, cls: Class) -> Complaint:
    name, holder = cls.bare_name, fault.transform or fault.where.site
    is_called = getattr(holder, "callee", None) is cls
    written = callee_of(holder) if is_called else written_for(holder, cls)
    fixes = [Fix(f"Make it with `{name}()`", (edits.after(written, "()"),))] if written else []
    needs_nothing = name.startswith("To") or name.endswith(("Tensor", "Flip", "Grayscale"))
    return Complaint(
        f"`{name}` is the class: the transform is `{name}()`",
        fixes=fixes * needs_nothing,
        at=written or holder,
    )


def _fixes(fault: TransformMisused, call: Site) -> list[Fix]:
    """Where the program's own line makes the call, with the image alone."""
    callee, node = getattr(call, "callee", None), call.node
    if getattr(callee, "site", None) is not fault.transform or not isinstance(node, ast.Call):
        return []
    if fault.slip is Slip.UNNAMED and len(node.args) == 1 and not node.keywords:
        changes = [edits.before(call.at(node.args[0]), "image=")]
        changes += (
            [] if isinstance(call.parent, ast.Subscript) else [edits.after(call, '["image"]')]
        )
        return [Fix('Call it with `image=`, and take `["image"]`', tuple(changes))]
    if fault.slip is Slip.NAMED and len(node.keywords) == 1:
        if isinstance(call.parent, ast.Subscript):
            text = f"{call.at(node.func).text}({call.at(node.keywords[0].value).text})"
            return [Fix("Pass the image by position", (edits.replace(call.at(call.parent), text),))]
    return []


@rule(CODE, Severity.ERROR)
def check_mask(fault: MaskSize) -> Iterator[Complaint]:
    sides = zip(fault.image, fault.mask, ("high", "wide"), strict=True)
    image, mask, word = next(side for side in sides if differs(*side[:2]))
    yield Complaint(
        f"Albumentations needs an image and a mask of one size, but the image is {image} pixels "
        f"{word} and the mask {mask}"
    )
