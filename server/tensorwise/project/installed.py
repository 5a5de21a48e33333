"""Finds the user's own packages that are installed in editable mode. The only user of jedi."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from tensorwise.project import outside
from tensorwise.project.environment import Environment
from tensorwise.project.files import read_or_nothing


class _Project(NamedTuple):
    folder: Path
    names: set[str]  # what it may provide: those that it lists, and the packages in its folders


class EditableInstalls:
    def __init__(self, environment: Environment) -> None:
        self._interpreter = environment.python
        self._folders = environment.folders
        self._located: dict[str, Callable[[], Path | None]] = {}

    def locate(self, package: str, workspace: Iterable[Path]) -> Path | None:
        """The file of a top-level module or package. Libraries that are not editable are None."""
        if package not in self._located:
            self._located[package] = outside.remember(self._search, package, workspace)
        return self._located[package]()

    def _search(self, package: str, workspace: Iterable[Path]) -> Path | None:
        projects = [project.folder for project in self._projects if package in project.names]
        if not projects:
            return None
        found = _first_in(self._path_entries, package)
        # An import hook provides it, which only the environment's own Python can ask.
        if found is None and not self._starting_would_run(workspace):
            found = self._ask_jedi(package)
        return found or _first_in((it / sub for it in projects for sub in ("", "src")), package)

    def _installed(self, pattern: str) -> Iterator[Path]:
        return (folder / it for folder in self._folders for it in outside.glob(folder, pattern))

    @property
    @outside.remembered
    def _projects(self) -> list[_Project]:
        return list(filter(None, map(_project, self._installed("*.dist-info/direct_url.json"))))

    @property
    @outside.remembered
    def _path_entries(self) -> list[Path]:
        return [folder for file in self._installed("*.pth") for folder in _folders_in(file)]

    def _starting_would_run(self, workspace: Iterable[Path]) -> bool:
        """As Python starts, it runs its `.pth` files and any `sitecustomize.py` on its path."""
        projects = (project.folder for project in self._projects)
        sources = _real([self._interpreter.parent, *self._path_entries, *projects])
        pairs = ((folder, source) for folder in _real(workspace) for source in sources)
        return any(a.is_relative_to(b) or b.is_relative_to(a) for a, b in pairs)

    def _ask_jedi(self, package: str) -> Path | None:
        import jedi

        outside.spoil()  # a hook may answer by anything
        jedi.settings.auto_import_modules = []  # or it would import the user's code
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        variables["PYTHONNOUSERSITE"] = "1"
        python = str(self._interpreter)
        try:
            environment = jedi.create_environment(python, safe=False, env_vars=variables)
            # Without the "smart" path, the working directory cannot shadow anything.
            project = jedi.Project(self._interpreter.parent, smart_sys_path=False)
            script = jedi.Script(f"import {package}", environment=environment, project=project)
            found = [name.module_path for name in script.goto(1, 7, follow_imports=True)]
        except (jedi.InvalidPythonEnvironment, jedi.InternalError, OSError):
            return None
        sources = (Path(path) for path in found if path and str(path).endswith(".py"))
        return next((path for path in sources if "site-packages" not in path.parts), None)


def _real(paths: Iterable[Path]) -> list[Path]:
    return [Path(outside.realpath(path)) for path in paths]


def _first_in(folders: Iterable[Path], package: str) -> Path | None:
    files = (it / name for it in folders for name in (f"{package}/__init__.py", f"{package}.py"))
    return next(filter(outside.isfile, files), None)


def _folders_in(path_file: Path) -> list[Path]:
    """Its other lines are comments, or code."""
    lines = read_or_nothing(path_file).decode("utf-8-sig", "replace").splitlines()
    named = (os.path.abspath(path_file.parent / line.rstrip()) for line in lines if line.strip())
    return [Path(folder) for folder in named if outside.isdir(folder)]


def _project(record: Path) -> _Project | None:
    try:
        origin = json.loads(outside.read(record))
        if not origin["dir_info"]["editable"]:
            return None
        location = unquote(urlparse(origin["url"]).path)
        folder = Path(location.lstrip("/") if os.name == "nt" else location)
        listed = record.with_name("top_level.txt")
        names = set(read_or_nothing(listed).decode().split())
        packages = (
            *outside.glob(folder, "*/__init__.py"),
            *outside.glob(folder, "*/*/__init__.py"),
        )
        return _Project(folder, names | {Path(path).parent.name for path in packages})
    except (OSError, ValueError, LookupError, TypeError):
        return None
