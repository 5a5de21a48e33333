"""`os.path` and `pathlib`, which compute a known path from known parts."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import PurePath

from tensorwise.engine import drawing, files
from tensorwise.engine.assuming import carrying
from tensorwise.engine.flow import widening
from tensorwise.engine.registry import constant, function, getter, method
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Many
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.joins import is_opaque, join
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.unknown import MISSING, SOME_BOOL, SOME_STR, UNKNOWN, Value
from tensorwise.project import outside


class PathValue(files.NamesFile):
    type_names = ("pathlib.Path", "pathlib.PurePath", "os.PathLike")
    is_truthy = True

    def __init__(self, path: Value) -> None:
        self.path = path

    def operate(self, run: Machine, operator: str, other: Value, reflected: bool) -> Value:
        if operator != "truediv":
            return UNKNOWN
        return path_of(run, *((other, self) if reflected else (self, other)))

    def join(self, other: Modelled) -> Value:
        return PathValue(join(self.path, files.spelling(other)))

    def covers(self, other: Modelled) -> bool:
        return widening.covers(self.path, files.spelling(other))


def computed(run: Machine, compute: Callable[..., object], *parts: Value) -> Value:
    """`compute` of the parts as strings, if all are known, with what they rest on."""
    texts = tuple(map(files.spelling, parts))
    of_names = drawing.composed if compute in (os.path.join, PurePath) else drawing.each
    if (name := of_names(run, lambda *it: str(compute(*it)), *texts)) is not MISSING:
        return name
    known = [text for text in texts if isinstance(text, str)]
    if len(known) < len(texts) or sum(map(len, known)) > files.MAX_PATH:
        return SOME_STR
    try:
        result = compute(*known)
    except (TypeError, ValueError, IndexError):
        return SOME_STR
    if result is None or (files.UNNAMED_FOLDER in str(result) and not os.path.isabs(str(result))):
        return SOME_STR
    return carrying.attach(run, str(result), assumptions_of(texts))[0]


def _absolute(run: Machine, path: Value, strict: Value = False) -> Value:
    return computed(run, lambda text: files.absolute(run, text), path)


@function("join basename dirname normpath", "os.path.")
def _combine(called: str, run: Machine, *parts: Value) -> Value:
    return computed(run, getattr(os.path, called), *parts)


@function("split splitext", "os.path.")
def _halves(called: str, run: Machine, path: Value) -> Value:
    split = getattr(os.path, called)
    head = computed(run, lambda text: split(text)[0], path)
    return head, computed(run, lambda text: split(text)[1], path)


function("os.path.expanduser")(lambda run, path: computed(run, outside.expanduser, path))
function("os.fspath")(lambda run, path: computed(run, str, path))
function("os.path.abspath os.path.realpath")(_absolute)
function("os.getcwd")(lambda run: _absolute(run, os.curdir))
constant("os.sep os.path.sep", os.sep)
constant("os.pardir os.path.pardir", os.pardir)
constant("os.curdir os.path.curdir", os.curdir)
# What is there now need not be there when the program runs.
function("os.path.exists")(lambda run, path: SOME_BOOL)
method(PathValue, "exists")(lambda run, self: SOME_BOOL)


@function("os.chdir")
def _change_folder(run: Machine, path: Value) -> None:
    run.heap.bind(run.heap.files, files.WORKING_FOLDER, _absolute(run, path))


@function("pathlib.Path pathlib.PurePath")
@method(PathValue, "joinpath")
def path_of(run: Machine, *parts: Value) -> PathValue:
    lost = next(filter(is_opaque, map(files.spelling, parts)), None)
    path = computed(run, PurePath, *parts)
    return PathValue(lost if lost and path is SOME_STR else path)


function("pathlib.Path.cwd")(lambda run: PathValue(_absolute(run, os.curdir)))
function("pathlib.Path.home")(lambda run: PathValue(outside.expanduser("~")))
method(PathValue, "resolve absolute")(lambda run, self, **how: PathValue(_absolute(run, self)))
method(PathValue, "expanduser")(
    lambda run, self: PathValue(computed(run, outside.expanduser, self))
)
method(PathValue, "as_posix")(
    lambda run, self: computed(run, lambda t: PurePath(t).as_posix(), self)
)
method(PathValue, "mkdir")(lambda run, self, *args, **options: None)


@getter(PathValue, "name stem suffix")
def _part(called: str, run: Machine, self: PathValue) -> Value:
    return computed(run, lambda text: getattr(PurePath(text), called), self)


getter(PathValue, "parent")(lambda run, self: PathValue(_part("parent", run, self)))


@getter(PathValue, "parents")
def _parents(run: Machine, self: PathValue) -> Value:
    if not isinstance(self.path, str) or files.UNNAMED_FOLDER in self.path:
        return Many(PathValue(SOME_STR))
    return tuple(PathValue(str(parent)) for parent in PurePath(self.path).parents)


@method(PathValue, "with_name with_stem with_suffix")
def _replaced(called: str, run: Machine, self: PathValue, part: Value) -> Value:
    change = getattr(PurePath, called)
    return PathValue(computed(run, lambda text, new: change(PurePath(text), new), self, part))
