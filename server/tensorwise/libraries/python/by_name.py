"""Classes and functions that a program picks by a name in a string."""

from __future__ import annotations

import ast

from tensorwise.engine.language import imports, operators, scopes
from tensorwise.engine.registry import LIBRARY_PACKAGES, constant, function
from tensorwise.model.machine import Machine
from tensorwise.model.values.carriers import Carrier
from tensorwise.model.values.containers import List
from tensorwise.model.values.dims import assumed
from tensorwise.model.values.objects import External, Modelled
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value
from tensorwise.syntax.parsing import parse

MAX_EVALUATED = 200  # characters


@function("importlib.import_module")
def import_module(run: Machine, name: Value, package: Value = None) -> Value:
    """A relative name is followed from the calling file's own package only."""
    dotted = name.lstrip(".") if isinstance(name, str) else ""
    if not isinstance(name, str) or not all(map(str.isidentifier, dotted.split("."))):
        return UNKNOWN
    level = len(name) - len(dotted)
    if level == 1 and isinstance(package, str) and package != "__init__":
        return import_module(run, f"{package}.{dotted}")
    if level and package != "__init__":
        return UNKNOWN
    own = run.frame.file.path
    if not level and own.with_suffix("").as_posix().endswith("/" + dotted.replace(".", "/")):
        if dotted not in LIBRARY_PACKAGES and not run.frame.outside:
            return imports.module_at(run, own)
    return imports.import_named(run, dotted, level)


@function("builtins.__import__")
def _import(
    run: Machine, name: Value, globals: Value = None, locals: Value = None, fromlist: Value = ()
) -> Value:
    is_whole = run.truth(fromlist)
    if not isinstance(name, str) or is_whole is None:
        return UNKNOWN
    module = import_module(run, name)
    return module if is_whole else import_module(run, name.partition(".")[0])


@function("pydoc.locate")
def locate(run: Machine, path: Value) -> Value:
    if not isinstance(path, str) or not all(map(str.isidentifier, path.split("."))):
        return UNKNOWN
    first, *rest = path.split(".")
    found = import_module(run, first)
    for name in rest:
        found = run.attribute(found, name)
    return found


class _Modules(Modelled):
    """`sys.modules`."""

    def item(self, run: Machine, index: Value) -> Value:
        if isinstance(index, str) and index == run.frame.scope.globals.vars.get("__name__"):
            return imports.module_at(run, run.frame.file.path)
        found = import_module(run, index)
        return UNKNOWN if isinstance(found, External) else found


constant("sys.modules", _Modules())


def evaluate_text(run: Machine, text: Value, names: bool) -> Value:
    """A literal; with `names`, also dotted names and arithmetic. MISSING for anything else."""
    if not isinstance(text, str) or len(text) > MAX_EVALUATED:
        return MISSING

    def visit(node: ast.AST) -> Value:
        match node:
            case ast.Constant(value=int() | float() | str() as value) if type(value) is not bool:
                return assumed(value, text.assumptions) if isinstance(text, Carrier) else value
            case ast.Constant(value=value):
                return value
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                items = tuple(map(visit, parts))
                return items if isinstance(node, ast.Tuple) else List(items)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float()) as number):
                return run.operate("mul", visit(number), -1)
            case ast.Name(id=name) if names:
                run.looked_up.append((run.frame.scope.globals, name))
                return scopes.read(run, name)
            case ast.Attribute(value=owner, attr=name) if names:
                return run.attribute(visit(owner), name)
            case ast.BinOp(left=left, op=operator, right=right) if names:
                return run.operate(operators.NAMES[type(operator)], visit(left), visit(right))
        raise NotKnown

    try:
        match parse(text.strip()).body:
            case [ast.Expr(value=expression)]:
                return visit(expression)
    except (SyntaxError, ValueError, NotKnown):
        pass
    return MISSING


@function("ast.literal_eval")
def _literal(run: Machine, node_or_string: Value) -> Value:
    value = evaluate_text(run, node_or_string, names=False)
    return UNKNOWN if value is MISSING else value
