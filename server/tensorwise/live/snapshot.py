"""The probe's description of a stop (probe/stack.py), and the text of the files that it names."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from tensorwise.base.spelling import spell_tensor
from tensorwise.model.values.unknown import MISSING
from tensorwise.syntax.parsed import ParsedFile

# A constant, or `[index]` of a record. MISSING where there is no such value.
Reference: TypeAlias = Any
Record: TypeAlias = dict[str, Any]


@dataclass
class LiveFrame:
    file: str
    name: str
    first_line: int
    line: int
    position: list[int | None] | None  # line, end line, column, end column; from Python 3.11
    furthest: int  # the last line of the code before the present instruction
    iterating: bool  # about to fetch a `for` loop's next item
    returns_to_user: bool  # with nothing but `Module.__call__` between
    names: dict[str, Reference] | None  # None at the top of a module


class Snapshot:
    def __init__(self, taken: Record, read: Callable[[str], ParsedFile | None]) -> None:
        """`read` gives a file of the debuggee as it is running, if we have that text."""
        self.read = read
        self.frames = [LiveFrame(**frame) for frame in taken["frames"]]  # innermost first
        self.is_innermost: bool = taken["innermost"]  # False if the user chose an outer frame
        self.program: str | None = taken["program"]
        self.inside: list[Record] = taken["inside"]  # the library's frames, outermost first
        self.error: Record | None = taken["error"]
        self.layer: Record | None = taken["layer"]  # the one that failed, by its path
        self.has_flags: bool = taken["has_flags"]  # the program was given arguments
        self.torch: Record = taken["torch"]
        self.libraries: list[str] = taken.get("libraries", [])  # a file of each; only at a stop
        self.modules: dict[str, dict[str, Reference]] = taken["modules"]
        self.records: list[Record] = taken["records"]

    @property
    def is_unwound(self) -> bool:
        """Whether an uncaught error has left every frame, and every `with` block."""
        return bool(self.error and self.error["unwound"])

    def record(self, reference: Reference) -> Record:
        """Empty for a constant."""
        found = self.records[reference[0]] if isinstance(reference, list) else {}
        return self.record(found["as"]) if found.get("kind") == "same" else found

    def devices(self) -> set[str]:
        """The types of those that the program has named or used."""
        kinds = {"tensor": "device", "device": "name"}
        named = (it[kinds[it["kind"]]] for it in self.records if it["kind"] in kinds)
        return {name.partition(":")[0] for name in named}

    def names(self, frame: LiveFrame) -> Mapping[str, Reference]:
        """What its code can see. A comprehension sees its function's variables."""
        visible = dict(frame.names or {})
        for outer in self.frames[self.frames.index(frame) + 1 :]:
            if frame.name not in COMPREHENSIONS:
                break
            visible, frame = {**(outer.names or {}), **visible}, outer
        return {**self.modules.get(frame.file, {}), **visible}

    def find(self, node: ast.expr, names: Mapping[str, Reference]) -> Reference:
        """The value of a name, or of a chain of attributes and constant subscripts."""
        if isinstance(node, ast.Name):
            return names.get(node.id, MISSING)
        if not isinstance(node, (ast.Attribute, ast.Subscript)):
            return MISSING
        owner = self.record(self.find(node.value, names))
        if isinstance(node, ast.Attribute):
            return self.members(owner).get(node.attr, MISSING)
        key, items = self.index(node, names), owner.get("items") or ()
        if owner.get("kind") == "dict":
            return next((value for known, value in items if known == key), MISSING)
        if owner.get("kind") in ("list", "tuple") and type(key) is int and 0 <= key < len(items):
            return items[key]
        return MISSING

    def index(self, node: ast.Subscript, names: Mapping[str, Reference]) -> Reference:
        key = node.slice
        return key.value if isinstance(key, ast.Constant) else self.find(key, names)

    def members(self, record: Record) -> Mapping[str, Reference]:
        if record.get("kind") == "module":
            return self.modules.get(record["file"], {})
        if record.get("kind") == "object" and self.class_name(record).endswith("Namespace"):
            return dict(record.get("kwargs", {}))
        if record.get("kind") == "dict" and "class" in record:  # Its keys are attributes too.
            return {key: held for key, held in record["items"] if isinstance(key, str)}
        return dict(record.get("members", {}))

    def class_name(self, record: Record) -> str:
        return str(self.record(record.get("class")).get("name", "")).rpartition(".")[2]

    def package_of(self, reference: Reference) -> str:
        """Of a library's module, class, function or object. Empty for the program's own."""
        record = self.record(reference)
        record = self.record(record["class"]) if "class" in record else record
        return str(record["name"]).partition(".")[0] if record.get("kind") == "library" else ""

    def references(
        self, node: ast.AST, names: Mapping[str, Reference]
    ) -> Iterator[tuple[ast.expr, Reference]]:
        """The longest chains below `node` that have a value, in the order of the source."""
        if isinstance(node, ast.expr) and (found := self.find(node, names)) is not MISSING:
            yield node, found
        else:
            for child in ast.iter_child_nodes(node):
                yield from self.references(child, names)


COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")


def move(it: Record, file: str, lines: int) -> None:
    """Gives a frame or a definition, as the probe has described it, another place."""
    numbered = filter(it.get, ("line", "first_line", "furthest"))
    it |= {"file": file} | {key: it[key] + lines for key in numbered}
    if position := it.get("position"):
        position[:2] = [line and line + lines for line in position[:2]]


def spell(tensor: Record) -> str:
    return spell_tensor(tensor["dtype"], tensor["shape"], tensor["device"], tensor["grad"])


def path_mapping(remote: str, local: Path) -> Callable[[str], Path]:
    """From one file's two paths, where a debuggee on another machine has the others."""
    theirs, ours = remote.replace("\\", "/").split("/"), list(local.parts)
    while len(theirs) > 1 and len(ours) > 1 and theirs[-1] == ours[-1]:
        del theirs[-1], ours[-1]

    def mapped(file: str) -> Path:
        parts = file.replace("\\", "/").split("/")
        if file == remote:
            return local
        return Path(*ours, *parts[len(theirs) :]) if parts[: len(theirs)] == theirs else Path(file)

    return mapped
