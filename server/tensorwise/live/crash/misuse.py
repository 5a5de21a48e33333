"""Reads an exception by the live value that was taken for something that it is not."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tensorwise.live.crash.operands import Operands, holds_tensor
from tensorwise.live.crash.readings import Reading, words_of
from tensorwise.live.snapshot import Record, Reference, Snapshot
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk

_MOST_KEYS = 8
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_OUTPUT_FIELDS = ("last_hidden_state", "pooler_output", "logits", "loss", "hidden_states")
_OF_TYPES = re.compile(
    r"object is not (callable|subscriptable|iterable)|unsupported operand type|indices must be"
    r"|not supported between instances|cannot be interpreted as an integer|has no len\(\)"
    r"|can't multiply sequence|can only concatenate|unsupported format string|must be a mapping"
    r"|, not NoneType"
)
_KEYED = ("transformers", "datasets")
_LIBRARIES = ("torch", "torchvision", "torchaudio", "transformers", "timm", "lightning", "numpy")


def read(snapshot: Snapshot, place: Site) -> Reading | None:
    assert snapshot.error is not None
    found = next(_Failure(snapshot, place, snapshot.error).readings(), None)
    return found and Reading(*found, is_open=True)


class _Failure:
    def __init__(self, snapshot: Snapshot, place: Site, error: Record) -> None:
        self.snapshot, self.place, self.error = snapshot, place, error
        self.names = snapshot.names(snapshot.frames[0])
        written = snapshot.references(place.node, self.names)
        self.written = [(ast.unparse(node), reference) for node, reference in written]
        # What the line that raised was working on: the library's, or else the user's.
        inner = snapshot.inside[-1]["mentioned"].items() if snapshot.inside else ()
        self.operands = list(inner) if snapshot.inside else self.written
        self.is_in_library = any(it["module"].startswith(_LIBRARIES[:-1]) for it in snapshot.inside)

    def readings(self) -> Iterator[tuple[str, str]]:
        types, message = self.error["types"], self.error["message"]
        if types[0] == "AttributeError":
            yield from self._attribute()
        elif types[0] == "KeyError":
            yield from self._key()
        elif types[0] == "ImportError":
            if lacking := re.match(r"cannot import name '(\w+)' from '([\w.]+)'", message):
                yield from _not_in(lacking[2], lacking[1])
        elif types[0] == "FileNotFoundError" and isinstance(self.error["file"], str):
            if any(it["module"] == "torch.serialization" for it in self.snapshot.inside):
                is_saved = any(it["name"] == "save" for it in self.snapshot.inside)
                code = "checkpoint/cannot-save" if is_saved else "checkpoint/cannot-load"
                yield code, f"there is no such path as {self.error['file']!r}"
        elif types[0] in ("TypeError", "ValueError"):
            yield from self._batch()
            yield from self._text(message)
            yield from self._type(message)
        elif types[0] == "OverflowError" and self._is_in("_decode"):
            cause = "a tokenizer cannot decode a negative id, such as the -100 of an ignored label"
            yield "library/tokenizer-input", f"{cause}; replace those with `pad_token_id` first"
        elif types[0] == "IndexError":
            yield from self._position()
        elif "Boolean value of Tensor" in message and self._is_in("legacy_get_string"):
            cause = "the class of a loss is given the data; make the loss first, and call that"
            yield "dtype/wrong-type", cause

    def _is_in(self, *functions: str) -> bool:
        return any(frame["name"] in functions for frame in self.snapshot.inside[-1:])

    def _name(self, held: Reference, otherwise: str) -> str:
        named = (name for name, it in (*self.written, *self.operands) if it == held)
        return f"`{name}`" if (name := next(named, None)) else otherwise

    def _what(self, held: Reference) -> str:
        record = self.snapshot.record(held)
        if described := Operands(self.snapshot, with_ranges=False).describe(held):
            return f"a {described}" if record["kind"] in ("list", "tuple") else described
        if record.get("kind") in ("list", "tuple") and record["items"]:
            return (
                f"a {record['kind']} of {record['length']}, each {self._what(record['items'][0])}"
            )
        return "None" if held is None else f"of type {self._type_of(held)}"

    def _attribute(self) -> Iterator[tuple[str, str]]:
        error = self.error
        if re.search("has no setter|can't set attribute", error["message"]):
            holders = (
                self.snapshot.record(it["arguments"].get("self")) for it in self.snapshot.inside
            )
            bases = (self.snapshot.record(it.get("base")).get("name", "") for it in holders)
            if any("Lightning" in name for name in bases):
                yield "library/lightning-attribute", f"Lightning owns this: {words_of(error)}"
        if "attribute" not in error or any("peft" in it["module"] for it in self.snapshot.inside):
            return
        held, member, usual = error["owner"], error["attribute"], error["usual_for"]
        owner = self.snapshot.record(held)
        name, cls = self._name(held, "the value"), self.snapshot.class_name(owner)
        written = None if self.snapshot.inside else getattr(self.place.node, "value", None)
        if written and getattr(self.place.node, "attr", None) == member:
            name = f"`{ast.unparse(written)}`"
        holder = self.snapshot.find(getattr(written, "value", ast.Constant(None)), self.names)
        lacks = f"{name} is {self._what(held)}, which has no `{member}`"
        has_tensors = holds_tensor(self.snapshot, held)
        if owner.get("kind") == "library":
            yield from _not_in(owner["name"], member)
        elif owner.get("type") == "_IncompatibleKeys":
            cause = (
                f"{name} is what `load_state_dict` returned, which is a report and not the model"
            )
            yield "checkpoint/not-a-model", cause
        elif owner.get("is_module"):
            parts = [key for key, it in owner["members"].items() if self._is_module(it)]
            cause = f"{name} is a {cls}, which has no `{member}`"
            yield "library/missing-part", cause + _listed("; its parts are", parts)
        elif owner.get("is_output"):
            yield "library/missing-output", lacks
        elif held is None and self.snapshot.record(holder).get("is_output"):
            cause = f"{name} is None: a model fills that field only if asked, and `loss` only"
            yield "library/missing-output", f"{cause} if it is given `labels`"
        elif cls == "DataFrame" and not usual:
            yield "data/missing-column", f"{name} has no column or method `{member}`"
        elif cls == "AttributeDict":
            yield "library/lightning-attribute", f"no hyperparameter `{member}` was saved"
        elif "model" in usual and _is_state(owner) and has_tensors:
            yield "checkpoint/not-a-model", f"{name} is a dict of weights, and not the model"
        elif owner.get("kind") == "dict" and cls:
            yield "library/missing-key", lacks
        elif owner.get("kind") == "tuple" and has_tensors:
            yield "shape/tuple-as-tensor", lacks
        elif cls == "Namespace" or cls.endswith("Config"):
            yield "data/config-key", f"{name} has no setting `{member}`"
        elif has_tensors or "image" in owner or (usual and self._is_about_tensors()):
            yield "dtype/wrong-type", lacks
        elif package := self.snapshot.package_of(held):
            yield from _not_in(f"{package}.{cls}", member)

    def _is_module(self, held: Reference) -> bool:
        return "class" in (record := self.snapshot.record(held)) and "is_module" in record

    def _is_about_tensors(self) -> bool:
        """A list's or a text's missing method is no mistake of ours in plain Python code."""
        visible = self.snapshot.frames[0].names or self.names
        return self.is_in_library or any(holds_tensor(self.snapshot, it) for it in visible.values())

    def _key(self) -> Iterator[tuple[str, str]]:
        key, inside = self.error.get("key"), self.snapshot.inside
        if self._is_in("<dictcomp>", "<listcomp>", "collate") and "collate" in inside[-1]["module"]:
            yield "loader/uneven-samples", f"some samples of a batch have the key {key!r}, not all"
        for node in self._subscripts():
            held = self.snapshot.find(node.value, self.names)
            owner, name = self.snapshot.record(held), f"`{ast.unparse(node.value)}`"
            package, is_written = self.snapshot.package_of(held), type(node.slice) is ast.Constant
            if package == "pandas" or (inside and inside[-1]["module"].startswith("pandas.")):
                if not self.error["message"] and self.snapshot.record(key).get("kind") != "tuple":
                    cause = "pandas looks the number up among the labels, and none is that number"
                    yield "data/row-by-label", f"{cause}; `.iloc` goes by position"
            elif self.snapshot.index(node, self.names) != key or (inside and package not in _KEYED):
                continue
            elif owner.get("kind") != "dict":
                yield "library/missing-key", f"{name} has no key {key!r}"
            elif key not in (keys := [it for it, _ in owner["items"]]) and is_written:
                cause = f"{name} has no key {key!r}" + _listed("; it has", keys)
                yield self._code_of_lookup(held), cause
            elif key not in keys:  # It and the others may be data.
                cause = f"`{ast.unparse(node.slice)}` is none of the {owner['length']} keys"
                yield "library/missing-key", f"{cause} of {name}"

    def _subscripts(self) -> list[ast.Subscript]:
        """Before Python 3.11, the whole statement stands for the one that failed."""
        node = self.place.node
        nodes = [node] if self.snapshot.frames[0].position else walk(node)
        return [it for it in nodes if isinstance(it, ast.Subscript)]

    def _position(self) -> Iterator[tuple[str, str]]:
        for name, held in self.operands if "only integers, slices" in self.error["message"] else ():
            if self.snapshot.record(held).get("dtype") == "object":
                cause = f"`{name}` is a NumPy array around a Python object, not that object"
                yield "data/misread-file", f"{cause}; `.item()` takes it out"
        for node in () if self.snapshot.inside else self._subscripts():
            held = self.snapshot.find(node.value, self.names)
            index = self.snapshot.index(node, self.names)
            length = self.snapshot.record(held).get("length")
            is_ours = (
                holds_tensor(self.snapshot, held) or self.snapshot.frames[0].name == "__getitem__"
            )
            if is_ours and type(index) is type(length) is int and not -length <= index < length:
                cause = f"the index is {index}, but `{ast.unparse(node.value)}` has {length} items"
                yield "shape/index-out-of-range", cause

    def _code_of_lookup(self, held: Reference) -> str:
        owner = self.snapshot.record(held)
        parts = [self.snapshot.record(it) for _, it in owner["items"]]
        if owner.get("is_output"):
            return "library/missing-output"
        if _is_state(owner) or any(map(_is_state, parts)):
            return "checkpoint/missing-entry"
        are_columns = all(it.get("kind") == "list" for it in parts)
        is_batch = are_columns or holds_tensor(self.snapshot, held)
        return "library/missing-key" if is_batch else "data/config-key"

    def _batch(self) -> Iterator[tuple[str, str]]:
        """transformers has one message for all that it cannot make a tensor of."""
        record = self.snapshot.record
        if self._is_in("convert_to_tensors"):
            for key, held in record(self.snapshot.inside[-1]["arguments"]["self"]).get("items", ()):
                rows = record(held).get("items") or []
                lengths = sorted({record(it)["length"] for it in rows if "length" in record(it)})
                if any(isinstance(row, str) for row in rows):
                    cause = f"`{key}` holds text, of which no tensor can be made"
                    yield "library/text-in-batch", f"{cause}; make numbers of it, or remove it"
                elif len(lengths) > 1:
                    cause = f"the rows of `{key}` have from {lengths[0]} to {lengths[-1]} items"
                    yield "library/missing-padding", f"{cause}; pad them to one length"

    def _text(self, message: str) -> Iterator[tuple[str, str]]:
        """Text that is taken for a number, or for a tensor."""
        for name, held in self.operands:
            if not isinstance(held, str):
                continue
            is_blamed = re.search(r"\bstr\b", message) or f"{name}={held}" in message
            if is_blamed and _NUMBER.fullmatch(held):
                cause = f"`{name}` is the text {held!r}, where a number is needed"
                yield "data/config-type", f"{cause}; convert it where it is read"
            elif is_blamed and held in _OUTPUT_FIELDS and self.is_in_library:
                cause = f"{self._name(held, 'an operand')} is the text {held!r}, not a tensor"
                cure = "unpacking a model's output gives the names of its fields"
                yield "library/missing-output", f"{cause}: {cure}; use `output.{held}`"

    def _type(self, message: str) -> Iterator[tuple[str, str]]:
        """Python's own complaints, where the line works on tensors."""
        loaders = (
            it for _, it in self.written if self.snapshot.record(it).get("type") == "DataLoader"
        )
        if "'DataLoader' object is not" in message and next(loaders, None):
            yield "loader/not-indexable", "a DataLoader is only looped over; use `next(iter(...))`"
        if not self._is_about_tensors():
            return
        if re.search("values to unpack|cannot unpack|iteration over a 0-d", message):
            subject = (
                f"`{self.snapshot.inside[-1]['text']}`" if self.snapshot.inside else "the line"
            )
            yield "shape/unpack-count", f"{subject} has another number of names than of values"
        elif (part := self._of_tensor()) and re.search("not (callable|subscriptable)", message):
            kind = "a method, to be called" if "subscriptable" in message else "no method"
            yield "dtype/wrong-type", f"`{ast.unparse(part)}` is {kind}"
        elif _OF_TYPES.search(message) and not any(
            it["module"].startswith("torch.utils.data") for it in self.snapshot.inside
        ):
            named = re.findall(r"\w+", message.replace("Tensor", ""))
            blamed = {name: held for name, held in self.operands if self._type_of(held) in named}
            for name, held in blamed.items() if len(blamed) == 1 else ():
                yield "dtype/wrong-type", f"`{name}` is {self._what(held)}: {words_of(self.error)}"

    def _of_tensor(self) -> ast.Attribute | None:
        """The `x.size` of `x.size[0]`, or the `x.shape` of `x.shape()`."""
        node = self.place.node
        part = getattr(node, "func", None) or getattr(node, "value", None)
        if not isinstance(part, ast.Attribute) or self.snapshot.inside:
            return None
        owner = self.snapshot.record(self.snapshot.find(part.value, self.names))
        return part if owner.get("kind") in ("tensor", "array") else None

    def _type_of(self, held: Reference) -> str:
        return str(self.snapshot.record(held).get("type", type(held).__name__))


def _not_in(module: str, name: str) -> Iterator[tuple[str, str]]:
    package = module.partition(".")[0]
    if package in _LIBRARIES:
        code = "library/not-in-release" if package == "transformers" else "api/removed"
        yield (
            code,
            f"the installed `{module}` has no `{name}`: it is misspelt, or of another version",
        )


def _is_state(record: Record) -> bool:
    """A state dict goes by the names that torch gives to parameters."""
    keys = (key for key, _ in record["items"]) if record.get("kind") == "dict" else ()
    return any(isinstance(key, str) and key.endswith((".weight", ".bias")) for key in keys)


def _listed(opening: str, names: list[Reference]) -> str:
    shown = [f"`{it}`" for it in names[:_MOST_KEYS] if isinstance(it, str)]
    return f"{opening} {', '.join(shown)}{', ...' * (len(names) > _MOST_KEYS)}" if shown else ""
