"""LSP counts lines from 0 and columns in UTF-16 units; a `Span` does neither.

Always convert through a `Source`: pygls's own `lines` also end at form feeds.
"""

from __future__ import annotations

import re

from lsprotocol import types

from tensorwise.base.changes import difference
from tensorwise.base.source import LINE_END, Source, Span

_UNITS = re.compile(r"\r\n|\w+|.", re.DOTALL)  # no edit begins or ends within one


def _width(character: str) -> int:
    return 2 if ord(character) > 0xFFFF else 1


def to_position(source: Source, line: int, column: int) -> types.Position:
    before = source.line(line)[:column]
    return types.Position(line - 1, len(before) if before.isascii() else sum(map(_width, before)))


def to_range(source: Source, span: Span) -> types.Range:
    start = to_position(source, span.line, span.column)
    return types.Range(start, to_position(source, span.end_line, span.end_column))


def to_edit(old: str, new: str) -> types.TextEdit:
    """Replaces no more than what lies between the first difference and the last."""
    before, after = _UNITS.findall(old), _UNITS.findall(new)
    removed, added = difference(before, after)
    where = types.Range(_end_of(before[: removed.start]), _end_of(before[: removed.stop]))
    return types.TextEdit(where, "".join(after[added]))


def _end_of(units: list[str]) -> types.Position:
    lines = LINE_END.split("".join(units))
    return types.Position(len(lines) - 1, sum(map(_width, lines[-1])))


def from_position(source: Source, position: types.Position) -> tuple[int, int]:
    """The line from 1 and the column in code points, which stops at the end of the line."""
    line = position.line + 1
    text = source.line(line)
    units = 0
    for column, character in enumerate(text):
        units += _width(character)
        if units > position.character:
            return line, column
    return line, len(text)
