"""How a library is modelled.

A function's model takes the run, then the program's arguments, unconverted: any of them may be
unknown. It may raise NotKnown to give up; a call that does not fit its signature gives up too.
It changes state only through `run.heap`, so that a branch can be taken back.

One that serves several names may take a first parameter `called`, before the run. That is the name
by which it was reached, without its `prefix`.
A package that a module in `libraries.ON_DEMAND` models must be listed there.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from itertools import repeat
from types import FunctionType, MethodType
from typing import Any, TypeVar, cast

from tensorwise.base.plugins import import_all
from tensorwise.model.machine import Machine
from tensorwise.model.values.heap import Mutable
from tensorwise.model.values.objects import Builtin, Class, Descriptor, External
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value
from tensorwise.ops.registry import OPS

Body = TypeVar("Body", bound=Callable[..., Any])

NAMES: dict[str, Value] = {}
METHODS: dict[type, dict[str, Builtin]] = {}
GETTERS: dict[type, dict[str, Callable[..., Value]]] = {}
# Modules whose members are also found in another, by prefix: torch.nn.modules.conv -> torch.nn.
FLATTENED: dict[str, str] = {}
ALIASES: dict[str, str] = {}
# By package: what the other members of its modules are, given the module's name and the member's.
RESOLVERS: dict[str, Callable[[Machine, str, str], Value]] = {}
# Modules that programs test for with `hasattr`, and that every supported version has.
PRESENT_MODULES: set[str] = set()
# A package that has models here is not read from its source, but for these parts.
READ_PARTS: dict[str, tuple[str, ...]] = {}
# By package: our modules and folders that model it, and have not been asked for yet.
AWAITED: dict[str, list[str]] = {}

# Packages whose unmodelled functions leave their arguments as they are.
PURE_PACKAGES = (
    set(sys.stdlib_module_names) - {"builtins", "operator", "functools", "heapq"}
) | set(
    """torch torchvision torchaudio numpy scipy pandas sklearn einops PIL cv2 matplotlib seaborn
    plotly tqdm rich loguru wandb mlflow tensorboardX visdom torchsummary torchinfo torchmetrics
    torchviz thop ptflops yaml pytest""".split()
)
# Their members that do change an argument.
IMPURE_PREFIXES = tuple(
    """torch.nn.utils. torch.distributed. torch.quantization. torch.ao. torch.utils.swap
    threading. concurrent. bisect.insort argparse. unittest.mock.""".split()
)
# Never looked for among the user's files.
LIBRARY_PACKAGES = {*sys.stdlib_module_names, "torch", "torchvision", "numpy", "einops"}


def load_package(package: str) -> None:
    """What its models consist of is older than any run, even if one is under way."""
    clock, Mutable.clock = Mutable.clock, repeat(0).__next__
    try:
        for name in AWAITED.pop(package, ()):
            import_all(name)
    finally:
        Mutable.clock = clock


def lookup(name: str) -> Value:
    """The value of a dotted name outside the user's code."""
    if (package := name.partition(".")[0]) in AWAITED:
        load_package(package)
    name = ALIASES.get(name, name)
    found = NAMES.get(name, MISSING)
    if found is MISSING:
        found = OPS.get(name, MISSING)
    if found is not MISSING:
        return found
    module, _, member = name.rpartition(".")
    for prefix, target in FLATTENED.items():
        if module.startswith(prefix) and f"{target}.{member}" in NAMES:
            return NAMES[f"{target}.{member}"]
    return External(name)


def is_pure(name: str) -> bool:
    return name.partition(".")[0] in PURE_PACKAGES and not name.startswith(IMPURE_PREFIXES)


def snake_case(name: str) -> str:
    """`log_normal` for `LogNormal`, as libraries name what goes with a class."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()


def constant(names: str, value: Value) -> None:
    NAMES.update(dict.fromkeys(names.split(), value))


def for_name(name: str, body: Callable[..., Value]) -> Callable[..., Value]:
    """Fills in `called`, if `body` takes it. Unlike a `partial`, the result shows its code."""
    takes_name = isinstance(body, FunctionType) and body.__code__.co_varnames[:1] == ("called",)
    return MethodType(body, name) if takes_name else body


def function(names: str, prefix: str = "") -> Callable[[Body], Body]:
    """Models the functions with these space-separated dotted names, each after `prefix`."""

    def register(body: Body) -> Body:
        for name in names.split():
            NAMES[prefix + name] = Builtin(prefix + name, for_name(name, body))
        return body

    return register


def library_class(names: str, *bases: Class, opaque: bool = False) -> Class:
    """A class that programs may subclass. `opaque`: it has methods that we do not model."""
    cls = Class(names.split()[0], bases, opaque)
    constant(names, cls)
    return cls


def method(owner: type | Class, names: str) -> Callable[[Body], Body]:
    """Models methods of a library class or of one of our types. The receiver follows `run`."""

    def register(body: Body) -> Body:
        for name in names.split():
            members = owner.vars if isinstance(owner, Class) else METHODS.setdefault(owner, {})
            members[name] = Builtin(name, for_name(name, body))
        return body

    return register


def class_method(owner: Class, names: str) -> Callable[[Body], Body]:
    """The class follows `run`."""

    def register(body: Body) -> Body:
        for name in names.split():
            owner.vars[name] = Descriptor("classmethod", Builtin(name, for_name(name, body)))
        return body

    return register


def setter(owner: Class, names: str) -> Callable[[Body], Body]:
    """For properties that have a `getter`: the body takes the run, the receiver and the value."""

    def register(body: Body) -> Body:
        for name in names.split():
            cast(Descriptor, owner.vars[name]).setter = Builtin(name, for_name(name, body))
        return body

    return register


def harmless(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
    """The model of what leaves its arguments as they are, and gives something unknown."""
    return UNKNOWN


def getter(owner: type | Class, names: str) -> Callable[[Body], Body]:
    """Models properties: the body takes the run and the receiver."""

    def register(body: Body) -> Body:
        for name in names.split():
            if isinstance(owner, Class):
                owner.vars[name] = Descriptor("property", Builtin(name, for_name(name, body)))
            else:
                GETTERS.setdefault(owner, {})[name] = for_name(name, body)
        return body

    return register
