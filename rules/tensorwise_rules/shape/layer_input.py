"""A layer receives an input of another width than it was built for.

A layer's first argument is the size of one axis of its input: the last for Linear, the channels
for a convolution or a batch norm. Torch does not work it out; Tensorwise does.

Reported:

    features = nn.Conv2d(3, 16, 5)(torch.zeros(8, 3, 32, 32)).flatten(1)
    scores = nn.Linear(16 * 32 * 32, 10)(features)

Instead:

    features = nn.Conv2d(3, 16, 5)(torch.zeros(8, 3, 32, 32)).flatten(1)
    scores = nn.Linear(16 * 28 * 28, 10)(features)

The fix is unsafe: the real mistake may lie in an earlier layer.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import ChannelStatistics, ImageSize, LayerInput
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.arrival import entry
from tensorwise_rules.queries.image_files import conversion, read_of
from tensorwise_rules.queries.operands import (
    callee_of,
    layer_place,
    note,
    operands,
    operation_name,
    quoted,
)
from tensorwise_rules.queries.words import name_of, shapes
from tensorwise_rules.shape._layouts import Misfit, misfit_of
from tensorwise_rules.shape._sizes import explain, input_size_fixes, size_argument


@rule("shape/layer-input", Severity.ERROR)
def check(fault: LayerInput, facts: Facts) -> Iterator[Complaint]:
    if misfit_of(fault) is not Misfit.SIZE:
        return
    where, layer = fault.where, fault.where.layer
    related, fixes = explain(fault.input, fault.given), []
    unit = fault.unit.removesuffix("s") if fault.expected == 1 else fault.unit
    wants = f"expects {fault.expected} input {unit}"
    if fault.unit == "classes":
        wants = f"has {fault.expected} class weights"
    elif layer is not None:
        argument = size_argument(layer, fault.parameter, fault.axis) or layer.site
        related = note(argument, f"`{fault.parameter}` is {fault.expected} here") + related
        fixes = input_size_fixes(fault, layer) or _as_colour(fault)
    if fault.unit == "channels" and (read := read_of(assumptions_of(fault.given), facts)):
        # One odd file, or a channel of transparency, is no reason to change the model.
        converted, is_odd = conversion(read, fault.expected), read.channels_differ
        fixes = converted + ([] if is_odd else fixes)
    yield Complaint(
        f"{operation_name(where)} {wants}, but "
        f"{name_of(where, fault.input)} has {fault.given}: {shapes(fault.input)}",
        related,
        fixes,
        assumptions_of(fault.given, fault.expected),
        at=layer_place(where),
    )


def _as_colour(fault: LayerInput) -> list[Fix]:
    """A pretrained model's first layer is not written anywhere, so the image has to change."""
    is_grey = (fault.given, fault.expected, len(fault.input.shape or ())) == (1, 3, 4)
    arrival = entry(fault.where, fault.input, "shape") if is_grey and fault.axis != -1 else None
    given = arrival[1] if arrival else None
    return edits.suffix_fixes("Repeat the grey channel: `{}`", given, ".expand(-1, 3, -1, -1)")


@rule("shape/layer-input", Severity.ERROR)
def check_image_size(fault: ImageSize) -> Iterator[Complaint]:
    where, (height, width) = fault.where, fault.input.dims[2:]
    yield Complaint(
        f"{quoted(callee_of(where.site), 'the model')} takes only images of {fault.edge} × "
        f"{fault.edge}, but {name_of(where, fault.input)} has {height} × {width}: "
        f"{shapes(fault.input)}",
        note(layer_place(where), "the model is chosen here") + explain(fault.input, width),
        assumptions=assumptions_of(height, width),
    )


@rule("shape/layer-input", Severity.ERROR)
def check_statistics(fault: ChannelStatistics, facts: Facts) -> Iterator[Complaint]:
    site, channels = (fault.transform and fault.transform.site) or fault.where.site, fault.channels
    lists = [part for part, value in operands(site) if isinstance(part.node, (ast.Tuple, ast.List))]
    # One number serves for any number of channels.
    changes = tuple(edits.replace(part, _first_only(part)) for part in lists)
    read = read_of(assumptions_of(channels), facts)
    is_gray = channels == 1 and not (read and read.channels_differ)
    yield Complaint(
        f"`Normalize` has means for {fault.means} channels, but the image has {channels}: "
        f"{shapes(fault.input)}",
        note(fault.input.site, "the image comes from here"),
        conversion(read, fault.means) + [Fix("Keep one mean and one deviation", changes)] * is_gray,
        at=site,
    )


def _first_only(numbers: Site) -> str:
    assert isinstance(numbers.node, (ast.Tuple, ast.List))
    first = numbers.at(numbers.node.elts[0]).text
    return f"[{first}]" if isinstance(numbers.node, ast.List) else f"({first},)"
