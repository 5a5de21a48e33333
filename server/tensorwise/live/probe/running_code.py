"""Whether a text is the source of the code that runs, and what a kernel made of a cell."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType
from typing import Any

from .frames import loaded_modules, present_stop, selected_frame, stack_of
from .inline import inline_values
from .instances import table_of
from .isolation import compile_quietly
from .questions import Names, question

# The Interactive Window has the kernel use the second form.
_CELL = re.compile(r"(ipykernel_\d+[\\/]\d+\.py|<ipython-input-[\w-]+>)$")


def is_cell(filename: object) -> bool:
    return _CELL.search(str(filename)) is not None


@question
def values_or_cell(names: Names, chains: list[list[str]]) -> object:
    """The inline values; but for a cell's frame its place, which the editor may have wrong."""
    frame = selected_frame()
    if frame is None or not is_cell(name := frame.f_code.co_filename):
        return {"values": inline_values(names, chains)}
    return {"name": name, "text": cell_text(name), "line": frame.f_lineno}


@question
def running_sources(
    _names: Names, files: Mapping[str, str], cells: list[str]
) -> dict[str, dict[str, Any]]:
    return compare(files, cells, _stack())


def compare(
    files: Mapping[str, str], cells: list[str], frames: list[FrameType]
) -> dict[str, dict[str, Any]]:
    """For each file, whether its text is what runs. For each cell, the text that does, or None."""
    loaded = {file: names for _, file, names in loaded_modules()}

    def is_source(name: str, text: str) -> bool:
        own = [frame for frame in frames if frame.f_code.co_filename == name]
        scope = own[0].f_globals if own else loaded.get(name, {})
        codes = [frame.f_code for frame in own] + list(_defined(scope, name))
        # IPython compiles each statement alone, and an import hook such as pytest's adds code.
        loader = scope.get("__loader__")
        is_plain = not is_cell(name) and (loader is None or type(loader) is SourceFileLoader)
        return all(_is_made_of(code, text, is_plain) for code in codes)

    texts = {name: cell_text(name) for name in cells}
    return {
        "files": {name: is_source(name, text) for name, text in files.items()},
        "cells": {name: it if it and is_source(name, it) else None for name, it in texts.items()},
    }


def _stack() -> list[FrameType]:
    top, _, trace = present_stop()
    return [step.frame for step in stack_of(top or selected_frame(), trace)]


def cell_text(name: str) -> str | None:
    """As it was compiled: magics are calls, and blank lines at the top may have gone."""
    entry: Any = linecache.cache.get(name, ())
    # An entry with a time was read from the file that the debugger wrote.
    return "".join(entry[2]) if len(entry) == 4 and entry[1] is None else None


def _defined(scope: Mapping[str, object], file: str) -> Iterator[CodeType]:
    """The file's functions and methods. `torch.compile` keeps its own under `__` names."""
    values = [value for name, value in list(scope.items()) if not str(name).startswith("__")]
    for cls in [value for value in values if issubclass(type(value), type)]:
        values += table_of(cls).values()
    for value in values:
        if type(value) in (staticmethod, classmethod):
            value = value.__func__  # type: ignore[attr-defined]
        if type(value) is FunctionType:
            written = vars(value).get("__wrapped__", value)
            if type(written) is FunctionType and written.__code__.co_filename == file:
                yield written.__code__


def _is_made_of(code: CodeType, text: str, is_plain: bool) -> bool:
    twins = _compiled(text).get((code.co_name, code.co_firstlineno), [])
    # Before Python 3.11, pydevd puts a call for each breakpoint into the code.
    if is_plain and not any(map(callable, code.co_consts)):
        return _outline(code) in map(_outline, twins)
    return bool(twins) or code.co_name.startswith(("<module>", "<cell"))


@lru_cache(maxsize=16)
def _compiled(text: str) -> dict[tuple[str, int], list[CodeType]]:
    """By name and first line."""
    try:
        top = compile_quietly(text, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[tuple[str, int], list[CodeType]] = {}
    for code in _with_inner([top]):
        found.setdefault((code.co_name, code.co_firstlineno), []).append(code)
    return found


def _with_inner(constants: Iterable[object]) -> Iterator[CodeType]:
    for constant in constants:
        if isinstance(constant, CodeType):
            yield constant
            yield from _with_inner(constant.co_consts)


def _outline(code: CodeType) -> object:
    constants = [_outline(it) if type(it) is CodeType else (type(it), it) for it in code.co_consts]
    places = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    return code.co_code, code.co_names, code.co_varnames, constants, places
