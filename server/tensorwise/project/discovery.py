"""Finds the user's own Python files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tensorwise.project import outside
from tensorwise.project.environment import is_environment
from tensorwise.project.gitignore import GitIgnore
from tensorwise.project.settings import Settings

_FOREIGN_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages", "__pycache__"})


def python_files(
    paths: Iterable[Path],
    on_error: Callable[[OSError], None] | None = None,
    suffixes: tuple[str, ...] = (".py",),
    settings_in: Callable[[Path], Settings] = lambda folder: Settings(),
) -> Iterator[Path]:
    """The files under each folder, lazily and in order. A path given by name is never skipped.

    Links to folders are not followed. `on_error` hears of each folder that cannot be listed.
    """
    for path in paths:
        if not outside.isdir(path):
            yield path
            continue
        pending = [(path, GitIgnore.above(Path(os.path.abspath(path))))]
        while pending:
            folder, git = pending.pop()
            try:
                entries = outside.entries(folder, " ".join(suffixes))
            except OSError as error:
                if on_error:
                    on_error(error)
                continue
            git, settings = git.entering(folder), settings_in(folder)
            subfolders = []
            for name, is_folder, is_link in entries:
                entry = folder / name
                if name.startswith(".") or _why_not(entry, is_folder, git, settings):
                    continue
                if is_folder and not is_link:
                    subfolders.append((entry, git))
                elif not is_folder and _may_be_source(entry):
                    yield entry
            pending += reversed(subfolders)


def why_skipped(file: Path, top: Path, settings_in: Callable[[Path], Settings]) -> str | None:
    """Why `python_files` would not come from the folder `top` to a file under it."""
    folder, git = top, GitIgnore.above(top)
    for name in file.relative_to(top).parts:
        git, entry = git.entering(folder), folder / name
        if reason := _why_not(entry, entry != file, git, settings_in(folder)):
            return reason
        if name.startswith("."):
            return "it is hidden"
        folder = entry
    return None


def _why_not(entry: Path, is_folder: bool, git: GitIgnore, settings: Settings) -> str | None:
    if is_folder and (entry.name in _FOREIGN_FOLDERS or is_environment(entry)):
        return "it is part of an environment"
    if settings.excludes(entry, is_folder):
        return "it is excluded"
    return "git ignores it" if git.ignores(entry, is_folder) else None


def _may_be_source(file: Path) -> bool:
    """Reading a pipe would wait for ever. A broken link stays, to be reported."""
    return outside.isfile(file) or not outside.exists(file)
