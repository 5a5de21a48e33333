"""Dicts and their methods."""

from __future__ import annotations

from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors.keys import rejects
from tensorwise.engine.flow import escape
from tensorwise.engine.language import subscripts
from tensorwise.engine.language.comparisons import compare
from tensorwise.engine.language.sequences import Cursor
from tensorwise.engine.registry import function, method
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Entries, Items, Many
from tensorwise.model.values.joins import join
from tensorwise.model.values.objects import AS_DICT, ENTRIES, Instance, Modelled
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS


@method(Dict, "update")
def _update(run: Machine, self: Dict, other: Value = MISSING, /, **named: Value) -> None:
    if other is not MISSING:
        subscripts.update(run, self, other)
    others = named.pop(UNKNOWN_KEYWORDS, MISSING)
    subscripts.update(run, self, Dict(dict(named.items()), others))


@function("builtins.dict collections.OrderedDict")
def new_dict(run: Machine, other: Value = MISSING, /, **named: Value) -> Dict:
    result = Dict()
    _update(run, result, other, **named)
    return result


@function("collections.defaultdict")
def _defaultdict(
    run: Machine, factory: Value = None, other: Value = MISSING, /, **named: Value
) -> Value:
    result = new_dict(run, other, **named)
    result.default_factory = factory
    return result


@function("builtins.dict.fromkeys")
def _from_keys(run: Machine, iterable: Value, value: Value = None) -> Value:
    keys = run.iterate(iterable)
    result = Dict()
    for key in (UNKNOWN,) if isinstance(keys, Many) else keys:
        subscripts.put_entry(run, result, key, value)
    return result


@method(Dict, "copy")
def _copy(run: Machine, self: Dict) -> Value:
    result = Dict(self.entries.known, self.entries.others)
    result.default_factory, result.premises = self.default_factory, self.premises
    return result


method(Dict, "keys")(lambda run, self: Cursor(run.iterate(self)))
method(Dict, "__contains__")(lambda run, self, key: compare(run, "in", key, self))
method(Dict, "clear")(lambda run, self: run.heap.set(self, "entries", Entries({})))


@method(Dict, "values items")
def _view(called: str, run: Machine, self: Dict) -> Value:
    if self.entries.others is MISSING:
        return Cursor(tuple(getattr(self.entries.known, called)()))
    value = subscripts.entry(self, UNKNOWN)
    return Cursor(Many(value if called == "values" else (UNKNOWN, value)))


@method(Dict, "get")
def _get(run: Machine, self: Dict, key: Value, default: Value = None) -> Value:
    found = subscripts.find_entry(run, self, key)
    carrying.look_up(run, self, key, found)
    return found if subscripts.surely_has(self, key) else join(found, default)


@method(Dict, "setdefault")
def _set_default(run: Machine, self: Dict, key: Value, default: Value = None) -> Value:
    value = _get(run, self, key, default)
    subscripts.put_entry(run, self, key, value)
    return value


@method(Dict, "pop")
def _pop(run: Machine, self: Dict, key: Value, default: Value = MISSING) -> Value:
    if default is MISSING and rejects(run, self, key):
        return FAILED
    value = _get(run, self, key, default)
    subscripts.delete(run, self, key)
    return UNKNOWN if value is MISSING else value


@method(Dict, "popitem move_to_end")
def _reorder(run: Machine, self: Dict, *args: Value, **kwargs: Value) -> Value:
    run.heap.set(self, "entries", Entries({}, subscripts.entry(self, UNKNOWN)))
    return UNKNOWN


class Attributes(Modelled):
    """An object's `__dict__`."""

    type_names = ("builtins.dict",)

    def __init__(self, owner: Instance) -> None:
        self.owner = owner

    def snapshot(self) -> Dict:
        owner = self.owner
        vague = owner.forgotten or owner.cls.opaque or owner.is_module
        vague = vague or bool(owner.doubtful) or ENTRIES in owner.vars
        return Dict(dict(owner.vars.items()), UNKNOWN if vague else MISSING)

    def item(self, run: Machine, index: Value) -> Value:
        return run.item(self.snapshot(), index)

    def iterate(self, run: Machine) -> Items:
        return run.iterate(self.snapshot())

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        if isinstance(index, str):
            run.heap.bind(self.owner, index, value)
        else:
            escape.forget(run, self.owner)

    def attribute(self, run: Machine, name: str) -> Value:
        if name not in ("get", "items", "keys", "values", "copy"):
            escape.forget(run, self.owner)
        return run.attribute(self.snapshot(), name)

    def held(self) -> tuple[Value, ...]:
        return (self.owner,)


@method(Attributes, "update")
def _update_attributes(
    run: Machine, self: Attributes, other: Value = MISSING, /, **named: Value
) -> None:
    added = new_dict(run, other, **named).entries
    if added.others is not MISSING:
        escape.forget(run, self.owner)
    for name, value in added.known.items():
        self.set_item(run, name, value)


method(Attributes, AS_DICT)(lambda run, self: self.snapshot())
function("builtins.object.__dict__")(lambda run, owner: Attributes(owner))
