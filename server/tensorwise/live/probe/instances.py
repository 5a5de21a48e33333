"""An object's own fields and its class's members, past any `__getattribute__` or property."""

from __future__ import annotations

import gc
import types
from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice
from typing import Any

_SLOTS = (types.GetSetDescriptorType, types.MemberDescriptorType)
PLAIN = {id(cls) for cls in (int, float, complex, bool, str, bytes, type(None))}
# The `__getitem__` of these only looks a key up, by package and class.
_READ_BY_KEY = {
    ("collections", "UserDict"),
    ("diffusers", "BaseOutput"),
    *(("transformers", name) for name in ("BatchEncoding", "BatchFeature", "ModelOutput")),
}

# Through `type`'s own descriptors, since a metaclass could do anything.
bases_of = vars(type)["__mro__"].__get__
table_of = vars(type)["__dict__"].__get__
name_of = vars(type)["__name__"].__get__


def class_member(cls: type, name: str) -> object:
    return next((table[name] for table in map(table_of, bases_of(cls)) if name in table), None)


def dictionary_of(cls: type) -> Any:
    """The descriptor that gives an instance's dictionary, or None."""
    # A proxy claims another class, and its `__dict__` is that of an object it may have to make.
    found = (it.get("__dict__") for it in map(table_of, bases_of(cls)) if "__class__" not in it)
    return next((it for it in found if type(it) in _SLOTS), None)


def own_fields(value: object) -> dict[str, Any]:
    dictionary = dictionary_of(type(value))
    fields: Any = dictionary.__get__(value) if dictionary else {}
    return fields if type(fields) is dict else dict(dict.items(fields))


def is_record_class(cls: type) -> bool:
    """A library's mapping of named results, such as a tokenizer's or a model's."""
    getter = class_member(cls, "__getitem__")
    if type(getter) is not types.FunctionType:
        return False
    package = str(getter.__module__).partition(".")[0]
    return (package, getter.__qualname__.partition(".")[0]) in _READ_BY_KEY


def dict_behind(value: Any) -> Any:
    """The dict in which such a mapping has its items. None for anything else."""
    if not is_record_class(type(value)):
        return None
    held = value if issubclass(type(value), dict) else own_fields(value).get("data")
    return held if issubclass(type(held), dict) else None


def slots_of(cls: type) -> list[tuple[str, Any]]:
    return [
        (name, member)
        for table in map(table_of, bases_of(cls))
        if "__slots__" in table
        for name, member in table.items()
        if type(member) is types.MemberDescriptorType
    ]


def closure_of(function: types.FunctionType) -> dict[str, object]:
    """Those of its variables that have a value."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return {name: held for name, cell in cells for held in gc.get_referents(cell)}


def fields_of(value: object) -> tuple[str, ...]:
    """The field names of a named tuple, or of a result such as that of `torch.max`."""
    cls = type(value)
    names = class_member(cls, "_fields")
    if type(names) is not tuple:
        names = class_member(cls, "__match_args__")
    return names if issubclass(cls, tuple) and type(names) is tuple else ()


def is_plain(value: object) -> bool:
    """A number, a text, None, or a short flat sequence of them: no method of the program's."""
    if type(value) is tuple or type(value) is list:
        return len(value) <= 16 and all(id(type(item)) in PLAIN for item in value)
    return id(type(value)) in PLAIN


def pairs_of(mapping: Any, most: int) -> Iterator[tuple[Any, Any]]:
    """The first items of any dict. An `OrderedDict` hashes each key to give it in its order."""
    pairs = dict.items(mapping)
    is_small = dict.__len__(mapping) <= 1 << 16
    if issubclass(type(mapping), OrderedDict) and is_small and all(is_plain(it) for it, _ in pairs):
        pairs = OrderedDict.items(mapping)
    return islice(pairs, most)
