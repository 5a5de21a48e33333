"""Publishes findings, and says where analysis is incomplete."""

from __future__ import annotations

import logging
from pathlib import Path

from lsprotocol import types

from tensorwise.base.results import Problem, Report
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator
from tensorwise.syntax.cells import is_notebook

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    server.checker.listeners.append(_Publisher(server).publish)


class _Publisher:
    def __init__(self, server: TensorwiseServer) -> None:
        self._server = server
        self._shown: dict[str, types.PublishDiagnosticsParams] = {}
        self._logged: set[Problem] = set()

    def publish(self, report: Report) -> None:
        self._log_problems(report.problems)
        wanted = self._by_document(report)
        # Clear first: a file that was just opened may have been shown under another spelling.
        for uri in self._shown.keys() - wanted.keys():
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        for uri, params in wanted.items():
            if params != self._shown.get(uri):
                self._server.text_document_publish_diagnostics(params)
        self._shown = wanted

    def _by_document(self, report: Report) -> dict[str, types.PublishDiagnosticsParams]:
        documents = self._server.documents
        translator = Translator(report.texts, documents)
        versions = {part.document.uri: part.document.version for part in documents.parts()}
        found: dict[str, list[types.Diagnostic]] = {uri: [] for uri in versions}

        def add(path: Path, line: int, diagnostic: types.Diagnostic) -> None:
            # The lines of a closed notebook's program are not those of its file.
            if (path in documents or not is_notebook(path)) and path not in documents.gone:
                found.setdefault(translator.uri(path, line), []).append(diagnostic)

        for finding in report.findings:
            add(finding.span.path, finding.span.line, translator.finding(finding))
        for problem in report.problems:
            add(problem.path, problem.line or 1, translator.problem(problem))
        return {
            uri: types.PublishDiagnosticsParams(uri, own, versions.get(uri))
            for uri, own in found.items()
        }

    def _log_problems(self, problems: list[Problem]) -> None:
        """Once for as long as each lasts, rather than at every keystroke."""
        for problem in problems:
            if problem in self._logged:
                continue
            place = f"{problem.path}:{problem.line}" if problem.line else problem.path
            if problem.traceback:
                log.error("%s: %s\n%s", place, problem.message, problem.traceback)
            elif problem.in_settings:
                log.warning("%s: %s", place, problem.message)
            else:
                log.info("%s: not fully checked: %s", place, problem.message)
        self._logged = set(problems)
