"""The calls that a library had under way when it raised, for a script without the whole model."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from tensorwise.live.snapshot import Reference, Snapshot

_PLAIN_FUNCTIONS = (
    "torch.nn.functional",
    "torchvision.transforms.functional",
    "torchvision.ops",
    "torchmetrics.functional",
)


def loading_call(snapshot: Snapshot) -> tuple[ast.expr, dict[str, Reference]] | None:
    """One that failed on what came from files, which the script is not to need."""
    for frame in snapshot.inside:
        given = frame["arguments"]
        if frame["name"] == "default_collate" and frame["function"]:
            return _call("default_collate", frame["function"], [], given)
        if frame["name"] == "load_state_dict" and "strict" in given:
            call = f"model.load_state_dict(weights, strict={bool(given['strict'])})"
            names = {"model": given["self"], "weights": given["state_dict"]}
            return ast.parse(call, mode="eval").body, names
    return None


def library_calls(snapshot: Snapshot) -> Iterator[tuple[ast.expr, dict[str, Reference]]]:
    """Each with its variables: the innermost module's, or a function that it has called."""
    functions, inner = [], ""
    for frame in snapshot.inside[::-1]:
        given = frame["arguments"]
        if frame["function"] and frame["module"].startswith(_PLAIN_FUNCTIONS):
            if not frame["name"].startswith("_"):
                functions.append(_call(frame["name"], frame["function"], [], given))
        elif frame["name"] == "_call_impl":
            module, args = snapshot.record(given["self"]), snapshot.record(given["args"])["items"]
            if "through_library" in module:  # Torch's own layers are as short as its functions.
                yield from functions
            functions, name = [], "model" if "through_library" in module else "layer"
            yield _call(name, given["self"], args or [], snapshot.record(given["kwargs"])["items"])
        elif (frame["name"], inner) == ("decorate_context", "generate"):  # It has kept what it got.
            model, *args = snapshot.record(given["args"])["items"]
            yield _call("model.generate", model, args, snapshot.record(given["kwargs"])["items"])
        inner = frame["name"]
    yield from functions


def _call(
    name: str, callee: Reference, args: list[Reference], kwargs: Any
) -> tuple[ast.expr, dict[str, Reference]]:
    placed = dict(zip(["x", "y", *(f"x{n}" for n in range(2, len(args)))], args, strict=False))
    names = {name.partition(".")[0]: callee, **placed}
    written = [*placed]
    for keyword, held in dict(kwargs).items():
        variable = f"{keyword}_" if keyword in names else keyword
        names[variable] = held
        written.append(f"{keyword}={variable if isinstance(held, list | float) else repr(held)}")
    return ast.parse(f"{name}({', '.join(written)})", mode="eval").body, names
