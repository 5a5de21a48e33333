"""Finishes a loop that is under way. Its iterator cannot be read, so the rest is inferred."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tensorwise.engine.flow import loops
from tensorwise.engine.flow.control import explore
from tensorwise.engine.language import scopes
from tensorwise.live.ahead.run import Halt, LiveRun
from tensorwise.model.frames import Landing
from tensorwise.model.values.containers import Counted, Items, Many
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.joins import element_of, is_opaque
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.names import stored_names
from tensorwise.syntax.walking import walk


def finish_loop(run: LiveRun, node: ast.For | ast.While, rest: Callable[[], None]) -> None:
    """`rest` finishes the present iteration."""
    items = _items(run, node) if isinstance(node, ast.For) else Many()
    remaining = _remaining(run, node, items) if isinstance(node, ast.For) else None

    def loop(exit_: Landing) -> None:
        def step(item: Value) -> None:
            if isinstance(node, ast.For):
                run.assign(node.target, item)
            loops.run_body(run, partial(run.execute, node.body), exit_)

        def further() -> None:
            run.at(node)
            loops.repeat(run, _any_of(node, items), step)

        loops.run_body(run, rest, exit_)
        if remaining is not None:
            for item in remaining:
                step(item)
        else:  # Iterations that may not happen only show what the loop may change.
            with _in_silence(run):
                explore(run, (lambda: None, further))

    loops.with_jumps(run, node, loop)


@contextmanager
def _in_silence(run: LiveRun) -> Iterator[None]:
    """With neither findings nor hints."""
    bindings, run.bindings = run.bindings, None
    try:
        with run.muting():
            yield
    finally:
        run.bindings = bindings


def _items(run: LiveRun, node: ast.For) -> Items:
    """As they would be if the loop began now, which leaves no trace."""
    mark = run.heap.mark()
    try:
        with _in_silence(run):
            return run.iterate(run.evaluate(node.iter))
    finally:
        run.heap.roll_back(mark)


def _remaining(run: LiveRun, node: ast.For, items: Items) -> tuple[Value, ...] | None:
    """In a loop over layers, the variable tells how far it has come."""
    if not isinstance(items, tuple):
        return None
    held = [scopes.read(run, name) for name in stored_names(node.target)]
    objects = [value for value in held if isinstance(value, Instance)]
    places = [place for place, item in enumerate(items) if any(_has(item, it) for it in objects)]
    rebound = any(stored_names(node.target) & stored_names(statement) for statement in node.body)
    return items[places[0] + 1 :] if len(places) == 1 and not rebound else None


def _has(item: Value, member: Value) -> bool:
    return any(_has(it, member) for it in item) if isinstance(item, tuple) else item is member


def _any_of(node: ast.For | ast.While, items: Items) -> Many:
    if isinstance(items, Counted):
        return Many(symbol())
    item = element_of(items)
    if is_opaque(item) and isinstance(node, ast.For) and _acts_on_items(node):
        raise Halt  # An item may be any of the models that we know under other names.
    return Many(item, from_loader=isinstance(items, Many) and items.from_loader)


def _acts_on_items(loop: ast.For) -> bool:
    names = stored_names(loop.target)
    for node in walk(loop):
        match node:
            case (
                ast.Expr(ast.Call(func=ast.Attribute(value=owner)))
                | ast.Attribute(value=owner, ctx=ast.Store())
            ):
                if isinstance(owner, ast.Name) and owner.id in names:
                    return True
    return False
