"""Chooses the mutants of a folder, and analyses each in memory."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tensorwise.base.results import Edit, Report, Severity
from tensorwise.check.analysis import merge
from tensorwise.check.fixing import apply_edits
from tensorwise.check.runs import run
from tensorwise.project.discovery import python_files
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.parsed import ParsedFile, Site

from . import tensor_faults, training_faults  # noqa: F401 (they declare the operators)
from .script import OPERATORS, Change, Operator, Script


@dataclass(frozen=True)
class Trial:
    operator: Operator
    site: Site
    replacement: str
    found: bool  # there is a new error or warning


class Project:
    def __init__(self, folder: Path) -> None:
        self._workspace = Workspace([folder])
        paths = sorted(python_files([folder], lambda error: print(error, file=sys.stderr)))
        self._reports = {path: run(path, self._workspace, hints=False) for path in paths}
        self.scripts = [self._script(path) for path in paths]

    def _programs(self, path: Path) -> list[Path]:
        return [program for program, report in self._reports.items() if path in report.texts]

    def _script(self, path: Path) -> Script:
        texts = merge(self._reports[program] for program in self._programs(path)).texts
        return Script(self._workspace.parsed(path), "\n".join(texts.values()))

    def finds(self, change: Change) -> bool:
        site, text = change
        path = site.file.path
        mutant = apply_edits({path: site.file.text}, [Edit(site.span, text)])[path]
        assert not ParsedFile(path, mutant).syntax_error or site.file.syntax_error, text
        programs = self._programs(path)
        with self._workspace.pretending({path: mutant}):
            after = merge(run(program, self._workspace, hints=False) for program in programs)
        before = merge(self._reports[program] for program in programs)
        return bool(_alarms(after) - _alarms(before))


def _alarms(report: Report) -> Counter[tuple[Path, str]]:
    """Not by line, since a mutation may move or change a line that already had a finding."""
    serious = (it for it in report.findings if it.severity is not Severity.INFO)
    return Counter((it.span.path, it.code) for it in serious)


def trials(folder: Path, seed: int, limit: int) -> Iterator[Trial]:
    """Up to `limit` for each operator, so that the commonest construct does not decide alone."""
    project = Project(folder)
    for operator in OPERATORS:
        changes = [change for script in project.scripts for change in operator.changes(script)]
        chosen = Random(f"{seed} {operator.name}").sample(changes, min(limit, len(changes)))
        for change in sorted(chosen, key=lambda change: change[0].span):
            yield Trial(operator, *change, project.finds(change))
