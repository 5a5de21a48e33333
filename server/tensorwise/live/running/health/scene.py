"""What the wording of a sighting may consult: the sources that ran, and how the run ended."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorwise.base.results import Finding, Fix, Related, Report, Severity
from tensorwise.live.places import operation_at
from tensorwise.live.running.launch import Launch
from tensorwise.live.snapshot import LiveFrame
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.parsed import ParsedFile, Site

Sighting = dict[str, Any]


@dataclass
class Scene:
    launch: Launch
    workspace: Workspace
    texts: dict[str, str]
    sightings: list[Sighting]
    report: Report  # with the crash, if there was one

    def of(self, *kinds: str) -> list[Sighting]:
        return [it for it in self.sightings if it["kind"] in kinds]

    @property
    def is_whole(self) -> bool:
        """The program ran to its end, so what has not happened never will."""
        return not self.launch.status and not self.launch.was_stopped

    def file(self, name: str) -> ParsedFile | None:
        file = self.workspace.parsed(Path(name)) if name in self.texts else None
        return None if file is None or file.failure else file

    def site(self, place: dict[str, Any] | None) -> Site | None:
        if place is None:
            return None
        frame = LiveFrame(place["path"], "", 0, place["line"], place["span"], 0, False, False, None)
        return operation_at(self.file(frame.file), frame)


Wording = Callable[[Sighting, Scene], Iterator[Finding]]
WORDINGS: dict[str, Wording] = {}


def words(kind: str) -> Callable[[Wording], Wording]:
    return lambda wording: WORDINGS.setdefault(kind, wording)


def finding(
    code: str,
    site: Site | None,
    message: str,
    *notes: tuple[Site | None, str],
    is_sure: bool = True,
    fixes: Iterable[Fix] = (),
) -> Iterator[Finding]:
    """Nothing, if no line of the user's has a part in it."""
    if site is not None:
        related = [Related(at.span, text) for at, text in notes if at and at.node is not site.node]
        severity = Severity.WARNING if is_sure else Severity.INFO
        offered = tuple(fix for fix in fixes if fix.edits)
        yield Finding(code, severity, site.span, message, tuple(dict.fromkeys(related)), offered)
