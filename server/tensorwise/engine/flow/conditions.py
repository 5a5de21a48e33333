"""Deciding a test, and running the branches that it allows."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from tensorwise.base.assumptions import Aspect, Assumptions, restated
from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors.scalars import need_one_element
from tensorwise.engine.flow import trials
from tensorwise.engine.flow.control import Stopped, explore
from tensorwise.model.machine import Machine
from tensorwise.model.values.carriers import Carrier
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value


def holds(run: Machine, test: ast.expr) -> bool | None:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = holds(run, test.operand)
        return None if inner is None else not inner
    if not isinstance(test, ast.BoolOp):
        tested = run.evaluate(test)
        if isinstance(tested, Tensor):
            run.at(test)
            need_one_element(run, tested, "bool")
        elif isinstance(tested, Carrier):
            run.relied |= tested.assumptions
        return run.truth(tested)
    decisive = isinstance(test.op, ast.Or)
    outcome: bool | None = not decisive
    outer = run.relied
    for operand in test.values:
        earlier, run.relied = run.relied, outer
        # An operand after an undecided one may be guarded by it.
        with run.muting(outcome is None):
            value = holds(run, operand)
        if value is decisive:
            return decisive  # whatever the others were
        run.relied |= earlier
        if value is None:
            outcome = None
    return outcome


def branch(
    run: Machine,
    test: ast.expr,
    if_true: Callable[[], Value],
    if_false: Callable[[], Value],
    assuming: Callable[[bool, Assumptions], Value],
) -> Value:
    """`assuming` runs the arm in their place, when the outcome rests on assumptions."""
    doubts, outer = run.doubts, carrying.take(run)
    outcome = holds(run, test)
    relied, run.relied = run.relied, outer
    if outcome is None:
        run.frame.scope.open_tests |= {test}
        both = partial(either, run, guarded=run.doubts > doubts)
        if run.draws.exist and run.loops and run.draws.picked is None:
            return trials.sifted(run, test, partial(holds, run, test), (if_true, if_false), both)
        return both(if_true, if_false)
    if relied:
        return assuming(outcome, restated(relied, Aspect.WHOLE))
    return if_true() if outcome else if_false()


def either(
    run: Machine, if_true: Callable[[], Value], if_false: Callable[[], Value], guarded: bool
) -> Value:
    """Runs both branches of an undecided test.

    `guarded`: the test read a size. The sizes that we know may then rule out a branch, or all
    that follows an early exit from one, in a way that we cannot see; so these report nothing.
    """
    if not guarded:
        return explore(run, (if_true, if_false))
    jumped = False

    def watching(path: Callable[[], Value]) -> Callable[[], Value]:
        def watched() -> Value:
            nonlocal jumped
            try:
                return path()
            except Stopped as stop:
                jumped |= type(stop) is not Stopped
                raise

        return watched

    with run.muting():
        value = explore(run, (watching(if_true), watching(if_false)))
    run.muted += jumped  # until the jump lands
    return value
