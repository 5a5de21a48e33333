"""Sequential, ModuleList, ModuleDict and their counterparts for parameters."""

from __future__ import annotations

from typing import cast

from tensorwise.engine.language import sequences, subscripts
from tensorwise.engine.registry import library_class, method
from tensorwise.libraries.python.numbers import reduce_items
from tensorwise.libraries.torch.modules import MODULE, add_unnamed, initialise
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import OWN_KEYS, UNNAMED, is_module
from tensorwise.model.values.containers import Dict, Items, List, Many, count_of
from tensorwise.model.values.joins import element_of
from tensorwise.model.values.objects import ENTRIES, Class, Instance
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, Value

_LIST = Class("torch.nn.modules.container.List", (MODULE,))
SEQUENTIAL = library_class("torch.nn.Sequential", _LIST)
MODULE_LIST = library_class("torch.nn.ModuleList", _LIST)
PARAMETER_LIST = library_class("torch.nn.ParameterList", _LIST)
_DICT = Class("torch.nn.modules.container.Dict", (MODULE,))
library_class("torch.nn.ModuleDict", _DICT)
library_class("torch.nn.ParameterDict", _DICT)


def _store(run: Machine, container: Instance) -> List:
    """The container's members in order. Those with a name are attributes as well."""
    if UNNAMED not in container.vars:
        add_unnamed(run, container, ())
    held = container.vars[UNNAMED]
    return held if isinstance(held, List) else List(Many())


def members(run: Machine, container: Instance) -> Items:
    return _store(run, container).items


def _set_member(run: Machine, container: Instance, name: Value, member: Value) -> None:
    store = _store(run, container)
    old = container.vars.get(name, MISSING) if isinstance(name, str) else MISSING
    if isinstance(name, str):
        run.heap.bind(container, name, member)
    else:
        run.heap.bind(container, OWN_KEYS, True)
    if isinstance(store.items, tuple) and any(item is old for item in store.items):
        run.heap.set(store, "items", tuple(member if i is old else i for i in store.items))
    elif isinstance(name, str) and name.isdigit() and _goes_by_number(container, store, int(name)):
        subscripts.put(run, store, int(name), member)
    else:
        sequences.append(run, store, member)


def _goes_by_number(container: Instance, store: List, place: int) -> bool:
    """Whether there is a member in that place, and it has no name of its own."""
    if not isinstance(store.items, tuple) or place >= len(store.items):
        return False
    return all(value is not store.items[place] for value in container.vars.values())


@method(_LIST, "add_module register_module")
@method(_DICT, "add_module register_module __setitem__")
def _add_module(run: Machine, self: Instance, name: Value, module: Value) -> None:
    _set_member(run, self, name, module)
    if self.cls.inherits(_DICT.name):
        subscripts.put_entry(run, _entries(run, self), name, module)


@method(_LIST, "__setattr__")
def _set_attribute(run: Machine, self: Instance, name: Value, value: Value) -> None:
    replaces = isinstance(name, str) and is_module(self.vars.get(name))
    if is_module(value) or replaces:
        _set_member(run, self, name, value)
    elif isinstance(name, str):
        run.heap.bind(self, name, value)


@method(SEQUENTIAL, "__init__")
def _sequential(run: Machine, self: Instance, *layers: Value, spread: Value = None) -> None:
    initialise(run, self)
    if len(layers) == 1 and isinstance(layers[0], Dict):
        entries = layers[0].entries
        for name, layer in entries.known.items():
            _set_member(run, self, name, layer)
        if entries.others is not MISSING:
            run.heap.set(_store(run, self), "items", Many(subscripts.entry(layers[0], UNKNOWN)))
    else:
        add_unnamed(run, self, spread if isinstance(spread, Many) else layers)


@method(SEQUENTIAL, "forward")
def _forward(run: Machine, self: Instance, input: Value) -> Value:
    layers = members(run, self)
    run.tick()  # its layers may run no op
    if isinstance(layers, tuple):
        for layer in layers:
            input = run.call(layer, input)
        return input
    return reduce_items(run, layers, input, lambda value, layer: run.call(layer, value))


@method(MODULE_LIST, "__init__")
@method(PARAMETER_LIST, "__init__")
def _list(run: Machine, self: Instance, modules: Value = None, values: Value = None) -> None:
    initialise(run, self)
    given = values if modules is None else modules
    add_unnamed(run, self, () if given is None else run.iterate(given))


@method(_LIST, "append")
def _append(run: Machine, self: Instance, module: Value) -> Value:
    sequences.append(run, _store(run, self), module)
    return self


@method(_LIST, "extend __iadd__")
def _extend(run: Machine, self: Instance, modules: Value) -> Value:
    add_unnamed(run, self, run.iterate(modules))
    return self


@method(_LIST, "__add__")
def _add(run: Machine, self: Instance, other: Value) -> Value:
    return _like(self, sequences.concatenate(members(run, self), run.iterate(other)))


def _like(container: Instance, items: Items) -> Instance:
    cls = next(c for c in container.cls.mro if c in (SEQUENTIAL, MODULE_LIST, PARAMETER_LIST))
    result = Instance(cls, container.site)
    result.vars.update({"training": container.vars.get("training", True), UNNAMED: List(items)})
    return result


@method(_LIST, "__getitem__")
def _get(run: Machine, self: Instance, index: Value) -> Value:
    items = members(run, self)
    if isinstance(index, slice):
        part = _like(self, subscripts.sliced(items, index))
        named = subscripts.sliced(run.iterate(_named_children(run, self)), index)
        if part.cls is SEQUENTIAL and isinstance(named, tuple):  # they keep the names that they had
            part.vars.update(cast("tuple[tuple[str, Value], ...]", named))
        else:
            part.vars[OWN_KEYS] = True
        return part
    return subscripts.pick(items, index)


@method(_LIST, "__setitem__")
def _put(run: Machine, self: Instance, index: Value, module: Value) -> None:
    old = subscripts.pick(members(run, self), index)
    subscripts.put(run, _store(run, self), index, module)
    for name in [name for name, value in self.vars.items() if value is old]:
        run.heap.bind(self, name, module)


@method(_LIST, "__delitem__")
def _delete(run: Machine, self: Instance, index: Value) -> None:
    subscripts.delete(run, _store(run, self), index)


@method(_LIST, "__delattr__")
def _delete_attribute(run: Machine, self: Instance, name: Value) -> None:
    store = _store(run, self)
    if isinstance(name, str) and isinstance(store.items, tuple):
        old = self.vars.get(name, MISSING)
        run.heap.set(store, "items", tuple(item for item in store.items if item is not old))
        run.heap.bind(self, name, MISSING)


@method(_LIST, "pop")
def _pop(run: Machine, self: Instance, index: Value) -> Value:
    return run.call_method(_store(run, self), "pop", index)


@method(_LIST, "insert")
def _insert(run: Machine, self: Instance, index: Value, module: Value) -> Value:
    run.call_method(_store(run, self), "insert", index, module)
    return self


@method(_LIST, "__len__")
def _length(run: Machine, self: Instance) -> Value:
    return count_of(members(run, self))


@method(_LIST, "__iter__")
def _iterate(run: Machine, self: Instance) -> Value:
    return sequences.Cursor(members(run, self))


@method(_LIST, "children")
def _children(run: Machine, self: Instance) -> Value:
    items = members(run, self)
    return sequences.Cursor(tuple(dict.fromkeys(items)) if isinstance(items, tuple) else items)


@method(_LIST, "named_children")
def _named_children(run: Machine, self: Instance) -> Value:
    items = members(run, self)
    if isinstance(items, Many):
        return sequences.Cursor(Many((SOME_STR, element_of(items)), items.length))
    names = {id(value): name for name, value in self.vars.items()}
    return sequences.Cursor(tuple((names.get(id(m), str(i)), m) for i, m in enumerate(items)))


def _entries(run: Machine, container: Instance) -> Dict:
    if ENTRIES not in container.vars:
        run.heap.bind(container, ENTRIES, Dict())
    held = container.vars[ENTRIES]
    return held if isinstance(held, Dict) else Dict(others=UNKNOWN)


@method(_DICT, "__init__")
def _dict(run: Machine, self: Instance, modules: Value = None, parameters: Value = None) -> None:
    initialise(run, self)
    _entries(run, self)
    _store(run, self)
    if (given := parameters if modules is None else modules) is not None:
        _update(run, self, given)


@method(_DICT, "update")
def _update(run: Machine, self: Instance, modules: Value) -> None:
    added = Dict()
    subscripts.update(run, added, modules)
    for name, module in added.entries.known.items():
        _add_module(run, self, name, module)
    if added.entries.others is not MISSING:
        subscripts.put_entry(run, _entries(run, self), UNKNOWN, added.entries.others)
        add_unnamed(run, self, Many(added.entries.others))


@method(_DICT, "__getitem__")
def _entry(run: Machine, self: Instance, key: Value) -> Value:
    named = self.vars.get(key, MISSING) if isinstance(key, str) else MISSING
    return run.item(_entries(run, self), key) if named is MISSING else named


@method(_DICT, "keys values items pop get __contains__ __iter__ __delitem__")
def _delegate(called: str, run: Machine, self: Instance, *args: Value) -> Value:
    name = {"__iter__": "keys", "__delitem__": "pop"}.get(called, called)
    return run.call_method(_entries(run, self), name, *args)


method(_DICT, "__len__")(lambda run, self: run.length(_entries(run, self)))
