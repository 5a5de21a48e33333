"""Which axis of a tensor of scores holds the classes, and how a call is pointed at it."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.model.provenance import before
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import activations, bindings
from tensorwise_rules.queries.axes import is_one, operand, role
from tensorwise_rules.queries.operands import all_written_for
from tensorwise_rules.queries.ranks import ROW_WISE


def class_axis(scores: Tensor) -> int | None:
    """The axis that a Linear or a convolution made, if it has several entries."""
    for axis in (scores.rank - 1, 1):
        if 0 < axis < scores.rank and role(scores, axis) in ("feature", "channel"):
            return None if is_one(scores.dims[axis]) else axis
    return None


def is_batch_of_scores(scores: Tensor) -> bool:
    """For a tensor of unknown rank: whether a Linear made it from a loader's batch."""
    is_scored = scores.op == "linear" and scores.trailing not in (None, 1)
    return is_scored and before(scores, ROW_WISE).op == "collate"


def takes_indices(call: Site) -> bool:
    """Whether the positions that a `max` gives are used, and not only its values."""
    match call.parent:
        case ast.Subscript(slice=ast.Constant(value=1)) | ast.Attribute(attr="indices"):
            return True
        case ast.Assign(targets=[ast.Tuple(elts=[_, ast.Name() as indices])]):
            return bool(bindings.reads(call.at(indices)))
    return False


def redirecting(step: Tensor, axis: int) -> list[Fix]:
    """Sets the `dim` of the call, or of the layer, that made `step`."""
    if activations.is_shared(step):
        given = activations.argument_of(step) if step.op in ("softmax", "log_softmax") else None
        call = given and f"{edits.grouped(given)}.{step.op}(dim={axis})"
        return edits.replacing_fixes(f"Use `dim={axis}` here", step.site, call) if call else []
    site = step.layer.site if step.layer is not None else step.site
    if site is None or not isinstance(site.node, ast.Call):
        return []
    dim = operand(step, "dim")
    dim = dim[0] if isinstance(dim, tuple) and dim else dim
    written = all_written_for(site, dim)
    if dim is not None and len(written) != 1:
        return []
    text = str(axis)
    change = edits.replace(written[0], text) if written else edits.add_keyword(site, "dim", text)
    return [Fix(f"Use `dim={axis}`", (change,))]
