"""A file's text, and positions in it."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

# Not str.splitlines, which also splits at form feeds and U+2028; Python and LSP do not.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

LINE_END = re.compile(r"\r\n|\r|\n")

Located = ast.expr | ast.stmt | ast.keyword | ast.arg


class Span(NamedTuple):
    """Lines count from 1, columns from 0 in code points; the end is exclusive."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int


class Source:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text
        self._byte_ends: dict[int, list[int]] = {}  # of each character, in lines that are not ASCII

    @cached_property
    def lines(self) -> list[str]:
        """Each with its line end."""
        return _LINE.findall(self.text)

    @cached_property
    def newline(self) -> str:
        found = LINE_END.search(self.text)
        return found.group() if found else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    def line(self, number: int) -> str:
        """Without its line end; empty past the end of the file."""
        return self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""

    def offset(self, line: int, column: int) -> int:
        return self._line_starts[min(line - 1, len(self.lines))] + column

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset."""
        line = max(bisect_right(self._line_starts, offset, hi=len(self.lines)), 1)
        return line, offset - self._line_starts[line - 1]

    def column(self, line: int, utf8_offset: int) -> int:
        """`ast` counts UTF-8 bytes."""
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        if text.isascii():
            return utf8_offset
        if line not in self._byte_ends:
            widths = (len(character.encode(errors="replace")) for character in text)
            self._byte_ends[line] = list(accumulate(widths))
        return bisect_right(self._byte_ends[line], utf8_offset)

    def span(self, node: Located) -> Span:
        end_line = node.end_lineno or node.lineno
        start = self.column(node.lineno, node.col_offset)
        end = self.column(end_line, node.end_col_offset or 0)
        return Span(self.path, node.lineno, start, end_line, end)

    def segment(self, node: Located) -> str:
        _, line, column, end_line, end_column = self.span(node)
        return self.text[self.offset(line, column) : self.offset(end_line, end_column)]
