"""A DataFrame or a Series whose columns are known. What we cannot follow gives a plain `Table`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.engine.detectors.readers import check_stored
from tensorwise.engine.registry import getter, method
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.numpy.indexing import python_cell, shape_at
from tensorwise.libraries.tables.arithmetic import operated
from tensorwise.libraries.tables.frames import PROPERTIES, Member, Table
from tensorwise.libraries.tables.labels import Label, Labels, is_label, labels_in, sure_labels
from tensorwise.libraries.tables.parts import (
    assigned,
    cell,
    common_dtype,
    filtered,
    is_parsed,
    objects_among,
    only_dtype,
    sure_positions,
)
from tensorwise.model.facts.columns import MissingColumn, PositionAsLabel
from tensorwise.model.machine import Machine
from tensorwise.model.values.columns import Column, Holds
from tensorwise.model.values.containers import Dict, Items, List, Many
from tensorwise.model.values.contents import ALL, Contents, Order
from tensorwise.model.values.dims import Dim, Poly
from tensorwise.model.values.dtypes import BOOL, FLOAT64, INT64
from tensorwise.model.values.forms import Form
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import AS_DICT, Modelled
from tensorwise.model.values.unknown import FAILED, UNKNOWN, NotKnown, Value

MAX_UNROLLED = 100


class Raised(Exception):
    """The call fails, and that has been recorded."""


class KnownTable(Table):
    """A Series is one column, or with `is_row` one value for each of the columns."""

    parent: KnownTable | None = None  # before pandas 3, a change to a column reached its frame

    def __init__(self, contents: Contents, rank: int = 2, is_row: bool = False) -> None:
        width, parsed = len(contents.columns), is_parsed(contents)
        super().__init__(rank, width if rank == 2 else None, only_dtype(contents), parsed)
        self.is_row = is_row
        self.contents: Value = contents.along(-1 if rank == 2 or is_row else None)

    @property
    def known(self) -> Contents:
        if not isinstance(self.contents, Contents):
            raise NotKnown
        return self.contents

    @property
    def frame(self) -> Contents:
        if self.rank != 2:
            raise NotKnown
        return self.known

    @property
    def series(self) -> Column:
        if self.rank == 2 or self.is_row:
            raise NotKnown
        return self.known.columns[0]

    @property
    def form(self) -> Form | None:
        is_series = self.rank == 1 and isinstance(self.contents, Contents)
        return Form.SERIES if is_series else super().form

    @property
    def is_mask(self) -> bool:
        return self.dtype is BOOL

    def like(self, contents: Contents) -> KnownTable:
        return KnownTable(contents, self.rank or 2, self.is_row)

    def each(self, change: Callable[[Column], Column]) -> KnownTable:
        if self.is_row:
            raise NotKnown
        return self.like(self.known.each(change))

    def become(self, run: Machine, contents: Contents) -> None:
        """What a plain table knows is not journaled, so it keeps only what holds on every path."""
        self._disturb_parent()
        self.parsed &= is_parsed(contents)
        self.dtype = self.dtype if self.dtype is only_dtype(contents) else None
        self.columns = self.columns if self.columns == len(contents.columns) else None
        run.heap.set(self, "contents", contents)

    def sift(self, run: Machine) -> None:
        if isinstance(self.contents, Contents):
            self.contents.sift(run.heap)

    def _disturb_parent(self) -> None:
        if self.parent is not None and isinstance(whole := self.parent.contents, Contents):
            labels = {column.label for column in getattr(self.contents, "columns", ())}
            self.parent.dtype = None
            self.parent.contents = whole.each(lambda c: c.unfollowed() if c.label in labels else c)

    def forget(self) -> None:
        super().forget()
        self._disturb_parent()
        self.contents = None
        for alias in self.aliases:
            if isinstance(alias, KnownTable):
                alias.forget()

    def disturb(self) -> None:
        self.forget()

    def surrender(self, run: Machine) -> None:
        self.forget()

    def copied(self) -> Modelled:
        return self.like(self.contents) if isinstance(self.contents, Contents) else self

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, KnownTable)
        if isinstance(self.contents, Contents) and isinstance(other.contents, Contents):
            alike = (self.rank, self.is_row) == (other.rank, other.is_row)
            if alike and isinstance(both := self.contents.join(other.contents), Contents):
                result = self.like(both)
                result.aliases = (self, other)
                return result
        result = copy.copy(self)
        vars(result).update(vars(super().join(other)), contents=None, aliases=(self, other))
        result.is_row = self.is_row and other.is_row
        return result

    def covers(self, other: Modelled) -> bool:
        assert isinstance(other, KnownTable)
        mine, theirs = self.contents, other.contents
        return not isinstance(mine, Contents) or (
            isinstance(theirs, Contents) and mine.covers(theirs)
        )

    def as_array(self) -> Array:
        if not isinstance(contents := self.contents, Contents):
            return super().as_array()
        width, dtype = contents.size(len(contents.columns)), common_dtype(contents)
        shape = (width,) if self.is_row else (contents.rows.count, width)[: self.rank]
        result = Array(shape, dtype)
        result.parsed = dtype is None and is_parsed(contents)
        contents = replace(contents, objects=contents.objects or objects_among(contents.columns))
        if len(contents.columns) == 1:
            contents = contents.along(None)
        return result.holding(contents.each(lambda c: c.retyped(dtype)) if dtype else contents)

    def length(self, run: Machine) -> Dim:
        return self.as_array().length(run)

    def iterate(self, run: Machine) -> Items:
        if not isinstance(contents := self.contents, Contents) or self.is_row:
            return Many(UNKNOWN, self.length(run))
        if self.rank == 2:
            return tuple(column.label for column in contents.columns)
        if self.is_mask:
            contents.sift(run.heap)
        return Many(python_cell(contents.drawn(), None), contents.rows.count)

    def attribute(self, run: Machine, name: str) -> Value:
        if name == "pipe":
            self.forget()
        if name in ("groupby", "query", "where", "mask"):
            self.sift(run)
        with suppress(NotKnown):
            if (self.rank == 2 or self.is_row) and name not in PROPERTIES | SHADOWING:
                if any(column.label == name for column in self.known.columns):
                    return self.item(run, name)
        return super().attribute(run, name)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        columns = getattr(self.contents, "columns", ())
        labels = labels_in(value)
        if name == "columns" and labels is not None and len(set(labels)) == len(columns):
            renamed = (replace(c, label=new) for c, new in zip(columns, labels, strict=False))
            self.become(run, self.known.with_columns(renamed))
        elif name == "index" and columns and not self.is_row:
            self.become(run, self.known.indexed_anew())
        elif name != "columns" and any(column.label == name for column in columns):
            self.set_item(run, name, value)
        else:
            self.forget()

    def positions(self, run: Machine, index: Value) -> list[int]:
        """Of a label or a list of them."""
        contents, labels = self.known, sure_labels(index)
        places = {column.label: place for place, column in enumerate(contents.columns)}
        missing = next((label for label in labels if label not in places), None)
        if missing is None:
            return [places[label] for label in labels]
        if run.undecided or not contents.sources or (self.is_row and isinstance(missing, int)):
            raise NotKnown
        source = contents.sources[0]
        named = tuple(c.label for c in contents.columns if c.origin and c.origin.name == c.label)
        fault = MissingColumn(missing, named, source)
        run.blame(fault, "column", {}, contents.assumptions)
        raise Raised

    def at_columns(self, positions: Sequence[int], is_single: bool) -> Value:
        picked = self.known.at_columns(positions)
        if len(set(positions)) < len(positions) or not positions:
            raise NotKnown
        if not is_single:
            return self.like(picked)
        if self.is_row:
            return cell(picked)
        result = KnownTable(picked, 1)
        result.parent = self
        return result

    def at_rows(self, run: Machine, index: Value, by_position: bool) -> Value:
        contents = self.known
        if isinstance(index, Table) and index.dtype is BOOL and index.rank != 2:
            return self.like(filtered(contents, index))
        is_single = kind_of(index) is int
        if not by_position and contents.rows.has_gaps and _counts_all(index):
            self._refuse(run, has_gaps=True)
        if not (is_single or isinstance(index, (slice, List)) or getattr(index, "shape", None)):
            raise NotKnown
        is_drawn = isinstance(index, Poly) or getattr(index, "is_draw", False)
        if by_position or index == ALL or is_drawn:
            sizes = shape_at((contents.rows.count,), index)
            picked = contents.at_rows(index, sizes[0] if sizes and by_position else None)
        else:
            picked = contents.emptied()
        if not is_single:
            is_later = isinstance(index, slice) and isinstance(index.start, int) and index.start > 0
            is_later = is_later and by_position and contents.rows.order is Order.FILE
            is_fold = (
                isinstance(index, Array) and index.is_draw and not isinstance(index.dims[0], int)
            )
            thinned = picked.thinned_from(contents, is_later)
            return self.like(thinned if is_later or is_fold else picked)
        return row_of(picked) if self.rank == 2 else cell(picked)

    def _refuse(self, run: Machine, has_gaps: bool) -> None:
        if not run.undecided:
            relied = self.known.assumptions if has_gaps else NO_ASSUMPTIONS
            run.blame(PositionAsLabel(has_gaps), "getitem", {}, relied)
            raise Raised

    def item(self, run: Machine, index: Value) -> Value:
        try:
            if self.rank == 2 and all(isinstance(c.label, str) for c in self.known.columns):
                parts = index if isinstance(index, tuple) else ()
                if _counts_all(index) or any(isinstance(part, slice) for part in parts):
                    self._refuse(run, has_gaps=False)
            if self.is_row and isinstance(index, slice):
                return self.at_columns(sure_positions(self.known, index), False)
            if self.is_row or (self.rank == 2 and (is_label(index) or labels_in(index))):
                return self.at_columns(self.positions(run, index), is_label(index))
            if self.rank == 1 or isinstance(index, (slice, Table)) or _is_bools(index):
                return self.at_rows(run, index, by_position=isinstance(index, slice))
        except Raised:
            return FAILED
        except NotKnown:
            pass
        result = super().item(run, index)
        if isinstance(result, Table) and result.rank != 2:
            member = Member(self)  # a change to it may reach this table
            member.rank, member.parsed = result.rank, result.all_parsed
            return member
        return result

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        check_stored(run, value)
        try:
            if self.is_row and not any(it.label == index for it in self.known.columns):
                raise NotKnown  # it may be a new entry
            if self.rank == 1:
                if not self.is_row and kind_of(index):
                    self.become(run, self.known.emptied())  # it may be a new row
                self.overwrite(run, [column.label for column in self.known.columns], value)
            else:
                self.become(run, assigned(self.frame, index, value))
                # So that a loop over the columns is unrolled.
                run.layer_picks += len(self.frame.columns) <= MAX_UNROLLED
        except NotKnown:
            self.contents = None
            super().set_item(run, index, value)

    def overwrite(self, run: Machine, labels: Iterable[Label], value: Value) -> None:
        """Some of their cells."""
        columns = {column.label: column for column in self.known.columns}
        for label in labels:
            old = columns.get(label, Column(label, None))
            kind = kind_of(value)
            keeps = (old.dtype, kind) in ((FLOAT64, int), (FLOAT64, float), (INT64, int))
            columns[label] = Column(label, old.dtype if keeps else None, old.origin)
        self.become(run, self.known.with_columns(columns.values()))

    def operate(self, run: Machine, operator: str, other: Value, reflected: bool) -> Value:
        with suppress(NotKnown):
            return self.like(operated(run, self.known, operator, other, reflected))
        return super().operate(run, operator, other, reflected)


# Methods of a DataFrame that are also common names of columns.
SHADOWING = frozenset(
    "count rank mode product sum diff add mask where all any info last first".split()
)


def _counts_all(index: Value) -> bool:
    return isinstance(index, Poly) and index.symbol is not None and index.symbol.counts_all


def _is_bools(index: Value) -> bool:
    return isinstance(index, Array) and index.dtype is BOOL and len(index.shape or ()) == 1


def row_of(contents: Contents) -> KnownTable:
    """The values of one row are given one dtype."""
    objects, dtype = objects_among(contents.columns), common_dtype(contents)
    if not objects:
        held = dtype or (Holds.PARSED if is_parsed(contents) else None)
        contents = contents.each(lambda column: column.retyped(held))
    order = Order.OTHER if contents.rows.order is Order.FILE else contents.rows.order
    return KnownTable(replace(contents.ordered(order), objects=objects), 1, is_row=True)


@getter(KnownTable, "columns")
def _labels(run: Machine, self: KnownTable) -> Value:
    if self.rank != 2 or not isinstance(self.contents, Contents):
        return Member(self)
    return Labels(self, (column.label for column in self.contents.columns))


@method(KnownTable, AS_DICT)
def _as_dict(run: Machine, self: KnownTable) -> Value:
    labels = labels_in(_labels(run, self))
    return UNKNOWN if labels is None else Dict(dict.fromkeys(labels, UNKNOWN))


@getter(KnownTable, "index")
def _index(run: Machine, self: KnownTable) -> Value:
    self.sift(run)
    return Table(1)


@getter(KnownTable, "values")
def values(run: Machine, self: KnownTable) -> Array:
    if self.is_mask:
        self.sift(run)
    return self.as_array()
