"""Shows what the workspace's latest `tensorwise run` found, in whichever terminal it ran."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types

from tensorwise.base.results import Finding, Report
from tensorwise.live.running.last import STORE, LastRun, load
from tensorwise.lsp.debugging.reproduction import keep
from tensorwise.lsp.documents import Documents, path_of
from tensorwise.lsp.running import tracebacks
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator

LAST = "tensorwise/run/last"
CLEAR = "tensorwise.clearLastRun"
OVERLAY = "run"

# Not every editor can watch a folder outside the workspace.
_POLL_SECONDS = 0.5
_INTERRUPTED = (-2, 130, 0xC000013A)  # by Ctrl+C: the signal, as a shell tells it, on Windows
_CURVES = {"loss": "Loss", "gradient_norm": "Gradient norm", "memory": "Memory"}

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    runs = _Runs(server)
    server.checker.listeners.append(runs.tell)
    server.protocol.listeners.append(runs.start)

    @server.command(CLEAR)
    def clear() -> None:
        for file, _ in runs.of_workspace(STORE.entries()):
            with suppress(OSError):
                file.unlink()
        runs.show(None)


class _Runs:
    def __init__(self, server: TensorwiseServer) -> None:
        self._server = server
        self._run: LastRun | None = None
        self._is_fresh = False
        self._told: object = None

    def start(self, message: object) -> None:
        if isinstance(message, types.InitializedNotification):
            self._following = asyncio.ensure_future(self._follow())

    async def _follow(self) -> None:
        seen: dict[Path, int] | None = None
        while True:
            listing = _listing()
            written = [file for file, time in listing.items() if (seen or {}).get(file) != time]
            try:
                if runs := [run for _, run in self.of_workspace(written)]:
                    self._take(max(runs, key=lambda run: run.ended), is_fresh=seen is not None)
            except Exception:
                log.exception("Showing the last run failed")
            seen = listing
            await asyncio.sleep(_POLL_SECONDS)

    def _take(self, run: LastRun, is_fresh: bool) -> None:
        if is_fresh:
            self._server.checker.overlay(tracebacks.OVERLAY, None)
        self._is_fresh = is_fresh
        self.show(run)

    def of_workspace(self, files: list[Path]) -> list[tuple[Path, LastRun]]:
        ours = {*map(path_of, self._server.folder_uris()), *self._server.documents}
        return [
            (file, run)
            for file in files
            if (run := load(file)) and any(ours & {it, *it.parents} for it in run.places)
        ]

    def show(self, run: LastRun | None) -> None:
        self._run = run
        on_disk = Documents().current_text
        report = run.report(self._server.documents.current_text, on_disk) if run else None
        keep(self._server, OVERLAY, run.reproduction if run else None)
        self._server.checker.overlay(OVERLAY, report)

    def tell(self, shown: Report) -> None:
        """The findings' places follow the user's edits, as their diagnostics do."""
        live = self._server.checker.overlays.reports.get(OVERLAY, Report())
        view = self._run and _view(self._run, live, Translator(live.texts, self._server.documents))
        if view != self._told and self._server.settings.shows_runs:
            self._server.protocol.notify(LAST, {"run": view, "fresh": self._is_fresh})
        self._told, self._is_fresh = view, False


def _listing() -> dict[Path, int]:
    try:
        return {file: file.stat().st_mtime_ns for file in STORE.entries()}
    except OSError:
        return {}


def _view(run: LastRun, live: Report, translator: Translator) -> dict[str, Any]:
    """See client/webviews/run/messages.ts."""
    standing = list(live.findings)

    def row(ran: Finding) -> dict[str, Any]:
        now = next(
            (it for it in standing if (it.code, it.message) == (ran.code, ran.message)), None
        )
        location: types.Location | None = None
        if now:
            standing.remove(now)
            location = translator.location(now.span)
        return {
            "severity": ran.severity.value,
            "message": ran.message,
            "place": f"{ran.span.path.name}:{(now or ran).span.line}",
            "location": location,
            "fixable": bool(ran.fixes),
            "isCrash": run.crashed and ran is run.findings[0],
        }

    return {
        "program": run.program,
        "ended": run.ended,
        "summary": run.summary,
        "verdict": _verdict(run),
        "findings": list(map(row, run.findings)),
        "series": [
            {"name": name, "inBytes": key == "memory", "points": points}
            for key, name in _CURVES.items()
            if (points := run.series.get(key))
        ],
    }


def _verdict(run: LastRun) -> str:
    if run.status and run.status not in _INTERRUPTED:
        return "failed"
    count = len(run.findings)
    found = f"{count or 'no'} finding{'s' * (count != 1)}"
    return f"interrupted, {found}" if run.status else found
