"""What an `except` clause does with the errors that torch raises."""

from __future__ import annotations

import ast

from tensorwise.syntax.walking import last_name

# Nothing that torch raises for a fault of ours is one of these.
UNRELATED_ERRORS = frozenset(
    [
        "KeyboardInterrupt",
        "SystemExit",
        "StopIteration",
        "ImportError",
        "ModuleNotFoundError",
        "KeyError",
        "OSError",
        "IOError",
        "FileNotFoundError",
        "FileExistsError",
        "EOFError",
        "OutOfMemoryError",
        "NameError",
    ]
)


def swallows_faults(handler: ast.ExceptHandler) -> bool:
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return any(last_name(kind) not in UNRELATED_ERRORS for kind in caught)
