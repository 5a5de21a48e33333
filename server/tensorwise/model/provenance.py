"""Follows a tensor back to where its shape, dtype or device came from."""

from __future__ import annotations

from collections.abc import Container, Iterator

from tensorwise.model.values.dims import Dim, Poly
from tensorwise.model.values.joins import is_opaque
from tensorwise.model.values.tensor import Tensor

MAX_STEPS = 2000
MAX_UNMIXED = 4
# Axis 0 of the result is axis 0 of the input.
KEEPING_ROWS = frozenset(
    """linear embedding relu tanh sigmoid gelu elu silu leaky_relu dropout dropout1d dropout2d
    layer_norm softmax log_softmax to detach data clone contiguous exp log Variable""".split()
)


def main_input(tensor: Tensor) -> Tensor | None:
    """The operand that carries the data, as opposed to weights."""
    return next((source for source in tensor.inputs if not source.is_parameter), None)


def history(tensor: Tensor) -> Iterator[Tensor]:
    """The tensor, then what it was mainly computed from, and so on."""
    current: Tensor | None = tensor
    for _ in range(MAX_STEPS):
        if current is None:
            return
        yield current
        current = main_input(current)


def unmixed(tensor: Tensor) -> Iterator[Tensor]:
    """Its latest steps, back to one that has no input or several."""
    for _ in range(MAX_UNMIXED):
        yield tensor
        if len(tensor.inputs) != 1:
            return
        (tensor,) = tensor.inputs


def before(tensor: Tensor, ops: Container[str]) -> Tensor:
    """The latest step of its history that is none of these; itself if all are."""
    return next((step for step in history(tensor) if step.op not in ops), tensor)


def first_step(tensor: Tensor) -> Tensor:
    *_, first = history(tensor)
    return first


def loaded_rows(tensor: Tensor) -> Dim | None:
    """The loader's batch axis, if that is axis 0 of a tensor whose rank is unknown."""
    for step in history(tensor):
        given = step.operands or {}
        if step.op == "collate":
            size = given.get("size")
            return size if isinstance(size, Poly) and not step.excused else None
        is_scaled = step.op in ("add", "sub", "mul", "div") and all(
            other.shape == () for other in step.inputs[1:]
        )
        is_widened = step.op == "unsqueeze" and given.get("dim") in (1, 2, -1)
        is_scaled &= not any(map(is_opaque, given.values()))
        if not (step.op in KEEPING_ROWS or is_scaled or is_widened):
            break
    return None


def ancestry(tensor: Tensor) -> Iterator[Tensor]:
    """The tensor and all that it was computed from, each once."""
    seen, pending = {tensor}, [tensor]
    while pending and len(seen) < MAX_STEPS:
        current = pending.pop()
        yield current
        pending += [source for source in current.inputs if source not in seen]
        seen.update(current.inputs)


def origin(tensor: Tensor, field: str) -> Tensor:
    """The earliest step from which the tensor has had its `shape`, `dtype` or `device`."""
    value = getattr(tensor, field)
    for _ in range(MAX_STEPS):
        sources = (source for source in tensor.inputs if getattr(source, field) == value)
        earlier = min(sources, key=lambda source: source.is_parameter, default=None)
        if (
            earlier is None
            or earlier.is_parameter
            or (field == "device" and tensor.op == "collate")
        ):
            break
        tensor = earlier
    return tensor


def axis_origin(tensor: Tensor, size: Dim) -> Tensor:
    """The earliest step from which the tensor has had an axis of this size."""
    for step in history(tensor):
        if size not in (step.shape or (step.trailing,)):
            break
        tensor = step
    return tensor


def axis_history(tensor: Tensor, axis: int) -> list[Dim]:
    """The sizes that an axis went through while the rank stayed the same, such as 28, 26, 13."""
    sizes: list[Dim] = []
    for step in history(tensor):
        if step.shape is None or len(step.shape) != len(tensor.dims):
            break
        if step.op in ("permute", "transpose", "view", "reshape") and sizes:
            sizes += [step.shape[axis]] * (step.shape[axis] != sizes[-1])
            break
        if not sizes or step.shape[axis] != sizes[-1]:
            sizes.append(step.shape[axis])
    return sizes[::-1]
