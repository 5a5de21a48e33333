"""Values that the source does not settle.

Known constants (None, numbers, strings, tuples, slices) are plain Python objects, so a `Value`
can be anything; code narrows it with `isinstance`.
"""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from tensorwise.model.values.dims import Poly
    from tensorwise.syntax.parsed import Site

Value: TypeAlias = object


class Cause(Enum):
    CALL = "a call that is not modelled"
    MEMBER = "an attribute that is not known"
    IMPORT = "an import that was not found, or is not read"
    FILE = "a file that is not known, or cannot be read"
    NAME = "a name that is not defined"
    NO_CALLER = "a parameter with no caller, or a variable that code with no caller sets"
    PATHS_DISAGREE = "paths that disagree"
    UNKNOWN_CODE = "unknown code had it"
    EFFORT = "the effort limit"
    FAULT = "an earlier fault"
    HALF_TYPED = "a half-typed statement"
    UNMODELLED = "an item, an operator or a statement that is not modelled"


class Reason(NamedTuple):
    cause: Cause
    subject: str = ""  # the name of the call, attribute, module or parameter


class Unknown:
    """It may be anything, and another thing each time that it is read."""

    kind: type | None = None  # the Python type, where that much is known
    label: Poly | None = None  # how hints spell it as a size, in the names that it was bound to
    is_number = False  # it has been used as a size, or a constructor declares it so
    parts: dict[object, Value] | None = None  # the items or attributes that a recording shows

    def __init__(self, reason: Reason | None = None, site: Site | None = None) -> None:
        self.reason = reason
        self.site = site

    @property
    def origin(self) -> object:
        """Shared by the values that the same unknown code may hold: its package, or else a node."""
        if self.reason is not None and self.reason.cause in (Cause.CALL, Cause.IMPORT):
            return (self.reason.subject.partition(".")[0],)
        return self.site and self.site.node

    def anonymous(self) -> Unknown:
        """Another value, with the same loss."""
        if type(self) is Unknown and not (self.label or self.is_number or self.parts):
            return self
        return UNKNOWN if self.reason is None else Unknown(self.reason, self.site)

    def __eq__(self, other: object) -> bool:
        """Where two were lost makes no difference to the program."""
        return self is other or type(self) is type(other) in (Unknown, Failed)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return "<unknown>"


class Failed(Unknown):
    """The result of a failed op or a hole.

    It spreads to all that is computed from it, so that one mistake earns one report.
    """

    def __repr__(self) -> str:
        return "<failed>"


class Some(Unknown):
    """A value of which all is known that the source could tell."""

    def __init__(self, title: str, kind: type | None = None) -> None:
        super().__init__()
        self.title = title
        self.kind = kind

    def __repr__(self) -> str:
        return f"<{self.title}>"


class Unread:
    """A name from a package that is not read, which may as well be a setting, as `FLAGS.dim` is."""

    value: Value  # the unknown that it is as data; None in a library that we know


def as_data(value: Value) -> Value:
    return (value.value or value) if isinstance(value, Unread) else value


# Models return these two bare, and the engine adds a reason and a site where they surface.
UNKNOWN = Unknown()
FAILED = Failed()

SOME_BOOL = Some("bool", bool)
SOME_FLOAT = Some("float", float)
SOME_NUMBER = Some("number")  # an item of a tensor of unknown dtype
SOME_NUMBER.is_number = True
SOME_STR = Some("str", str)
# A word of the command line. As a flag has its default, there are taken to be none that override.
TYPED = Some("str", str)
# One value read from a text table: a number or a string, but never a sequence.
CELL = Some("cell")
# No value at all: an unbound name or an absent key. Programs never see it.
MISSING = Some("missing")


def as_bool(outcome: bool | None) -> Value:
    return SOME_BOOL if outcome is None else outcome


def first_loss(*values: Value) -> Unknown | None:
    for value in map(as_data, values):
        if isinstance(value, Unknown) and value.reason:
            return value
    return None


def unknown_like(*values: Value) -> Unknown:
    """What is computed from `values` keeps the first loss among them."""
    return (first_loss(*values) or UNKNOWN).anonymous()


class OneOf:
    """Any of several values that have no common description, such as two models, or None."""

    __slots__ = ("options",)

    def __init__(self, options: tuple[Value, ...]) -> None:
        self.options = options


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, OneOf) else (value,)


def without_none(value: Value) -> Value:
    """A value that is being used was not None on that path."""
    if not isinstance(value, OneOf):
        return value
    options = tuple(option for option in value.options if option is not None)
    return options[0] if len(options) == 1 else OneOf(options)


class NotKnown(Exception):
    """Too little is known to model this call. Its result is unknown, and nothing is reported."""


class Lost(NotKnown):
    """The call changes nothing, and its result is `loss`."""

    def __init__(self, loss: Unknown) -> None:
        self.loss = loss.anonymous()
