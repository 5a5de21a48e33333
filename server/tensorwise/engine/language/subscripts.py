"""`owner[index]`, read and written."""

from __future__ import annotations

from tensorwise.engine import drawing, labels
from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import cells, keys, settings, token_counts, tuples
from tensorwise.engine.flow import escape, summaries, unknowns
from tensorwise.engine.flow.control import for_each_option
from tensorwise.engine.language import registries, sequences
from tensorwise.engine.registry import METHODS, lookup
from tensorwise.engine.samples import is_sample_index, ranged
from tensorwise.model.facts.calls import NotSubscriptable
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import (
    MAX_ITEMS,
    Dict,
    Entries,
    Items,
    List,
    Many,
    Size,
    count_of,
    items_of,
)
from tensorwise.model.values.devices import Device
from tensorwise.model.values.dims import Dim, Poly, less
from tensorwise.model.values.drawn import Drawn
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import element_of, join, join_all
from tensorwise.model.values.objects import AS_DICT, Class, External, Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import EVEN_TEXT
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    SOME_STR,
    UNKNOWN,
    OneOf,
    Unknown,
    Value,
    as_data,
    unknown_like,
    without_none,
)


def get(run: Machine, owner: Value, index: Value) -> Value:
    value = _get(run, owner, index)
    run.layer_picks += isinstance(value, Instance) and value.is_module
    if not isinstance(owner, Tensor):
        carrying.look_up(run, owner, index, value)
    return value


def _get(run: Machine, owner: Value, index: Value) -> Value:
    if isinstance(owner, Tensor):
        return run.call(lookup("torch.Tensor.__getitem__"), owner, _as_index(run, index))
    items = items_of(owner)
    if items is not None:
        if type(index) is tuple and tuples.reject(run, owner, "getitem"):
            return FAILED
        if isinstance(items, tuple) and is_sample_index(run, index):
            return ranged(element_of(items), items, run.site)
        if not isinstance(index, slice):
            return pick(items, index)
        part = sliced(items, index)
        if isinstance(owner, Size) and isinstance(part, tuple):
            return Size(part)
        return List(part) if isinstance(owner, List) else part
    if isinstance(owner, Dict):
        found = find_entry(run, owner, index)
        if owner.default_factory is not None and not surely_has(owner, index):
            began = tick()
            found = join(found, run.call(owner.default_factory))
            if not is_key(index):
                summaries.summarise(found, began)
            put_entry(run, owner, index, found)
        if owner.entries.others is MISSING:
            found = cells.looked_up(index, owner.entries.known, found)
            found = labels.from_table(run, owner.entries, index, found)
        if found is MISSING and "__missing__" in METHODS.get(type(owner), ()):
            return run.call_method(owner, "__missing__", index)
        if found is MISSING and keys.rejects(run, owner, index):
            return FAILED
        if found is MISSING:
            settings.lacks(run, owner.entries.known, index)
        return UNKNOWN if found is MISSING else unknowns.entry(run, owner, index, found)
    if isinstance(owner, Modelled):
        return owner.item(run, index)
    if isinstance(owner, Instance) and owner.cls.find("__getitem__") is not MISSING:
        return run.call_method(owner, "__getitem__", index)
    if isinstance(owner, Instance):
        run.record(NotSubscriptable(owner))
    if isinstance(owner, OneOf):
        return for_each_option(run, owner, lambda option: get(run, option, index))
    if isinstance(owner, Drawn):
        ends = (index.start, index.stop, index.step) if isinstance(index, slice) else (index,)
        text = drawing.each(run, lambda it, *at: it[slice(*at) if at[1:] else at[0]], owner, *ends)
        return SOME_STR if text is MISSING else text
    if isinstance(owner, str):
        part = (
            sliced(tuple(owner), index)
            if isinstance(index, slice)
            else (pick(tuple(owner), index),)
        )
        known = isinstance(part, tuple) and all(isinstance(letter, str) for letter in part)
        return "".join(map(str, part)) if known and isinstance(part, tuple) else _piece(index)
    if isinstance(owner, External) and owner.name.endswith(".__dict__") and isinstance(index, str):
        return run.attribute(External(owner.name.removesuffix(".__dict__")), index)
    if isinstance(owner, Class) and owner.inherits("enum.Enum"):
        return run.call(owner.find("__class_getitem__"), owner, index)
    if isinstance(owner, Class) or (
        isinstance(owner, External) and owner.name.startswith("typing")
    ):
        return owner  # a generic alias
    if isinstance(owner := as_data(owner), Unknown):
        piece = _piece(index)
        is_text = owner is SOME_STR or (owner.kind is str and EVEN_TEXT in (owner, piece))
        return piece if is_text else unknowns.member(run, owner, index)
    return UNKNOWN


def _piece(index: Value) -> Value:
    """Of a text. Those like `text[i : i + 8]` are all as long."""
    match index:
        case slice(start=int() | Poly() as start, stop=int() | Poly() as stop):
            return EVEN_TEXT if isinstance(stop - start, int) and less(start, stop) else SOME_STR
    return SOME_STR


def _as_index(run: Machine, index: Value) -> Value:
    """Arrays index a tensor as CPU tensors do, and ranges as lists."""
    if isinstance(index, Modelled):
        if "builtins.range" in index.type_names:
            return List(run.iterate(index))
        return index.as_tensor() or index
    return tuple(_as_index(run, part) for part in index) if type(index) is tuple else index


def pick(items: Items, index: Value) -> Value:
    if isinstance(items, tuple) and isinstance(index, int):
        return items[index] if -len(items) <= index < len(items) else UNKNOWN
    return drawing.at_index(element_of(items), count_of(items), index)


def sliced(items: Items, index: slice) -> Items:
    bounds = (index.start, index.stop, index.step)
    if isinstance(items, tuple) and index.step != 0:
        if all(bound is None or isinstance(bound, int) for bound in bounds):
            return items[index]
    return Many(drawing.some_of(element_of(items)), slice_length(count_of(items), index))


def slice_length(size: Dim, index: slice) -> Dim | None:
    """None unless it is certain."""
    if index.step is not None:
        return size if index.step == -1 and index.start is None and index.stop is None else None
    ends: list[Dim] = []
    for bound, default in ((index.start, 0), (index.stop, size)):
        if bound is None:
            ends.append(default)
        elif isinstance(bound, int) and isinstance(size, int):
            ends.append(min(max(bound + size if bound < 0 else bound, 0), size))
        elif isinstance(bound, (int, Poly)) and less(bound, 0) is False is less(size, bound):
            ends.append(bound)
        else:
            return None
    return ends[1] - ends[0] if less(ends[1], ends[0]) is False else None


def is_key(value: Value) -> bool:
    """Whether we can tell it from every other key."""
    return sequences.is_constant(value) or isinstance(value, (DType, Device, Class, Instance))


def surely_has(owner: Dict, key: Value) -> bool:
    return is_key(key) and key in owner.entries.known


def entry(owner: Dict, key: Value) -> Value:
    """MISSING if there is certainly none."""
    entries = owner.entries
    if is_key(key):
        return entries.known.get(key, entries.others)
    return join_all((*entries.known.values(), entries.others))


def find_entry(run: Machine, owner: Dict, key: Value) -> Value:
    """As `entry`, for a lookup that the program makes."""
    registries.complete(run, owner, key)
    if isinstance(key, Poly):
        token_counts.note_match(run, key)
    return entry(owner, key)


def as_dict(run: Machine, value: Value) -> Value:
    """The entries of an object that is a mapping; any other value as it is."""
    members = METHODS.get(type(value), ())
    if AS_DICT in members or (
        isinstance(value, Instance) and value.cls.find(AS_DICT) is not MISSING
    ):
        return run.call_method(value, AS_DICT)
    return value


def put_entry(run: Machine, owner: Dict, key: Value, value: Value) -> None:
    unknowns.note_entry(run, owner, key, value)
    known, others = owner.entries.known, owner.entries.others
    if is_key(key) and (len(known) < MAX_ITEMS or key in known):
        entries = Entries({**known, key: value}, others)
    elif is_key(key):
        entries = Entries(known, join(others, value))
    else:
        entries = Entries({k: join(v, value) for k, v in known.items()}, join(others, value))
    run.heap.set(owner, "entries", entries)


def update(run: Machine, owner: Dict, source: Value) -> None:
    """`dict.update` with a dict or with pairs."""
    source = as_dict(run, without_none(source))
    if isinstance(source, Dict):
        if source.premises:
            run.heap.set(owner, "premises", {**owner.premises, **source.premises})
        for key in source.entries.known if owner.rest else ():
            unknowns.note_entry(run, owner, key, None)
        if source.entries.others is not MISSING:
            put_entry(run, owner, UNKNOWN, source.entries.others)
        merged = {**owner.entries.known, **source.entries.known}
        run.heap.set(owner, "entries", Entries(merged, owner.entries.others))
        return
    pairs = (
        Many(unknown_like(source))
        if isinstance(source, (Instance, Unknown))
        else run.iterate(source)
    )
    if isinstance(pairs, Many):
        put_entry(run, owner, UNKNOWN, sequences.unpack(run, element_of(pairs), 2, None)[1])
    else:
        for pair in pairs:
            put_entry(run, owner, *sequences.unpack(run, pair, 2, None))


def put(run: Machine, owner: Value, index: Value, value: Value) -> None:
    if isinstance(owner, Tensor):
        if isinstance(value, Modelled):
            value = value.as_tensor() or UNKNOWN
        run.call(lookup("torch.Tensor.__setitem__"), owner, _as_index(run, index), value)
    elif isinstance(owner, Dict):
        if owner.is_summary and surely_has(owner, index):
            value = join(entry(owner, index), value)  # the others that it stands for keep theirs
        put_entry(run, owner, index, value)
    elif isinstance(owner, List):
        run.heap.set(owner, "items", _replaced(run, owner, index, value))
    elif isinstance(owner, Modelled):
        owner.set_item(run, index, value)
    elif isinstance(owner, Instance) and owner.cls.find("__setitem__") is not MISSING:
        run.call_method(owner, "__setitem__", index, value)
    elif isinstance(owner, OneOf):
        for_each_option(run, owner, lambda option: put(run, option, index, value))
    else:
        unknowns.note_assignment(run, owner, index)
        escape.entrust(run, value)


def _replaced(run: Machine, owner: List, index: Value, value: Value) -> Items:
    items = owner.items
    if isinstance(index, slice):
        owner.shrinks = True
        added = run.iterate(value)
        if index == slice(None):
            return added
        if isinstance(items, tuple) and isinstance(added, tuple) and index.step is None:
            if all(end is None or isinstance(end, int) for end in (index.start, index.stop)):
                start, stop, _ = index.indices(len(items))
                return (*items[:start], *added, *items[max(start, stop) :])
        return Many(join(element_of(items), element_of(added)))
    if isinstance(items, tuple) and isinstance(index, int) and -len(items) <= index < len(items):
        position = index % len(items)
        return (*items[:position], value, *items[position + 1 :])
    return sequences.weakly_updated(items, value)


def delete(run: Machine, owner: Value, index: Value) -> None:
    if isinstance(owner, Dict):
        known, others = owner.entries.known, owner.entries.others
        if is_key(index):
            entries = Entries({k: v for k, v in known.items() if k != index}, others)
        else:
            entries = Entries({}, entry(owner, index))
        run.heap.set(owner, "entries", entries)
    elif isinstance(owner, List):
        owner.shrinks = True
        run.heap.set(owner, "items", _without(owner.items, index))
    elif "__delitem__" in METHODS.get(type(owner), ()) or (
        isinstance(owner, Instance) and owner.cls.find("__delitem__") is not MISSING
    ):
        run.call_method(owner, "__delitem__", index)
    elif not isinstance(owner, Modelled):
        escape.forget(run, owner)


def _without(items: Items, index: Value) -> Items:
    if index == slice(None):
        return ()
    if isinstance(items, tuple) and isinstance(index, (int, slice)):
        positions = tuple(range(len(items)))
        gone = sliced(positions, index) if isinstance(index, slice) else (pick(positions, index),)
        if isinstance(gone, tuple):
            return tuple(item for position, item in enumerate(items) if position not in gone)
    return Many(drawing.some_of(element_of(items)))
