"""What the debugger or a run found, laid over the static report and carried across edits."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from tensorwise.base.results import Finding, Report, Severity
from tensorwise.base.source import Source, Span


class Overlays:
    def __init__(self, current_text: Callable[[Path], str | None]) -> None:
        self._current_text = current_text
        self.reports: dict[str, Report] = {}

    def set(self, name: str, report: Report | None) -> None:
        self.reports.pop(name, None)
        if report is not None:
            self.reports[name] = replace(report, findings=list(map(_unsafe, report.findings)))

    def over(self, static: Report) -> Report:
        """A live finding or hint replaces the static one in its place."""
        shown = static
        for name, report in self.reports.items():
            texts = {it: static.texts.get(it) or self._current_text(it) for it in report.texts}
            live = self.reports[name] = carried(report, texts)
            hinted = {hint.span for hint in live.hints}
            kept = [it for it in shown.findings if not any(_same(it, by) for by in live.findings)]
            shown = replace(
                shown,
                findings=sorted(kept + live.findings, key=lambda finding: finding.span),
                hints=[hint for hint in shown.hints if hint.span not in hinted] + live.hints,
                texts=live.texts | shown.texts,
            )
        return shown


def _unsafe(finding: Finding) -> Finding:
    """A live finding comes from a part of the program, and a safe fix needs the whole."""
    return replace(finding, fixes=tuple(replace(fix, safe=False) for fix in finding.fixes))


def _same(first: Finding, second: Finding) -> bool:
    both_raise = first.severity is second.severity is Severity.ERROR
    if first.span == second.span:
        return first.code == second.code or both_raise
    # A fault is foreseen at its cause, and happens further on.
    cures = [(it.code, it.fixes[0].edits) for it in (first, second) if it.fixes]
    return second.happened and len(cures) == 2 and cures[0] == cures[1]


def carried(report: Report, texts: dict[Path, str | None]) -> Report:
    """The report for newer texts. A finding goes once a line that it points at is edited."""
    if texts == report.texts:
        return report
    lines = {path: _kept_lines(path, old, texts[path]) for path, old in report.texts.items()}

    def moved(span: Span) -> Span:
        kept = lines[span.path]
        shift = kept[span.line] - span.line
        if any(kept[line] != line + shift for line in range(span.line, span.end_line + 1)):
            raise KeyError(span)
        return span._replace(line=span.line + shift, end_line=span.end_line + shift)

    findings = []
    for finding in report.findings:
        with suppress(KeyError):
            findings.append(with_spans(finding, moved))
    known = {path: text for path, text in texts.items() if text is not None}
    return Report(findings=findings, texts=known if findings else {})


def with_spans(finding: Finding, moved: Callable[[Span], Span]) -> Finding:
    related = tuple(replace(it, span=moved(it.span)) for it in finding.related)
    fixes = tuple(
        replace(fix, edits=tuple(replace(it, span=moved(it.span)) for it in fix.edits))
        for fix in finding.fixes
    )
    return replace(finding, span=moved(finding.span), related=related, fixes=fixes)


def _kept_lines(path: Path, old: str, new: str | None) -> dict[int, int]:
    """The new number of each line that is unchanged."""
    before, after = (Source(path, text or "").lines for text in (old, new))
    blocks = SequenceMatcher(None, before, after).get_matching_blocks()
    return {a + step + 1: b + step + 1 for a, b, size in blocks for step in range(size)}
