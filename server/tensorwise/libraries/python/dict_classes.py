"""Classes that are mappings: subclasses of `dict`, and the base of the libraries' configs."""

from __future__ import annotations

import ast
from collections.abc import Container
from functools import partial
from typing import TypeGuard

from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import settings
from tensorwise.engine.flow import escape, unknowns
from tensorwise.engine.language import subscripts
from tensorwise.engine.language.comparisons import compare
from tensorwise.engine.language.definitions import STAND_INS
from tensorwise.engine.registry import function, library_class, method
from tensorwise.libraries.python.dicts import new_dict
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Entries
from tensorwise.model.values.joins import join, kind_of
from tensorwise.model.values.objects import AS_DICT, ENTRIES, Builtin, Class, Instance, is_a
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Unknown, Value, unknown_like

FLAVOUR = "<flavour>"


class Flavour:
    """How one library's mapping differs from a dict."""

    is_config = False  # a key that it lacks is worth reporting, even if no file has filled it

    def new(self, run: Machine, cls: Class) -> Instance:
        return Instance(cls, run.site)

    def stored(self, run: Machine, owner: Instance, key: Value, value: Value) -> Value:
        return value

    def fetched(self, run: Machine, owner: Instance, value: Value) -> Value:
        return value

    def absent(self, run: Machine, owner: Instance, key: Value) -> Value:
        if owner.cls.find("__missing__") is not MISSING:
            return run.call_method(owner, "__missing__", key)
        is_plain = self.is_config and owner.cls.site is None  # a subclass may add keys
        settings.lacks(run, entries(owner).entries.known, key, is_plain)
        return UNKNOWN


MAPPING = Class("collections.abc.MutableMapping")
MAPPING.vars[FLAVOUR] = Flavour()
DICT = STAND_INS["builtins.dict"] = Class("builtins.dict", (MAPPING,))


def config_class(names: str, flavour: Flavour, base: Class = DICT) -> Class:
    """A mapping whose entries are its attributes."""
    cls = library_class(names, base)
    cls.vars[FLAVOUR] = flavour
    method(cls, "__getattr__")(_entry_as_attribute)
    method(cls, "__setattr__")(put)
    method(cls, "<has>")(_contains)
    return cls


def flavour_of(cls: Class) -> Flavour:
    found = cls.find(FLAVOUR)
    assert isinstance(found, Flavour)
    return found


def is_mapping(value: Value) -> TypeGuard[Instance]:
    return is_a(value, MAPPING)


def entries(owner: Value) -> Dict:
    """As they are stored. An object that unknown code has had may hold anything."""
    held = owner.vars.get(ENTRIES, UNKNOWN) if isinstance(owner, Instance) else owner
    return held if isinstance(held, Dict) else Dict(others=unknown_like(held))


def empty(run: Machine, cls: Class) -> Instance:
    made = flavour_of(cls).new(run, cls)
    made.vars[ENTRIES] = Dict()
    return made


@method(MAPPING, "__new__")
def _new(run: Machine, cls: Class, /, *args: Value, **kwargs: Value) -> Value:
    made = empty(run, cls)
    run.invoke(cls.find("__init__"), (made, *args), kwargs)
    return made


@function("builtins.dict.__init__ builtins.dict.update")
@method(MAPPING, "__init__ update")
def update(run: Machine, self: Value, other: Value = MISSING, /, **named: Value) -> None:
    added = new_dict(run, MISSING if other is None else other, **named)
    if added.entries.others is not MISSING:
        put(run, self, UNKNOWN, added.entries.others)
    for key, value in added.entries.known.items():
        put(run, self, key, value)
        carrying.store(run, entries(self), key, value, carrying.stored(added, key, value))


@function("builtins.dict.__setitem__")
@method(MAPPING, "__setitem__")
def put(run: Machine, self: Value, key: Value, value: Value) -> None:
    run.last_work = run.steps
    if is_mapping(self):
        value = flavour_of(self.cls).stored(run, self, key, value)
        if isinstance(key, str) and self.cls.site and self.cls.find("__setattr__") is not MISSING:
            if kind_of(self.cls.find(key)) is not None:  # the class's default would hide it
                run.heap.bind(self, key, value if flavour_of(self.cls).is_config else UNKNOWN)
    if isinstance(self, Instance) and not isinstance(self.vars.get(ENTRIES), Dict):
        escape.entrust(run, value)
    subscripts.put_entry(run, entries(self), key, value)


def blur(
    run: Machine,
    self: Value,
    keep: Container[Value] = (),
    loss: Value = UNKNOWN,
    keeps_types: bool = False,
) -> None:
    """An unknown config is merged in. It leaves the sections, and may replace any value."""
    held, unknown = entries(self), unknown_like(loss)
    known = dict(held.entries.known)
    for key, value in known.items():
        if key not in keep and is_mapping(value):
            blur(run, value, (), loss, keeps_types)
        elif key not in keep:
            known[key] = new = unknowns.named(run, unknown, str(key))
            if keeps_types and isinstance(new, Unknown) and new is not unknown:
                new.is_number = kind_of(value) in (int, float) or getattr(value, "is_number", False)
    unknowns.note_entry(run, held, UNKNOWN, unknown)
    run.heap.set(held, "entries", Entries(known, unknown))


def fetch(run: Machine, self: Value, key: Value) -> Value:
    """MISSING if there is certainly no such key."""
    held = entries(self)
    found = subscripts.find_entry(run, held, key)
    if found is MISSING:
        return found
    carrying.look_up(run, held, key, found)
    found = unknowns.entry(run, held, key, found)
    return flavour_of(self.cls).fetched(run, self, found) if isinstance(self, Instance) else found


@function("builtins.dict.__getitem__")
@method(MAPPING, "__getitem__")
def _item(run: Machine, self: Value, key: Value) -> Value:
    if not is_mapping(self):
        raise NotKnown
    found = fetch(run, self, key)
    return flavour_of(self.cls).absent(run, self, key) if found is MISSING else found


def _entry_as_attribute(run: Machine, self: Instance, name: Value) -> Value:
    """What is called and is no entry is a method that we do not model."""
    call = run.site.parent
    is_called = isinstance(call, ast.Call) and call.func is run.site.node
    if is_called and not subscripts.surely_has(entries(self), name):
        return Builtin("method", lambda run, *args, **kwargs: run.call(UNKNOWN, self, *args))
    return _item(run, self, name)


@function("builtins.dict.get")
@method(MAPPING, "get")
def get(run: Machine, self: Value, key: Value, default: Value = None, **named: Value) -> Value:
    if not isinstance(self, Dict) and not is_mapping(self):
        raise NotKnown
    found, default = fetch(run, self, key), named.get("default_value", default)
    return found if subscripts.surely_has(entries(self), key) else join(found, default)


@method(MAPPING, "setdefault")
def _set_default(run: Machine, self: Instance, key: Value, default: Value = None) -> Value:
    if not subscripts.surely_has(entries(self), key):
        put(run, self, key, get(run, self, key, default))
    return get(run, self, key)


@method(MAPPING, "__ior__")
def _update_in_place(run: Machine, self: Instance, other: Value) -> Value:
    update(run, self, other)
    return self


@function("builtins.dict.pop")
@method(MAPPING, "pop")
def _pop(run: Machine, self: Value, key: Value, default: Value = MISSING) -> Value:
    value = get(run, self, key, default)
    subscripts.delete(run, entries(self), key)
    return UNKNOWN if value is MISSING else value


@function("builtins.dict.__contains__")
@method(MAPPING, "__contains__")
def _contains(run: Machine, self: Value, key: Value) -> Value:
    return compare(run, "in", key, entries(self))


@method(MAPPING, AS_DICT)
@method(DICT, "copy")
def as_dict(run: Machine, self: Instance) -> Dict:
    return entries(self).mapped(partial(flavour_of(self.cls).fetched, run, self))


@method(MAPPING, "items values keys clear popitem")
def _delegate(called: str, run: Machine, self: Instance, /, *args: Value) -> Value:
    held = as_dict(run, self) if called in ("items", "values") else entries(self)
    return run.call_method(held, called, *args)


method(MAPPING, "__iter__")(lambda run, self: run.call_method(entries(self), "keys"))
method(MAPPING, "__len__")(lambda run, self: run.length(entries(self)))
method(MAPPING, "__delitem__")(lambda run, self, key: subscripts.delete(run, entries(self), key))


@method(DICT, "__getattr__")
def _attribute(run: Machine, self: Instance, name: Value) -> Value:
    """After `self.__dict__ = self`, the entries are the attributes."""
    return _entry_as_attribute(run, self, name) if self.vars.get("__dict__") is self else UNKNOWN


@method(DICT, "__setattr__")
def _set_attribute(run: Machine, self: Instance, name: Value, value: Value) -> None:
    if self.vars.get("__dict__") is self:
        put(run, self, name, value)
    elif isinstance(name, str):
        run.heap.bind(self, name, value)
    else:
        escape.forget(run, (self, value))


@method(DICT, "<has>")
def _has(run: Machine, self: Instance, name: Value) -> Value:
    """A program's own `__getattr__` is taken to find the entries, and may find more."""
    if self.vars.get("__dict__") is self:
        return _contains(run, self, name)
    is_own = self.cls.find("__getattr__") is not DICT.vars["__getattr__"]
    return True if is_own and subscripts.surely_has(entries(self), name) else MISSING
