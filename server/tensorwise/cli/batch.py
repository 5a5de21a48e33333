"""Analyses the files that the command line names, on all cores when that pays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from tensorwise.base.results import Finding, Fix, Problem, Report
from tensorwise.check.analysis import merge
from tensorwise.check.garbage import prepare_process, tidy_now_and_then
from tensorwise.check.runs import Runs, run
from tensorwise.cli.cache.results import kept_or_made, without_texts
from tensorwise.cli.inputs import Inputs
from tensorwise.cli.workers import Workers
from tensorwise.project.configuration import Overrides
from tensorwise.project.workspace import Workspace

# Enough for the shared modules of a large library, which every file would parse again.
_CACHED_CHARACTERS = 5_000_000


class Batch:
    def __init__(self, inputs: Inputs, hints: bool) -> None:
        self.inputs = inputs
        self.files = list(inputs.files)
        self._is_all_read = inputs.is_all_listed
        self._problems = list(inputs.problems)
        self._unread: set[Path] = set()
        self._hints = hints
        self._buffers: Mapping[Path, str] = {}
        self._runs = Runs()
        self._piped: dict[Path, str] = {}
        for path in inputs.piped:
            if path in self.files and (text := self._text_or_drop(path)) is not None:
                self._piped[path] = text

    def analyze(self, buffers: Mapping[Path, str]) -> Report:
        """`buffers` stand in for files' texts. Only the programs that they affect are run again."""
        buffers = {**self._piped, **buffers}
        self._runs.forget_readers({path for path, _ in buffers.items() ^ self._buffers.items()})
        self._buffers, inputs = buffers, self.inputs
        start = partial(_open_workspace, inputs.roots, inputs.python, inputs.overrides, buffers)
        with closing(Workers(start)) as workers:
            report = self._analyzed(workers)
            # Only `shapes` asks for hints, and it shows no fixes.
            return report if self._hints else self._verified(workers, report)

    def _analyzed(self, workers: Workers) -> Report:
        files = [it for it in self._runs.missing(self.files) if it not in self._unread]
        work = partial(_run, hints=self._hints)
        reports = self._reports(workers, work, dict.fromkeys(files, self._hints))
        for path, report in zip(files, reports, strict=True):
            is_read = path in self._buffers or report.texts.get(path)
            if is_read or self._text_or_drop(path) is not None:
                self._runs.reports[path] = report
        report = self._runs.merged()
        report.problems = merge([Report(problems=self._problems + report.problems)]).problems
        report.findings = [self._with_fitting_fixes(it, report.texts) for it in report.findings]
        return report

    def is_complete(self, report: Report) -> bool:
        """Whether each file was read, and analysed to its end. A skipped statement is allowed."""
        abandoned = {problem.path for problem in report.problems if problem.abandoned}
        return self._is_all_read and abandoned.isdisjoint(self.files)

    def _text_or_drop(self, path: Path) -> str | None:
        """A file that cannot be read gets one message. A notebook in R is no failure."""
        try:
            return self.inputs.text(path)
        except ValueError as reason:
            from tensorwise.syntax.notebooks import NotPython

            self._unread.add(path)
            self._is_all_read &= isinstance(reason, NotPython)
            if isinstance(reason, NotPython) and path not in self.inputs.named:
                self.files.remove(path)
            else:
                self._problems.append(Problem(path, str(reason)))
            return None

    def _with_fitting_fixes(self, finding: Finding, texts: Mapping[Path, str]) -> Finding:
        """A fix for a notebook's program may not fit its cells, as when it would move a magic."""

        def fits(fix: Fix) -> bool:
            try:
                for path in fix.paths:
                    if notebook := self.inputs.notebook(path, texts[path]):
                        notebook.edited([edit for edit in fix.edits if edit.span.path == path])
            except ValueError:
                return False
            return True

        return replace(finding, fixes=tuple(filter(fits, finding.fixes)))

    def _verified(self, workers: Workers, report: Report) -> Report:
        fixable: dict[Path, list[Finding]] = {}
        for finding in report.findings:
            if finding.fixes:
                fixable.setdefault(finding.span.path, []).append(finding)
        if not fixable:
            return report
        from tensorwise.check.verification.verifier import involved

        parts: dict[Path, Report] = {}
        for path, findings in fixable.items():
            paths = {it for found in findings for fix in found.fixes for it in involved(found, fix)}
            texts = {it: report.texts[it] for it in paths}
            readers = {it: report.readers[it] for it in paths}
            parts[path] = Report(findings, texts=texts, readers=readers)
        others = [finding for finding in report.findings if not finding.fixes]
        given = {path: without_texts(part) for path, part in parts.items()}
        done = self._reports(workers, partial(_verify, parts), given)
        return merge([replace(report, findings=others), *done])

    def _reports(
        self, workers: Workers, work: Callable[[Path], Report], given: Mapping[Path, object]
    ) -> list[Report]:
        if self._buffers:  # the cache knows only the disk
            return workers.run_each(work, list(given))
        return kept_or_made(self.inputs, given, work, workers.run_each, Report)


_workspace: Workspace  # one for each process, so that its files are parsed once


def _open_workspace(
    roots: Sequence[Path], python: Path | None, overrides: Overrides, buffers: Mapping[Path, str]
) -> None:
    global _workspace
    prepare_process()
    _workspace = Workspace(roots, python, cache_characters=_CACHED_CHARACTERS, is_still=True)
    _workspace.configuration.overrides = overrides
    for path, text in buffers.items():
        _workspace.set_buffer(path, text)


def _run(path: Path, hints: bool) -> Report:
    tidy_now_and_then()
    return run(path, _workspace, hints=hints)


def _verify(parts: Mapping[Path, Report], path: Path) -> Report:
    from tensorwise.check.verification.verifier import verified

    tidy_now_and_then()
    return verified(parts[path], _workspace)
