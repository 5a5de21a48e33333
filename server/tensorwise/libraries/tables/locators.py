"""`loc` and `iloc` of a table whose columns are known."""

from __future__ import annotations

from tensorwise.engine.detectors.readers import check_stored
from tensorwise.engine.registry import getter
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.tables.frames import Locator, Table
from tensorwise.libraries.tables.known import KnownTable, Raised
from tensorwise.libraries.tables.labels import is_label, labels_in
from tensorwise.libraries.tables.parts import common_dtype, sure_positions
from tensorwise.model.machine import Machine
from tensorwise.model.values.contents import ALL
from tensorwise.model.values.unknown import FAILED, UNKNOWN, NotKnown, Value


class KnownLocator(Locator):
    table: KnownTable

    def item(self, run: Machine, index: Value) -> Value:
        table = self.table
        rows, columns = index if isinstance(index, tuple) and len(index) == 2 else (index, ALL)
        try:
            if table.is_row:
                return table.at_columns(self._positions(run, index), is_label(index))
            if columns == ALL:
                return table.at_rows(run, rows, self.positional)
            positions, is_single = self._positions(run, columns), is_label(columns)
            part = table.at_columns(positions, is_single)
            assert isinstance(part, KnownTable)
            result = part if rows == ALL else part.at_rows(run, rows, self.positional)
            if isinstance(result, KnownTable) and result.is_row and not result.known.objects:
                # Before pandas 3 the row is taken first, and has the dtype of all the columns.
                if (
                    common_dtype(result.known) is not common_dtype(table.known)
                    or result.parsed != table.parsed
                ):
                    return result.like(result.known.each(lambda column: column.retyped(None)))
            return result
        except Raised:
            return FAILED
        except NotKnown:
            return super().item(run, index)

    def _positions(self, run: Machine, index: Value) -> list[int]:
        columns = self.table.known.columns
        if self.table.rank != 2 and not self.table.is_row:
            raise NotKnown
        if self.positional:
            return sure_positions(self.table.known, index)
        if not isinstance(index, slice):
            return self.table.positions(run, index)
        places: dict[Value, int] = {column.label: at for at, column in enumerate(columns)}
        first, last = ({None: end, **places} for end in (0, len(columns) - 1))
        if index.step is not None or index.start not in first or index.stop not in last:
            raise NotKnown
        return list(range(first[index.start], last[index.stop] + 1))

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        table = self.table
        rows, columns = index if isinstance(index, tuple) and len(index) == 2 else (index, ALL)
        check_stored(run, value)
        if table.is_row:
            return table.set_item(run, UNKNOWN if self.positional else index, value)
        try:
            if not self.positional and not isinstance(rows, (slice, Table, Array)):
                table.become(run, table.known.emptied())  # it may be a new row
                value = UNKNOWN
            labels = (columns,) if isinstance(columns, str) else labels_in(columns)
            if labels is None or self.positional:
                labels = tuple(table.frame.columns[p].label for p in self._positions(run, columns))
            table.overwrite(run, labels, value)
        except (NotKnown, Raised):
            table.forget()


getter(KnownTable, "iloc iat")(lambda run, self: KnownLocator(self, positional=True))
getter(KnownTable, "loc at")(lambda run, self: KnownLocator(self, positional=False))
