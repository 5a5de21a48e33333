"""Makes again what a call made, for other objects than those that it was given."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar, cast

from tensorwise.engine.replay.fingerprint import NotReplayable
from tensorwise.model.facts.core import Call, Fact, Loop, Operation, Where
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Entries, List, Many
from tensorwise.model.values.dims import Dim, Poly, Symbol, Traced, product, show_as
from tensorwise.model.values.graph import UNSEEN, Node, Saved, Write
from tensorwise.model.values.heap import Mutable, tick
from tensorwise.model.values.objects import Bound, Function, Instance, Scope
from tensorwise.model.values.tensor import Presumed, Tensor
from tensorwise.model.values.unknown import OneOf
from tensorwise.syntax.parsed import Site

T = TypeVar("T")
_FORMULAS = {"//": operator.floordiv, "%": operator.mod}
_COMPOUND = (Mutable, tuple, Poly, Many, Entries, OneOf, Bound, Presumed, slice)
_PLAIN = frozenset([int, Traced, float, bool, str, type(None), Where])  # most are
_MADE = (Tensor, List, Dict, Instance)
_HOLDING = frozenset("shape trailing strides base node aliases items entries parent".split())
_HISTORY = frozenset("site inputs operands choices".split())


@dataclass
class Original:
    """The call that was run."""

    began: int
    ended: int
    site: Site
    scope: Scope
    caller: Call | None
    loop_depth: int
    undecided: int
    given: list[Any]  # the objects of its fingerprint
    states: dict[Any, Any] = field(default_factory=dict)  # what it made, as it left that

    def state(self, made: Any) -> Any:
        """Kept when first asked for, which must be before the program goes on."""
        if (state := self.states.get(made)) is None:
            state = self.states[made] = _twin(made)
            if isinstance(state, Instance):
                state.vars = state.vars.copy()
        return state


def _twin(old: Any) -> Any:
    if isinstance(old, Symbol):
        return copy.copy(old)
    new = object.__new__(type(old))
    new.__dict__.update(old.__dict__)
    return new


def _arguments(site: Site) -> tuple[Any, ...]:
    return (*site.args, *site.kwargs.values()) if isinstance(site, Operation) else ()


class Copier:
    """What the original made is copied; what it was given is replaced by its counterpart."""

    def __init__(self, run: Machine, original: Original, counterparts: Iterable[Any]) -> None:
        self._run, self._original, self._began = run, original, original.began
        self._copies: dict[Any, Any] = dict(zip(original.given, counterparts, strict=True))
        self._sizes: dict[Poly, Dim] = {}
        self._calls: dict[Call | None, Call | None] = {original.caller: run.call_stack}
        self._sites = {id(original.site): run.site}
        self._nodes: list[Node] = []  # which still have the original's edges
        self.saved: list[Saved] = []  # by the original's nodes
        self._delay = tick() - original.began

    def pass_time(self) -> None:
        """Rules tell values apart, and order them, by their times: so the copy takes as long."""
        next(islice(iter(tick, None), self._original.ended - self._began, None))

    def __call__(self, value: T) -> T:
        result: T = self._of(value) if isinstance(value, _COMPOUND) else value
        return result

    def premises(self, old: Any) -> Any:
        return {key: (self(value), relied) for key, (value, relied) in old.items()}

    def argument(self, old: Traced) -> Traced:
        """A fix finds where a layer's size is written by looking for that very number."""
        pairs = zip(_arguments(self._original.site), _arguments(self._run.site), strict=False)
        return next((new for given, new in pairs if given is old and new == old), old)

    def write(self, old: Write, owner: Tensor) -> Write:
        layer = self._copies.get(old.layer, old.layer)
        site = self._sites.get(id(old.site), old.site)
        return Write(old.op, site, layer, owner.written, old.time + self._delay)

    def fact(self, old: Fact) -> Fact:
        """Once the results are copied."""
        run, original, was = self._run, self._original, old.where
        new: Fact = _twin(old)
        vars(new).update(self._earlier(vars(old)))
        where = new.where = _twin(was)
        where.site = self._sites.get(id(was.site), was.site)
        where.scope = run.frame.scope if was.scope is original.scope else was.scope
        where.call, where.loops = self._call(was.call), self._loops(was.loops)
        where.undecided += run.undecided - original.undecided
        where.moment, where.time = run.heap.seen.moment, was.time + self._delay
        return new

    def link_graph(self) -> None:
        """Once all else is copied. A graph is too deep to copy by recursion."""
        copies = self._copies
        for node in self._nodes:  # it grows
            node.parents = tuple([copies.get(it) or self._object(it) for it in node.parents])
            node.leaves = tuple([copies.get(it) or self._object(it) for it in node.leaves])

    def join_kin(self) -> None:
        """A rank that is learnt of a result is learnt of the argument that it follows from."""
        for old, state in self._original.states.items():
            if isinstance(old, Tensor) and state.shape is None and state.kin_of is old:
                first = next((self._copies[it] for it in state.kin if it in self._copies), None)
                if first is not None and old in self._copies and first is not self._copies[old]:
                    first.adopt(self._copies[old])

    def lend_names(self) -> None:
        """The call may have named its arguments' sizes for hints, as `b, t = x.shape` does."""
        for old in self._original.given:
            if isinstance(old, Symbol) and old.serial < (new := self._copies[old]).serial:
                show_as(Poly({(new,): 1}), Poly({(old,): 1}))

    def save_versions(self) -> None:
        """Once all is written. What the call made and dropped cannot change, so it is shared."""
        copies = self._copies
        for node in self._nodes:
            if saved := node.saved:
                self.saved += saved
                node.saved = ()
                for old, _, role in saved:
                    tensor = copies.get(old) or copies.get(old.base, old)
                    node.saved += (Saved(tensor, tensor.owner.written, role),)

    def _of(self, value: Any) -> Any:
        if isinstance(value, Mutable):
            return self._copies.get(value) or self._object(value)
        if isinstance(value, tuple):
            items = [self(item) for item in value]
            if all(map(operator.is_, items, value)):
                return value
            result = tuple.__new__(type(value), items)
            if hasattr(value, "__dict__"):
                vars(result).update(vars(value))
            return result
        match value:
            case Poly():
                return self._size(value)
            case Many():
                return Many(self(value.element), self(value.length), value.from_loader)
            case Entries():
                return Entries(dict(self(tuple(value.known.items()))), self(value.others))
            case OneOf():
                return OneOf(self(value.options))
            case Bound():
                return Bound(self(value.function), self(value.receiver))
            case slice():
                return slice(*self((value.start, value.stop, value.step)))
        presumed = copy.copy(value)
        presumed.tensor = self(value.tensor)
        return presumed

    def _size(self, size: Poly) -> Dim:
        if (found := self._sizes.get(size)) is None:
            if size.symbol is not None:
                found = self._symbol(size.symbol)
            else:
                terms = size.terms.items()
                found = sum(product(self(Poly({(it,): 1})) for it in of) * n for of, n in terms)
            self._sizes[size] = found
        return size if found == size else found

    def _symbol(self, old: Symbol) -> Dim:
        new = self._copies.get(old)
        if new is None and old.formula and old.formula[0] in _FORMULAS:
            sign, left, right = formula = self(old.formula)
            if formula is not old.formula:
                return cast(Dim, _FORMULAS[sign](left, right))
        elif new is None and old.serial > self._began and not old.loose:
            if type(old) is not Symbol:
                raise NotReplayable  # it may know the loop or the call that made it
            new = copy.copy(self._original.state(old))
            new.serial, new.derived = tick(), {}
            new.formula, new.maximum = self((new.formula, new.maximum))
            new.label = self(new.label) if new.label else Poly({(old,): 1})
        return Poly({(new or old,): 1})

    def _object(self, old: Any) -> Any:
        if old.born < self._began:
            if isinstance(old, (*_MADE, Node, Scope)):
                raise NotReplayable  # it came by a way that the fingerprint does not show
            return old
        if isinstance(old, Node) and old.op != UNSEEN:
            return self._node(old)
        if isinstance(old, Function) or not isinstance(old, _MADE):
            raise NotReplayable
        new = self._born_again(old, state := self._original.state(old))
        fields = new.__dict__
        for name in _HOLDING.intersection(fields):
            fields[name] = self(fields[name])
        if new.premises:
            new.premises = self.premises(new.premises)
        if isinstance(new, Tensor) and state.choices and state.choices[0] is state.shape:
            new.choices = new.shape, self._earlier(state.choices[1])
        if isinstance(new, Instance):
            new.vars = {name: self(value) for name, value in new.vars.items()}
        return new

    def _born_again(self, old: Any, state: Any) -> Any:
        new = self._copies[old] = object.__new__(type(old))
        fields = new.__dict__
        fields.update(state.__dict__)
        new.born += self._delay
        if isinstance(new, (Tensor, Node)):
            # Few histories are ever asked for, so each step is copied only then.
            new.layer, new.retold = self._copies.get(new.layer, new.layer), (state, self._earlier)
            for name in _HISTORY.intersection(fields):
                del fields[name]
        return new

    def _node(self, old: Node) -> Node:
        new: Node = self._born_again(old, self._original.state(old))
        if new.loops is not None:
            new.loops, new.call = self._loops(new.loops), self._call(new.call)
        self._nodes.append(new)
        return new

    def _loops(self, old: tuple[Loop, ...]) -> tuple[Loop, ...]:
        own = old[self._original.loop_depth :]
        for loop in own:
            if loop not in self._copies:
                new = self._copies[loop] = _twin(loop)
                new.began += self._delay
                new.iteration_began += self._delay
        return self._run.loops + tuple(map(self._copies.__getitem__, own))

    def _call(self, old: Call | None) -> Call | None:
        if old is not None and old not in self._calls:
            callee = self._earlier(old.callee) if isinstance(old.callee, Instance) else old.callee
            caller, site = self._call(old.caller), self._sites.get(id(old.site), old.site)
            self._calls[old] = Call(caller, site, old.scope, callee, old.args, old.kwargs)
        return self._calls.get(old)

    def _earlier(self, old: Any) -> Any:
        """A part of a history."""
        if type(old) in _PLAIN:
            return old
        if isinstance(old, Tensor) and old not in self._copies and old.born > self._began:
            new = self._born_again(old, old)
            new.shape = self(old.shape)
            new.base, new.node = self._earlier(old.base), self._earlier(old.node)
        elif isinstance(old, List) and old not in self._copies and old.born > self._began:
            self._born_again(old, old).items = self._earlier(old.items)
        match old:
            case Mutable():
                return self._copies.get(old, old)
            case tuple():
                items = tuple(map(self._earlier, old))
                return old if all(map(operator.is_, items, old)) else items
            case list():
                return list(map(self._earlier, old))
            case dict():
                return {name: self._earlier(it) for name, it in old.items()}
            case Poly():
                return self._size(old)
            case Bound():
                return Bound(old.function, self._earlier(old.receiver))
            case Site() if id(old) in self._sites:
                return self._sites[id(old)]
            case Operation():
                callee, args = self._earlier(old.callee), tuple(map(self._earlier, old.args))
                return Operation(old.file, old.node, callee, args, self._earlier(old.kwargs))
        return old
