"""Rows that a program reads by hand: with the `csv` module, or with `json.loads` line by line."""

from __future__ import annotations

from contextlib import suppress

from tensorwise.engine import files
from tensorwise.engine.registry import function, getter, method
from tensorwise.libraries.numpy.files import load_sheet, misread
from tensorwise.libraries.python.files import FileText, OpenFile
from tensorwise.model.facts.columns import Misreading
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import Cell, cell_of
from tensorwise.model.values.containers import Dict, Items, List, Many
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.dims import Dim, symbol
from tensorwise.model.values.joins import element_of
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, NotKnown, Value
from tensorwise.project.readers import tables
from tensorwise.project.readers.json_files import has_record_lines


def record_of(contents: Contents) -> Dict:
    """Any one row, as a dict of Python values. A key that some rows lack counts as there."""
    rows = contents.drawn()
    known: dict[Value, Value] = {
        column.label: python_value(rows.at_columns([place]).along(None))
        for place, column in enumerate(rows.columns)
    }
    return Dict(known, MISSING if contents.rows.complete else UNKNOWN)


def python_value(contents: Contents) -> Value:
    """Any one cell of a single column, as JSON gives it."""
    (column,) = contents.columns
    kinds = set(map(type, column.values or ()))
    if kinds == {tuple}:
        return _list_in(contents)
    if not kinds or not kinds <= {int, float, str, bool}:
        return UNKNOWN
    if kinds == {bool} or len(kinds) > 1:
        return Cell(contents, bool if kinds == {bool} else None)
    return cell_of(contents, kinds.pop())


def _list_in(contents: Contents) -> Value:
    lists = contents.columns[0].values or ()
    lengths = set(map(len, lists))
    is_even = len(lengths) == 1 and contents.rows.complete
    inner = contents.each(lambda c: c.with_cells(item for items in lists for item in items))
    return List(Many(python_value(inner), contents.size(lengths.pop()) if is_even else None))


def check_json_layout(run: Machine, file: Value, by_line: bool) -> None:
    """JSON Lines are not one document, nor are a document's lines records."""
    encoding = getattr(file, "encoding", "utf-8")
    with suppress(files.NoFile):
        if isinstance(encoding, str):
            if files.read(run, file, has_record_lines, str(encoding)) is (not by_line):
                how = Misreading.DOCUMENT_AS_LINES if by_line else Misreading.LINES_AS_DOCUMENT
                misread(run, file, how)


def json_record(run: Machine, line: FileText) -> Dict:
    """`json.loads(line)`. Raises NoFile."""
    encoding = line.file.encoding if line.file.is_text else "utf-8"
    if not isinstance(encoding, str) or line.start != 0:
        raise NotKnown
    if not isinstance(contents := line.file.parsed, Contents):
        try:
            sheet = files.read(run, line.file, tables.read_json_lines, str(encoding))
        except files.NoFile:
            check_json_layout(run, line.file, by_line=True)
            raise
        contents = line.file.parsed = load_sheet(run, line.file, sheet)
    return record_of(contents)


class RowReader(Modelled):
    """`csv.reader`, or with `names` a `csv.DictReader`."""

    is_truthy = True

    def __init__(self, contents: Contents, names: tuple[Value, ...] | None) -> None:
        self.rows: Value = contents
        self.width, self.names = len(contents.columns), names

    def iterate(self, run: Machine) -> Items:
        contents = self.rows
        cells: list[Value] = [SOME_STR] * self.width
        count: Dim = symbol(minimum=0)
        if isinstance(contents, Contents):
            rows, count = contents.drawn(), contents.rows.count
            cells = [Cell(rows.at_columns([at]).along(None), str) for at in range(self.width)]
        run.heap.set(self, "rows", UNKNOWN)
        if self.names is None:
            return Many(List(cells), count)
        return Many(Dict(dict(zip(self.names, cells, strict=True))), count)


@method(RowReader, "__next__")
def _next_row(run: Machine, self: RowReader) -> Value:
    contents = self.rows
    row = element_of(self.iterate(run))
    if isinstance(contents, Contents):
        run.heap.set(self, "rows", contents.at_rows(slice(1, None)))
    return List([SOME_STR] * self.width) if self.names is None else row


getter(RowReader, "fieldnames")(lambda run, self: List(self.names) if self.names else UNKNOWN)


@function("reader DictReader", "csv.")
def _reader(called: str, run: Machine, f: Value, *, delimiter: Value = ",") -> Value:
    if not isinstance(f, OpenFile) or not f.is_text or not isinstance(f.encoding, str):
        raise NotKnown
    if not isinstance(delimiter, str) or len(delimiter) != 1 or not isinstance(f.lines_read, int):
        raise NotKnown
    layout = tables.Layout(str(delimiter), str(f.encoding), skip_lines=int(f.lines_read))
    run.heap.set(f, "lines_read", UNKNOWN)
    sheet = files.read(run, f, tables.read_texts, layout, has_header := called == "DictReader")
    names = tuple(field.name for field in sheet.fields) if has_header else None
    return RowReader(load_sheet(run, f, sheet), names)
