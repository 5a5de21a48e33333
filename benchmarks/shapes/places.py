"""The assigned names that hold tensors, in the places that the benchmark counts.

The analysis has no say, so a tensor of which it knows nothing counts, and every version of it is
measured on the same names.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.syntax.names import own_nodes
from tensorwise.syntax.tensor_uses import tensor_uses

FORWARD, TRAINING = "forward", "training"


def tensor_names(tree: ast.Module) -> Iterator[tuple[str, ast.Name]]:
    """Each with where it is: in a `forward` method, or in a loop that backpropagates or steps."""
    for scope in ast.walk(tree):
        if isinstance(scope, ast.FunctionDef) and scope.name == "forward":
            yield from ((FORWARD, name) for name in tensor_uses(scope).targets)
        elif isinstance(scope, (ast.FunctionDef, ast.Module)):
            loops = [node for node in own_nodes(scope) if _trains(node)]
            inside = {node for loop in loops for node in ast.walk(loop)}
            yield from ((TRAINING, name) for name in tensor_uses(scope).targets if name in inside)


def _trains(node: ast.AST) -> bool:
    return isinstance(node, (ast.For, ast.While)) and any(
        isinstance(part, ast.Attribute) and part.attr in ("backward", "zero_grad")
        for part in own_nodes(node)
    )
