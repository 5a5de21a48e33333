"""A Python float is used as a size, an index or the bound of a slice.

In Python 3, `/` gives a float even when the division is exact. `//` gives an integer.

Reported:

    heads = torch.zeros(2, 12).view(2, 3, 12 / 3)

Instead:

    heads = torch.zeros(2, 12).view(2, 3, 12 // 3)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.configs import setting_of
from tensorwise.model.facts.dtypes import FloatForInteger
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.dtype._casts import floor_division, is_only_a_size
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note, operands, operation_name

MAX_ASSIGNMENTS = 4


@rule("dtype/float-size", Severity.ERROR, unless=lambda fault: setting_of(fault.number))
def check(fault: FloatForInteger) -> Iterator[Complaint]:
    site = fault.where.site
    parts = [part for part, value in operands(site) if _holds(value, fault.number)]
    divisions = {d.node: d for part in parts for d in _divisions(part, MAX_ASSIGNMENTS)}
    places = divisions
    is_exact = isinstance(fault.number, float) and fault.number.is_integer()
    if not is_exact and not all(is_only_a_size(it, site) for it in divisions.values()):
        places = {d.node: d for it in parts for d in _divisions(it, MAX_ASSIGNMENTS, as_read=True)}
    changes = [fix for fix in map(_made_whole, places.values()) if fix]
    number = f"the float {fault.number}" if isinstance(fault.number, float) else "a float"
    name = "an index" if fault.op in ("getitem", "setitem") else operation_name(fault.where)
    yield Complaint(
        f"{name} needs whole numbers, but is given {number}"
        + ": `/` always gives one" * bool(changes),
        [related for d in divisions.values() for related in note(d, "`/` gives a float here")],
        edits.merged(changes),
        cause=next(iter(divisions), None),
    )


def _made_whole(part: Site) -> Fix | None:
    if part.is_path or isinstance(getattr(part.node, "op", None), ast.Mult):
        return Fix("Round it down with `int`", edits.surround(part, "int("))
    return floor_division(part)


def _may_be_a_ratio(division: Site) -> bool:
    """In `4 / 5 * n` or `h / w * 224`, only the product may be rounded."""
    match division.node:
        case ast.BinOp(ast.Constant(int(top)), ast.Div(), ast.Constant(int(bottom))):
            return top < bottom
        case ast.BinOp(_, ast.Div(), ast.Constant(int(bottom))):
            return bottom == 100  # a percentage
    return True


def _holds(value: Value, number: Value) -> bool:
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    return value is number or any(_holds(member, number) for member in members_of(value))


def _divisions(part: Site, depth: int, as_read: bool = False) -> Iterator[Site]:
    """Those that make an expression a float, through its variables or as those variables."""
    node = part.node
    if isinstance(node, (ast.Name, ast.Attribute)):
        if depth and (value := bindings.bound_value(part)):
            found = list(_divisions(value, depth - 1))
            yield from [part] if as_read and found else found
    elif isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Tuple, ast.List, ast.Slice)):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            factors = map(part.at, (node.left, node.right))
            if any(_may_be_a_ratio(it) for side in factors for it in _divisions(side, depth)):
                yield part
                return
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            yield part
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                yield from _divisions(part.at(child), depth, as_read)
