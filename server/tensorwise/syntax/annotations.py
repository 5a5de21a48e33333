"""Reads jaxtyping annotations such as `Float[Tensor, "batch 3 height width"]`."""

from __future__ import annotations

import ast
from contextlib import suppress
from typing import NamedTuple
from warnings import catch_warnings, simplefilter

from tensorwise.syntax.walking import last_name

MAX_QUOTED = 1000


class TensorAnnotation(NamedTuple):
    node: ast.expr
    category: ast.expr  # `Float`, `Int64`; the interpreter checks that it is jaxtyping's
    axes: tuple[str, ...]
    is_optional: bool = False
    parts: tuple[TensorAnnotation, ...] = ()  # of a tuple


def tensor_annotation(
    node: ast.expr | None, quoted: ast.expr | None = None
) -> TensorAnnotation | None:
    """`quoted` is the string that `node` was parsed from."""
    match node:
        case ast.Constant(str(text)) if quoted is None and len(text) <= MAX_QUOTED:
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError), catch_warnings():
                simplefilter("ignore")
                return tensor_annotation(ast.parse(text, mode="eval").body, node)
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            found = tensor_annotation(inner, quoted)
            return found and found._replace(is_optional=True)
        case ast.Subscript(ast.Name("tuple" | "Tuple") as name, ast.Tuple(items)):
            parts = tuple(filter(None, (tensor_annotation(item, quoted) for item in items)))
            if parts and len(parts) == len(items):
                return TensorAnnotation(quoted or node, name, (), parts=parts)
        case ast.Subscript(value=category, slice=ast.Tuple(elts=[array, ast.Constant(str(axes))])):
            if last_name(array) == "Tensor":
                return TensorAnnotation(quoted or node, category, tuple(axes.split()))
    return None


def annotated_parameters(function: ast.AST) -> list[tuple[str, TensorAnnotation]]:
    """By name; the result's annotation is under "return"."""
    if not isinstance(function, ast.FunctionDef):
        return []
    spec = function.args
    written = [(p.arg, p.annotation) for p in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)]
    pairs = (
        (name, tensor_annotation(node)) for name, node in (*written, ("return", function.returns))
    )
    return [(name, annotation) for name, annotation in pairs if annotation is not None]
