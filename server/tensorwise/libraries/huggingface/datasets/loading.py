"""Where a dataset comes from: Python's lists, a DataFrame, or a local file."""

from __future__ import annotations

from tensorwise.engine import files
from tensorwise.engine.registry import function
from tensorwise.libraries.huggingface.datasets.cells import Stored, of_cells, of_column, stored
from tensorwise.libraries.huggingface.datasets.dataset import Dataset, names_in, splits, vague
from tensorwise.libraries.huggingface.padding import entries_of
from tensorwise.libraries.numpy.files import load_sheet
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import cell_of, contents_of
from tensorwise.model.values.containers import count_of, items_of, members_of
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.joins import element_of
from tensorwise.model.values.objects import Kwargs
from tensorwise.model.values.tokens import Lineage
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size
from tensorwise.project.readers.tables import Field, Layout, read_csv, read_json_lines

INDEX = "__index_level_0__"
HARMLESS = {"cache_dir", "keep_in_memory", "num_proc", "download_mode", "split", "data_files"}


@function("datasets.Dataset.from_dict")
def _of_dict(run: Machine, mapping: Value, **options: Value) -> Value:
    given = entries_of(mapping)
    if given is None or not names_in(tuple(given.entries.known)) or "features" in options:
        return vague()
    known = given.entries.known
    columns = {str(name): of_column(run, cells) for name, cells in known.items()}
    return Dataset(columns, given.entries.others is MISSING, run.length(next(iter(known.values()))))


@function("datasets.Dataset.from_list")
def _of_list(run: Machine, mapping: Value, **options: Value) -> Value:
    items = run.iterate(mapping)
    listed = [entries_of(row) for row in members_of(items)]
    rows = [row.entries.known for row in listed if row is not None]
    if not rows or len(rows) < len(listed) or not listed[0] or "features" in options:
        return vague()
    if not isinstance(items, tuple):
        columns = {str(name): stored(cell) for name, cell in rows[0].items()}
    else:
        columns = {str(name): of_cells(run, [row.get(name) for row in rows]) for name in rows[0]}
    return Dataset(columns, listed[0].entries.others is MISSING, count_of(items))


@function("datasets.Dataset.from_generator")
def _of_generator(run: Machine, generator: Value, **options: Value) -> Value:
    return vague() if options else _of_list(run, run.call(generator))


@function("datasets.Dataset.from_pandas")
def _of_frame(run: Machine, df: Value, **options: Value) -> Value:
    names = names_in(run.iterate(run.attribute(df, "columns")))
    if names is None or "features" in options:
        return vague()
    columns = {
        name: of_column(run, run.call_method(run.item(df, name), "tolist")) for name in names
    }
    contents = contents_of(df)
    if contents is None:
        return Dataset(columns, False, run.length(df))
    # An index that is not a plain range becomes a column.
    perhaps = frozenset([INDEX, *(name for source in contents.sources for name in source.labels)])
    lineage = Lineage("the dataset", {}, contents.assumptions, perhaps - columns.keys())
    return Dataset(columns, True, run.length(df), lineage)


@function("datasets.DatasetDict")
def _splits(run: Machine, given: Value = MISSING, /, **named: Value) -> Value:
    known = entries_of(given) if given is not MISSING else None
    if UNKNOWN_KEYWORDS in named or (given is not MISSING and known is None):
        return UNKNOWN
    others = known.entries.others if known else MISSING
    return splits((known.entries.known if known else {}) | dict(named.items()), others)


def _of_field(run: Machine, field: Field, contents: Contents) -> Stored:
    kinds, is_complete = field.kinds, contents.rows.complete
    if kinds and kinds <= {str, type(None)}:
        return Stored((), cell_of(contents.drawn(), str))
    if not kinds or not is_complete or type(None) in kinds:
        return Stored()  # a later row, or a blank, may make floats of integers
    if kinds <= {int, float}:
        return Stored((), cell_of(contents.drawn(), float if float in kinds else int))
    return of_cells(run, field.cells) if len(kinds) == 1 else Stored()


def _of_file(run: Machine, kind: Value, path: Value, options: Kwargs) -> Dataset:
    paths = items_of(path)
    path = element_of(paths) if isinstance(paths, tuple) and len(paths) == 1 else path
    separator = options.get("delimiter", options.get("sep", ","))
    is_plain = HARMLESS.issuperset(options.keys() - {"sep", "delimiter"})
    if kind == "text":
        return Dataset({"text": Stored((), SOME_STR)}, True, some_size())
    if kind not in ("csv", "json") or not is_plain or not isinstance(separator, str):
        return vague()
    try:
        if kind == "json":
            sheet = files.read(run, path, read_json_lines)
        elif len(separator) == 1:
            sheet = files.read(run, path, read_csv, Layout(str(separator)))
        else:
            return vague()
    except files.NoFile:
        return vague()
    contents = load_sheet(run, path, sheet)
    columns = {
        str(field.name): _of_field(run, field, contents.at_columns([position]).along(None))
        for position, field in enumerate(sheet.fields)
    }
    lineage = Lineage("the dataset", {}, contents.assumptions)
    return Dataset(columns, sheet.complete or kind == "csv", contents.rows.count, lineage)


@function("datasets.load_dataset")
def _load(run: Machine, path: Value, *args: Value, **options: Value) -> Value:
    if len(args) > 1 or UNKNOWN_KEYWORDS in options or options.get("streaming", False) is not False:
        return UNKNOWN
    named, split = options.get("data_files"), options.get("split")
    given = entries_of(named)
    is_listed = given is not None or items_of(named) is not None or files.absolute(run, named)
    paths = given.entries.known if given else {"train": named} if is_listed else {}
    known: dict[Value, Value] = {n: _of_file(run, path, it, options) for n, it in paths.items()}
    if split is None:
        is_whole = is_listed and (given is None or given.entries.others is MISSING)
        return splits(known, MISSING if is_whole else vague())
    if not isinstance(split, str):
        return UNKNOWN
    return known.get(split, vague())


@function("csv json", "datasets.Dataset.from_")
def _read(called: str, run: Machine, path_or_paths: Value, **options: Value) -> Value:
    return UNKNOWN if entries_of(path_or_paths) else _of_file(run, called, path_or_paths, options)
