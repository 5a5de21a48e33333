"""What the mouse is on: a name, or a chain of attributes and subscripts."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tensorwise.base.source import Source, Span
from tensorwise.ide.watching import name_span
from tensorwise.live.mentions import Link
from tensorwise.syntax.parsing import parse
from tensorwise.syntax.resolving import holds_line


class Target(NamedTuple):
    expression: str
    span: Span
    # Only names and dots, which the debugger's hover evaluates without us too.
    dotted: bool


def target_at(source: Source, line: int, column: int) -> Target | None:
    """On `fc` in `self.fc.weight` it is `self.fc`; on the key or a bracket, all of `xs[0]`."""
    try:
        tree = parse(source.text)
    except (SyntaxError, ValueError):
        return None
    innermost = None
    for node in ast.walk(tree):  # Parents come before their children.
        if isinstance(node, Link) and holds_line(node, line):
            span = name_span(source, node)
            if (span.line, span.column) <= (line, column) < (span.end_line, span.end_column):
                innermost = node
    if innermost is None:
        return None
    expression = innermost.arg if isinstance(innermost, ast.arg) else ast.unparse(innermost)
    dotted = all(name.isidentifier() for name in expression.split("."))
    return Target(expression, name_span(source, innermost), dotted)
