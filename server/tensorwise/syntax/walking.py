"""`ast.walk`, several times faster: the standard one costs more than compiling the file."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeVar

N = TypeVar("N", bound=ast.AST)
_LEAVES = frozenset({ast.Name, ast.Constant})
_SCALAR_FIELDS = frozenset(
    "ctx attr arg asname module level type_comment is_async conversion simple kind".split()
)
_PARENTS, _BY_TYPE = "_tensorwise_parents", "_tensorwise_by_type"
_fields: dict[type, tuple[str, ...]] = dict.fromkeys(_LEAVES, ())


def children(node: ast.AST) -> list[ast.AST]:
    """Without the `Load` and `Store` markers."""
    fields = _fields.get(type(node))
    if fields is None:
        fields = _fields[type(node)] = tuple(f for f in node._fields if f not in _SCALAR_FIELDS)
    found: list[ast.AST] = []
    for field in fields:
        value = getattr(node, field, None)
        if type(value) is list:
            if value:
                found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def parents(tree: ast.Module) -> dict[ast.AST, ast.AST]:
    """Of every node below the module, parents first. Worked out once for a tree."""
    found: dict[ast.AST, ast.AST] | None = vars(tree).get(_PARENTS)
    if found is None:
        found = {}
        pending: list[ast.AST] = [tree]
        for node in pending:
            for child in children(node):
                found[child] = node
                if type(child) not in _LEAVES:
                    pending.append(child)
        vars(tree)[_PARENTS] = found  # only now, since a hover reads trees in another thread
    return found


def walk(node: ast.AST) -> Iterator[ast.AST]:
    """Parents before their children."""
    if isinstance(node, ast.Module):
        return chain((node,), parents(node))
    found = [node]
    for inner in found:
        if type(inner) not in _LEAVES:
            found += children(inner)
    return iter(found)


def nodes_of(tree: ast.AST, kind: type[N]) -> list[N]:
    """All the nodes of exactly this type. The index is kept on the tree."""
    index: dict[type, list[Any]] | None = vars(tree).get(_BY_TYPE)
    if index is None:
        index = {}
        for node in walk(tree):
            index.setdefault(type(node), []).append(node)
        vars(tree)[_BY_TYPE] = index
    return index.get(kind, [])


def last_name(node: ast.AST | None) -> str:
    """Of `name` or `a.name`, and empty for any other node."""
    return getattr(node, "id", "") or getattr(node, "attr", "")
