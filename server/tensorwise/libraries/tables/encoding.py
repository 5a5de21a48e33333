"""Counting and encoding the values of known columns, and putting tables together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tensorwise.engine.detectors import cells
from tensorwise.engine.registry import function, getter, harmless
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.numpy.dtypes import averaged
from tensorwise.libraries.numpy.reductions import count_distinct, extreme
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.libraries.tables import frames
from tensorwise.libraries.tables.cleaning import COLUMNS, ROWS, entries_of
from tensorwise.libraries.tables.declare import exact, exact_function
from tensorwise.libraries.tables.known import KnownTable, row_of
from tensorwise.libraries.tables.labels import labels_in
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.columns import CATEGORICAL, Column, Holds, dtype_of_kinds
from tensorwise.model.values.containers import Dict, List, items_of
from tensorwise.model.values.contents import Contents, Order, Rows, side_by_side
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT8, INT16, INT64, DType
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Function, Modelled
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.project.readers.tables import number_in

MAX_DUMMIES = 2000


def _known(value: Value) -> KnownTable:
    if not isinstance(value, KnownTable):
        raise NotKnown
    return value


@exact("mean std var min max median")
def _measure(
    called: str,
    run: Machine,
    self: KnownTable,
    axis: Value = 0,
    *,
    numeric_only: Value = False,
    ddof: Value = 1,
) -> Value:
    contents = self.known
    if numeric_only is True and all(c.dtype not in (None, Holds.PARSED) for c in contents.columns):
        contents = contents.with_columns(c for c in contents.columns if isinstance(c.dtype, DType))
    if self.is_row or axis not in ROWS or not contents.columns:
        raise NotKnown
    if not all(isinstance(c.dtype, DType) or c.dtype is Holds.PARSED for c in contents.columns):
        raise NotKnown
    number = extreme(called, contents)
    if self.rank == 1 and number is not None and self.dtype is INT64:
        return number
    if called not in ("min", "max"):
        contents = contents.each(
            lambda c: c.retyped(averaged(c.dtype) if isinstance(c.dtype, DType) else FLOAT64)
        )
    measures = contents.measured(called, self.rank or 2, 0 if self.rank == 2 else None)
    if measures is None or (self.rank == 1 and not isinstance(contents.columns[0].dtype, DType)):
        raise NotKnown
    if self.rank == 2:
        return row_of(measures)
    result = Array((), KnownTable(contents, 1).dtype).holding(measures)
    result.number = number
    return result


@exact("nunique")
def _count(run: Machine, self: KnownTable, dropna: Value = True) -> Value:
    if self.series.dtype is None or not isinstance(dropna, bool):
        raise NotKnown
    return count_distinct(run, self.known, blanks=not dropna)


@exact("unique")
def _unique(run: Machine, self: KnownTable) -> Value:
    dtype = self.series.dtype
    return Array((count_distinct(run, self.known),), dtype if isinstance(dtype, DType) else None)


def coded(column: Column, categories: Iterable[Any] | None, dtype: DType | None) -> Column:
    """A blank has the code -1."""
    if categories is None or column.values is None:
        return Column(column.label, dtype, column.origin)
    codes = {category: code for code, category in enumerate(categories)}
    return Column(
        column.label, dtype, column.origin, tuple(codes.get(c, -1) for c in column.values)
    )


def sorted_categories(column: Column) -> list[Any] | None:
    kinds = set(map(type, column.distinct or ()))
    return sorted(column.distinct or ()) if kinds in ({str}, {bool}) or column.numbers else None


class Categories(Modelled):
    """`series.cat`, or with `as_array` a `Categorical`."""

    def __init__(self, contents: Contents, gives_arrays: bool) -> None:
        self.source, self.gives_arrays = contents, gives_arrays

    def attribute(self, run: Machine, name: str) -> Value:
        column = self.source.columns[0]
        categories = sorted_categories(column)
        if name == "categories" and categories is not None:
            return Array((self.source.size(len(categories)),), None)
        if name != "codes":
            return UNKNOWN
        count = len(categories or ())
        dtype = None if not 0 < count < 2**15 - 1 else INT8 if count < 2**7 - 1 else INT16
        codes = KnownTable(self.source.with_columns([coded(column, categories, dtype)]), 1)
        return codes.as_array() if self.gives_arrays else codes


@getter(KnownTable, "cat")
def _cat(run: Machine, self: KnownTable) -> Value:
    contents = contents_of(self)
    if contents and self.rank == 1 and not self.is_row and self.series.dtype in CATEGORICAL:
        return Categories(contents, gives_arrays=False)
    return self.attribute(run, "cat")


@exact_function("pandas.Categorical", harmless)
def _categorical(run: Machine, values: Value) -> Value:
    if not _known(values).series.values or not _known(values).known.rows.are_all:
        raise NotKnown
    return Categories(_known(values).known, gives_arrays=True)


@exact_function("pandas.factorize", harmless)
@exact("factorize")
def _factorize(run: Machine, values: Value, sort: Value = False) -> Value:
    column, contents = _known(values).series, _known(values).known
    categories = None
    if contents.rows.are_all and sort is True:
        categories = sorted_categories(column)
    elif contents.rows.are_all and sort is False and contents.rows.order is Order.FILE:
        categories = [cell for cell in dict.fromkeys(column.values or ()) if cell is not None]
    codes = KnownTable(contents.with_columns([coded(column, categories, INT64)]), 1)
    return codes.as_array(), Array((count_distinct(run, contents, blanks=False),), None)


@exact("map apply")
def _map(run: Machine, self: KnownTable, mapping: Value, /) -> Value:
    column = self.series
    if isinstance(mapping, Function):
        return self.each(Column.unfollowed)
    table = entries_of(mapping)
    if column.values is None or not all(isinstance(v, (int, float, str)) for v in table.values()):
        raise NotKnown
    mapped = tuple(map(table.get, column.values))
    dtype = dtype_of_kinds(
        {kind_of(cell) or type(cell) for cell in set(mapped)}, self.known.rows.are_all
    )
    if float in map(kind_of, table.values()) and dtype is INT64:
        dtype = FLOAT64
    why = column.blanked
    if (column.distinct or set()) - table.keys():
        why = run.site, "has values that this mapping lacks, and `map` makes those NaN"
    dtype = None if column.dtype in CATEGORICAL else dtype
    return self.each(lambda _: replace(column, dtype=dtype, stored=mapped, blanked=why))


@exact("replace")
def _replace(run: Machine, self: KnownTable, /, *args: Value, **options: Value) -> Value:
    """What dtype is left depends on the release of pandas."""
    named = set(args[0].entries.known) if len(args) == 1 and isinstance(args[0], Dict) else set()
    if self.rank == 2 and named and named <= {column.label for column in self.frame.columns}:
        if all(isinstance(inner, Dict) for inner in entries_of(args[0]).values()):
            return self.each(lambda c: c.unfollowed() if c.label in named else c)
    return self.each(lambda c: Column(c.label, Holds.PARSED if self.parsed else None, c.origin))


@exact("clip round abs")
def _adjusted(run: Machine, self: KnownTable, /, *args: Value, **options: Value) -> Value:
    return self.each(lambda c: c.computed() if c.dtype is FLOAT64 else c.unfollowed())


@exact_function("pandas.to_numeric", harmless)
def _to_numeric(run: Machine, arg: Value, errors: Value = "raise") -> Value:
    table = _known(arg)
    column = table.series
    if column.dtype in CATEGORICAL:
        return table.each(Column.unfollowed)
    if column.dtype is not Holds.TEXT:
        return table.like(table.known)
    if errors != "coerce" or column.distinct is None or not table.known.rows.are_all:
        return table.each(Column.unfollowed)
    numbers = column.mapped(lambda cell: number_in(str(cell)))
    if not numbers.blanks:
        return table.each(Column.unfollowed)
    why = run.site, "has cells that are not numbers, and those are made NaN"
    return table.each(lambda _: replace(numbers.computed(), dtype=FLOAT64, blanked=why))


@exact_function("pandas.get_dummies", frames.with_dummies)
def _dummies(
    run: Machine,
    data: Value,
    prefix: Value = None,
    *,
    columns: Value = None,
    drop_first: Value = False,
    dtype: Value = None,
) -> Value:
    table = _known(data)
    contents = table.known
    if table.rank == 1:
        positions = [0]
    elif columns is not None:
        positions = table.positions(run, columns)
    elif any(column.dtype in (None, Holds.PARSED) for column in contents.columns):
        raise NotKnown
    else:
        positions = [p for p, c in enumerate(contents.columns) if isinstance(c.dtype, Holds)]
    if not contents.rows.are_all or not isinstance(drop_first, bool) or table.is_row:
        raise NotKnown
    if prefix is not None and not isinstance(prefix, str):
        raise NotKnown
    result = [column for p, column in enumerate(contents.columns) if p not in positions]
    for column in (contents.columns[position] for position in positions):
        categories, start = sorted_categories(column), prefix or column.label
        if categories is None or len(categories) > MAX_DUMMIES or column.dtype is None:
            raise NotKnown
        for category in categories[drop_first:]:
            text = str(float(category) if column.dtype is FLOAT64 else category)
            label = category if table.rank == 1 and prefix is None else f"{start}_{text}"
            result.append(Column(label, dtype_named(dtype, BOOL), column.origin))
    return _frame(contents.with_columns(result))


def _frame(contents: Contents | None) -> KnownTable:
    if contents is None or not 0 < len({c.label for c in contents.columns}) == len(
        contents.columns
    ):
        raise NotKnown
    return KnownTable(contents)


@exact_function("pandas.concat", frames.concatenated)
def _concat(run: Machine, objs: Value, *, axis: Value = 0, ignore_index: Value = False) -> Value:
    items = items_of(objs)
    tables = [_known(item) for item in items] if isinstance(items, tuple) else []
    if not tables or any(table.is_row for table in tables):
        raise NotKnown
    parts = [table.known for table in tables]
    if axis in COLUMNS and ignore_index is False and all(p.rows is parts[0].rows for p in parts):
        return _frame(side_by_side(parts))
    if axis not in ROWS or any(table.rank != 2 for table in tables):
        raise NotKnown
    columns: dict[Value, list[Column]] = {}
    for column in (column for part in parts for column in part.columns):
        columns.setdefault(column.label, []).append(column)
    stacked = (
        first.emptied()
        if [c.dtype for c in rest] == [first.dtype] * (len(parts) - 1)
        else first.unfollowed()
        for first, *rest in columns.values()
    )
    count = sum(part.rows.count for part in parts)
    return _frame(parts[0].with_columns(stacked).emptied(count))


@exact("join")
def _join(run: Machine, self: KnownTable, other: Value) -> Value:
    if _known(other).known.rows is not self.frame.rows:
        raise NotKnown
    return _frame(side_by_side([self.frame, _known(other).known]))


@exact_function("pandas.DataFrame", frames.frame_of)
def _from_data(run: Machine, data: Value, *, columns: Value = None) -> Value:
    if isinstance(data, KnownTable) and columns is None:
        return KnownTable(data.frame)
    if isinstance(data, Dict) and columns is None:
        return _from_columns(entries_of(data))
    if not isinstance(data, Array) or not data.dtype or len(data.dims) != 2:
        raise NotKnown
    count, width = data.dims
    if not isinstance(width, int) or width > MAX_DUMMIES:
        raise NotKnown
    labels = range(width) if columns is None else labels_in(columns) or ()
    contents = data.contents
    if not contents or contents.axis != -1 or contents.measure or len(contents.columns) != width:
        contents = Contents((Column("", None),) * width, Rows(count, False, Order.OTHER))
    if len(labels) != width:
        raise NotKnown
    pairs = zip(contents.columns, labels, strict=True)
    named = contents.with_columns(replace(c, label=label, dtype=data.dtype) for c, label in pairs)
    return _frame(replace(named, rows=replace(named.rows, count=count, has_gaps=False)))


def _from_columns(given: dict[Value, Value]) -> Value:
    """Only their dtypes are kept."""
    arrays = [as_array(value) for value in given.values()]
    labels = labels_in(List(list(given)))
    if not labels or not all(isinstance(value, (Array, List)) for value in given.values()):
        raise NotKnown
    if any(len(array.dims) != 1 for array in arrays):
        raise NotKnown
    columns = (
        Column(
            label, Holds.TEXT if kind_of(element_of(items_of(value) or ())) is str else array.dtype
        )
        for label, value, array in zip(labels, given.values(), arrays, strict=True)
    )
    return _frame(
        Contents(tuple(columns), Rows(arrays[0].dims[0], False, Order.OTHER, has_gaps=False))
    )


@function("pandas.isna pandas.isnull pandas.notna pandas.notnull")
def _test(run: Machine, obj: Value) -> Value:
    cells.note_test(run, obj)
    return UNKNOWN
