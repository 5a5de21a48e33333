"""What `tensorwise run` prints and writes once the program has ended."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

from tensorwise.base.results import Report
from tensorwise.cli.formats import print_report
from tensorwise.cli.output import note, print_problems
from tensorwise.cli.places import Places
from tensorwise.live.running.concluding import conclude
from tensorwise.live.running.last import leave
from tensorwise.live.running.launch import Launch


def report_on(launch: Launch, file: Path | None) -> None:
    """Standard output is the program's alone."""
    outcome = conclude(launch)
    leave(outcome, launch)
    report = outcome.report
    places = Places(None, report.texts)
    if report.findings:
        note("")
        with redirect_stdout(sys.stderr):
            print_report("full", report, places)
    print_problems(report.problems, places)
    note(f"tensorwise: {outcome.summary}")
    if file is not None:
        _write(file, report, launch)


def _write(file: Path, report: Report, launch: Launch) -> None:
    from tensorwise.live.running.static import with_static_findings

    report = with_static_findings(report, launch)
    try:
        with file.open("w", encoding="utf-8") as stream, redirect_stdout(stream):
            print_report("json", report, Places(None, report.texts))
    except OSError as error:
        note(f"tensorwise: --report: {file} cannot be written: {error.strerror}")
