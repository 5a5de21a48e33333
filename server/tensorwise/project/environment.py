"""The Python environment that a program runs in, and what it holds. Nothing is started."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tensorwise.project import outside
from tensorwise.project.files import read_or_nothing

PROJECT_ENVIRONMENTS = (".venv", "venv")
SITE_PACKAGES = ("lib*/python*/*-packages", "Lib/site-packages")
_INTERPRETERS = ("bin/python", "Scripts/python.exe", "python.exe")
_RECORD = re.compile(r"([\w.-]+?)-(\d.*)\.(?:dist-info|egg-info|json)")


class Distribution(NamedTuple):
    name: str  # in lower case, with underscores
    version: str
    folder: Path  # that holds its record and, unless that is conda's, its packages


class Environment:
    def __init__(self, python: Path, folders: Sequence[Path], is_chosen: bool) -> None:
        self.python = python
        self.folders = folders  # where it keeps packages, and records of them
        self.is_chosen = is_chosen  # by the user or the project; our own may be unrelated

    @property
    @outside.remembered
    def distributions(self) -> list[Distribution]:
        return [it for folder in self.folders for it in _recorded_in(folder, *_records(folder))]

    def distribution(self, name: str) -> Distribution | None:
        """By the name that pip installs it under, such as `transformers` or `hydra-core`."""
        name = _normalised(name)
        return next((it for it in self.distributions if it.name == name), None)

    def package(self, name: str) -> Path | None:
        """The `__init__.py` of a top-level package, by the name that imports it."""
        files = (folder / name / "__init__.py" for folder in self.folders)
        return next(filter(outside.isfile, files), None)

    @property
    def has_torch(self) -> bool:
        return any(it.name in ("torch", "pytorch", "torchvision") for it in self.distributions)


def environment_of(program: Path, python: Path | None) -> Environment:
    """That of `python`; else the activated one or the project's, by which has torch; else ours."""
    if python is not None:
        found = Environment(python, _folders(python.parent, python.parent.parent), True)
        # A system's Python has its packages in places that only it knows.
        if python == Path(sys.executable) and not found.has_torch:
            return Environment(python, [*found.folders, *_our_own().folders], True)
        return found
    local = (folder / name for folder in up_to_repository(program) for name in PROJECT_ENVIRONMENTS)
    prefixes = filter(outside.isdir, (*_activated(), *local))
    chosen = [Environment(python_in(it), _folders(it), True) for it in prefixes]
    return next((it for it in chosen if it.has_torch), chosen[0]) if chosen else _our_own()


def active_python() -> Path:
    """That of the activated environment, else our own."""
    return next(filter(Path.exists, map(python_in, _activated())), Path(sys.executable))


def recorded(name: str, folder: Path) -> Distribution | None:
    """What an entry of a folder of packages is the record of."""
    found = _RECORD.fullmatch(name)
    return Distribution(_normalised(found[1]), found[2], folder) if found else None


def up_to_repository(path: Path) -> Iterator[Path]:
    for folder in path.parents:
        yield folder
        if outside.exists(folder / ".git"):
            return


def _our_own() -> Environment:
    return Environment(Path(sys.executable), [Path(it) for it in sys.path if it], False)


def _activated() -> list[Path]:
    return [Path(it) for it in map(outside.getenv, ("VIRTUAL_ENV", "CONDA_PREFIX")) if it]


def is_environment(folder: Path) -> bool:
    return any(outside.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def python_in(prefix: Path) -> Path:
    places = [prefix / name for name in _INTERPRETERS]
    return next(filter(outside.exists, places), places[0])


def _folders(*prefixes: Path) -> list[Path]:
    """conda's records come last, as pip may have replaced what it still lists."""
    found: list[Path] = []
    for place in (it for prefix in prefixes for it in (prefix, *_inherited(prefix))):
        found += (place / it for pattern in SITE_PACKAGES for it in outside.glob(place, pattern))
        found += filter(outside.isdir, [place / "conda-meta"])
    return found


def _inherited(prefix: Path) -> Iterator[Path]:
    text = read_or_nothing(prefix / "pyvenv.cfg").decode(errors="replace")
    home = re.search(r"^home\s*=\s*(.*\S)", text, re.MULTILINE)
    if home and re.search(r"include-system-site-packages\s*=\s*true", text, re.IGNORECASE):
        yield from (Path(home[1]), Path(home[1]).parent)


def _records(folder: Path) -> list[str]:
    return outside.Folder(folder).matching("*-*-info *-*.json")


@lru_cache(maxsize=32)
def _recorded_in(folder: Path, *names: str) -> list[Distribution]:
    return list(filter(None, (recorded(name, folder) for name in names)))


def _normalised(name: str) -> str:
    return re.sub(r"[-.]", "_", name.lower())
