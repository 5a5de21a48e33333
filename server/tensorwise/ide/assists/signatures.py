"""What a function's parameters and result hold in every known call, in jaxtyping's words."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple, cast

from tensorwise.check.worlds import run_worlds
from tensorwise.engine.language import expressions, statements
from tensorwise.engine.run import Run
from tensorwise.ide.assists.assertions import fixed_size
from tensorwise.model.frames import Frame
from tensorwise.model.hints import Bindings
from tensorwise.model.values.dims import ANONYMOUS, Dim
from tensorwise.model.values.dtypes import Kind
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import UNKNOWN, Unknown, Value, options_of
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.annotations import annotated_parameters
from tensorwise.syntax.names import has_yield, own_nodes
from tensorwise.syntax.parsed import ParsedFile

RESULT = "return"
_CATEGORIES = {Kind.BOOL: "Bool", Kind.INTEGER: "Int", Kind.FLOAT: "Float", Kind.COMPLEX: "Complex"}


class Described(NamedTuple):
    category: str
    axes: str
    is_optional: bool


class _Names(Bindings):
    def of(self, function: ast.AST, shape: Shape, size: Dim) -> str:
        spelled = self._names.spell(function, shape, size, self._words.spelled(function, size))
        name = spelled.partition("=")[0]
        return name if name.isidentifier() and not name.startswith("_") else ""


class _Call:
    def __init__(self, frame: Frame, names: _Names, is_seeded: bool, is_written: bool) -> None:
        self.names, self.is_seeded, self.is_written = names, is_seeded, is_written
        self.axes = dict(frame.axes or {})  # of the annotations that it has
        self.given = dict(frame.scope.vars)
        self.values = {name: _as_now(value) for name, value in self.given.items()}
        self.values[RESULT] = []


def _as_now(value: Value) -> list[Value]:
    """Each option. A tensor may yet be changed in place."""
    return [
        tuple(map(_copied, it)) if type(it) is tuple else _copied(it) for it in options_of(value)
    ]


def _copied(value: Value) -> Value:
    return copy.copy(value) if isinstance(value, Tensor) else value


class _CallsRun(Run):
    def watch(self, function: ast.FunctionDef, calls: list[_Call]) -> _CallsRun:
        self._function, self._calls = function, calls
        self._open: dict[Frame, _Call] = {}
        self._results = {it.value for it in own_nodes(function) if isinstance(it, ast.Return)}
        self.bindings = self._names = _Names()
        return self

    def evaluate(self, node: ast.expr) -> Value:
        value = expressions.evaluate(self, node)
        if node in self._results and (call := self._open.get(self.frame)):
            call.values[RESULT] += _as_now(value)
        return value

    def execute(self, body: list[ast.stmt]) -> None:
        if body is not self._function.body:
            return statements.execute(self, body)
        is_written = bool(self.call_stack and self.call_stack.site.node is not self._function)
        call = self._open[self.frame] = _Call(self.frame, self._names, self.seeded, is_written)
        self._calls.append(call)
        try:
            statements.execute(self, body)
            call.values[RESULT].append(None)
        finally:
            if None in self._results or has_yield(self._function):
                call.values[RESULT].append(UNKNOWN)
            for name, value in call.given.items():  # its first layer may have told its shape
                if not is_written and isinstance(value, Tensor) and not value.written:
                    call.values[name] = _as_now(value)


# The sizes that one axis has in each call.
_Sizes = dict[_Call, set[Dim]]


class _Axis(NamedTuple):
    sizes: _Sizes
    names: list[str]
    position: int


class Signature:
    """`wanted` names the parameters to describe, and perhaps `RESULT`."""

    def __init__(self, function: ast.FunctionDef, calls: list[_Call], wanted: list[str]) -> None:
        self._function = function
        self._calls = [call for call in calls if call.is_written] or calls
        self._taken: dict[str, list[_Sizes]] = {}
        for _, annotation in annotated_parameters(function):
            for word in (it for part in annotation.parts or [annotation] for it in part.axes):
                name = word.rpartition("=")[2].lstrip("#*")
                sizes = {c: {c.axes[name]} for c in self._calls if name in c.axes}
                self._taken[name] = [sizes] if sizes else [{c: set() for c in self._calls}]
        self._annotated = list(self._taken)
        slots = {name: self._slots(name) for name in wanted}
        axes = {name: [self._axes(slot) for slot in some] for name, some in slots.items()}
        self._name([it for some in axes.values() for one in some for it in one if it])
        # Several stand for a tuple.
        self.described = {
            name: [self._described(*pair) for pair in zip(some, axes[name], strict=True)]
            for name, some in slots.items()
            if some and any(any(one) or not one for one in axes[name])
        }

    def _slots(self, name: str) -> list[dict[_Call, list[Value]]]:
        """Empty unless it is always a tensor or None; or, for the result, a tuple of those."""
        seen = {call: call.values[name] for call in self._calls if call.values[name]}
        # Code that nothing calls passes on arguments of which nothing is known.
        telling = {c: it for c, it in seen.items() if not (c.is_seeded and any(map(_is_vague, it)))}
        seen = telling or seen
        lengths = {len(it) if type(it) is tuple else 0 for some in seen.values() for it in some}
        slots = [seen]
        if name == RESULT and len(lengths) == 1 and (length := lengths.pop()) > 1:
            rows = cast("dict[_Call, list[tuple[Value, ...]]]", seen)
            slots = [
                {call: [o for it in some for o in options_of(it[i])] for call, some in rows.items()}
                for i in range(length)
            ]
        kinds = [{type(it) for some in slot.values() for it in some} for slot in slots]
        return slots if all(it - {type(None)} == {Tensor} for it in kinds) else []

    def _axes(self, slot: dict[_Call, list[Value]]) -> list[_Axis | None]:
        """None stands for any number of axes."""
        tensors = [(c, it) for c, some in slot.items() for it in some if isinstance(it, Tensor)]
        ranks = {None if it.shape is None else it.rank for _, it in tensors}
        if len(ranks) == 1 and (rank := ranks.pop()) is not None:
            return [self._axis(i, [(c, it, it.dims[i]) for c, it in tensors]) for i in range(rank)]
        lasts = [(c, it, it.last_dim) for c, it in tensors if it.last_dim is not None]
        return [None, self._axis(-1, lasts)] if len(lasts) == len(tensors) else [None]

    def _axis(self, position: int, seen: Sequence[tuple[_Call, Tensor, Dim]]) -> _Axis:
        sizes: _Sizes = {}
        names = []
        for call, tensor, size in seen:
            names.append(name := call.names.of(self._function, tensor.shape or (), size))
            # A size with no name may be another number at each use.
            is_sure = not tensor.is_summary and (name or str(size) != ANONYMOUS)
            sizes.setdefault(call, set()).update([size] if is_sure else [size, size + 1])
        return _Axis(sizes, list(filter(None, dict.fromkeys(names))), position)

    def _name(self, axes: list[_Axis]) -> None:
        """Axes share a name only if they are equal in every call."""
        self._words: dict[int, str] = {}
        places: set[tuple[str, int]] = set()
        spare = (name for n in count() if (name := f"dim{n}") not in self._taken)
        for axis in sorted(axes, key=lambda it: not it.names):
            number = fixed_size(tuple(size for some in axis.sizes.values() for size in some))
            varies = number is None
            fitting = [n for n, others in self._taken.items() if _is_same(axis.sizes, others)]
            free = [it for it in axis.names if it in fitting or it not in self._taken]
            # Two numbers that never vary may be equal by chance, but seldom in the same position.
            kin = [it for it in fitting if varies or (it, axis.position) in places]
            names = [it for it in fitting if it in self._annotated] + free + kin
            twins = (it for it in axes if it is not axis and _is_same(axis.sizes, [it.sizes]))
            if not names and varies and any(twins):
                names = [next(spare)]
            if names:
                self._taken.setdefault(names[0], []).append(axis.sizes)
                places.add((names[0], axis.position))
            self._words[id(axis)] = names[0] if names else "_" if varies else str(number)

    def _described(self, slot: dict[_Call, list[Value]], axes: list[_Axis | None]) -> Described:
        values = [it for some in slot.values() for it in some]
        categories = {_category(it) for it in values if isinstance(it, Tensor)}
        return Described(
            categories.pop() if len(categories) == 1 else "Shaped",
            " ".join("..." if axis is None else self._words[id(axis)] for axis in axes),
            any(it is None for it in values),
        )


def _is_vague(value: Value) -> bool:
    if type(value) is tuple:
        return any(map(_is_vague, value))
    return isinstance(value, Unknown) or (isinstance(value, Tensor) and value.shape is None)


def _is_same(sizes: _Sizes, others: list[_Sizes]) -> bool:
    pairs = [(some, it[call]) for it in others for call, some in sizes.items() if call in it]
    return bool(pairs) and all(one == other and len(one) == 1 for one, other in pairs)


def _category(tensor: Tensor) -> str:
    if tensor.dtype is None:
        return "Shaped"
    return "UInt" if tensor.dtype.name.startswith("uint") else _CATEGORIES[tensor.dtype.kind]


def calls_of(
    function: ast.FunctionDef,
    entries: Iterator[ParsedFile],
    workspace: Workspace,
    cancelled: Callable[[], bool],
) -> list[_Call]:
    """On every kind of machine, since the dtypes and sizes may differ."""
    calls: list[_Call] = []

    def start(entry: ParsedFile, gpu: bool) -> Run:
        return _CallsRun(entry, workspace, gpu, cancelled).watch(function, calls)

    for entry in entries:
        run_worlds(partial(start, entry), [])
    return calls
