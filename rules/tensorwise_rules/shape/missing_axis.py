"""An input lacks its batch axis, or its single channel or feature.

Layers work on batches: one picture is `[1, channels, height, width]`, and a batch of grey ones is
`[batch, 1, height, width]`. A convolution given one axis too few takes it for a lone sample, so
the error appears later, or speaks of channels that are really the batch.

Reported:

    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval()
    maps = model(torch.zeros(3, 28, 28))

Instead:

    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval()
    maps = model(torch.zeros(3, 28, 28).unsqueeze(0))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.shapes import LayerInput, ShapeFault, WrongRank
from tensorwise.model.provenance import history
from tensorwise.model.values.dims import assumptions_of, on_full_batch
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import loader_batch, role
from tensorwise_rules.queries.operands import layer_place, note, operands, operation_name, quoted
from tensorwise_rules.queries.words import appended, axes, name_of, shape_note, shapes
from tensorwise_rules.shape._causes import Kind, blamed, cause_of
from tensorwise_rules.shape._layouts import Misfit, misfit_of, missing_axis
from tensorwise_rules.shape._sizes import input_size_fixes

CODE = "shape/missing-axis"
BATCHED_ONLY = ("batch_norm", "features", "interpolate", "grid_sample")


@rule(CODE, Severity.ERROR)
def check_channel(fault: LayerInput) -> Iterator[Complaint]:
    if misfit_of(fault) is not Misfit.MISSING_AXIS:
        return
    where, tensor = fault.where, fault.input
    unit = "channel" if fault.unit == "channels" else "feature"
    axis = missing_axis(fault)
    lacking = "length" if unit == "channel" and axis == -1 else unit
    suffix = f".unsqueeze({axis})"
    fixes = appended(where, tensor, suffix, f"Add the {lacking} axis")
    if fixes and where.layer is not None and unit == "feature":
        fixes += input_size_fixes(fault, where.layer)
    yield Complaint(
        f"{name_of(where, tensor, 'the input')} has no {lacking} axis, so {operation_name(where)} "
        f"reads it as one sample with {on_full_batch(fault.given) or fault.given} {fault.unit}, "
        f"and expects {fault.expected}: "
        f"{shapes(tensor)}",
        shape_note(tensor),
        fixes,
        assumptions_of(fault.given, fault.expected),
    )


def lacks_batch(fault: WrongRank) -> bool:
    tensor = fault.input
    if fault.op not in BATCHED_ONLY or not tensor.shape or tensor.rank + 1 != min(fault.allowed):
        return False
    if loader_batch(tensor.dims[0]) or role(tensor, 0) == "batch":
        return False
    return role(tensor, 0) in ("channel", "feature") or _channels(fault) == tensor.dims[0]


def _channels(fault: WrongRank) -> object:
    """How many channels the layer was built for."""
    form, weight = fault.operands.get("form"), fault.operands.get("weight")
    if isinstance(form, tuple):
        return form[0]
    return weight.shape[0] if isinstance(weight, Tensor) and weight.shape else None


@rule(CODE, Severity.ERROR)
def check_batch(fault: ShapeFault) -> Iterator[Complaint]:
    actor = operation_name(fault.where)
    if isinstance(fault, WrongRank) and lacks_batch(fault) and cause_of(fault) is None:
        yield _complaint(fault, fault.input, f"{actor} needs {axes(min(fault.allowed))}")
    elif (maps := blamed(fault, Kind.UNBATCHED)) is not None:
        effect = f"the {maps.dims[0]} channels of its maps are later taken for samples"
        yield _complaint(fault, maps, effect)


def _entry(fault: Fault, tensor: Tensor) -> tuple[Site, Site | None, Tensor]:
    """The outermost call of a model that got the lone sample, its argument, and the sample."""
    steps = {step.born for step in history(tensor)}
    models = [call.site for call in fault.where.object_calls]
    for site in (*reversed(models), fault.where.site):
        for part, value in operands(site):
            if isinstance(value, Tensor) and value.born in steps:
                if len(value.shape or ()) == tensor.rank:
                    return site, part, value
    return fault.where.site, None, tensor


def _complaint(fault: Fault, tensor: Tensor, effect: str) -> Complaint:
    site, given, sample = _entry(fault, tensor)
    return Complaint(
        f"{quoted(given, 'the input')} is one sample with no batch axis, and {effect}: "
        f"{shapes(sample)}",
        note(layer_place(fault.where), "torch raises here") + shape_note(sample),
        edits.suffix_fixes("Make it a batch of one: `{}`", given, ".unsqueeze(0)"),
        at=site,
    )
