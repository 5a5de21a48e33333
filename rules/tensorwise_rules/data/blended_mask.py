"""A mask of classes is resized with an interpolation that mixes neighbouring pixels.

Pillow, torchvision and OpenCV all blend by default. On the border between class 0 and class 4 that
paints classes 1, 2 and 3, which are not there. Masks need the nearest pixel.

In the examples, `mask.png` has 16 × 16 pixels, of the classes 0 and 4.

Reported:

    import numpy as np
    from PIL import Image

    mask = Image.open("mask.png").resize((8, 8))
    target = torch.from_numpy(np.array(mask)).long()
    loss = F.cross_entropy(torch.randn(1, 5, 8, 8), target[None])

Instead:

    import numpy as np
    from PIL import Image

    mask = Image.open("mask.png").resize((8, 8), Image.NEAREST)
    target = torch.from_numpy(np.array(mask)).long()
    loss = F.cross_entropy(torch.randn(1, 5, 8, 8), target[None])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.objects import Bound, Builtin, Instance
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.data._masks import CLASS_LOSSES, Mask, mask_of, target_of
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.bindings import assigned_to, is_same_path
from tensorwise_rules.queries.operands import holds_integers, method_name, note, receiver_of


@rule("data/blended-mask", Severity.WARNING, watch=CLASS_LOSSES)
def check(fact: Applied) -> Iterator[Complaint]:
    target = target_of(fact)
    mask = mask_of(target) if target and holds_integers(target) else None
    pixels = mask and mask.pixels
    if mask is None or pixels is None or pixels.blended is None or pixels.origin is None:
        return
    if (pixels.scaled and not mask.is_restored) or max(mask.values) - min(mask.values) < 2:
        return
    is_shared = _resizes_input(pixels.blended, mask, operand_of(fact, "input"))
    yield Complaint(
        "this blends the pixels of a mask, so the border between two classes gets the numbers of "
        "other classes",
        note(fact.where.site, "the mask is the target here"),
        [] if is_shared else _fixes(pixels.blended),
        pixels.origin.source.assumptions,
        at=pixels.blended,
    )


def _resizes_input(call: Site, mask: Mask, scores: Tensor | None) -> bool:
    """The same transform serves the images, whose edges the nearest pixel would make jagged."""
    own = set(map(_taker, mask.steps))
    shared = own.intersection(map(_taker, ancestry(scores) if scores else ()))
    target = assigned_to(call)
    callees = (it.func for it in nodes_of(call.file.tree, ast.Call))
    is_called_twice = target and sum(is_same_path(it, target.node) for it in callees) > 1
    is_held = any(getattr(it, "site", None) is call for it in reachable(tuple(shared)))
    return is_held or bool(is_called_twice)


def _taker(step: Tensor) -> Instance | None:
    callee = getattr(step.site, "callee", None)
    return callee if isinstance(callee, Instance) else None


def _fixes(call: Site) -> list[Fix]:
    callee = getattr(call, "callee", None)
    if (receiver := receiver_of(call)) is None:
        return []
    owner, name = receiver.text, method_name(call.node)
    if isinstance(callee, Bound):
        module, imports = edits.module_name(call, "PIL.Image")
        changes = (*imports, edits.add_keyword(call, "resample", f"{module}.NEAREST", 1))
    elif isinstance(callee, Builtin) and callee.name.startswith("cv2."):
        changes = (edits.add_keyword(call, "interpolation", f"{owner}.INTER_NEAREST", 5),)
    else:
        position = {"Resize": 1, "resize": 2}.get(name, 3)
        nearest = f"{owner}.InterpolationMode.NEAREST"
        changes = (edits.add_keyword(call, "interpolation", nearest, position),)
    return [Fix("Take the nearest pixel", changes)]
