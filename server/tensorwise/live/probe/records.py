"""Describes the program's objects as JSON, without their numbers and without running their code.

A reference is a constant, or `[index]` into the list of records. live/snapshot.py reads them.
"""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from .frames import is_users
from .graphs import is_leaf
from .instances import class_member, closure_of, dict_behind, fields_of, name_of, pairs_of
from .isolation import Tensor, inherits, is_tensor, loaded_torch, stock, unobserved
from .kinds import kind_of
from .module_summary import is_module
from .recipes import members_of, recipe_for

MOST_RECORDS = 20_000
MOST_ITEMS = 256
MOST_MEMBERS = 2_000
_LONGEST_TEXT, _MOST_NAMES = 200, 16
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")
_OF_MODELS = ("torchvision", "timm", "peft", "torchmetrics")
_BUILTIN = (types.BuiltinFunctionType, types.MethodDescriptorType)

Record = dict[str, Any]


class Recorder:
    """Breadth first, so that what the limit leaves out is far from the paused frame."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.records: list[Record] = []
        self.values: list[Any] = []  # Held, so that no id is used twice.
        self.modules: dict[str, Record] = {}  # The globals of each of the user's files.
        self._files = files  # By module name, for those that `sys.modules` has wrong.
        self._indices: dict[int, int] = {}
        self._pending: deque[int] = deque()

    def refer(self, value: Any) -> object:
        kind = type(value)
        if value is None or kind in (bool, float) or (kind is int and value.bit_length() < 64):
            return value
        if kind is str and len(value) <= _LONGEST_TEXT:
            return value
        if id(value) not in self._indices:
            self._indices[id(value)] = len(self.records)
            self._pending.append(len(self.records))
            self.records.append({"kind": "unknown", "type": name_of(kind)})
            self.values.append(value)
        return [self._indices[id(value)]]

    def named(self, members: Mapping[Any, object]) -> Record:
        names = islice((name for name in list(members) if type(name) is str), MOST_MEMBERS)
        return {name: self.refer(members[name]) for name in names if not name.startswith("__")}

    def add_globals(self, file: str, names: Mapping[str, object]) -> None:
        if file not in self.modules:
            self.modules[file] = {"__name__": self.refer(names.get("__name__"))}
            self.modules[file].update(self.named(names))

    def finish(self) -> None:
        while self._pending and len(self.records) < MOST_RECORDS:
            index = self._pending.popleft()
            try:
                self.records[index].update(self._describe(self.values[index]))
            except Exception:  # Another thread changed it, or it is stranger than we know.
                continue

    def _describe(self, value: Any) -> Record:
        kind = type(value)
        if is_tensor(value):
            return _tensor(value)
        if issubclass(kind, type):
            return self._class(value)
        if kind is types.ModuleType:
            return self._module(value)
        if kind is types.FunctionType or kind in _BUILTIN:
            return self._function(value)
        if kind is types.MethodType:
            parts = {"function": self.refer(value.__func__), "self": self.refer(value.__self__)}
            return {"kind": "method", **parts}
        if kind is functools.partial:
            recipe = self._recipe([value.func, *value.args], value.keywords)
            return {"kind": "object", "class": self.refer(kind), "members": {}, **recipe}
        if kind.__module__ == "torch" and kind.__name__ in ("dtype", "device"):
            return {"kind": kind.__name__, "name": str(value).removeprefix("torch.")}
        if kind.__module__ == "numpy" and issubclass(kind, sys.modules["numpy"].generic):
            return {"kind": "array", "shape": [], "dtype": value.dtype.name}
        if (kind.__module__, kind.__name__) in (("numpy", "ndarray"), ("numpy", "memmap")):
            return {"kind": "array", "shape": list(value.shape), "dtype": value.dtype.name}
        return self._container(value) or self._object(value)

    def _container(self, value: Any) -> Record | None:
        kind = type(value)
        if kind in (slice, range):
            return {
                "kind": kind.__name__,
                "items": self._all((value.start, value.stop, value.step)),
            }
        if kind in (dict, OrderedDict):
            pairs = [self._all(pair) for pair in pairs_of(value, MOST_ITEMS)]
            return {"kind": "dict", "items": pairs, "length": len(value)}
        if kind is set and len(value) <= _MOST_NAMES and all(type(it) is str for it in value):
            return {"names": sorted(value)}
        entries = value if _is_hyperparameters(kind) else dict_behind(value)
        if entries is not None and self._file_of(kind) is None:
            pairs = [self._all(pair) for pair in pairs_of(entries, MOST_ITEMS)]
            is_output = entries is value and not _is_hyperparameters(kind)
            described = {"class": self.refer(kind), "is_output": is_output}
            return {"kind": "dict", "items": pairs, "length": dict.__len__(entries), **described}
        fields = fields_of(value)
        is_size = (kind.__module__, kind.__name__) == ("torch", "Size")
        if kind.__name__ == "PackedSequence":
            return {}
        if kind not in (list, tuple) and not fields and not is_size:
            return None
        base: Any = list if kind is list else tuple
        length = base.__len__(value)
        items = self._all(base.__iter__(value)) if length <= MOST_ITEMS else None
        found = {"kind": "size" if is_size else base.__name__, "items": items, "length": length}
        return {**found, "fields": fields, "class": self.refer(kind)} if fields else found

    def _all(self, values: Iterable[object]) -> list[object]:
        return [self.refer(value) for value in values]

    def _recipe(self, args: list[object], kwargs: Mapping[str, object]) -> Record:
        return {"args": self._all(args), "kwargs": self.named(kwargs)}

    def _module(self, module: types.ModuleType) -> Record:
        members = vars(module)
        file = members.get("__file__")
        if type(file) is str and file.endswith(".py") and is_users(file):
            self.add_globals(file, members)
            return {"kind": "module", "name": members["__name__"], "file": file}
        return {"kind": "library", "name": members["__name__"], "is_module": True}

    def _function(self, function: Any) -> Record:
        if type(function) is not types.FunctionType:
            owner = getattr(function, "__self__", None)
            if owner is not None and type(owner) is not types.ModuleType:
                return {}
            return _library(function)
        written = vars(function).get("__wrapped__", function)
        source = written if type(written) is types.FunctionType else function
        code = source.__code__
        if not is_users(code.co_filename):
            return _library(function)
        self.add_globals(code.co_filename, source.__globals__)
        place = {"file": code.co_filename, "line": code.co_firstlineno}
        names = {"name": code.co_name, "path": function.__qualname__}
        closure = self.named(closure_of(function)) if written is function else None
        return {"kind": "function", **place, **names, "closure": closure}

    def _file_of(self, cls: type) -> str | None:
        """None unless it is the user's."""
        methods = (it for it in vars(cls).values() if type(it) is types.FunctionType)
        own = (it for it in methods if it.__globals__.get("__name__") == cls.__module__)
        for method in own:
            if is_users(method.__code__.co_filename):
                self.add_globals(method.__code__.co_filename, method.__globals__)
                return method.__code__.co_filename
        if cls.__module__ in self._files:
            return self._files[cls.__module__]
        home = sys.modules.get(cls.__module__)
        return self._module(home).get("file") if type(home) is types.ModuleType else None

    def _class(self, cls: type) -> Record:
        file = self._file_of(cls)
        if file is None:
            return _library(cls)
        data = {
            name: value
            for name, value in vars(cls).items()
            if _is_patched_in(value, cls)
            or not any("__get__" in vars(owner) for owner in type(value).__mro__)
        }
        names = {"name": cls.__name__, "path": cls.__qualname__, "file": file}
        bases = self._all(cls.__bases__)
        return {"kind": "class", **names, "bases": bases, "members": self.named(data)}

    def _object(self, value: object) -> Record:
        cls, members = type(value), members_of(value)
        if inherits(cls, "torch._dynamo.eval_frame", "OptimizedModule"):
            return {"kind": "same", "as": self.refer(members["_orig_mod"])}
        if inherits(cls, "peft.utils.other", "ModulesToSaveWrapper"):
            copies = list(members_of(members["modules_to_save"])["_modules"].values())
            return {"kind": "same", "as": self.refer(copies[0])}
        base = next(it for it in cls.__mro__ if self._file_of(it) is None)
        if base is cls and issubclass(cls, enum.Enum):
            return {"kind": "member", "class": self.refer(cls), "name": members["_name_"]}
        nearest = base
        if is_module(cls):
            base = next(it for it in cls.__mro__ if is_module(it) and _is_foundation(it))
        recipe = ([], {}) if base is object else recipe_for(value, base)
        found: Record = {"kind": "object", "class": self.refer(cls), "base": self.refer(base)}
        if base is not nearest:  # The recipe is for `base`, and leaves out the library's part.
            found["through_library"] = True
        if recipe is not None:
            found.update(self._recipe(*recipe))
        if cls.__module__.startswith("torch.optim.") and "param_groups" in members:
            found["groups"] = self.refer(members["param_groups"])
        if inherits(cls, "PIL.Image", "Image"):
            found["image"] = [members.get("_mode") or members["mode"], *members["_size"]]
        if is_module(cls):
            everywhere = vars(sys.modules["torch.nn.modules.module"])
            hooks = [members.get(name) or everywhere.get(f"_global{name}") for name in _HOOKS]
            hooked = not all(_only_listens(it) for table in hooks if table for it in table.values())
            found.update(is_module=True, hooked=hooked, buffers=list(members["_buffers"]))
            members = {name: it for name, it in members.items() if name not in _own_of_module()}
        elif base is cls:
            if recipe is None and _is_helper(cls):
                found["state"] = self.named(members)
            members = {}
        return {**found, "members": self.named(members)}


def _is_foundation(cls: type) -> bool:
    """Of modules: we know its constructor, and all that is built on it is in its members."""
    package = cls.__module__.partition(".")[0]
    is_framework = cls.__name__ in ("PreTrainedModel", "LightningModule")
    return package == "torch" or (is_framework and package.endswith(("transformers", "lightning")))


def _is_helper(cls: type) -> bool:
    """Such as a box coder or a transform: its attributes are all there is to it, and no data."""
    is_plain = class_member(cls, "__new__") is object.__new__ and not class_member(cls, "__len__")
    return is_plain and cls.__module__.partition(".")[0] in _OF_MODELS


def _is_hyperparameters(cls: type) -> bool:
    return cls.__name__ == "AttributeDict" and "lightning" in cls.__module__


def _only_listens(hook: object) -> bool:
    """transformers collects hidden states with hooks."""
    is_function = type(hook) is types.FunctionType
    return is_function and hook.__module__ == "transformers.utils.output_capturing"


def _is_patched_in(member: object, cls: type) -> bool:
    """A method that the class's source does not show."""
    if type(member) is not types.FunctionType:
        return False
    return member.__qualname__.rpartition(".")[0] != cls.__qualname__


@functools.lru_cache(maxsize=1)
def _own_of_module() -> frozenset[str]:
    return frozenset(vars(loaded_torch().nn.Module())) - {"training"}


def _library(value: Any) -> Record:
    """Under its shortest public name: `torch.nn.Linear`, not `torch.nn.modules.linear.Linear`."""
    home, name = value.__module__ or "builtins", value.__name__
    parts = home.split(".")
    packages = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    for package in ["torch.nn.functional", *packages]:
        module = sys.modules.get(package)
        if type(module) is types.ModuleType and vars(module).get(name) is value:
            return {"kind": "library", "name": f"{package}.{name}", "home": home}
    return {"kind": "library", "name": f"{home}.{name}", "is_hidden": True}


def _tensor(tensor: Tensor) -> Record:
    torch = loaded_torch()
    # A torch function mode may place tensors itself, so ask as the program would.
    with torch._C.DisableTorchFunctionSubclass():
        device = str(stock(tensor).device)
    with unobserved():
        special = kind_of(tensor)
        if special is not None or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            return {"type": f"{special or type(tensor).__name__} tensor"}
        return {
            "kind": "tensor",
            "shape": list(tensor.shape),
            "strides": None if tensor.is_contiguous() else list(tensor.stride()),
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "device": device,
            "grad": tensor.requires_grad,
            "leaf": is_leaf(tensor),
            "has_grad": is_leaf(tensor) and tensor.grad is not None,
            "parameter": type(tensor) is not torch.Tensor,
        }
