"""EasyDict, Munch, addict, Box and ml_collections: dicts whose entries are attributes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tensorwise.engine.registry import function, getter, method
from tensorwise.libraries.configs.parsers import load_yaml
from tensorwise.libraries.python import dict_classes
from tensorwise.libraries.python.dict_classes import MAPPING, Flavour, config_class, entries
from tensorwise.libraries.python.dicts import new_dict
from tensorwise.libraries.python.wrappers import Inert
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, map_items
from tensorwise.model.values.objects import Builtin, Class, Descriptor, Instance
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value

MAX_DEPTH = 16


def _rebuilt(run: Machine, value: Value, make: Callable[[Dict], Value], depth: int = 0) -> Value:
    """With each mapping in it made anew, the innermost first."""
    run.tick()
    if depth > MAX_DEPTH:
        raise NotKnown
    if isinstance(value, List):
        return List(map_items(lambda item: _rebuilt(run, item, make, depth + 1), value.items))
    if not isinstance(value, Dict) and not dict_classes.is_mapping(value):
        return value

    def member(it: Value) -> Value:
        return _rebuilt(run, it, make, depth + 1) if isinstance(it, (List, Dict, Instance)) else it

    return make(entries(value).mapped(member))


def to_dict(run: Machine, value: Value) -> Value:
    return _rebuilt(run, value, lambda made: made)


class Nesting(Flavour):
    """A dict that is put in becomes a config too. `in_lists`: so does one in a list."""

    is_config = True

    def __init__(self, in_lists: bool = True) -> None:
        self.in_lists = in_lists

    def stored(self, run: Machine, owner: Instance, key: Value, value: Value) -> Value:
        is_nested = isinstance(value, Dict) or (
            self.in_lists and isinstance(value, List) and value.items and not _is_flat(value)
        )
        return _rebuilt(run, value, partial(_holding, run, owner.cls)) if is_nested else value


def _is_flat(value: List) -> bool:
    return isinstance(value.items, tuple) and not any(isinstance(it, Dict) for it in value.items)


def _holding(run: Machine, cls: Class, contents: Dict) -> Instance:
    made = dict_classes.empty(run, cls)
    held = entries(made)
    held.entries, held.premises = contents.entries, contents.premises
    return made


class _Growing(Nesting):
    """A key that is not there gives an empty section, which is added once it has an entry."""

    def absent(self, run: Machine, owner: Instance, key: Value) -> Value:
        made = dict_classes.empty(run, owner.cls)
        made.parent, made.vars["<key>"] = owner, key
        return made

    def stored(self, run: Machine, owner: Instance, key: Value, value: Value) -> Value:
        if owner.parent is not None and not entries(owner).entries.known:
            dict_classes.put(run, owner.parent, owner.vars["<key>"], owner)
        return super().stored(run, owner, key, value)


class _Respelling(Nesting):
    """A key such as `drop-rate` is the attribute `drop_rate`."""

    def absent(self, run: Machine, owner: Instance, key: Value) -> Value:
        is_plain = all(str(it).isidentifier() for it in entries(owner).entries.known)
        return super().absent(run, owner, key) if is_plain and "." not in str(key) else UNKNOWN


EASY_DICT = config_class("easydict.EasyDict", Nesting())
MUNCH = config_class("munch.Munch", Flavour())
ADDICT = config_class("addict.Dict addict.Addict", _Growing())
BOX = config_class("box.Box", _Respelling())
CONFIG_DICT = config_class(
    "ml_collections.ConfigDict ml_collections.config_dict.ConfigDict", Nesting(False), MAPPING
)

for _cls in (EASY_DICT, MUNCH):
    getter(_cls, "__dict__")(lambda run, self: self)
for _cls in (ADDICT, BOX, CONFIG_DICT):
    method(_cls, "to_dict")(to_dict)
method(MUNCH, "toDict")(to_dict)
function("munch.unmunchify")(to_dict)
method(CONFIG_DICT, "lock unlock")(lambda run, self: self)
method(CONFIG_DICT, "unlocked ignore_type")(lambda run, self: Inert(self))
function("ml_collections.config_dict.create")(
    lambda run, **named: run.call(CONFIG_DICT, Dict(dict(named.items())))
)


@function("munch.munchify")
def _munchify(run: Machine, x: Value) -> Value:
    return _rebuilt(run, x, partial(_holding, run, MUNCH))


MUNCH.vars["fromDict"] = Descriptor("staticmethod", Builtin("munch.munchify", _munchify))
MUNCH.vars["fromYAML"] = Builtin(
    "munch.fromYAML", lambda run, it: _munchify(run, load_yaml(run, it))
)


@method(BOX, "__init__")
def _new_box(run: Machine, self: Instance, other: Value = MISSING, /, **named: Value) -> None:
    """Its options, such as `default_box`, change what a key gives."""
    options = [name for name in named if "box" in name]
    kept = {name: value for name, value in named.items() if name not in options}
    if set(options) - {"frozen_box"}:
        dict_classes.put(run, self, UNKNOWN, UNKNOWN)
    dict_classes.update(run, self, other, **kept)


@method(CONFIG_DICT, "__init__")
def _new_config(run: Machine, self: Instance, initial_dictionary: Value = None, **_: Value) -> None:
    dict_classes.update(run, self, initial_dictionary)


@method(CONFIG_DICT, "update")
@method(ADDICT, "update")
@method(BOX, "merge_update")
def _merge(run: Machine, self: Value, other: Value = MISSING, /, **named: Value) -> None:
    added = new_dict(run, other, **named).entries
    if added.others is not MISSING:
        dict_classes.blur(run, self, added.known)
    for key, value in added.known.items():
        old = entries(self).entries.known.get(key)
        if dict_classes.is_mapping(old) and (
            isinstance(value, Dict) or dict_classes.is_mapping(value)
        ):
            _merge(run, old, value)
        else:
            dict_classes.put(run, self, key, value)


for _cls in (MUNCH, ADDICT, BOX):
    method(_cls, "copy")(lambda run, self: _rebuilt(run, self, partial(_holding, run, self.cls)))
