"""Memory at a stop: the status bar, the Tensor Memory view, and the leaks that it finds."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from lsprotocol import types

from tensorwise.base.results import Report
from tensorwise.check.policy import Policy
from tensorwise.live.bridge import Frame, Unanswered
from tensorwise.live.memory.history import History
from tensorwise.live.memory.leaks import Leak, find_leaks
from tensorwise.live.memory.status import Status, memory_status
from tensorwise.live.memory.view import Record, memory_view
from tensorwise.live.probe.memory import Survey
from tensorwise.live.probe.memory_keepers import Keeper
from tensorwise.lsp.debugging._background import log_crashes
from tensorwise.lsp.debugging._places import move_to_notebooks, name_stop
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.parsed import Site

MEMORY = "tensorwise/debug/memory"
MEMORY_VIEW = "tensorwise/debug/memoryView"
MEMORY_SUMMARY = "tensorwise/debug/memorySummary"

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    bridge = server.bridge
    histories: dict[str, History] = {}

    def started(session: str) -> None:
        if bridge.sessions == {session} and session not in histories:
            server.checker.overlay("leaks", None)

    def selected(frame: Frame | None) -> None:
        if frame is not None:
            history = histories.setdefault(frame.session, History())
            history.reach(frame, name_stop(server.documents, frame))

    def ended(session: str) -> None:
        histories.pop(session, None)

    bridge.on_started.append(started)
    bridge.on_selected.append(selected)
    bridge.on_ended.append(ended)

    async def ask(question: str) -> tuple[Any, History | None]:
        """No history if there was no answer, or the session has ended since."""
        frame = bridge.frame
        try:
            return await bridge.ask(question), histories.get(frame.session) if frame else None
        except Unanswered as reason:
            log.info("No memory figures: %s", reason)
            return None, None

    def locate(site: Site) -> types.Location:
        return Translator({site.file.path: site.file.text}, server.documents).location(site.span)

    @server.feature(MEMORY)
    async def memory(_params: Any) -> Status | None:
        devices, history = await ask("memory")
        if history is None:
            return None
        history.record(devices)
        return memory_status(devices)

    @server.feature(MEMORY_VIEW)
    async def view(_params: Any) -> Record | None:
        frame = bridge.frame
        survey, history = await ask("memory_survey")
        if history is None:
            return None
        move_to_notebooks(server.documents, survey)
        history.record(survey["totals"])
        leaks = await _show_leaks(server, history.growing(survey["census"]), survey)
        if bridge.frame is not frame:
            return None
        return memory_view(survey, history, history.confirmed(leaks), locate)

    @server.feature(MEMORY_SUMMARY)
    async def summary(_params: Any) -> dict[str, str]:
        try:
            summaries = await bridge.ask("memory_summaries")
        except Unanswered as reason:
            return {"problem": f"There is no memory summary: {reason}."}
        if not summaries:
            return {"problem": "The program has not used CUDA memory, so there is no summary."}
        return {"text": "\n".join(summaries)}


async def _show_leaks(
    server: TensorwiseServer, growing: list[Keeper], survey: Survey
) -> list[Leak]:
    """The findings stay when the keeper has gone, and when the program has ended."""

    def find(workspace: Workspace, _cancelled: Callable[[], bool]) -> tuple[list[Leak], Report]:
        workspace.begin()
        report = Report()
        leaks = find_leaks(growing, survey["files"], workspace, report.problems)
        for leak in leaks:
            finding = leak.finding
            # Two meters of one class grow on one line.
            if finding and all(finding.span != other.span for other in report.findings):
                path = finding.span.path
                report.findings += Policy(path, workspace, []).applied([finding])
                report.texts[path] = leak.sites[0].file.text
        return leaks, report

    if not growing:
        return []
    leaks, report = await server.worker.run(find)
    log_crashes(report.problems)
    if report.findings:
        server.checker.overlay("leaks", report)
    return leaks
