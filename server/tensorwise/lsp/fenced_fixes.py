"""Keeps fix on save out of files that broken settings may have been meant to exclude."""

from __future__ import annotations

from dataclasses import replace

from tensorwise.base.results import Fix, Report
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import all_rules


def within_fences(report: Report, workspace: Workspace) -> Report:
    """A fix of such a file is not safe. The user can still choose it."""
    edited = {path for it in report.findings for fix in it.fixes if fix.safe for path in fix.paths}
    unfenced = {it for it in edited if workspace.configuration.lost_fence(it, all_rules())}
    if not unfenced:
        return report

    def judged(fix: Fix) -> Fix:
        return replace(fix, safe=False) if unfenced & fix.paths else fix

    findings = [replace(it, fixes=tuple(map(judged, it.fixes))) for it in report.findings]
    return replace(report, findings=findings)
