"""All that a call can learn from some values, as a list that is equal for values that are alike."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

from tensorwise.engine.language import scopes
from tensorwise.engine.language.imports import Deferred, UserModule
from tensorwise.model.facts.core import Operation
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import BUFFER
from tensorwise.model.provenance import unmixed
from tensorwise.model.values.carriers import Carrier
from tensorwise.model.values.containers import Dict, List, Many
from tensorwise.model.values.devices import Device
from tensorwise.model.values.dims import Assumed, Poly, Symbol, Traced
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.heap import Mutable, Namespace
from tensorwise.model.values.objects import (
    Bound,
    Class,
    Descriptor,
    External,
    Function,
    Instance,
    Modelled,
)
from tensorwise.model.values.tensor import Presumed, Tensor
from tensorwise.model.values.unknown import MISSING, OneOf, Unknown, Value
from tensorwise.syntax.names import free_names

_SCALARS = frozenset([int, float, bool, str, type(None), DType, Device])
_NUMBERS = frozenset([int, Traced, Assumed])  # most tuples are sizes
_look = attrgetter(
    *"dtype device requires_grad is_parameter excused misplaced assumptions".split(),
    *"is_summary blur detached contents bounds live_range moves parsed".split(),
)


class NotReplayable(Exception):
    pass


class Fingerprint:
    """Where two have equal `tokens`, their `objects` correspond one to one.

    A flag that bypasses the journal is listed as the call left it, so a replay need not set it.
    """

    def __init__(self, run: Machine, limit: int) -> None:
        self.tokens: list[object] = []
        self.objects: dict[Any, int] = {}  # what has an identity, with its number
        self._names_read, self._constants = run.names_read, run.described
        self._limit = limit

    def add(self, value: Value) -> None:
        kind: type = type(value)
        self.tokens.append(kind)
        if kind in _SCALARS:
            self.tokens.append(value)
        else:
            _describer(kind)(self, value)

    def _is_new(self, value: object) -> bool:
        count = len(self.objects)
        number = self.objects.setdefault(value, count)
        self.tokens.append(number)
        if len(self.tokens) > self._limit:
            raise NotReplayable
        return number == count

    def _itself(self, value: Value) -> None:
        self.tokens.append(value)

    def _carrier(self, value: Carrier) -> None:
        self.tokens += value, value.assumptions

    def _traced(self, value: Traced) -> None:
        token = value, _origin(value), getattr(value, "assumptions", None)
        self._constants[id(value)] = token
        self.tokens.append(token)

    def _tuple(self, value: tuple[Value, ...]) -> None:
        tokens, constants = self.tokens, self._constants
        if token := constants.get(id(value)):
            tokens.append(token)
            return
        if len(value) > self._limit:
            raise NotReplayable
        kinds, start = tuple(map(type, value)), len(tokens)
        tokens += kinds, getattr(value, "fields", None)
        for kind, item in zip(kinds, value, strict=True):
            if kind in _SCALARS:
                tokens.append(item)
            elif token := constants.get(id(item)):
                tokens.append(token)
            else:
                _describer(kind)(self, item)
        if _NUMBERS.issuperset(kinds):
            token = constants[id(value)] = value, *tokens[start:]
            tokens[start:] = (token,)

    def _size(self, size: Poly) -> None:
        for monomial, factor in size.terms.items():
            self.add(factor)
            for part in monomial:
                self._symbol(part)

    def _symbol(self, it: Symbol) -> None:
        if it.loose or type(it) is not Symbol:  # something else knows it by its identity
            self.tokens.append(it)
        elif self._is_new(it):
            self.tokens += it.name, it.minimum, it.role, it.is_offset, it.counts_all, it.contents
            self.tokens.append(it.site and it.site.node)
            is_join = it.formula is not None and it.formula[0] == "or"
            self.add((it.full, it.last, it.maximum, is_join or it.formula))

    def _tensor(self, it: Tensor) -> None:
        if not self._is_new(it):
            return
        self.tokens += _look(it), "grad" in self._names_read and it.has_grad
        # The same expressions must have made it: rules look at where a tensor came from.
        for step in (it,) if it.is_parameter else unmixed(it):
            self.tokens += step.op, step.site and step.site.node, step.edits_weight
        self.add(it.shape)
        if it.strides or it.trailing is not None:
            self.add((it.strides, it.trailing))
        self.tokens += it.strides is None, it.kin is not None and it.kin.is_tested
        if it.node is not None:
            self._is_new(it.node)
        if it.base is not None:
            self._tensor(it.base)

    def _holder(self, it: Mutable) -> bool:
        if is_new := self._is_new(it):
            self.tokens.append(it.blur)
            if it.premises:
                self.tokens += ((key, premise[1]) for key, premise in it.premises.items())
        return is_new

    def _list(self, it: List) -> None:
        if self._holder(it):
            self.tokens += it.shrinks, it.bounded
            self.add(it.items)

    def _dict(self, it: Dict) -> None:
        if self._holder(it):
            self.tokens += it.is_summary, it.rest, it.keyed
            self.add((it.default_factory, it.entries.others, *it.entries.known.items()))

    def _instance(self, it: Instance) -> None:
        if not self._holder(it):
            return
        cls, tokens, constants = it.cls, self.tokens, self._constants
        tokens += it.site and it.site.node, it.forgotten, it.hooked, it.assumptions, it.doubtful
        self._class(cls)
        is_open = cls.site is None or "__dict__" in self._names_read or not _is_plain_module(cls)
        for name, value in it.vars.items():
            if is_open or name in self._names_read or _is_registered(it, name, value):
                kind: type = type(value)
                if kind in _SCALARS:
                    tokens += name, kind, value
                elif token := constants.get(id(value)):
                    tokens += name, kind, token
                elif value is not MISSING:
                    tokens += name, kind
                    _describer(kind)(self, value)

    def _class(self, it: Class) -> None:
        self.tokens.append(it)
        if it.site is not None and it not in self.objects:
            for ancestor in it.mro:
                if ancestor.site is not None:
                    self._members(ancestor)

    def _members(self, owner: Namespace) -> None:
        """Its functions, and the other members that the program has read so far."""
        if self._holder(owner):
            for name, value in owner.vars.items():
                if isinstance(value, (Function, Descriptor)):
                    self.tokens.append(value)
                elif name in self._names_read:
                    self.tokens.append(name)
                    self.add(value)

    def _function(self, it: Function) -> None:
        self.tokens.append(it.node)
        if (it.scope.parent is not None or it.vars or it.defaults) and self._is_new(it):
            self.add(tuple(it.vars.items()))
            self.add(tuple(it.defaults.values()))
            for name in it.file.memo(free_names, it.node):
                if (scope := scopes.holding(it.scope, name)) and scope.parent is not None:
                    self._holder(scope)
                    self.add(scope.vars[name])

    def _modelled(self, it: Modelled) -> None:
        if self._is_new(it):
            self.tokens.append(it)
            self.add((it.attributes, *it.held(), *vars(it).values()))

    def _unknown(self, it: Unknown) -> None:
        if it.parts:
            raise NotReplayable
        self.tokens += it, it.is_number


def _origin(number: Traced) -> int:
    """A digest of the expressions that wrote it, any of which a fix may edit."""
    if number.origin is None:
        site = number.site
        parts = site.args if isinstance(site, Operation) else ()
        origins = (_origin(part) for part in parts if isinstance(part, Traced))
        number.origin = hash((site and site.node, number.measured, *origins))
    return number.origin


def _is_plain_module(cls: Class) -> bool:
    """No model of a library reads its attributes, other than as layers and their tensors."""
    return cls.library_bases == ("torch.nn.Module",)


def _is_registered(module: Instance, name: str, value: Value) -> bool:
    if isinstance(value, Tensor):
        return value.is_parameter or BUFFER + name in module.vars
    return isinstance(value, (Instance, OneOf)) or name == "training" or name.startswith("<")


_DESCRIBERS: dict[type, Callable[[Fingerprint, Any], None]] = {
    Carrier: Fingerprint._carrier,
    Traced: Fingerprint._traced,
    tuple: Fingerprint._tuple,
    Poly: Fingerprint._size,
    Tensor: Fingerprint._tensor,
    List: Fingerprint._list,
    Dict: Fingerprint._dict,
    Instance: Fingerprint._instance,
    Class: Fingerprint._class,
    Function: Fingerprint._function,
    UserModule: Fingerprint._itself,  # see `Machine.looked_up`
    Modelled: Fingerprint._modelled,
    Presumed: lambda self, it: self.add((it.tensor, it.may_be_other, it.may_be_array)),
    Unknown: Fingerprint._unknown,
    Many: lambda self, it: self.add((it.element, it.length, it.from_loader)),
    OneOf: lambda self, it: self.add(it.options),
    Bound: lambda self, it: self.add((it.function, it.receiver)),
    External: lambda self, it: self.add((it.name, it.value)),
    Deferred: lambda self, it: self.add(it.resolved),
    dict: lambda self, it: self.add(tuple(it.items())),
    list: lambda self, it: self.add(tuple(it)),
    slice: lambda self, it: self.add((it.start, it.stop, it.step)),
}


@cache
def _describer(kind: type) -> Callable[[Fingerprint, Any], None]:
    return next((_DESCRIBERS[it] for it in kind.__mro__ if it in _DESCRIBERS), Fingerprint._itself)
