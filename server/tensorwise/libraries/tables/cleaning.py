"""The methods that pick, fill and convert the columns and rows of a known table."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate

from tensorwise.engine import files
from tensorwise.engine.detectors import cells
from tensorwise.engine.language.sequences import Cursor, is_constant
from tensorwise.engine.registry import method
from tensorwise.libraries.numpy.array import cast
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.libraries.tables.declare import exact
from tensorwise.libraries.tables.frames import Table
from tensorwise.libraries.tables.known import KnownTable, Raised, row_of, values
from tensorwise.libraries.tables.labels import labels_in, sure_labels
from tensorwise.libraries.tables.parts import assigned, kept
from tensorwise.model.facts.columns import NotNumbers
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.columns import CATEGORICAL, TEXTUAL, Column, Holds
from tensorwise.model.values.containers import Dict, List, Many, items_of, sure_entries
from tensorwise.model.values.contents import Contents, Order
from tensorwise.model.values.dims import as_dim
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT64, DType, Kind
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Builtin, External, Modelled
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value

ROWS, COLUMNS = (0, "index", "rows"), (1, "columns")


def entries_of(mapping: Value) -> dict[Value, Value]:
    """Of a dict that is spelled out."""
    known = sure_entries(mapping).known
    if getattr(mapping, "default_factory", None) is not None or any(key != key for key in known):
        raise NotKnown
    return known


def without(contents: Contents, positions: list[int]) -> Contents:
    left = [place for place in range(len(contents.columns)) if place not in positions]
    if not left:
        raise NotKnown
    return contents.at_columns(left)


exact("copy")(lambda run, self, deep=True: self.like(self.known))
exact("head")(lambda run, self, n=5: self.at_rows(run, slice(n), by_position=True))
exact("keys")(lambda run, self: run.attribute(self, "columns"))


@exact("tail")
def _tail(run: Machine, self: KnownTable, n: Value = 5) -> Value:
    return self.at_rows(run, slice(run.operate("mul", n, -1), None) if n != 0 else slice(0), True)


@exact("drop_duplicates query nlargest nsmallest")
def _some_rows(run: Machine, self: KnownTable, /, *args: Value, **options: Value) -> Value:
    return self.like(self.frame.emptied())


@exact("sort_values sort_index")
def _sorted(run: Machine, self: KnownTable, by: Value = None, **options: Value) -> Value:
    if options.get("axis", 0) not in ROWS or self.is_row:
        raise NotKnown
    result = self.known.ordered(Order.OTHER)
    return self.like(result.indexed_anew() if "ignore_index" in options else result)


@exact("sample")
def _sample(
    run: Machine,
    self: KnownTable,
    n: Value = None,
    frac: Value = None,
    *,
    random_state: Value = None,
    ignore_index: Value = False,
) -> Value:
    contents = self.frame
    result = contents.ordered(Order.SHUFFLED)
    if frac != 1:
        result = contents.drawn(None if n is None else as_dim(n))
        result = result.thinned_from(contents) if isinstance(frac, float) else result
    return self.like(result if ignore_index is False else result.indexed_anew())


@exact("reset_index")
def _reset_index(run: Machine, self: KnownTable, *, drop: Value) -> Value:
    if drop is not True or self.is_row:
        raise NotKnown
    return self.like(self.known.indexed_anew(has_gaps=False))


@exact("set_index")
def _set_index(run: Machine, self: KnownTable, keys: Value) -> Value:
    rest = without(self.frame, self.positions(run, keys))
    if not rest.sources:
        raise NotKnown  # `to_csv` counts on a plain index there
    return self.like(rest.indexed_anew())


@exact("drop")
def _drop(
    run: Machine,
    self: KnownTable,
    labels: Value = None,
    *,
    axis: Value = 0,
    index: Value = None,
    columns: Value = None,
    errors: Value = "raise",
) -> Value:
    contents = self.known
    if labels is not None and (axis in COLUMNS or self.is_row):
        columns = labels
    elif labels is not None and axis not in ROWS:
        raise NotKnown
    elif labels is not None or index is not None:
        contents = contents.emptied()
    if columns is None:
        return self.like(contents)
    if errors != "raise":
        wanted = sure_labels(columns)
        columns = List([c.label for c in contents.columns if c.label in wanted])
    return self.like(without(contents, self.positions(run, columns)))


@exact("pop __delitem__", changes=True)
def _pop(run: Machine, self: KnownTable, item: Value) -> Value:
    contents, positions = self.frame, self.positions(run, item)
    self.become(run, without(contents, positions))
    return KnownTable(contents.at_columns(positions), 1)


@exact("insert", changes=True)
def _insert(run: Machine, self: KnownTable, loc: Value, column: Value, value: Value) -> Value:
    *others, new = assigned(self.frame, column, value).columns
    if not isinstance(loc, int) or len(others) != len(self.frame.columns):
        raise NotKnown
    self.become(run, self.frame.with_columns([*others[:loc], new, *others[loc:]]))
    return UNKNOWN


@exact("assign")
def _assign(run: Machine, self: KnownTable, /, **columns: Value) -> Value:
    contents = self.frame
    for label, value in columns.items():
        contents = assigned(contents, label, value)
    return self.like(contents)


@exact("rename")
def _rename(run: Machine, self: KnownTable, *, columns: Value) -> Value:
    names = entries_of(columns)
    labels = labels_in(List([names.get(c.label, c.label) for c in self.frame.columns]))
    if labels is None or len(set(labels)) < len(labels):
        raise NotKnown
    pairs = zip(self.frame.columns, labels, strict=True)
    return self.like(self.frame.with_columns(replace(c, label=label) for c, label in pairs))


@exact("select_dtypes")
def _select_dtypes(
    run: Machine, self: KnownTable, include: Value = None, exclude: Value = None
) -> Value:
    def is_among(column: Column, specs: Value) -> bool:
        listed = items_of(specs) or (specs,)
        if column.dtype in (None, Holds.PARSED) or not isinstance(listed, tuple):
            raise NotKnown
        return any(_is_of(column, spec) for spec in listed)

    chosen = (c for c in self.frame.columns if include is None or is_among(c, include))
    columns = [c for c in chosen if exclude is None or not is_among(c, exclude)]
    if not columns:
        raise NotKnown
    return self.like(self.frame.with_columns(columns))


def _is_of(column: Column, spec: Value) -> bool:
    name = spec.name.rpartition(".")[2] if isinstance(spec, (Builtin, External)) else spec
    if name == "number":
        return isinstance(column.dtype, DType) and column.dtype is not BOOL
    if name in ("object", "category"):
        return column.dtype is Holds.TEXT if name == "object" else column.dtype in CATEGORICAL
    if name in ("int", "float") or dtype_named(spec) is None:
        raise NotKnown
    return column.dtype is dtype_named(spec)


@exact("dropna")
def _dropna(
    run: Machine,
    self: KnownTable,
    *,
    axis: Value = 0,
    how: Value = "any",
    subset: Value = None,
    thresh: Value = None,
    ignore_index: Value = False,
) -> Value:
    contents = self.known
    is_plain = how == "any" and thresh is None
    if axis in COLUMNS and is_plain and subset is None and contents.rows.are_all:
        if all(column.values is not None for column in contents.columns):
            return self.like(
                without(contents, [p for p, c in enumerate(contents.columns) if c.blanks])
            )
    if axis not in ROWS or self.is_row:
        raise NotKnown
    tested = contents if subset is None else contents.at_columns(self.positions(run, subset))
    if not is_plain or not tested.columns or any(c.values is None for c in tested.columns):
        return self.like(contents.emptied())
    holed = [c.values or () for c in tested.columns if c.blanks] or [tested.columns[0].values or ()]
    result = kept(contents, [None not in row for row in zip(*holed, strict=True)])
    return self.like(result if ignore_index is False else result.indexed_anew())


@exact("fillna")
def _fillna(run: Machine, self: KnownTable, value: Value = None, **options: Value) -> Value:
    measures = contents_of(value) if isinstance(value, KnownTable) and value.is_row else None
    fills: dict[Value, Value] | None = None
    if self.rank == 2 and isinstance(value, Dict):
        fills = entries_of(value)
    elif self.rank == 2 and measures and measures.measure:
        fills = {column.label: value for column in measures.columns}

    def filled(column: Column) -> Column:
        fill = value if fills is None else fills.get(column.label, MISSING)
        if fill is MISSING or (column.values is not None and not column.blanks):
            return column
        if kind_of(fill) is str and column.dtype is not Holds.TEXT:
            return column.unfollowed()
        if options or column.values is None or not isinstance(fill, (int, float, str)):
            return column.emptied()
        return column.with_cells(fill if c is None and fill == fill else c for c in column.values)

    return self.each(filled)


@exact("ffill bfill interpolate")
def _fill_along(called: str, run: Machine, self: KnownTable, /, *args: Value, **kw: Value) -> Value:
    """Blanks at the start have nothing before them, and so `ffill` leaves them."""
    is_plain = called == "ffill" and not kw and self.known.rows.order is Order.FILE

    def filled(column: Column) -> Column:
        if column.values is None or (column.blanks and not is_plain):
            return column.emptied()
        return column.with_cells(accumulate(column.values, lambda a, b: a if b is None else b))

    return self.each(filled)


@exact("shift diff pct_change")
def _shifted(called: str, run: Machine, self: KnownTable, periods: Value = 1) -> Value:
    if not isinstance(periods, int) or not periods:
        raise NotKnown
    is_listed = self.known.rows.order is Order.FILE and (periods > 0 or self.known.rows.complete)
    why = run.site, f"has no value where `{called}` reaches beyond the rows"

    def shifted(column: Column) -> Column:
        dtype = FLOAT64 if column.dtype in (INT64, FLOAT64) else None
        if not is_listed or column.cells is None or dtype is None:
            return Column(column.label, dtype, column.origin)
        total = len(column.cells)
        blanks = ((None,) * min(abs(periods), total) + (0.0,) * total)[:total]
        blanks = blanks if periods > 0 else blanks[::-1]
        return Column(column.label, dtype, column.origin, blanks, False, why)

    return self.each(shifted)


class Rolling(Modelled):
    def __init__(self, result: Value) -> None:
        self.result = result


@exact("rolling")
def _rolling(run: Machine, self: KnownTable, window: Value) -> Value:
    if not isinstance(window, int) or window < 2:
        raise NotKnown
    return Rolling(_shifted("rolling", run, self, window - 1))


method(Rolling, "mean sum std var min max median")(lambda run, self: self.result.copied())


@exact("isna isnull notna notnull")
def _is_blank(called: str, run: Machine, self: KnownTable) -> Value:
    def tested(column: Column) -> Column:
        flags = column.values and tuple((c is None) == (called[0] == "i") for c in column.values)
        return Column(column.label, BOOL, column.origin, flags)

    return self.each(tested)


@exact("isin")
def _is_in(run: Machine, self: KnownTable, values: Value) -> Value:
    column, among = self.series, items_of(values)
    flags = None
    if column.values and not column.blanks and isinstance(among, tuple) and is_constant(among):
        flags = tuple(map(set(among).__contains__, column.values))
    return self.each(lambda _: Column(column.label, BOOL, column.origin, flags))


def converted(run: Machine, contents: Contents, dtype: Value) -> Contents:
    """`astype(dtype)`, with one dtype for all the columns or a dict of them."""
    labels = (column.label for column in contents.columns)
    specs = entries_of(dtype) if isinstance(dtype, Dict) else dict.fromkeys(labels, dtype)
    return contents.each(
        lambda c: _converted(run, contents, c, specs[c.label]) if c.label in specs else c
    )


def _converted(run: Machine, contents: Contents, column: Column, spec: Value) -> Column:
    if spec == "category":
        held = Holds.TEXT_CATEGORIES if column.dtype in TEXTUAL else Holds.CATEGORIES
        return (column if contents.rows.are_all else column.emptied()).retyped(held)
    if spec in ("str", "string") or getattr(spec, "name", "") == "builtins.str":
        return Column(column.label, Holds.TEXT, column.origin)
    dtype = dtype_named(spec)
    if cells.rejects_cast(run, contents.with_columns([column]), dtype, "astype"):
        raise Raised
    if dtype and not dtype.differentiable and dtype is not BOOL and not run.undecided:
        if column.dtype in (FLOAT64, Holds.PARSED) and column.blanks and not contents.rows.partial:
            run.blame(NotNumbers(column, False), "astype", {}, contents.assumptions)
            raise Raised
    return column.cast(dtype)


@exact("astype")
def _astype(run: Machine, self: KnownTable, dtype: Value, *, copy: Value = None) -> Value:
    if dtype_named(dtype) is None and not isinstance(dtype, (Dict, str, Builtin)):
        raise NotKnown
    return self.like(converted(run, replace(self.known, objects=()), dtype))


@exact("to_numpy")
def _to_numpy(run: Machine, self: KnownTable, dtype: Value = None, copy: Value = None) -> Value:
    array = values(run, self)
    return array if dtype is None else cast(run, array, dtype_named(dtype), "to_numpy")


@exact("tolist to_list")
def _to_list(run: Machine, self: KnownTable) -> Value:
    if self.rank == 2:
        raise NotKnown
    return List(self.iterate(run))


@exact("iterrows")
def _iterrows(run: Machine, self: KnownTable) -> Value:
    return Cursor(Many((UNKNOWN, row_of(self.frame.drawn())), self.frame.rows.count))


@exact("to_csv")
def _write_columns(
    run: Machine, self: KnownTable, path_or_buf: Value, *, index: Value = True
) -> Value:
    """What `read_csv` will make of it. Text may be read as numbers, and so may the index."""
    contents = self.frame.emptied(self.frame.rows.count)
    if not isinstance(index, bool) or len(contents.columns) < 2 or hasattr(path_or_buf, "mode"):
        raise NotKnown
    columns = [Column(str(c.label), _as_text_is_read(c.dtype)) for c in contents.columns]
    if index:
        if any(column.origin for column in contents.columns):
            raise NotKnown  # a column may have become the index, and gives it its name
        columns.insert(0, Column("Unnamed: 0", Holds.PARSED))
    files.write(run, path_or_buf, contents.with_columns(columns))
    return UNKNOWN


def _as_text_is_read(dtype: DType | Holds | None) -> DType | Holds:
    if not isinstance(dtype, DType) or dtype.kind is Kind.COMPLEX:
        return Holds.PARSED
    return FLOAT64 if dtype.is_float else BOOL if dtype is BOOL else INT64


@method(Table, "to_csv to_json")
def _write(
    run: Machine, self: Table, path_or_buf: Value = None, *args: Value, **kw: Value
) -> Value:
    files.write(run, path_or_buf)
    return UNKNOWN
