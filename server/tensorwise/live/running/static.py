"""Adds to a run's findings those that the source shows, in the light of the recording."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from tensorwise.base.results import Finding, Report
from tensorwise.base.source import Span
from tensorwise.check.analysis import analyze
from tensorwise.check.garbage import prepare_process
from tensorwise.check.runs import Runs
from tensorwise.check.verification.verifier import verified
from tensorwise.live.running.crash import UNEXPLAINED
from tensorwise.live.running.launch import Launch
from tensorwise.project.workspace import Workspace


def with_static_findings(report: Report, launch: Launch) -> Report:
    prepare_process()
    workspace = Workspace([launch.cwd], launch.python)
    for path, text in report.texts.items():
        workspace.set_buffer(path, text)
    programs = dict.fromkeys(Path(it["main"]) for it in launch.results("session") if it["main"])
    runs = Runs()
    runs.reports = {path: analyze(path, workspace, hints=False) for path in programs}
    static = verified(runs.merged(), workspace)
    added = [it for it in static.findings if not any(_repeats(it, ran) for ran in report.findings)]
    return replace(report, findings=report.findings + added, texts=static.texts | report.texts)


def _repeats(static: Finding, ran: Finding) -> bool:
    """A crash is where it happened, and its twin may be at the cause."""
    is_there = _points_at(ran, static.span) or _points_at(static, ran.span)
    return is_there and static.code == ran.code != UNEXPLAINED


def _points_at(finding: Finding, span: Span) -> bool:
    lines = (it.line for it in finding.spans if it.path == span.path)
    return any(span.line <= line <= span.end_line for line in lines)
