"""A shape, a batch or a tuple of results is unpacked into the wrong number of names.

A shape has one item for each axis. A loader's batch has as many parts as the dataset's sample.

Reported:

    image = torch.zeros(3, 32, 32)
    batch, channels, height, width = image.shape

Instead:

    image = torch.zeros(3, 32, 32)
    channels, height, width = image.shape
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import Miscounted
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import note, step_place
from tensorwise_rules.queries.words import axes, called, count, shape_note, shapes


@rule("shape/unpack-count", Severity.ERROR)
def check(fault: Miscounted, facts: Facts) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.tensor
    if not facts.may_blame(tensor, where) or not facts.knows_callers(where):
        return  # a subclass, or what picks the branch, may decide the count
    if fault.is_shape:
        found = f"{called(None, tensor, where)} has {axes(fault.given)}: {shapes(tensor)}"
        related = shape_note(tensor)
    else:
        whole = "the batch" if tensor.op == "collate" else "the value"
        found = f"{whole} has {count(fault.given, 'part')}"
        related = note(step_place(tensor), "its first part comes from here")
    yield Complaint(f"this unpacks {count(fault.names, 'item')}, but {found}", related)
