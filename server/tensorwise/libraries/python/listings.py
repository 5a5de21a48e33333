"""`os.listdir`, `os.walk`, `glob` and their like in `pathlib`."""

from __future__ import annotations

import fnmatch
import glob
import os
from collections.abc import Callable, Iterator
from pathlib import PurePath

from tensorwise.engine import drawing, files
from tensorwise.engine.language.sequences import Cursor
from tensorwise.engine.registry import function, method
from tensorwise.libraries.python.paths import PathValue
from tensorwise.model.facts.images import FolderListed
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, Many
from tensorwise.model.values.dims import assumed, assumptions_of
from tensorwise.model.values.drawn import Drawn, Entry, spread_sample
from tensorwise.model.values.unknown import SOME_BOOL, SOME_STR, UNKNOWN, Value
from tensorwise.project.inputs import MAX_LISTED, Listing

MAX_FOLDERS = 256  # that one call looks into
Finder = Callable[["Search", str], list[str]]


class Search:
    """The folders that one call lists. It raises NoFile when they are too many."""

    def __init__(self, run: Machine) -> None:
        self.run = run
        self.folders = self.entries = 0

    def listing(self, folder: str) -> Listing:
        found = drawing.listing(self.run, folder)
        self.folders += 1
        self.entries += len(found.files)
        if self.folders > MAX_FOLDERS or self.entries > MAX_LISTED:
            raise files.no_file(self.run, folder, "is one of too many folders to look into")
        return found

    def names(self, folder: str) -> list[str]:
        found = self.listing(folder)
        return [*found.folders, *found.files]

    def tree(self, folder: str, hidden: bool = True) -> Iterator[str]:
        """The folder, and all those inside it."""
        yield folder
        for name in self.listing(folder).folders:
            if hidden or not name.startswith("."):
                yield from self.tree(os.path.join(folder, name), hidden)

    def matches(self, pattern: str, recursive: bool, hidden: bool) -> list[str]:
        start, parts = "", pattern.split("/")
        while len(parts) > 1 and not glob.has_magic(parts[0]):
            start += parts.pop(0) + "/"
        found = [start]
        for position, part in enumerate(parts, 1 - len(parts)):
            if part == "**" and recursive:
                if position == 0:
                    raise files.no_file(self.run, start, "is searched in a way that varies")
                found = [inner for folder in found for inner in self.tree(folder, hidden)]
            elif not part:
                found = [os.path.join(folder, "") for folder in found]
            else:
                shown = hidden or part.startswith(".")
                found = [
                    folder + name
                    for folder in [os.path.join(it, "") for it in found]
                    for name in fnmatch.filter(
                        self.listing(folder).folders if position else self.names(folder), part
                    )
                    if shown or not name.startswith(".")
                ]
        return found


def listed(run: Machine, start: Value, find: Finder) -> Many:
    """What `find` makes of a known string, or of each one that it may be."""
    start = drawing.settled(files.spelling(start), run.draws.picked)
    if isinstance(start, str):
        start = Drawn({(): start}, True, relied=assumptions_of(start))
    if not isinstance(start, Drawn):
        return Many(SOME_STR)
    search = Search(run)
    try:
        found = {entry: find(search, text) for entry, text in start.texts.items()}
    except files.NoFile:
        return Many(SOME_STR)
    sample = spread_sample([(entry, name) for entry, names in found.items() for name in names])
    if not sample:
        return Many(SOME_STR)  # the data is not there yet
    texts: dict[Entry, str] = {
        (*entry, os.path.join(start.texts[entry], name)): name for entry, name in sample
    }
    counts = [len(names) for names in found.values()]
    is_whole = start.is_whole and len(sample) == sum(counts)
    drawn = Drawn(texts, is_whole, start.is_met, start.relied)
    run.draws.exist, run.last_work = True, run.steps
    if () in found and is_whole:
        run.record(FolderListed(found[()]))
    if not start.is_whole or len(set(counts)) > 1:
        return Many(drawn)
    folder = next(iter(start.texts.values()))
    while glob.has_magic(folder):
        folder = os.path.dirname(folder)
    return Many(drawn, assumed(counts[0], files.rests_on(run, folder or os.curdir) | start.relied))


function("os.listdir")(lambda run, path=os.curdir: List(listed(run, path, Search.names)))


@function("os.walk")
def _walk(run: Machine, top: Value, *args: Value, **options: Value) -> Value:
    folder = listed(run, top, lambda search, text: list(search.tree(text))).element
    names = listed(run, folder, lambda search, text: list(search.listing(text).files))
    return Cursor(Many((folder, List(Many(SOME_STR)), List(names))))


@function("glob.glob")
def _glob(run: Machine, pathname: Value, *, recursive: Value = False, **options: Value) -> List:
    if options or not isinstance(recursive, bool):
        return List(Many(SOME_STR))
    return List(listed(run, pathname, lambda search, text: search.matches(text, recursive, False)))


function("glob.iglob")(lambda run, *args, **options: Cursor(_glob(run, *args, **options).items))


@method(PathValue, "glob")
def _path_glob(run: Machine, self: PathValue, pattern: Value) -> Value:
    def find(search: Search, folder: str) -> list[str]:
        if glob.has_magic(folder):
            return []
        found = search.matches(f"{folder}/{pattern}", True, True)
        return [str(PurePath(it)) for it in found] if folder == os.curdir else found

    found = listed(run, self, find) if isinstance(pattern, str) else Many(SOME_STR)
    return Cursor(Many(PathValue(found.element), found.length))


method(PathValue, "iterdir")(lambda run, self: _path_glob(run, self, "*"))
method(PathValue, "rglob")(
    lambda run, self, pattern: _path_glob(run, self, run.operate("add", "**/", pattern))
)


@function("isfile isdir", "os.path.")
@method(PathValue, "is_file is_dir")
def _test_kind(called: str, run: Machine, path: Value) -> Value:
    """Known only of an entry: what is there now may be gone when the program runs."""
    text = drawing.settled(files.spelling(path), run.draws.picked)
    if run.draws.picked is None or not isinstance(text, str):
        return SOME_BOOL
    try:
        return run.workspace.inputs.is_file(files.locate(run, text)) is called.endswith("file")
    except files.NoFile:
        return SOME_BOOL


@function("os.remove os.unlink os.rmdir os.rename os.replace shutil.rmtree shutil.move")
@method(PathValue, "unlink rmdir rename replace")
def _remove(run: Machine, *args: Value, **options: Value) -> Value:
    named = (it for name, it in options.items() if name in ("path", "src", "dst", "target"))
    for path in (*args[:2], *named):
        if not isinstance(path, bool):
            files.displace(run, path)
    return UNKNOWN
