"""Puts the script together: the call, and above it all that the call needs."""

from __future__ import annotations

import ast
import logging
import re
import textwrap
from collections.abc import Mapping

from tensorwise.live.crash.readings import gist
from tensorwise.live.places import operation_at, statement_at
from tensorwise.live.reproduction.builder import Builder
from tensorwise.live.reproduction.call import (
    Call,
    call_at,
    spell_out_super,
    with_its_comprehensions,
)
from tensorwise.live.reproduction.inside import library_calls, loading_call
from tensorwise.live.reproduction.needs import Needs
from tensorwise.live.snapshot import COMPREHENSIONS, Reference, Snapshot

_GPUS = ("cuda", "xpu", "mps")
_ON_FILES = """save save_file save_pretrained save_checkpoint load load_file from_pretrained
    load_from_checkpoint""".split()
_SWITCHES = ("no_grad", "inference_mode", "autocast")

Answer = dict[str, str]  # a `script`, or a `refusal`

log = logging.getLogger(__name__)


class NotReproducible(Exception):
    """Says why, to the user."""


def answer_for(snapshot: Snapshot, *_: object) -> Answer:
    try:
        return {"script": write_script(snapshot)}
    except NotReproducible as reason:
        return {"refusal": str(reason)}
    except Exception:  # It must not cost a crash its explanation.
        log.exception("Writing the reproduction failed")
        return {"refusal": "No reproduction was made. The Tensorwise log says why."}


def write_script(snapshot: Snapshot) -> str:
    frame = next(iter(snapshot.frames), None)
    file = snapshot.read(frame.file) if frame else None
    if frame is None or file is None:
        raise NotReproducible("The source of this frame is not available, or has changed.")
    failed = snapshot.error is not None and snapshot.is_innermost
    place = operation_at(file, frame) if failed else statement_at(file, frame)
    if place and failed and snapshot.is_unwound and frame.name not in COMPREHENSIONS:
        # From Python 3.12 a comprehension has no frame, and an error takes its variables away.
        place = with_its_comprehensions(place)
    node = call_at(place, failed) if place else None
    if place is None or node is None:
        raise NotReproducible("This line makes no call. Step to one that does.")
    spell_out_super(node, place)
    heading = [f"Reproduces line {place.node.lineno} of {file.path.name}, with dummy values."]
    if failed and snapshot.error:
        heading.append(f"It failed with {gist(snapshot.error)}")
    is_stored = failed and any(it["name"] in _ON_FILES for it in snapshot.inside)
    loading = loading_call(snapshot) if failed else None
    if is_stored and not loading:
        raise NotReproducible("This call reads or writes files, which a reproduction leaves alone.")
    script, builder = _script(snapshot, *(loading or (node, snapshot.names(frame))))
    if failed and not loading and (builder.draft.lacking or builder.has_library_model):
        inner = (_script(snapshot, *call) for call in library_calls(snapshot))
        if whole := next((it for it in inner if not it[1].draft.lacking), None):
            heading.append("This is the step inside that call which failed.")
            script, builder = whole
    for name, kind in builder.draft.lacking.items():
        if failed and name in builder.call.variables:
            raise NotReproducible(f"`{name}`, of type {kind}, cannot be rebuilt from dummy values.")
    if failed and builder.draft.gaps:
        heading.append("This script may not fail in the same way, as it lacks what is named below.")
    elif failed and snapshot.error and re.search(r"\d\.\d", snapshot.error["message"]):
        heading.append("This script may not fail in the same way, as the error names real values.")
    comment = "\n".join(f"# {line}" for part in heading for line in textwrap.wrap(part, 96))
    return f"{comment}\n\n{script}"


def _script(
    snapshot: Snapshot, node: ast.AST, names: Mapping[str, Reference]
) -> tuple[str, Builder]:
    needs = Needs(node)
    call = Call(node, snapshot, names)
    text, result = call.text, call.fresh_name("result")
    text = f"{result} = {text}" if isinstance(node, ast.expr) else text
    for switch in _switches(snapshot):
        text = f"with {switch}:\n{textwrap.indent(text, '    ')}"
    if (dtype := snapshot.torch["default_dtype"]) != "float32":
        text = f"torch.set_default_dtype(torch.{dtype})\n{text}"
    if isinstance(node, ast.expr):
        text += f'\nprint(getattr({result}, "shape", {result}))'
    builder = Builder(snapshot, call, needs)
    return f"{builder.preamble()}\n\n{text}\n", builder


def _switches(snapshot: Snapshot) -> list[str]:
    grad_enabled, autocast = snapshot.torch["grad_enabled"], dict(snapshot.torch["autocast"])
    if snapshot.is_unwound:  # The blocks have been left; read them.
        for header in _enclosing_headers(snapshot):
            if "autocast" not in header:
                grad_enabled = False
            elif "enabled=False" not in header:
                device = next((it for it in _GPUS if it in snapshot.devices()), "cpu")
                named = (it for it in ("bfloat16", "float16") if f"torch.{it}" in header)
                autocast[device] = next(named, None)
    found = [
        f'torch.autocast("{device}"{f", dtype=torch.{dtype}" if dtype else ""})'
        for device, dtype in autocast.items()
    ]
    return found + ["torch.no_grad()"] * (not grad_enabled)


def _enclosing_headers(snapshot: Snapshot) -> list[str]:
    headers: list[ast.expr] = []
    for frame in snapshot.frames:
        statement = statement_at(snapshot.read(frame.file), frame)
        for node in statement.file.ancestors(statement.node) if statement else ():
            headers += [item.context_expr for item in getattr(node, "items", ())]
            headers += getattr(node, "decorator_list", ())
    return [text for text in map(ast.unparse, headers) if any(it in text for it in _SWITCHES)]
