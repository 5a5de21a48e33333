"""What a reader will find in the image file that a path names, or in each that it may name."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.engine import drawing, files
from tensorwise.model.facts.images import ImagesRead, NoImage
from tensorwise.model.machine import Machine
from tensorwise.model.values.columns import Source
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.dims import Dim, assumed, assumptions_of, symbol
from tensorwise.model.values.drawn import Drawn, Entry, spread_sample
from tensorwise.model.values.dtypes import UINT8
from tensorwise.model.values.masks import classes_in
from tensorwise.model.values.objects import External, Modelled
from tensorwise.model.values.unknown import MISSING, Value
from tensorwise.project.readers.images import Header, header
from tensorwise.project.readers.masks import mask_values

Size = tuple[Dim, Dim]  # height, width
MAX_MASKS = 4  # of one folder, whose pixels are read
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
NO_IMAGES = (".DS_Store", ".db", ".ini", ".txt", ".csv", ".json", ".xml", ".md", ".py", ".zip")
# The ends of a folder's sizes, where a crop or a stack fails first.
EXTREMES: tuple[Callable[[Header], float], ...] = (
    lambda it: it.height,
    lambda it: it.width,
    lambda it: it.width / it.height,
    lambda it: it.height / it.width,
    lambda it: -it.height * it.width,
)


def some_size() -> Size:
    return symbol(minimum=1), symbol(minimum=1)


@dataclass
class Found:
    """What holds for every file. `kind` is the reader's own word for the pixels, or None."""

    size: Size = field(default_factory=some_size)
    kind: Any = None
    relied: Assumptions = NO_ASSUMPTIONS
    contents: Contents | None = None


class Saved(Modelled):
    def __init__(self, header: Header) -> None:
        self.header = header


def save(run: Machine, path: Value, mode: str | None = None, size: Size | None = None) -> None:
    named = drawing.named_files(run, path)
    files.expose(run, External("PIL.Image.Image.save"), (named,))
    if isinstance(named, str) and size and mode in ("L", "RGB", "RGBA"):
        height, width = size
        format_ = FORMATS.get(os.path.splitext(named)[1].lower())
        if format_ and isinstance(height, int) and isinstance(width, int):
            files.write(run, named, Saved(Header(format_, height, width, mode)))


def _read(run: Machine, name: str, reader: Callable[..., Any]) -> Any:
    """None if it cannot be read. A dataset's code runs several times, so a run remembers."""
    if run.heap.files.vars or run.exposed_files:
        if (written := files.written(run, name)) is not MISSING:
            return written.header if isinstance(written, Saved) and reader is header else None
    key = reader, files.absolute(run, name) or ""
    if key not in run.draws.headers:
        try:
            run.draws.headers[key] = files.read(run, name, reader)
        except files.NoFile:
            run.draws.headers[key] = None
    return run.draws.headers[key]


def find(
    run: Machine,
    path: Value,
    decode: Callable[[Header], Any],
    reader: str = "",
    turns: bool = False,
    indexed: bool = False,
) -> Found:
    """`decode` gives a file's kind. `turns`: it obeys EXIF. `indexed`: it ignores a palette."""
    named = drawing.named_files(run, path)
    if isinstance(named, str):
        named = Drawn({(): named}, True, relied=assumptions_of(named))
    if not isinstance(named, Drawn):
        return Found()
    read = {entry: _read(run, name, header) for entry, name in named.texts.items()}
    headers = {e: it for e, it in read.items() if it and not (turns and it.is_turned)}
    if reader and named.is_met and len(headers) < len(read):
        _note_strays(run, named)
    if not headers:
        return Found()
    names = [named.texts[entry] for entry in headers]
    place = _common_folder(names) if names[1:] else names[0]
    found = Found(relied=files.rests_on(run, place or os.curdir) | named.relied)
    kinds = {decode(it) for it in headers.values()}
    if named.is_whole and len(headers) == len(read):
        sides = zip(
            found.size, zip(*(it[1:3] for it in headers.values()), strict=True), strict=True
        )
        height, width = (assumed(n[0], found.relied) if len(set(n)) == 1 else s for s, n in sides)
        found.size, found.kind = (height, width), next(iter(kinds)) if len(kinds) == 1 else None
    shown = {files.display_name(run, place or os.curdir)}
    is_open = found.kind is None or not all(isinstance(side, int) for side in found.size)
    if named.is_met and is_open and names[1:] and run.draws.picked is None and not run.muted:
        shown.update(drawing.note_for_trial(run, named, it) for it in _unlike(headers, decode))
        run.draws.fewest = len(named.texts)
    run.record(ImagesRead(reader, frozenset(shown), len(kinds) > 1))
    modes = ("L", "P") if indexed else ("L",)
    if named.is_met and all(it.mode in modes for it in headers.values()):
        found.contents = _classes(run, names, Source(min(shown, key=len), run.site, found.relied))
    return found


def _note_strays(run: Machine, named: Drawn) -> None:
    """The first entry that no reader takes is tried, since the program may well skip it."""
    for entry, text in named.texts.items():
        try:
            path = files.locate(run, text)
        except files.NoFile:
            continue
        if text.endswith(NO_IMAGES) or run.workspace.inputs.is_folder(path):
            if files.runs_commands(run):
                return
            if run.draws.picked is not None and run.undecided == run.draws.undecided:
                run.blame(NoImage(files.display_name(run, text)), "open")
            elif entry and not run.muted:
                drawing.note_for_trial(run, named, entry)
            return


def _common_folder(names: list[str]) -> str:
    folder = os.path.dirname(names[0])
    while not all(name.startswith(folder) for name in names) and folder != os.sep:
        folder = os.path.dirname(folder)
    return folder


def _unlike(headers: dict[Entry, Header], decode: Callable[[Header], Any]) -> list[Entry]:
    """The first file of each kind, and of each extreme size."""
    firsts = {decode(it): entry for entry, it in reversed(headers.items())}
    ends = (min(headers, key=lambda entry: key(headers[entry])) for key in EXTREMES)
    chosen: dict[object, Entry] = {}
    for entry in (*sorted(firsts.values()), *ends):
        chosen.setdefault((decode(headers[entry]), headers[entry][1:3]), entry)
    return list(chosen.values())


def _classes(run: Machine, names: list[str], source: Source) -> Contents | None:
    values: set[int] = set()
    for name in spread_sample(names, MAX_MASKS):
        if (own := _read(run, name, mask_values)) is None:
            return None
        values |= own
    return classes_in(source, values, UINT8)
