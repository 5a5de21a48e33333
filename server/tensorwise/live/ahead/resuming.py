"""Runs on from the middle of a function, and then in its callers."""

from __future__ import annotations

import ast
from contextlib import suppress
from functools import partial

from tensorwise.engine.flow.control import Stopped, land
from tensorwise.engine.language import blocks
from tensorwise.live.ahead.loops import finish_loop
from tensorwise.live.ahead.run import Halt, LiveRun
from tensorwise.live.ahead.seeding import Activation, Seeded
from tensorwise.live.places import header_of, operation_at
from tensorwise.model.frames import Landing, OverBudget
from tensorwise.model.values.objects import Bound, Function, Instance
from tensorwise.model.values.unknown import UNKNOWN, Value
from tensorwise.syntax.handlers import swallows_faults
from tensorwise.syntax.parsed import FUNCTIONS
from tensorwise.syntax.walking import last_name, walk

_CONSUMING = ("pop", "popleft", "popitem", "next", "send")


def settle_effects(run: LiveRun, begun: ast.AST, pending: ast.AST | None = None) -> None:
    """The calls in a half-executed statement may have run, and some must not run twice."""
    for node in walk(begun):
        if isinstance(node, ast.Call) and node is not pending:
            name = last_name(node.func)
            if name in _CONSUMING or name.endswith("_"):
                run.settled[node] = UNKNOWN


def resume(seeded: Seeded) -> None:
    run = seeded.run
    with suppress(Stopped, Halt, OverBudget):
        result: Value = None
        inner: Activation | None = None
        for activation in seeded.activations:
            seeded.enter(activation)
            if inner is not None and not _deliver(run, inner, activation, result):
                return
            landing = run.frame.returns = Landing(run.heap.mark())
            result = land(run, landing, _Rest(run, activation, begun=inner is not None).execute)
            inner = activation


def _deliver(run: LiveRun, inner: Activation, caller: Activation, result: Value) -> bool:
    """Makes `result` the value of the call under way, if it certainly will be."""
    call = operation_at(caller.statement.file, caller.live)
    if call is None or not isinstance(call.node, ast.Call) or not inner.live.returns_to_user:
        return False
    if isinstance(call.scope, ast.Lambda) or caller.live.name != _name_of(call.scope):
        return False
    if any(hasattr(node, "generators") for node in call.file.ancestors(call.node)):
        return False
    with run.muting():
        callee = run.evaluate(call.node.func)
    if isinstance(callee, Instance):
        if callee is not inner.frame.receiver or callee.hooked:
            return False
    else:
        callee = callee.function if isinstance(callee, Bound) else callee
        function = inner.frame.function
        if not isinstance(callee, Function) or function is None or callee.node is not function.node:
            return False
    settle_effects(run, header_of(caller.statement.node), call.node)
    run.settled[call.node] = result
    return True


def _name_of(scope: ast.AST) -> str:
    return getattr(scope, "name", "<module>")


class _Rest:
    """What a frame has yet to execute."""

    def __init__(self, run: LiveRun, activation: Activation, begun: bool) -> None:
        self.run = run
        self.live = activation.live
        self.begun = begun
        statement = activation.statement
        self.file = statement.file
        # From the function or module down to the paused statement.
        self.path: list[ast.AST] = [statement.node]
        for node in self.file.ancestors(statement.node):
            self.path.insert(0, node)
            if isinstance(node, FUNCTIONS):
                break

    def execute(self) -> None:
        if _name_of(self.path[0]) != self.live.name:
            raise Halt  # in a lambda or a generator expression
        self._block(0)

    def _block(self, depth: int) -> None:
        """The rest of that block of `path[depth]` which the path goes through."""
        holder, child = self.path[depth : depth + 2]
        if not isinstance(child, ast.stmt):  # an `except` or a `case`
            return self._block(depth + 1)
        block = next(it for _, it in ast.iter_fields(holder) if type(it) is list and child in it)
        if child is self.path[-1]:
            self._paused(child)
        else:
            self._inside(child, depth + 1)
        return self.run.execute(block[block.index(child) + 1 :])

    def _paused(self, node: ast.stmt) -> None:
        """Python comes back to a header for each item of a loop, and to leave a `with`."""
        body = getattr(node, "body", None)
        returned = body and self.live.furthest >= body[0].lineno
        if isinstance(node, ast.For) and (returned or self.live.iterating):
            finish_loop(self.run, node, lambda: None)
        elif isinstance(node, ast.With) and returned:
            self._leave(node)
        else:
            if not self.begun and self.live.furthest >= node.lineno and not body:
                settle_effects(self.run, node)
            self.run.execute([node])

    def _inside(self, node: ast.stmt, depth: int) -> None:
        run, child = self.run, self.path[depth + 1]
        rest = partial(self._block, depth)
        if isinstance(node, (ast.For, ast.While)) and child in node.body:
            finish_loop(run, node, rest)
        elif isinstance(node, ast.With):
            try:
                with run.muting(any(blocks.expects_error(it.context_expr) for it in node.items)):
                    rest()
            finally:
                self._leave(node)
        elif isinstance(node, ast.Try):
            self._try(node, child, rest)
        elif isinstance(node, (ast.If, ast.Match, ast.For, ast.While)):
            rest()
        else:
            raise Halt

    def _try(self, node: ast.Try, child: ast.AST, rest: partial[None]) -> None:
        run = self.run
        if child in node.body:
            with run.muting(any(map(swallows_faults, node.handlers))):
                rest()
            if node.handlers:
                raise Halt  # a handler may leave any state
        else:
            rest()
        if child not in node.finalbody:
            run.execute(node.finalbody)

    def _leave(self, node: ast.With) -> None:
        """The switches that held before the block are not known."""
        run = self.run
        header = " ".join(ast.unparse(item.context_expr) for item in node.items)
        if run.grad_enabled is not True or "grad" in header or "inference" in header:
            run.grad_enabled = None
        if run.autocast or "autocast" in header:
            run.autocast = {None: None}
