"""The analyses of the open files and of the programs that call into them, kept while they hold."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from tensorwise.base.results import Report
from tensorwise.check.analysis import Analysis
from tensorwise.check.comments import still_holds
from tensorwise.check.garbage import tidy
from tensorwise.check.runs import Runs, crashed
from tensorwise.ide.watching import Watch, WatchingRun
from tensorwise.lsp.documents import Documents
from tensorwise.lsp.fenced_fixes import within_fences
from tensorwise.lsp.worker import Worker
from tensorwise.project.settings import CONFIG_NAME
from tensorwise.project.workspace import Workspace

_MAX_WAITING_STEPS = 30_000  # of unfinished analyses, which hold all that they made
_MAX_WATCHES = 8  # each holds the values of a whole program

log = logging.getLogger(__name__)


class Analyses:
    def __init__(self, documents: Documents, worker: Worker) -> None:
        self.watches: dict[Path, Watch] = {}  # the oldest first
        self.importers: dict[Path, list[Path]] = {}
        self._documents = documents
        self._worker = worker
        self._runs = Runs()
        self._unfinished: dict[Path, Analysis] = {}
        self._edited: Path | None = None

    def edited(self, path: Path, text: str) -> None:
        self._edited = path
        if not self._keeps_reports(path, text):
            self.forget([path])

    def forget(self, changed: Collection[Path]) -> None:
        if any(path.name == CONFIG_NAME for path in changed):
            self.forget_all()
        self._runs.forget_readers(changed)

    def forget_all(self) -> None:
        self._runs = Runs()

    def _keeps_reports(self, path: Path, text: str) -> bool:
        """After an edit of comments alone, they only have to learn the new text."""
        readers = {it: report for it, report in self._runs.reports.items() if path in report.texts}
        if path not in readers or path not in self.watches or self._runs.provisional():
            return False
        old = self.watches[path].files[path]
        if not all(still_holds(it, old, text) for it in self._runs.reports.values()):
            return False
        for program, report in readers.items():
            self._runs.reports[program] = replace(report, texts=report.texts | {path: text})
        return True

    async def bring_up_to_date(
        self, pause: asyncio.Future[None], show_early: Callable[[Report, bool], None]
    ) -> Report:
        """After `pause`, `show_early` gets what is known so far, and whether all have begun."""
        programs = dict.fromkeys(self._documents.programs)
        for path in self._documents.programs:
            if path not in self.importers:
                self.importers[path] = await self._find_importers(path)
            programs.update(dict.fromkeys(self.importers[path]))
        self._runs.keep_only(programs)
        kept = self._runs.reports
        self._unfinished = {it: rest for it, rest in self._unfinished.items() if it in kept}
        self.watches = {it: seen for it, seen in self.watches.items() if it in kept}
        order = sorted(programs, key=lambda it: it != self._edited)
        while missing := self._runs.missing(order):
            await self._advance(missing[0])
            if self._unfinished:
                await pause
                show_early(self._runs.merged(), not self._runs.missing(order))
            waiting = sum(it.worlds.runs[0].steps for it in self._unfinished.values())
            if waiting > _MAX_WAITING_STEPS and self._runs.missing(order):
                while begun := self._runs.provisional():
                    await self._advance(begun[0])
                tidy()
        while missing := self._runs.provisional() or self._runs.missing(order):
            await self._advance(missing[0])
        return self._runs.merged()

    async def _advance(self, program: Path) -> None:
        """Begins its analysis, or finishes it. One that is cancelled has to begin again."""
        begun = self._unfinished.pop(program, None)
        begun = begun if program in self._runs.reports else None
        self.watches.pop(program, None)
        kind = partial(WatchingRun, set(self._documents))

        def job(
            workspace: Workspace, cancelled: Callable[[], bool]
        ) -> tuple[Report, Analysis | Watch | None]:
            try:
                if begun is None:
                    analysis = Analysis(program, workspace, cancelled, True, kind)
                    return analysis.provisional(), analysis
                return within_fences(begun.finish(cancelled), workspace), Watch(begun.worlds.runs)
            except Exception as error:
                return crashed(program, error), None

        report, rest = await self._worker.run(job)
        self._runs.add(program, report)
        if isinstance(rest, Analysis):
            self._unfinished[program] = rest
        elif rest:
            self.watches = dict([*self.watches.items(), (program, rest)][-_MAX_WATCHES:])

    async def _find_importers(self, path: Path) -> list[Path]:
        try:
            return await self._worker.run(lambda workspace, _: workspace.importers(path))
        except Exception:
            log.exception("Looking for the importers of %s failed", path)
            return []
