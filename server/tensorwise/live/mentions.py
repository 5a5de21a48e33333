"""The names, attributes and items that a paused function has mentioned on its way to the stop."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from tensorwise.base.source import Located
from tensorwise.live.probe.watch.bindings import DEFINITIONS, blocks_of
from tensorwise.syntax.names import own_nodes, stored_names
from tensorwise.syntax.resolving import COMPREHENSIONS, holds_line
from tensorwise.syntax.walking import children, walk

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_WITHS = (ast.With, ast.AsyncWith)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_NESTED = (ast.stmt, ast.ExceptHandler, ast.match_case)

Link = ast.Name | ast.Attribute | ast.Subscript | ast.arg


class Role(Enum):
    READ = auto()
    BOUND = auto()
    # Somewhere in a block that may have run. The line is that of the block's header.
    PERHAPS_BOUND = auto()
    # Perhaps bound again, in an earlier turn of the loop that holds the stop.
    CARRIED = auto()
    # Read by the statement at which the program is paused.
    CURRENT = auto()


class Mention(NamedTuple):
    chain: tuple[Link, ...]  # `self`, `self.fc`, `self.fc.weight`
    role: Role
    line: int


def mentions_before(tree: ast.Module, function: str | None, line: int) -> list[Mention]:
    """In the order of execution, from lines that are sure to have run, and the current one.

    `function` is the frame's name. Without one, it is the innermost around the line.
    """
    around = [it for it in walk(tree) if isinstance(it, Located) and holds_line(it, line)]
    named = [it for it in around if isinstance(it, DEFINITIONS) and function in (it.name, None)]
    if named or function in ("<module>", None):
        return list(_Path(named[-1] if named else tree, line).mentions())
    # A lambda or a comprehension, whose frame has only that expression's variables.
    inner = [node for node in around if isinstance(node, (ast.Lambda, *COMPREHENSIONS))]
    found = [it for node in inner[:1] for it in _mentions(node, nested=True)]
    return [it._replace(role=Role.CURRENT) for it in found if it.role is Role.READ]


class _Path:
    def __init__(
        self, scope: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, line: int
    ) -> None:
        self.scope, self.line = scope, line
        signature = getattr(scope, "args", None)
        self.parameters = [it for it in children(signature or scope) if isinstance(it, ast.arg)]
        stored = (n for n in own_nodes(scope) if isinstance(n, ast.Name) and _is_stored(n))
        self.bindings = Counter(name.id for name in stored)
        self.bindings.update(parameter.arg for parameter in self.parameters)
        for node in own_nodes(scope):
            if isinstance(node, (ast.Global, ast.Nonlocal)):
                self.bindings.update(node.names)

    def mentions(self) -> Iterator[Mention]:
        for parameter in self.parameters:
            yield Mention((parameter,), Role.BOUND, parameter.lineno)
        yield from self._up_to_the_stop(self.scope.body)

    def _up_to_the_stop(self, block: Iterable[ast.stmt]) -> Iterator[Mention]:
        for statement in block:
            if (statement.end_lineno or statement.lineno) < self.line:
                yield from self._finished(statement)
            elif statement.lineno <= self.line:
                yield from self._entered(statement)

    def _finished(self, statement: ast.stmt) -> Iterator[Mention]:
        if isinstance(statement, DEFINITIONS):
            return
        header = list(_header(statement))
        if isinstance(statement, _LOOPS):  # It may have had no turns.
            yield from (it for it in header if it.role is Role.READ)
            yield from self._perhaps([statement], statement.lineno)
            return
        yield from header
        certain = _certain_block(statement)
        if certain is None:
            yield from self._perhaps(_nested(statement), statement.lineno)
        for inner in certain or ():
            yield from self._finished(inner)

    def _entered(self, statement: ast.stmt) -> Iterator[Mention]:
        if isinstance(statement, DEFINITIONS):
            return
        block = next((it for it in blocks_of(statement) if self._holds_the_stop(it)), None)
        # The program comes back to a loop's header after each turn, and to a `with` at its end.
        if isinstance(statement, _LOOPS) or (block is None and isinstance(statement, _WITHS)):
            for it in self._perhaps(_nested(statement), statement.lineno):
                if it.role is Role.PERHAPS_BOUND:
                    yield it._replace(role=Role.CARRIED)
        if hasattr(statement, "handlers") and block is not next(blocks_of(statement)):
            earlier = [it for it in _nested(statement) if _end(it) < self.line]
            yield from self._perhaps(earlier, statement.lineno)
        if block is None:
            reads = (it for it in _header(statement) if it.role is Role.READ)
            yield from (it._replace(role=Role.CURRENT) for it in reads)
            return
        yield from _header(statement)
        yield from self._up_to_the_stop(block)

    def _holds_the_stop(self, block: list[ast.stmt]) -> bool:
        return block[0].lineno <= self.line <= _end(block[-1])

    def _perhaps(self, nodes: Iterable[ast.AST], header: int) -> Iterator[Mention]:
        for node in nodes:
            if isinstance(node, DEFINITIONS):
                continue
            for it in _header(node):
                if it.role is not Role.BOUND:
                    continue
                name = it.chain[-1]
                # If a name that is bound in one place has a value, that place has run.
                if isinstance(name, ast.Name) and self.bindings[name.id] == 1:
                    yield it
                else:
                    yield Mention(it.chain, Role.PERHAPS_BOUND, header)
            yield from self._perhaps(_nested(node), header)


def _certain_block(statement: ast.stmt) -> list[ast.stmt] | None:
    """What must have run, given that the program got past the statement."""
    if isinstance(statement, _WITHS):
        return statement.body
    if isinstance(statement, ast.Try) and not statement.handlers:
        return [*statement.body, *statement.finalbody]
    if isinstance(statement, ast.If):
        if isinstance(statement.body[-1], _EXITS):
            return statement.orelse
        if statement.orelse and isinstance(statement.orelse[-1], _EXITS):
            return statement.body
    return None


def _nested(node: ast.AST) -> list[ast.AST]:
    return [child for child in children(node) if isinstance(child, _NESTED)]


def _header(node: ast.AST) -> Iterator[Mention]:
    """Of a statement without its blocks: what it reads, and then what it binds."""
    if isinstance(node, ast.AnnAssign):
        parts: list[ast.AST] = [node.value, node.target] if node.value else []
    else:
        parts = [child for child in children(node) if not isinstance(child, _NESTED)]
    found = [it for part in parts for it in _mentions(part)]
    if isinstance(node, ast.AugAssign) and _chain(node.target):
        found.insert(0, found[0]._replace(role=Role.READ))
    return iter(sorted(found, key=lambda it: it.role is Role.BOUND))


def _mentions(node: ast.AST, nested: bool = False) -> Iterator[Mention]:
    pending: list[tuple[ast.AST, frozenset[str]]] = [(node, frozenset())]
    while pending:
        node, foreign = pending.pop()
        if isinstance(node, ast.Lambda) and not nested:
            continue
        if isinstance(node, COMPREHENSIONS) and not nested:
            foreign = foreign.union(*(stored_names(loop.target) for loop in node.generators))
        inner = children(node)
        if chain := _chain(node):
            inner = [link.slice for link in chain if isinstance(link, ast.Subscript)]
            if not (foreign and foreign & names_in(chain[-1])):
                role = Role.BOUND if _is_stored(chain[-1]) else Role.READ
                yield Mention(chain, role, chain[-1].lineno)
        pending += [(child, foreign) for child in reversed(inner)]


def _chain(node: ast.AST) -> tuple[Link, ...]:
    """Empty unless it starts at a name."""
    links: list[Link] = []
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        links.append(node)
        node = node.value
    return (node, *reversed(links)) if isinstance(node, ast.Name) else ()


def names_in(link: Link) -> set[str]:
    if isinstance(link, ast.arg):
        return {link.arg}
    return {node.id for node in walk(link) if isinstance(node, ast.Name)}


def _is_stored(link: Link) -> bool:
    return isinstance(getattr(link, "ctx", None), ast.Store)


def _end(node: ast.AST) -> int:
    return getattr(node, "end_lineno", None) or 0
