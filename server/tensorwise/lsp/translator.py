"""Puts a report in the protocol's terms, against the texts that were analysed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from lsprotocol import types

from tensorwise.base.results import Edit, Finding, Fix, Problem, Severity
from tensorwise.base.source import Source, Span
from tensorwise.lsp.documents import Documents, OpenNotebook, Part
from tensorwise.lsp.positions import to_edit, to_range
from tensorwise.ruling.pages import installed_page
from tensorwise.syntax.cells import header_above, headers, is_notebook, locate

_SOURCE = "tensorwise"
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
}


class Translator:
    def __init__(self, texts: Mapping[Path, str], documents: Documents) -> None:
        self.texts = texts
        self._documents = documents
        self.source = cache(lambda path: Source(path, texts.get(path, "")))

    def range(self, span: Span) -> types.Range:
        """In a notebook, within the cell where the span starts."""
        where = to_range(self.source(span.path), span)
        if cell := self._cell(span.path, span.line):
            for position in (where.start, where.end):
                position.line = max(position.line - cell.lines_above, 0)
        return where

    def uri(self, path: Path, line: int) -> str:
        """Of the file, or of the notebook's cell that holds the line."""
        cell = self._cell(path, line)
        return cell.document.uri if cell else self._documents.uri(path)

    def within(self, uri: str) -> Callable[[Span], bool]:
        """A test of whether a span starts in this file or cell."""
        part, path = self._documents.part(uri), self._documents.path(uri)
        if part is None or self._documents.notebook(path) is None:
            return lambda span: span.path == path
        return lambda span: span.path == path and self.uri(path, span.line) == part.document.uri

    def _cell(self, path: Path, line: int) -> Part | None:
        notebook = self._documents.notebook(path)
        if notebook is None or not notebook.cells:
            return None
        header = header_above(notebook.program.headers, line)
        return Part(path, notebook.cells[header.cell], header.line)

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri(span.path, span.line), self.range(span))

    def finding(self, finding: Finding) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(
                self.location(it.span), it.message + self._other_cell(it.span, finding.span)
            )
            for it in finding.related
        ]
        page = installed_page(finding.code)
        return types.Diagnostic(
            range=self.range(finding.span),
            message=finding.message,
            severity=_SEVERITIES[finding.severity],
            code=finding.code,
            code_description=types.CodeDescription(page.as_uri()) if page else None,
            source=_SOURCE,
            related_information=related,
        )

    def _other_cell(self, span: Span, seen_from: Span) -> str:
        """The editor shows only the notebook's name, and the line within the cell."""
        text = self.source(span.path).text
        if not is_notebook(span.path) or not headers(text):
            return ""
        cell, own = (locate(text, it.line)[0] for it in (span, seen_from))
        return f" (cell {cell})" if (span.path, cell) != (seen_from.path, own) else ""

    def problem(self, problem: Problem) -> types.Diagnostic:
        line = problem.line or 1
        text = self.source(problem.path).line(line)
        indent = len(text) - len(text.lstrip())
        details = " (the Tensorwise log has the traceback)" if problem.traceback else ""
        message, severity = f"Not fully checked: {problem.message}{details}", Severity.INFO
        if problem.in_settings:
            message, severity = problem.message, Severity.WARNING
        return types.Diagnostic(
            range=self.range(Span(problem.path, line, indent, line, indent)),
            message=message,
            severity=_SEVERITIES[severity],
            source=_SOURCE,
        )

    def can_place(self, fix: Fix) -> bool:
        try:
            self.fix(fix)
        except ValueError:
            return False
        return True

    def fix(self, fix: Fix) -> list[types.TextDocumentEdit]:
        """Raises ValueError for a fix that a notebook's cells cannot take."""
        edits: dict[Path, list[Edit]] = {}
        for edit in fix.edits:
            edits.setdefault(edit.span.path, []).append(edit)
        return [change for path, own in edits.items() for change in self._changes(path, own)]

    def _changes(self, path: Path, edits: list[Edit]) -> list[types.TextDocumentEdit]:
        if notebook := self._documents.notebook(path):
            return _cell_changes(notebook, edits)
        if is_notebook(path) and path not in self._documents:
            raise ValueError("the notebook is not open")
        changes = [types.TextEdit(self.range(edit.span), edit.text) for edit in edits]
        return [types.TextDocumentEdit(self._documents.identify(path), changes)]


def _cell_changes(notebook: OpenNotebook, edits: list[Edit]) -> list[types.TextDocumentEdit]:
    if notebook.read_only:
        raise ValueError("the cells cannot be edited")
    changes = []
    for number, text in notebook.program.edited(edits).items():
        cell = notebook.cells[number]
        identifier = types.OptionalVersionedTextDocumentIdentifier(cell.uri, cell.version)
        changes.append(types.TextDocumentEdit(identifier, [to_edit(cell.text, text)]))
    return changes
