"""Marks the user's line when a run without Tensorwise has ended in a traceback of torch's."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tensorwise.base.results import Severity
from tensorwise.live.running.printed import last_traceback
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator

PLAIN = "tensorwise/run/plain"
OVERLAY = "traceback"


def register(server: TensorwiseServer) -> None:
    @server.feature(PLAIN)
    async def plain_run_ended(params: Any) -> dict[str, object] | None:
        server.checker.overlay(OVERLAY, None)
        printed = last_traceback(params.output, Path(params.cwd))
        if printed is None:
            return None
        report = await server.worker.run(lambda *_: printed.report(params.began))
        if report is None:
            return None
        span = report.findings[0].span
        known = (await server.checker.current_report()).findings
        errors = (it.span for it in known if it.severity is Severity.ERROR)
        # An error that is there already says more, and may have a fix.
        if not any(it.path == span.path and span.line <= it.line <= span.end_line for it in errors):
            server.checker.overlay(OVERLAY, report)
        return {
            "location": Translator(report.texts, server.documents).location(span),
            "script": str(printed.own[0].file),
            "python": printed.python,
        }
