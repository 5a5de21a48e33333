"""The last outcome of each folder, which the command leaves in the cache for the editor."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tensorwise.base import results
from tensorwise.base.results import Finding, Report
from tensorwise.live.running.launch import Launch
from tensorwise.live.running.outcome import Outcome
from tensorwise.project.cache import Store, read_entry, text_digest
from tensorwise.project.encoding import Decoder, encode

STORE = Store("outcomes-2", most_bytes=8 << 20)


@dataclass(frozen=True)
class LastRun:
    program: str  # without its arguments, which may hold a secret
    places: list[Path]  # the folder that it ran in, and its script
    ended: float
    status: int | None
    crashed: bool  # the first finding is the crash
    summary: str
    series: dict[str, Any]
    findings: list[Finding]
    digests: dict[Path, str]  # of the texts that the findings are about
    reproduction: dict[str, str] | None = None
    gradients: list[Any] = field(default_factory=list)

    def report(self, *readers: Callable[[Path], str | None]) -> Report:
        """The findings whose files one of the readers still has as they ran."""
        found = ((path, read(path)) for path in self.digests for read in readers)
        texts = {path: it for path, it in found if it and text_digest(it) == self.digests[path]}
        return Report([it for it in self.findings if _files(it) <= texts.keys()], texts=texts)


def leave(outcome: Outcome, launch: Launch) -> None:
    findings, texts = outcome.report.findings, outcome.report.texts
    is_module = launch.words[0] == "-m"
    files = {path for it in findings for path in _files(it)} & texts.keys()
    run = LastRun(
        program=launch.words[1] if is_module else Path(launch.words[0]).name,
        places=[launch.cwd, Path(os.path.normpath(launch.cwd / launch.words[0]))],
        ended=time.time(),
        status=launch.status,
        crashed=outcome.crash is not None,
        summary=outcome.summary,
        series=outcome.series,
        findings=[replace(it, happened=True, assumptions=frozenset()) for it in findings],
        digests={path: text_digest(texts[path]) for path in files},
        reproduction=outcome.reproduction,
        gradients=outcome.gradients,
    )
    STORE.put(str(launch.cwd), encode(run))


def load(file: Path) -> LastRun | None:
    try:
        run = Decoder(results, sys.modules[__name__]).decode(read_entry(file))
    except (AttributeError, LookupError, TypeError, ValueError):  # damaged, or of another version
        return None
    return run if isinstance(run, LastRun) else None


def _files(finding: Finding) -> set[Path]:
    return {span.path for span in finding.spans}.union(*(fix.paths for fix in finding.fixes))
