"""Whether a copy may stand in for a view, or a detached tensor for one in the graph."""

from __future__ import annotations

import ast

from tensorwise.model.facts.autograd import BackwardPass
from tensorwise.model.facts.core import Call, Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.module_tree import is_module
from tensorwise.model.names import COUNTS
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.flow import Fate, Use
from tensorwise.syntax.imports import dotted_name, is_literally
from tensorwise.syntax.names import stored_names
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import end_position, position
from tensorwise.syntax.walking import last_name, nodes_of
from tensorwise_rules.queries.flow import fate_of

# NumPy's; torch's end in an underscore.
WRITERS = frozenset(
    "fill sort partition put itemset resize copyto shuffle fill_diagonal place putmask at".split()
)
# Their results share no memory with what they are given.
COPIERS = frozenset(
    """shape size dim ndim dtype device item tolist clone copy astype sum mean std var max min
    argmax argmin any all array tensor cat stack concatenate vstack hstack matmul softmax
    log_softmax linear print str float int""".split()
)
VIEWING = ("torch.", "numpy.", "pandas.")  # libraries whose result may be a view
READING = ("matplotlib.", "sklearn.metrics.", "scipy.stats.", "PIL.")


def may_copy(result: Site, source: Tensor, where: Where, facts: Facts) -> bool:
    """Whether `result` and `source`, which were to share memory, see no write to the other."""
    fate = _fate_of_copy(result, source, where, facts)
    return fate is Fate.ENDS or (fate is Fate.IS_LOST and _is_private(source.owner, result, where))


def is_snapshot(result: Site, source: Tensor, where: Where, facts: Facts) -> bool:
    """Whether it keeps weights that training goes on to change, so that it needs its own memory."""
    with facts.seen.at(None):
        write = source.owner.written
    if write is None or write.time < where.time or not source.owner.requires_grad:
        return False
    is_written_through = fate_of(result, lambda it: _judge_writing(it, where), where, facts)
    return is_written_through is not Fate.SPOILS and not may_copy(result, source, where, facts)


def loses_a_write(result: Site, source: Tensor, where: Where, facts: Facts) -> bool:
    """Whether one of the two is written to, while the program still has a use for `source`."""
    returned = where.sites[1:2] if isinstance(result.parent, ast.Return) else []
    if Fate.SPOILS not in (_fate_of_copy(it, source, where, facts) for it in (result, *returned)):
        return False
    if not facts.knows_callers(where) and not _is_private(source.owner, result, where):
        return True
    frames: list[Where | Call] = [where, *where.calls]
    return any(
        _is_used_after(name, frame.site)
        for frame in frames
        for name, value in frame.scope.vars.items()
        if any(isinstance(it, Tensor) and it.owner is source.owner for it in reachable(value))
    )


def _is_used_after(name: str, place: Site) -> bool:
    """With the value that it has at `place`. Any function may read a global."""
    if name in stored_names(place.statement.node):
        return False
    uses = (position(it) for it in nodes_of(place.scope, ast.Name) if it.id == name)
    return place.scope is place.file.tree or any(it > end_position(place.node) for it in uses)


def _fate_of_copy(result: Site, source: Tensor, where: Where, facts: Facts) -> Fate:
    with facts.seen.at(None):
        write = source.owner.written
    is_written_later = write is not None and write.time > where.time

    def judge(use: Use) -> Fate:
        is_kept = use.site.statement.node is not result.statement.node
        return Fate.SPOILS if is_kept and is_written_later else _judge_writing(use, where)

    return fate_of(result, judge, where, facts)


def _is_private(owner: Tensor, place: Site, where: Where) -> bool:
    """Whether the function or the model that is running made it, so that no caller has it."""
    if owner.site is not None and owner.site.scope is place.scope is not place.file.tree:
        return True
    given = [it for call in _model_calls(where)[-1:] for it in call.args if isinstance(it, Tensor)]
    return bool(given) and all(owner.born > tensor.born for tensor in given)


def _judge_writing(use: Use, where: Where) -> Fate:
    node, parent = use.site.node, use.parent
    match parent:
        case ast.AugAssign():
            return Fate.SPOILS if parent.target is node else Fate.ENDS
        case ast.Subscript() if parent.value is node:
            return Fate.GOES_ON if isinstance(parent.ctx, ast.Load) else Fate.SPOILS
        case ast.Attribute():
            return _by_name(parent.attr) if isinstance(parent.ctx, ast.Load) else Fate.SPOILS
        case ast.Call() if parent.func is node:
            return Fate.GOES_ON
        case ast.Call():
            return _judge_argument(use, parent, where)
        case ast.Starred() | ast.BoolOp():
            return Fate.GOES_ON
        case ast.Yield() | ast.YieldFrom():
            return Fate.IS_LOST
    return Fate.ENDS


def _by_name(name: str) -> Fate:
    if name.endswith("_") or name in WRITERS:
        return Fate.SPOILS
    return Fate.ENDS if name in COPIERS else Fate.GOES_ON


def _judge_argument(use: Use, call: ast.Call, where: Where) -> Fate:
    for keyword in call.keywords:
        if keyword.arg == "inplace" or (keyword.arg == "out" and keyword.value is use.site.node):
            return Fate.SPOILS
    if any(is_literally(argument, True) for argument in call.args):
        return Fate.SPOILS  # it may be `inplace`
    fate = _by_name(last_name(call.func))
    if fate is not Fate.GOES_ON or _calls(use, call, VIEWING):
        return fate
    return Fate.ENDS if _calls(use, call, READING) or _is_model(call.func, where) else Fate.IS_LOST


def _calls(use: Use, call: ast.Call, libraries: tuple[str, ...]) -> bool:
    return (dotted_name(use.site.file, call.func) or "").startswith(libraries)


def _is_model(callee: ast.expr, where: Where) -> bool:
    root, *members = ast.unparse(callee).split(".")
    value = where.visible(where.scope).get(root)
    for member in members:
        value = value.vars.get(member) if isinstance(value, Instance) else None
    return is_module(value)


def _model_calls(where: Where) -> list[Call]:
    return [call for call in where.calls if is_module(call.callee)]


def may_detach(place: Site, tensor: Tensor, where: Where, facts: Facts) -> bool:
    """Whether no backward pass is meant to go through what is computed from `place`."""
    may_train = not facts.knows_callers(where) or not facts.accounts_for("backward")
    may_train |= bool(_model_calls(where))
    may_train |= any(it.where.time > where.time for it in facts.of(BackwardPass))
    # What is trained anyway and handed to an object of unknown type is being logged.
    is_trained = tensor.node is not None and tensor.node.reached
    fate = fate_of(place, lambda use: _judge_training(use, is_trained), where, facts)
    return fate is Fate.ENDS or (fate is Fate.IS_LOST and not may_train)


def _judge_training(use: Use, is_trained: bool) -> Fate:
    match use.parent:
        case (
            ast.Attribute(attr="backward") | ast.Call(func=ast.Attribute(attr="backward" | "grad"))
        ):
            return Fate.SPOILS
        case ast.Call(func=ast.Attribute() as callee) as call if callee is not use.site.node:
            is_statement = isinstance(use.site.file.parent(call), ast.Expr)
            if is_statement and not is_trained and not _calls(use, call, VIEWING + READING):
                return Fate.IS_LOST  # the object may keep it
        case ast.Yield() | ast.YieldFrom():
            return Fate.IS_LOST
    return Fate.GOES_ON


def is_only_read_as_array(place: Site, where: Where, facts: Facts) -> bool:
    """Whether it goes nowhere but to functions that make an array of it."""

    def judge(use: Use) -> Fate:
        callee = getattr(use.parent, "func", None)
        is_read = callee is not None and dotted_name(place.file, callee) in COUNTS
        return Fate.ENDS if is_read else Fate.SPOILS

    return fate_of(place, judge, where, facts) is Fate.ENDS
