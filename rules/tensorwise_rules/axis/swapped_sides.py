"""Pillow or OpenCV is asked to resize an image to (height, width).

Both take the width first, unlike torchvision and an array's shape. Nothing raises: a wide picture
is squeezed into a tall one. It is reported only if the two numbers, the other way round, have
exactly the proportions of the file.

In the examples, `wide.png` is 64 pixels wide and 48 high.

Reported:

    from PIL import Image

    small = Image.open("wide.png").resize((24, 32))

Instead:

    from PIL import Image

    small = Image.open("wide.png").resize((32, 24))

The fix is unsafe: it changes the shape of the result.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.images import SidesSwapped
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits


@rule("axis/swapped-sides", Severity.WARNING, needs=Facts.may_blame)
def check(fact: SidesSwapped) -> Iterator[Complaint]:
    site, fixes = fact.where.site, []
    for given in getattr(site.node, "args", ()):
        if isinstance(given, ast.Tuple) and len(given.elts) == 2:
            fixes.append(Fix("Put the width first", edits.swap(*map(site.at, given.elts))))
    yield Complaint(
        f"`resize` takes the width first, so an image {fact.old[1]} wide and {fact.old[0]} high "
        f"is squeezed to {fact.new[1]} wide and {fact.new[0]} high",
        fixes=fixes,
    )
