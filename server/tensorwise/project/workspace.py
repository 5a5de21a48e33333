"""The files that analysis may read: unsaved buffers first, then the disk."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tensorwise.project import outside
from tensorwise.project.configuration import Configuration
from tensorwise.project.files import program_text, read_bytes, version_on_disk
from tensorwise.project.importers import ImporterIndex
from tensorwise.project.inputs import Inputs
from tensorwise.project.modules import ModuleFinder
from tensorwise.syntax.parsed import ParsedFile

MAX_CACHED_CHARACTERS = 1_500_000  # a tree takes about 40 bytes per character


class Workspace:
    """Not thread-safe. All paths are absolute."""

    def __init__(
        self,
        roots: Sequence[Path] = (),
        python: Path | None = None,
        cache_characters: int = MAX_CACHED_CHARACTERS,
        trusted: bool = True,
        is_still: bool = False,  # no file comes or goes while it is used, as during one command
    ) -> None:
        self._cache_characters = cache_characters
        self.roots = list(roots)
        self.python = python
        self.trusted = trusted
        self.inputs = Inputs(lambda path: self._buffers.get(path), None if trusted else self.roots)
        self.modules = ModuleFinder(self.roots, python, is_still)
        self.configuration = Configuration(self.text)
        self.importer_index = ImporterIndex(self)
        self._buffers: dict[Path, str] = {}
        self._cache: OrderedDict[Path, tuple[object, Callable[[], ParsedFile], int]] = OrderedDict()
        self._cached_characters = 0
        self.ever_loaded: set[Path] = set()  # from the disk, for any purpose
        self.read: dict[Path, ParsedFile] = {}  # since `begin`; one analysis sees one version

    def set_buffer(self, path: Path, text: str) -> None:
        self._buffers[path] = text

    @contextmanager
    def pretending(self, texts: Mapping[Path, str]) -> Iterator[None]:
        """Meanwhile these files have these texts."""
        held = self._buffers
        self._buffers = {**held, **texts}
        try:
            yield
        finally:
            self._buffers = held

    def begin(self) -> None:
        """Starts an analysis."""
        self.read = {}
        self.inputs.consulted = set()
        self.modules.refresh()

    def importers(self, path: Path) -> list[Path]:
        """The few files whose runs give `path` its real call sites."""
        return outside.summarised("importers", self.importer_index.of, path)

    def version(self, path: Path) -> object:
        """Equal for as long as the text is the same."""
        return self._buffers[path] if path in self._buffers else version_on_disk(path)

    def text(self, path: Path) -> str:
        """Of a notebook, its program. Raises ValueError with the reason if it cannot be read."""
        if path in self._buffers:
            return self._buffers[path]
        self.ever_loaded.add(path)
        return program_text(path, read_bytes(path))

    def parsed(self, path: Path) -> ParsedFile:
        """A file that cannot be read or parsed has an empty tree and a `failure`."""
        if path not in self.read:
            self.read[path] = self.current(path)
        return self.read[path]

    def current(self, path: Path) -> ParsedFile:
        """As it is now, whatever the last analysis read."""
        version = self.version(path)
        if path in self._cache:
            if self._cache[path][0] == version:
                self._cache.move_to_end(path)
                return self._cache[path][1]()
            self._cached_characters -= self._cache.pop(path)[2]
        try:
            recall = outside.remember(lambda: ParsedFile(path, self.text(path)))
        except ValueError as error:
            file = ParsedFile(path, "")
            file.failure = str(error)
            return file
        file = recall()
        self._cache[path] = version, recall, len(file.text)
        self._cached_characters += len(file.text)
        while self._cached_characters > self._cache_characters and len(self._cache) > 1:
            self._cached_characters -= self._cache.popitem(last=False)[1][2]
        return file
