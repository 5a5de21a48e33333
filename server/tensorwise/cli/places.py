"""Positions as the user counts them: from 1, and in a notebook, within a cell."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tensorwise.base.changes import edit_to
from tensorwise.base.results import Edit, Problem
from tensorwise.base.source import Source, Span
from tensorwise.syntax.cells import is_notebook, locate

if TYPE_CHECKING:
    from tensorwise.cli.inputs import Inputs


@cache
def relative(path: Path) -> str:
    try:
        return os.path.relpath(path)
    except ValueError:  # on another drive
        return str(path)


@dataclass(frozen=True)
class Place:
    """A file, a line of it, or a span. The fields that it lacks are None."""

    path: Path
    cell: int | None = None
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None

    def __str__(self) -> str:
        parts = (relative(self.path), self.cell and f"cell {self.cell}", self.line, self.column)
        return ":".join(str(part) for part in parts if part)

    def record(self) -> dict[str, object]:
        known = {name: value for name, value in vars(self).items() if value is not None}
        return known | {"path": relative(self.path)}


class Places:
    def __init__(self, inputs: Inputs | None, texts: Mapping[Path, str]) -> None:
        """Without `inputs`, no file is a notebook."""
        self._notebook = inputs.notebook if inputs else lambda _path, _text: None
        self._texts = texts
        self._source = cache(self._as_written)

    def line(self, path: Path, line: int | None) -> Place:
        if line is None or not is_notebook(path):
            return Place(path, line=line)
        return Place(path, *locate(self._texts.get(path, ""), line))

    def span(self, span: Span) -> Place:
        start, end = self.line(span.path, span.line), self.line(span.path, span.end_line)
        return replace(
            start, column=span.column + 1, end_line=end.line, end_column=span.end_column + 1
        )

    def problem(self, problem: Problem) -> Place:
        return self.line(problem.path, problem.line)

    def edit(self, edit: Edit) -> Iterator[tuple[Place, str]]:
        """What the edit replaces and with what, in the user's own text."""
        path, place = edit.span.path, self.span(edit.span)
        notebook = self._notebook(path, self._texts[path])
        if notebook is None:
            yield place, edit.text.replace("\r\n", "\n").replace("\n", self._source(path).newline)
            return
        borders = {header.line for header in notebook.headers} | {notebook.source.count("\n") + 1}
        if borders.isdisjoint(range(edit.span.line, edit.span.end_line + 1)):
            yield place, edit.text
            return
        # The program has line ends between cells that no cell has.
        for cell, new in notebook.edited([edit]).items():
            own = edit_to(Source(path, notebook.cells[cell].text), new)
            _, line, column, end_line, end_column = own.span
            yield Place(path, cell, line, column + 1, end_line, end_column + 1), own.text

    def written_line(self, path: Path, number: int) -> str:
        """With a notebook's magics, which the program has lost."""
        return self._source(path).line(number)

    def _as_written(self, path: Path) -> Source:
        text = self._texts.get(path, "")
        notebook = self._notebook(path, text)
        return Source(path, notebook.as_written if notebook else text)
