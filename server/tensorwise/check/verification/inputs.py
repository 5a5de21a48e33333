"""Where the inputs of an edited expression come from, as far as the syntax tells."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import binder_of, variables
from tensorwise.syntax.walking import last_name


def _bindings_behind(site: Site) -> set[ast.AST]:
    """Of the names in it, and of those in what they are assigned."""
    found, pending = set[ast.AST](), [site.node]
    while pending:
        for name in (it for it in ast.walk(pending.pop()) if isinstance(it, ast.Name)):
            new = {*variables(site.file).named(name.id, name).bindings} - found
            binders = (binder_of(site.file, it) for it in new)
            pending += [it.value for it in binders if isinstance(it, ast.Assign)]
            found |= new
    return found


def takes_argument(site: Site) -> bool:
    """Of its function, other than the object of a method."""
    scope = site.scope
    is_method = isinstance(site.file.parent(scope), ast.ClassDef)
    own = scope.args.args[:is_method] if isinstance(scope, ast.FunctionDef) else []
    return any(isinstance(it, ast.arg) for it in _bindings_behind(site) - {*own})


def takes_listed_items(site: Site) -> bool:
    """From a loop around it whose items are written out, and so may differ in kind."""
    loops = {loop for it in site.ancestors for loop in getattr(it, "generators", [it])}
    binders = (binder_of(site.file, it) for it in _bindings_behind(site))
    given = (
        it.iter for it in binders if isinstance(it, (ast.For, ast.comprehension)) and it in loops
    )
    return any(len(items) > 1 for it in given for items in _listings(site.at(it)))


def _listings(site: Site) -> Iterator[list[ast.expr]]:
    match site.node:
        case ast.Tuple(items) | ast.List(items):
            yield items
        case ast.Call(callee, given) if last_name(callee) in ("enumerate", "zip"):
            yield from (items for it in given for items in _listings(site.at(it)))
        case ast.Name(name):  # a named list of constants is data of one kind
            for binding in variables(site.file).named(name, site.node).bindings:
                items = getattr(getattr(site.file.parent(binding), "value", None), "elts", [])
                yield [] if all(isinstance(it, ast.Constant) for it in items) else items
