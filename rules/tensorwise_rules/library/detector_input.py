"""One of torchvision's detectors is given images or targets that it cannot take.

It takes a list of float images, each `[channels, height, width]`. In training mode it also needs a
list with a dict for each image: `"boxes"` as `[n, 4]` corners, `"labels"` as `n` int64, and for
Mask R-CNN `"masks"`. It then gives a dict of losses; after `eval()` it gives a list of detections.

Reported:

    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    model = ssdlite320_mobilenet_v3_large(weights_backbone=None)
    found = model([torch.rand(3, 64, 64)])

Instead:

    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    model = ssdlite320_mobilenet_v3_large(weights_backbone=None).eval()
    found = model([torch.rand(3, 64, 64)])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.annotations import CornersTaken, SizedBoxesRead
from tensorwise.model.facts.images import AnchorLevels, Breach, DetectionsAsLosses, DetectorInput
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import origin
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.contents import copied_from
from tensorwise_rules.queries.operands import argument_at, expression_of, note

CODE = "library/detector-input"
LAYOUTS = {
    "images": "[channels, height, width]", "boxes": "[n, 4]", "labels": "[n]",
    "masks": "[n, height, width]", "keypoints": "[n, points, 3]",
}  # fmt: skip


def _words(fault: DetectorInput) -> str:
    is_image, value = fault.part == "images", fault.value
    part = "each image" if is_image else f'`"{fault.part}"`'
    match fault.breach:
        case Breach.NO_TARGETS:
            return "a detector needs targets in training mode: pass them, or call `eval()` first"
        case Breach.NOT_A_LIST if is_image:
            return "a detector takes a list of images, but is given one image"
        case Breach.NOT_A_LIST:
            return (
                "a detector takes a list with a dict for each image, but is given one dict; a "
                "loader needs `collate_fn=lambda batch: tuple(zip(*batch))` to keep them apart"
            )
        case Breach.NOT_DICTS:
            return 'a detector\'s targets are dicts with `"boxes"` and `"labels"`, not tensors'
        case Breach.NO_KEY:
            return f"this detector needs {part} in each target"
        case Breach.NOT_A_TENSOR:
            return f"a detector needs {part} as a tensor"
        case Breach.EMPTY_BOX:
            return "a box ends before it begins: a detector takes `x1, y1, x2, y2`, not a width"
        case Breach.DTYPE if isinstance(value, Tensor) and value.dtype:
            wanted = "floats from 0 to 1" if is_image else "int64"
            return f"a detector needs {part} as {wanted}, but is given {value.dtype.name}"
    shape = getattr(value, "shape", ())
    given = f"{len(shape)} axes" if "?" in str(shape) else list(shape)
    return f"a detector needs {part} as {LAYOUTS[fault.part]}, but is given {given}"


@rule(CODE, Severity.ERROR)
def check(fault: DetectorInput) -> Iterator[Complaint]:
    value = fault.value
    field = "dtype" if fault.breach is Breach.DTYPE else "shape"
    made = origin(value, field).site if isinstance(value, Tensor) else None
    yield Complaint(_words(fault), note(made, "it is made here"), _fixes(fault))


def _fixes(fault: DetectorInput) -> list[Fix]:
    value = fault.value
    if not isinstance(value, Tensor):
        return []
    given = expression_of(fault.where.site, value)
    if fault.breach is Breach.NOT_A_LIST and given and value.rank == 3:
        return [Fix("Put it in a list", edits.surround(given, "[", "]"))]
    if fault.breach is Breach.DTYPE and fault.part == "images":
        return edits.suffix_fixes("Scale it with `{}`", given, ".div(255)")
    made = origin(value, "dtype" if fault.breach is Breach.DTYPE else "shape")
    suffix = ".long()" if fault.breach is Breach.DTYPE else ""
    is_single = (fault.part, value.shape) in (("boxes", (4,)), ("labels", ()))
    if fault.breach is Breach.SHAPE and is_single:
        suffix = ".unsqueeze(0)"
    return edits.suffix_fixes("Add `{}`", made.site, suffix) if made.op == "tensor" else []


@rule(CODE, Severity.ERROR)
def check_output(fault: DetectionsAsLosses) -> Iterator[Complaint]:
    yield Complaint(
        f"after `eval()` a detector gives a list of detections, which has no `.{fault.op}()`: it "
        "gives its dict of losses only in training mode"
    )


@rule(CODE, Severity.ERROR)
def check_anchors(fault: AnchorLevels) -> Iterator[Complaint]:
    yield Complaint(
        "the `AnchorGenerator` needs a tuple of `sizes` and one of `aspect_ratios` for each "
        f"feature map: it has {fault.anchors}, but the backbone gives {fault.maps}",
        note(fault.generator, "the anchors are chosen here"),
    )


def _is_bbox(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and getattr(node.slice, "value", None) == "bbox"


def _lists_bboxes(call: Site) -> bool:
    """Whether it is given the annotations' boxes, and nothing else in the file touches those."""
    if (given := argument_at(call, 0)) is None:
        return False
    parts = bindings.list_parts(given) if isinstance(given.node, ast.Name) else [given]
    sources = (it.node for it in parts if getattr(it.node, "elts", None) != [])
    items = {it.elt if isinstance(it, ast.ListComp) else it for it in sources}
    return bool(items) and items == set(filter(_is_bbox, walk(call.file.tree)))


@rule(CODE, Severity.ERROR)
def check_corners(fact: CornersTaken, facts: Facts) -> Iterator[Complaint]:
    read = next(facts.of(SizedBoxesRead), None)
    site = copied_from(fact.boxes, "reshape", "view") if read else None
    if read and site and _lists_bboxes(site):
        yield Complaint(
            f"the boxes of {read.file} are `x, y, width, height`, but a detector takes corners: "
            'convert them with `torchvision.ops.box_convert(boxes, "xywh", "xyxy")`',
            note(fact.where.site, "the detector raises here"),
            at=site,
        )
