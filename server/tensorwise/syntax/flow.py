"""Follows a value forward through the syntax, to every use that it may have.

A safe fix has to hold on paths that the engine never took, so this reads whole files. It sees
through variables, containers, attributes, and the functions of those files.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from tensorwise.base.source import Located
from tensorwise.syntax.imports import root_of
from tensorwise.syntax.parsed import FUNCTIONS, ParsedFile, Site
from tensorwise.syntax.resolving import (
    end_position,
    function_of,
    members_named,
    position,
    variables,
)
from tensorwise.syntax.walking import last_name, nodes_of

ANY = object()  # a key that is not known
MAX_NESTING = 4
_NEW_CONTAINERS = ("list", "dict", "defaultdict", "OrderedDict", "deque")


class Fate(Enum):
    ENDS = auto()  # nothing that matters is left of the value
    GOES_ON = auto()  # what uses it stands for it from here on
    IS_LOST = auto()  # in code that we cannot read
    SPOILS = auto()


class Use(NamedTuple):
    site: Site
    keys: tuple[object, ...] = ()  # that lead from the expression's value to the one that we follow

    @property
    def parent(self) -> ast.AST | None:
        parent = self.site.file.parent(self.site.node)
        return self.site.file.parent(parent) if isinstance(parent, ast.keyword) else parent


def _lists_members(tree: ast.AST) -> bool:
    by_name = any(name.id == "vars" for name in nodes_of(tree, ast.Name))
    return by_name or any(member.attr == "__dict__" for member in nodes_of(tree, ast.Attribute))


class Flow:
    def __init__(self, files: Sequence[ParsedFile], is_closed: bool = False) -> None:
        self.files = files
        self.file = files[0]  # that of the use at hand
        self.is_closed = is_closed  # no other file calls their functions or reads their variables
        self.is_lost = False
        self.is_handed_out = False  # it is returned to a caller that none of the files shows

    def fate(self, starts: Iterable[Site], judge: Callable[[Use], Fate]) -> Fate:
        """The worst that `judge` says of any use, other than passing the value along."""
        pending, seen = list(map(Use, starts)), set()
        while pending:
            use = pending.pop()
            if (use.site.node, use.keys) in seen:
                continue
            seen.add((use.site.node, use.keys))
            self.file = use.site.file
            self.is_lost |= len(use.keys) > MAX_NESTING
            following = self.passed_on(use) if len(use.keys) <= MAX_NESTING else []
            if following is None:
                fate = judge(use)
                if fate is Fate.SPOILS:
                    return fate
                self.is_lost |= fate is Fate.IS_LOST
                following = self.result_of(use) if fate is Fate.GOES_ON else []
            pending += following
        return Fate.IS_LOST if self.is_lost else Fate.ENDS

    def members(self, name: str) -> list[Site]:
        """Each `something.name`."""
        return [Site(file, it) for file in self.files for it in members_named(file, name)]

    def use(self, node: Located, *keys: object) -> Use:
        return Use(Site(self.file, node), keys)

    def result_of(self, use: Use) -> list[Use]:
        parent = use.parent
        if isinstance(parent, ast.AugAssign):
            return self.stored(parent.target, ())
        return [self.use(parent)] if isinstance(parent, ast.expr) else []

    def passed_on(self, use: Use) -> list[Use] | None:
        """Where the value goes as it is. None if something else is done with it."""
        node, keys, parent = use.site.node, use.keys, use.parent
        match parent:
            case ast.Assign(targets=targets) if parent.value is node:
                return [it for target in targets for it in self.stored(target, keys)]
            case ast.AnnAssign(target=target) if parent.value is node:
                return self.stored(target, keys)
            case ast.NamedExpr(target=target):
                return [*self.stored(target, keys), self.use(parent, *keys)]
            case ast.For(target=target) | ast.comprehension(target=target) if parent.iter is node:
                return self.stored(target, keys[1:])
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                is_spread = any(isinstance(part, ast.Starred) for part in parts)
                index = next(n for n, part in enumerate(parts) if part is node)
                return [self.use(parent, ANY if is_spread else index, *keys)]
            case ast.Dict(values=values) if node in values:
                name = next(k for k, v in zip(parent.keys, values, strict=True) if v is node)
                return [self.use(parent, *([_key(name), *keys] if name else keys))]
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return [self.use(parent, ANY, *keys)]
            case ast.IfExp() if parent.test is not node:
                return [self.use(parent, *keys)]
            case ast.Return() | ast.Lambda():
                return self.returned(function_of(self.file, node), keys)
            case ast.Subscript() if keys and parent.value is node:
                return self.item(parent, keys)
            case ast.Attribute() if keys:
                return self.method_of_container(parent, keys)
            case ast.Call() if parent.func is not node:
                return self.argument(parent, use)
        return None

    def item(self, subscript: ast.Subscript, keys: tuple[object, ...]) -> list[Use]:
        if isinstance(subscript.slice, ast.Slice):
            return [self.use(subscript, ANY, *keys[1:])]
        key = _key(subscript.slice)
        is_other = ANY not in (key, keys[0]) and key != keys[0]
        item = self.use(subscript, *keys[1:])
        return [item] if _is_read(item.site) and not is_other else []

    def method_of_container(
        self, method: ast.Attribute, keys: tuple[object, ...]
    ) -> list[Use] | None:
        call = self.file.parent(method)
        if not isinstance(call, ast.Call) or call.func is not method:
            return None
        if method.attr in ("append", "extend", "clear", "keys"):
            return []
        ways: dict[str, list[object]] = {"values": [ANY], "items": [ANY, 1], "get": [], "pop": []}
        return [self.use(call, *ways[method.attr], *keys[1:])] if method.attr in ways else None

    def argument(self, call: ast.Call, use: Use) -> list[Use] | None:
        keys = use.keys
        if (parameters := self.parameters(use)) is not None:
            return [it for parameter in parameters for it in self.reads(parameter, keys)]
        match call.func:
            case ast.Name(id="len"):
                return []
            case ast.Name(id="list" | "tuple" | "reversed") if keys:
                return [self.use(call, ANY, *keys[1:])]
            case ast.Name(id="enumerate") if keys:
                return [self.use(call, ANY, 1, *keys[1:])]
            case ast.Attribute(value=container, attr="append" | "insert" | "extend" as name):
                if isinstance(self.file.parent(call), ast.Expr):
                    return self.put_into(container, (ANY, *keys[name == "extend" :]))
        return None

    def definitions(self, callee: Site) -> Iterator[tuple[ParsedFile, ast.AST]]:
        """What may be called there. In other files, all that has the name."""
        name = last_name(callee.node)
        is_imported = _is_imported(callee.file, callee.node)
        for file in self.files:
            found: Iterable[ast.AST] = ()
            if is_imported:
                found = () if file is callee.file else file.tree.body
            elif isinstance(callee.node, ast.Attribute):
                found = (it for cls in nodes_of(file.tree, ast.ClassDef) for it in cls.body)
            elif file is callee.file:
                yield from ((file, it) for it in variables(file).named(name, callee.node).bindings)
            yield from ((file, it) for it in found if getattr(it, "name", None) == name)

    def parameters(self, argument: Use) -> list[Site] | None:
        """Those that may receive an argument, if the callee is one of the files' functions."""
        call, given, found = argument.parent, argument.site.node, []
        if not isinstance(call, ast.Call):
            return None
        for file, definition in self.definitions(argument.site.at(call.func)):
            if not isinstance(definition, ast.FunctionDef):
                return None
            spec = definition.args
            is_static = any(ast.unparse(it) == "staticmethod" for it in definition.decorator_list)
            takes_self = isinstance(file.parent(definition), ast.ClassDef) and not is_static
            pairs = [*zip([*spec.posonlyargs, *spec.args][takes_self:], call.args, strict=False)]
            named = {it.arg: it for it in (*spec.args, *spec.kwonlyargs)}
            pairs += [(named[it.arg], it.value) for it in call.keywords if it.arg in named]
            own = [Site(file, parameter) for parameter, value in pairs if value is given]
            if not own or any(isinstance(argument, ast.Starred) for argument in call.args):
                return None
            found += own
        return found or None

    def returned(self, function: ast.AST, keys: tuple[object, ...]) -> list[Use]:
        name = getattr(function, "name", "")
        mentions = self.members(name)
        for file in self.files:
            place = function if file is self.file else file.tree
            mentions += [Site(file, it) for it in variables(file).named(name, place).reads]
        calls = [call for mention in mentions if (call := _call_of(mention))]
        self.is_handed_out |= name == "forward" or name.startswith("__") or not calls
        self.is_lost |= self.is_handed_out or not self.is_closed or len(calls) < len(mentions)
        return [Use(call, keys) for call in calls]

    def stored(self, target: ast.expr, keys: tuple[object, ...]) -> list[Use]:
        match target:
            case ast.Name():
                return self.reads(Site(self.file, target), keys)
            case ast.Attribute():
                return self.attribute(target, keys)
            case ast.Subscript():
                return self.put_into(target.value, (_key(target.slice), *keys))
            case ast.Starred():
                return self.stored(target.value, (ANY, *keys))
        parts: list[ast.expr] = getattr(target, "elts", [])
        is_placed = keys and keys[0] is not ANY and ast.Starred not in map(type, parts)
        chosen = [part for n, part in enumerate(parts) if not is_placed or n == keys[0]]
        return [use for part in chosen for use in self.stored(part, keys[1:])]

    def attribute(self, target: ast.Attribute, keys: tuple[object, ...]) -> list[Use]:
        alike = self.members(target.attr)
        # A dataclass or a namespace shows its members when it is printed.
        owners = (class_around(it) for it in alike if it.is_store)
        self.is_lost |= self.file.memo(_lists_members, self.file.tree)
        self.is_lost |= not self.is_closed or all(not it or it.decorator_list for it in owners)
        # One that is called is another object's method, as in `hits.sum()`.
        return [Use(it, keys) for it in alike if _is_read(it) and not _call_of(it)]

    def put_into(self, container: ast.expr, keys: tuple[object, ...]) -> list[Use]:
        if isinstance(container, (ast.Subscript, ast.Attribute)):
            return self.stored(container, keys)
        if not isinstance(container, ast.Name):
            self.is_lost = True
            return []
        variable = variables(self.file).named(container.id, container)
        # One that came from elsewhere has other names there.
        self.is_lost |= not all(map(self.is_new_container, variable.bindings))
        self.is_lost |= variable.scope is self.file.tree and not self.is_closed
        return [self.use(read, *keys) for read in variable.reads]

    def is_new_container(self, binding: ast.AST) -> bool:
        parent = self.file.parent(binding)
        value = getattr(parent, "value", None)
        if isinstance(parent, ast.Tuple):
            given = getattr(getattr(self.file.parent(parent), "value", None), "elts", ())
            value = next(
                (v for t, v in zip(parent.elts, given, strict=False) if t is binding), None
            )
        if isinstance(value, ast.Call):
            return last_name(value.func) in _NEW_CONTAINERS
        return isinstance(value, (ast.List, ast.Dict, ast.ListComp, ast.DictComp))

    def reads(self, binding: Site, keys: tuple[object, ...]) -> list[Use]:
        """`binding` is a target or a parameter."""
        file, node = binding.file, binding.node
        variable = variables(file).named(getattr(node, "id", "") or getattr(node, "arg", ""), node)
        self.is_lost |= variable.scope is file.tree and not self.is_closed
        others = [it for it in variable.bindings if it is not node]
        reached = (it for it in variable.reads if _may_reach(file, node, it, others))
        return [Use(binding.at(read), keys) for read in reached]


def _is_read(site: Site) -> bool:
    is_loaded = isinstance(getattr(site.node, "ctx", None), ast.Load)
    return is_loaded or isinstance(site.file.parent(site.node), ast.AugAssign)


def _call_of(callee: Site) -> Site | None:
    call = callee.file.parent(callee.node)
    return callee.at(call) if isinstance(call, ast.Call) and call.func is callee.node else None


def _key(index: ast.expr) -> object:
    return index.value if isinstance(index, ast.Constant) else ANY


def _is_imported(file: ParsedFile, node: ast.AST) -> bool:
    node = root_of(node)
    bindings = variables(file).named(node.id, node).bindings if isinstance(node, ast.Name) else []
    return any(isinstance(binding, ast.alias) for binding in bindings)


def class_around(site: Site) -> ast.ClassDef | None:
    return next((it for it in site.file.ancestors(site.node) if isinstance(it, ast.ClassDef)), None)


def _loops(file: ParsedFile, node: ast.AST) -> set[ast.AST]:
    around = takewhile(lambda it: not isinstance(it, FUNCTIONS), file.ancestors(node))
    return {it for it in around if isinstance(it, (ast.For, ast.While))}


def _may_reach(file: ParsedFile, binding: Located, read: ast.Name, others: list[ast.AST]) -> bool:
    """False if on every way from `binding` to `read`, one of `others` replaces the value."""
    function = function_of(file, read)
    assignment = file.parent(binding)
    while isinstance(assignment, (ast.Tuple, ast.List)):
        assignment = file.parent(assignment)
    if not isinstance(assignment, (ast.Assign, ast.For)):
        return True
    if function_of(file, binding) is not function:
        return True
    if file.cells and function is file.tree:
        return True  # cells run in any order
    shared = _loops(file, binding) & _loops(file, read)
    binder = assignment.iter if isinstance(assignment, ast.For) else assignment
    is_later = end_position(binder) <= position(read)
    if not is_later and not shared:
        return False
    around = [read, *file.ancestors(read)]
    for statement in map(file.parent, others):
        if not isinstance(statement, ast.Assign) or end_position(statement) > position(read):
            continue
        fields = vars(file.parent(statement)).values()
        block = next(it for it in fields if isinstance(it, list) and statement in it)
        if any(outer in block for outer in around):  # it always runs before `read` does
            bypasses = position(binding) > position(statement) and (
                is_later or bool(shared - _loops(file, statement))
            )
            if not bypasses:
                return False
    return True
