"""`rearrange`, `reduce`, `repeat` and `einsum`, and the layers made of them."""

from __future__ import annotations

import re
import string

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import FLATTENED, function, library_class, lookup, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.einops.patterns import REST, Pattern
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, items_of
from tensorwise.model.values.dims import as_dim
from tensorwise.model.values.dtypes import BOOL, INT64, DType
from tensorwise.model.values.objects import Instance, Kwargs
from tensorwise.model.values.tensor import NeedsShape, Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.ops.registry import Op
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of

FLATTENED["einops.einops"] = "einops"
REARRANGE, REPEAT = "rearrange", "repeat"


def _dtype(tensor: Tensor, action: Value) -> DType | None:
    dtype = tensor.dtype
    if action in (REARRANGE, REPEAT, "min", "max"):
        return dtype
    if action == "mean" and dtype is not None and not dtype.differentiable:
        raise UnsupportedDType(tensor, "floating")
    if action in ("sum", "prod", "mean") and dtype is not None and dtype.differentiable:
        return dtype
    # Other dtypes change only if some axis is really reduced.
    return dtype if dtype is (BOOL if action in ("any", "all") else INT64) else None


def _apply_pattern(tensor: Tensor, pattern: str, action: Value, lengths: Value) -> Tensor:
    assert isinstance(lengths, dict)
    sizes = {name: as_dim(size) for name, size in lengths.items() if name != UNKNOWN_KEYWORDS}
    parsed = Pattern(tensor, pattern, sizes, complete=UNKNOWN_KEYWORDS not in lengths)
    parsed.check_names(may_drop=action not in (REARRANGE, REPEAT), may_add=action == REPEAT)
    return Tensor(parsed.result(), _dtype(tensor, action))


_OPS = {name: Op(name, _apply_pattern) for name in (REARRANGE, REPEAT, "reduce")}


def _run_pattern(
    run: Machine, tensor: Value, pattern: Value, action: Value, lengths: Kwargs
) -> Value:
    moves_only = action in (REARRANGE, REPEAT)
    if isinstance(tensor, Array):
        try:
            shape = _apply_pattern(Tensor(tensor.shape, None), str(pattern), action, lengths).shape
        except (Fault, NeedsShape):
            shape = None
        return Array(shape, tensor.dtype if moves_only else None)
    if items_of(tensor) is not None:
        if not isinstance(run.item(tensor, 0), Tensor):
            raise NotKnown
        tensor = run.call(lookup("torch.stack"), tensor)
    op = _OPS[str(action) if moves_only else "reduce"]
    if run.autocast and action in ("sum", "prod"):
        action = UNKNOWN  # autocast may widen the result
    return tensor_calls.apply(run, op, (tensor, pattern, action, lengths), {})


@function(f"{REARRANGE} {REPEAT}", "einops.")
def _move(called: str, run: Machine, tensor: Value, pattern: Value, **lengths: Value) -> Value:
    return _run_pattern(run, tensor, pattern, called, lengths)


@function("einops.reduce")
def _reduce(
    run: Machine, tensor: Value, pattern: Value, reduction: Value, **lengths: Value
) -> Value:
    return _run_pattern(run, tensor, pattern, reduction, lengths)


@function("einops.einsum")
def _einsum(run: Machine, *arguments: Value) -> Value:
    pattern, operands = arguments[-1] if arguments else None, arguments[:-1]
    if not isinstance(pattern, str) or not any(isinstance(o, Tensor) for o in operands):
        return escape.unknown_from(operands)
    # A name keeps its initial where it can, so that a message is still recognisable.
    letters: dict[str, str] = {}
    for name in dict.fromkeys(re.findall(r"\w+", pattern)):
        free = (c for c in name + string.ascii_letters if c in string.ascii_letters)
        letters[name] = next((c for c in free if c not in letters.values()), REST)
    equation = re.sub(r"\w+", lambda found: letters[found[0]], pattern).replace(" ", "")
    return run.call(lookup("torch.einsum"), equation, *operands)


REARRANGE_LAYER = library_class("einops.layers.torch.Rearrange", MODULE)
REDUCE_LAYER = library_class("einops.layers.torch.Reduce", MODULE)


@method(REDUCE_LAYER, "__init__")
def _reduce_layer(
    run: Machine, self: Instance, /, pattern: Value, reduction: Value, **lengths: Value
) -> None:
    initialise(run, self)
    run.store(self, pattern=pattern, reduction=reduction, axes_lengths=Dict(dict(lengths.items())))


@method(REARRANGE_LAYER, "__init__")
def _rearrange_layer(run: Machine, self: Instance, /, pattern: Value, **lengths: Value) -> None:
    _reduce_layer(run, self, pattern, REARRANGE, **lengths)


@method(REARRANGE_LAYER, "forward")
@method(REDUCE_LAYER, "forward")
def _forward(run: Machine, self: Instance, input: Value) -> Value:
    lengths = keywords_of(self.vars.get("axes_lengths"))
    pattern, action = run.attribute(self, "pattern"), run.attribute(self, "reduction")
    return _run_pattern(run, input, pattern, action, lengths)
