"""Predictions and labels are compared as NumPy arrays, but their shapes do not match.

Scores are `[samples, classes]`, and labels `[samples]`. An `argmax` over the last axis gives one
class for each sample. With another axis, or with none taken, `==` and scikit-learn's metrics
raise, often only after an epoch of training.

Reported:

    import numpy as np

    scores, labels = np.zeros((10, 3)), np.zeros(10, dtype=int)
    accuracy = (scores.argmax(0) == labels).mean()

Instead:

    import numpy as np

    scores, labels = np.zeros((10, 3)), np.zeros(10, dtype=int)
    accuracy = (scores.argmax(-1) == labels).mean()
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.arrays import UnlikeArraysCompared
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dims import assumptions_of, differs, less
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.tensor import Shape
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.metrics import OF_CLASSES, PAIRING

CODE = "shape/compared-arrays"


def _complaint(fact: UnlikeArraysCompared | Called, text: str, *shapes: Shape) -> Complaint:
    sizes = (size for shape in shapes for size in shape)
    spelled = " and ".join(spell_shape(shape) for shape in shapes)
    return Complaint(f"{text}: {spelled}", assumptions=assumptions_of(*sizes))


@rule(CODE, Severity.ERROR, needs=Facts.may_blame)
def check(fact: UnlikeArraysCompared) -> Iterator[Complaint]:
    text = "these arrays are compared item by item, but their shapes do not match"
    yield _complaint(fact, text, fact.left, fact.right)


@rule(CODE, Severity.ERROR, watch=PAIRING)
def check_metric(call: Called, facts: Facts) -> Iterator[Complaint]:
    given = (*call.args, *(call.kwargs.get(key) for key in ("y_true", "y_pred", "y_score")))
    pair = [value for value in given if value is not None][:2]
    shapes: list[Shape] = [vars(it)["shape"] for it in pair if form_of(it) is Form.ARRAY]
    if len(shapes) != 2 or not facts.may_blame(call.where):
        return
    name, (short, long) = call.name.rpartition(".")[2], sorted(shapes, key=len)
    if differs(short[0], long[0]):
        yield _complaint(call, f"`{name}` needs as many predictions as labels", *shapes)
    elif name in OF_CLASSES and len(short) == 1 and len(long) == 2 and less(1, long[1]):
        text = f"`{name}` needs one class for each sample, as `argmax(-1)` gives, not a row of them"
        yield _complaint(call, text, *shapes)
