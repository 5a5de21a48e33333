"""What the rules about a DataLoader's short last batch share."""

from __future__ import annotations

import ast
from itertools import takewhile

from tensorwise.base.results import Fix, Related
from tensorwise.base.source import Located
from tensorwise.model import timeline
from tensorwise.model.facts.core import Where
from tensorwise.model.values.dims import Dim, Poly, Symbol
from tensorwise.syntax.imports import keyword_of, library_name
from tensorwise.syntax.names import own_nodes, stored_names
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import nodes_of, walk
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import note

CUTTING_SHORT = ("builtins.range", "itertools.islice", "itertools.takewhile")


def short_batch(size: Dim) -> Symbol | None:
    """The loader's batch axis that a size depends on, if its last batch is known to be short."""
    for part in size.symbols if isinstance(size, Poly) else ():
        if part.role == "batch" and part.site and part.full and part.last not in (None, part.full):
            return part
    return None


def _may_skip(file: ParsedFile, loop: Located, line: int) -> bool:
    """A `break` anywhere may end the pass early; a `continue` matters before the line."""
    source = walk(loop.iter) if isinstance(loop, ast.For) else ()
    if any(library_name(file, node) in CUTTING_SHORT for node in source):
        return True
    if file.has_yield and _may_be_filtered(Site(file, loop)):
        return True
    if Site(file, loop).has(ast.Break, ast.Return):
        return True
    return any(node.lineno < line for node in nodes_of(loop, ast.Continue))


def _may_be_filtered(loop: Site) -> bool:
    """By a generator of the file that tests the size of what it passes on."""
    scopes = {loop.at(it).scope for it in nodes_of(loop.file.tree, ast.Yield)}
    return any(_measures(loop.at(it.test)) for scope in scopes for it in nodes_of(scope, ast.If))


def reaches_last_batch(where: Where) -> bool:
    """Whether the line runs for every batch of a pass, as far as the source shows."""
    loop = next((loop for loop in reversed(where.loops) if loop.over_loader), None)
    if loop is None or _is_guarded(where):
        return False
    place = timeline.place_in(where, loop.site) or loop.site
    body, line = loop.site.statement.node, place.node.lineno
    return not _may_skip(place.file, body, line) and not _is_for_some_batches(body, place)


def _is_for_some_batches(loop: ast.AST, place: Site) -> bool:
    """Whether it is under a test of something that changes as the loop goes on, as in `i == 0`."""
    changing = stored_names(loop)
    around = takewhile(lambda node: node is not loop, place.ancestors)
    tests = (node.test for node in around if isinstance(node, (ast.If, ast.IfExp)))
    return any(getattr(node, "id", None) in changing for test in tests for node in walk(test))


def _measures(test: Site) -> bool:
    parts = (test.at(node) for node in walk(test.node) if isinstance(node, ast.expr))
    return any(map(_is_size, parts))


def _is_size(part: Site) -> bool:
    match part.node:
        case ast.Attribute(attr="shape") | ast.Call(ast.Attribute(attr="size" | "numel")):
            return True
        case ast.Call(func=callee):
            return library_name(part.file, callee) == "builtins.len"
        case ast.Subscript(value=sizes):
            return _is_size(part.at(sizes))
        case ast.Name() if target := bindings.last_binding(part):
            whole = getattr(target.statement.node, "value", None)  # as in `rows, _ = x.shape`
            value = bindings.assigned_value(target) or (whole and part.at(whole))
            return value is not None and _is_size(value)
    return False


def _is_guarded(where: Where) -> bool:
    """Whether a test of some size comes first, in one of the functions under way."""
    for site in where.sites:
        for node in own_nodes(site.scope):
            if isinstance(node, (ast.If, ast.IfExp)) and node.lineno <= site.node.lineno:
                if _measures(site.at(node.test)):
                    return True
    return False


def loader_note(batch: Symbol) -> list[Related]:
    return note(
        batch.site, f"this loader gives batches of {batch.full}, and then one of {batch.last}"
    )


def drop_last_fixes(batch: Symbol) -> list[Fix]:
    site = batch.site
    if site is None or keyword_of(site.node, "batch_sampler"):
        return []
    return edits.keyword_fixes("Leave out the short batch: `{}`", site, "drop_last", "True")
