"""Weighs the environment against the declarations."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tensorwise.project.environment import up_to_repository
from tensorwise.project.files import notebook_in, read_bytes
from tensorwise.project.versions import declarations
from tensorwise.project.versions.environment import installed_releases
from tensorwise.project.versions.releases import EVERY_RELEASE, RELEASES, Release, Releases
from tensorwise.project.versions.requirements import Requirement
from tensorwise.syntax.cells import is_notebook

if TYPE_CHECKING:
    from tensorwise.project.workspace import Workspace
    from tensorwise.syntax.parsed import ParsedFile

OLDEST_ASSUMED = (2, 0)  # where nothing sets a lower bound


@dataclass(frozen=True)
class Versions:
    running: Releases  # the program is run on one of these
    supported: Releases  # and has to work on all of these

    def all_have(self, added: Release) -> bool:
        return min(self.supported) >= added


class Target:
    """What one program is written for. It reads on first use, and lasts for one analysis."""

    def __init__(self, program: ParsedFile, workspace: Workspace) -> None:
        self._program = program
        self._workspace = workspace
        self.versions = cache(self._weighed)

    @cached_property
    def is_imported(self) -> bool:
        """Whether other files may reach the program's globals."""
        return bool(self._workspace.importers(self._program.path))

    def _weighed(self, package: str) -> Versions:
        environment = self._workspace.modules.environment(self._program.path)
        found, is_chosen = installed_releases(environment), environment.is_chosen
        installed = found.get(package) or next(iter(found.values()), frozenset())
        expected = self._declared(package, _narrowest)
        if not installed <= expected and not is_chosen:
            installed = frozenset()
        if installed and not self._requirements:
            return Versions(installed, installed)
        agrees = installed and installed <= expected
        running = installed if agrees else installed | _floored(expected)
        return Versions(running, running | _floored(self._declared(package, _widest)))

    def _declared(self, package: str, combine: Callable[[list[Releases]], Releases]) -> Releases:
        """A requirement on either package bounds the other too."""
        bounded = list(filter(declarations.is_bounded, self._requirements))
        own = combine([it.releases for it in bounded if it.package == package])
        other = combine([it.releases for it in bounded if it.package != package])
        return own & other or own

    @cached_property
    def _requirements(self) -> list[Requirement]:
        """The nearest that bound the version."""
        found = declarations.in_script(_as_written(self._program))
        for folder in up_to_repository(self._program.path):
            if any(map(declarations.is_bounded, found)):
                break
            files = self._workspace.modules.once(declarations.declaring_files, folder)
            found += declarations.in_files(files, self._text)
        return found

    def _text(self, path: Path) -> str:
        try:
            return self._workspace.text(path)
        except ValueError:
            data = read_bytes(path)  # pip also reads what PowerShell's `pip freeze >` writes
            is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            return data.decode("utf-16" if is_wide else "utf-8", errors="replace")


def _as_written(program: ParsedFile) -> str:
    """A notebook's program has lost its magics, so they are read as last saved."""
    if not is_notebook(program.path):
        return program.text
    try:
        return notebook_in(read_bytes(program.path)).as_written
    except ValueError:
        return ""


def _narrowest(declared: list[Releases]) -> Releases:
    """Requirements that exclude each other are alternatives, as for two platforms."""
    narrow = (it for it in declared if not any(other < it for other in declared))
    return EVERY_RELEASE.intersection(*declared) or frozenset().union(*narrow)


def _widest(declared: list[Releases]) -> Releases:
    """A library must work wherever its range allows, whatever its own lock file says."""
    with_floor = [releases for releases in declared if RELEASES[0] not in releases]
    return frozenset().union(*with_floor) or _narrowest(declared)


def _floored(releases: Releases) -> Releases:
    if RELEASES[0] not in releases:
        return releases
    return frozenset(it for it in releases if it >= min(OLDEST_ASSUMED, max(releases)))
