"""From a program's value to the file that it names, and to what that file holds."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TypeVar

from tensorwise.base.assumptions import Assumptions, Basis, assuming
from tensorwise.engine.detectors import settings
from tensorwise.model.losses import loss_of
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.drawn import Drawn
from tensorwise.model.values.objects import Args, External, Modelled
from tensorwise.model.values.unknown import MISSING, Cause, Lost, Value, without_none
from tensorwise.project import outside
from tensorwise.syntax.magics import has_commands

T = TypeVar("T")

# Stands for the folder in which the program is started, so that paths can be computed from it.
UNNAMED_FOLDER = "\N{HORIZONTAL ELLIPSIS}"
START = os.path.abspath(os.path.join(os.sep, *[UNNAMED_FOLDER] * 8))
WORKING_FOLDER = ""  # its key among the files
MAX_PATH = 1024
_WRITERS = re.compile(
    r"save|write|dump|copy|move|rename|replace|download|retrieve|export|open|unlink"
)
_COMMANDS = "subprocess os.system os.popen .system"


class NoFile(Lost):
    """The file is not known, is not there, or cannot be read."""


class NamesFile(Modelled):
    """A path or an open file. `path` is the string that it was given, known or not."""

    path: Value


def spelling(value: Value) -> Value:
    value = without_none(value)
    return value.path if isinstance(value, NamesFile) else value


def absolute(run: Machine, value: Value) -> str | None:
    """Under START, unless the program has said where."""
    text, folder = spelling(value), run.heap.files.vars.get(WORKING_FOLDER, START)
    if not isinstance(text, str) or len(text) > MAX_PATH or "://" in text:
        return None
    if os.path.isabs(text):
        return os.path.normpath(text)
    return os.path.normpath(os.path.join(folder, text)) if isinstance(folder, str) else None


def _candidates(run: Machine, value: Value) -> list[Path]:
    """A program is started in its own folder, or in the project's root."""
    run.path_uses += 1
    name = absolute(run, value)
    if name is None or UNNAMED_FOLDER not in name:
        return [] if name is None else [Path(name)]
    own, relative = run.entry.path.parent, os.path.relpath(name, START)
    roots = (root for root in run.workspace.roots if own.is_relative_to(root))
    return list(dict.fromkeys(Path(os.path.normpath(it / relative)) for it in (own, *roots)))


def no_file(run: Machine, value: Value, why: str) -> NoFile:
    return NoFile(run.lose(Cause.FILE, f"{display_name(run, value)} {why}"))


def display_name(run: Machine, value: Value) -> str:
    """From the script's folder or the root, so that a message reads the same on every machine."""
    candidates = _candidates(run, value)
    found = next(filter(outside.lexists, candidates), candidates[0] if candidates else Path())
    folders = (it for it in (run.entry.path.parent, *run.workspace.roots) if it in found.parents)
    return found.relative_to(next(folders, found.parent)).as_posix()


def locate(run: Machine, value: Value) -> Path:
    """The file or folder on disk. Raises NoFile, also for one that the program has written."""
    candidates, inputs = _candidates(run, value), run.workspace.inputs
    if not candidates:
        raise NoFile(loss_of(spelling(value)) or run.lose(Cause.FILE, "its path is not known"))
    if written(run, value) is not MISSING:
        raise no_file(run, value, "may have been written by the program")
    found = [path for path in candidates if inputs.is_file(path) or inputs.is_folder(path)]
    if not found:
        raise no_file(run, value, "was not found")
    if len(set(map(outside.realpath, found))) > 1:
        raise no_file(run, value, "is both in the script's folder and in the project's root")
    return found[0]


def read(run: Machine, value: Value, reader: Callable[..., T], *args: Hashable) -> T:
    """`reader(binary_file, *args)`. Raises NoFile."""
    try:
        if isinstance(text := written(run, value), str):
            return reader(io.BytesIO(text.encode()), *args)
        path = locate(run, value)
        result = run.workspace.inputs.read(path, reader, *args)
    except NoFile:
        if not any(map(outside.lexists, _candidates(run, value))):
            settings.check_path(run, spelling(value))
        raise
    except ValueError as error:
        raise no_file(run, value, str(error)) from None
    run.last_work = run.steps
    return result


def rests_on(run: Machine, value: Value) -> Assumptions:
    """What is read from the file holds while the file, and the flags that name it, do."""
    return assuming(Basis.FILE, display_name(run, value)) | assumptions_of(spelling(value))


def write(run: Machine, value: Value, contents: Value = MISSING) -> None:
    """`contents` is for the model that reads such files, and unknown if there is none."""
    if contents is MISSING:
        contents = run.lose(Cause.FILE, "the program writes it")
    for path in _candidates(run, value):
        run.heap.bind(run.heap.files, str(path), contents)
        run.exposed_files.discard(path)


def written(run: Machine, value: Value) -> Value:
    """What the program may have put there; MISSING if the file is as on disk."""
    for path in _candidates(run, value):
        if path in run.exposed_files:
            return run.lose(Cause.UNKNOWN_CODE)
        if (contents := run.heap.files.vars.get(str(path), MISSING)) is not MISSING:
            return contents
    return MISSING


def displace(run: Machine, value: Value) -> None:
    """It is removed, moved or replaced. What is not known may be in any folder, under the root."""
    name = spelling(value)
    for text in name.texts.values() if isinstance(name, Drawn) else (name,):
        run.exposed_files.update(_candidates(run, text) or [Path(run.entry.path.anchor)])


def runs_commands(run: Machine) -> bool:
    """Another program may change any folder."""
    is_notebook = run.entry.cells or run.entry.holes
    return bool(run.facts.uses(_COMMANDS) or (is_notebook and has_commands(run.entry.lines)))


def expose(run: Machine, callee: Value, given: Args) -> None:
    """Unknown code that is given a file's name may write it, unless it is known not to."""
    for name in map(spelling, given):
        if isinstance(name, Drawn) and _WRITERS.search(getattr(callee, "name", "")):
            expose(run, callee, tuple(name.texts.values()))
        if isinstance(name, str) and "." in name and os.path.splitext(name)[1][1:].isalnum():
            is_known = isinstance(callee, External) and callee.value is None
            if not is_known or _WRITERS.search(getattr(callee, "name", "")):
                run.exposed_files.update(_candidates(run, name))
