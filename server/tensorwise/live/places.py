"""Finds the syntax at which a frame stands, and names a place."""

from __future__ import annotations

import ast
from typing import get_args

from tensorwise.base.source import Located, Source
from tensorwise.live.probe.watch.bindings import first_line_of
from tensorwise.live.snapshot import LiveFrame
from tensorwise.syntax import cells
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import end_position, holds_line, position
from tensorwise.syntax.walking import nodes_of, walk

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def name_place(source: Source, line: int) -> str:
    """`train.py:7`, or `train.ipynb:cell 3:2`."""
    if not cells.is_notebook(source.path):
        return f"{source.path.name}:{line}"
    cell, line = cells.locate(source.text, line)
    return f"{source.path.name}:cell {cell}:{line}"


def function_at(file: ParsedFile, name: str, first_line: int) -> Definition | None:
    """None if the text is not what is running, or two lambdas share the line."""
    found = [
        node
        for kind in get_args(Definition)
        for node in nodes_of(file.tree, kind)
        if getattr(node, "name", "<lambda>") == name
        if first_line_of(node) == first_line
    ]
    return found[0] if len(found) == 1 else None


def statement_at(file: ParsedFile | None, frame: LiveFrame) -> Site | None:
    """The innermost one on the frame's line; of several on one line, the first."""
    if file is None:
        return None
    line = frame.line
    around = [it for it in walk(file.tree) if isinstance(it, ast.stmt) and holds_line(it, line)]
    start = frame.position[2] if frame.position and frame.position[0] == line else None
    if start is not None:
        begun = [node for node in around if node.lineno < line or node.col_offset <= start]
        found = max(begun, key=position, default=None)
    else:
        found = max(around, key=lambda node: (node.lineno, -node.col_offset), default=None)
    return None if found is None else Site(file, found)


def operation_at(file: ParsedFile | None, frame: LiveFrame) -> Site | None:
    """What is being evaluated: an expression, or else a simple statement."""
    statement = statement_at(file, frame)
    if statement is None:
        return None
    whole = header_of(statement.node)
    if not frame.position or None in frame.position:
        return statement.at(whole)
    line, end_line, column, end_column = frame.position
    # Python starts a method call that spans lines at the method's name.
    matching = (
        node
        for node in walk(statement.node)
        if isinstance(node, ast.expr)
        if end_position(node) == (end_line, end_column) and position(node) <= (line, column)
    )
    found = max(matching, key=position, default=None)
    if found is None or not isinstance(getattr(found, "ctx", ast.Load()), ast.Load):
        return statement.at(whole)
    return statement.at(found)


def header_of(statement: Located) -> Located:
    """Of a compound statement, the expression that it evaluates itself."""
    if isinstance(statement, (ast.With, ast.AsyncWith)):
        return statement.items[0].context_expr
    if hasattr(statement, "body") or isinstance(statement, ast.Match):
        for field in ("iter", "test", "subject"):
            if isinstance(header := getattr(statement, field, None), ast.expr):
                return header
    return statement
