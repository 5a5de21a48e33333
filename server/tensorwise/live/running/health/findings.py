"""From sightings to findings: one for each mistake, as the settings and comments allow."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from tensorwise.base.results import Finding, Report, Severity
from tensorwise.check.policy import Policy
from tensorwise.live.running.health import losses, not_finite, resources, training  # noqa: F401
from tensorwise.live.running.health.scene import WORDINGS, Scene, Sighting
from tensorwise.live.running.launch import Launch
from tensorwise.live.running.static import with_static_findings
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import all_rules
from tensorwise.syntax.suppressions import is_suppressed


def add_findings(
    report: Report, launch: Launch, sightings: list[Sighting], texts: dict[str, str]
) -> None:
    workspace = Workspace([launch.cwd], launch.python)
    ran = {Path(name): text for name, text in texts.items()} | report.texts
    for path, text in ran.items():
        workspace.set_buffer(path, text)
    scene = Scene(launch, workspace, texts, sightings, report)
    found = [it for sighting in sightings for it in WORDINGS[sighting["kind"]](sighting, scene)]
    found = [it for it in found if _is_wanted(it, scene)]
    if any(all_rules()[it.code].subscriptions for it in found):
        static = with_static_findings(Report(texts=ran), launch)
        found, ran = [_joined(it, static.findings) for it in found], static.texts
    unique = {(it.code, it.span): it for it in reversed(found)}  # Each rank sees the same.
    for it in sorted(unique.values(), key=lambda it: (it.severity is Severity.INFO, it.span)):
        report.findings += Policy(it.span.path, workspace, report.problems).applied([it])
    report.texts = ran | report.texts


def _is_wanted(finding: Finding, scene: Scene) -> bool:
    """A comment silences it on any line that it points at."""
    for span in finding.spans:
        site = scene.site({"path": str(span.path), "line": span.line, "span": None})
        if site and is_suppressed(site, finding.code):
            return False
    return True


def _joined(finding: Finding, static: list[Finding]) -> Finding:
    """Where the rule sees the same fault in the source, it knows the cause and the fix."""
    for twin in static:
        if twin.code == finding.code and _lines(twin) & _lines(finding):
            is_graver = twin.severity is not Severity.INFO
            return replace(
                finding if twin.span.line == finding.span.line else twin,
                severity=Severity.WARNING if is_graver else finding.severity,
                related=twin.related or finding.related,
                fixes=twin.fixes or finding.fixes,
            )
    return finding


def _lines(finding: Finding) -> set[tuple[Path, int]]:
    return {(it.path, it.line) for it in finding.spans}
