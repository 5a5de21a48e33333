"""Scopes, functions, classes, instances, and the objects that libraries model."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeGuard, TypeVar

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.model.values.containers import Dict, Items, Many
from tensorwise.model.values.dims import Dim, symbol
from tensorwise.model.values.heap import Mutable, Namespace
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Unknown, Unread, Value

if TYPE_CHECKING:
    from tensorwise.model.machine import Machine
    from tensorwise.model.values.tensor import Tensor
    from tensorwise.syntax.parsed import ParsedFile, Site

Args = tuple[Value, ...]
Kwargs = dict[str, Value]

ENTRIES = "<entries>"  # the member in which an instance of a mapping class keeps its dict
AS_DICT = "<as_dict>"  # the method that gives what `**` spreads of an object


M = TypeVar("M", bound="Modelled")


class Scope(Namespace):
    outer_names: frozenset[str] = frozenset()  # declared `nonlocal`
    global_names: frozenset[str] = frozenset()
    stars: tuple[Value, ...] = ()  # modules imported with `*`
    defines: Class | None = None  # for a class body
    is_comprehension = False
    open_tests: frozenset[ast.expr] = frozenset()  # those made in it that were not decided

    def __init__(self, parent: Scope | None) -> None:
        super().__init__()
        self.parent = parent
        self.globals: Scope = parent.globals if parent else self


class Function(Namespace):
    owner: Class | None = None  # for `super()`

    def __init__(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda,
        file: ParsedFile,
        scope: Scope,
        defaults: Kwargs,
    ) -> None:
        super().__init__()
        self.node = node
        self.file = file
        self.scope = scope
        self.defaults = defaults
        self.name = "<lambda>" if isinstance(node, ast.Lambda) else node.name

    @property
    def parameters(self) -> list[str]:
        """Without `*args` and `**kwargs`."""
        spec = self.node.args
        return [it.arg for it in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)]


class Builtin:
    """A modelled function. `body` takes the run, then the program's arguments."""

    def __init__(self, name: str, body: Callable[..., Value]) -> None:
        self.name = name
        self.body = body


class Bound:
    __slots__ = ("function", "receiver")

    def __init__(self, function: Value, receiver: Value) -> None:
        self.function = function
        self.receiver = receiver


class Descriptor:
    """A `property`, `staticmethod` or `classmethod`."""

    def __init__(self, kind: str, function: Value, setter: Value = None) -> None:
        self.kind = kind
        self.function = function
        self.setter = setter


class External(Unread):
    """A module, class or function that is known by its dotted name only."""

    def __init__(self, name: str, value: Value = None) -> None:
        self.name = name
        self.value = value


class Class(Namespace):
    """The user's class, or a library's that the user may subclass."""

    site: Site | None = None  # None for a library's
    annotations: tuple[tuple[str, ast.expr], ...] = ()

    def __init__(self, name: str, bases: tuple[Class, ...] = (), opaque: bool = False) -> None:
        super().__init__()
        self.name = name
        self.methods: list[Function] = []  # as written, before their decorators
        self.opaque: bool = opaque or any(base.opaque for base in bases)  # has an unknown base
        inherited = [ancestor for base in bases for ancestor in base.mro]
        # Keeping each class's last occurrence agrees with C3 on the usual diamonds.
        self.mro: tuple[Class, ...] = (self, *reversed(dict.fromkeys(reversed(inherited))))
        self._lineage = frozenset(cls.name for cls in self.mro)
        self.is_module = "torch.nn.Module" in self._lineage

    @cached_property
    def library_bases(self) -> tuple[str, ...]:
        return tuple(base.name for base in self.mro if base.site is None)

    @property
    def bare_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_installed(self) -> bool:
        """It was read from a library's source."""
        return self.site is not None and self.site.file.is_installed

    @property
    def all_methods(self) -> list[Function]:
        return [method for cls in self.mro for method in cls.methods]

    @property
    def fields(self) -> list[str]:
        """The annotated names, those of its bases first."""
        return list(dict.fromkeys(n for cls in reversed(self.mro) for n, _ in cls.annotations))

    def find(self, name: str, after: Class | None = None) -> Value:
        mro = self.mro[self.mro.index(after) + 1 :] if after and after in self.mro else self.mro
        for cls in mro:
            if name in cls.vars and (found := cls.vars[name]) is not MISSING:
                return found
        return MISSING

    def inherits(self, name: str) -> bool:
        """From the library class with this dotted name."""
        return name in self._lineage


class Instance(Namespace):
    forgotten = False  # unknown code had it, so it may have any attribute
    is_installed = False  # the source of a library made it; `site` is the call into that
    parent: Instance | None = None  # the config that it is a section of
    hooked = False  # a hook may change what calling it gives
    assumptions = NO_ASSUMPTIONS  # under which it was chosen or set up

    def __init__(self, cls: Class, site: Site | None) -> None:
        super().__init__()
        self.cls = cls
        self.site = site

    @property
    def is_module(self) -> bool:
        return self.cls.is_module


def is_a(value: Value, cls: Class) -> TypeGuard[Instance]:
    return isinstance(value, Instance) and cls in value.cls.mro


class Modelled(Mutable):
    """A library object that programs do not subclass. It overrides what it supports.

    Methods can also be registered with `libraries.registry.method`.
    """

    type_names: tuple[str, ...] = ()  # for `isinstance`; empty if unknown
    binds = False  # it wraps a function, and so becomes a method when a class holds it
    is_sequence = False  # a range or an iterator
    is_truthy = False  # it always counts as true
    loss: Unknown | None = None  # why what it holds is not known
    has_no_more = False  # than its `attributes`, and surely has each of those

    def __new__(cls: type[M], /, *args: object, **kwargs: object) -> M:
        made = object.__new__(cls)
        made.born = made.clock()
        return made

    def lost(self: M, loss: Unknown | None) -> M:
        """For a new object."""
        self.loss = loss
        return self

    @property
    def attributes(self) -> Dict | None:
        """Of an object that is nothing but those."""
        return None

    def attribute(self, run: Machine, name: str) -> Value:
        return UNKNOWN

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        return None

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        return run.call(UNKNOWN, *args, **kwargs)

    def item(self, run: Machine, index: Value) -> Value:
        return UNKNOWN

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        return None

    def surely_holds(self, run: Machine, item: Value) -> bool:
        return False

    def iterate(self, run: Machine) -> Items:
        return Many()

    def length(self, run: Machine) -> Dim:
        return symbol(minimum=0)

    def truth(self, run: Machine) -> bool | None:
        return True if self.is_truthy else None

    def operate(self, run: Machine, operator: str, other: Value, reflected: bool) -> Value:
        """`operator` is a name such as "add", "lt" or "neg"; a unary one has MISSING as `other`."""
        return UNKNOWN

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        """A `with` block: call `body` once, with what `as` binds."""
        body(self)

    def as_tensor(self) -> Tensor | None:
        """The shape and dtype that `torch.tensor` would give it, for an array."""
        return None

    def as_number(self) -> Value:
        """The Python number that it stands for, if that is known; else itself."""
        return self

    def join(self, other: Modelled) -> Value:
        """A description of both this and another object of its type; MISSING if there is none."""
        return MISSING

    def covers(self, other: Modelled) -> bool:
        """Whether a loop that has run with this need not run again with `other`."""
        return True

    def surrender(self, run: Machine) -> None:
        """Unknown code has had it, and may have changed it in place."""

    def copied(self) -> Modelled:
        """For `copy.copy`. It may stay itself if a change to either copy only loses knowledge."""
        return self

    def held(self) -> tuple[Value, ...]:
        """What unknown code can reach and change through it."""
        return ()
