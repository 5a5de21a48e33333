"""The files that the command line names, or standard input in place of one."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tensorwise.base.results import Finding, Fix, Problem
from tensorwise.cli.arguments import STDIN
from tensorwise.cli.fences import Fences
from tensorwise.cli.flags import options_of
from tensorwise.cli.interpreter import named_interpreter
from tensorwise.cli.status import Failure
from tensorwise.project import outside
from tensorwise.project.configuration import Overrides
from tensorwise.project.discovery import python_files
from tensorwise.project.files import notebook_in, program_text, read_bytes
from tensorwise.project.settings import CONFIG_NAME, Settings
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import all_rules
from tensorwise.syntax.cells import SUFFIX, is_notebook

if TYPE_CHECKING:
    from tensorwise.cli.cache.entries import Entries
    from tensorwise.syntax.notebooks import Notebook


class Inputs:
    def __init__(self, arguments: Namespace) -> None:
        options = options_of(arguments)
        self.cache: Entries | None = arguments.cache
        self.piped: dict[Path, bytes] = {}
        if arguments.paths == [STDIN]:
            self.named = [_absolute(arguments.stdin_filename or STDIN)]
            if outside.isdir(self.named[0]):
                raise Failure("--stdin-filename must name a file, not a folder")
            self.piped[self.named[0]] = sys.stdin.buffer.read()
            self.cache = None
            outside.spoil()
        else:
            self.named = _existing(arguments.paths)

        spared = frozenset(() if arguments.force_exclude else self.named)
        self.overrides = Overrides(elsewhere=options, named=spared)
        self.roots = list(dict.fromkeys([*filter(outside.isdir, self.named), Path.cwd()]))
        self.python = named_interpreter(arguments.python)
        self.problems: list[Problem] = []
        self.is_all_listed = True
        self._configuration = Workspace().configuration
        self._configuration.overrides = self.overrides
        self.notebook = cache(self._notebook)

        paths = [it for it in self.named if it in spared or not self._is_excluded(it)]
        suffixes = (".py", SUFFIX)
        found = python_files(paths, self._note_unlisted, suffixes, self._settings_in)
        self.files = list(dict.fromkeys(found))
        self.fences = Fences(paths, self.files, self._configuration)

    def _settings_in(self, folder: Path) -> Settings:
        return self._configuration.settings(folder / CONFIG_NAME, all_rules(), self.problems)

    def _is_excluded(self, path: Path) -> bool:
        return self._settings_in(path.parent).excludes(path, outside.isdir(path))

    def _note_unlisted(self, error: OSError) -> None:
        self.is_all_listed = False
        self.problems.append(Problem(Path(error.filename), f"cannot be listed: {error.strerror}"))

    def data(self, path: Path) -> bytes:
        """Raises ValueError with the reason if the file cannot be read."""
        return self.piped[path] if path in self.piped else read_bytes(path)

    def text(self, path: Path) -> str:
        return program_text(path, self.data(path))

    def can_fix(self, finding: Finding) -> bool:
        return bool(finding.fixes) and not self.fenced_off(finding.fixes[0])

    def fenced_off(self, fix: Fix) -> dict[Path, str]:
        """The files of a fix that must be left alone, each with the reason."""
        if self.piped:
            return dict.fromkeys(fix.paths - self.piped.keys(), "only standard input is fixed")
        return {path: reason for path in fix.paths if (reason := self.fences.why_closed(path))}

    def _notebook(self, path: Path, source: str) -> Notebook | None:
        """The notebook at `path` as it is with the program `source`, which may have been fixed."""
        if not is_notebook(path):
            return None
        try:
            found = notebook_in(self.data(path))
            return found if found.source == source else found.parse(found.with_source(source))
        except ValueError:
            return None


def _existing(names: list[str]) -> list[Path]:
    """A Windows shell leaves `*.py` for the program to expand."""
    found = {name: [name] if outside.lexists(name) else outside.glob("", name) for name in names}
    if missing := [name for name in found if not found[name]]:
        raise Failure(f"no such file or folder: {', '.join(missing)}")
    return [_absolute(path) for paths in found.values() for path in paths]


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(name))
