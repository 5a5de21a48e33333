"""Silences one finding with a `# tensorwise: ignore[code]` comment."""

from __future__ import annotations

import ast
import io
import tokenize
from bisect import bisect_right
from functools import lru_cache

from tensorwise.base.results import Edit, Finding, Fix
from tensorwise.base.source import Span
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.resolving import first_node
from tensorwise.syntax.suppressions import IGNORE_COMMENT, silencing_lines


def ignore_on_line(file: ParsedFile, finding: Finding) -> Fix | None:
    statement = _statement_around(file, finding.span)
    if statement is None:
        return None
    comments = _comments_by_line_end(file.text)
    lines = [line for line in silencing_lines(statement) if line in comments]
    if not lines:
        return None
    lines.sort(key=lambda line: (line < finding.span.line, abs(line - finding.span.line)))
    extensions = (_extend(file, comments[line], finding.code) for line in lines)
    edit = next(filter(None, extensions), None) or _append(file, lines[0], finding.code)
    return Fix(f"Ignore {finding.code} on this line", (edit,))


def _statement_around(file: ParsedFile, span: Span) -> ast.stmt | None:
    def start(node: ast.stmt) -> tuple[int, int]:
        return file.span(first_node(node))[1:3]

    innermost, inner = None, file.memo(_statements_in, file.tree)
    while (after := bisect_right(inner, span[1:3], key=start)) > 0:
        if span[3:] > file.span(inner[after - 1])[3:]:
            break
        innermost = inner[after - 1]
        inner = file.memo(_statements_in, innermost)
    return innermost


def _statements_in(node: ast.AST) -> list[ast.stmt]:
    """One level down, in order."""
    found: list[ast.stmt] = []
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            found += [child] if isinstance(child, ast.stmt) else _statements_in(child)
    return found


@lru_cache(maxsize=1)
def _comments_by_line_end(text: str) -> dict[int, tokenize.TokenInfo | None]:
    """The lines that can end in a comment: not in a string, nor after a backslash."""
    found: dict[int, tokenize.TokenInfo | None] = {}
    open_strings = 0
    try:
        for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
            kind = tokenize.tok_name[token.type]
            # Python 3.12 allows a comment in an f-string's field, but the project's may be older.
            open_strings += kind.endswith("STRING_START") - kind.endswith("STRING_END")
            if kind in ("COMMENT", "NL", "NEWLINE") and not open_strings:
                found.setdefault(token.start[0], token if kind == "COMMENT" else None)
    except (tokenize.TokenError, SyntaxError):
        pass  # the lines before half-typed code are still known
    return found


def _extend(file: ParsedFile, comment: tokenize.TokenInfo | None, code: str) -> Edit | None:
    found = IGNORE_COMMENT.search(comment.string) if comment else None
    if comment is None or found is None or found[1] is None:
        return None
    listed = found[1].rstrip(", ")
    line, column = comment.start[0], comment.start[1] + found.start(1) + len(listed)
    return Edit(Span(file.path, line, column, line, column), f", {code}" if listed else code)


def _append(file: ParsedFile, line: int, code: str) -> Edit:
    """After any other comment, since `# type: ignore` counts only when it is the first."""
    column = len(file.line(line).rstrip())
    return Edit(Span(file.path, line, column, line, column), f"  # tensorwise: ignore[{code}]")
