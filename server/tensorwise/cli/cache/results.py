"""The result for each file, so that after a change only what read it runs again."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from tensorwise.base import assumptions, results
from tensorwise.cli.inputs import Inputs
from tensorwise.project import outside
from tensorwise.project.cache import digest, text_digest
from tensorwise.project.encoding import Decoder, encode
from tensorwise.project.workspace import Workspace

Result = TypeVar("Result")  # a dataclass with `texts` and `problems`
ForEach = Callable[[Callable[[Path], Any], list[Path]], list[Any]]


def kept_or_made(
    inputs: Inputs,
    given: Mapping[Path, object],
    work: Callable[[Path], Result],
    for_each: ForEach,
    kind: type[Result],
) -> list[Result]:
    """`work` of each path. `given` is all that it takes besides the flags and what it reads."""
    entries = inputs.cache
    if entries is None:
        return for_each(work, list(given))
    overrides = inputs.overrides
    flags = _digest((inputs.roots, inputs.python, overrides.elsewhere, sorted(overrides.named)))
    keys = {path: (flags, str(path), _digest(encode(it))) for path, it in given.items()}

    workspace = Workspace(inputs.roots, inputs.python, is_still=True)
    present = outside.Present(importers=lambda path: workspace.importers(Path(path)))
    decoder = Decoder(results, assumptions, sys.modules[kind.__module__])
    text_of = cache(partial(_text, workspace))
    found: dict[Path, Any] = {}
    for path, key in keys.items():
        if kept := entries.get(key, present):
            found[path] = result = decoder.decode(kept)
            digests, result.texts = result.texts, {it: text_of(it) for it in result.texts}
            if _digests(result.texts) != digests:
                del found[path]
    outside.replay(present.log.items())

    missing = [path for path in given if path not in found]
    for path, (made, log) in zip(missing, for_each(partial(_watch, work), missing), strict=True):
        found[path] = made
        outside.replay(log.items())
        # A config may hold secrets, so no text is kept.
        entries.put(keys[path], encode(without_texts(made)), outside.in_summary(log))
    return [found[path] for path in given]


def without_texts(result: Any) -> Any:
    return replace(result, texts=_digests(result.texts))


def _watch(work: Callable[[Path], Any], path: Path) -> tuple[Any, outside.Log]:
    with outside.watching() as log:
        result = work(path)
        if any(problem.traceback for problem in result.problems):
            outside.spoil()
    return result, log


def _text(workspace: Workspace, path: Path) -> str:
    try:
        return workspace.text(path)
    except ValueError:
        return ""


def _digests(texts: Mapping[Path, str]) -> dict[Path, str]:
    return {path: text_digest(text) for path, text in texts.items()}


def _digest(value: object) -> str:
    return digest(ascii(value).encode())
