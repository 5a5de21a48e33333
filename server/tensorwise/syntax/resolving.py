"""Which variable a name refers to, by Python's rules of scope."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tensorwise.base.source import Located
from tensorwise.syntax.parsed import FUNCTIONS, ParsedFile
from tensorwise.syntax.walking import nodes_of, walk

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOKUPS = ("getattr", "globals", "locals", "vars", "eval")


@dataclass(eq=False)
class Variable:
    scope: ast.AST
    bindings: list[ast.AST] = field(default_factory=list)  # targets, parameters, imports, defs
    reads: list[ast.Name] = field(default_factory=list)  # the target of `+=` is both


def position(node: Located) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_position(node: Located) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def first_node(statement: Located) -> Located:
    """Its first decorator, which stands above its own position, or else itself."""
    return next(iter(getattr(statement, "decorator_list", ())), statement)


def holds_line(node: Located, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def scope_of(file: ParsedFile, node: ast.AST) -> ast.AST:
    """The module, class, function or comprehension in which `node` is evaluated."""
    inner, is_parameter = node, isinstance(node, ast.arg)
    for outer in file.ancestors(node):
        if isinstance(outer, (*FUNCTIONS, ast.ClassDef)):
            if is_parameter or isinstance(inner, ast.stmt) or inner is outer.body:
                return outer
        elif isinstance(outer, COMPREHENSIONS):
            first = outer.generators[0].iter
            is_outside = first is node or first in file.ancestors(node)
            if not is_outside and not _is_walrus_target(file, node):
                return outer
        inner = outer
    return file.tree


def binder_of(file: ParsedFile, target: ast.AST) -> ast.AST | None:
    """What holds a target, past the brackets of `(a, *b) = ...`."""
    groups = (ast.Tuple, ast.List, ast.Starred)
    return next((it for it in file.ancestors(target) if not isinstance(it, groups)), None)


def _is_walrus_target(file: ParsedFile, node: ast.AST) -> bool:
    parent = file.parent(node)
    return isinstance(parent, ast.NamedExpr) and parent.target is node


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id
        case ast.arg():
            return node.arg
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return node.name
        case ast.MatchAs() | ast.MatchStar():
            return node.name
    return None


class Variables:
    """Those of one file."""

    def __init__(self, file: ParsedFile) -> None:
        self._file = file
        self._table: dict[tuple[ast.AST, str], Variable] = {}
        self._declared: dict[tuple[ast.AST, str], type] = {}
        nodes = list(walk(file.tree))
        for node in nodes:
            if isinstance(node, (ast.Global, ast.Nonlocal)):
                scope = scope_of(file, node)
                self._declared |= {(scope, name): type(node) for name in node.names}
        bound = [(scope_of(file, n), name, n) for n in nodes if (name := _bound_name(n))]
        for scope, name, _ in bound:
            if (scope, name) not in self._declared:
                self._table.setdefault((scope, name), Variable(scope))
        for scope, name, node in bound:
            self._lookup(scope, name).bindings.append(node)
        for node in nodes:
            if isinstance(node, ast.Name) and self._is_read(node):
                self.named(node.id, node).reads.append(node)

    def _is_read(self, name: ast.Name) -> bool:
        return isinstance(name.ctx, ast.Load) or isinstance(self._file.parent(name), ast.AugAssign)

    def named(self, name: str, place: ast.AST) -> Variable:
        """What `name` would mean there. A builtin is a global with no bindings."""
        return self._lookup(scope_of(self._file, place), name)

    def _lookup(self, start: ast.AST, name: str) -> Variable:
        scope, module = start, self._file.tree
        while scope is not module and self._declared.get((scope, name)) is not ast.Global:
            is_visible = scope is start or not isinstance(scope, ast.ClassDef)
            if is_visible and (scope, name) in self._table:
                return self._table[scope, name]
            scope = scope_of(self._file, scope)
        return self._table.setdefault((module, name), Variable(module))


def variables(file: ParsedFile) -> Variables:
    return file.memo(Variables, file)


def _members(tree: ast.AST) -> dict[str, list[ast.Attribute]]:
    found: dict[str, list[ast.Attribute]] = {}
    for node in nodes_of(tree, ast.Attribute):
        found.setdefault(node.attr, []).append(node)
    return found


def members_named(file: ParsedFile, name: str) -> list[ast.Attribute]:
    """Each `something.name`."""
    return file.memo(_members, file.tree).get(name, [])


def references(
    home: ParsedFile, function: ast.FunctionDef, files: Iterable[ParsedFile]
) -> Iterator[ast.AST]:
    """What may stand for a function in these files: by name, imported, or looked up by a string."""
    name, scope = function.name, scope_of(home, function)
    yield from variables(home).named(name, function).reads
    if isinstance(scope, FUNCTIONS):
        return
    for file in files:
        if file is not home or isinstance(scope, ast.ClassDef):
            yield from members_named(file, name)
        if file is not home and scope is home.tree:
            yield from (it for it in nodes_of(file.tree, ast.alias) if it.name in (name, "*"))
        if any(it.id in _LOOKUPS for it in nodes_of(file.tree, ast.Name)):
            for text in nodes_of(file.tree, ast.Constant):
                if text.value == name and not isinstance(file.parent(text), ast.Expr):
                    yield text


def function_of(file: ParsedFile, node: ast.AST) -> ast.AST:
    """The function or module whose run evaluates `node`."""
    scope = scope_of(file, node)
    while isinstance(scope, (*COMPREHENSIONS, ast.ClassDef)):
        scope = scope_of(file, scope)
    return scope


def is_bound_at(file: ParsedFile, name: str, place: Located) -> bool:
    """Whether the variable has a binding that may run before `place` does."""
    variable, function = variables(file).named(name, place), function_of(file, place)

    def precedes(binding: ast.AST) -> bool:
        if isinstance(variable.scope, COMPREHENSIONS) or function_of(file, binding) is not function:
            return True
        if isinstance(
            binder := binder_of(file, binding), ast.Assign | ast.AnnAssign | ast.AugAssign
        ):
            return end_position(binder) <= position(place)
        return (getattr(binding, "lineno", 0), getattr(binding, "col_offset", 0)) < position(place)

    return any(map(precedes, variable.bindings))
