"""HfArgumentParser, tyro and their like: a dataclass whose fields are the program's flags."""

from __future__ import annotations

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.engine.assuming import carrying
from tensorwise.engine.language.calls import call_for_program
from tensorwise.engine.registry import function, method
from tensorwise.libraries.configs.parsers import load_json, load_yaml, opened
from tensorwise.libraries.configs.schemas import annotation_of
from tensorwise.libraries.python import flags, records
from tensorwise.libraries.python.dict_classes import entries
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, items_of
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.objects import Class, Instance, Kwargs, Modelled
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, Lost, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of

MAX_DEPTH = 6


def _from_flags(run: Machine, cls: Value, prefix: str = "") -> Value:
    """A field with no default, or with None, is one that the user is expected to give."""
    if not isinstance(cls, Class) or not records.is_dataclass(cls) or cls.opaque:
        return run.invoke(cls, (), {UNKNOWN_KEYWORDS: UNKNOWN})
    given: Kwargs = {}
    premises = {}
    for name, value in records.declared_values(run, cls, None).entries.known.items():
        annotation, field = annotation_of(cls, name), str(name)
        relied = assuming(Basis.FLAG, f"--{prefix}{field}")
        inner = annotation and annotation.user_class(run)
        if value is None and records.is_dataclass(inner) and prefix.count(".") < MAX_DEPTH:
            value = _from_flags(run, inner, f"{prefix}{field}.")
        elif value is None:
            is_required = annotation is not None and cls.find(field) is MISSING
            kind = annotation.name if annotation and is_required else ""
            value = symbol(field) if kind == "int" else SOME_STR if kind == "str" else UNKNOWN
        elif isinstance(value, List) and isinstance(value.items, tuple):
            value = List(carrying.attach_each(run, value.items, relied))
        given[field], premises[field] = carrying.attach(run, value, relied)
    made = run.invoke(cls, (), given)
    if isinstance(made, Instance):
        for field, rest in premises.items():
            carrying.store(run, made, field, given[field], rest)
    return made


@function("tyro.cli simple_parsing.parse pyrallis.parse draccus.parse")
def _parse(run: Machine, config_class: Value, description: Value = None) -> Value:
    if not isinstance(config_class, Class) or not records.is_dataclass(config_class):
        raise NotKnown
    return _from_flags(run, config_class)


class _DataclassParser(Modelled):
    is_truthy = True

    def __init__(self, classes: tuple[Value, ...]) -> None:
        self.classes = classes
        self.has_more_flags = False

    def attribute(self, run: Machine, name: str) -> Value:
        self.has_more_flags = True
        return UNKNOWN


@function("transformers.HfArgumentParser transformers.hf_argparser.HfArgumentParser")
def _parser(run: Machine, dataclass_types: Value, **options: Value) -> Value:
    listed = items_of(dataclass_types)
    return _DataclassParser(listed if isinstance(listed, tuple) else (dataclass_types,))


@method(_DataclassParser, "parse_args_into_dataclasses")
def _into_dataclasses(
    run: Machine,
    self: _DataclassParser,
    args: Value = None,
    return_remaining_strings: Value = False,
) -> Value:
    if self.has_more_flags or not (args is None or flags.is_typed_in(args)):
        raise NotKnown
    made = tuple(_from_flags(run, cls) for cls in self.classes)
    return (*made, flags.typed_in()) if return_remaining_strings is True else made


@method(_DataclassParser, "parse_dict")
def _from_dict(run: Machine, self: _DataclassParser, args: Value, **options: Value) -> Value:
    """No value is converted. A library's class is given the keys that no other takes."""
    given = keywords_of(entries(args))
    fields = [records.field_names(it) if isinstance(it, Class) else () for it in self.classes]
    left = given.keys() - {name for names in fields for name in names}
    made = []
    for cls, names in zip(self.classes, fields, strict=True):
        is_whole = isinstance(cls, Class) and cls.site and not cls.opaque
        taken = {*names, UNKNOWN_KEYWORDS, *(() if is_whole else left)}
        made.append(
            call_for_program(run, cls, (), {k: it for k, it in given.items() if k in taken})
        )
    return tuple(made)


@method(_DataclassParser, "parse_json_file parse_yaml_file")
def _from_file(
    called: str, run: Machine, self: _DataclassParser, *args: Value, **kw: Value
) -> Value:
    file = opened(run, args[0] if args else kw.get(called.removeprefix("parse_")))
    try:
        contents = load_json(run, file) if "json" in called else load_yaml(run, file)
    except Lost as lost:
        contents = lost.loss
    return _from_dict(run, self, contents)
