"""A `Dataset`, and the methods that choose its rows, its columns and its format."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

from tensorwise.engine.registry import METHODS, getter, method
from tensorwise.libraries.huggingface import declarations
from tensorwise.libraries.huggingface.datasets.cells import Stored, of_column
from tensorwise.libraries.huggingface.padding import entries_of
from tensorwise.libraries.torch.construction import measure
from tensorwise.model.facts.text_data import AbsentKey, BadSetup
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.containers import Dict, Items, List, Many, strings_in
from tensorwise.model.values.dims import Dim, assumed, assumptions_of
from tensorwise.model.values.dtypes import INT64
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import join_dims, kind_of
from tensorwise.model.values.objects import AS_DICT, Builtin, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import Lineage, keyed
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Value
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.parsed import Site

FORMS = {None: None, "python": None, "pt": "torch", "pytorch": "torch", "np": "numpy"}
FORMS |= {"torch": "torch", "numpy": "numpy"}


class Format:
    """`shown`: the columns that a row has, or None for all. `form` may be unknown."""

    def __init__(
        self, form: Value = None, shown: tuple[str, ...] | None = None, transform: Value = None
    ) -> None:
        self.form, self.shown, self.transform = form, shown, transform


class Dataset(Modelled):
    type_names = ("datasets.Dataset", "datasets.arrow_dataset.Dataset", "Sized")

    def __init__(
        self, columns: dict[str, Stored], is_whole: bool, rows: Dim, lineage: Lineage | None = None
    ) -> None:
        self.columns = columns
        self.is_whole = is_whole  # it has no other columns
        self.rows = rows
        self.lineage = lineage or Lineage("the dataset")
        self.format: Value = Format()

    def but(self, **changes: Any) -> Dataset:
        result = copy.copy(self)
        vars(result).update(changes, born=tick(), aliases=(), blur=None)
        return result

    def copied(self) -> Dataset:
        return self.but()

    def reformatted(self, change: Callable[[tuple[str, ...]], Iterable[str]]) -> Value:
        if not isinstance(own := self.format, Format):
            return UNKNOWN
        return Format(own.form, None if own.shown is None else (*change(own.shown),), own.transform)

    def without(self, site: Site | None, names: Iterable[str], how: str) -> Dataset:
        gone, lineage = [name for name in names if name in self.columns], self.lineage
        for name in gone:
            lineage = lineage.without(name, how, site)
        columns = {name: cell for name, cell in self.columns.items() if name not in gone}
        shown = self.reformatted(lambda shown: (name for name in shown if name not in gone))
        return self.but(columns=columns, lineage=lineage, format=shown)

    def lacks(self, run: Machine, names: Iterable[str]) -> bool:
        known = self.lineage.perhaps.union(self.columns)
        absent = next((name for name in names if name not in known), None)
        if absent is None or not self.is_whole:
            return False
        fault = AbsentKey(absent, tuple(self.columns), self.lineage)
        return run.blame(fault, "getitem", {}, self.lineage.assumptions)

    def cells(self, run: Machine, rows: Dim | None, hidden_too: bool = False) -> Value:
        """One row, or a dict of columns with `rows` cells."""
        own = self.format
        if not isinstance(own, Format):
            return UNKNOWN
        if own.transform is not None and rows is None:
            batch = entries_of(self.cells(run, 1, hidden_too))
            if batch is None:
                return UNKNOWN
            row = {key: run.item(part, 0) for key, part in batch.entries.known.items()}
            return Dict(row, MISSING if batch.entries.others is MISSING else UNKNOWN)
        names = self.columns if hidden_too or own.shown is None else own.shown
        lineage = self.lineage
        for name in self.columns.keys() - names:
            lineage = lineage.without(name, "the dataset's format leaves it out", None)
        known: dict[Value, Value] = {
            name: self.columns.get(name, Stored()).shown(run, own.form, rows) for name in names
        }
        is_whole = self.is_whole or names is not self.columns
        result = keyed(known, MISSING if is_whole else Stored().shown(run, own.form, rows), lineage)
        return result if own.transform is None else run.call(own.transform, result)

    def item(self, run: Machine, index: Value) -> Value:
        if kind_of(index) is int:
            return self.cells(run, None)
        if isinstance(index, slice):
            return self.cells(run, run.length(run.item(Many(length=self.rows), index)))
        if not isinstance(index, str) or not isinstance(own := self.format, Format):
            return UNKNOWN
        if self.lacks(run, (index,)):
            return FAILED
        cell, is_lazy = self.columns.get(index, Stored()), declarations.is_since(run, 4, "datasets")
        if own.form is not None or own.transform is not None:
            return UNKNOWN
        cells = Many(cell.shown(run, None), self.rows)
        return Column(cells, measure(run, cells)) if is_lazy else List(cells)

    def iterate(self, run: Machine) -> Items:
        return Many(self.cells(run, None), self.rows)

    def length(self, run: Machine) -> Dim:
        return self.rows

    def join(self, other: Modelled) -> Value:
        """Two splits, or one that is cut short on some paths."""
        assert isinstance(other, Dataset)
        is_alike = (self.columns, self.is_whole) == (other.columns, other.is_whole)
        if is_alike and self.format is other.format:
            return self.but(rows=join_dims(self.rows, other.rows), aliases=(self, other))
        return MISSING


class Column(Modelled):
    """Since version 4 it is no list."""

    type_names = ("datasets.Column", "Sequence", "Iterable", "Sized")

    def __init__(self, cells: Many, measured: Tensor) -> None:
        self.cells, self.measured, self.contents = cells, measured, contents_of(cells)

    def item(self, run: Machine, index: Value) -> Value:
        return run.item(List(self.cells), index)

    def iterate(self, run: Machine) -> Items:
        return self.cells

    def length(self, run: Machine) -> Dim:
        return self.cells.length

    def as_tensor(self) -> Tensor | None:
        is_whole = self.measured.dtype is INT64  # NumPy and torch disagree on floats
        return Tensor(self.measured.shape, INT64 if is_whole else None)


class Splits(Modelled):
    """A `DatasetDict`: a method of a dataset acts on each split."""

    type_names = ("datasets.DatasetDict", "builtins.dict", "Mapping")

    def __init__(self, splits: Dict) -> None:
        self.splits = splits

    def attribute(self, run: Machine, name: str) -> Value:
        if name in ("keys", "values", "items", "get", "pop", "update"):
            return run.attribute(self.splits, name)
        if name in ("column_names", "num_rows"):
            return self._each(lambda split: run.attribute(split, name))
        if name not in METHODS[Dataset]:
            return UNKNOWN

        def act(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
            done = self._each(lambda split: run.call_method(split, name, *args, **kwargs))
            failed = (it for it in done.entries.known.values() if it is FAILED)
            return None if name.startswith(("set_", "reset_")) else next(failed, Splits(done))

        return Builtin(f"datasets.{name}", act)

    def _each(self, action: Callable[[Value], Value]) -> Dict:
        entries = self.splits.entries
        known = {name: action(split) for name, split in entries.known.items()}
        return Dict(known, MISSING if entries.others is MISSING else action(entries.others))

    def item(self, run: Machine, index: Value) -> Value:
        if kind_of(index) is int:
            problem = "this holds several splits, and has no rows of its own: pick one, as in"
            run.blame(BadSetup(f"{problem} `[{self.first!r}]`"), "getitem")
            return FAILED
        found, others = run.item(self.splits, index), self.splits.entries.others
        if found is others and isinstance(found, Dataset):  # it stands for each split
            found = found.but(rows=some_size())
            if isinstance(index, str):
                self.set_item(run, index, found)
        return found

    @property
    def first(self) -> Value:
        return next(iter(self.splits.entries.known), "train")

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        run.set_item(self.splits, index, value)

    def iterate(self, run: Machine) -> Items:
        return run.iterate(self.splits)


def splits(known: dict[Value, Value], others: Value = MISSING) -> Splits:
    return Splits(keyed(known, others, Lineage("the dict of splits")))


def names_in(value: Value) -> tuple[str, ...] | None:
    """One name, or a list of them."""
    return strings_in((value,) if isinstance(value, str) else value)


def vague(rows: Dim | None = None) -> Dataset:
    return Dataset({}, False, some_size() if rows is None else rows)


method(Splits, AS_DICT)(lambda run, self: self.splits)
getter(Dataset, "num_rows")(lambda run, self: self.rows)
getter(Dataset, "column_names")(lambda run, it: List([*it.columns]) if it.is_whole else UNKNOWN)


@method(Dataset, "remove_columns")
def remove(run: Machine, self: Dataset, column_names: Value) -> Value:
    names = names_in(column_names)
    if names is None:
        return vague(self.rows).but(format=self.format)
    return FAILED if self.lacks(run, names) else self.without(run.site, names, "it is removed")


@method(Dataset, "select_columns")
def _select_columns(run: Machine, self: Dataset, column_names: Value) -> Value:
    names = names_in(column_names)
    if names is None or self.lacks(run, names):
        return vague(self.rows).but(format=self.format) if names is None else FAILED
    result = self.without(run.site, self.columns.keys() - names, "it is not among those selected")
    return result.but(columns=dict.fromkeys(names, Stored()) | result.columns, is_whole=True)


@method(Dataset, "rename_columns")
def _rename_all(run: Machine, self: Dataset, column_mapping: Value) -> Value:
    given = entries_of(column_mapping)
    if given is None or given.entries.others is not MISSING:
        return UNKNOWN
    old, new = names_in(tuple(given.entries.known)), names_in(tuple(given.entries.known.values()))
    if old is None or new is None or self.lacks(run, old):
        return UNKNOWN if old is None or new is None else FAILED
    renamed, lineage = dict(zip(old, new, strict=True)), self.lineage
    for name, to in renamed.items():
        lineage = lineage.without(name, f"it is renamed to {to!r}", run.site, to)
    columns = {renamed[name]: Stored() for name in old if name not in self.columns}
    columns |= {renamed.get(name, name): cell for name, cell in self.columns.items()}
    shown = self.reformatted(lambda shown: (renamed.get(name, name) for name in shown))
    return self.but(columns=columns, lineage=lineage, format=shown)


@method(Dataset, "rename_column")
def _rename(
    run: Machine, self: Dataset, original_column_name: Value, new_column_name: Value
) -> Value:
    if not isinstance(original_column_name, str):
        return UNKNOWN
    return _rename_all(run, self, Dict({original_column_name: new_column_name}))


@method(Dataset, "add_column")
def _add_column(run: Machine, self: Dataset, name: Value, column: Value) -> Value:
    if not isinstance(name, str):
        return UNKNOWN
    shown = self.reformatted(lambda shown: (*shown, name))
    return self.but(columns=self.columns | {name: of_column(run, column)}, format=shown)


@method(Dataset, "cast_column class_encode_column")
def _recast(run: Machine, self: Dataset, column: Value, *args: Value, **options: Value) -> Value:
    names = names_in(column)
    return self.but(columns=self.columns | dict.fromkeys(names, Stored())) if names else UNKNOWN


@method(Dataset, "cast")
def _cast(run: Machine, self: Dataset, *args: Value, **options: Value) -> Value:
    return self.but(columns=dict.fromkeys(self.columns, Stored()))


method(Dataset, "shuffle sort flatten_indices")(lambda run, self, *args, **options: self.but())
method(Dataset, "save_to_disk")(lambda run, self, *args, **options: None)


def some_rows(self: Dataset, rows: Dim) -> Dataset:
    return self.but(columns={name: c.unranged() for name, c in self.columns.items()}, rows=rows)


@method(Dataset, "select")
def _select(run: Machine, self: Dataset, indices: Value, **options: Value) -> Value:
    return some_rows(self, run.length(indices))


method(Dataset, "take skip shard")(lambda run, self, *args, **kw: some_rows(self, some_size()))


@method(Dataset, "train_test_split")
def _split(run: Machine, self: Dataset, test_size: Value = None, **options: Value) -> Value:
    rows: list[Dim] = [some_size(), some_size()]
    share, total = 0.25 if test_size is None else test_size, self.rows
    if isinstance(total, int) and isinstance(share, (int, float)) and "train_size" not in options:
        test = math.ceil(share * total) if isinstance(share, float) else share
        rows = [assumed(n, assumptions_of(total, share)) for n in (total - test, test)]
    train = self.but(rows=rows[0]) if "shuffle" not in options else some_rows(self, rows[0])
    return splits({"train": train, "test": some_rows(self, rows[1])})


def _format(
    run: Machine, self: Dataset, type: Value = None, columns: Value = None, **options: Value
) -> Value:
    shown = names_in(columns)
    if shown is not None and self.lacks(run, shown):
        return UNKNOWN
    is_plain = (type is None or isinstance(type, str)) and type in FORMS and not options
    return Format(FORMS[type], shown) if is_plain and (shown or columns is None) else UNKNOWN  # type: ignore[index]


def _transform(run: Machine, self: Dataset, transform: Value, **options: Value) -> Value:
    return UNKNOWN if options else Format(transform=transform)


@method(Dataset, "formatted_as")
def _format_for_a_while(run: Machine, self: Dataset, *args: Value, **options: Value) -> Value:
    run.heap.set(self, "format", UNKNOWN)
    return UNKNOWN


@method(Dataset, "with_format set_format reset_format with_transform set_transform reset_transform")
def _reformat(called: str, run: Machine, self: Dataset, *args: Value, **options: Value) -> Value:
    choose: Callable[..., Value] = _format if called.endswith("format") else _transform
    chosen = choose(run, self, *args, **options) if len(args) < 3 else UNKNOWN
    if called.startswith("with"):
        return self.but(format=chosen)
    run.heap.set(self, "format", chosen)
    return None
