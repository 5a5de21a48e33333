"""Where a file uses something of a library's, whether or not that code runs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.syntax.imports import dotted_name, library_name, statements
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import members_named, variables
from tensorwise.syntax.walking import nodes_of

Index = dict[str, list[ast.expr]]


def uses_in(file: ParsedFile, spec: str) -> list[Site]:
    """The places that one of these stands for. With `=` at its end, only where it is assigned.

    `torch.manual_seed`   what is imported from the package by that name, from any of its modules
    `subprocess`          all that is imported from the package
    `.last_epoch`         that member of any object, also through `getattr` and its like
    `[initial_lr]`        that key of any mapping
    """
    name, stores = spec.removesuffix("="), spec.endswith("=")
    found: list[ast.expr] = []
    if name.startswith((".", "[")):
        found += file.memo(_by_string, file.tree).get(spec, ())
        found += () if stores else file.memo(_by_string, file.tree).get(f"{name}=", ())
        members = members_named(file, name[1:]) if name.startswith(".") else ()
        found += (it for it in members if not stores or isinstance(it.ctx, ast.Store))
        return [Site(file, it) for it in found]
    package, *path = name.split(".")
    imported = file.memo(_imported, file).get(f"{package}.{path[-1]}" if path else package, ())
    return [it for it in (Site(file, node) for node in imported) if it.is_store or not stores]


def _imported(file: ParsedFile) -> Index:
    index: Index = {}
    for node, name in _meanings(file):
        package, last = name.partition(".")[0], name.rpartition(".")[2]
        for key in (package, f"{package}.{last}"):
            index.setdefault(key, []).append(node)
    return index


def _meanings(file: ParsedFile) -> Iterator[tuple[ast.expr, str]]:
    starred = (it for it in statements(file.tree) if it.names[0].name == "*")
    stars = [it.module for it in starred if isinstance(it, ast.ImportFrom) and not it.level]
    for node in nodes_of(file.tree, ast.Name):
        if name := library_name(file, node):
            yield node, name
        elif stars and not variables(file).named(node.id, node).bindings:
            yield from ((node, f"{module}.{node.id}") for module in stars)
    for member in nodes_of(file.tree, ast.Attribute):
        if dotted := dotted_name(file, member):
            yield member, dotted


def _by_string(tree: ast.AST) -> Index:
    """The keys, and the members that are named by a string."""
    index: Index = {}

    def add(form: str, key: ast.expr | None) -> None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            index.setdefault(form.format(key.value), []).append(key)

    for item in nodes_of(tree, ast.Subscript):
        add("[{}]=" if isinstance(item.ctx, ast.Store) else "[{}]", item.slice)
    for key in (key for it in nodes_of(tree, ast.Dict) for key in it.keys):
        add("[{}]=", key)
    for call in nodes_of(tree, ast.Call):
        match call.func, call.args:
            case ast.Name("getattr" | "hasattr" | "setattr" as how), [_, member, *_]:
                add(".{}=" if how == "setattr" else ".{}", member)
            case ast.Attribute(attr="get" | "pop" | "setdefault" | "putenv" as how), [key, *_]:
                add("[{}]" if how in ("get", "pop") else "[{}]=", key)
            case ast.Name("dict") | ast.Attribute(attr="update"), _:
                for keyword in call.keywords:
                    index.setdefault(f"[{keyword.arg}]=", []).append(keyword.value)
    return index
