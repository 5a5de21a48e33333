"""What git ignores, read from its files, so that git need not be installed."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from tensorwise.project import outside
from tensorwise.project.files import read_or_nothing
from tensorwise.project.globs import Patterns, name_from


@dataclass(frozen=True)
class GitIgnore:
    """The patterns that hold in one folder, each with its own folder, the innermost first."""

    lists: tuple[tuple[Path, Patterns], ...] = ()

    @classmethod
    def above(cls, folder: Path) -> GitIgnore:
        """Up to the top of the repository, or outside one, to the working directory.

        A folder that they ignore was asked for all the same, so then they do not count.
        """
        tops = (it for it in (folder, *folder.parents) if is_repository(it))
        top = next(tops, None) or Path.cwd()
        found = cls()
        for parent in reversed(folder.parents):
            if parent.is_relative_to(top):
                if found.ignores(parent, is_folder=True):
                    return cls()
                found = found.entering(parent)
        return cls() if found.ignores(folder, is_folder=True) else found

    def entering(self, folder: Path) -> GitIgnore:
        lines = tuple(line for file in _ignore_files(folder) for line in _lines(file))
        outer = () if is_repository(folder) else self.lists
        return GitIgnore(((folder, Patterns(lines)), *outer) if lines else outer)

    def ignores(self, path: Path, is_folder: bool) -> bool:
        for folder, patterns in self.lists:
            ignored = patterns.verdict(name_from(folder, path), is_folder)
            if ignored is not None:
                return ignored
        return False


def is_repository(folder: Path) -> bool:
    return outside.exists(folder / ".git")


def unreadable_in(folder: Path) -> Path | None:
    """An ignore file of this folder whose patterns are lost."""
    for file in filter(outside.lexists, _ignore_files(folder)):
        try:
            outside.read(file)
        except OSError:
            return file
    return None


def _ignore_files(folder: Path) -> list[Path]:
    """The weakest first."""
    private = [folder / ".git" / "info" / "exclude"] if is_repository(folder) else []
    return [*private, folder / ".gitignore"]


def _lines(file: Path) -> tuple[str, ...]:
    text = read_or_nothing(file).decode("utf-8-sig", "surrogateescape")
    return tuple(line for line in re.split("[\r\n]", text) if line and not line.startswith("#"))
