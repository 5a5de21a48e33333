"""Follows a loss's target back to the mask that it was made from."""

from __future__ import annotations

from typing import NamedTuple

from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Operation
from tensorwise.model.values.dims import Dim
from tensorwise.model.values.dtypes import BOOL
from tensorwise.model.values.masks import Pixels, pixels_of
from tensorwise.model.values.tensor import Tensor
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.axes import RESHAPES, SWAPS
from tensorwise_rules.queries.contents import COPIES, intact_history

CLASS_LOSSES = "cross_entropy nll_loss one_hot"
KEEPING = COPIES | RESHAPES | SWAPS | {"collate", "squeeze", "unsqueeze", "getitem", "permute"}
VOID = 255


class Mask(NamedTuple):
    steps: list[Tensor]  # from the target back to where the mask became a tensor
    pixels: Pixels | None
    is_restored: bool  # it was multiplied by 255

    @property
    def values(self) -> set[int]:
        return set(self.pixels.cells or ()) if self.pixels else set()


def target_of(fact: Applied) -> Tensor | None:
    return operand_of(fact, "input" if fact.name == "one_hot" else "target")


def classes_of(fact: Applied) -> Dim | None:
    if fact.name == "one_hot":
        count = fact.operands.get("num_classes")
        return count if isinstance(count, int) and count > 0 else None
    scores = fact.operands.get("input")
    return scores.dims[1] if isinstance(scores, Tensor) and len(scores.shape or ()) > 1 else None


def mask_of(target: Tensor | None) -> Mask | None:
    steps, is_restored = [], False
    for step in intact_history(target):
        if step.dtype is BOOL:
            return None  # whatever is not 0 has become 1
        steps.append(step)
        if (pixels := pixels_of(step.contents)) or step.op == "to_tensor":
            return Mask(steps, pixels, is_restored)
        if step.op == "mul" and isinstance(step.site, Operation) and len(step.inputs) == 1:
            is_restored = True
        elif step.op not in KEEPING and step.op != "round":
            return None
    return None
