"""What a GPU refuses, though the CPU does it."""

from __future__ import annotations

from collections.abc import Iterable

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.devices import Float64OnMps, IntegersOnCuda
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dtypes import FLOAT64, Kind
from tensorwise.model.values.objects import Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.registry import Op


def check_integers(run: Machine, op: Op, operands: Kwargs, inputs: list[Tensor]) -> None:
    """For an op that only the CPU computes on integers, once its operands are known to fit."""
    if inputs and all(_is_integer_on_cuda(t) and run.can_use(t.device) for t in inputs):
        assumptions = NO_ASSUMPTIONS.union(*(tensor.assumptions for tensor in inputs))
        run.blame(IntegersOnCuda(tuple(inputs)), op.name, operands, assumptions)


def _is_integer_on_cuda(tensor: Tensor) -> bool:
    if tensor.dtype is None or tensor.device is None or 0 in (tensor.shape or ()):
        return False
    return tensor.dtype.kind is Kind.INTEGER and tensor.device.type == "cuda" and may_blame(tensor)


def _is_float64_on_mps(tensor: Tensor) -> bool:
    return tensor.dtype is FLOAT64 and tensor.device is not None and tensor.device.type == "mps"


def check_float64(run: Machine, tensor: Tensor, sources: Iterable[Tensor] = ()) -> None:
    """For a tensor that has just been made, moved or cast."""
    run.minds_machine |= tensor.dtype is FLOAT64 and tensor.device != CPU
    if not _is_float64_on_mps(tensor) or any(map(_is_float64_on_mps, sources)):
        return
    # A test that we cannot decide, such as one of the platform, may be what keeps a Mac away.
    if not run.can_use(tensor.device) or run.undecided:
        return
    is_refused = run.blame(Float64OnMps(tensor), tensor.op, {}, tensor.assumptions)
    if is_refused and not run.asked_for_gpu and not run.asked_for_mps:
        run.heap.set(tensor, "dtype", None)  # no machine gets past this line
