"""Keeps back what is only true of a block because its next lines are yet to be written.

That is a new finding of a rule about an absence, a new finding among the callers of a function
that has no end yet, and the syntax notice of a statement that is still under way.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from tensorwise.base.changes import difference
from tensorwise.base.results import Finding, Problem, Report
from tensorwise.base.source import LINE_END, Source
from tensorwise.ruling.api import all_rules
from tensorwise.syntax.holes import is_code
from tensorwise.syntax.outline import Outline
from tensorwise.syntax.repair import BEYOND_REPAIR, BROKEN

_FIRST_KEYS = 4  # characters that an editor may send at once; more on a new line is a whole line
_MOST_LINES = 2  # that one key brings, as Enter between brackets does; more is a paste
_ONLY_A_NAME = re.compile(r"\s*[\w.]*\s*")

_Identity = tuple[Path, str, str]  # with the text of its line, whose number changes


@dataclass(frozen=True)
class _Caret:
    text: Outline
    line: int
    is_keying: bool = False  # the line is being typed key by key

    @property
    def holders(self) -> list[int]:
        return self.text.holders(self.line)


@dataclass
class _Draft:
    """Begins with a new line, and lasts for as long as the user writes on."""

    shown: set[_Identity]
    held: dict[_Identity, int] = field(default_factory=dict)  # the first line of each one's block
    unchecked: list[int] = field(default_factory=list)  # lines edited since the last report


class Drafts:
    def __init__(self) -> None:
        self.is_holding = False
        self._caret: _Caret | None = None
        self._draft: _Draft | None = None
        self._shown: set[_Identity] = set()

    def note(self, path: Path, before: str, after: str) -> None:
        if before == after:
            return
        last = self._caret
        self._caret, adds_a_line = _edit(before, Outline(path, after))
        if self._draft and last:
            is_elsewhere = not adds_a_line and last.holders[-1] != self._caret.holders[-1]
            if is_elsewhere or last.text.path != path:
                self._draft = None
        if adds_a_line and self._draft is None:
            self._draft = _Draft(set(self._shown))
        if self._draft:
            self._draft.unchecked.append(self._caret.line)

    def move(self, path: Path, line: int) -> None:
        if self._caret is None or self._caret.text.path != path:
            self.stop()
        elif self._caret.line != line:
            self._caret = _Caret(self._caret.text, line)

    def stop(self) -> None:
        self._caret = self._draft = None

    def to_show(self, report: Report) -> Report:
        sources = {path: Source(path, text) for path, text in report.texts.items()}

        def identity(finding: Finding) -> _Identity:
            path = finding.span.path
            return path, finding.code, sources[path].line(finding.span.line).strip()

        findings, problems = report.findings, report.problems
        if caret := self._caret:
            notices = [it for it in problems if _is_syntax_notice(it, caret.text.path)]
            holes = {notice.line for notice in notices if notice.line}
            unfinished = _unfinished(caret, holes)
            problems = [it for it in problems if it not in notices or it.line not in unfinished]
            if draft := self._draft:
                here = _blocks_at(caret, holes)
                findings = [
                    it for it in findings if not _waits(it, identity(it), draft, caret, here)
                ]
                if not report.provisional:
                    draft.unchecked.clear()
        self._shown = set(map(identity, findings))
        self.is_holding = findings != report.findings or problems != report.problems
        return replace(report, findings=findings, problems=problems)


def _edit(before: str, after: Outline) -> tuple[_Caret, bool]:
    """Where the edit left the caret, and whether it began a line."""
    old, new = LINE_END.split(before), LINE_END.split(after.text)
    removed, added = difference(old, new)
    start, old, new = added.start, old[removed], new[added]
    more_code = sum(map(is_code, new)) - sum(map(is_code, old))
    grows = more_code > 0 or len(new) > len(old)
    adds_a_line = grows and more_code <= _MOST_LINES and _only_inserts(old, new)
    if more_code > 0:
        last = max(index for index, line in enumerate(new) if is_code(line))
        is_keying = len(new[last].strip()) <= _FIRST_KEYS
        return _Caret(after, start + last + 1, is_keying), adds_a_line
    return _Caret(after, max(start + len(new), 1), len(old) == len(new) == 1), adds_a_line


def _only_inserts(old: list[str], new: list[str]) -> bool:
    remaining = iter("".join(new))
    return all(character in remaining for line in old for character in line.strip())


def _is_syntax_notice(problem: Problem, path: Path) -> bool:
    return problem.path == path and problem.message in (BROKEN, BEYOND_REPAIR)


def _unfinished(caret: _Caret, holes: set[int]) -> set[int]:
    """Repair may blame any line of a statement that is under way."""
    if not holes:
        return set()
    blocks = _blocks_at(caret, holes)
    starts = [line for line in blocks if line in holes and caret.text.goes_on(line)]
    if caret.is_keying:
        starts.append(caret.line)
    if caret.text.swallows_what_follows(blocks[0]):
        return {line for line in holes if line >= min([*starts, blocks[0]])}
    return {line for line in holes if starts and min(starts) <= line <= caret.line}


def _blocks_at(caret: _Caret, holes: set[int]) -> list[int]:
    """Those that the user is in. The first keys of a line do not yet say that a block is over."""
    is_begun = caret.line in holes or _ONLY_A_NAME.fullmatch(caret.text.line(caret.line))
    above = caret.text.holders(caret.line - 1) if caret.is_keying and is_begun else []
    return caret.holders + above


def _waits(
    finding: Finding, identity: _Identity, draft: _Draft, caret: _Caret, here: list[int]
) -> bool:
    if identity in draft.shown:
        return False
    if identity not in draft.held:
        # A fast typist has moved on from the line that brought the finding about.
        cause = next((it for it in draft.unchecked if it >= finding.span.line), caret.line)
        if (block := _block_that_may_cure(finding, caret.text, cause)) is None:
            return False
        draft.held[identity] = block
    if draft.held[identity] in here:
        return True
    draft.shown.add(identity)
    return False


def _block_that_may_cure(finding: Finding, text: Outline, cause: int) -> int | None:
    around_cause = text.holders(cause)
    around_finding = text.holders(finding.span.line) if finding.span.path == text.path else []
    definitions = list(filter(text.is_definition, around_cause[:-1]))
    is_in_a_caller = bool(definitions) and definitions[-1] not in around_finding[:-1]
    if not all_rules()[finding.code].absence:
        return definitions[0] if is_in_a_caller and text.ends(definitions[0], cause) else None
    if is_in_a_caller:
        return definitions[-1]
    blocks = [it for it in around_cause[:-1] if text.is_loop(it) or it in definitions]
    shared = [it for it in blocks if it in around_finding]
    return [*shared, *blocks, around_cause[-1]][0]
