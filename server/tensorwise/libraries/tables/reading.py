"""From a file to known columns, and the readers of pandas."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from tensorwise.engine import files
from tensorwise.engine.registry import function
from tensorwise.libraries.numpy.files import load_sheet
from tensorwise.libraries.numpy.scalar_types import ScalarType
from tensorwise.libraries.tables import frames
from tensorwise.libraries.tables.cleaning import converted, entries_of, without
from tensorwise.libraries.tables.known import KnownTable, Raised
from tensorwise.libraries.tables.labels import sure_labels
from tensorwise.libraries.tables.records import check_json_layout
from tensorwise.model.facts.columns import RowAsHeader
from tensorwise.model.machine import Machine
from tensorwise.model.values.columns import Column, Holds
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.contents import Contents, positions_of
from tensorwise.model.values.dtypes import FLOAT64, INT64
from tensorwise.model.values.objects import Builtin, Kwargs
from tensorwise.model.values.unknown import FAILED, NotKnown, Value
from tensorwise.project.readers import tables

COMPRESSED = (".gz", ".bz2", ".zip", ".xz", ".zst", ".tar")
# Options that change nothing in a well-formed file.
HARMLESS = frozenset(["low_memory", "on_bad_lines", "memory_map"])


def _path(given: Value) -> Value:
    """Of a file that is read from its start, as it is."""
    if getattr(given, "lines_read", 0) != 0 or str(files.spelling(given)).endswith(COMPRESSED):
        raise NotKnown
    return given


def _setting(options: Kwargs, name: str, default: object, *kinds: type) -> Any:
    value = options.pop(name, default)
    if value is not default and not isinstance(value, kinds):
        raise NotKnown
    return value


def _layout(options: Kwargs, separator: str, encoding: Value) -> tables.Layout:
    separator = _setting(options, "sep", separator, str)
    separator = _setting(options, "delimiter", None, str) or separator
    quoting = options.pop("quoting", 0)
    quotes = getattr(quoting, "name", quoting) not in (3, "csv.QUOTE_NONE")
    encoding = _setting(options, "encoding", None, str) or encoding
    if (len(separator) != 1 and separator != tables.WHITESPACE) or (quotes and quoting != 0):
        raise NotKnown
    if not isinstance(encoding, str) or separator in '\r\n"':
        raise NotKnown
    return tables.Layout(
        str(separator),
        str(encoding),
        quotes,
        _setting(options, "skipinitialspace", False, bool),
        _count(_setting(options, "skiprows", None, int)) or 0,
        _setting(options, "comment", None, str),
    )


def _count(number: int | None) -> int | None:
    if number is not None and (isinstance(number, bool) or not 0 <= number < 2**31):
        raise NotKnown
    return number and int(number)


def read_csv(run: Machine, path: Value, options: Kwargs, separator: str = ",") -> Contents:
    """As `pandas.read_csv(path, **options)`. Raises NotKnown."""
    options = {name: value for name, value in options.items() if name not in HARMLESS}
    if isinstance(written := files.written(run, path), Contents):
        if options or separator != ",":
            raise NotKnown
        return written.indexed_anew(has_gaps=False)
    is_inferred = options.keys().isdisjoint(("header", "names"))
    layout = _layout(options, separator, getattr(path, "encoding", "utf-8"))
    given = options.pop("names", None)
    names = None if given is None else sure_labels(given)
    header = _setting(options, "header", "infer", int, str, type(None))
    header = (0 if names is None else None) if header == "infer" else header
    blanks = (
        tables.PANDAS_BLANKS if _setting(options, "keep_default_na", True, bool) else frozenset()
    )
    if (extra := options.pop("na_values", None)) is not None:
        if any(tables.number_in(str(text)) is not None for text in sure_labels(extra)):
            raise NotKnown  # it matches other spellings of the number too
        blanks |= set(map(str, sure_labels(extra)))
    limit = _count(_setting(options, "nrows", None, int))
    used, index = options.pop("usecols", None), options.pop("index_col", None)
    dates, dtype = options.pop("parse_dates", False), options.pop("dtype", None)
    if options or isinstance(header, str) or (names and len(set(names)) < len(names)):
        raise NotKnown
    reading = layout, _count(header), names, blanks, limit
    sheet = files.read(run, _path(path), tables.read_csv, *reading)
    contents = load_sheet(run, path, sheet)
    if is_inferred and sheet.header_is_row:
        run.record(RowAsHeader(files.display_name(run, path)).rest_on(contents.assumptions))
    if used is not None:
        contents = contents.at_columns(sorted(set(_places(run, contents, used))))
    if dtype is not None:
        contents = _typed(run, contents, dtype)
    if not isinstance(dates, bool):
        places = _places(run, contents, dates)
        pairs = enumerate(contents.columns)
        contents = contents.with_columns(c.unfollowed() if p in places else c for p, c in pairs)
    if index is None or index is False:
        return contents
    return without(contents, _places(run, contents, index)).indexed_anew()


def _places(run: Machine, contents: Contents, index: Value) -> list[int]:
    """Integers are positions here."""
    if getattr(index, "type_names", ()) == ("builtins.range",):
        index = run.iterate(index)
    places = positions_of(index, len(contents.columns))
    return places or KnownTable(contents).positions(run, index)


def _typed(run: Machine, contents: Contents, dtype: Value) -> Contents:
    if not isinstance(dtype, (Dict, str, Builtin, ScalarType)):
        raise NotKnown
    if isinstance(dtype, Dict) and entries_of(dtype).keys() - {c.label for c in contents.columns}:
        raise NotKnown
    return converted(run, contents, dtype)


@function("read_csv read_table", "pandas.")
def _read_text(
    called: str, run: Machine, filepath_or_buffer: Value = None, *args: Value, **options: Value
) -> Value:
    separator = "," if called == "read_csv" else "\t"
    try:
        if not args:
            return KnownTable(read_csv(run, filepath_or_buffer, options, separator))
    except Raised:
        return FAILED
    except NotKnown as error:
        return frames.unread(options).lost(getattr(error, "loss", None))
    return frames.unread(options)


@function("pandas.read_json")
def _read_json(
    run: Machine,
    path_or_buf: Value,
    *,
    lines: Value = False,
    orient: Value = "records",
    encoding: Value = "utf-8",
) -> Value:
    if isinstance(lines, bool) and encoding == "utf-8":
        with suppress(NotKnown):
            check_json_layout(run, _path(path_or_buf), by_line=lines)
    if lines is not True or orient != "records" or not isinstance(encoding, str):
        raise NotKnown
    try:
        sheet = files.read(run, _path(path_or_buf), tables.read_json_lines, str(encoding))
    except NotKnown as error:
        return frames.Table(2).lost(getattr(error, "loss", None))
    if any(str(field.name).isdigit() for field in sheet.fields):
        return frames.Table(2)  # such keys become integers
    return KnownTable(load_sheet(run, path_or_buf, sheet).each(_as_json_is_read))


def _as_json_is_read(column: Column) -> Column:
    """pandas makes numbers of numeric text, integers of whole floats, and dates by their names."""
    name = str(column.label).lower()
    is_date = name.endswith(("_at", "_time")) or name.startswith("timestamp")
    if is_date or name in ("modified", "date", "datetime"):
        return column.unfollowed()
    if column.dtype is Holds.TEXT:
        is_numeric = all(tables.number_in(cell) is not None for cell in column.distinct or ())
        return column.unfollowed() if is_numeric else column
    is_whole = column.numbers and not column.blanks and all(n % 1 == 0 for n in column.numbers)
    return column.mapped(int).retyped(INT64) if is_whole and column.dtype is FLOAT64 else column
