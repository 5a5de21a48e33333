"""The shapes that a run has shown, kept in the cache, and whether each still holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, TypeAlias

from tensorwise.project import outside
from tensorwise.project.cache import Store, read_entry
from tensorwise.project.files import version_on_disk
from tensorwise.project.inputs import Inputs
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.slices import Place, Program, Slice
from tensorwise.syntax.statement_graph import Call, Graph, Statement, digest

# Under a script, its last recording. Under each other file of the program, the script's name.
RECORDINGS = Store("recordings", most_bytes=64_000_000)
FORMAT = 2
_MOST_HASHED = 1 << 20

Route: TypeAlias = tuple[Place, ...]  # the statements of the calls, and then the one that assigns
Entry: TypeAlias = dict[str, Any]  # see live/recording/settling.py


def graph_of(file: ParsedFile) -> Graph:
    return file.memo(Graph, file.tree)


def save(stored: dict[str, Any]) -> bool:
    script, *others = stored["files"]
    for file in others:
        if "files" not in (RECORDINGS.get(file) or ()):
            RECORDINGS.put(file, {"script": script})
    return RECORDINGS.put(script, {**stored, "format": FORMAT})


def forget(paths: Iterable[Path]) -> int:
    """Of the programs that have a file at or under these paths. Raises OSError."""
    roots = [Path(outside.realpath(it)) for it in paths]
    count = 0
    for entry in RECORDINGS.entries():
        stored = read_entry(entry) or {}
        files = [Path(it) for it in stored.get("files") or filter(None, [stored.get("script")])]
        if not files or any(file.is_relative_to(root) for file in files for root in roots):
            entry.unlink(missing_ok=True)
            count += "files" in stored
    return count


def state_of(path: Path, inputs: Inputs) -> str | None:
    """Differs once a file that a program reads, or the names in a folder, have changed."""
    with suppress(OSError, ValueError):
        if inputs.is_folder(path):
            return digest(inputs.listing(path))
        if (size := outside.getsize(path)) <= _MOST_HASHED:
            return inputs.read(path, _hash)
        return digest(size, outside.modified(path))
    return None


def stamp_of(file: str) -> list[int] | None:
    """Of a library's file, which lies outside what `Inputs` may read."""
    with suppress(OSError, ValueError):
        return [outside.getsize(file), outside.modified(Path(file))]
    return None


def _hash(file: IO[bytes]) -> str:
    return sha256(file.read(_MOST_HASHED + 1).replace(b"\r\n", b"\n")).hexdigest()[:16]


class Stored:
    def __init__(self, data: dict[str, Any]) -> None:
        self.files: list[str] = data["files"]
        self.time: float = data["time"]
        self.inputs: dict[str, str] = data["inputs"]
        self.libraries: dict[str, list[int]] = data["libraries"]
        self.rounds: int = data["rounds"]  # the most batches in which a statement was seen
        self.has_arguments: bool = data["arguments"]  # it may not have run with the defaults
        self.has_gpu: bool = data["gpu"]
        self.is_finished: bool = data["finished"]
        self.is_of_stop: bool = data["stop"]
        self.unnamed: list[Place] = list(map(tuple, data["unnamed"]))
        self.entries: dict[Route, Entry] = {tuple(map(tuple, at)): it for at, it in data["entries"]}
        rows = ([Statement(*row) for row in file] for file in data["statements"])
        self.program = Program(
            [[it._replace(calls=[Call(*c) for c in it.calls]) for it in file] for file in rows]
        )
        self.ending: dict[Place, list[Route]] = {}
        for route in self.entries:
            self.ending.setdefault(route[-1], []).append(route)
        self.slice = cache(lambda route: Slice(self.program, route, self.unnamed).digest)


@lru_cache(maxsize=4)
def _loaded(entry: Path, _version: object) -> Callable[[], Stored | str | None]:
    return outside.remember(_load, entry)


def _load(entry: Path) -> Stored | str | None:
    outside.read(entry)
    data = read_entry(entry)
    outside.read(entry)  # it may have been replaced meanwhile
    with suppress(KeyError, TypeError, ValueError):
        return Stored(data) if data.get("format") == FORMAT else str(data["script"])
    return None


def stored_for(file: str) -> Stored | str | None:
    """A recording, or the script whose recording has the file."""
    entry = RECORDINGS.path(file)
    with suppress(OSError, AttributeError):
        if outside.isfile(entry):
            return _loaded(entry, version_on_disk(entry))()
    return None


class Recording:
    """A stored one, beside the program as it is now. Its places are those of the present code."""

    def __init__(self, stored: Stored, workspace: Workspace) -> None:
        self.stored = stored
        self._workspace = workspace
        self.holds = cache(self._holds)

    @classmethod
    def of(cls, path: Path, workspace: Workspace) -> Recording | None:
        """None also if a file that the program has read, or a library, is no longer the same."""
        if not outside.isdir(RECORDINGS.folder):
            return None
        file = outside.realpath(path)
        stored = stored_for(file)
        stored = stored_for(stored) if isinstance(stored, str) else stored
        if not isinstance(stored, Stored) or file not in stored.files:
            return None
        if any(stamp_of(name) != stamp for name, stamp in stored.libraries.items()):
            return None
        recording = cls(stored, workspace)
        states = (state_of(recording._seen_as(it), workspace.inputs) for it in stored.inputs)
        return recording if list(states) == list(stored.inputs.values()) else None

    def _seen_as(self, name: str) -> Path:
        """The editor may have opened the project through a link."""
        for root in self._workspace.roots:
            with suppress(ValueError):
                return root / Path(name).relative_to(outside.realpath(root))
        return Path(name)

    @cached_property
    def files(self) -> list[ParsedFile]:
        """One that is gone or broken is no problem of this analysis, unless it is imported."""
        workspace, paths = self._workspace, map(self._seen_as, self.stored.files)
        found = [workspace.read.get(it) or workspace.current(it) for it in paths]
        workspace.inputs.consulted.update(it.path for it in found)
        return [it if it.failure or it.holes else workspace.parsed(it.path) for it in found]

    @cached_property
    def program(self) -> Program:
        return Program([graph_of(file).statements for file in self.files])

    @property
    def is_of_present_code(self) -> bool:
        return self.program.digest == self.stored.program.digest

    def place(self, site: Site) -> Place | None:
        file = site.file
        index = graph_of(file).index.get(site.statement.node) if file in self.files else None
        return None if index is None else (self.files.index(file), index)

    def then(self, route: Sequence[Place]) -> Route | None:
        return _translated(route, self.program, self.stored.program)

    def now(self, route: Sequence[Place]) -> Route | None:
        return _translated(route, self.stored.program, self.program)

    def _holds(self, old: Route) -> bool:
        """Whether all the code that bears on this route of the recorded program is as it was."""
        if self.is_of_present_code:
            return True
        route, unnamed = self.now(old), self.now(self.stored.unnamed)
        # A file that the program wrote and read again ties together what no name does.
        if route is None or unnamed is None or self.stored.entries.get(old, {}).get("late"):
            return False
        return Slice(self.program, route, unnamed).digest == self.stored.slice(old)


def _translated(route: Sequence[Place], source: Program, target: Program) -> Route | None:
    found = [target.places.get((place[0], source[place].address)) for place in route]
    return None if None in found else tuple(filter(None, found))
