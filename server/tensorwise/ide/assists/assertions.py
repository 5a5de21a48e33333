"""Writes down what is known of a tensor, as an `assert` beside the statement that names it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from tensorwise.base.results import Edit, Fix
from tensorwise.model.values.dims import Dim, assumptions_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import COMPREHENSIONS
from tensorwise_rules.edits.lines import add_after, add_before

# Under these, a name may be unbound, or no tensor, just before the statement.
_UNSURE = (ast.Lambda, *COMPREHENSIONS, ast.IfExp, ast.BoolOp, ast.NamedExpr)


def assertions(site: Site, tensors: Sequence[Tensor]) -> Iterator[Fix]:
    """`tensors` are all that the name, attribute or parameter at `site` was seen to hold."""
    name = _dotted_name(site.node)
    if name is None:
        return
    tests = {f"Assert the shape of `{name}`": _shape_test(name, tensors)}
    if any(tensor.dtype is None or _has_nan(tensor.dtype.name) for tensor in tensors):
        test = f'{name}.isfinite().all(), "{name} has NaN or Inf"'
        tests[f"Assert that `{name}` has no NaN or Inf"] = test
    for title, condition in tests.items():
        if condition and (edits := _insertion(site, f"assert {condition}")):
            yield Fix(title, edits)


def _has_nan(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def _dotted_name(node: ast.AST) -> str | None:
    """Anything else could have an effect when it is evaluated again."""
    match node:
        case ast.arg(arg=name) | ast.Name(id=name):
            return name
        case ast.Attribute(value=owner, attr=attribute) if prefix := _dotted_name(owner):
            return f"{prefix}.{attribute}"
    return None


def _shape_test(name: str, tensors: Sequence[Tensor]) -> str | None:
    """Leaves out the sizes that vary between calls, batches or command lines."""
    shapes = [tensor.shape for tensor in tensors if tensor.shape is not None]
    if len(shapes) < len(tensors) or len({len(shape) for shape in shapes}) > 1:
        return None
    sizes = [fixed_size(axis) for axis in zip(*shapes, strict=True)]
    if None not in sizes:
        return f"{name}.shape == {tuple(sizes)}"
    if len(sizes) > 1 and None not in sizes[1:]:
        return f"{name}.shape[1:] == {tuple(sizes[1:])}"
    known = (f"{name}.shape[{i}] == {size}" for i, size in enumerate(sizes) if size is not None)
    return " and ".join([f"{name}.ndim == {len(sizes)}", *known])


def fixed_size(seen: tuple[Dim, ...]) -> int | None:
    """If it never varies, and comes from no flag or file."""
    if len(set(seen)) == 1 and isinstance(seen[0], int) and not assumptions_of(seen):
        return int(seen[0])
    return None


def _insertion(site: Site, text: str) -> tuple[Edit, ...]:
    """After the name is bound, or before it is used."""
    if site.is_inside(*_UNSURE):
        return ()
    statement = site.statement
    if isinstance(getattr(site.node, "ctx", None), ast.Load):
        return add_before(statement, text)
    match statement.node:
        case ast.FunctionDef(body=[docstring, *_]) as function if ast.get_docstring(function):
            return add_after(site.at(docstring), text)
        case ast.FunctionDef(body=body) | ast.For(body=body) | ast.With(body=body):
            return add_before(site.at(body[0]), text)
        case ast.Assign() | ast.AugAssign() | ast.AnnAssign():
            return add_after(statement, text)
    return ()
