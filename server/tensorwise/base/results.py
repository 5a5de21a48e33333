"""What analysis hands to the editor and the terminal: plain, picklable data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.base.source import Span


class Severity(str, Enum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True)
class Edit:
    span: Span
    text: str


@dataclass(frozen=True)
class Fix:
    """Edits that belong together.

    Safe means that working code computes the same afterwards, and that failing code has one
    sensible cure, which cannot turn it silently wrong. A rule claims it; verification may deny it.
    """

    title: str
    edits: tuple[Edit, ...]
    safe: bool = False

    @property
    def paths(self) -> set[Path]:
        return {edit.span.path for edit in self.edits}

    def seen_from(self, path: Path) -> Fix:
        """With the other files that it edits in its title."""
        names = sorted(it.name for it in self.paths - {path} if it.name not in self.title)
        where = f" ({'also ' * (path in self.paths)}in {', '.join(names)})"
        return replace(self, title=self.title + where) if names else self


@dataclass(frozen=True)
class Related:
    span: Span
    message: str


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    span: Span
    message: str
    related: tuple[Related, ...] = ()
    fixes: tuple[Fix, ...] = ()
    happened: bool = False  # the debugger saw it, so no comment or setting silences it
    assumptions: Assumptions = NO_ASSUMPTIONS  # the message names them

    def __post_init__(self) -> None:
        fixes = tuple(fix.seen_from(self.span.path) for fix in self.fixes)
        object.__setattr__(self, "fixes", fixes)

    @property
    def spans(self) -> list[Span]:
        """All that it points at, its own first."""
        return [self.span, *(note.span for note in self.related)]


@dataclass(frozen=True)
class Hint:
    """One tensor that a name is bound to. A name has several where calls or worlds differ."""

    span: Span
    name: str
    shape: tuple[int | str, ...] | None
    dtype: str | None
    device: str | None
    text: str  # the one spelling: `float32[batch, 10] cuda:0 grad`
    unchanged: bool = False  # the name already held a tensor with this spelling
    seeded: bool = False  # inferred with no call site; a real call's hints replace it
    brief: str = ""  # in the user's names, with only what is news; empty if that is nothing
    lines_below: int = 0  # to the end of its statement
    is_sole: bool = True  # its statement assigns nothing else

    @property
    def last_line(self) -> int:
        return self.span.line + self.lines_below


class Loss(NamedTuple):
    path: Path
    line: int
    why: str


class Sight(NamedTuple):
    """What was seen of the shape of a tensor that a name is assigned."""

    is_known: bool
    seeded: bool
    loss: Loss | None


@dataclass(frozen=True)
class Problem:
    """Why the analysis of a file is incomplete, or not what the user asked for."""

    path: Path
    message: str
    line: int | None = None
    traceback: str | None = None  # set when Tensorwise itself crashed
    in_settings: bool = False  # a mistake in pyproject.toml or in a suppression comment
    abandoned: bool = False  # the analysis never reached the file's end


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    sights: dict[Span, Sight] = field(default_factory=dict)
    models: set[Span] = field(default_factory=set)  # where each is made, and its class
    problems: list[Problem] = field(default_factory=list)
    # The text of every file that was read: spans and fixes hold for exactly this text.
    texts: dict[Path, str] = field(default_factory=dict)
    inputs: set[Path] = field(default_factory=set)  # the data files and folders that were sought
    readers: dict[Path, list[Path]] = field(default_factory=dict)  # the programs that ran a file
    # Only the first world has run; others rarely add a finding or soften one. It has no hints.
    provisional: bool = False


class Cancelled(BaseException):
    """The caller no longer wants the result. No crash guard may swallow it."""
