"""Asking about types and attributes, and the builtins that shape classes."""

from __future__ import annotations

import ast
import re

from tensorwise.engine.detectors import cells
from tensorwise.engine.flow import escape
from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.language import attributes, comparisons
from tensorwise.engine.language.comparisons import PLAIN_VALUE
from tensorwise.engine.language.imports import Deferred, UserModule, from_stars
from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import PRESENT_MODULES, constant, function, lookup
from tensorwise.libraries.python.by_name import evaluate_text
from tensorwise.libraries.python.dict_classes import MAPPING
from tensorwise.libraries.python.dicts import Attributes
from tensorwise.libraries.torch.conversion import TensorType
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import is_cell
from tensorwise.model.values.containers import Dict, List, Many, Record, Size
from tensorwise.model.values.devices import Device
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.joins import join, kind_of
from tensorwise.model.values.objects import (
    Bound,
    Builtin,
    Class,
    Descriptor,
    External,
    Function,
    Instance,
    Modelled,
    Scope,
)
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_BOOL,
    UNKNOWN,
    Cause,
    Unknown,
    Value,
    as_bool,
    options_of,
)
from tensorwise.ops.registry import OPS, TENSOR, InPlace, Op

_SEQUENCE = "Sequence Iterable Sized Collection"
# The first name is the value's own type; bare ones are abstract classes.
TYPE_NAMES: dict[type | None, list[str]] = {
    kind: names.split()
    for kind, names in {
        bool: "builtins.bool builtins.int Number Integral Real",
        int: "builtins.int Number Integral Real",
        float: "builtins.float Number Real",
        str: f"builtins.str Hashable {_SEQUENCE}",
        type(None): "types.NoneType",
        Size: f"torch.Size builtins.tuple Tuple {_SEQUENCE}",
        tuple: f"builtins.tuple Tuple {_SEQUENCE}",
        Many: f"builtins.tuple Tuple {_SEQUENCE}",
        List: f"builtins.list List MutableSequence {_SEQUENCE}",
        Dict: "builtins.dict Dict Mapping MutableMapping Iterable Sized Collection",
        slice: "builtins.slice",
        Tensor: "torch.Tensor Iterable Sized Collection",
        Device: "torch.device",
        DType: "torch.dtype",
    }.items()
}
_HIDDEN_BY_TORCH = re.compile(
    r"^__|hook|^_(modules|parameters|buffers|flat|get_|load|save|non_|named|is_full|check|conv|qkv)"
    r"|^(transposed|output_padding|head_dim|[kv]dim|bias_[kv]|mode|all_weights)$|weight|state_dict"
)
ABSTRACT_MODULES = ("collections.", "typing.", "numbers.", "builtins.object", "types.")


def _type_names(value: Value) -> list[str] | None:
    if isinstance(value, Tensor):
        # A seeded argument is only supposed to be a tensor.
        supposed = not value.op and (value.shape, value.dtype, value.device) == (None, None, None)
        parameter = ["torch.nn.Parameter", "torch.nn.parameter.Parameter"] * value.is_parameter
        return None if supposed else [*parameter, *TYPE_NAMES[Tensor]]
    if isinstance(value, Modelled):
        return list(value.type_names) or None
    kinds = (kind_of(value), *type(value).__mro__)
    return next((TYPE_NAMES[kind] for kind in kinds if kind in TYPE_NAMES), None)


def is_instance(value: Value, kind: Value) -> bool | None:
    if isinstance(kind, tuple):
        outcomes = {is_instance(value, option) for option in kind}
        return True if True in outcomes else None if None in outcomes else False
    if isinstance(kind, TensorType):
        return None if isinstance(value, (Tensor, Unknown)) else False
    if isinstance(value, Record) and isinstance(value.cls, Class) and isinstance(kind, Class):
        return kind in value.cls.mro
    if isinstance(value, Instance) and isinstance(kind, (Builtin, External)):
        if value.cls.inherits("enum.Enum") and kind.name.endswith(".Hashable"):
            return True
        if PLAIN_VALUE in value.vars:
            return is_instance(value.vars[PLAIN_VALUE], kind)
    if isinstance(value, Instance):
        return _is_subclass(value.cls, kind)
    names = _type_names(value)
    if isinstance(kind, External) and kind.name.endswith(".Callable"):
        return _is_callable(value)
    if isinstance(value, (Class, Function)) and isinstance(kind, (Builtin, External)):
        own = "builtins.type" if isinstance(value, Class) else "types.FunctionType"
        if kind.name in ("builtins.type", "types.FunctionType"):
            return kind.name == own
        if isinstance(value, Class) and kind.name in ("enum.EnumMeta", "enum.EnumType"):
            return value.inherits("enum.Enum") or None
        may_be_enum = isinstance(value, Class) and value.opaque
        if kind.name.rpartition(".")[2] in TYPE_NAMES[List] and not may_be_enum:
            return False
    if isinstance(value, (Class, Function, Bound, Op)) and isinstance(kind, (Class, Builtin)):
        return False
    if isinstance(value, Modelled) and value.type_names == ("functools.partial",):
        if isinstance(kind, External) and kind.name == "types.FunctionType":
            return False
    if names is None or not isinstance(kind, (Class, Builtin, External)):
        return None
    if kind.name in names:
        return True
    if kind.name.startswith(ABSTRACT_MODULES):
        if kind.name.rpartition(".")[2] in names:
            return True
        vague = isinstance(value, Modelled) or kind.name.endswith(
            ("object", "Hashable", "Dict", "deque")
        )
        return None if vague else False
    if "Variable" in kind.name or (isinstance(kind, External) and isinstance(value, Modelled)):
        return None
    return False


def _is_callable(value: Value) -> bool | None:
    is_partial = isinstance(value, Modelled) and "functools.partial" in value.type_names
    if is_partial or isinstance(value, (Function, Bound, Builtin, Class, Op, InPlace)):
        return True
    if isinstance(value, Instance):
        return value.cls.find("__call__") is not MISSING or None
    return False if _type_names(value) and not isinstance(value, Modelled) else None


def _is_subclass(cls: Class, kind: Value) -> bool | None:
    if isinstance(kind, tuple):
        outcomes = {_is_subclass(cls, option) for option in kind}
        return True if True in outcomes else None if None in outcomes else False
    if isinstance(kind, Class):
        # Our library classes have simpler ancestries than the real ones.
        kin = kind.site is None and kind.name.startswith("torch.nn.") and cls.is_module
        if kind in cls.mro:
            return True
        return None if cls.opaque or (kin and _may_be_derived(cls, kind)) else False
    if MAPPING in cls.mro and isinstance(kind, (Builtin, External)):
        name = kind.name.rpartition(".")[2]
        if name in ("dict", "Dict") and kind.name.startswith(("builtins.", "typing.")):
            return cls.inherits("builtins.dict") or (None if cls.opaque else False)
        if kind.name.startswith(ABSTRACT_MODULES) and name in TYPE_NAMES[Dict] + TYPE_NAMES[List]:
            return name in TYPE_NAMES[Dict]
    if isinstance(kind, Builtin) and not cls.opaque:
        return False
    if isinstance(kind, External) and kind.name.startswith(ABSTRACT_MODULES):
        is_plain = not cls.opaque and all(it.site for it in cls.mro)
        return False if is_plain and kind.name.endswith((".Sequence", ".Mapping")) else None
    return None


def _may_be_derived(cls: Class, kind: Class) -> bool:
    """`LazyLinear` is a `Linear`, and `ZeroPad2d` a `ConstantPad2d`."""
    own = next((c.name for c in cls.mro if c.site is None), "")
    return "Lazy" in own or ("Pad" in own and "Pad" in kind.name)


@function("builtins.isinstance")
def _isinstance(run: Machine, value: Value, kind: Value) -> Value:
    asks_for_iterable = getattr(kind, "name", "").endswith(".Iterable")
    if run.frame.outside and asks_for_iterable and getattr(value, "is_number", False):
        return False  # so a library's `to_2tuple` gives a pair
    outcomes = {is_instance(option, kind) for option in options_of(value)}
    cells.note_test(run, value if is_cell(value) else None)  # a blank is no string
    return as_bool(outcomes.pop() if len(outcomes) == 1 else None)


function("torch.is_tensor")(lambda run, obj: _isinstance(run, obj, lookup("torch.Tensor")))


@function("builtins.issubclass")
def _issubclass(run: Machine, cls: Value, kind: Value) -> Value:
    return as_bool(_is_subclass(cls, kind) if isinstance(cls, Class) else None)


@function("builtins.type")
def _type(run: Machine, value: Value) -> Value:
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Record):
        return value.cls or UNKNOWN
    names = _type_names(value)
    return lookup(names[0]) if names else UNKNOWN


@function("builtins.callable")
def _callable(run: Machine, value: Value) -> Value:
    if isinstance(value, Instance):
        return _has_attribute(run, value, "__call__")
    return as_bool(_is_callable(value))


@function("builtins.hasattr")
def _has_attribute(run: Machine, owner: Value, name: Value) -> Value:
    run.names_read.add(name if isinstance(name, str) else "__dict__")
    if isinstance(owner, Instance) and isinstance(name, str) and name not in owner.doubtful:
        if owner.vars.get(name, MISSING) is not MISSING or owner.cls.find(name) is not MISSING:
            return True
        if owner.cls.find("<has>") is not MISSING:
            if (answer := run.call_method(owner, "<has>", name)) is not MISSING:
                return answer
        if run.frame.outside and _lacks(owner, name):
            return False
        # Of a library's classes we model only some members.
        ours = all(cls.site or cls.name == "torch.nn.Module" for cls in owner.cls.mro)
        closed = ours and not (owner.forgotten or owner.cls.opaque or run.seeded)
        if closed and owner.cls.find("__getattr__") is MISSING and not name.startswith("_"):
            return False
    if isinstance(owner, Modelled) and owner.attributes is not None and owner.has_no_more:
        return comparisons.compare(run, "in", name, owner.attributes)
    if isinstance(name, str) and type(owner) in (type(None), tuple, List):
        return hasattr([] if isinstance(owner, List) else owner, name)
    if isinstance(owner, int) and name == "ndim" and run.frame.outside:
        return False  # a NumPy integer has one, and is a single number all the same
    if isinstance(owner, UserModule) and isinstance(name, str):
        return owner.find(run, name) is not MISSING or SOME_BOOL
    if isinstance(owner, DictLike) and isinstance(name, str) and name in owner.data.entries.known:
        return True
    if isinstance(owner, External) and isinstance(name, str):
        member = run.attribute(owner, name)
        return not isinstance(member, External) or member.name in PRESENT_MODULES or SOME_BOOL
    if isinstance(owner, Tensor) and _type_names(owner) and isinstance(name, str):
        known = name in ("to", "cuda", "shape", "device", "dtype") or TENSOR + name in OPS
        return known or SOME_BOOL
    return SOME_BOOL


def _lacks(module: Instance, name: str) -> bool:
    """Libraries ask their modules for optional parts, and seldom for what torch's layers hide."""
    is_open = module.forgotten or module.cls.opaque or module.cls.find("__getattr__") is not MISSING
    is_plain = all(cls.site or cls.name.startswith("torch.nn.") for cls in module.cls.mro)
    return module.is_module and is_plain and not is_open and not _HIDDEN_BY_TORCH.search(name)


@function("builtins.getattr")
def _get_attribute(run: Machine, owner: Value, name: Value, default: Value = MISSING) -> Value:
    if not isinstance(name, str):
        escape.unsettle(run, owner)  # what it gives may be moved or cast
        return UNKNOWN
    present = True if default is MISSING else _has_attribute(run, owner, name)
    value = default if present is False else run.attribute(owner, name)
    run.layer_picks += isinstance(value, Instance)
    return value if isinstance(present, bool) else join(value, default)


@function("builtins.setattr")
def _set_attribute(run: Machine, owner: Value, name: Value, value: Value) -> None:
    if isinstance(name, str):
        run.set_attribute(owner, name, value)
    else:
        escape.forget(run, (owner, value))


@function("builtins.object.__setattr__")
def _bind_attribute(run: Machine, owner: Value, name: Value, value: Value) -> None:
    if isinstance(owner, Instance) and isinstance(name, str):
        run.heap.bind(owner, name, value)
    else:
        escape.forget(run, (owner, value))


@function("builtins.vars")
def _vars(run: Machine, owner: Value) -> Value:
    found = run.attribute(owner, "__dict__")
    may_be_written = isinstance(run.site.parent, (ast.Attribute, ast.Subscript, ast.Assign))
    return found.snapshot() if isinstance(found, Attributes) and not may_be_written else found


@function("builtins.super")
def _super(run: Machine, cls: Value = None, receiver: Value = None) -> Value:
    frame = run.frame
    if cls is None:
        cls, receiver = frame.function.owner if frame.function else None, frame.receiver
    return attributes.Super(cls, receiver) if isinstance(cls, Class) else UNKNOWN


function("builtins.property functools.cached_property")(
    lambda run, fget=None, fset=None: Descriptor("property", fget, fset)
)
function("builtins.staticmethod")(lambda run, body: Descriptor("staticmethod", body))
function("builtins.classmethod")(lambda run, body: Descriptor("classmethod", body))
function(
    """abc.abstractmethod typing.overload typing.final typing.no_type_check typing.override
    typing_extensions.override"""
)(lambda run, body: body)
function("typing.cast")(lambda run, kind, value: value)


@function("builtins.eval")
def _evaluate(run: Machine, source: Value, /, *scopes: Value) -> Value:
    value = MISSING if scopes else evaluate_text(run, source, names=True)
    return _execute_text(run) if value is MISSING else value


@function("builtins.exec")
def _execute_text(run: Machine, *args: Value, **kwargs: Value) -> Value:
    scope = run.frame.scope
    for visible in {scope, scope.globals}:
        escape.forget(run, tuple(visible.vars.values()))
        for name, value in list(visible.vars.items()):
            if name != "__name__" and (isinstance(value, Tensor) or kind_of(value) is not None):
                run.heap.bind(visible, name, run.lose(Cause.UNKNOWN_CODE))
    return UNKNOWN


class Variables(Modelled):
    """`globals()` or `locals()`."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def item(self, run: Machine, index: Value) -> Value:
        run.looked_up.append((self.scope, str(index)))
        value = self.scope.vars.get(index, MISSING) if isinstance(index, str) else UNKNOWN
        value = from_stars(run, self.scope, str(index)) if value is MISSING else value
        if isinstance(value, Deferred):
            return value.resolve(run)
        return UNKNOWN if value is MISSING else value

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        if isinstance(index, str):
            run.heap.bind(self.scope, index, value)
        else:
            self._scramble(run)

    def attribute(self, run: Machine, name: str) -> Value:
        if name == "get":
            return Builtin(name, lambda run, key, default=None: self.item(run, key))
        if name in ("update", "setdefault", "pop"):
            self._scramble(run)
        return UNKNOWN

    def _scramble(self, run: Machine) -> None:
        for name, value in list(self.scope.vars.items()):
            if (value is None or kind_of(value) is not None) and name != "__name__":
                run.heap.bind(self.scope, name, UNKNOWN)


function("builtins.globals")(lambda run: Variables(run.frame.scope.globals))
function("builtins.locals")(lambda run: Variables(run.frame.scope))


@function("sys.exit builtins.exit builtins.quit os._exit os.abort")
def _exit(run: Machine, *args: Value) -> Value:
    raise Stopped


constant("typing.TYPE_CHECKING", False)
