"""Reads the traceback with which a program's output ends, for a run that nothing watched."""

from __future__ import annotations

import ast
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tensorwise.base.results import Finding, Report, Severity
from tensorwise.live.crash import readings
from tensorwise.live.places import header_of
from tensorwise.live.probe.frames import INSTALLED, is_users
from tensorwise.live.running.crash import UNEXPLAINED
from tensorwise.live.snapshot import Record
from tensorwise.project.environment import is_environment, python_in
from tensorwise.syntax.encoding import decode
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.resolving import holds_line, position
from tensorwise.syntax.walking import walk

_HEADER = "Traceback (most recent call last):"
_WORKERS_HEADER = f"Original {_HEADER}"
_RANK = re.compile(r"^\[rank\d+\]: ")
_FRAME = re.compile(r'  File "(.+)", line (\d+)(?:, in .+)?')
_ERROR = re.compile(r"([\w.]+)(?:: (.*))?")


class Frame(NamedTuple):
    file: Path
    line: int

    @property
    def is_torchs(self) -> bool:
        return any(it.name == "torch" and it.parent.name in INSTALLED for it in self.file.parents)


@dataclass
class Printed:
    frames: list[Frame]  # outermost first, and on into a DataLoader's worker
    error: Record

    @property
    def own(self) -> list[Frame]:
        return [it for it in self.frames if is_users(str(it.file)) and os.path.isfile(it.file)]

    @property
    def python(self) -> str | None:
        """Of the environment that holds torch. A terminal need not have the editor's."""
        folders = (folder for it in self.frames if it.is_torchs for folder in it.file.parents)
        home = next(filter(is_environment, folders), None)
        return str(python) if home and os.path.exists(python := python_in(home)) else None

    def report(self, began: float) -> Report | None:
        """None unless torch raised, below a line of the user's that is still as it ran."""
        files = {it.file: _parsed(it.file, began) for it in self.own}
        frame = next(reversed(self.own), None)
        if not frame or not (file := files[frame.file]):
            return None
        around = (it for it in walk(file.tree) if isinstance(it, ast.stmt))
        statement = max(
            (it for it in around if holds_line(it, frame.line)), key=position, default=None
        )
        if statement is None or isinstance(statement, (ast.Raise, ast.Assert)):
            return None
        if not self._is_torchs([it for it in files.values() if it]):
            return None
        message = f"Failed: {readings.gist(self.error)}"
        span = file.span(header_of(statement))
        finding = Finding(UNEXPLAINED, Severity.ERROR, span, message, happened=True)
        return Report([finding], texts={file.path: file.text})

    def _is_torchs(self, files: list[ParsedFile]) -> bool:
        """Its kernels leave no frame, so then only the wording tells. NumPy's is often alike."""
        (kind,), reading = self.error["types"], readings.read(self.error, [])
        if self.frames[-1].is_torchs:
            return reading is not None or readings.may_be_torchs(self.error)
        if not (reading and reading.is_torchs) or kind in ("ValueError", "AssertionError"):
            return False
        return any(it.uses_torch for it in files) or any(it.is_torchs for it in self.frames)


def last_traceback(output: str, cwd: Path) -> Printed | None:
    frames: list[Frame] = []
    error: Record | None = None
    for written in output.split("\n"):
        # A progress bar leaves no line end.
        line = _RANK.sub("", written.rstrip("\r").rpartition("\r")[2])
        if line.endswith(_HEADER):
            frames, error = frames if line == _WORKERS_HEADER else [], None
        elif error is None and (found := _FRAME.fullmatch(line)):
            frames.append(Frame(Path(os.path.normpath(cwd / found[1])), int(found[2])))
        elif error is None and frames and (found := _ERROR.fullmatch(line)):
            error = {"types": [found[1].rpartition(".")[2]], "message": found[2] or ""}
    return Printed(frames, error) if error else None


def _parsed(path: Path, began: float) -> ParsedFile | None:
    try:
        is_as_it_ran = path.stat().st_mtime <= began
        return ParsedFile(path, decode(path.read_bytes())[0]) if is_as_it_ran else None
    except (OSError, ValueError):
        return None
