"""A mask holds a value for which the model has no class.

Masks that are drawn to be looked at hold 0 and 255, and many datasets mark the pixels to leave out
with 255. The loss takes each value for the number of a class. On a GPU this shows only as
"device-side assert triggered".

In the examples, `mask.png` has 16 × 16 pixels, of the classes 0 and 4.

Reported:

    import numpy as np
    from PIL import Image

    target = torch.from_numpy(np.array(Image.open("mask.png"))).long()
    loss = F.cross_entropy(torch.randn(1, 3, 16, 16), target[None])

Instead:

    import numpy as np
    from PIL import Image

    target = torch.from_numpy(np.array(Image.open("mask.png"))).long()
    loss = F.cross_entropy(torch.randn(1, 5, 16, 16), target[None])
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.images import ImagesRead
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.masks import pixels_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.data._masks import CLASS_LOSSES, VOID, classes_of, target_of
from tensorwise_rules.queries.contents import Replay
from tensorwise_rules.queries.operands import expression_of, holds_integers, note, operation_name
from tensorwise_rules.queries.uses import is_only_use
from tensorwise_rules.shape._ranges import counting_from_zero
from tensorwise_rules.shape._resizing import resize
from tensorwise_rules.shape._sizes import size_argument
from tensorwise_rules.shape.index_out_of_range import limit_of


@rule("data/mask-values", Severity.ERROR, watch=CLASS_LOSSES, needs=Facts.is_unscreened)
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    target, classes = target_of(fact), classes_of(fact)
    ignored = fact.operands.get("ignore_index", -100)
    if target is None or not isinstance(classes, int) or not any(facts.of(ImagesRead)):
        return
    contents = Replay().contents(target) if holds_integers(target) else None
    pixels = pixels_of(contents)
    if contents is None or pixels is None or not pixels.literal or not isinstance(ignored, int):
        return
    values = set(contents.met(pixels, lambda value: False)) - {ignored}
    odd = {value for value in values if not 0 <= value < classes}
    if odd and facts.may_blame(fact.operands["input"]):
        yield Complaint(
            f"{operation_name(fact.where)} has {classes} classes, which end at {classes - 1}, but "
            f"the values of the mask run from {min(values)} to {max(values)}",
            note(contents.sources[0].site, "the mask is read here"),
            _fixes(fact, facts, values, odd, classes),
            contents.assumptions | assumptions_of(classes),
        )


def _fixes(fact: Applied, facts: Facts, values: set[int], odd: set[int], classes: int) -> list[Fix]:
    target, layer = target_of(fact), fact.where.layer
    given = expression_of(fact.where.site, target) if target else None
    is_binary = values == {0, VOID} and classes == 2
    if is_binary and (given is None or not is_only_use(given, facts)):
        return []  # a score would still be computed from the old numbers
    if given and is_binary:
        return [Fix("Make 255 class 1", (edits.replace(given, f"{edits.grouped(given)} // 255"),))]
    if given and (min(values), max(values)) == (1, classes) and is_only_use(given, facts):
        return [counting_from_zero(given)]
    loss = layer.site if layer else fact.where.site
    if odd == {VOID} and loss and fact.name != "one_hot":
        if fact.operands.get("ignore_index", -100) != -100:
            return []  # the class that it leaves out now would count again
        title, position = "Leave those pixels out with `{}`", 2 if layer else 4
        return edits.keyword_fixes(title, loss, "ignore_index", "255", position)
    _, _, head, parameter = limit_of(fact) or (None, None, None, "")
    argument = size_argument(head, parameter) if head else None
    if head is None or argument is None or max(values) > 2 * len(values) or min(values) < 0:
        return []
    changes = resize(argument, head.vars[parameter], max(values) + 1)
    return [Fix(f"Make room for every class: {max(values) + 1}", changes)]
