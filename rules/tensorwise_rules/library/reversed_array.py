"""A reversed view of an array is made a tensor.

`image[:, :, ::-1]`, which turns OpenCV's BGR into RGB, and `np.flip` copy nothing: they give a view
that steps backwards through memory. Torch has no such tensors, and asks for a copy.

Reported:

    import numpy as np

    image = np.zeros((8, 8, 3), np.uint8)[:, :, ::-1]
    pixels = torch.from_numpy(image)

Instead:

    import numpy as np

    image = np.zeros((8, 8, 3), np.uint8)[:, :, ::-1].copy()
    pixels = torch.from_numpy(image)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.images import ReversedArray
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note


@rule("library/reversed-array", Severity.ERROR, needs=Facts.is_unscreened)
def check(fault: ReversedArray) -> Iterator[Complaint]:
    yield Complaint(
        "a reversed view of an array has a negative stride, and cannot become a tensor",
        note(fault.reversal, "it is reversed here"),
        [Fix("Copy it with `.copy()`", edits.append(fault.reversal, ".copy()"))],
        cause=fault.reversal.node,
    )
