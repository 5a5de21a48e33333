"""A convolution or a pooling window is larger than what is left of its input.

Every stride and every unpadded kernel shrinks the maps. A network that was designed for larger
images runs out of pixels before its last layers.

Reported:

    maps = nn.MaxPool2d(4)(torch.zeros(2, 3, 12, 12))
    scores = nn.Conv2d(3, 1, 5)(maps)

Instead:

    maps = nn.MaxPool2d(2)(torch.zeros(2, 3, 12, 12))
    scores = nn.Conv2d(3, 1, 5)(maps)

A larger input, fewer strides or a smaller kernel all cure it; the fix offers the last.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.shapes import KernelTooLarge
from tensorwise.model.values.dims import Traced, assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import all_written_for, layer_place, operation_name
from tensorwise_rules.queries.words import name_of, shapes
from tensorwise_rules.shape._resizing import resize
from tensorwise_rules.shape._sizes import explain_axis


@rule("shape/kernel-too-large", Severity.ERROR)
def check(fault: KernelTooLarge) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.input
    size = tensor.dims[fault.axis]
    padded = f", {fault.padded} with padding" if fault.padded != size else ""
    yield Complaint(
        f"{operation_name(where)} has a window of {fault.kernel}, but axis {fault.axis} of "
        f"{name_of(where, tensor)} is down to {size}{padded}: {shapes(tensor)}",
        explain_axis(tensor, fault.axis),
        _shrinking(fault),
        assumptions_of(size, fault.kernel),
        at=layer_place(where),
    )


def _shrinking(fault: KernelTooLarge) -> list[Fix]:
    layer = fault.where.layer
    site = layer.site if layer else fault.where.site
    if site is None or not isinstance(fault.padded, int) or fault.padded < 2:
        return []
    sizes = all_written_for(site, fault.kernel)
    if len(sizes) != 1 or not isinstance(fault.kernel, Traced):
        return []
    changes = resize(sizes[0], fault.kernel, fault.padded)
    return [Fix(f"Shrink the window to {fault.padded}", changes)]
