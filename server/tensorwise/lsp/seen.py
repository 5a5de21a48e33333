"""Tells the status item how much was seen of each open file."""

from __future__ import annotations

from pathlib import Path

from tensorwise.base.results import Loss, Report
from tensorwise.check.seen import how_much
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.syntax.cells import is_notebook, locate

SEEN = "tensorwise/seen"


def register(server: TensorwiseServer) -> None:
    latest: list[dict[str, object]] = []

    def tell(report: Report) -> None:
        if server.settings.shows_seen and not report.provisional:
            paths = server.documents.programs
            files = [{"uri": server.documents.uri(it), **_seen(report, it)} for it in paths]
            if files != latest:
                latest[:] = files
                server.protocol.notify(SEEN, {"files": files})

    server.checker.listeners.append(tell)


def _seen(report: Report, path: Path) -> dict[str, object]:
    def place(loss: Loss) -> str:
        if not is_notebook(loss.path):
            return f"{loss.path.name}:{loss.line}"
        cell, line = locate(report.texts.get(loss.path, ""), loss.line)
        return f"line {line} of cell {cell}"

    sights = [sight for span, sight in report.sights.items() if span.path == path]
    found = sum(finding.span.path == path for finding in report.findings)
    findings = f"{found or 'No'} finding{'s' * (found != 1)} in this file."
    summary = f"{findings} {how_much(sights, place)}".strip()
    return {"known": sum(it.is_known for it in sights), "total": len(sights), "summary": summary}
