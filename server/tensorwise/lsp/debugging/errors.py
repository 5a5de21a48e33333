"""At each stop, the errors that lie ahead; at an exception, the explanation of that one."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from tensorwise.base.results import Problem, Report
from tensorwise.live.ahead.looking import look_ahead
from tensorwise.live.bridge import Frame, Unanswered
from tensorwise.live.crash.explaining import explain
from tensorwise.live.crash.readings import OUT_OF_MEMORY
from tensorwise.live.memory.out_of_memory import advice
from tensorwise.live.reproduction.script import Answer, answer_for
from tensorwise.live.snapshot import Snapshot
from tensorwise.lsp.debugging._background import log_crashes, spawn
from tensorwise.lsp.debugging._places import move_to_notebooks
from tensorwise.lsp.debugging._stops import analyse_stop, remember_sources
from tensorwise.lsp.debugging.reproduction import keep
from tensorwise.lsp.kernel_files import in_notebooks
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.project.workspace import Workspace

# Lets the debugger fill its panes first, and someone who steps quickly pass without waiting.
_PAUSE_SECONDS = 0.2

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    errors = _Errors(server)
    server.bridge.on_started.append(errors.started)
    server.bridge.on_selected.append(errors.selected)
    server.bridge.on_ended.append(errors.ended)


class _Errors:
    def __init__(self, server: TensorwiseServer) -> None:
        self._server = server
        self._pause: tuple[str, int] | None = None
        self._looking: asyncio.Task[None] | None = None
        self._crashed: set[str] = set()

    def started(self, session: str) -> None:
        spawn(remember_sources(self._server, session))
        if self._server.bridge.sessions == {session}:  # A new run; not a child of the last.
            while self._crashed:
                self._server.checker.overlay(f"crash {self._crashed.pop()}", None)

    def ended(self, session: str) -> None:
        self._server.running_sources.pop(session, None)

    def selected(self, frame: Frame | None) -> None:
        """A pause is selected again for another thread, and when the user has changed a value."""
        if self._looking is not None:
            self._looking.cancel()
            self._looking = None
            self._server.checker.overlay("ahead", None)
        pause, self._pause = self._pause, (frame.session, frame.pause) if frame else None
        if frame is not None and frame.reason != "exception":
            self._looking = spawn(self._look_ahead(frame))
        elif frame is not None and pause != self._pause:
            spawn(self._explain(frame))  # It stays true if the program goes on meanwhile.

    async def _look_ahead(self, frame: Frame) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        if await self._server.editor_setting("tensorwise.debug.lookAhead") is False:
            return
        report = await analyse_stop(self._server, frame, look_ahead, selected=False)
        log_crashes(report.problems if report else [])
        self._show("ahead", report, frame)

    async def _explain(self, frame: Frame) -> None:
        problems: list[Problem] = []

        def job(
            snapshot: Snapshot, sources: Workspace, _: Workspace, cancelled: Callable[[], bool]
        ) -> tuple[Report | None, str, Answer]:
            message = snapshot.error["message"] if snapshot.error else ""
            return explain(snapshot, sources, cancelled, problems), message, answer_for(snapshot)

        report, message, answer = await analyse_stop(self._server, frame, job, selected=False)
        log_crashes(problems)
        if report is None:
            return
        (finding,) = report.findings
        if finding.code == OUT_OF_MEMORY:
            cures = await self._advise(frame, message)
            report.findings = [replace(finding, message=f"{cures}\n{finding.message}")]
        self._crashed.add(frame.session)
        keep(self._server, f"crash {frame.session}", answer)
        self._show(f"crash {frame.session}", report, frame)

    def _show(self, name: str, report: Report | None, frame: Frame) -> None:
        placed = report and in_notebooks(self._server.documents, report, frame)
        self._server.checker.overlay(name, placed)

    async def _advise(self, frame: Frame, message: str) -> str:
        """By now another rank may be selected, which has run out of memory too."""
        try:
            survey = await self._server.bridge.ask_in(frame.session, frame.id, "memory_survey")
            move_to_notebooks(self._server.documents, survey)
        except Unanswered as reason:
            log.info("No holders for the out-of-memory error: %s", reason)
            survey = None

        def word(workspace: Workspace, _: Callable[[], bool]) -> str:
            workspace.begin()
            return advice(message, survey, workspace)

        return await self._server.worker.run(word)
