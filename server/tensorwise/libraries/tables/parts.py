"""What pandas makes of known contents: their dtype, a cell, some rows, a new column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.numpy.dtypes import promote
from tensorwise.libraries.numpy.indexing import python_cell
from tensorwise.libraries.tables.frames import Table
from tensorwise.libraries.tables.labels import sure_labels
from tensorwise.model.values.cells import Cell, contents_of
from tensorwise.model.values.columns import TEXTUAL, Column, Holds
from tensorwise.model.values.contents import Contents, Order, positions_of
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT64, DType
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.unknown import NotKnown, Value

WIDE = (INT64, FLOAT64, BOOL, Holds.TEXT, Holds.PARSED)
OF_KIND: dict[type | None, DType | Holds] = {
    int: INT64,
    float: FLOAT64,
    bool: BOOL,
    str: Holds.TEXT,
}


def is_parsed(contents: Contents) -> bool:
    return all(column.dtype in WIDE for column in contents.columns)


def objects_among(columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns for which pandas finds no common dtype but `object`."""
    texts = tuple(column for column in columns if column.dtype in TEXTUAL)
    has_numbers = any(isinstance(c.dtype, DType) and c.dtype is not BOOL for c in columns)
    return texts + tuple(c for c in columns if c.dtype is BOOL and has_numbers)


def common_dtype(contents: Contents) -> DType | None:
    if contents.objects or objects_among(contents.columns):
        return None
    return promote(c.dtype if isinstance(c.dtype, DType) else None for c in contents.columns)


def only_dtype(contents: Contents) -> DType | None:
    return common_dtype(contents) if len({c.dtype for c in contents.columns}) == 1 else None


def cell(contents: Contents) -> Value:
    """One value: a NumPy scalar, unless it comes out of a row of objects."""
    dtype = contents.columns[0].dtype
    plain = replace(contents, objects=(), axis=None)
    if isinstance(dtype, DType) and not contents.objects:
        return Array((), dtype).holding(plain)
    if isinstance(dtype, DType) and dtype is not INT64:
        return Cell(plain, None)
    return python_cell(plain, None)


def filtered(contents: Contents, mask: Table) -> Contents:
    given = contents_of(mask)
    flags = given.columns[0].values if given and given.rows is contents.rows else None
    return contents.emptied() if flags is None else kept(contents, flags)


def kept(contents: Contents, flags: Sequence[object]) -> Contents:
    if all(flags) and contents.rows.complete:
        return contents
    total = sum(map(bool, flags))
    result = contents.taken(lambda cells: compress(cells, flags), total)
    is_listed = contents.rows.order is Order.FILE
    is_thinned = is_listed and not all(flags[:total])
    return result.thinned_from(contents, not flags[0]) if is_thinned else result


def assigned(frame: Contents, index: Value, value: Value) -> Contents:
    """After `frame[index] = value`."""
    labels = sure_labels(index)
    columns = {column.label: column for column in frame.columns}
    for label, column in zip(labels, _columns_from(frame, value, len(labels)), strict=True):
        columns[label] = replace(column, label=label)
    return frame.with_columns(columns.values())


def _columns_from(frame: Contents, value: Value, count: int) -> Sequence[Column]:
    given = contents_of(value) if isinstance(value, (Table, Array)) else None
    dtype: DType | Holds | None = OF_KIND.get(kind_of(value))
    if isinstance(value, Array):
        dtype = value.dtype
        if given and (given.rows is not frame.rows or (given.axis is None and count > 1)):
            given = None
    if given and len(given.columns) == count and not given.measure and not given.objects:
        if given.rows is frame.rows:
            return [c.retyped(dtype or c.dtype) for c in given.columns]
        # It is aligned by its index, which may leave blanks.
        return [
            Column("", c.dtype if c.dtype is FLOAT64 else None, c.origin) for c in given.columns
        ]
    if isinstance(value, Table) and value.all_parsed:
        dtype = Holds.PARSED
    return [Column("", dtype)] * count


def sure_positions(contents: Contents, index: Value) -> list[int]:
    """Of the columns that an integer, a slice or a list of integers picks."""
    if (positions := positions_of(index, len(contents.columns))) is None:
        raise NotKnown
    return positions
