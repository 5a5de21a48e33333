"""Writes an expression for each live value, and says where it cannot."""

from __future__ import annotations

import math

from tensorwise.live.reproduction import definitions, objects
from tensorwise.live.reproduction.call import Call
from tensorwise.live.reproduction.draft import Draft
from tensorwise.live.reproduction.dummies import dummy_array, dummy_tensor
from tensorwise.live.reproduction.layout import call_of, enclosed
from tensorwise.live.reproduction.needs import Needs
from tensorwise.live.snapshot import Record, Reference, Snapshot

_MAX_DEPTH = 40
_MOST_SETTINGS = 32


class Builder:
    def __init__(self, snapshot: Snapshot, call: Call, needs: Needs) -> None:
        self.snapshot = snapshot
        self.needs = needs
        self.call = call
        self._hoisted: dict[int, str] = {}
        self._depth = 0

    def preamble(self) -> str:
        """Rebuilding a member may bring in code that names another, so it goes round."""
        known = -1
        while known < (known := self.needs.size):
            self.draft = Draft([f"`{it}`, which has no value here" for it in self.call.lost])
            self.built: dict[int, str] = {}  # an expression for each record, by its id
            self._bound: dict[str, Reference] = {}
            for name, reference in self.call.variables.items():
                self.bind(name, reference)
        return self.draft.text()

    @property
    def has_library_model(self) -> bool:
        built = (it for it in self.snapshot.records if id(it) in self.built)
        return any("through_library" in it or "state" in it for it in built)

    def bind(self, name: str, reference: Reference) -> None:
        if name in self._bound:
            if self._bound[name] != reference:
                self.draft.gaps.append(f"`{name}` has several values in the program, and one here")
            return
        self._bound[name] = reference
        record = self.snapshot.record(reference)
        if record.get("kind") == "library" and not record.get("is_hidden"):
            package, _, member = record["name"].rpartition(".")
            line = f"from {package} import {member}" if package else f"import {member}"
            self.draft.imports.add(line if member == name else f"{line} as {name}")
        else:
            self.assign(name, reference)

    def hoist(self, reference: Reference, wish: str) -> str:
        """Gives a value a variable of its own."""
        key = id(self.snapshot.record(reference))
        if key not in self._hoisted:
            self._hoisted[key] = self.call.fresh_name(wish)
        self.bind(self._hoisted[key], reference)
        return self._hoisted[key]

    def assign(self, target: str, reference: Reference) -> None:
        """Gives a variable or an attribute its value, and then that value its members."""
        later: objects.Later = []
        text = self.expression(reference, target, later)
        if text != target:
            self.draft.statements.append(f"{target} = {text}")
        for path, record in later:
            objects.complete(self, path, record)

    def expression(self, reference: Reference, path: str, later: objects.Later) -> str:
        record = self.snapshot.record(reference)
        if not record:
            is_odd = isinstance(reference, float) and not math.isfinite(reference)
            return f'float("{reference}")' if is_odd else repr(reference)
        if id(record) in self.built:
            return self.built[id(record)]
        self._depth += 1
        try:
            text = self._spell(record, path, later) if self._depth < _MAX_DEPTH else None
        finally:
            self._depth -= 1
        if text is None:
            self.draft.gaps.append(f"`{path}`, of type {record['type']}, is None here")
            self.draft.lacking[path] = record["type"]
        return text or "None"

    def _spell(self, record: Record, path: str, later: objects.Later) -> str | None:
        match record["kind"]:
            case "tensor":
                if record["grad"] and not record["leaf"] and self.needs.uses("backward"):
                    self.draft.gaps.append(f"the graph that computed `{path}`")
                return dummy_tensor(record)
            case "array":
                self.draft.imports.add("import numpy")
                return dummy_array(record)
            case "dtype":
                return f"torch.{record['name']}"
            case "device":
                return f'torch.device("{record["name"]}")'
            case "library" if not record.get("is_hidden"):
                return self._qualified(record)
            case "unknown" if "names" in record and all(map(str.isidentifier, record["names"])):
                return f"set({record['names']})"
            case "size":
                return f"torch.Size({record['items']})"
            case "list" | "tuple" | "slice" | "range" if record["items"] is not None:
                return self._sequence(record, path, later)
            case "dict":
                return self._dict(record, path, later)
            case "function" | "class":
                return definitions.define(self, record)
            case "method":
                owner = self.expression(record["self"], path, [])
                name = self.snapshot.record(record["function"])["name"].rpartition(".")[2]
                self.needs.attributes.add(name)
                return f"{owner}.{name}" if owner in self.built.values() else None
            case "module":
                self.draft.imports.add("import types")
                later.append((path, record))
                return "types.SimpleNamespace()"
            case "member":
                return f"{self.expression(record['class'], path, later)}.{record['name']}"
            case "object" if "image" in record:
                self.draft.imports.add("import PIL.Image")
                return 'PIL.Image.new("{}", ({}, {}))'.format(*record["image"])
            case "object" if "groups" in record:
                return objects.optimizer(self, record, path, later)
            case "object":
                return objects.construct(self, record, path, later)
        return None

    def _qualified(self, record: Record) -> str:
        name: str = record["name"]
        package = name if record.get("is_module") else name.rpartition(".")[0]
        if package == "torch.nn" and not record.get("is_module"):
            self.draft.imports.add("from torch import nn")
            return name.removeprefix("torch.")
        if package == "builtins":
            return name.removeprefix("builtins.")
        self.draft.imports.add(f"import {'torch' if package.startswith('torch.') else package}")
        return name

    def _sequence(self, record: Record, path: str, later: objects.Later) -> str:
        kind = record["kind"]
        items = [self.expression(it, f"{path}[{n}]", later) for n, it in enumerate(record["items"])]
        if kind in ("list", "tuple") and not record.get("fields"):
            items = _without_data(record["items"], items)
        if kind in ("slice", "range"):
            return call_of(kind, items)
        if record.get("fields"):
            self.draft.imports.add("import collections")
            return call_of(f'collections.namedtuple("{record["type"]}", {record["fields"]})', items)
        if len(items) > 3 and len(set(items)) == 1 and not items[0].isidentifier():
            listed = f"[{items[0]} for _ in range({len(items)})]"
            return listed if kind == "list" else f"tuple({listed})"
        if kind == "list":
            return enclosed("[", items, "]")
        return f"({items[0]},)" if len(items) == 1 else enclosed("(", items, ")")

    def _dict(self, record: Record, path: str, later: objects.Later) -> str:
        if record["length"] > len(record["items"]):
            self.draft.gaps.append(f"all but {len(record['items'])} items of `{path}`")
        pairs = []
        for key, held in record["items"]:
            spelled = self.expression(key, path, later)
            pairs.append(f"{spelled}: {self.expression(held, f'{path}[{spelled}]', later)}")
        text = enclosed("{", pairs, "}")
        if "class" in record:
            cls = self.expression(record["class"], path, later)
            return f"{cls}({'**' * record['is_output']}{text})"
        if record["type"] != "OrderedDict":
            return text
        self.draft.imports.add("import collections")
        return f"collections.OrderedDict({text})"


def _without_data(held: list[Reference], items: list[str]) -> list[str]:
    """Sentences, and long rows of numbers, are samples rather than settings."""
    if len(held) > _MOST_SETTINGS and all(type(it) in (int, float) for it in held):
        return [items[held.index(max(held))]] * len(held)
    is_sample = len(held) > _MOST_SETTINGS or any(" " in it for it in held if isinstance(it, str))
    pairs = zip(held, items, strict=True)
    return ['"text"' if is_sample and isinstance(it, str) else text for it, text in pairs]
