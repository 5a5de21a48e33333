"""Values that are exactly 0 in ordinary use, by how they are computed."""

from __future__ import annotations

from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Operation
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Unknown
from tensorwise_rules.queries.activations import producer
from tensorwise_rules.queries.axes import operand

MAX_DEPTH = 6
TOTALS = ("sum", "mean")
POSITIVE = ("exp", "softplus", "sigmoid", "cosh")


def number_given(step: Tensor, keyword: str) -> object:
    """The exponent of a power, or the lower bound of a clamp."""
    site = step.site
    if not isinstance(site, Operation):
        return None
    if keyword in site.kwargs:
        return site.kwargs[keyword]
    numbers = [argument for argument in site.args if not isinstance(argument, Tensor)]
    return numbers[0] if numbers else None


def is_root(applied: Applied) -> bool:
    exponent = getattr(applied.where.site, "args", ())[-1:]
    return applied.name == "sqrt" or (applied.name == "pow" and exponent == (0.5,))


def is_cut_at_zero(step: Tensor) -> bool:
    return step.op == "relu" or (
        step.op in ("clamp", "clip", "clamp_min") and number_given(step, "min") == 0
    )


def _squared(step: Tensor) -> Tensor | None:
    """What the step is the square, or the magnitude, of."""
    if step.op in ("square", "abs") or (step.op == "pow" and number_given(step, "exponent") == 2):
        return step.inputs[0] if len(step.inputs) == 1 else None
    is_product = step.op == "mul" and len(step.inputs) == 2
    return step.inputs[0] if is_product and step.inputs[0] is step.inputs[1] else None


def _compares_with_itself(step: Tensor | None) -> bool:
    """`x[:, None] - x`, whose diagonal is 0, or neighbouring pixels, which may be equal."""
    if step is None or step.op != "sub" or len(step.inputs) != 2:
        return False
    if all(map(_picks_by_position, step.inputs)):
        return False  # the two ends of an edge or a bone are different points
    first, second = map(producer, step.inputs)
    return first is not None and first is second and not _pairs_other_samples(step, first)


def _picks_by_position(side: Tensor) -> bool:
    index = operand(side, "index") if side.op == "getitem" else None
    entries = index if isinstance(index, tuple) else (index,)
    picks = [it for it in entries if it is not Ellipsis and it != slice(None)]
    return bool(picks) and all(isinstance(it, (int, Tensor, Unknown)) for it in picks)


def _pairs_other_samples(difference: Tensor, source: Tensor) -> bool:
    """One part of a batch against another, as anchors against their positives."""
    left, right = (side.shape for side in difference.inputs)
    if not left or not source.shape:
        return all(side.op in ("chunk", "split", "unbind") for side in difference.inputs)
    return left == right and len(left) == 2 and left[0] != source.shape[0]


def is_sum_of_squares(tensor: Tensor, depth: int = 0) -> bool:
    step = producer(tensor)
    if step is None or depth > MAX_DEPTH or not step.inputs:
        return False
    if step.op in TOTALS or (step.op == "add" and len(step.inputs) == 2):
        return all(is_sum_of_squares(term, depth + 1) for term in step.inputs)
    base = _squared(step)
    return step.op != "abs" and base is not None and not _is_positive(base)


def _is_positive(tensor: Tensor) -> bool:
    return getattr(producer(tensor), "op", "") in POSITIVE


def _expands_a_distance(step: Tensor) -> bool:
    """`a² + b² - 2ab`, where the product is of a matrix with itself."""
    if len(step.inputs) != 2 or not is_sum_of_squares(step.inputs[0]):
        return False
    product = _unscaled(step.inputs[1])
    if product is None or product.op not in ("matmul", "mm", "bmm") or len(product.inputs) != 2:
        return False
    first, second = map(_unscaled, product.inputs)
    return first is not None and first is second


def _unscaled(tensor: Tensor) -> Tensor | None:
    step = producer(tensor)
    return producer(step.inputs[0]) if step and step.op == "mul" and len(step.inputs) == 1 else step


def _is_power_spectrum(total: Tensor) -> bool:
    """The squares of the real and the imaginary part of a short-time transform, added up."""
    terms = producer(total.inputs[0])
    parts = producer(_squared(terms)) if terms else None
    if parts is None or parts.op != "view_as_real" or not parts.shape:
        return False
    is_spectrum = getattr(producer(parts.inputs[0]), "op", "") == "stft"
    return is_spectrum and total.shape == parts.shape[:-1]


def reason_for_zero(tensor: Tensor, reduced: bool = False, depth: int = 0) -> str | None:
    """When the tensor, a measure of size, is 0. A total of many unrelated terms hardly ever is."""
    step = producer(tensor)
    if step is None or depth > MAX_DEPTH:
        return None
    if is_cut_at_zero(step):
        return None if reduced else "wherever its input is negative"
    if step.op == "var" and step.shape != ():
        is_of_weights = getattr(producer(step.inputs[0]), "is_parameter", False)
        return None if is_of_weights else "where the values are all equal"
    if step.op in TOTALS and step.shape != () and step.inputs:
        if _is_power_spectrum(step):
            return "wherever the signal is silent, as its padding is"
        return reason_for_zero(step.inputs[0], True, depth + 1)
    if step.op == "add" and len(step.inputs) == 2:
        reasons = [reason_for_zero(term, reduced, depth + 1) for term in step.inputs]
        return reasons[0] if all(reasons) else None
    if step.op == "sub" and _expands_a_distance(step):
        return "or slightly negative for equal points"
    base = _squared(step)
    if base is None or base.shape == () or _is_positive(base):
        return None
    if _compares_with_itself(producer(base)):
        return "where the values that it compares are equal"
    return None if reduced else "where its terms vanish together"


def is_masked_off(tensor: Tensor) -> bool:
    """Picked by a mask, or by rows and columns, it may well be free of zeros."""
    if tensor.op != "getitem":
        return tensor.op == "masked_select"
    return len(tensor.inputs) > 2 or any(t.dtype and t.dtype.name == "bool" for t in tensor.inputs)
