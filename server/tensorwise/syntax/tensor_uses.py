"""The names that hold tensors, told from the syntax alone. For counting, never for a finding.

A name holds a tensor if its function uses it as one, or if it is given the result of a torch
function, of a tensor's method, of a layer that `self` holds, or of arithmetic or indexing on such a
value. Left out are targets of `+=`, names that are assigned once and read as records, as in
`out.logits` and `out["boxes"]`, and assignments that plainly give an array or a number.
"""

from __future__ import annotations

import ast
import builtins
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tensorwise.syntax.names import own_nodes
from tensorwise.syntax.resolving import position

METHODS = frozenset(
    """view reshape permute transpose contiguous unsqueeze squeeze flatten expand repeat chunk
    unbind masked_fill softmax sigmoid argmax topk gather detach clone cuda cpu to type_as float
    long half bool mean sum pow sqrt exp log clamp repeat_interleave new_zeros""".split()
)
USES = METHODS - {"to", "cuda", "cpu", "float", "half", "log"} | {"shape", "backward", "item"}
NOT_TENSORS = frozenset("Size device finfo iinfo load compile is_tensor Generator".split())
FIELDS = frozenset("logits loss input_ids keys items".split())  # no tensor has these
LEAVING_TORCH = frozenset("numpy item tolist astype".split())


class Uses(NamedTuple):
    targets: list[ast.Name]
    variables: set[str]  # without those that are called, as a model is after `.to(device)`


def tensor_uses(scope: ast.AST) -> Uses:
    nodes = list(own_nodes(scope))
    targets = []
    used = {
        node.value.id
        for node in nodes
        if isinstance(node, ast.Attribute) and node.attr in USES
        if isinstance(node.value, ast.Name)
    }
    names = (node for node in nodes if isinstance(node, ast.Name))
    stores = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
    records = {name for name in map(_read_as_record, nodes) if stores[name] == 1} - used
    tensors = set(used)
    if isinstance(scope, ast.FunctionDef) and scope.name == "forward":
        tensors.update(parameter.arg for parameter in scope.args.args[1:2])
    binders = (node for node in nodes if isinstance(node, (ast.Assign, ast.For)))
    for node in sorted(binders, key=position):
        if isinstance(node, ast.Assign):
            pairs = [pair for target in node.targets for pair in _paired(target, node.value)]
        else:
            pairs = list(_paired(node.target, None))
        for name, value in pairs:
            if name.id != "_" and (_is_tensor(value, tensors) or _may_be(name, value, used)):
                tensors.add(name.id)  # what is taken out of a record still counts
                if name.id not in records and not _leaves_torch(value):
                    targets.append(name)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    tensors.update(it.id for call in calls for it in _operands(call) if isinstance(it, ast.Name))
    return Uses(targets, tensors - {getattr(call.func, "id", "") for call in calls} - records)


def _operands(call: ast.Call) -> list[ast.expr]:
    match call.func:
        case ast.Attribute(ast.Name("F") | ast.Attribute(attr="functional"), name):
            return call.args[: 2 if name.endswith(("loss", "entropy")) else 1]
        case ast.Attribute(owner, "to" | "cuda" | "cpu" | "relu" | "size" | "dim"):
            return [owner]
    return []


def _read_as_record(node: ast.AST) -> str:
    match node:
        case ast.Subscript(ast.Name(name), ast.Constant(str())):
            return name
        case ast.Attribute(ast.Name(name), field) if field in FIELDS:
            return name
    return ""


def _leaves_torch(value: ast.expr | None) -> bool:
    match value:
        case ast.Call(ast.Attribute(ast.Name("np"))):
            return True
        case ast.Call(ast.Attribute(attr=name)):
            return name in LEAVING_TORCH
    return False


def _paired(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[ast.Name, ast.expr | None]]:
    if isinstance(target, ast.Name):
        yield target, value
    elif isinstance(target, (ast.Tuple, ast.List)):
        values = getattr(value, "elts", ())
        for index, part in enumerate(target.elts):
            yield from _paired(part, values[index] if len(values) == len(target.elts) else value)


def _may_be(name: ast.Name, value: ast.expr | None, used: set[str]) -> bool:
    literals = (ast.Constant, ast.List, ast.ListComp, ast.Dict, ast.DictComp, ast.Tuple)
    return name.id in used and not isinstance(value, literals)


def _is_tensor(value: ast.expr | None, tensors: set[str]) -> bool:
    match value:
        case ast.Name(id=name):
            return name in tensors
        case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
            return _is_tensor(left, tensors) or _is_tensor(right, tensors)
        case ast.UnaryOp(operand=inner) | ast.Subscript(value=inner):
            return _is_tensor(inner, tensors)
        case ast.Call(func=ast.Attribute(value=ast.Name(id="torch" | "F"), attr=name)):
            return name not in NOT_TENSORS and not name.startswith(("is_", "get_"))
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self")) | ast.Name() as callee):
            is_builtin = getattr(callee, "id", "") in vars(builtins)
            return not is_builtin and any(_is_tensor(it, tensors) for it in value.args)
        case ast.Call(func=ast.Attribute(value=owner, attr=name)):
            return name in METHODS and getattr(owner, "id", "") not in ("math", "np")
    return False
