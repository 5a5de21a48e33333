"""OmegaConf's containers: what they make of a value that is put in, and how they are merged."""

from __future__ import annotations

from typing import TypeGuard

from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import settings
from tensorwise.engine.language import subscripts
from tensorwise.engine.registry import library_class, method
from tensorwise.libraries.configs import interpolation
from tensorwise.libraries.configs.interpolation import SILENT, UNSET, Interpolation, lineage
from tensorwise.libraries.configs.schemas import annotation_of
from tensorwise.libraries.python import dict_classes, records
from tensorwise.libraries.python.dict_classes import MAPPING, Flavour, entries, is_mapping
from tensorwise.libraries.python.introspection import TYPE_NAMES
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, ListConfig, items_of, map_items
from tensorwise.model.values.objects import Class, Instance, is_a
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, OneOf, Unknown, Value

SCHEMA = "<schema>"  # the dataclass that a section was made of
STRUCT = "<struct>"  # whether it, and the sections in it, refuse new keys
MAX_DEPTH = 40


TYPE_NAMES[ListConfig] = (
    "omegaconf.ListConfig MutableSequence Sequence Iterable Sized Collection".split()
)
library_class("omegaconf.ListConfig omegaconf.listconfig.ListConfig", opaque=True)


class _OmegaConf(Flavour):
    def stored(self, run: Machine, owner: Instance, key: Value, value: Value) -> Value:
        node = node_of(run, owner, value)
        annotation = annotation_of(owner.vars.get(SCHEMA), key)
        if annotation is None or node is UNSET or isinstance(node, Interpolation):
            return node
        if is_section(node) or isinstance(node, Unknown):
            return node

        def nest(cls: Class, given: Value) -> Value:
            is_nested = is_section(given) and records.is_dataclass(cls)
            return merged(run, cls, given) if is_nested else given

        return node_of(run, owner, annotation.fit(run, node, nest))

    def fetched(self, run: Machine, owner: Instance, value: Value) -> Value:
        return interpolation.resolved(run, owner, value)

    def absent(self, run: Machine, owner: Instance, key: Value) -> Value:
        interpolation.note_absence(run, owner, key)
        return UNKNOWN


DICT_CONFIG = dict_classes.config_class(
    "omegaconf.DictConfig omegaconf.dictconfig.DictConfig", _OmegaConf(), MAPPING
)


def is_section(value: Value) -> TypeGuard[Instance]:
    return is_a(value, DICT_CONFIG)


def section(run: Machine, parent: Instance | None = None) -> Instance:
    made = dict_classes.empty(run, DICT_CONFIG)
    made.parent = parent
    return made


def _contents(run: Machine, value: Value) -> Dict | None:
    """Unresolved; None for what is no mapping."""
    if records.is_dataclass(value):
        return records.declared_values(run, value, unset=UNSET)
    return entries(value) if isinstance(value, Dict) or is_mapping(value) else None


def node_of(run: Machine, parent: Instance | None, value: Value, depth: int = 0) -> Value:
    """A container is copied."""
    if depth > MAX_DEPTH or sum(1 for _ in lineage(parent)) > MAX_DEPTH:
        raise NotKnown
    if isinstance(value, str):
        return UNSET if value == "???" else Interpolation(value) if "${" in value else value
    if (items := items_of(value)) is not None:
        return ListConfig(map_items(lambda item: node_of(run, parent, item, depth + 1), items))
    if not (isinstance(value, Dict) or is_section(value) or records.is_dataclass(value)):
        if not (isinstance(value, Instance) and value.cls.inherits("builtins.dict")):
            return value
    made = section(run, parent)
    merge_into(run, made, value)
    if isinstance(value, Instance) and STRUCT in value.vars:
        made.vars[STRUCT] = value.vars[STRUCT]
    return made


def merged(run: Machine, first: Value, *others: Value) -> Value:
    result = node_of(run, first.parent if isinstance(first, Instance) else None, first)
    if not is_section(result):
        return UNKNOWN
    for other in others:
        merge_into(run, result, other)
    return result


def _schema_of(value: Value) -> Value:
    if records.is_dataclass(value):
        return value.cls if isinstance(value, Instance) else value
    return value.vars.get(SCHEMA) if isinstance(value, Instance) else None


def merge_into(run: Machine, target: Instance, source: Value) -> None:
    """An unknown source may have replaced anything."""
    run.tick()
    added = _contents(run, source) or Dict(others=UNKNOWN)
    if isinstance(source, Instance) and SILENT in source.vars:
        run.heap.bind(target, SILENT, source.vars[SILENT])
    if (schema := _schema_of(source)) is not None:
        run.heap.bind(target, SCHEMA, schema)
    elif isinstance(schema := target.vars.get(SCHEMA), Class) and not schema.opaque:
        given = added.entries.named
        settings.check_keywords(run, schema.name, records.field_names(schema), given)
    if added.entries.others is not MISSING:
        dict_classes.blur(run, target, keep=added.entries.known)
    for key, value in added.entries.known.items():
        merge_entry(run, target, key, value)
        carrying.store(run, entries(target), key, value, carrying.stored(added, key, value))


def merge_entry(run: Machine, target: Instance, key: Value, value: Value) -> None:
    old = subscripts.entry(entries(target), key)
    if value is UNSET or (isinstance(value, str) and value == "???"):
        if old is not MISSING:
            return
    elif _contents(run, value) is not None:
        if not is_section(old):
            old = _base_for(run, target, key, old)
        if isinstance(old, Instance):
            merge_into(run, old, value)
            return
    dict_classes.put(run, target, key, value)


def _base_for(run: Machine, target: Instance, key: Value, old: Value) -> Value:
    """The section that a mapping is merged into where there is none yet, if it is not empty."""
    annotation = annotation_of(target.vars.get(SCHEMA), key)
    base: Value = annotation and annotation.user_class(run)
    if isinstance(old, (Interpolation, Unknown, OneOf)) and old is not MISSING:
        base = Dict(others=UNKNOWN)
    elif not records.is_dataclass(base):
        return None
    dict_classes.put(run, target, key, base)
    return subscripts.entry(entries(target), key)


@method(DICT_CONFIG, "__setattr__ __setitem__")
def _assign(run: Machine, self: Instance, key: Value, value: Value) -> None:
    flags = (it.vars[STRUCT] for it in lineage(self) if it.vars.get(STRUCT) is not None)
    if next(flags, None) is True and subscripts.entry(entries(self), key) is MISSING:
        if not any(SCHEMA in it.vars for it in lineage(self)):
            interpolation.note_absence(run, self, key)
    dict_classes.put(run, self, key, value)


@method(DICT_CONFIG, "__init__")
def _initialise(run: Machine, self: Instance, content: Value, **options: Value) -> None:
    merge_into(run, self, content)


@method(DICT_CONFIG, "merge_with")
def _merge_with(run: Machine, self: Instance, *others: Value) -> None:
    for other in others:
        merge_into(run, self, other)


method(DICT_CONFIG, "copy")(lambda run, self: merged(run, self))
