"""Which names a piece of code reads and binds."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tensorwise.syntax.parsed import FUNCTIONS
from tensorwise.syntax.walking import children, walk

_SCOPES = (*FUNCTIONS, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def stored_names(node: ast.AST) -> frozenset[str]:
    names = (n for n in walk(node) if isinstance(n, ast.Name))
    return frozenset(name.id for name in names if not isinstance(name.ctx, ast.Load))


def loaded_names(node: ast.AST) -> set[str]:
    found = set()
    for child in walk(node):
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load):
            found.add(child.id)
        elif isinstance(child, ast.AugAssign) and isinstance(child.target, ast.Name):
            found.add(child.target.id)
    return found


def free_names(function: ast.AST) -> frozenset[str]:
    """The names that a function takes from the scopes around it."""
    loaded, local, outer = set[str](), set[str](), set[str]()
    pending = list(children(function))
    while pending:
        if isinstance(node := pending.pop(), _SCOPES):
            loaded |= free_names(node)
            continue
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            loaded.add(node.id)
        elif isinstance(node, (ast.Name, ast.arg)):
            local.add(node.id if isinstance(node, ast.Name) else node.arg)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            outer.update(node.names)
        pending += children(node)
    return frozenset(loaded - (local - outer))


def carried_names(loop: ast.AST) -> frozenset[str]:
    """The names that an iteration may read before it has assigned them."""
    carried: set[str] = set()

    def scan(body: Iterable[ast.stmt], assigned: set[str]) -> None:
        for statement in body:
            if isinstance(statement, ast.For):
                carried.update(loaded_names(statement.iter) - assigned)
                assigned |= stored_names(statement.target)
                scan([*statement.body, *statement.orelse], assigned)
            elif isinstance(statement, (ast.If, ast.While)):
                carried.update(loaded_names(statement.test) - assigned)
                scan(statement.body, set(assigned))
                scan(statement.orelse, set(assigned))
            elif isinstance(statement, ast.With):
                for item in statement.items:
                    carried.update(loaded_names(item) - assigned)
                scan(statement.body, assigned)
            else:
                carried.update(loaded_names(statement) - assigned)
                if isinstance(statement, (ast.Assign, ast.AnnAssign)):
                    assigned |= stored_names(statement)

    if isinstance(loop, ast.stmt):
        scan([loop], set())
    return frozenset(carried)


def own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function or module, less those inside nested functions and classes."""
    pending = children(function)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            pending += children(node)


def has_yield(function: ast.AST) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in own_nodes(function))
