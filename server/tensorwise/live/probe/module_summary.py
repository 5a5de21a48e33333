"""A live `nn.Module` in words, and what is under it. None of the module's own code runs."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ...base.spelling import counted
from .children import Child, Route, attribute_step, paged, step, texts
from .instances import class_member, is_plain, own_fields
from .isolation import MODULE_TABLES, Tensor, inherits, is_tensor, loaded_torch, stock, unobserved
from .kinds import is_uninitialized
from .summary import device_of

MOST_MEMBERS = 20_000
_NAMED_EXCEPTIONS = 3
_LONGEST_SETTINGS = 120


def is_module(cls: type) -> bool:
    return inherits(cls, "torch.nn.modules.module", "Module")


def is_built(module: object) -> bool:
    """False before `super().__init__()`."""
    return is_module(type(module)) and "_modules" in _fields(module)


class _Census:
    """Of a module and all below it. What is shared counts once."""

    def __init__(self, root: object) -> None:
        self.modes: list[tuple[str, bool]] = []
        self.complete = True
        parameters, buffers = self._collect(root)
        self.devices = _distinct(map(device_of, (*parameters, *buffers)))
        with unobserved():
            # Beside parameters, a buffer's dtype is noise: BatchNorm counts batches in int64.
            dtypes = _distinct(str(stock(tensor).dtype) for tensor in parameters or buffers)
            self.dtypes = [dtype.removeprefix("torch.") for dtype in dtypes]
            sized = [stock(tensor) for tensor in parameters if not is_uninitialized(tensor)]
            self.lazy = len(sized) < len(parameters)
            self.total = sum(tensor.numel() for tensor in sized)
            self.trainable = sum(tensor.numel() for tensor in sized if tensor.requires_grad)

    def _collect(self, root: object) -> tuple[list[Tensor], list[Tensor]]:
        tables: dict[str, list[Tensor]] = {"_parameters": [], "_buffers": []}
        seen: dict[int, object] = {id(root): root}
        pending, room = deque([("", root)]), MOST_MEMBERS
        while pending:
            path, module = pending.popleft()
            if (training := _training(module)) is not None:
                self.modes.append((path, training))
            for table in (*tables, "_modules"):
                for name, member in registered(module, table):
                    room -= 1
                    if room < 0:
                        self.complete = False
                        break
                    if id(member) in seen:
                        continue
                    seen[id(member)] = member
                    if table in tables and is_tensor(member):
                        tables[table].append(member)
                    elif is_module(type(member)):
                        pending.append((f"{path}.{name}" if path else name, member))
        return tables["_parameters"], tables["_buffers"]

    def parameters(self) -> str:
        notes = [f"{self.trainable:,} trainable"] if self.trainable != self.total else []
        notes += ["more uninitialized"] if self.lazy else []
        text = ("" if self.complete else "at least ") + counted(self.total, "parameter")
        return f"{text} ({', '.join(notes)})" if notes else text

    def mode(self, named: bool) -> str:
        if not self.modes:
            return ""
        training = self.modes[0][1]
        own, other = ("train", "eval") if training else ("eval", "train")
        paths = [path for path, mode in self.modes if mode != training]
        if not paths:
            return own
        if not named:
            return f"{own} ({counted(len(paths), 'submodule')} in {other})"
        more = len(paths) - _NAMED_EXCEPTIONS
        listed = ", ".join(paths[:_NAMED_EXCEPTIONS]) + (f" and {more:,} more" if more > 0 else "")
        return f"{own}, but {other} in {listed}"


def module_form(module: object) -> str:
    """`Net: float32 cuda:0, 490 parameters, train`."""
    census = _Census(module)
    place = " ".join(filter(None, ("+".join(census.dtypes), "+".join(census.devices))))
    facts = ", ".join(filter(None, (place, census.parameters(), census.mode(named=False))))
    settings = _settings(module)
    return f"{type(module).__name__}: {facts}" + (f"; {settings}" if settings else "")


def module_children(module: object) -> list[Child]:
    census = _Census(module)
    facts = {
        "devices": ", ".join(census.devices),
        "dtypes": ", ".join(census.dtypes),
        "parameters": census.parameters(),
        "mode": census.mode(named=True),
    }
    rows = texts((name, text) for name, text in facts.items() if text)
    for table in MODULE_TABLES:
        count = sum(1 for _ in registered(module, table))
        rows += paged(partial(_member_rows, module, table), 0, count)
    public = {name: value for name, value in own_fields(module).items() if name[:1] != "_"}
    public.pop("training", None)
    return rows + [Child(name, value, attribute_step(name)) for name, value in public.items()]


def _member_rows(module: object, table: str, start: int, stop: int) -> list[Child]:
    members = enumerate(islice(registered(module, table), start, stop), start)
    return [Child(name, it, _route(module, table, name, at)) for at, (name, it) in members]


def _route(module: object, table: str, name: str, position: int) -> Route:
    nn = loaded_torch().nn
    indexed = (nn.Sequential.__getitem__, nn.ModuleList.__getitem__)
    if name.isdigit() and table == "_modules":
        if class_member(type(module), "__getitem__") in indexed:
            return step(f"[{position}]")
    return attribute_step(name, table)


def registered(module: object, table: str) -> Iterator[tuple[str, Any]]:
    """What one of its tables holds, also if it is scripted, traced or not yet built."""
    return entries_of(_fields(module).get(table))


def entries_of(table: Any) -> Iterator[tuple[str, Any]]:
    if issubclass(type(table), dict):
        return iter(dict.items(table))
    script = loaded_torch().jit._script  # Its modules keep their tables in C++.
    scripted = type(table) is script.OrderedDictWrapper or type(table) is script.OrderedModuleDict
    return iter(table.items() if scripted else ())


class Part(NamedTuple):
    module: Any
    names: tuple[str, ...]
    parent: Any

    @property
    def path(self) -> str:
        """What follows the model's own name, as `.head[1]`."""
        return "".join(f"[{it}]" if it.isdigit() else f".{it}" for it in self.names)


def parts_of(model: object) -> list[Part]:
    """It and each module under it, once, by the shortest way."""
    parts, seen = [Part(model, (), None)], {id(model)}
    for module, names, _ in parts:
        for name, child in registered(module, "_modules"):
            if child is not None and id(child) not in seen and len(seen) < MOST_MEMBERS:
                seen.add(id(child))
                parts.append(Part(child, (*names, name), module))
    return parts


def outermost(modules: list[Any]) -> list[Any]:
    inner = {id(child) for it in modules for _, child in registered(it, "_modules")}
    return [it for it in modules if id(it) not in inner]


def _fields(module: object) -> dict[str, Any]:
    """A traced module is a shell around a scripted one."""
    fields = own_fields(module)
    scripted = fields.get("_actual_script_module")
    return fields if scripted is None else own_fields(scripted)


def _training(module: object) -> bool | None:
    """None for a wrapper that has no mode of its own, such as that of `torch.compile`."""
    fields = _fields(module)
    if type(fields.get("_c")) is loaded_torch()._C.ScriptModule:
        return bool(fields["_c"].hasattr("training") and fields["_c"].getattr("training"))
    training = fields.get("training")
    return training if type(training) is bool else None


def _settings(module: Any) -> str:
    """What torch's own layers print between their brackets."""
    home = type(module).__module__
    if home.startswith("torch.nn.modules.") and not home.endswith(".container"):
        fields = _fields(module)
        # Formatting a setting such as a schedule for `p` would run its code.
        public = (value for name, value in fields.items() if name[:1] != "_")
        if not fields["_modules"] and all(map(is_plain, public)):
            with suppress(Exception), unobserved():
                text = type(module).extra_repr(module)
                return text if len(text) <= _LONGEST_SETTINGS and "\n" not in text else ""
    return ""


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))
