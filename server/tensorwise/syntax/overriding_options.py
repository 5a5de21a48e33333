"""Finds the options that override a config if they are given, and so are None if they are not."""

from __future__ import annotations

import ast

from tensorwise.syntax.walking import last_name, nodes_of

ANY_OPTION = "*"
_READERS = {"yaml", "json", "toml", "tomllib", "tomli", "omegaconf", "yacs"}


def overriding_options(tree: ast.AST) -> frozenset[str]:
    modules = [it.module or "" for it in nodes_of(tree, ast.ImportFrom)]
    modules += [it.name for it in nodes_of(tree, ast.alias)]
    if _READERS.isdisjoint(module.partition(".")[0] for module in modules):
        return frozenset()
    found = set()
    for test in nodes_of(tree, ast.Compare):
        match test:
            case ast.Compare(left=ast.Attribute(attr=name), comparators=[ast.Constant(value=None)]):
                found.add(name)
    for loop in (*nodes_of(tree, ast.For), *nodes_of(tree, ast.DictComp)):
        words = {last_name(it) for it in ast.walk(loop)}
        tests = (it for it in ast.walk(loop) if isinstance(it, (ast.Is, ast.IsNot)))
        if words & {"vars", "__dict__"} and any(tests):
            found.add(ANY_OPTION)
    return frozenset(found)
