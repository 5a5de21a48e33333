"""Each finding with its source, its causes and its fixes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tensorwise.base.results import Finding, Report
from tensorwise.cli.excerpts import excerpt
from tensorwise.cli.formats.concise import STYLES, headline
from tensorwise.cli.places import Places
from tensorwise.cli.terminal import Style, printable, styled
from tensorwise.project.readers.documents import is_config


def write(report: Report, places: Places) -> None:
    for finding in report.findings:
        print(*_lines(finding, places), "", sep="\n")


def _lines(finding: Finding, places: Places) -> Iterator[str]:
    digits = max(len(str(places.span(span).end_line)) for span in finding.spans)
    first, *details = finding.message.split("\n") if finding.happened else [finding.message]
    yield headline(replace(finding, message=first), places)
    yield from excerpt(places, finding.span, "^", STYLES[finding.severity], digits)
    yield from (printable(f"  {line}") for line in details)
    for related, previous in zip(finding.related, finding.spans, strict=False):
        yield printable(f"  {places.span(related.span)}  {related.message}")
        if related.span != previous and not is_config(related.span.path):  # it may hold secrets
            yield from excerpt(places, related.span, "-", Style.BLUE, digits)
    for fix in finding.fixes:
        label = styled("fix:" if fix.safe else "fix (unsafe):", Style.GREEN)
        yield f"  {label} {printable(fix.title)}"
