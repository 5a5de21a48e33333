"""A model's output and its target do not have the shapes that the loss needs.

Cross-entropy and NLL want scores of `[batch, classes, ...]`, with the classes on axis 1, and one
index for each position: `[batch, ...]`. The binary losses want two equal shapes.

Reported:

    labels = torch.zeros(8, 1, dtype=torch.long)
    loss = F.cross_entropy(torch.zeros(8, 3), labels)

Instead:

    labels = torch.zeros(8, 1, dtype=torch.long)
    loss = F.cross_entropy(torch.zeros(8, 3), labels.squeeze(1))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.shapes import TargetShape
from tensorwise.model.values.dims import assumptions_of, on_full_batch, product
from tensorwise.model.values.tensor import Shape
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import moving, realigned, role, same_shape, same_size, source_of
from tensorwise_rules.queries.operands import operation_name
from tensorwise_rules.queries.words import appended, name_of, shape_note, shape_of
from tensorwise_rules.shape._causes import cause_of
from tensorwise_rules.shape._resizing import resize
from tensorwise_rules.shape._sizes import size_argument

BY_INDEX = ("cross_entropy", "nll_loss")


@rule("shape/loss-target", Severity.ERROR, unless=cause_of)
def check(fault: TargetShape) -> Iterator[Complaint]:
    where, output, target = fault.where, fault.input, fault.target
    reading = ""
    if fault.op in BY_INDEX and len(output.shape or ()) > 2:
        reading = "reads the classes from axis 1, and "
    yield Complaint(
        f"{operation_name(where)} {reading}needs a target of {spell_shape(fault.expected)} for "
        f"{name_of(where, output, 'the output')}, of shape {shape_of(output)}, but "
        f"{name_of(where, target, 'the target')} has the shape {shape_of(target)}",
        shape_note(output) + shape_note(target),
        _fixes(fault) if target.shape is not None else [],
        assumptions_of(output.shape, target.shape),
    )


def _fixes(fault: TargetShape) -> list[Fix]:
    where, output, target = fault.where, fault.input, fault.target
    if fault.op in BY_INDEX and (fixes := _for_class_scores(fault)):
        return fixes
    labels = _with_rows_of(target.dims, fault.expected)
    fixes = appended(where, target, realigned(labels, fault.expected), "Reshape the target")
    if fault.op in BY_INDEX:
        return fixes
    if output.shape is None:
        is_column = output.trailing == 1 and target.rank == 1
        return appended(where, output, ".squeeze(-1)" if is_column else None, "Reshape the output")
    fixes += appended(where, output, realigned(output.dims, labels), "Reshape the output")
    if not fixes and output.rank != target.rank and same_size(output.numel, target.numel):
        if output.rank == 2 and target.shape and same_size(output.dims[0], target.dims[0]):
            fixes = appended(where, target, ".flatten(1)", "Flatten each sample of the target")
    return fixes or _last_step(fault, target.dims) or _one_output(fault)


def _with_rows_of(labels: Shape, expected: Shape) -> Shape:
    """Columns of one table have as many rows as each other, though the source does not say so."""
    rows = (*labels[:1], *expected[:1])
    is_open = len(rows) == 2 and all(on_full_batch(size) is None for size in rows)
    return (expected[0], *labels[1:]) if is_open else labels


def _for_class_scores(fault: TargetShape) -> list[Fix]:
    where, output, target = fault.where, fault.input, fault.target
    scores, labels = output.dims, target.dims
    if len(scores) > 2 and labels:
        if len(labels) == 1 and all(size == 1 for size in scores[2:]):
            return appended(where, output, ".flatten(1)", "Drop the axes of size 1")
        if len(labels) == 1 and scores[1] == 1 and len(scores) == 3:
            return appended(where, output, ".squeeze(1)", "Drop the axis of size 1")
        if len(scores) == 3 and same_shape(scores[1:2], labels) and role(output, 1) == "batch":
            return appended(where, output, "[-1]", "Take the last layer, or the last step")
        if same_shape(scores[:-1], labels) and role(output, 1) != "channel":
            return appended(where, output, moving(len(scores), -1, 1), "Put the classes on axis 1")
        if len(labels) == 1 and same_size(product(scores[:-1]), labels[0]):
            suffix = f".flatten(0, {len(scores) - 2})"
            return appended(where, output, suffix, "Make one row per position")
        return _last_step(fault, (labels[0], scores[-1])) if len(labels) == 1 else []
    if len(scores) == 2 and len(labels) > 1 and 1 not in labels:
        if same_size(product(labels), scores[0]):
            return appended(where, target, ".reshape(-1)", "Make one label per row")
        if same_shape(labels, scores):
            return appended(where, target, ".argmax(dim=1)", "Turn the one-hot rows into indices")
    return []


def _last_step(fault: TargetShape, wanted: tuple[object, ...]) -> list[Fix]:
    """A recurrent layer gave an output for every step, and the target is for the last."""
    output = fault.input
    if output.rank != 3 or role(output, 1) != "time" or wanted != output.dims[::2]:
        return []
    return appended(fault.where, output, "[:, -1]", "Take the last step")


def _one_output(fault: TargetShape) -> list[Fix]:
    """A binary loss has one label per sample, but the head was built for two classes."""
    output, target = fault.input, fault.target
    if not fault.op.startswith("binary") or output.dims[1:] != (2,) or target.rank > 2:
        return []
    if not same_shape(target.dims, (output.dims[0], 1)[: target.rank]):
        return []
    head = source_of(output, 1)[0].layer
    argument = size_argument(head, "out_features") if head else None
    changes = list(resize(argument, head.vars["out_features"], 1)) if head and argument else []
    if not changes:
        return []
    if target.rank == 1:
        changes += edits.joined(appended(fault.where, target, ".unsqueeze(1)", ""))
    return [Fix("Give the head one output, the score of class 1", tuple(changes))]
