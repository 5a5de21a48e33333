"""Edits that add, remove or move a whole statement."""

from __future__ import annotations

import ast

from tensorwise.base.results import Edit
from tensorwise.base.source import Span
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import first_node
from tensorwise_rules import edits


def block_of(statement: Site) -> list[ast.stmt]:
    """The statement and its siblings."""
    blocks = (getattr(statement.parent, name, ()) for name in ("body", "orelse", "finalbody"))
    return next((b for b in blocks if isinstance(b, list) and statement.node in b), [])


def below(statement: Site) -> list[Site]:
    """Its siblings on later lines."""
    return [statement.at(it) for it in block_of(statement) if it.lineno > statement.node.lineno]


def has_lines_to_itself(statement: Site) -> bool:
    span = statement.span
    rest = statement.file.line(span.end_line)[span.end_column :].strip()
    return edits.is_own_line(statement) and rest[:1] in ("", "#")


def _whole_lines(statement: Site) -> Span:
    path, line, _, end_line, _ = statement.span
    file = statement.file
    if file.lines[end_line - 1].endswith(("\n", "\r")):
        return Span(path, line, 0, end_line + 1, 0)
    return Span(path, line, 0, end_line, len(file.line(end_line)))


def add_before(statement: Site, text: str) -> tuple[Edit, ...]:
    """Empty, like the other edits here, where the layout does not allow it."""
    if not edits.is_own_line(statement):
        return ()
    line = edits.indentation(statement) + text + statement.file.newline
    return (Edit(edits.point(statement.file, first_node(statement.node).lineno, 0), line),)


def add_after(statement: Site, *texts: str) -> tuple[Edit, ...]:
    if not has_lines_to_itself(statement):
        return ()
    path, _, _, line, column = _whole_lines(statement)
    newline = statement.file.newline
    text = newline.join(edits.indentation(statement) + it for it in texts)
    place = Span(path, line, column, line, column)
    return (Edit(place, newline + text if column else text + newline),)


def remove(statement: Site) -> tuple[Edit, ...]:
    if not has_lines_to_itself(statement) or len(block_of(statement)) < 2:
        return ()
    return (Edit(_whole_lines(statement), ""),)


def move(statement: Site, anchor: Site, after: bool) -> tuple[Edit, ...]:
    """A statement of one line goes next to `anchor`, with its comment."""
    if statement.node.lineno != statement.node.end_lineno or statement.scope is not anchor.scope:
        return ()
    text = statement.file.line(statement.node.lineno).strip()
    removal, insertion = remove(statement), (add_after if after else add_before)(anchor, text)
    return (*removal, *insertion) if removal and insertion else ()


def sibling_around(inner: Site, statement: Site) -> Site | None:
    """The statement in the block of `statement` that holds `inner`."""
    block = block_of(statement)
    nodes = (inner.node, *inner.ancestors)
    return next((inner.at(n) for n in nodes if isinstance(n, ast.stmt) and n in block), None)
