"""The source of an installed library. It is parsed once for each process and version."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tensorwise.project import outside
from tensorwise.project.environment import Environment
from tensorwise.project.files import program_text, read_bytes, read_or_nothing, version_on_disk
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.top_level import makers

if TYPE_CHECKING:
    import ast

MAX_PARSED_CHARACTERS = 1_200_000  # for each library
MAX_LIBRARIES = 8
_NEEDS_TORCH = re.compile(r"^(Requires-Dist: *)?(py)?torch(vision)?(?![\w-])", re.MULTILINE)


class LibraryFile(ParsedFile):
    is_installed = True
    uses_torch = True

    def __init__(self, path: Path, text: str, module: str) -> None:
        super().__init__(path, text)
        self.module = module
        self.package = module.partition(".")[0]

    @cached_property
    def makers(self) -> dict[str, list[ast.stmt]]:
        return makers(self.tree)

    def absolute(self, dotted: str, level: int) -> str:
        """The module that a relative import in this file names."""
        parts = self.module.split(".") + [""] * (self.path.name == "__init__.py")
        return ".".join(filter(None, [*parts[:-level], dotted])) if level else dotted


class LibrarySource:
    """One top-level package. Modules go by their dotted names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.asked: outside.Log = {}  # by any program, so that memos of its texts need no care
        self.path, self.text = cache(self._path), cache(self._text)
        self._parsed: OrderedDict[str, LibraryFile] = OrderedDict()
        self.registries: dict[object, dict[str, str]] = {}  # where the library defines its models

    def _path(self, module: str) -> Path | None:
        """Its file, or the folder of a package that has no `__init__.py`."""
        place = self.folder.joinpath(*module.split(".")[1:])
        files = (place / "__init__.py", place.with_name(f"{place.name}.py"), place)
        with outside.watching(self.asked):
            # Where case is ignored, `models.ResNet` would be taken for `resnet.py`.
            names = outside.Folder(place.parent)
            exists = place.name in names or files[1].name in names
            return next(filter(outside.exists, files), None) if exists else None

    def _text(self, module: str) -> str:
        """Empty if it cannot be read."""
        if path := self.path(module):
            with suppress(ValueError), outside.watching(self.asked):
                return program_text(path, read_bytes(path))
        return ""

    def parsed(self, module: str) -> LibraryFile:
        if module not in self._parsed:
            path = self.path(module) or self.folder
            self._parsed[module] = LibraryFile(path, self.text(module), module)
            while sum(len(it.text) for it in self._parsed.values()) > MAX_PARSED_CHARACTERS:
                if len(self._parsed) == 1:
                    break
                self._parsed.popitem(last=False)
        self._parsed.move_to_end(module)
        return self._parsed[module]

    def modules_under(self, package: str) -> list[str]:
        """At any depth."""
        top = self.folder.joinpath(*package.split(".")[1:])
        with outside.watching(self.asked):
            files = sorted(Path(it).with_suffix("") for it in outside.glob(top, "**/*.py", True))
        return [".".join((package, *it.parts)).removesuffix(".__init__") for it in files]


def library_source(environment: Environment, package: str) -> LibrarySource | None:
    """None unless the package is installed, and is built on torch."""
    first = environment.package(package)
    if first is None:
        return None
    # Installing anything, this package included, changes the folder that holds it.
    version = version_on_disk(first), version_on_disk(first.parents[1])
    if not _is_on_torch(first.parent, version)():
        return None
    source = _opened(first.parent, version)
    outside.replay(source.asked.items())
    return source


@lru_cache(MAX_LIBRARIES)
def _opened(folder: Path, version: object) -> LibrarySource:
    return LibrarySource(folder)


@lru_cache(256)
def _is_on_torch(folder: Path, version: object) -> Callable[[], bool]:
    return outside.remember(_needs_torch, folder)


def _needs_torch(folder: Path) -> bool:
    """By the record of the distribution, which may have another name than its package."""
    records = [folder.parent / it for it in outside.glob(folder.parent, "*-*.*-info")]
    own = [it for it in records if it.name.lower().startswith(f"{folder.name.lower()}-")]
    own = own or [it for it in records if folder.name in _read(it / "top_level.txt").split()]
    own = own or [it for it in records if folder.name.lower() in it.name.lower()]
    texts = (_read(it / name) for it in own for name in ("METADATA", "requires.txt"))
    return any(map(_NEEDS_TORCH.search, texts))


def _read(path: Path) -> str:
    return read_or_nothing(path).decode(errors="replace")
