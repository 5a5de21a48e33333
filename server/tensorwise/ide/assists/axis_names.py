"""Turns `dim=1` into `dim=CLASSES`, with a constant named for what the axis holds."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count, takewhile

from tensorwise.base.results import Edit, Fix
from tensorwise.model.values.dims import role_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import first_node, holds_line
from tensorwise.syntax.walking import last_name, nodes_of
from tensorwise_rules.edits import point

_KEYWORDS = ("dim", "axis", "start_dim", "end_dim", "dim0", "dim1")
_OVER_CLASSES = frozenset(["softmax", "log_softmax", "argmax"])
# Their first argument after the tensor is an axis.
_BY_POSITION = _OVER_CLASSES | frozenset(
    "sum mean prod amax amin max min argmin any all logsumexp cumsum size squeeze flatten "
    "unbind cat stack".split()
)
_ADD_AN_AXIS = ("stack", "unsqueeze")
_BY_ROLE = {"batch": "BATCH", "channel": "CHANNELS", "time": "TIME", "class": "CLASSES"}
_IMAGE_AXES = ("BATCH", "CHANNELS", "HEIGHT", "WIDTH")


@dataclass(frozen=True)
class AxisArgument:
    literal: Site
    axis: int
    function: str
    operands: list[ast.expr]  # the first of these that is a tensor has the axis


def axis_argument_at(file: ParsedFile, line: int, column: int) -> AxisArgument | None:
    for call in nodes_of(file.tree, ast.Call):
        if holds_line(call, line):
            function = last_name(call.func)
            given: list[ast.expr | ast.keyword] = [k for k in call.keywords if k.arg in _KEYWORDS]
            if function in _BY_POSITION:
                given += [argument for argument in call.args[:2] if _integer(argument) is not None]
            for argument in given:
                value = argument.value if isinstance(argument, ast.keyword) else argument
                span, axis = file.span(argument), _integer(value)
                if axis is not None and span[1:3] <= (line, column) <= span[3:]:
                    return AxisArgument(Site(file, value), axis, function, _operands(call))
    return None


def _integer(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(value=int(number)) if not isinstance(number, bool):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
            return -number
    return None


def _operands(call: ast.Call) -> list[ast.expr]:
    receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    match call.args:
        case [ast.List(elts=[first, *_]) | ast.Tuple(elts=[first, *_]), *_] | [first, *_]:
            return [*receiver, first]
    return receiver


def name_axis(argument: AxisArgument, tensors: Sequence[Tensor]) -> Fix:
    file = argument.literal.file
    wanted = _meaning(argument, tensors)
    taken, constants = _names_in(file), _constants(file, argument.literal.node.lineno)
    choices = chain([wanted, f"{wanted}_AXIS"], (f"{wanted}_AXIS_{n}" for n in count(2)))
    name = next(it for it in choices if it not in taken or constants.get(it) == argument.axis)
    edits = [] if name in taken else [definition(file, f"{name} = {argument.axis}")]
    return Fix(f"Name this axis `{name}`", (*edits, Edit(argument.literal.span, name)))


def _meaning(argument: AxisArgument, tensors: Sequence[Tensor]) -> str:
    axis, shape = argument.axis, tensors[0].shape
    if argument.function in _ADD_AN_AXIS:
        return "NEW"
    if shape is None or not -len(shape) <= axis < len(shape):
        return "CLASSES" if argument.function in _OVER_CLASSES else "DIM"
    if name := _BY_ROLE.get(role_of(shape[axis]) or ""):
        return name
    axis %= len(shape)
    if argument.function in _OVER_CLASSES and (axis or len(shape) == 1):
        return "CLASSES"
    if len(shape) == len(_IMAGE_AXES):
        return _IMAGE_AXES[axis]
    return "FEATURES" if axis == len(shape) - 1 else "DIM" if axis else "ROWS"


def _names_in(file: ParsedFile) -> set[str]:
    fields = ("id", "arg", "name", "asname")
    return {getattr(node, field, "") for node in ast.walk(file.tree) for field in fields}


def _constants(file: ParsedFile, before: int) -> dict[str, int | None]:
    """The module's names that are assigned once, above a line."""
    bound = [it.id for it in nodes_of(file.tree, ast.Name) if isinstance(it.ctx, ast.Store)]
    bound += [it.arg for it in nodes_of(file.tree, ast.arg)]
    found = {}
    for statement in file.tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if bound.count(name) == 1:
                if statement.lineno < before:
                    found[name] = _integer(value)
    return found


def definition(file: ParsedFile, text: str) -> Edit:
    """Below the docstring and the imports that the file starts with."""
    body, newline = file.tree.body, file.newline
    has_docstring = ast.get_docstring(file.tree) is not None
    imports = takewhile(lambda n: isinstance(n, (ast.Import, ast.ImportFrom)), body[has_docstring:])
    header = [*body[:has_docstring], *imports]
    following = body[len(header)]
    if header and (line := header[-1].end_lineno or 0) < following.lineno:
        return Edit(point(file, line + 1, 0), f"{newline}{text}{newline}")
    return Edit(point(file, first_node(following).lineno, 0), f"{text}{newline}")
