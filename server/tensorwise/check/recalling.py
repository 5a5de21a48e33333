"""Fills in what the source leaves unknown, from a recording of a run."""

from __future__ import annotations

import ast
import copy
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from tensorwise.base.assumptions import Aspect, Basis, assuming, restated
from tensorwise.base.results import Hint
from tensorwise.base.spelling import spell_tensor
from tensorwise.base.targets import targets_of
from tensorwise.libraries.numpy.array import Array
from tensorwise.model.facts.core import Call, Fault
from tensorwise.model.hints import with_brief
from tensorwise.model.machine import Machine
from tensorwise.model.news import News
from tensorwise.model.values.containers import Dict, Entries
from tensorwise.model.values.devices import CPU, parse_device
from tensorwise.model.values.dims import ANONYMOUS, Dim, Named, Poly, assumed, symbol
from tensorwise.model.values.dtypes import DTYPES
from tensorwise.model.values.graph import UNSEEN, Node
from tensorwise.model.values.objects import Args, Kwargs
from tensorwise.model.values.tensor import Presumed, Shape, Tensor, blank
from tensorwise.model.values.unknown import MISSING, Unknown, Value, as_data
from tensorwise.project import outside
from tensorwise.project.recordings import Entry, Recording, Route, graph_of
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import Complaint
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.statement_graph import FUNCTION

Look = Any  # see live/recording/settling.py
_OVERRIDABLE = (Basis.FLAG, Basis.SETTING, Basis.FILE, Basis.CIRCUMSTANCE)
_METHODS = frozenset(dir(dict))


def recalled(program: Path, workspace: Workspace) -> Recalled | None:
    recording = Recording.of(program, workspace)
    return Recalled(recording) if recording else None


class Recalled:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._stored = recording, recording.stored
        when = time.strftime("%d %b at %H:%M", time.localtime(self._stored.time)).lstrip("0")
        self._rests = assuming(Basis.RECORDING, when)

    def _route(self, site: Site, call: Call | None, seeded: bool) -> Route | None:
        """In the recorded program. A module's own code has no caller, nor has a seeded function."""
        sites = [site]
        while call is not None and sites[-1].scope is not sites[-1].file.tree:
            if not (seeded and isinstance(call.site.node, ast.FunctionDef)):
                sites.append(call.site)
            call = call.caller
        places = [self._recording.place(it) for it in reversed(sites) if not it.file.is_installed]
        if None in places or not places:
            return None
        return self._recording.then([place for place, _ in groupby(places) if place])

    def _entries(self, run: Machine, site: Site) -> list[Entry]:
        """Code with no caller stands for each of the calls that were seen."""
        route = self._route(site, run.call_stack, run.seeded)
        if route is None:
            return []
        routes = self._stored.ending.get(route[-1], [])
        routes = [it for it in routes if (it[-len(route) :] if run.seeded else it) == route]
        is_held = all(map(self._recording.holds, routes))
        return [self._stored.entries[it] for it in routes] if is_held else []

    def value(self, run: Machine, target: ast.expr | ast.arg, value: Value) -> Value:
        if run.frame.outside or not _lacks(value):
            return value
        site = Site(run.frame.file, target)
        name = site.file.memo(targets_of, site.statement.node).get(target)
        looks = [it.get("looks", {}).get(name) for it in self._entries(run, site)] if name else []
        if not looks or any(look != looks[0] for look in looks):
            return value
        return self._filled(run, value, looks[0])

    def _filled(self, run: Machine, value: Value, look: Look) -> Value:
        if not look or not _lacks(value):
            return value
        data = as_data(value)
        match look[0]:
            case "parts":
                return self._with_parts(run, value, dict(look[1]))
            case "int" if isinstance(data, Poly | Unknown):
                return assumed(look[1], self._rests)
            case "array" if isinstance(data, Array | Unknown):
                return self._array(data, look) or value
            case "tensor" if isinstance(data, Tensor):
                return self._completed(data, look)
            case "tensor" if isinstance(data, Presumed):
                return self._completed(data.tensor, look)
            case "tensor" if isinstance(data, Unknown):
                return self._tensor(run, data, look)
        return value

    def _array(self, value: Array | Unknown, look: Look) -> Array | None:
        """Only its sizes can say that they were recorded, so it gets no dtype."""
        known = value if isinstance(value, Array) else Array(None, None).lost(value)
        if not any(look[2] or ()) or not _agrees(known.shape, look):
            return None
        shape = self._shape(known.shape, look)
        return known if shape == known.shape else known.with_shape(shape)

    def _tensor(self, run: Machine, unknown: Unknown, look: Look) -> Tensor:
        tensor = self._completed(blank(unknown), look)
        tensor.base, tensor.aliases = None, ()
        aspects, device = Aspect.AXES, parse_device(look[3])
        if look[4]:
            tensor.requires_grad, tensor.node = True, Node(UNSEEN, None, ())
            tensor.node.reached = True
            aspects |= Aspect.GRAD
        # A run with no GPU does not tell what a library would have moved to one.
        if device and self._stored.has_gpu and (run.can_use(device) or not run.gpu):
            tensor.device = device if run.gpu else CPU
            aspects |= Aspect.DEVICE
        tensor.assumptions |= restated(self._rests, aspects)
        return tensor

    def _completed(self, known: Tensor, look: Look) -> Tensor:
        """A copy, since one description may stand for tensors that never come to this place."""
        if not _agrees(known.shape, look) or (known.requires_grad and known.node is None):
            return known
        shape, dtype = self._shape(known.shape, look), known.dtype or DTYPES.get(look[1])
        if (shape, dtype) == (known.shape, known.dtype):
            return known
        tensor = copy.copy(known)
        tensor.base, tensor.aliases, tensor.is_summary = known.owner, (known,), False
        tensor.shape, tensor.dtype = shape, dtype
        tensor.strides, tensor.trailing = None, known.trailing if shape is None else None
        if known.shape is None:
            tensor.assumptions |= restated(self._rests, Aspect.AXES)
        if known.dtype is None:
            tensor.assumptions |= restated(self._rests, Aspect.DTYPE)
        return tensor

    def _shape(self, known: Shape | None, look: Look) -> Shape | None:
        if look[2] is None:
            return known
        seen = tuple(map(self._size, look[2]))
        if known is None:
            return seen
        sizes = enumerate(zip(known, seen, look[2], strict=True))
        return tuple(new if axis and _is_open(old, at) else old for at, (old, new, axis) in sizes)

    def _size(self, axis: int | list[int] | None) -> Dim:
        if isinstance(axis, int):
            return assumed(axis, self._rests)
        size = symbol("batch" if axis else ANONYMOUS, minimum=1 if axis else 0)
        size.symbols[0].full = assumed(axis[0], self._rests) if axis else None
        return size

    def _with_parts(self, run: Machine, value: Value, looks: dict[Any, Look]) -> Value:
        if isinstance(value, Dict) and not value.is_summary and value.blur is None:
            known, others = value.entries.known, value.entries.others
            keys = [*known, *(looks if others is not MISSING else ())]
            filled = {it: self._filled(run, known.get(it, others), looks.get(it)) for it in keys}
            if value.born > run.frame.scope.born and filled != known:
                run.heap.set(value, "entries", Entries(filled, others))
        elif type(value) is tuple:
            return tuple(self._filled(run, it, looks.get(at)) for at, it in enumerate(value))
        elif isinstance(value, Unknown):
            loss = Unknown(value.reason, value.site)
            value = value if isinstance(value, Named) else Unknown(value.reason, value.site)
            # It may be moved in place, so its parts get no device.
            bare = {
                key: it if it[0] != "tensor" else [*it[:3], None, it[4]]
                for key, it in looks.items()
            }
            pairs = ((key, self._filled(run, loss, it)) for key, it in bare.items())
            value.parts = {key: it for key, it in pairs if key not in _METHODS and it is not loss}
        return value

    def layer(self, run: Machine, name: str, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """The arguments of a layer's constructor, with the sizes that the source does not tell."""
        given: dict[int | str, Value] = dict([*enumerate(args), *kwargs.items()])
        lacking = [key for key, it in given.items() if isinstance(as_data(it), Unknown | Poly)]
        if run.frame.outside or not lacking:
            return args, kwargs
        entries = self._entries(run, run.site)
        built = [sizes for it in entries for cls, sizes in it.get("layers", ()) if cls == name]
        options = [{**dict(sizes), **{at: it[1] for at, it in enumerate(sizes)}} for sizes in built]
        numbers = [
            (key, it) for key, it in given.items() if type(it) is not bool and isinstance(it, int)
        ]
        options = [
            it for it in options if all(it.get(key) in (size, None) for key, size in numbers)
        ]
        for key in lacking:
            sizes = {it.get(key) for it in options}
            if len(sizes) == 1 and (size := sizes.pop()) is not None:
                given[key] = assumed(size, self._rests)
        return tuple(given[at] for at in range(len(args))), {key: given[key] for key in kwargs}

    def overrules(self, complaint: Complaint) -> bool:
        """Whether a finding that rests on the recording may only come of mixing two runs."""
        fact, kinds = complaint.fact, {it.kind for it in complaint.assumptions}
        if Basis.RECORDING not in kinds:
            return False
        if Basis.LAST_BATCH in kinds or (self._stored.has_arguments and kinds & {*_OVERRIDABLE}):
            return True
        route = self._route(fact.where.site, fact.where.call, fact.where.seeded)
        if not isinstance(fact, Fault) or route is None:
            return False
        has_passed = self._stored.is_finished or route in self._stored.entries
        return has_passed and self._recording.holds(route)

    def hints(self, program: Path, inferred: list[Hint]) -> list[Hint]:
        """With those for the calls that the analysis has not followed, such as a library's."""
        if outside.realpath(program) != self._stored.files[0]:
            return inferred
        by_span = {span: list(it) for span, it in groupby(sorted(inferred, key=_span), _span)}
        for old, hint in self._recorded_hints():
            known = by_span.setdefault(hint.span, [])
            if self._stored.has_arguments and any(it.shape is not None for it in known):
                continue
            if not any(_admits(it, hint) for it in known) and self._recording.holds(old):
                known[:] = [*(it for it in known if it.shape is not None and it.dtype), hint]
        return [hint for known in by_span.values() for hint in known]

    def _recorded_hints(self) -> Iterator[tuple[Route, Hint]]:
        recording = self._recording
        for old, entry in self._stored.entries.items():
            route = recording.now(old[-1:]) if "looks" in entry else None
            if route is None or recording.program[route[0]].kind == FUNCTION:
                continue
            file = recording.files[route[0][0]]
            statement = graph_of(file).nodes[route[0][1]]
            for node, name in targets_of(statement).items():
                look = entry["looks"].get(name, [None])
                if look[0] == "tensor" and look[2] is not None and isinstance(node, ast.Name):
                    if not isinstance(statement, ast.AugAssign):
                        axes = tuple(
                            it if isinstance(it, int) else str(self._size(it)) for it in look[2]
                        )
                        text = spell_tensor(look[1], axes, look[3], look[4] is True)
                        hint = Hint(file.span(node), name, axes, look[1], look[3], text)
                        news = News(None if look[1] == "float32" else look[1])
                        yield old, with_brief(hint, file, node, axes, news)


def _span(hint: Hint) -> Any:
    return hint.span


def _admits(hint: Hint, seen: Hint) -> bool:
    if hint.shape is None or seen.shape is None or len(hint.shape) != len(seen.shape):
        return False
    pairs = zip(hint.shape, seen.shape, strict=True)
    is_alike = all(isinstance(a, str) or isinstance(b, str) or a == b for a, b in pairs)
    return is_alike and hint.dtype is not None


def _is_open(size: Dim, position: int) -> bool:
    """A batch is known already, and so is that the rows of a selection depend on the data."""
    if isinstance(size, int) or any(it.role == "batch" or it.full for it in size.symbols):
        return False
    return position > 0 or any(it.loss or it.loose for it in size.symbols)


def _agrees(shape: Shape | None, look: Look) -> bool:
    if shape is None or look[2] is None:
        return True
    pairs = zip(shape, look[2], strict=False)
    is_alike = all(a == b for a, b in pairs if isinstance(a, int) and isinstance(b, int))
    return is_alike and len(shape) == len(look[2])


def _lacks(value: Value) -> bool:
    if isinstance(value, Tensor | Array):
        shape = value.shape
        return shape is None or not value.dtype or any(map(_is_open, shape, range(len(shape))))
    if isinstance(value := as_data(value), Unknown):
        return value.kind is None
    if isinstance(value, Dict):
        return any(map(_lacks, (*value.entries.known.values(), value.entries.others)))
    return any(map(_lacks, value)) if type(value) is tuple else isinstance(value, Poly)
