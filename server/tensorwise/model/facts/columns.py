"""Columns of data files that a program cannot use as it tries to."""

from __future__ import annotations

from enum import Enum, auto

from tensorwise.model.facts.core import Fact, Fault
from tensorwise.model.values.columns import Column, Source
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.unknown import Value


class DataRead(Fact):
    """Without one, no rule need look for the cells of a file."""

    outlasts_muting = True
    columns: int = 0


class MissingColumn(Fault):
    """Also an array that a .npz file lacks."""

    label: str | int
    labels: tuple[str | int, ...]  # those that are there, and that the file's header spells
    source: Source
    noun: str = "column"


class ObjectsAsTensor(Fault):
    """An array of Python objects is made a tensor, or is batched."""

    data: Value
    contents: Contents


class NotNumbers(Fault):
    """A column with text is converted to numbers, or one with blanks to integers."""

    column: Column
    has_text: bool


class PositionAsLabel(Fault):
    """`frame[i]`; or with `has_gaps`, a loader's position is looked up among the rows' labels."""

    has_gaps: bool


class RowAsHeader(Fact):
    """pandas is left to take a file's first line for its header, and it is like the other rows."""

    file: str


class FloatsAsIntegers(Fact):
    """soundfile is asked for the integers of a file that stores floats."""

    file: str


class Misreading(Enum):
    LINES_AS_DOCUMENT = auto()
    DOCUMENT_AS_LINES = auto()
    PICKLED = auto()  # without `allow_pickle`
    BOXED = auto()  # an array of one object is used as that object


class Misread(Fault):
    file: str
    how: Misreading
