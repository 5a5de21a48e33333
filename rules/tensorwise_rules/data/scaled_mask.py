"""`ToTensor` divides the class numbers of a mask by 255.

Class 1 becomes 0.004, and `.long()` then makes it 0. The model learns that everything is
background, and nothing raises. Make a mask a tensor with `torch.from_numpy(np.array(mask))` or
`PILToTensor`, which keep the numbers.

Reported:

    from PIL import Image
    from torchvision.transforms.functional import to_tensor

    target = to_tensor(Image.new("L", (8, 8), 2)).long()
    loss = F.cross_entropy(torch.randn(1, 3, 8, 8), target)

Instead:

    from PIL import Image
    from torchvision.transforms.functional import pil_to_tensor

    target = pil_to_tensor(Image.new("L", (8, 8), 2)).long()
    loss = F.cross_entropy(torch.randn(1, 3, 8, 8), target)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.data._masks import CLASS_LOSSES, VOID, Mask, classes_of, mask_of, target_of
from tensorwise_rules.queries.operands import expression_of, holds_integers, note
from tensorwise_rules.queries.uses import is_only_use

BINARY_LOSSES = "binary_cross_entropy binary_cross_entropy_with_logits"
MAX_CLASS = 63  # larger values are shades, which may be meant to be scaled


@rule("data/scaled-mask", Severity.WARNING, watch=f"{CLASS_LOSSES} {BINARY_LOSSES}")
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    target = target_of(fact)
    mask = mask_of(target)
    if target is None or mask is None or mask.is_restored or not _is_spoilt(fact, mask):
        return
    root, pixels = mask.steps[-1], mask.pixels
    effect = "all but 255 become 0 as integers" if holds_integers(target) else "1 becomes 0.004"
    yield Complaint(
        f"this divides the class numbers of a mask by 255, so {effect}, and the loss sees "
        "next to nothing but background",
        note(fact.where.site, "the mask is the target here"),
        _fixes(fact, mask, facts),
        pixels.origin.source.assumptions if pixels and pixels.origin else NO_ASSUMPTIONS,
        at=(pixels and pixels.scaled) or root.site,
    )


def _is_spoilt(fact: Applied, mask: Mask) -> bool:
    target, root, scores = mask.steps[0], mask.steps[-1], fact.operands["input"]
    is_class_loss = fact.name in CLASS_LOSSES.split()
    if is_class_loss and not holds_integers(target):
        return False
    if mask.pixels is None:  # then it is 0 or 1, which cannot be meant for more classes
        classes = classes_of(fact) if is_class_loss else None
        return "divisor" in (root.operands or {}) and isinstance(classes, int) and classes > 2
    if mask.pixels.scaled is None or not 0 < max(mask.values - {VOID}, default=0) <= MAX_CLASS:
        return False
    is_input = isinstance(scores, Tensor) and scores is not target and root in ancestry(scores)
    return is_class_loss or (0 in mask.values and VOID not in mask.values and not is_input)


def _fixes(fact: Applied, mask: Mask, facts: Facts) -> list[Fix]:
    """Before the first cast to integers, if there is one."""
    casts = list(filter(holds_integers, mask.steps))
    place: Site | None = None
    if casts and casts[-1].site is not None and casts[-1].inputs:
        place = expression_of(casts[-1].site, casts[-1].inputs[0])
    elif mask.values == {0, 1}:
        place = expression_of(fact.where.site, mask.steps[0])
        place = place if place and is_only_use(place, facts) else None
    return edits.suffix_fixes("Restore the numbers with `{}`", place, ".mul(255).round()")
