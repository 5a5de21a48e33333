"""Decides when to analyse, and when to show what was found. All of it runs on the event loop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tensorwise.base.results import Report
from tensorwise.check.analysis import merge, needs_both_worlds
from tensorwise.check.garbage import tidy
from tensorwise.ide.watching import Watch, watch
from tensorwise.lsp.analyses import Analyses
from tensorwise.lsp.answers import Answers, Outdated
from tensorwise.lsp.documents import Document, Documents
from tensorwise.lsp.drafts import Drafts
from tensorwise.lsp.file_events import FileEvents, outdated_by
from tensorwise.lsp.kernel_files import in_notebooks
from tensorwise.lsp.keystrokes import Keystrokes
from tensorwise.lsp.overlays import Overlays, carried
from tensorwise.lsp.worker import Worker

_TYPING_PAUSE_SECONDS = 0.15  # nothing is shown sooner after an edit, though the work begins

log = logging.getLogger(__name__)


class Checker:
    """Keeps one report on the open files and the programs that call into them."""

    def __init__(self, documents: Documents, worker: Worker) -> None:
        self.listeners: list[Callable[[Report], None]] = []
        self._documents = documents
        self._worker = worker
        self._analyses = Analyses(documents, worker)
        self.answers = Answers(worker)  # about the current report
        self._report = self._shown = Report()
        self.overlays = Overlays(documents.current_text)
        self._keystrokes = Keystrokes(self._show_again)
        self._drafts = Drafts()
        self._pending: asyncio.Task[None] | None = None
        self._events = FileEvents()
        self._sifting: asyncio.Task[None] | None = None
        self._one_sifting = asyncio.Lock()

    def edited(self, path: Path, before: Document | None) -> None:
        texts = before.text if before else "", self._documents[path].text
        self._keystrokes.note(path, *texts)
        self._drafts.note(path, *texts)
        self._analyses.edited(path, texts[1])
        self._schedule(_TYPING_PAUSE_SECONDS)

    def caret_moved(self, path: Path, line: int) -> None:
        self._drafts.move(path, line)
        if self._drafts.is_holding:
            self._show_again()

    def stop_typing(self) -> None:
        """Shows all that was kept back."""
        self._keystrokes.stop()
        self._drafts.stop()
        self._show_again()

    def replaced(self, paths: Collection[Path]) -> None:
        """Opened, closed or saved by the user."""
        self._check_again(paths)
        self.stop_typing()

    def files_changed(self, written: Iterable[Path], came_or_went: Iterable[Path]) -> None:
        self._events.written.update(written)
        self._events.came_or_went.update(came_or_went)
        self._sifting = asyncio.ensure_future(self._sift())

    def start_over(self) -> None:
        """The settings have changed, or any import may now lead elsewhere."""
        self._analyses.forget_all()
        self._check_again(())

    def overlay(self, name: str, report: Report | None) -> None:
        """Shows live findings and hints with the static ones, in place of the last of this name."""
        self.overlays.set(name, report and in_notebooks(self._documents, report))
        self._show_again()

    async def current_report(self) -> Report:
        """Waits until the report is about the documents as they are."""
        if self._sifting and not self._sifting.done():
            await asyncio.wait([self._sifting])
        await self._checked()
        return self.overlays.over(self._report)

    async def watches(self, path: Path) -> list[Watch]:
        """Of the scripts that import an open file, and then of itself. None if it is no program."""
        while True:
            await self.current_report()
            if path not in self._documents.programs:
                return []
            programs, answers = [*self._analyses.importers.get(path, ()), path], self.answers
            kept, paths = dict(self._analyses.watches), set(self._documents)
            with suppress(Outdated):
                return [
                    kept.get(it) or await answers.to((watch, it), partial(watch, it, paths))
                    for it in programs
                ]

    async def _checked(self) -> None:
        while self._pending and not self._pending.done():
            await asyncio.wait([self._pending])

    async def _sift(self) -> None:
        """Lets the check under way finish, or a stream of file events would starve it."""
        async with self._one_sifting:
            if self._events == FileEvents():
                return
            await self._checked()
            events, self._events = self._events, FileEvents()
            read = {*self._report.texts, *self._report.inputs, *self._documents}
            job = partial(outdated_by, events, read, list(self._documents))
            outdated = await self._worker.run(lambda workspace, _: job(workspace))
            if outdated.everything:
                self.start_over()
            elif self._documents.look_for_files() or outdated.files or outdated.importers:
                self._check_again(outdated.files)

    def _check_again(self, changed: Collection[Path]) -> None:
        self._documents.look_for_files()
        self._analyses.forget(changed)
        self._analyses.importers.clear()
        self._schedule(0)

    def _schedule(self, delay: float) -> None:
        if self._pending:
            self._pending.cancel()
        self.answers.is_outdated, self.answers = True, Answers(self._worker)
        self._pending = asyncio.ensure_future(self._check(delay))

    async def _check(self, delay: float) -> None:
        """Any change cancels this, so no document changes across an `await`."""
        pause = asyncio.ensure_future(asyncio.sleep(delay))
        try:
            report = await self._analyses.bring_up_to_date(pause, self._show_early)
        except Exception:
            log.exception("Checking failed")
            self._analyses.forget_all()
            report = Report()
        await pause
        self._report = report
        self._show(report)
        tidy()

    def _show_again(self) -> None:
        if not self._pending or self._pending.done():
            self._show(self._report)

    def _show(self, report: Report) -> None:
        self._shown = report
        report = self.overlays.over(self._keystrokes.to_show(self._drafts.to_show(report)))
        for listener in self.listeners:
            try:
                listener(report)
            except Exception:
                log.exception("Showing the results failed")

    def _show_early(self, report: Report, are_all_begun: bool) -> None:
        """Nothing may flicker, so what the rest of the check may bring back is kept meanwhile."""
        last = self._shown
        doubtful = {it.code for it in last.findings if needs_both_worlds(it)}
        if doubtful or not are_all_begun:
            known = {(it.code, it.message) for it in last.findings}
            report.findings = [it for it in report.findings if it.code not in doubtful]
            if all((it.code, it.message) in known for it in report.findings):
                return
            open_texts = {path: it.text for path, it in self._documents.items()}
            report.texts = texts = last.texts | open_texts | report.texts
            kept = carried(last, {it: texts[it] for it in last.texts}).findings
            changed = {path for path, text in last.texts.items() if texts[path] != text}
            notices = [it for it in last.problems if it.path not in changed]
            report = merge([report, Report(kept, problems=notices)])
        self._show(report)
