"""Keeps the values that an analysis gave each name, so that questions need no run of their own."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Iterable, Sequence
from operator import is_
from pathlib import Path
from typing import NamedTuple

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.base.source import Located, Source, Span
from tensorwise.check.worlds import run_worlds
from tensorwise.engine.run import Run
from tensorwise.model.values.objects import Args, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import OneOf, Value
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.resolving import end_position, holds_line, position
from tensorwise.syntax.walking import last_name, nodes_of

Watched = ast.Name | ast.Attribute | ast.arg
Sighting = tuple[bool, Value]  # with whether the code had no caller
NAMES = frozenset([ast.Name, ast.Attribute])
MAX_SIGHTINGS = 200

_evaluate, _assign, _execute, _invoke = Run.evaluate, Run.assign, Run.execute, Run.invoke


class ModuleCall(NamedTuple):
    inputs: tuple[Value, ...]
    output: Value


class WatchingRun(Run):
    kinds: Container[type] = NAMES  # of expressions

    def __init__(
        self,
        paths: Container[Path],
        file: ParsedFile,
        workspace: Workspace,
        gpu: bool,
        cancelled: Callable[[], bool] | None,
    ) -> None:
        super().__init__(file, workspace, gpu, cancelled)
        self._paths = paths
        self._file, self._is_watched = file, file.path in paths
        self.sightings: dict[ast.AST, list[Sighting]] = {}
        self.module_calls: dict[Instance, list[ModuleCall]] = {}

    def _see(self, node: ast.AST, value: Value) -> None:
        """On the way to an edit's diagnostics, so it does as little as it can."""
        if self.frame.file is not self._file:
            self._file, self._is_watched = self.frame.file, self.frame.file.path in self._paths
        if not self._is_watched or len(seen := self.sightings.setdefault(node, [])) > MAX_SIGHTINGS:
            return
        for option in value.options if type(value) is OneOf else (value,):
            was_seeded, last = seen[-1] if seen else (None, None)
            if not isinstance(option, Tensor):
                if option is not last or was_seeded is not self.seeded:
                    seen.append((self.seeded, option))
            elif was_seeded is not self.seeded or not _look_alike(option, last):
                copy = object.__new__(type(option))  # it may yet be changed in place
                copy.__dict__ = option.__dict__.copy()
                seen.append((self.seeded, copy))

    def evaluate(self, node: ast.expr) -> Value:
        value = _evaluate(self, node)
        if type(node) in self.kinds:
            self._see(node, value)
        return value

    def assign(
        self,
        target: ast.expr,
        value: Value,
        hinted: bool = True,
        relied: Assumptions = NO_ASSUMPTIONS,
    ) -> None:
        is_watched = type(target) in NAMES
        if is_watched and not self.recall:
            self._see(target, value)
        _assign(self, target, value, hinted, relied)
        if is_watched and self.recall:  # which may have put what it knows in the value's place
            owner: Value = self.frame.scope
            if isinstance(target, ast.Attribute):
                owner = self.sightings.get(target.value, [(False, None)])[-1][1]
            name = last_name(target)
            self._see(target, getattr(owner, "vars", {}).get(name, value))

    def execute(self, body: list[ast.stmt]) -> None:
        function = self.frame.function
        if function is not None and body is function.node.body:
            given = function.node.args
            named = *given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg
            for parameter in filter(None, named):
                self._see(parameter, self.frame.scope.vars.get(parameter.arg))
        _execute(self, body)

    def invoke(self, callee: Value, args: Args, kwargs: Kwargs) -> Value:
        result = _invoke(self, callee, args, kwargs)
        if isinstance(callee, Instance):
            if len(calls := self.module_calls.setdefault(callee, [])) < MAX_SIGHTINGS:
                calls.append(ModuleCall((*args, *kwargs.values()), result))
        return result


def _look_alike(new: Tensor, old: Value) -> bool:
    return (
        isinstance(old, Tensor)
        and (new.shape, new.trailing, new.dtype, new.device, new.requires_grad, new.assumptions)
        == (old.shape, old.trailing, old.dtype, old.device, old.requires_grad, old.assumptions)
        and all(map(is_, new.shape or (), old.shape or ()))  # an equal size may rest on a flag
    )


class Watch:
    """What the runs of one program saw. It outlives them, and any thread may read it."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.program = runs[0].entry.path
        self.files = dict(runs[0].workspace.read)
        self._sightings: dict[ast.AST, list[Sighting]] = {}
        self.module_calls: dict[Instance, list[ModuleCall]] = {}
        # The other worlds only repeat the first, with another device everywhere.
        for run in reversed(runs):
            assert isinstance(run, WatchingRun)
            self._sightings |= run.sightings
            self.module_calls |= run.module_calls

    def at(self, path: Path, node: ast.expr | ast.arg) -> list[Sighting]:
        """`node` may be of another parse of the file."""
        if path not in self.files:
            return []
        alike = nodes_of(self.files[path].tree, type(node))
        place = position(node), end_position(node)
        twins = (it for it in alike if (position(it), end_position(it)) == place)
        return next((self._sightings.get(it, []) for it in twins), [])


def watch(
    program: Path,
    paths: Container[Path],
    workspace: Workspace,
    cancelled: Callable[[], bool] | None = None,
    kinds: Container[type] = NAMES,
) -> Watch:
    """For a program whose analysis is forgotten, or for other expressions than it watched."""

    def start(gpu: bool) -> Run:
        run = WatchingRun(paths, workspace.parsed(program), workspace, gpu, cancelled)
        run.kinds = kinds
        return run

    workspace.begin()
    return Watch(run_worlds(start, []))


def values_of(path: Path, node: ast.expr | ast.arg, watches: Iterable[Watch]) -> list[Value]:
    """Those of real calls, if there are any."""
    sightings = [pair for watch in watches for pair in watch.at(path, node)]
    return [value for seeded, value in sightings if not seeded] or [it for _, it in sightings]


def name_span(source: Source, node: Located) -> Span:
    """Of a parameter, without its annotation."""
    span = source.span(node)
    if isinstance(node, ast.arg):
        return span._replace(end_line=span.line, end_column=span.column + len(node.arg))
    return span


def node_at(file: ParsedFile, line: int, column: int) -> tuple[Watched, Span] | None:
    tree = file.tree
    nodes: list[Watched] = [*nodes_of(tree, ast.arg), *nodes_of(tree, ast.Attribute)]
    for node in (*nodes, *nodes_of(tree, ast.Name)):
        if holds_line(node, line):
            span = name_span(file, node)
            if isinstance(node, ast.Attribute):
                span = span._replace(line=span.end_line, column=span.end_column - len(node.attr))
            if span.line == line and span.column <= column < span.end_column:
                return node, span
    return None
