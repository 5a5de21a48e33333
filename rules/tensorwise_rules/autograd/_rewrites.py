"""Turns an in-place operation into one that makes a new tensor."""

from __future__ import annotations

import ast

from tensorwise.base.results import Edit, Fix
from tensorwise.model.values.objects import Instance
from tensorwise.syntax.names import carried_names
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import argument_at, operands

# They have no twin without the underscore.
ONLY_IN_PLACE = {"copy_", "zero_", "fill_", "normal_", "uniform_", "random_", "fill_diagonal_"}
SWITCH_OFF = "Set `inplace` to False"
PRODUCTS = (ast.Mult, ast.Div, ast.MatMult, ast.Pow)


def changed_part(site: Site) -> Site | None:
    """The expression that an in-place operation writes into."""
    if isinstance(site.node, ast.Subscript):
        return site.at(site.node.value)
    return next((part for part, _ in operands(site)), None)


def out_of_place(site: Site, layer: Instance | None) -> list[Fix]:
    node = site.node
    if layer is not None and layer.site is not None:
        flags = [part for part, value in operands(layer.site) if value is True]
        flag = argument_at(layer.site, None, "inplace") or next(reversed(flags), None)
        return edits.replacing_fixes(SWITCH_OFF, flag, "False")
    if flag := argument_at(site, None, "inplace"):
        return edits.replacing_fixes(SWITCH_OFF, flag, "False")
    statement, changed = site.statement, changed_part(site)
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Subscript):
        changed = site.at(node.target.value)
    if changed and _is_only_an_alias(changed):
        return []
    match node:
        case ast.AugAssign(target=ast.Name() | ast.Attribute() as target):
            return [_spell_out(site, site.at(target), site.at(node.value))]
        case ast.Call(func=ast.Attribute(value=receiver, attr=name)) if name.endswith("_"):
            if name not in ONLY_IN_PLACE:
                return _drop_underscore(site, site.at(receiver), name)
            return _copy_first(statement, receiver)
        case ast.AugAssign(target=ast.Subscript(value=owner)) | ast.Subscript(value=owner):
            return _copy_first(statement, owner)
    return []


def _is_only_an_alias(name: Site) -> bool:
    """The change is made for the tensor's other names, as this one is not read again."""
    statement = name.statement
    value = bindings.bound_value(name)
    is_made_here = value and not isinstance(value.node, (ast.Name, ast.Attribute, ast.Subscript))
    if is_made_here or not isinstance(name.node, ast.Name):
        return False
    if not isinstance(statement.node, (ast.AugAssign, ast.Expr)):
        if not isinstance(getattr(name.parent, "ctx", None), ast.Store):
            return False  # the result is used
    end = statement.span[3:]
    is_read = any(name.at(it).span[1:3] >= end for it in bindings.reads(name))
    return not is_read and not any(name.text in carried_names(loop) for loop in name.loops)


def _spell_out(site: Site, target: Site, value: Site) -> Fix:
    file, start, end = site.file, target.span, value.span
    first = file.offset(start.end_line, start.end_column)
    between = file.text[first : file.offset(end.line, end.column)]
    sign = between[: between.index("=")].strip()
    span = start._replace(line=start.end_line, column=start.end_column)
    span = span._replace(end_column=start.end_column + between.index("=") + 1)
    changes: tuple[Edit, ...] = (Edit(span, f" = {target.text} {sign}"),)
    operator = getattr(value.node, "op", None)
    binds_tighter = sign in ("+", "-") and isinstance(operator, PRODUCTS)
    if "(" not in between and edits.grouped(value) != value.text and not binds_tighter:
        changes += edits.surround(value, "(")
    return Fix(f"Make a new tensor: `{target.text} = {target.text} {sign} …`", changes)


def _drop_underscore(site: Site, receiver: Site, name: str) -> list[Fix]:
    changes: tuple[Edit, ...] = (edits.rename_method(site, name[:-1]),)
    statement = site.statement
    if isinstance(statement.node, ast.Expr):
        target = next((part for part, _ in operands(site)), receiver)
        if statement.node.value is not site.node or not target.is_path:
            return []
        changes = (edits.before(statement, f"{target.text} = "), *changes)
    return [Fix(f"Make a new tensor with `{name[:-1]}`", changes)]


def _copy_first(statement: Site, owner: ast.expr) -> list[Fix]:
    if not isinstance(owner, ast.Name):
        return []
    line = f"{owner.id} = {owner.id}.clone()"
    return [Fix(f"Change a copy: `{line}`", lines.add_before(statement, line))]
