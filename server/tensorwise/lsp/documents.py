"""The documents that are open in the editor, under the paths that analysis knows them by."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from lsprotocol import types
from pygls.uris import to_fs_path

from tensorwise.base.source import Source, Span
from tensorwise.lsp.positions import from_position, to_range
from tensorwise.project.readers.documents import is_config
from tensorwise.syntax.cells import SUFFIX, Cells, is_notebook
from tensorwise.syntax.encoding import decode

_UNSAVED = Path(os.path.abspath(os.sep), "<unsaved>")


def path_of(uri: str) -> Path:
    """A document that is no file gets a path where nothing can import it."""
    path = to_fs_path(uri)
    return Path(path) if path else _UNSAVED / f"{quote(uri, safe='')}.py"


def notebook_path(uri: str) -> Path:
    """Analysis knows a notebook by its suffix, and other files can be opened as notebooks too."""
    path = path_of(uri)
    return path if is_notebook(path) else path.with_name(path.name + SUFFIX)


def is_unsaved(path: Path) -> bool:
    return path.parent == _UNSAVED


@dataclass(frozen=True)
class Document:
    uri: str
    version: int
    text: str  # of a notebook: its program
    notebook: OpenNotebook | None = None


@dataclass(frozen=True)
class OpenNotebook:
    cells: dict[int, Document]  # those in Python, by their number among all cells
    read_only: bool = False

    @cached_property
    def program(self) -> Cells:
        return Cells({number: cell.text for number, cell in self.cells.items()})


@dataclass(frozen=True)
class Part:
    """What the client knows by one URI: a whole file, or one cell of a notebook."""

    path: Path
    document: Document
    lines_above: int = 0  # in the text that is analysed

    def place(self, position: types.Position) -> tuple[int, int]:
        """The line and the column in the text that is analysed."""
        line, column = from_position(Source(self.path, self.document.text), position)
        return line + self.lines_above, column

    def range(self, span: Span) -> types.Range:
        """Of a span of the text that is analysed, which lies in this part."""
        line, end_line = span.line - self.lines_above, span.end_line - self.lines_above
        source = Source(self.path, self.document.text)
        return to_range(source, span._replace(line=line, end_line=end_line))


class Documents(dict[Path, Document]):
    """A document is `gone` when the editor keeps it open after its file was deleted or renamed."""

    def __init__(self) -> None:
        super().__init__()
        self.gone: set[Path] = set()
        self._had_a_file: set[Path] = set()

    def open(self, path: Path, document: Document, from_a_file: bool) -> None:
        """`from_a_file`: a file that is missing is known not to be one that is yet to be saved."""
        self.edit(path, document)
        if from_a_file and to_fs_path(document.uri):
            self._had_a_file.add(path)

    def edit(self, path: Path, document: Document) -> None:
        """Who writes in a document wants it checked, with or without its file."""
        self[path] = document
        self._had_a_file.discard(path)
        self.look_for_files()

    def look_for_files(self) -> bool:
        """Whether a document has gone or come back."""
        present = {path for path, it in self.items() if os.path.exists(path_of(it.uri))}
        self._had_a_file = present | (self._had_a_file & self.keys())
        before, self.gone = self.gone, self._had_a_file - present
        return self.gone != before

    @property
    def programs(self) -> list[Path]:
        """An open config, or pyproject.toml, is followed too, but only as data."""
        return [path for path in self if not is_config(path) and path not in self.gone]

    def parts(self) -> Iterator[Part]:
        for path, document in self.items():
            if notebook := document.notebook:
                for line, number in notebook.program.headers:
                    yield Part(path, notebook.cells[number], line)
            else:
                yield Part(path, document)

    def part(self, uri: str) -> Part | None:
        """None unless the document or the cell is open."""
        path = path_of(uri)
        if path in self and self[path].notebook is None:
            return Part(path, self[path])
        return next((it for it in self.parts() if unquote(it.document.uri) == unquote(uri)), None)

    def path(self, uri: str) -> Path:
        """As `path_of`, but a cell has the path of its notebook."""
        part = self.part(uri)
        return part.path if part else path_of(uri)

    def notebook(self, path: Path) -> OpenNotebook | None:
        return self[path].notebook if path in self else None

    def uri(self, path: Path) -> str:
        """Spelled as the client spelled it, where it has."""
        return self[path].uri if path in self else path.as_uri()

    def identify(self, path: Path) -> types.OptionalVersionedTextDocumentIdentifier:
        version = self[path].version if path in self else None
        return types.OptionalVersionedTextDocumentIdentifier(self.uri(path), version)

    def current_text(self, path: Path) -> str | None:
        if path in self:
            return self[path].text
        try:
            return decode(path.read_bytes())[0]
        except (OSError, ValueError):
            return None
