"""Imports. A user's module runs when something is first taken from it, not when it is imported."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tensorwise.engine.assuming import carrying
from tensorwise.engine.flow import effort
from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.flow.unknowns import stamped
from tensorwise.engine.registry import LIBRARY_PACKAGES, is_pure, lookup
from tensorwise.model.frames import Frame, Outside
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Named
from tensorwise.model.values.heap import tick
from tensorwise.model.values.objects import External, Modelled, Scope
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_STR,
    UNKNOWN,
    Cause,
    Reason,
    Unknown,
    Value,
)
from tensorwise.project.library_source import LibraryFile
from tensorwise.syntax.parsed import ParsedFile, Site

MAX_STAR_DEPTH = 8


class UserModule(Modelled):
    """`path` is a file, a package's `__init__.py`, or the folder of a namespace package."""

    type_names = ("types.ModuleType",)
    is_truthy = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self.scope: Scope | None = None
        self.lifetime = range(0)  # the times at which its top level made objects

    @property
    def folder(self) -> Path | None:
        """Of a package."""
        if self.path.suffix != ".py":
            return self.path
        return self.path.parent if self.path.name == "__init__.py" else None

    def load(self, run: Machine) -> Scope:
        if self.scope is None:
            self.scope = module_scope(self.path.stem, self.path)
            if self.path.suffix == ".py":
                _execute_module(run, self.path, self.scope)
                self.lifetime = range(self.scope.born, tick())
        return self.scope

    def find(self, run: Machine, name: str, depth: int = 0) -> Value:
        if self.scope is None and effort.declines_import(run):
            return MISSING
        scope = self.load(run)
        run.looked_up.append((scope, name))
        value = scope.vars.get(name, MISSING)
        run.relied |= carrying.stored(scope, name, value)
        if type(value) is Deferred:
            value = value.resolve(run) if not value.resolving else MISSING
        if value is MISSING and self.folder is not None:
            if path := run.workspace.modules.member(self.folder, name):
                return module_at(run, path)
        return from_stars(run, scope, name, depth) if value is MISSING else value

    def attribute(self, run: Machine, name: str) -> Value:
        found = self.find(run, name)
        return UNKNOWN if found is MISSING else found

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        run.heap.bind(self.load(run), name, value)


class Deferred:
    """What `from module import name` bound, until it is first read."""

    def __init__(self, module: UserModule, name: str, site: Site) -> None:
        self.site = site
        self.module = module
        self.name = name
        self.resolving = False
        self.resolved: Value = MISSING

    def resolve(self, run: Machine) -> Value:
        if self.resolved is not MISSING:
            if self.module.scope is not None and self.module.scope.premises:
                run.relied |= carrying.stored(self.module.scope, self.name, self.resolved)
            return self.resolved
        self.resolving = True
        try:
            self.resolved = self.module.find(run, self.name)
        finally:
            self.resolving = False
        if self.resolved is not MISSING:
            return self.resolved
        cause = Cause.IMPORT if self.module.scope else Cause.EFFORT
        return Unknown(Reason(cause, self.name), self.site)


def module_scope(name: str, path: Path | None = None) -> Scope:
    scope = Scope(None)
    scope.vars.update(__name__=name, __file__=str(path) if path else SOME_STR)
    return scope


def module_at(run: Machine, path: Path) -> UserModule:
    module = run.modules.get(path)
    if not isinstance(module, UserModule):
        module = run.modules[path] = UserModule(path)
    return module


_CONTEXT = [
    "frame",
    "site",
    "call_stack",
    "loops",
    "module_depth",
    "undecided",
    "muted",
    "autocast",
    "grad_enabled",
]


def _execute_module(run: Machine, path: Path, scope: Scope) -> None:
    file = run.workspace.parsed(path)
    with suppress(Stopped):
        run_at_top(run, file, scope, lambda: run.execute(file.tree.body))


def run_at_top(
    run: Machine,
    file: ParsedFile,
    scope: Scope,
    action: Callable[[], Value],
    outside: Outside | None = None,
) -> Value:
    """As the module's code would have run at the top of the importing file."""
    saved = {name: getattr(run, name) for name in (*_CONTEXT, "layer_picks", "doubts", "importing")}
    frame = Frame(file, scope)
    frame.depth, frame.outside = 0 if outside else run.frame.depth + 1, outside
    run.frame, run.call_stack, run.loops, run.autocast = frame, None, (), {}
    run.module_depth = run.undecided = run.muted = 0
    run.grad_enabled = True
    idle, run.last_work, run.importing = run.steps - run.last_work, run.steps, outside is None
    try:
        return action()
    finally:
        vars(run).update(saved)
        run.last_work = run.steps - idle


def from_stars(run: Machine, scope: Scope, name: str, depth: int = 0) -> Value:
    if depth > MAX_STAR_DEPTH or name.startswith("_"):
        return MISSING
    for module in reversed(scope.stars):
        found: Value = MISSING
        if isinstance(module, UserModule) and module.scope is not scope:
            found = module.find(run, name, depth + 1)
        elif isinstance(module, External):
            found = run.attribute(External(module.name), name)
            if isinstance(found, External):
                found = MISSING
        if found is not MISSING:
            return found
    return MISSING


def import_named(run: Machine, dotted: str, level: int) -> Value:
    if isinstance(run.frame.file, LibraryFile):
        return lookup(run.frame.file.absolute(dotted, level))
    if level == 0 and dotted.partition(".")[0] in LIBRARY_PACKAGES:
        return lookup(dotted)
    is_entry = dotted == run.entry.path.stem and run.frame.function is not None
    if level == 0 and (dotted == "__main__" or is_entry):
        return module_at(run, run.entry.path)
    path = run.workspace.modules.resolve(dotted, level, run.frame.file.path, run.entry.path)
    if path is not None:
        return module_at(run, path)
    loss = run.lose(Cause.IMPORT, "." * level + dotted)
    found = loss if level else lookup(dotted)
    if isinstance(found, External) and not is_pure(dotted):
        return External(found.name, Named(loss, dotted))
    return found


def imported(run: Machine, node: ast.Import | ast.ImportFrom) -> list[tuple[str, Value]]:
    """The names that the statement binds."""
    if isinstance(node, ast.Import):
        targets = [a.name if a.asname else a.name.partition(".")[0] for a in node.names]
        pairs = zip(node.names, targets, strict=True)
        for alias in node.names:
            if "." in alias.name and not run.frame.outside:
                import_named(run, alias.name, 0)  # it may be imported for its effects
        return [(alias.asname or target, import_named(run, target, 0)) for alias, target in pairs]
    module = import_named(run, node.module or "", node.level)
    bound: list[tuple[str, Value]] = []
    for alias in node.names:
        if alias.name == "*":
            scope = run.frame.scope
            run.heap.set(scope, "stars", (*scope.stars, module))
        elif isinstance(module, UserModule) and not run.undecided:
            bound.append((alias.asname or alias.name, Deferred(module, alias.name, run.site)))
        else:
            value = stamped(
                run, run.attribute(module, alias.name), Cause.IMPORT, alias.name, module
            )
            bound.append((alias.asname or alias.name, value))
    return bound
