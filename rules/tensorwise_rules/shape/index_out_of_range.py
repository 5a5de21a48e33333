"""An index lies beyond the end of an axis, a class count or an embedding table.

Indices start at 0, so labels that run from 1 to 10 need 11 outputs, or a `- 1`. On a GPU this
mistake shows only as "device-side assert triggered", at some later line.

Reported:

    table = nn.Embedding(50, 8)
    vectors = table(torch.arange(64))

Instead:

    table = nn.Embedding(64, 8)
    vectors = table(torch.arange(64))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import IndexOutOfRange
from tensorwise.model.values.dims import Dim, assumptions_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of, walk
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import source_of
from tensorwise_rules.queries.operands import expression_of, holds_integers, note, operation_name
from tensorwise_rules.queries.words import count, name_of, shapes, subject
from tensorwise_rules.shape._ranges import Range, counting_from_zero, range_of
from tensorwise_rules.shape._resizing import is_literal, resize
from tensorwise_rules.shape._sizes import explain_axis, size_argument

CODE = "shape/index-out-of-range"


@rule(CODE, Severity.ERROR)
def check(fault: IndexOutOfRange) -> Iterator[Complaint]:
    where, tensor = fault.where, fault.input
    size = tensor.dims[fault.axis]
    yield Complaint(
        f"index {fault.index} is out of range: axis {fault.axis} of "
        f"{subject(where, tensor)} has {size}: {shapes(tensor)}",
        explain_axis(tensor, fault.axis),
        assumptions=assumptions_of(size, fault.index),
    )


def limit_of(fact: Applied) -> tuple[Dim, str, Instance | None, str] | None:
    """How many indices are valid, the words for that, and the layer and argument that set it."""
    table = fact.operands.get("weight" if fact.name == "embedding" else "input")
    if fact.name == "one_hot":
        classes = fact.operands.get("num_classes")
        if isinstance(classes, int) and classes > 0:
            return classes, f"is given {classes} classes", None, ""
        return None
    if not isinstance(table, Tensor) or not table.shape or not may_blame(table):
        return None
    if fact.name == "embedding":
        return table.dims[0], f"has {table.dims[0]} rows", fact.where.layer, "num_embeddings"
    axis = min(1, table.rank - 1)
    head = source_of(table, axis)[0]
    parameter = "out_features" if head.op == "linear" else "out_channels"
    words = f"gets scores for {count(table.dims[axis], 'class', 'classes')}"
    return table.dims[axis], words, head.layer, parameter


@rule(CODE, Severity.ERROR, watch="embedding cross_entropy nll_loss one_hot")
def check_values(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    indices = fact.operands.get("target", fact.operands["input"])
    if not isinstance(indices, Tensor) or not holds_integers(indices):
        return
    values = range_of(indices, facts)
    limit = limit_of(fact) if values else None
    if values is None or limit is None or not isinstance(limit[0], int):
        return
    size, words, layer, parameter = limit[0], *limit[1:]
    ignored = fact.operands.get("ignore_index", -100)
    if not isinstance(ignored, int):
        return
    low, high = values.low + (values.low == ignored), values.high - (values.high == ignored)
    if (low >= 0 and high < size) or (ignored in (values.low, values.high) and high - low > size):
        return
    where = fact.where
    if _is_tested(expression_of(where.site, indices)):
        return
    argument = size_argument(layer, parameter) if layer else None
    yield Complaint(
        f"{operation_name(where)} {words}, so indices end at {size - 1}, but "
        f"{name_of(where, indices, 'its input')} runs from {values.low} to {values.high}",
        note(values.site, "the values come from here")
        + note(argument, f"`{parameter}` is {size} here"),
        _fixes(
            fact, indices, values, layer.vars[parameter] if layer and argument else size, argument
        ),
        indices.assumptions | assumptions_of(size) | values.assumptions,
        cause=argument.node if argument else None,
    )


def _is_tested(indices: Site | None) -> bool:
    """By a comparison in an `if`, which may skip the values that have no class."""
    if indices is None or not isinstance(indices.node, ast.Name):
        return False
    guards = (
        it
        for it in nodes_of(indices.scope, ast.If)
        if isinstance(it.body[-1], ast.Continue) or it in indices.ancestors
    )
    tests = (part for it in guards for part in walk(it.test))
    comparisons = (it for it in tests if isinstance(it, ast.Compare))
    of_values = (it for it in comparisons if not isinstance(it.ops[0], (ast.Is, ast.IsNot)))
    compared = (part for it in of_values for part in walk(it))
    return any(getattr(it, "id", None) == indices.node.id for it in compared)


def _fixes(
    fact: Applied, indices: Tensor, values: Range, size: Value, argument: Site | None
) -> list[Fix]:
    fixes, given = [], expression_of(fact.where.site, indices)
    if argument is not None and values.low >= 0:
        changes = resize(argument, size, values.high + 1)
        fixes.append(Fix(f"Make room for every index: {values.high + 1}", changes))
        if values.high == size and not is_literal(argument):
            text = f"{argument.text} + 1"
            fixes += edits.replacing_fixes("Make room for every index: {}", argument, text)
    if given is not None and (values.low, values.high) == (1, size) and fact.name != "embedding":
        fixes.insert(0, counting_from_zero(given))
    return fixes
