"""The statement that assigns a name: what it assigns from, and where it ends."""

from __future__ import annotations

import ast

from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.resolving import binder_of


def source_of(file: ParsedFile, name: ast.expr) -> ast.expr | None:
    """The right side, or the name's own part of it in `a, b = x, y`. None in a `for` or `with`."""
    value, group = getattr(binder_of(file, name), "value", None), file.parent(name)
    if isinstance(value, ast.Tuple) and isinstance(group, ast.Tuple):
        if len(value.elts) == len(group.elts):
            return value.elts[group.elts.index(name)]
    return value


def is_sole_target(file: ParsedFile, name: ast.Name) -> bool:
    """Then its hint need not name it. After `for row in rows:`, either could be meant."""
    parent = file.parent(name)
    return (
        isinstance(parent, (ast.Assign, ast.AnnAssign, ast.AugAssign))
        and len(getattr(parent, "targets", ())) < 2
    )


def lines_below(file: ParsedFile, name: ast.Name) -> int:
    """From the name to the end of its statement, or of the header of its loop."""
    binder = binder_of(file, name)
    if not isinstance(binder, (ast.For, ast.AsyncFor)):
        return getattr(binder, "end_lineno", name.lineno) - name.lineno
    *_, line, column = file.span(binder.iter)
    # Only brackets and comments can come before the colon.
    while line < binder.body[0].lineno and ":" not in file.line(line)[column:].partition("#")[0]:
        line, column = line + 1, 0
    return line - name.lineno
