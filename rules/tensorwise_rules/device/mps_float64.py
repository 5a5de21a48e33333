"""A float64 tensor is moved to Apple's GPU, or made there.

MPS has no float64, and torch raises rather than narrow it. NumPy's arrays are float64 unless they
are told otherwise, and so is a batch of Python floats. A cast after the move comes too late. The
mistake only shows on a Mac; Tensorwise finds it on any machine, in programs that mention MPS.

Reported:

    import numpy as np
    features = torch.from_numpy(np.zeros((8, 4))).to("mps")

Instead:

    import numpy as np
    features = torch.from_numpy(np.zeros((8, 4))).float().to("mps")

The fix is unsafe: on other machines the line worked, and it now keeps fewer digits there too.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.devices import Float64OnMps
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64
from tensorwise.model.values.objects import Builtin
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import cast, origin_note, since
from tensorwise_rules.queries.operands import (
    all_written_for,
    expression_of,
    method_name,
    owner_of,
    quoted,
    receiver_of,
    written_for,
)
from tensorwise_rules.queries.words import abridged

LIMIT = "Apple's GPU (MPS) has no float64"
FROM_DATA = ("torch.tensor", "torch.as_tensor", "torch.asarray")


@rule("device/mps-float64", Severity.ERROR, consults="to")
def check(fault: Float64OnMps, facts: Facts) -> Iterator[Complaint]:
    site, tensor = fault.where.site, fault.tensor
    is_model = tensor.moved_at is site
    source = next(iter(tensor.inputs), None) if tensor.op == "to" and not is_model else None
    if fixes := _ask_for_float32(site):
        yield Complaint(f"this asks for float64, but {LIMIT}", fixes=fixes)
    elif is_model:
        model = None if _names_dtype(site) else receiver_of(site, "to")
        message = f"{quoted(model, 'the model')} holds float64 tensors, but {LIMIT}"
        yield Complaint(message, fixes=[cast(model, FLOAT32)] if model else [])
    elif source is not None and source.dtype is FLOAT64:
        yield _moved(site, source, facts)
    else:
        yield Complaint(f"this makes a float64 tensor, but {LIMIT}", fixes=_create(site))


def _moved(site: Site, source: Tensor, facts: Facts) -> Complaint:
    given = expression_of(site, source)
    unnamed = "the batch" if source.op == "collate" else "what is moved"
    can_cast = not _names_dtype(site) and _moves_only_floats(site, facts)
    return Complaint(
        f"{abridged(given) if given else unnamed} is float64{since(source, site)}, but {LIMIT}",
        origin_note(source),
        [cast(given, FLOAT32)] if given and can_cast else [],
    )


def _moves_only_floats(site: Site, facts: Facts) -> bool:
    """A helper or a loop that moves whatever it is given may move labels too."""
    moved = (call.args[0] for call in facts.at(Called, site) if call.name == "to")
    return all(isinstance(value, Tensor) and value.dtype in (FLOAT32, FLOAT64) for value in moved)


def _ask_for_float32(site: Site) -> list[Fix]:
    """Where the call itself spells out float64."""
    if method_name(site.node) == "double":
        return [cast(site, FLOAT32)]
    for part in all_written_for(site, FLOAT64):
        if (package := owner_of(part)) and getattr(part.node, "attr", "") in ("float64", "double"):
            return edits.replacing_fixes("Use `{}`", part, f"{package.text}.float32")
    return []


def _names_dtype(site: Site) -> bool:
    return written_for(site, FLOAT64) is not None


def _create(site: Site) -> list[Fix]:
    """A dtype that comes from a setting is left alone: other code follows that too."""
    if not isinstance(site, Operation) or not isinstance(site.callee, Builtin):
        return []
    if site.callee.name not in FROM_DATA or len(site.args) != 1 or _names_dtype(site):
        return []
    return [edits.dtype_fix(site, "float32")]
