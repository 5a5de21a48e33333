"""What a fact is, and where and when it happened."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Aspect, Assumptions
from tensorwise.base.source import Located
from tensorwise.model.values.heap import tick
from tensorwise.model.values.objects import Args, Instance, Kwargs, Scope
from tensorwise.model.values.unknown import Value
from tensorwise.project.versions.target import Target
from tensorwise.syntax.parsed import ParsedFile, Site

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:  # only type checkers read it, and `typing` lacks it before 3.11

    def dataclass_transform(**options: object) -> object:
        return lambda cls: cls


F = TypeVar("F", bound="Fact")


class Operation(Site):
    """A call or an operator, with the values that its parts had."""

    __slots__ = ("args", "callee", "kwargs")

    def __init__(
        self, file: ParsedFile, node: Located, callee: Value, args: Args, kwargs: Kwargs
    ) -> None:
        self.file = file
        self.node = node
        self.callee = callee
        self.args = args
        self.kwargs = kwargs


class AssumingCall(Operation):
    """A call of which some part rests on assumptions."""

    __slots__ = ("began", "relied")
    began: int
    # Those that the arguments cannot carry: by keyword, or by position from the end, which stays
    # the same when a receiver is put in front.
    relied: dict[int | str, Assumptions]

    def argument(self, key: int | str) -> Value:
        return self.kwargs[key] if isinstance(key, str) else self.args[key]


@dataclass(eq=False, repr=False, slots=True)
class Call:
    """A call of the user's function, or of a module, that is under way."""

    caller: Call | None
    site: Site
    scope: Scope  # the one that `site` is in
    callee: Value
    args: Args
    kwargs: Kwargs


def outwards(call: Call | None) -> Iterator[Call]:
    """The call, and then those that lead to it."""
    while call is not None:
        yield call
        call = call.caller


class Loop:
    """One execution of a loop, over all its iterations."""

    def __init__(self, site: Site, over_loader: bool) -> None:
        self.site = site
        self.over_loader = over_loader
        self.began = tick()
        self.iteration_began = self.began
        self.trains = False  # a backward pass or an optimizer step happens in it
        self.repeats = False  # it has more iterations than were run
        self.in_module = False  # it is part of a `forward`
        self.count: int | None = None  # of its iterations, at most


@dataclass
class Where:
    site: Site
    scope: Scope
    call: Call | None
    loops: tuple[Loop, ...]  # outermost first, across calls
    seeded: bool  # the code has no call site, so its callers' doings are unknown
    grad_enabled: bool | None
    undecided: int  # branches around it that may not be taken, of which each `try` is one
    moment: int  # of the heap; see `Seen`
    time: int = field(default_factory=tick)  # comparable with the `born` of values
    library: Site | None = None  # the true place, if `site` is a call into an installed library

    @property
    def calls(self) -> Iterator[Call]:
        """Innermost first."""
        return outwards(self.call)

    @property
    def sites(self) -> list[Site]:
        """Its own, and then those of the calls that lead to it, innermost first."""
        return [self.site, *(call.site for call in self.calls)]

    @property
    def object_calls(self) -> list[Call]:
        """Those of models, layers and other objects, innermost first."""
        return [call for call in self.calls if isinstance(call.callee, Instance)]

    @property
    def objects(self) -> list[Instance]:
        """What `object_calls` call."""
        return [call.callee for call in self.calls if isinstance(call.callee, Instance)]

    @property
    def modules(self) -> list[Instance]:
        """Those that are running on account of the one call at `site`, outermost first."""
        callees = (call.callee for call in self.calls if call.site is self.site)
        return [callee for callee in callees if isinstance(callee, Instance)][::-1]

    @property
    def loop(self) -> Loop | None:
        """The innermost."""
        return self.loops[-1] if self.loops else None

    @property
    def layer(self) -> Instance | None:
        """The torch.nn layer that is computing."""
        callee = self.call.callee if self.call else None
        return callee if isinstance(callee, Instance) else None

    def visible(self, scope: Scope) -> dict[str, Value]:
        """The names that code in `scope` could use, innermost first."""
        found: dict[str, Value] = {}
        current: Scope | None = scope
        while current is not None:
            for name, value in current.vars.items():
                found.setdefault(name, value)
            current = current.parent
        return found


def _defer_dataclass(cls: type[Any]) -> None:
    """Until its first instance: each takes as long as importing a module, and most go unused."""

    def first_init(self: Fact, /, *args: object, **kwargs: object) -> None:
        for kind in reversed(cls.__mro__):
            if kind in _deferred:
                _deferred.remove(kind)
                delattr(kind, "__init__")
                dataclass(eq=False, repr=False)(kind)
        cls.__init__(self, *args, **kwargs)

    _deferred.add(cls)
    cls.__init__ = first_init


_deferred: set[type] = set()


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Fact:
    """Each kind of fact that declares fields is a dataclass, and compares by identity."""

    where: Where
    name = ""  # for the kinds of fact that rules watch by name
    assumptions = NO_ASSUMPTIONS
    outlasts_muting = False  # it is recorded even where nothing may be reported
    is_echo = False  # copied for a replayed call: rules may consult it, but do not check it again
    concerns = Aspect.AXES | Aspect.REST  # assumptions about other aspects do not bear on it

    def __init_subclass__(cls) -> None:
        if cls.__annotations__ and "__init__" not in vars(cls):
            _defer_dataclass(cls)

    def bearing(self, assumptions: Assumptions) -> Assumptions:
        return frozenset(a for a in assumptions if a.about & self.concerns)

    def rest_on(self: F, assumptions: Assumptions) -> F:
        self.assumptions |= self.bearing(assumptions)
        return self


class Fault(Fact, Exception):
    """Torch raises here. An op raises one of these with data; a rule finds the words."""

    op = ""
    operands = cast(dict[str, Value], MappingProxyType({}))  # by the op's parameter names


class Program(Fact):
    """The file of `where.site` is being checked. For rules that need only its syntax."""


class ArmPassedOver(Fact):
    """The default of a flag chose the `else` of an `if`, or the reverse."""

    arm: list[ast.stmt]
    outlasts_muting = True


class Targeted(Program):
    """For rules that depend on the version of torch."""

    target: Target
