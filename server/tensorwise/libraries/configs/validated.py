"""pydantic's models and dacite's dataclasses, whose fields convert what they are given."""

from __future__ import annotations

from tensorwise.engine.flow import unknowns
from tensorwise.engine.language import subscripts
from tensorwise.engine.registry import class_method, function, library_class, method
from tensorwise.libraries.configs.parsers import load_json
from tensorwise.libraries.configs.schemas import annotation_of
from tensorwise.libraries.python import records
from tensorwise.libraries.python.copying import deep_copy
from tensorwise.libraries.python.records import Field
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, map_items
from tensorwise.model.values.objects import (
    Builtin,
    Class,
    Descriptor,
    Function,
    Instance,
    Kwargs,
    is_a,
)
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of

MODEL = library_class("pydantic.BaseModel pydantic.main.BaseModel", opaque=True)
method(MODEL, "__init_subclass__")(lambda run, cls: records.declare_fields(cls))
function("pydantic.ConfigDict")(lambda run, **options: Dict(dict(options.items())))
_PLAIN_OPTIONS = {"extra", "frozen", "arbitrary_types_allowed", "protected_namespaces"}


class _Validator:
    """`fields`: those that it may change; None for all of them."""

    def __init__(self, body: Value, fields: tuple[Value, ...] | None, is_after: bool) -> None:
        self.body = body.function if isinstance(body, Descriptor) else body
        self.fields = fields
        self.is_after = is_after


@function("pydantic.field_validator pydantic.validator")
def _of_fields(run: Machine, *fields: Value, mode: Value = "after", **options: Value) -> Value:
    is_after = mode == "after" and not options and "*" not in fields
    named = None if "*" in fields else fields
    return Builtin("pydantic.validator", lambda run, body: _Validator(body, named, is_after))


@function("pydantic.model_validator pydantic.root_validator")
def _of_model(run: Machine, body: Value = None, mode: Value = None, **options: Value) -> Value:
    if body is not None:
        return _Validator(body, None, False)
    return Builtin("pydantic.validator", lambda run, body: _Validator(body, None, mode == "after"))


function("pydantic.computed_field")(
    lambda run, body: body if isinstance(body, Descriptor) else Descriptor("property", body)
)


@function("pydantic.Field")
def _field(
    run: Machine, default: Value = MISSING, default_factory: Value = MISSING, **options: Value
) -> Value:
    if any("alias" in name for name in options):
        return UNKNOWN
    return Field(MISSING if default is Ellipsis else default, default_factory, True)


@class_method(MODEL, "model_validate parse_obj")
def built(run: Machine, cls: Value, data: Value) -> Value:
    """An object of the class, and of those of its fields, from nested dicts."""
    if isinstance(data, Instance) and cls in data.cls.mro:
        return data
    if not isinstance(cls, Class) or not (MODEL in cls.mro or records.is_dataclass(cls)):
        return UNKNOWN
    given = keywords_of(subscripts.as_dict(run, data))
    return run.invoke(cls, (), given if MODEL in cls.mro else _fitted(run, cls, given))


def _fitted(run: Machine, cls: Class, given: Kwargs) -> Kwargs:
    """Keys that are no fields are left out."""
    fitted = {name: given[name] for name in given.keys() & {UNKNOWN_KEYWORDS}}
    for name in (name for name in records.field_names(cls) if name in given):
        annotation = annotation_of(cls, name)
        value = (
            annotation.fit(run, given[name], lambda *it: built(run, *it)) if annotation else UNKNOWN
        )
        fitted[name] = UNKNOWN if annotation and annotation.name == "Path" else value
    return fitted


@method(MODEL, "__init__")
def _initialise(run: Machine, self: Instance, /, **given: Value) -> None:
    cls = self.cls
    validators = [
        it for base in cls.mro[::-1] for it in base.vars.values() if isinstance(it, _Validator)
    ]
    options = cls.find("model_config")
    is_plain = options is MISSING or (
        isinstance(options, Dict) and options.entries.known.keys() <= _PLAIN_OPTIONS
    )
    if not is_plain or any(it.fields is None and not it.is_after for it in validators):
        given = {UNKNOWN_KEYWORDS: UNKNOWN}
    values = records.fill(run, cls, (), _fitted(run, cls, given))
    for validator in validators:
        for name in (name for name in values if name in (validator.fields or ())):
            body = validator.body
            is_simple = (
                validator.is_after and isinstance(body, Function) and len(body.node.args.args) == 2
            )
            if name in given or not is_simple:
                values[name] = run.call(body, cls, values[name]) if is_simple else UNKNOWN
    for name, value in values.items():
        is_default = value is cls.find(name)
        run.heap.bind(
            self, name, unknowns.named(run, deep_copy(run, value) if is_default else value, name)
        )
    if cls.find("model_post_init") is not MISSING:
        run.call_method(self, "model_post_init", None)
    for validator in validators:
        if validator.fields is None and validator.is_after:
            run.call(validator.body, self)


@class_method(MODEL, "model_validate_json parse_raw")
def _from_json(run: Machine, cls: Value, text: Value) -> Value:
    return built(run, cls, load_json(run, text))


@method(MODEL, "model_dump dict")
def _dump(run: Machine, self: Value, depth: int = 0) -> Value:
    if depth > 8:
        return UNKNOWN
    if isinstance(self, List):
        return List(map_items(lambda item: _dump(run, item, depth + 1), self.items))
    if not is_a(self, MODEL):
        return self
    names = records.field_names(self.cls)
    has_more = (
        self.cls.find("model_config") is not MISSING or self.cls.find("Config") is not MISSING
    )
    known: dict[Value, Value] = {it: _dump(run, run.attribute(self, it), depth + 1) for it in names}
    return Dict(known, UNKNOWN if has_more else MISSING)


@method(MODEL, "model_copy copy")
def _copy(run: Machine, self: Instance, update: Value = None, deep: Value = False) -> Value:
    made = deep_copy(run, self)
    changes = {} if update is None else keywords_of(subscripts.as_dict(run, update))
    if UNKNOWN_KEYWORDS in changes:
        return UNKNOWN
    for name, value in changes.items():
        run.set_attribute(made, name, value)
    return made


@function("dacite.from_dict")
def _from_dict(run: Machine, data_class: Value, data: Value, config: Value = None) -> Value:
    if config is not None:
        raise NotKnown
    return built(run, data_class, data)
