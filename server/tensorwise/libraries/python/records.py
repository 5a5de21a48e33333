"""Classes that are declared by their fields: dataclasses, named tuples and enums."""

from __future__ import annotations

import ast

from tensorwise.engine.detectors import settings
from tensorwise.engine.flow import unknowns
from tensorwise.engine.language.comparisons import PLAIN_VALUE, equals
from tensorwise.engine.registry import function, getter, library_class, lookup, method
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, Record, map_items, strings_in
from tensorwise.model.values.objects import (
    Args,
    Builtin,
    Class,
    Descriptor,
    External,
    Function,
    Instance,
    Kwargs,
)
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_BOOL,
    UNKNOWN,
    NotKnown,
    OneOf,
    Unknown,
    Value,
    unknown_like,
)
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.walking import nodes_of

FIELDS = "<fields>"  # in a class: the names that its constructor takes
DESCRIBED = "__dataclass_fields__"
MAX_DEPTH = 8
_FIELD = Class("dataclasses.Field", opaque=True)


class Field:
    def __init__(self, default: Value, factory: Value, in_init: Value) -> None:
        self.default = default
        self.factory = factory
        self.in_init = in_init is not False


@function("dataclasses.field")
def _field(
    run: Machine,
    default: Value = MISSING,
    default_factory: Value = MISSING,
    init: Value = True,
    **_: Value,
) -> Value:
    return Field(default, default_factory, init)


def _declared_fields(cls: Class) -> tuple[str, ...]:
    """Those of the ancestors first."""
    names = [name for base in reversed(cls.mro[1:]) for name in field_names(base)]
    for name, annotation in cls.annotations:
        marker = ast.unparse(annotation).strip("'").partition("[")[0].rpartition(".")[2]
        if marker not in ("ClassVar", "KW_ONLY"):
            names.append(name)
    return tuple(dict.fromkeys(names))


def declare_fields(cls: Class) -> None:
    cls.vars[FIELDS] = _declared_fields(cls)


def is_dataclass(value: Value) -> bool:
    """A class or an object."""
    cls = value.cls if isinstance(value, Instance) else value
    return isinstance(cls, Class) and cls.find(DESCRIBED) is not MISSING


def declared_values(run: Machine, source: Value, unset: Value) -> Dict:
    """The fields of an object, or the defaults of a class with `unset` where it has none."""
    cls = source.cls if isinstance(source, Instance) else source
    assert isinstance(cls, Class)
    if source is cls:
        values = fill(run, cls, (), {}, unset)
    else:
        values = {name: run.attribute(source, name) for name in field_names(cls)}
    return Dict(dict(values.items()), UNKNOWN if cls.opaque else MISSING)


def field_names(cls: Class) -> tuple[str, ...]:
    found = cls.find(FIELDS)
    return found if isinstance(found, tuple) else ()


def fill(run: Machine, cls: Class, args: Args, kwargs: Kwargs, unset: Value = UNKNOWN) -> Kwargs:
    values: Kwargs = {}
    remaining = list(args)
    for name in field_names(cls):
        default = cls.find(name)
        field = default if isinstance(default, Field) else Field(default, MISSING, True)
        if field.in_init and remaining:
            values[name] = remaining.pop(0)
        elif name in kwargs or UNKNOWN_KEYWORDS in kwargs:
            values[name] = kwargs.get(name, unknown_like(kwargs.get(UNKNOWN_KEYWORDS)))
        elif field.factory is not MISSING:
            values[name] = run.call(field.factory)
        else:
            values[name] = unset if field.default is MISSING else field.default
    return values


@function("dataclasses.dataclass")
def _dataclass(run: Machine, cls: Value = None, **options: Value) -> Value:
    if cls is None:
        return Builtin("dataclasses.dataclass", _dataclass)
    if isinstance(cls, Class):
        declare_fields(cls)
        described = {name: _described(run, cls, name) for name in field_names(cls)}
        cls.vars[DESCRIBED] = Dict(dict(described.items()), UNKNOWN if cls.opaque else MISSING)
        cls.vars["__annotations__"] = Dict({name: UNKNOWN for name, _ in cls.annotations})
        if "__init__" not in cls.vars:
            cls.vars["__init__"] = Builtin("__init__", _initialise)
    return cls


def _described(run: Machine, cls: Class, name: str) -> Instance:
    field, default = Instance(_FIELD, cls.site), cls.find(name)
    field.vars.update(name=name, init=not isinstance(default, Field) or default.in_init)
    if default is not MISSING and not isinstance(default, Field):
        field.vars["default"] = default
    written = dict(cls.annotations).get(name)
    imports = nodes_of(run.frame.file.tree, ast.ImportFrom)
    if isinstance(written, ast.Name) and not any(it.module == "__future__" for it in imports):
        found = run.frame.scope.globals.vars.get(written.id, lookup(f"builtins.{written.id}"))
        if isinstance(found, (Class, Builtin)):
            field.vars["type"] = found
    return field


@function("dataclasses.fields")
def _list_fields(run: Machine, class_or_instance: Value) -> Value:
    return run.iterate(run.call_method(run.attribute(class_or_instance, DESCRIBED), "values"))


@function("dataclasses.is_dataclass")
def _is_dataclass(run: Machine, obj: Value) -> Value:
    cls = obj.cls if isinstance(obj, Instance) else obj
    is_vague = isinstance(obj, (Unknown, OneOf, External)) or getattr(cls, "opaque", False)
    return is_dataclass(obj) or (SOME_BOOL if is_vague else False)


def _initialise(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> None:
    if not isinstance(self, Instance):
        raise NotKnown
    if not self.cls.opaque:
        settings.check_keywords(run, self.cls.name, field_names(self.cls), kwargs)
    # Fields that come from an unknown base take the first places.
    shifted = self.cls.opaque and args
    values = fill(
        run, self.cls, *(((), {UNKNOWN_KEYWORDS: UNKNOWN}) if shifted else (args, kwargs))
    )
    for name, value in values.items():
        run.heap.bind(self, name, unknowns.named(run, value, name))
    if self.cls.find("__post_init__") is not MISSING:
        run.call_method(self, "__post_init__")


@function("dataclasses.asdict")
def _as_dict(run: Machine, obj: Value) -> Value:
    def plain(value: Value, depth: int) -> Value:
        if depth > MAX_DEPTH:
            return UNKNOWN
        if isinstance(value, List):
            return List(map_items(lambda item: plain(item, depth + 1), value.items))
        if not isinstance(value, Instance) or not is_dataclass(value):
            return value
        return declared_values(run, value, UNKNOWN).mapped(lambda it: plain(it, depth + 1))

    return plain(obj, 0) if is_dataclass(obj) else UNKNOWN


@function("dataclasses.replace")
def _replace(run: Machine, obj: Value, /, **changes: Value) -> Value:
    if not isinstance(obj, Instance) or UNKNOWN_KEYWORDS in changes:
        return UNKNOWN
    current = {name: run.attribute(obj, name) for name in field_names(obj.cls)}
    return run.invoke(obj.cls, (), {**current, **changes})


NAMED_TUPLE = library_class("typing.NamedTuple")


method(NAMED_TUPLE, "__init_subclass__")(lambda run, cls: declare_fields(cls))


@method(NAMED_TUPLE, "__new__")
def _new_tuple(run: Machine, cls: Class, /, *args: Value, **kwargs: Value) -> Value:
    if cls is NAMED_TUPLE or not isinstance(cls, Class):
        raise NotKnown
    values = fill(run, cls, args, kwargs)
    result = Record(values.values())
    result.fields, result.cls = tuple(values), cls
    return result


@function("collections.namedtuple")
def _named_tuple(run: Machine, typename: Value, field_names: Value) -> Value:
    is_text = isinstance(field_names, str)
    names = str(field_names).replace(",", " ").split() if is_text else strings_in(field_names)
    if names is None:
        return UNKNOWN
    cls = Class(str(typename), (NAMED_TUPLE,))
    cls.site, cls.vars[FIELDS] = run.site, tuple(names)
    return cls


getter(Record, "_fields")(lambda run, self: self.fields)
method(Record, "_asdict")(lambda run, self: Dict(dict(zip(self.fields, self, strict=True))))


@method(Record, "_replace")
def _replace_fields(run: Machine, self: Record, /, **changes: Value) -> Value:
    current = dict(zip(self.fields, self, strict=True))
    return run.invoke(self.cls or UNKNOWN, (), {**current, **changes})


ENUM = library_class("enum.Enum", opaque=True)


@method(ENUM, "__new__")
def _member_with(run: Machine, cls: Value, value: Value = MISSING, *args: Value) -> Value:
    for member in cls.vars.values() if isinstance(cls, Class) and not args else ():
        if isinstance(member, Instance) and member.cls is cls:
            if member is value or equals(member.vars.get("value", UNKNOWN), value):
                return member
    return UNKNOWN


@method(ENUM, "__class_getitem__")
def _member_named(run: Machine, cls: Class, name: Value) -> Value:
    found = cls.vars.get(name) if isinstance(name, str) else None
    return found if isinstance(found, Instance) else UNKNOWN


@method(ENUM, "__init_subclass__")
def _declare_enum(run: Machine, cls: Class) -> None:
    bases = getattr(cls.site.node, "bases", ()) if cls.site else ()
    if any(getattr(base, "id", None) in ("str", "int") for base in bases):
        cls.vars[PLAIN_VALUE] = True
    is_mixed = cls.find(PLAIN_VALUE) is True
    members: dict[int, Instance] = {}  # a second name for one object is the same member
    for name, value in list(cls.vars.items()):
        if name[0] not in "_<" and not isinstance(value, (Function, Descriptor)):
            member = Instance(cls, run.site)
            member.vars.update(name=name, value=value)
            if is_mixed:
                member.vars[PLAIN_VALUE] = value
            is_object = isinstance(value, Instance)
            cls.vars[name] = members.setdefault(id(value), member) if is_object else member
