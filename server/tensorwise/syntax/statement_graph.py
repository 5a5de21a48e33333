"""A file as a list of statements, each with the names that it reads and writes but not its text.

A variable is spelled `x`, an attribute `.x`, and what another file may define `::x`.
"""

from __future__ import annotations

import ast
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tensorwise.syntax.names import carried_names
from tensorwise.syntax.walking import children, last_name, walk

FUNCTION, CLASS, LOOP, JUMP, IMPORT = "function", "class", "loop", "jump", "import"
_KINDS: dict[type, str] = {
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), FUNCTION),
    **dict.fromkeys((ast.For, ast.While), LOOP),
    **dict.fromkeys((ast.Return, ast.Break, ast.Continue), JUMP),
    ast.ClassDef: CLASS,
    ast.alias: IMPORT,
}
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
# Methods that change their object even where the result is used, and those that change no shape.
_CHANGING = ("pop", "fit", "add", "set", "update", "read", "resize", "load", "build", "register")
_HARMLESS = {"step", "zero_grad", "backward", "log", "log_dict", "info", "debug", "warning"}
_MODES = {"train", "eval"}

Names = list[str]


class Call(NamedTuple):
    callee: str  # its last name
    is_direct: bool  # of a variable or of an attribute of `self`, which may be a model
    given: dict[str, Names] | None  # what each argument reads, by keyword or position; None for `*`
    lent: dict[str, str]  # the arguments that are plain variables


class Statement(NamedTuple):
    """Of a compound one, the header."""

    address: str  # the same while its code is, wherever in its function it moves
    whole: str  # a digest that includes the body
    kind: str
    parent: int  # -1 at the top
    scope: int
    block: int  # the index of the first statement of its block
    end: int  # past its body
    binds: Names
    alters: Names  # in place
    touches: Names  # may alter, but is not taken to affect a loop's next pass
    reads: Names
    own: Names  # a function's parameters, or what a loop carries
    free: Names  # what the body of a definition reads from outside
    calls: list[Call]
    source: (
        str  # the variable of which what it binds is a part, as in `for p in model.parameters()`
    )
    is_bare: bool  # its value is not used


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=6).hexdigest()


class Graph:
    def __init__(self, tree: ast.Module) -> None:
        self.statements: list[Statement] = []
        self.nodes: list[Any] = []
        aliases = (it for it in walk(tree) if isinstance(it, ast.alias))
        self._imported = {(it.asname or it.name).partition(".")[0] for it in aliases}
        self._counts: Counter[str] = Counter()
        self._add(tree.body, -1, -1, "")
        self.index = {node: index for index, node in enumerate(self.nodes)}

    def _add(self, body: list[Any], parent: int, scope: int, place: str) -> None:
        block = len(self.statements)
        for node in body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                source = getattr(node, "module", ""), getattr(node, "level", 0)
                for alias in node.names:
                    self._add_one(alias, parent, scope, block, place, source)
            elif (
                not isinstance(getattr(node, "value", None), ast.Constant)
                or type(node) is not ast.Expr
            ):
                self._add_one(node, parent, scope, block, place)

    def _add_one(
        self, node: Any, parent: int, scope: int, block: int, place: str, source: object = None
    ) -> None:
        index, kind = len(self.statements), _KINDS.get(type(node), "")
        blocks = {it: body for it in _BLOCKS if (body := getattr(node, it, None))}
        inner = {id(it) for body in blocks.values() for it in body}
        header = [it for it in children(node) if id(it) not in inner]
        parts = [it for part in header for it in walk(part)]
        names = [getattr(node, it, None) for it in ("name", "asname", "names")]
        code = digest(place, type(node).__name__, names, source, *map(_form, parts))
        self._counts[code] += 1
        address = digest(code, self._counts[code])
        binds, alters, touches = self._writes(node, parts)
        reads = self._reads(parts) | ({f"::{node.name}"} if kind == IMPORT else set())
        calls = [self._call(it) for it in parts if isinstance(it, ast.Call)]
        own = [it.arg for it in parts if isinstance(it, ast.arg)] if kind == FUNCTION else []
        if kind == FUNCTION:
            spec = node.args
            own = list(dict.fromkeys([it.arg for it in (*spec.posonlyargs, *spec.args)] + own))
        elif kind == LOOP:
            own = sorted(carried_names(node))
        self.nodes.append(node)
        self.statements.append(None)  # type: ignore[arg-type]
        is_scope = kind in (FUNCTION, CLASS)
        for field, body in blocks.items():
            within = digest(place, node.name) if is_scope else f"{place} {field}"
            self._add(body, index, index if is_scope else scope, within)
        below = self.statements[index + 1 :]
        free = _free(index, kind, own, below) if is_scope else set()
        whole = digest(address, *(it.address for it in below))
        position = parent, scope, block, len(self.statements)
        used = sorted(binds), sorted(alters), sorted(touches), sorted(reads), own, sorted(free)
        rest = calls, _source(node), type(node) is ast.Expr
        self.statements[index] = Statement(address, whole, kind, *position, *used, *rest)

    def _reads(self, parts: Iterable[ast.AST]) -> set[str]:
        found = set()
        for it in parts:
            if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Load):
                found.add(it.id)
            elif isinstance(it, ast.Attribute) and isinstance(it.ctx, ast.Load):
                found.add(("::" if _holder(it) in self._imported else ".") + it.attr)
        return found - {".__init__"}  # of a base, which the class itself names

    def _writes(self, node: Any, parts: list[ast.AST]) -> tuple[set[str], set[str], set[str]]:
        name = getattr(node, "asname", None) or getattr(node, "name", None)
        binds = {name.partition(".")[0]} if name else set()
        alters: set[str] = set()
        touches: set[str] = set()
        nested = (it.target for it in parts if isinstance(it, ast.comprehension))
        private = {it for target in nested for it in walk(target)}
        for it in parts:
            if isinstance(getattr(it, "ctx", None), (ast.Store, ast.Del)) and it not in private:
                is_bound = isinstance(it, ast.Name) and not isinstance(node, ast.AugAssign)
                (binds if is_bound else alters).add(_holder(it))
            elif isinstance(it, ast.Call) and isinstance(it.func, ast.Attribute):
                method, holder = it.func.attr, _holder(it.func.value)
                is_changing = method.startswith(_CHANGING) or method.endswith("_")
                if holder in self._imported or method in _MODES or holder == "super":
                    touches |= {holder} if isinstance(node, ast.Expr) else set()
                elif method not in _HARMLESS and (is_changing or isinstance(node, ast.Expr)):
                    alters.add(holder)
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            touches = {f"^{name}" for name in node.names}
        return binds - {""}, alters - {""}, touches

    def _call(self, call: ast.Call) -> Call:
        callee = last_name(call.func)
        is_direct = isinstance(call.func, ast.Name) or _holder(call.func) == f".{callee}"
        keyed = {str(key): it for key, it in enumerate(call.args)}
        keyed |= {it.arg or "*": it.value for it in call.keywords}
        is_spread = "*" in keyed or any(isinstance(it, ast.Starred) for it in call.args)
        given = {key: sorted(self._reads(walk(it))) for key, it in keyed.items()}
        plain = (ast.Name, ast.Attribute)
        lent = {key: _holder(it) for key, it in keyed.items() if isinstance(it, plain)}
        is_harmless = callee == "print" or callee in _HARMLESS
        return Call(callee, is_direct, None if is_spread else given, {} if is_harmless else lent)


def _form(node: ast.AST) -> list[object]:
    """Without its children. Unlike `ast.dump`, it is the same on every version of Python."""
    form: list[object] = [type(node).__name__]
    for field, value in ast.iter_fields(node):
        if isinstance(value, list):
            form += [field, [it is None for it in value]] if value else []
        elif value is not None:
            form += [field] if isinstance(value, ast.AST) else [field, value]
    return form


def _holder(node: Any) -> str:
    """The variable, or the attribute of `self`, in which a chain such as `a.b[0].c()` starts."""
    attribute = ""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        attribute = getattr(node, "attr", "")
        node = node.func if isinstance(node, ast.Call) else node.value
    name = getattr(node, "id", "")
    return f".{attribute}" if name == "self" and attribute else name


def _source(node: Any) -> str:
    if isinstance(node, ast.For):
        return _holder(node.iter)
    is_part = isinstance(getattr(node, "value", None), (ast.Name, ast.Attribute, ast.Subscript))
    return _holder(node.value) if is_part else ""


def _free(index: int, kind: str, parameters: Names, below: list[Statement]) -> set[str]:
    inside = [it for it in below if it.scope == index]
    local = {*parameters, *(name for it in inside for name in it.binds)} - set(declared(inside))
    used = {name for it in inside for name in (*it.reads, *it.alters, *it.free)}
    return used - local if kind == FUNCTION else used


def declared(statements: Iterable[Statement]) -> Iterator[str]:
    """`global` or `nonlocal`."""
    return (name[1:] for it in statements for name in it.touches if name.startswith("^"))
