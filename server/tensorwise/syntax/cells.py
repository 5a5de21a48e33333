"""A notebook's code cells as one Python program, and the way back from it to the cells.

Each cell follows a header line that holds its number, so the program alone says where a line lies.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from tensorwise.base.changes import edited
from tensorwise.base.results import Edit
from tensorwise.base.source import LINE_END, Source
from tensorwise.syntax.magics import Line, hidden, translate

SUFFIX = ".ipynb"

_MARK = "# %% notebook cell "
_INDENTED = "if 1:  "  # IPython allows a whole cell to be indented
_HEADER = re.compile(rf"(?:{_INDENTED})?{_MARK}(\d{{1,9}})$")


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


class Header(NamedTuple):
    line: int
    cell: int


def header_of(cell: int) -> str:
    return f"{_MARK}{cell}"


@lru_cache(maxsize=16)
def headers(program: str) -> Sequence[Header]:
    found = map(_HEADER.match, LINE_END.split(program))
    return [Header(number, int(match[1])) for number, match in enumerate(found, 1) if match]


def header_above(starts: Sequence[Header], line: int) -> Header:
    return starts[max(bisect_right(starts, line, key=lambda it: it.line) - 1, 0)]


def locate(program: str, line: int) -> tuple[int, int]:
    """The cell's number and the line in it. A header counts as its cell's first line."""
    if not (starts := headers(program)):
        return 1, 1
    header = header_above(starts, line)
    return header.cell, max(line - header.line, 1)


class Cell:
    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text
        self.lines = _translated(LINE_END.split(text))

    @property
    def header(self) -> str:
        code = (it.python for it in self.lines if it.python.strip()[:1] not in ("", "#"))
        indented = next(code, "").startswith((" ", "\t"))
        return f"{_INDENTED * indented}{header_of(self.number)}"

    @property
    def python(self) -> str:
        return "".join(f"{it}\n" for it in (self.header, *(line.python for line in self.lines)))

    def rewritten(self, python: list[str]) -> str:
        """The text of the cell whose Python is `python`, with its magics and line ends."""
        ends = LINE_END.findall(self.text)
        newline = ends[0] if ends else "\n"
        ends.append(newline)
        matcher = SequenceMatcher(None, [it.python for it in self.lines], python, autojunk=False)
        lines: list[tuple[str, str]] = []
        for change, start, end, new_start, new_end in matcher.get_opcodes():
            old = self.lines[start:end]
            if change == "equal":
                lines += zip((it.written for it in old), ends[start:end], strict=True)
            else:
                lines += [(it, newline) for it in _with_magics(python[new_start:new_end], old)]
        if [it.python for it in _translated([line for line, _ in lines])] != python:
            raise ValueError(f"the fix would change a magic in cell {self.number}")
        return "".join([part for line in lines for part in line][:-1])


def _translated(lines: list[str]) -> list[Line]:
    return [hidden(it.written) if _HEADER.match(it.python) else it for it in translate(lines)]


def _with_magics(new: list[str], old: list[Line]) -> list[str]:
    """Puts each `%time` of the old lines back."""
    lines, position = list(new), 0
    for line in old:
        if line.same_from == 0:
            continue
        start = line.python[: line.same_from]
        places = range(position, len(lines)) if line.same_from else ()
        position = next((it for it in places if lines[it].startswith(start)), -1)
        if position < 0:
            raise ValueError("the fix would change a line that is not Python")
        lines[position] = line.written[: len(start)] + lines[position][len(start) :]
    return lines


class Cells:
    """Made of the text of each code cell, by its number among all cells."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self.cells = {number: Cell(number, text) for number, text in texts.items()}
        self.source = "".join(cell.python for cell in self.cells.values())
        self.headers = headers(self.source)

    @cached_property
    def as_written(self) -> str:
        """`source` with the magics in it and blank headers, to show to the user."""
        cells = (["", *(line.written for line in cell.lines)] for cell in self.cells.values())
        return "".join(f"{line}\n" for lines in cells for line in lines)

    def edited(self, edits: Sequence[Edit]) -> dict[int, str]:
        """The new text of each cell that changes. Raises ValueError if an edit fits in no cell."""
        if not edits:
            return {}
        # Only the cells that are edited, and their neighbours, which an edit at a border reaches.
        top, bottom = min(it.span.line for it in edits), max(it.span.end_line for it in edits)
        first, last = (bisect_right(self.headers, it, key=itemgetter(0)) for it in (top, bottom))
        near = self.headers[max(first - 2, 0) : last + 1]
        skipped = near[0].line - 1 if near else 0
        moved = (
            Edit(span._replace(line=span.line - skipped, end_line=span.end_line - skipped), text)
            for span, text in ((it.span, it.text) for it in edits)
        )
        program = edited(Source(Path(), "".join(self.cells[it.cell].python for it in near)), moved)
        lines = LINE_END.split(program.removesuffix("\n"))
        starts = headers(program)
        if not starts or [it.cell for it in starts] != [it.cell for it in near]:
            raise ValueError("the fix does not lie within a cell")
        changed = {}
        for index, (line, number) in enumerate(starts):
            end = starts[index + 1].line - 1 if index + 1 < len(starts) else len(lines)
            above = lines[: line - 1] if index == 0 else []
            python, cell = [*above, *lines[line:end]] or [""], self.cells[number]
            if python != [it.python for it in cell.lines]:
                changed[number] = cell.rewritten(python)
        return changed
