"""`ModelOutput`: a record that is a dict of those of its fields that are not None."""

from __future__ import annotations

import ast

from tensorwise.engine.detectors import wrong_types
from tensorwise.engine.flow import escape
from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import getter, library_class, method
from tensorwise.model.facts.pretrained import OutputLacks
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Entries, Items, Many
from tensorwise.model.values.dims import Dim, symbol
from tensorwise.model.values.forms import OUTPUT_KEY, Form, Formed
from tensorwise.model.values.joins import join
from tensorwise.model.values.objects import Class, Kwargs, Modelled
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    UNKNOWN,
    Failed,
    NotKnown,
    Unknown,
    Value,
    options_of,
)
from tensorwise.ops.registry import OPS, TENSOR
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.parsed import Site

OUTPUT = library_class("transformers.ModelOutput")
RENAMED = {"past_key_values": "cache", "cache_params": "cache"}
_OF_A_DICT = frozenset([*dir(dict), "to_tuple", "move_to_end"])


class Output(DictLike, Formed):
    """Iterating over it gives the names of its parts; a number picks a part."""

    maker: Site | None = None  # the call that gave it, if that passed nothing unknown
    may_be_tuple = False  # `return_dict` is not known

    def __init__(self, data: Dict, cls: Class | None = None, placed: int | None = None) -> None:
        super().__init__(data)
        self.cls = cls  # None if it may have any other field
        self.placed = placed  # how many parts have a certain position, if not all
        names = (it.name for it in cls.mro) if cls else ()
        self.type_names = (*names, OUTPUT.name, "builtins.dict", "Mapping")

    @property
    def form(self) -> Form:
        return Form.OUTPUT

    @property
    def fields(self) -> tuple[Value, ...]:
        return tuple(self.data.entries.known)

    @property
    def parts(self) -> tuple[Value, ...]:
        return tuple(self.data.entries.known.values())[: self.placed]

    def as_tuple(self) -> Value:
        return Parts(self.parts) if self.placed is None else Leading(self.parts, self.data)

    def item(self, run: Machine, index: Value) -> Value:
        if self.cls and self.placed is None and isinstance(index, int) and index >= len(self.parts):
            return self._field(run, f"[{index}]", is_key=True)
        if not isinstance(index, str):
            return run.item(self.as_tuple(), index)
        return self._field(run, index, is_key=True)

    def attribute(self, run: Machine, name: str) -> Value:
        if name in _OF_A_DICT or name.startswith("_"):
            if self.placed is None:
                return run.attribute(self.data, name)
            escape.lose_graph(self.data)
            return run.attribute(Dict(others=UNKNOWN), name)
        return self._field(run, name, is_key=False)

    def _field(self, run: Machine, name: str, is_key: bool) -> Value:
        known, declared = self.data.entries.known, self.cls.fields if self.cls else []
        name = name if name in declared else RENAMED.get(name, name)
        if name in known:
            return known[name]
        if self.cls is None or self.data.entries.others is not MISSING:
            return escape.unknown_from(self.data)
        is_none = name in declared and not is_key
        if self.cls.find(name) is not MISSING and name not in declared:
            return UNKNOWN
        node, is_declared = run.site.node, name in declared
        if getattr(node, "attr", None) != name and not isinstance(node, ast.Subscript):
            return None if is_none else UNKNOWN  # `getattr`, which may have a default
        if not is_declared and (TENSOR + name in OPS or name in ("shape", "size", "item")):
            return FAILED if wrong_types.reject(run, self, name) else UNKNOWN
        run.record(OutputLacks(name, self.cls.name, self.fields, is_declared, is_none, self.maker))
        return None if is_none else UNKNOWN if run.undecided else FAILED

    def iterate(self, run: Machine) -> Items:
        if self.may_be_tuple:
            escape.lose_graph(self.data)
            return Many()
        return (OUTPUT_KEY,) * len(self.parts) if self.placed is None else Many(OUTPUT_KEY)

    def length(self, run: Machine) -> Dim:
        return len(self.parts) if self.placed is None else symbol(minimum=1)

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Output)
        if self.may_be_tuple or other.may_be_tuple:
            return MISSING
        mine, theirs = self.data.entries.known, other.data.entries.known
        if self.cls is other.cls and self.cls is not None:
            names = self.cls.fields
            return record(self.cls, {it: join(mine.get(it), theirs.get(it)) for it in names})
        data = join(self.data, other.data)
        if not isinstance(data, Dict):
            return MISSING
        placed = min(len(self.parts), len(other.parts))
        is_alike = (
            self.fields[:placed] == other.fields[:placed] == tuple(data.entries.known)[:placed]
        )
        return Output(data, None, placed if is_alike else 0)

    def amend(self, changes: Kwargs) -> None:
        """For a record that the program has not had yet."""
        known = {**self.data.entries.named, **changes}
        present, self.placed = _present(known)
        self.data.entries = Entries(present)


class Parts(tuple[Value, ...]):
    """What `return_dict=False` gives."""


@getter(Parts, "loss logits last_hidden_state pooler_output hidden_states")
def _of_tuple(called: str, run: Machine, self: Parts) -> Value:
    if getattr(run.site.node, "attr", None) == called:
        run.record(OutputLacks(called, "tuple", (), False, False, None))
    return UNKNOWN


class Leading(Modelled):
    """A tuple of which only the first parts are known."""

    type_names = ("builtins.tuple", "Tuple", "Sequence")

    def __init__(self, parts: tuple[Value, ...], rest: Value = None) -> None:
        self.parts = parts
        self.rest = rest

    def item(self, run: Machine, index: Value) -> Value:
        if isinstance(index, int) and 0 <= index < len(self.parts):
            return self.parts[index]
        if isinstance(index, slice) and index.start in (None, 0) and index.step is None:
            if isinstance(index.stop, int) and 0 <= index.stop <= len(self.parts):
                return self.parts[: index.stop]
        return escape.unknown_from(self.rest)

    def iterate(self, run: Machine) -> Items:
        escape.lose_graph(self.held())
        return Many()

    def operate(self, run: Machine, operator: str, other: Value, reflected: bool) -> Value:
        before = other if reflected else ()
        if operator != "add" or not isinstance(before, tuple):
            return UNKNOWN
        return Leading((*before, *self.parts), (self.rest, other))

    def held(self) -> tuple[Value, ...]:
        return self.parts, self.rest


def _may_be_none(value: Value) -> bool:
    return isinstance(value, Unknown) and not value.kind and not isinstance(value, Failed)


def _present(fields: Kwargs) -> tuple[dict[Value, Value], int | None]:
    present: dict[Value, Value] = {k: v for k, v in fields.items() if v is not None}
    doubts = (
        any(it is None or _may_be_none(it) for it in options_of(value))
        for value in present.values()
    )
    return present, next((place for place, doubt in enumerate(doubts) if doubt), None)


def record(cls: Class, fields: Kwargs) -> Output:
    present, placed = _present(fields)
    return Output(Dict(present), cls, placed)


def of_unread_class(run: Machine, /, **given: Value) -> Output:
    """The fields that are given by name are known, but not their order."""
    fields = {RENAMED.get(name, name): it for name, it in given.items() if name.isidentifier()}
    return Output(Dict(_present(fields)[0]), None, 0)


@method(OUTPUT, "__new__")
def _new(run: Machine, cls: Class, /, *args: Value, **given: Value) -> Value:
    names = cls.fields
    if not names or cls.find("__post_init__") is not MISSING:
        raise NotKnown
    given = dict(zip(names, args, strict=False)) | given
    absent = UNKNOWN if UNKNOWN_KEYWORDS in given else None
    given |= {new: given[old] for old, new in RENAMED.items() if old in given and old not in names}
    return record(cls, {name: given.get(name, absent) for name in names})


method(Output, "to_tuple")(lambda run, self: self.as_tuple())
