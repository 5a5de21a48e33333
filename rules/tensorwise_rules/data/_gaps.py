"""The NaN that a tensor has from a data file, and the places where it does harm."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.columns import DataRead
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.cell_arithmetic import ZERO_SPREAD
from tensorwise.model.values.columns import Column
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.walking import walk
from tensorwise_rules.queries.axes import RESHAPES, SWAPS
from tensorwise_rules.queries.contents import ARITHMETIC, COPIES, Replay, is_unchanged

LAYERS = "linear conv1d conv2d rnn gru lstm batch_norm layer_norm embedding"
LOSSES = """mse_loss l1_loss smooth_l1_loss huber_loss cross_entropy nll_loss binary_cross_entropy
    binary_cross_entropy_with_logits"""
TESTS = "isnan isfinite nan_to_num"
OTHER_TESTS = frozenset("isnan isfinite isna isnull notna notnull".split())
CLEANERS = OTHER_TESTS | {"dropna", "fillna", "nanmean", "nanmedian", "nansum"}
MAX_STEPS = 64
# A NaN in any of their inputs is one in their result.
SPREADING = (ARITHMETIC | COPIES | RESHAPES | SWAPS).union(
    """permute squeeze unsqueeze collate cat concat stack pow square abs sqrt exp log log1p neg sum
    mean relu tanh sigmoid dropout matmul mm expand repeat""".split()
)


class Gap(NamedTuple):
    tensor: Tensor  # the last whose columns are known
    contents: Contents
    columns: list[Column]


def gap_at(fact: Applied | Backpropagated, facts: Facts) -> tuple[Tensor, Gap] | None:
    """The operand that brings a NaN to a layer, to a loss or to a backward pass."""
    if not any(facts.of(DataRead)):
        return None
    given: list[object] = [fact.root] if isinstance(fact, Backpropagated) else []
    if isinstance(fact, Applied) and fact.operands.get("reduction") != "none":
        given = [fact.operands.get("input"), fact.operands.get("target")]
    for tensor in given:
        if isinstance(tensor, Tensor) and (gap := next(_gaps(tensor), None)):
            if not _is_looked_after(gap, fact.where, facts):
                return tensor, gap
    return None


def _gaps(tensor: Tensor) -> Iterator[Gap]:
    replay, pending = Replay(), [tensor]
    for step in pending:
        contents = replay.contents(step)
        if contents is not None:
            columns = [c for c in contents.columns if c.blanks and _is_met(contents, c)]
            if columns:
                yield Gap(step, contents, columns)
        if step.op in SPREADING and is_unchanged(step) and len(pending) < MAX_STEPS:
            if step.op == "div" and len(step.inputs) == 2 and step.site:
                yield from _zero_spreads(step, replay.contents(step.inputs[1]))
            if contents is None or len(step.inputs) > 1:
                pending += [source for source in step.inputs if source not in pending]


def _is_met(contents: Contents, column: Column) -> bool:
    if column.blanks == len(column.cells or ()) and not contents.measure:
        return True
    return None in contents.met(column, lambda cell: cell is None)


def _zero_spreads(quotient: Tensor, divisor: Contents | None) -> Iterator[Gap]:
    if divisor and divisor.measure == "spread" and divisor.rows.complete and quotient.site:
        why = quotient.site, ZERO_SPREAD
        columns = [replace(c, blanked=why) for c in divisor.columns if c.only_number is not None]
        if columns:
            yield Gap(quotient, divisor, columns)


def _is_looked_after(gap: Gap, where: Where, facts: Facts) -> bool:
    """A program that tests for NaN may skip such batches, or mend what comes of them."""
    tests = facts.named(Applied, *TESTS.split())
    tested = (
        fact.operands.get("input")
        for fact in tests
        if fact.name != "nan_to_num" or fact.where.time > where.time
    )
    origins = {column.origin for column in gap.columns}
    steps = (step for tensor in tested if isinstance(tensor, Tensor) for step in ancestry(tensor))
    held = (column for step in steps if step.contents for column in step.contents.columns)
    if not (facts.may_blame(where) and facts.is_unscreened(where)):
        return True
    if any(column.origin in origins for column in held):
        return True
    for site in where.sites:
        if any(_minds_nan(node, OTHER_TESTS) for loop in site.loops for node in walk(loop)):
            return True
        # Without training, a NaN spoils only the result of its own row.
        if where.grad_enabled is False and not site.is_inside(ast.ClassDef):
            later = (it for it in walk(site.scope) if getattr(it, "lineno", 0) >= site.span.line)
            is_picked = isinstance(site.parent, ast.Subscript) and any(
                _minds_nan(node, OTHER_TESTS) for node in walk(site.scope)
            )
            if is_picked or any(_minds_nan(node, CLEANERS) for node in later):
                return True
    return False


def _minds_nan(node: ast.AST, names: frozenset[str]) -> bool:
    """As NumPy, pandas and `math` spell it, whose operands are not followed."""
    match node:
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return ast.dump(left) == ast.dump(right)
    return isinstance(node, ast.Attribute) and node.attr in names
