"""Arrays that are read from files, and saved to them."""

from __future__ import annotations

import math
from contextlib import suppress

from tensorwise.engine import drawing, files
from tensorwise.engine.detectors import cells, wrong_types
from tensorwise.engine.registry import getter, method
from tensorwise.libraries.numpy.array import Array, as_array, routine, shape_from
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.libraries.python.files import OpenFile
from tensorwise.model.facts.columns import DataRead, Misread, Misreading, MissingColumn
from tensorwise.model.machine import Machine
from tensorwise.model.values.columns import Column, Origin, Source, dtype_of_kinds
from tensorwise.model.values.containers import Dict, Items, List
from tensorwise.model.values.contents import Contents, Order, Rows, positions_of
from tensorwise.model.values.dims import Dim, assumed, symbol
from tensorwise.model.values.drawn import Drawn
from tensorwise.model.values.dtypes import DTYPES, FLOAT64, UINT8, DType
from tensorwise.model.values.forms import Form, Formed
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import AS_DICT, External, Kwargs
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Cause, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size
from tensorwise.project.readers import arrays, tables

OF_ARRAYS = frozenset("shape ndim dtype astype reshape transpose T squeeze mean std".split())


def _source(run: Machine, path: Value, columns: int = 0) -> Source:
    run.record(DataRead(columns))
    return Source(files.display_name(run, path), run.site, files.rests_on(run, path))


def load_sheet(run: Machine, path: Value, sheet: tables.Sheet) -> Contents:
    """The columns of the file at `path`, with the dtypes that pandas would give them."""
    source, columns = _source(run, path, len(sheet.fields)), []
    for name, kinds, listed in sheet.fields:
        dtype = dtype_of_kinds(kinds, sheet.complete)
        columns.append(Column(name, dtype, Origin(source, name), listed if kinds else None))
    count = assumed(sheet.height, source.assumptions) if sheet.complete else symbol(minimum=1)
    return Contents(tuple(columns), Rows(count, sheet.complete, has_gaps=False), -1)


def misread(run: Machine, path: Value, how: Misreading) -> Value:
    if run.undecided:  # a test of the format may keep the file away
        return UNKNOWN
    run.blame(Misread(files.display_name(run, path), how), "load", {}, files.rests_on(run, path))
    return FAILED


class Boxed(Array):
    """A saved object, such as a dict, comes back inside an array with no axes."""

    def __init__(self, path: Value) -> None:
        super().__init__((), None)
        self.path = path

    def item(self, run: Machine, index: Value) -> Value:
        is_key = kind_of(index) in (str, int)
        return misread(run, self.path, Misreading.BOXED) if is_key else UNKNOWN

    def attribute(self, run: Machine, name: str) -> Value:
        is_of_dict = name in ("keys", "values", "items", "get")
        return misread(run, self.path, Misreading.BOXED) if is_of_dict else UNKNOWN


def _stored(run: Machine, path: Value, stored: arrays.Stored) -> Array:
    if stored.dtype == arrays.OBJECTS and not stored.shape:
        return Boxed(path)
    relied, dtype = files.rests_on(run, path), DTYPES.get(stored.dtype)
    result = Array((assumed(size, relied) for size in stored.shape), dtype)
    if stored.sheet is None or dtype is None:
        return result
    contents = load_sheet(run, path, stored.sheet).each(lambda column: column.retyped(dtype))
    if len(contents.columns) == 1:
        is_listed = stored.sheet.height == stored.shape[0]
        contents = contents.ordered(Order.FILE if is_listed else Order.OTHER).along(None)
    return result.holding(contents)


def _fresh(array: Array) -> Array:
    if isinstance(array, Boxed):
        return array
    return array.sampled(array.shape).holding(array.contents)


class Archive(Formed):
    """A .npz file. Each access gives a new array."""

    def __init__(self, members: dict[str, Array], source: Source | None = None) -> None:
        self.members, self.source = members, source
        self.refused: dict[str, Value] = {}  # pickles that it may not load, with its path

    @property
    def form(self) -> Form:
        return Form.ARCHIVE

    @property
    def fields(self) -> tuple[Value, ...]:
        return tuple(self.members)

    def attribute(self, run: Machine, name: str) -> Value:
        if name in OF_ARRAYS and wrong_types.reject(run, self, name, (Form.ARRAY,)):
            return FAILED
        return super().attribute(run, name)

    def item(self, run: Machine, index: Value) -> Value:
        if not isinstance(index, str):
            return Array(None, None)
        if index in self.refused:
            return misread(run, self.refused[index], Misreading.PICKLED)
        if (found := self.members.get(index.removesuffix(".npy"))) is not None:
            return _fresh(found)
        if self.source is None or run.undecided:
            return Array(None, None)
        fault = MissingColumn(index, tuple(self.members), self.source, "array")
        run.blame(fault, "column", {}, self.source.assumptions)
        return FAILED

    def iterate(self, run: Machine) -> Items:
        return tuple(self.members)

    def length(self, run: Machine) -> Dim:
        return len(self.members)


getter(Archive, "files")(lambda run, self: List(tuple(self.members)))
method(Archive, AS_DICT)(lambda run, self: Dict({k: _fresh(v) for k, v in self.members.items()}))
method(Archive, "keys")(lambda run, self: List(tuple(self.members)))


def _any_of(run: Machine, drawn: Drawn) -> Value:
    """What all of these files hold. Where that is not known, the first is tried by itself."""
    if not drawn.texts:
        return Array(None, None)
    entry, name = next(iter(drawn.texts.items()))
    header = files.read(run, name, arrays.read_header)
    others = (files.read(run, it, arrays.read_header) for it in drawn.texts.values())
    if header.dtype == arrays.OBJECTS:
        return Array(None, None)
    if drawn.is_whole and all(it == header for it in others):
        return _stored(run, name, header)
    if drawn.is_met and run.draws.picked is None and not run.muted:
        drawing.note_for_trial(run, drawn, entry)
    return Array(None, None)


@routine("load")
def _load(run: Machine, file: Value, *args: Value, **options: Value) -> Value:
    if isinstance(written := files.written(run, file), (Array, Archive)):
        return _fresh(written) if isinstance(written, Array) else written
    try:
        if isinstance(named := drawing.named_files(run, file), Drawn):
            return _any_of(run, named)
        if isinstance(named, str) and not isinstance(file, OpenFile):
            file = named
        if getattr(file, "lines_read", 0) == 0:
            if isinstance(file, OpenFile):  # it may hold one array after another
                run.heap.set(file, "lines_read", UNKNOWN)
            found = files.read(run, file, arrays.read_arrays)
            refuses = not args and options.keys() <= {"mmap_mode", "encoding"}
            if isinstance(found, arrays.Stored):
                if refuses and found.dtype == arrays.OBJECTS:
                    return misread(run, file, Misreading.PICKLED)
                return _stored(run, file, found)
            members = {name: _stored(run, file, stored) for name, stored in found.items()}
            source = _source(run, file)
            source.labels.update(members)
            archive = Archive(members, source)
            if refuses:
                archive.refused = {k: file for k, v in found.items() if v.dtype == arrays.OBJECTS}
            return archive
    except files.NoFile as error:
        return Array(None, None).lost(error.loss)
    return Array(None, None)


def _save_as(run: Machine, file: Value, suffix: str, contents: Value) -> None:
    name = files.spelling(file)
    if not isinstance(name, str):
        files.expose(run, External("numpy.save"), (drawing.named_files(run, file),))
    if isinstance(file, OpenFile):
        contents = run.lose(Cause.FILE, "the program writes it")
    elif isinstance(name, str) and not name.endswith(suffix):
        name += suffix
    files.write(run, name, contents)


@routine("save")
def _save(run: Machine, file: Value, arr: Value, *args: Value, **options: Value) -> None:
    _save_as(run, file, ".npy", Boxed(file) if isinstance(arr, Dict) else _fresh(as_array(arr)))


@routine("savez savez_compressed")
def _save_several(run: Machine, file: Value, *args: Value, **named: Value) -> None:
    given = {**{f"arr_{place}": array for place, array in enumerate(args)}, **named}
    members = {name: _fresh(as_array(array)) for name, array in given.items()}
    _save_as(run, file, ".npz", UNKNOWN if UNKNOWN_KEYWORDS in named else Archive(members))


@routine("savetxt")
def _save_text(run: Machine, fname: Value, *args: Value, **options: Value) -> None:
    files.write(run, fname)


method(Array, "tofile")(lambda run, self, fid, *args, **options: _save_text(run, fid))


@routine("loadtxt genfromtxt")
def _read_text(
    called: str, run: Machine, fname: Value, dtype: Value = "float", *args: Value, **kw: Value
) -> Value:
    wanted = None if kw.get("names") else dtype_named(dtype)
    try:
        if wanted is not None and not args:
            return _from_text(run, fname, wanted, called == "genfromtxt", kw)
    except NotKnown as error:
        return Array(None, wanted).lost(getattr(error, "loss", None))
    return Array(None, wanted)


def _from_text(run: Machine, path: Value, dtype: DType, is_lenient: bool, options: Kwargs) -> Value:
    """`is_lenient`: what is not a number becomes NaN."""
    skipped = options.pop("skip_header" if is_lenient else "skiprows", 0)
    separator, used = options.pop("delimiter", None), options.pop("usecols", None)
    comment, least_rank = options.pop("comments", "#"), options.pop("ndmin", 0)
    encoding = options.pop("encoding", None) or "utf-8"
    if options or getattr(path, "lines_read", 0) != 0:
        raise NotKnown
    if not isinstance(skipped, int) or skipped < 0:
        raise NotKnown
    if not (separator is None or (isinstance(separator, str) and len(separator) == 1)):
        raise NotKnown
    if not isinstance(comment, str) or not isinstance(encoding, str) or least_rank not in (0, 2):
        raise NotKnown
    split = str(separator or tables.WHITESPACE)
    layout = tables.Layout(split, str(encoding), False, False, int(skipped), str(comment))
    contents = load_sheet(run, path, files.read(run, path, tables.read_texts, layout, False, True))
    if used is not None:
        picked = positions_of(
            used if isinstance(used, int) else run.iterate(used), len(contents.columns)
        )
        if picked is None:
            raise NotKnown
        contents = contents.at_columns(picked)
    if not is_lenient and cells.rejects_cast(run, contents, dtype, "loadtxt"):
        return FAILED
    if contents.rows.count == 1 or (is_lenient and not dtype.is_float):
        raise NotKnown
    contents = contents.each(lambda c: c.mapped(_number).retyped(FLOAT64)).cast(dtype)
    shape = contents.rows.count, contents.size(len(contents.columns))
    if len(contents.columns) > 1:
        return Array(shape, dtype).holding(contents)
    return Array(shape[: 2 if least_rank else 1], dtype).holding(contents.along(None))


def _number(text: str) -> float | None:
    number = tables.number_in(text)
    return number if number is not None and math.isfinite(number) else None


def _items_in(run: Machine, path: Value, dtype: DType | None, options: Kwargs) -> Dim:
    with suppress(NotKnown):
        if dtype is not None and options.keys() <= {"mode"} and not isinstance(path, OpenFile):
            size = files.read(run, path, arrays.count_bytes) // dtype.itemsize
            return assumed(size, files.rests_on(run, path))
    return some_size()


@routine("fromfile")
def _from_file(run: Machine, file: Value, dtype: Value = None, *args: Value, **kw: Value) -> Value:
    wanted = dtype_named(dtype, FLOAT64)
    return Array((some_size() if args else _items_in(run, file, wanted, kw),), wanted)


@routine("memmap")
def _memmap(
    run: Machine,
    filename: Value,
    dtype: Value = None,
    mode: Value = "r+",
    *,
    shape: Value = None,
    **options: Value,
) -> Value:
    wanted = dtype_named(dtype, UINT8)
    if mode not in ("r", "r+", "c"):
        _save_text(run, filename)
    if shape is not None:
        return Array(shape_from(shape), wanted)
    return Array((_items_in(run, filename, wanted, options),), wanted)
