"""Which statements of a module make each of its names, so that one can be had without the rest."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.syntax.walking import last_name

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "orelse", "handlers", "finalbody")


def makers(tree: ast.Module) -> dict[str, list[ast.stmt]]:
    """Those that bind the name or write into its value, in order. Star imports are under `*`."""
    found: dict[str, list[ast.stmt]] = {}
    for statement in (part for whole in tree.body for part in _as_typed(whole)):
        for part in _one_import_each(statement):
            for name in dict.fromkeys(_touched(part)):
                found.setdefault(name, []).append(part)
        for decorator in getattr(statement, "decorator_list", ()):  # `@registry.add("name")`
            owner = getattr(getattr(decorator, "func", decorator), "value", None)
            if isinstance(owner, ast.Name) and isinstance(found.get(owner.id, [0])[0], ast.Assign):
                found[owner.id].append(statement)
        if isinstance(statement, ast.For):  # it may write into each item
            for name in _items(statement.iter, found):
                found.setdefault(name, []).append(statement)
    return found


def _as_typed(statement: ast.stmt) -> list[ast.stmt]:
    """A package that imports lazily spells its imports out for type checkers."""
    if not isinstance(statement, ast.If):
        return [statement]
    test = statement.test
    test = test.values[0] if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) else test
    if last_name(test) != "TYPE_CHECKING":
        return [statement]
    imports = list(_imports_in(statement.body))
    names = {name for it in imports for name in _touched(it)}
    return [*imports, *(it for it in statement.orelse if names.isdisjoint(_touched(it)))]


def _imports_in(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            yield statement
        elif isinstance(statement, ast.Try):
            yield from _imports_in([*statement.body, *statement.orelse])
        elif isinstance(statement, ast.If):
            yield from _imports_in(statement.body)


def _items(iterable: ast.expr, found: dict[str, list[ast.stmt]]) -> list[str]:
    if isinstance(iterable, ast.Name) and iterable.id in found:
        iterable = getattr(found[iterable.id][0], "value", None) or iterable
    return [it.id for it in getattr(iterable, "elts", ()) if isinstance(it, ast.Name)]


def _one_import_each(statement: ast.stmt) -> list[ast.stmt]:
    if not isinstance(statement, ast.ImportFrom) or len(statement.names) == 1:
        return [statement]
    parts = (ast.ImportFrom(statement.module, [it], statement.level) for it in statement.names)
    return [ast.copy_location(part, statement) for part in parts]


def _touched(statement: ast.AST) -> Iterator[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            yield from (it.asname or it.name.partition(".")[0] for it in names)
        case ast.Assign(targets=targets):
            yield from (name for target in targets for name in _roots(target))
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target) | ast.For(target=target):
            yield from _roots(target)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
            yield name
    if not isinstance(statement, _DEFINITIONS):
        for inner in (it for block in _BLOCKS for it in getattr(statement, block, ())):
            yield from _touched(inner)


def _roots(target: ast.expr) -> Iterator[str]:
    match target:
        case ast.Name(id=name):
            yield name
        case ast.Attribute(value=owner) | ast.Subscript(value=owner) | ast.Starred(value=owner):
            yield from _roots(owner)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            yield from (name for part in parts for name in _roots(part))


def listed_exports(statements: list[ast.stmt]) -> set[str] | None:
    """The names in an `__all__` that is written out once."""
    match statements:
        case [ast.Assign(value=ast.List(elts=items) | ast.Tuple(elts=items))]:
            return {str(it.value) for it in items if isinstance(it, ast.Constant)}
    return None
