"""Computes with the names in a folder, entry by entry."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from tensorwise.engine import files
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import Cell, contents_of
from tensorwise.model.values.containers import List
from tensorwise.model.values.dims import Dim, Poly, assumed, assumptions_of, less
from tensorwise.model.values.drawn import ANY_NUMBER, ANY_TEXT, Drawn, Entry, Pattern
from tensorwise.model.values.unknown import MISSING, Unknown, Value
from tensorwise.project.inputs import Listing
from tensorwise.project.readers.images import SUFFIXES

_HOLES = {ANY_TEXT: ".*", ANY_NUMBER: r"\d+"}


def settled(value: Value, entry: Entry | None) -> Value:
    """The string that it is for this entry, if it has to do with it."""
    if entry is None or not isinstance(value, Drawn) or (text := value.text_for(entry)) is None:
        return value
    return assumed(text, value.relied) if value.relied else text


def note_for_trial(run: Machine, drawn: Drawn, entry: Entry) -> str:
    """The code that reads this file is worth trying with it alone. Gives its name in messages."""
    name = files.display_name(run, text := drawn.texts[entry])
    run.draws.worth_trying[entry] = name, files.rests_on(run, text) | drawn.relied
    return name


def _is_plain(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, (str, int, float))


def each(run: Machine, compute: Callable[..., object], *operands: Value) -> Value:
    """`compute` on Python's own values, for each entry. MISSING if that tells nothing."""
    drawn = [it for it in map(files.spelling, operands) if isinstance(it, Drawn)]
    if not drawn:
        return MISSING
    given = [settled(files.spelling(it), run.draws.picked) for it in operands]
    if not all(isinstance(it, Drawn) or _is_plain(it) for it in given):
        return MISSING
    is_open = any(isinstance(it, Drawn) for it in given)
    deepest = max(drawn, key=lambda it: len(next(iter(it.texts), ())))
    results: dict[Entry, Any] = {}
    for entry in deepest.texts if is_open else [()]:
        parts = [it.text_for(entry) if isinstance(it, Drawn) else it for it in given]
        if parts.count(None) > given.count(None):
            return MISSING  # they come from listings that have nothing to do with each other
        try:
            results[entry] = result = compute(*parts)
        except (TypeError, ValueError, LookupError, OverflowError):
            return MISSING
        if result is None or len(str(result)) > files.MAX_PATH:
            return MISSING
    if not is_open:
        return List(results[()]) if isinstance(results[()], list) else results[()]
    relied = assumptions_of(*given).union(*(it.relied for it in drawn))
    is_whole, is_met = all(it.is_whole for it in drawn), all(it.is_met for it in drawn)
    return _gathered(results, Drawn({}, is_whole, is_met, relied))


def _gathered(results: dict[Entry, Any], like: Drawn) -> Value:
    first = next(iter(results.values()), None)
    if isinstance(first, str):
        return like.with_texts(results)
    if not isinstance(first, (list, tuple)) or len(set(map(len, results.values()))) > 1:
        return MISSING
    columns = zip(*results.values(), strict=True)
    parts = tuple(like.with_texts(dict(zip(results, it, strict=True))) for it in columns)
    return List(parts) if isinstance(first, list) else parts


def composed(run: Machine, compute: Callable[..., str], *operands: Value) -> Value:
    """As `each`, where `compute` only strings its operands together, so some may be unknown."""
    if (result := each(run, compute, *operands)) is not MISSING:
        return result
    given = tuple(map(files.spelling, operands))
    if all(map(_is_plain, given)) or not any(isinstance(it, (str, Pattern)) for it in given):
        return MISSING
    try:
        text = compute(*map(_with_holes, given))
    except (TypeError, ValueError, LookupError):
        return MISSING
    folder, name = os.path.split(text)
    is_vague = name == ANY_TEXT and folder
    if not _has_holes(name) or _has_holes(folder) or len(text) > files.MAX_PATH:
        return MISSING
    if not is_vague and not name.lower().endswith(SUFFIXES):
        return MISSING
    relied = assumptions_of(given).union(*(it.relied for it in given if isinstance(it, Pattern)))
    cells = (it.cell if isinstance(it, Pattern) else it for it in given)
    cell = next((it for it in cells if isinstance(it, (Cell, Poly)) and contents_of(it)), None)
    pattern = Pattern(
        text, relied, cell if text.count(ANY_TEXT) + text.count(ANY_NUMBER) == 1 else None
    )
    if lost := next((it for it in given if isinstance(it, Unknown) and it.reason), None):
        pattern.reason, pattern.site = lost.reason, lost.site
    return pattern


class _Number(str):
    def __format__(self, spec: str) -> str:
        return self if re.fullmatch(r"(0\d+)?d?", spec) else ANY_TEXT


def _with_holes(value: Value) -> Value:
    if isinstance(value, Pattern):
        return value.text
    if isinstance(value, (str, int, float)):
        return value
    is_any = isinstance(value, Poly) and value.symbol and value.symbol.maximum is None
    return _Number(ANY_NUMBER) if is_any else ANY_TEXT


def _has_holes(text: str) -> bool:
    return ANY_TEXT in text or ANY_NUMBER in text


def listing(run: Machine, folder: Value) -> Listing:
    """Raises NoFile, also where the program may have put something into the folder."""
    path = files.locate(run, os.curdir if folder == "" else folder)
    touched = (*run.heap.files.vars, *map(str, run.exposed_files))
    try:
        is_changed = any(
            os.path.dirname(it) == str(path) and _may_be_new(run, it) for it in touched
        )
        if is_changed or not run.exposed_files.isdisjoint(path.parents):
            raise ValueError("may have been changed by the program")
        return run.workspace.inputs.listing(path)
    except ValueError as error:
        raise files.no_file(run, folder, str(error)) from None


def _may_be_new(run: Machine, name: str) -> bool:
    """The script's own folder is where checkpoints and logs go, beside the images."""
    return name.lower().endswith(SUFFIXES) or os.path.dirname(name) != str(run.entry.path.parent)


def _from_table(pattern: Pattern) -> Drawn | None:
    contents = contents_of(pattern.cell)
    column = contents and contents.column
    if not contents or not column or not column.values or ANY_NUMBER in pattern.text:
        return None
    if not all(isinstance(cell, str) for cell in column.values):
        return None
    names = (pattern.text.replace(ANY_TEXT, cell) for cell in dict.fromkeys(column.values))
    is_met = bool(contents.met(column, lambda cell: False))
    return Drawn({(it,): it for it in names}, contents.rows.complete, is_met, pattern.relied)


def named_files(run: Machine, path: Value) -> Value:
    """A string or a Drawn, if it is known which files the path may name."""
    path = files.spelling(path)
    path = Pattern(ANY_TEXT, frozenset(), path) if isinstance(path, Cell) else path
    if isinstance(path, Pattern) and (tabled := _from_table(path)):
        path, run.draws.exist = tabled, True
    elif isinstance(path, Pattern) and path.text != ANY_TEXT:
        folder, name = os.path.split(path.text)
        try:
            found = listing(run, folder)
        except files.NoFile:
            return path
        if found.folders and ANY_TEXT in name:
            return path  # the unknown part may lead into one
        matches = re.compile("".join(_HOLES.get(it) or re.escape(it) for it in name)).fullmatch
        names = (os.path.join(folder, it) for it in found.files if matches(it))
        texts: dict[Entry, str] = {(it,): it for it in names if it.lower().endswith(SUFFIXES)}
        path = Drawn(texts, True, ANY_TEXT not in name, path.relied)
        run.draws.exist = True
    return settled(path, run.draws.picked)


def drawn_in(value: Value) -> Iterator[Drawn]:
    for part in value if isinstance(value, tuple) else (value,):
        if isinstance(part, tuple):
            yield from (it for it in map(files.spelling, part) if isinstance(it, Drawn))
        elif isinstance(text := files.spelling(part), Drawn):
            yield text


def changed(value: Value, change: Callable[[Drawn], Value]) -> Value:
    """A name, a path, or a tuple that holds such, with `change` made to each name."""
    if isinstance(value, Drawn):
        return change(value)
    if isinstance(value, files.NamesFile) and isinstance(value.path, Drawn):
        result = copy.copy(value)
        result.path = change(value.path)
        return result
    if type(value) is tuple and any(drawn_in(value)):
        return tuple(changed(part, change) for part in value)
    return value


def some_of(element: Value) -> Value:
    """What describes the items that are left when some are taken from a list."""
    return changed(element, Drawn.unmet)


def at_index(element: Value, count: Dim, index: Value) -> Value:
    """Only a plain counter comes to every item."""
    counter = index.symbol if isinstance(index, Poly) else None
    is_short = (
        counter is not None and counter.maximum is not None and less(counter.maximum + 1, count)
    )
    is_partial = isinstance(index, int) or (isinstance(index, Poly) and not counter) or is_short
    return some_of(element) if is_partial else element
