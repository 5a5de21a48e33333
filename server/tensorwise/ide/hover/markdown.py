"""Words a hover. The user's text appears only inside code spans, so it stays text."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Mapping

from tensorwise.base.assumptions import phrases
from tensorwise.base.spelling import spell_bytes
from tensorwise.ide.watching import ModuleCall
from tensorwise.libraries.torch.data.loader import describe_loader, is_loader
from tensorwise.model.module_tree import parameter_sizes
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import Dict, List, Many, items_of
from tensorwise.model.values.dims import Poly, assumptions_of, on_full_batch, on_last_batch
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import ParsedFile, Site

MAX_VARIANTS = 4
MAX_CHAIN = 10
MAX_MEMBERS = 6
STEP_NAMES = {"collate": "DataLoader"}


def _code(text: object) -> str:
    return "`" + re.sub(r"[`|\s]+", " ", str(text)) + "`"


def _assumption(text: str) -> str:
    """It may quote the user's text, such as a flag, which could close the quote."""
    return text if re.fullmatch(r"[\w ,:]*(`[^`\r\n]*`[\w ,]*)?", text) else _code(text)


def _block(lines: list[str]) -> str:
    return (
        "```text\n" + "\n".join(line.replace("`", "'") for line in lines[:MAX_VARIANTS]) + "\n```"
    )


def describe_values(
    values: list[Value], calls: Mapping[Instance, list[ModuleCall]], file: ParsedFile
) -> str | None:
    tensors = {str(v): v for v in reversed(values) if isinstance(v, Tensor) and str(v) != "[...]"}
    if tensors:
        spellings = list(dict.fromkeys(str(v) for v in values if str(v) in tensors))
        first = tensors[spellings[0]]
        parts = [_block(spellings), *_size(first), *_chain(first, file)]
        return "\n\n".join(parts)
    instances = [value for value in values if isinstance(value, Instance)]
    if modules := [instance for instance in instances if instance.is_module]:
        return _module(modules, calls)
    if loaders := [instance for instance in instances if is_loader(instance)]:
        return "\n\n---\n\n".join(list(dict.fromkeys(map(_loader, loaders)))[:MAX_VARIANTS])
    spellings = list(dict.fromkeys(_spell(value) for value in values if _holds_tensor(value)))
    return _block(spellings) if spellings else None


def _holds_tensor(value: Value) -> bool:
    return isinstance(value, (tuple, Many, List, Dict)) and "[" in _spell(value)[1:]


def _spell(value: Value, depth: int = 0) -> str:
    if isinstance(value, Tensor):
        return str(value)
    items = items_of(value)
    if depth < 2 and isinstance(value, Dict):
        pairs = list(value.entries.known.items())[:MAX_MEMBERS]
        return "{" + ", ".join(f"{key!r}: {_spell(v, depth + 1)}" for key, v in pairs) + "}"
    if depth < 2 and isinstance(items, Many):
        return f"({_spell(items.element, depth + 1)}, …)"
    if depth < 2 and isinstance(items, tuple):
        shown = [_spell(item, depth + 1) for item in items[:MAX_MEMBERS]]
        return "(" + ", ".join(shown + ["…"] * (len(items) > MAX_MEMBERS)) + ")"
    return str(value) if value is None or isinstance(value, (int, float)) else "…"


def _size(tensor: Tensor) -> list[str]:
    words = []
    batches = [d for d in tensor.shape or () if isinstance(d, Poly) and d.symbol and d.symbol.full]
    count = None if tensor.shape is None else on_full_batch(tensor.numel)
    if count is not None and count <= sys.maxsize and tensor.dtype is not None:
        words.append(f"**{spell_bytes(count * tensor.dtype.itemsize)}**")
    for batch in batches[:1]:
        full, last = on_full_batch(batch), on_last_batch(batch)
        words.append(
            f"`batch` is {full}" + (f", and {last} on the last" if last and last != full else "")
        )
    if tensor.requires_grad:
        words.append("requires grad" if tensor.node is None else "computed with autograd on")
    words += map(_assumption, phrases(tensor.assumptions | assumptions_of(tensor.shape)))
    return [" · ".join(words)] if words else []


def _look(tensor: Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.trailing, tensor.dtype, tensor.device


def _chain(tensor: Tensor, file: ParsedFile) -> list[str]:
    """The steps that changed its shape, dtype or device, oldest first."""
    # What a loader does inside, such as taking one sample, is placed at the `for` statement.
    steps = [s for s in history(tensor) if s.site and not isinstance(s.site.node, ast.For)][::-1]
    steps = steps or [tensor] * (tensor.site is not None)
    steps = [s for s in steps if s.site and not s.site.file.is_installed]
    changes = [s for i, s in enumerate(steps) if i == 0 or _look(s) != _look(steps[i - 1])]
    if not changes:
        return []
    rows = ["| Line&emsp; | Step | Gives |", "| :-- | :-- | :-- |"]
    for position, step in enumerate(changes):
        if position == 0 or position > len(changes) - MAX_CHAIN:
            rows.append(f"| {_line(step, file)} | {_code(_step_name(step))} | {_code(step)} |")
        elif position == 1:
            rows.append(f"| | {len(changes) - MAX_CHAIN} more | |")
    return ["\n".join(rows)]


def _line(step: Tensor, file: ParsedFile) -> str:
    assert step.site is not None
    return describe_place(step.site, file).removeprefix("line ")


def describe_place(site: Site, file: ParsedFile) -> str:
    if site.file.path == file.path:
        return file.name_line(site.node.lineno)
    return _code(f"{site.file.path.name}:{site.node.lineno}")


def _step_name(step: Tensor) -> str:
    if step.layer is not None and not step.is_parameter:
        return step.layer.cls.bare_name
    return STEP_NAMES.get(step.op, step.op)


def _module(modules: list[Instance], calls: Mapping[Instance, list[ModuleCall]]) -> str:
    names = dict.fromkeys(module.cls.bare_name for module in modules)
    counts = dict.fromkeys(filter(None, map(_parameter_count, modules)))
    parts = [" · ".join([" or ".join(map(_code, names)), *list(counts)[:MAX_VARIANTS]])]
    flows = dict.fromkeys(
        f"{', '.join(map(_spell, call.inputs))} → {_spell(call.output)}"
        for module in modules
        for call in calls.get(module, ())
    )
    if known := [flow for flow in flows if "[" in flow]:
        parts.append(_block(known))
    return "\n\n".join(parts)


def _parameter_count(module: Instance) -> str | None:
    """None unless it is exact."""
    if (sizes := parameter_sizes(module)) is None:
        return None
    pairs = sizes.items()
    text = f"**{sum(sizes.values()):,}** parameters"
    frozen = sum(count for tensor, count in pairs if tensor.requires_grad is False)
    if frozen:
        text += f", {frozen:,} of them frozen"
    if sizes and all(tensor.dtype for tensor in sizes):
        text += f" ({spell_bytes(sum(n * t.dtype.itemsize for t, n in pairs if t.dtype))})"
    return text


def _loader(loader: Instance) -> str:
    epoch = describe_loader(loader)
    lines = [_code(loader.cls.bare_name), ""]
    if epoch is None:
        return lines[0]
    size = "" if epoch.batch_size is None else f" of {epoch.batch_size}"
    unit = "batches" if epoch.axis is not None else "samples"
    if epoch.batches is not None:
        lines.append(f"- **{epoch.batches:,}** {unit}{size} per epoch")
    elif size:
        lines.append(f"- Batches{size}")
    if epoch.last_batch is not None:
        same = epoch.last_batch == epoch.batch_size
        lines.append("- The last is full too" if same else f"- The last has **{epoch.last_batch}**")
    if epoch.order is not None:
        lines.append(f"- Order: {epoch.order}")
    return "\n".join(lines)
