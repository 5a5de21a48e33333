"""The first call is run, and gives the facts and hints. Later ones get a copy of what it did."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.engine.flow import effort
from tensorwise.engine.language import scopes
from tensorwise.engine.replay.copier import Copier, Original
from tensorwise.engine.replay.fingerprint import Fingerprint, NotReplayable
from tensorwise.engine.tensors import autograd
from tensorwise.model.facts.autograd import GraphWritten, Kept, Stored
from tensorwise.model.facts.calls import Applied, Assigned, Attempted, Called
from tensorwise.model.facts.core import ArmPassedOver, AssumingCall, Fact, outwards
from tensorwise.model.facts.data import LoaderPass
from tensorwise.model.facts.gaps import Gap, Hole, UnseenBackward
from tensorwise.model.facts.models import LayerAdded
from tensorwise.model.facts.training import ModelCalled, ModeSet
from tensorwise.model.machine import Machine
from tensorwise.model.provenance import unmixed
from tensorwise.model.values.dims import Traced
from tensorwise.model.values.graph import Node, Write
from tensorwise.model.values.heap import Change, Namespace, tick
from tensorwise.model.values.objects import Args, Function, Instance, Kwargs, Scope
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, Value
from tensorwise.syntax.names import free_names

MIN_STEPS = 8  # a cheaper call is not worth recording
SURE_STEPS = 200  # a dearer one is, before it is known that its place is reached again
TOKENS_PER_STEP = 150  # of a fingerprint, which take about half as long as a step
OBJECTS_PER_STEP = 5  # that are copied
MAX_RECORDINGS = 16  # for one place
MAX_DURATION = 100_000  # on the heap's clock; copies of copies double with each level
_COUNTERS = "ops path_uses unknown_calls misfit_calls doubts model_calls layer_picks loader_passes"
_counts = attrgetter(*_COUNTERS.split())
_SWITCHES = """grad_enabled inference default_device default_dtype current_gpu muted
    backward_passes import_steps random_moves"""
_switches = attrgetter(*_SWITCHES.split())
# A call with a fact of any other kind, such as a fault or a step of training, is always run.
_REPEATED = (ModeSet, ModelCalled, LoaderPass, Gap, Hole)
_ECHOED = (Applied, Called, Assigned, Stored)
_TOLD_ONCE = (Attempted, LayerAdded, ArmPassedOver, GraphWritten, UnseenBackward)


class _Start:
    """The state of the run as a call begins."""

    def __init__(self, run: Machine) -> None:
        self.mark, self.forks = run.heap.mark(), len(run.heap.forks)
        self.steps = run.steps + run.library_steps
        self.counts, self.switches = _counts(run), _switches(run)
        self.autocast, self.constants = run.autocast.copy(), len(run.constants)
        self.facts, self.called = len(run.facts.records), len(run.called)
        self.read, self.looked_up = len(run.members.read), len(run.looked_up)
        self.site = run.site

    def is_all_in_journal(self, run: Machine) -> bool:
        """Whether the heap's journal shows all that the call has changed."""
        then = self.switches, self.autocast, self.forks, self.constants
        return then == (_switches(run), run.autocast, len(run.heap.forks), len(run.constants))


class Recording:
    def __init__(self, run: Machine, start: _Start, given: Value, result: Value) -> None:
        facts = run.facts.records[start.facts :]
        began = start.mark.time
        is_cut_short = run.steps > run.allowance or effort.is_exhausted(run)
        if is_cut_short or tick() - began > MAX_DURATION or not start.is_all_in_journal(run):
            raise NotReplayable
        if any(_is_needed_each_time(fact, began) for fact in facts):
            raise NotReplayable
        self.functions = list(dict.fromkeys(run.called[start.called :]))
        looked_up = dict.fromkeys(run.looked_up[start.looked_up :])
        self.looked_up = [it for it in looked_up if it[0].born < began]
        self.members_read = run.members.read[start.read :]
        self.changes_members = run.members.last_change > began
        counts = zip(_COUNTERS.split(), _counts(run), start.counts, strict=True)
        self.counts = {name: now - then for name, now, then in counts if now != then}
        self.is_muted, self.is_undecided = run.muted > 0, run.undecided > 0
        self.relied, self.loops = run.relied, _loops(run)
        self.result = result
        self.changes = list(run.heap.changes(start.mark).values())
        limit = TOKENS_PER_STEP * (run.steps + run.library_steps - start.steps)
        with _undone(self.changes):
            before = Fingerprint(run, limit)
            before.add(given)
            self.given = before.tokens.copy()
            self.names = _outer_names(self.functions, before, began) + self.looked_up
            self.tokens = self._complete(run, before).tokens
        if not all(_can_repeat(it, before) for it in self.changes):
            raise NotReplayable
        objects = list(before.objects)
        self.flags = [(it, it.handled, it.escaped) for it in objects if isinstance(it, Node)]
        place = start.site, run.frame.scope, run.call_stack, len(run.loops), run.undecided
        self.original = Original(began, tick(), *place, objects)
        self._rehearse(run)
        made = self.original.states
        # What the facts tell of an object is not told of another, so that needs a call of its own.
        subjects = _subjects(facts)
        if not subjects.isdisjoint(made):
            raise NotReplayable
        self.moved = [it for it in (*objects, *made) if it in run.moved]
        self.subjects = [(it, before.objects[it]) for it in subjects if it in before.objects]
        shared = {it for it in (*objects, *made) if isinstance(it, Tensor) and not it.is_parameter}
        last = {*unmixed(result)} if isinstance(result, Tensor) else set()
        self.facts = [(it, _is_echo(it, last)) for it in _repeated(facts, shared | last)]

    def _rehearse(self, run: Machine) -> None:
        """Shows that all can be copied, and keeps its state, which the program may yet change."""
        copier = Copier(run, self.original, self.original.given)
        self._copy(copier)
        copier.save_versions()
        if any(map(autograd.first_write_since, copier.saved)):
            raise NotReplayable  # a copy would hide the fault from the backward pass

    def _copy(self, copier: Copier) -> tuple[Value, list[Value]]:
        """The result, and the values that were written."""
        copied = copier(self.result), [_written(it, copier) for it in self.changes]
        copier.link_graph()
        return copied

    def _complete(self, run: Machine, fingerprint: Fingerprint) -> Fingerprint:
        """With what the call took from elsewhere than its arguments."""
        for scope, name in self.names:
            fingerprint.add(scope.vars.get(name, MISSING))
            fingerprint.tokens.append(scope.premises.get(name, (None, None))[1])
        fingerprint.tokens += run.heap.patches.vars.values()
        if "path_uses" in self.counts:
            fingerprint.tokens += *run.heap.files.vars.values(), len(run.exposed_files)
        return fingerprint

    def suits(self, run: Machine, now: Fingerprint) -> bool:
        """`now` has the arguments. Less was reported of a call that may not have happened."""
        has_told = self.is_muted <= (run.muted > 0) and self.is_undecided <= (run.undecided > 0)
        if not has_told or self.given != now.tokens:
            return False
        return all(now.objects.get(it) == at for it, at in self.subjects if at < len(now.objects))

    def replay(self, run: Machine, now: Fingerprint) -> Value:
        """`now` has the arguments. NotReplayable unless all else is alike as well."""
        if self._complete(run, now).tokens != self.tokens:
            raise NotReplayable
        if any(it.is_kept and run.members.is_stale(it) for it in self.members_read):
            raise NotReplayable
        if any(now.objects.get(subject) != number for subject, number in self.subjects):
            raise NotReplayable
        copier = Copier(run, self.original, now.objects)
        copier.pass_time()
        result, written = self._copy(copier)
        run.note_moved(*map(copier, self.moved))
        for change, value in zip(self.changes, written, strict=True):
            owner = copier(change.owner)
            if isinstance(owner, Namespace) and _is_member(change):
                run.heap.bind(owner, change.key, value)
            else:
                run.heap.set(owner, change.key, value)
        copier.save_versions()
        copier.join_kin()
        copier.lend_names()
        for node, handled, escaped in self.flags:
            if handled:
                copier(node).mark_handled()
            if escaped:
                copier(node).mark("escaped")
        is_other_loop = self.loops != _loops(run)  # such as one that trains, after a warm-up
        for original, is_echo in self.facts:
            run.facts.records.append(fact := copier.fact(original))
            fact.is_echo = is_echo and not (isinstance(fact, Called) and is_other_loop)
        self._account(run)
        return result

    def _account(self, run: Machine) -> None:
        for name, count in self.counts.items():
            setattr(run, name, getattr(run, name) + count)
        # A copy of copies grows with each level, so the limit on steps must see its size.
        made = len(self.original.states) + (self.original.ended - self.original.began) // 20
        run.steps += 1 + len(self.tokens) // (4 * TOKENS_PER_STEP) + made // OBJECTS_PER_STEP
        if "ops" in self.counts or "layer_picks" in self.counts:
            run.last_work = run.steps
        run.relied |= self.relied
        run.called += self.functions
        run.looked_up += self.looked_up
        run.members.read += self.members_read
        if self.changes_members:
            run.members.note_change()


def _is_needed_each_time(fact: Fact, began: int) -> bool:
    if isinstance(fact, Kept):
        return fact.loop.began < began and not fact.loop.in_module  # it depends on the pass
    return not isinstance(fact, (_REPEATED, _ECHOED, _TOLD_ONCE))


def _repeated(facts: list[Fact], shared: set[Tensor]) -> list[Fact]:
    """Of a model's ops, only those on what it shares with its caller, and one of each mode."""
    found: dict[object, Fact] = {}
    for fact in facts:
        if not isinstance(fact, Applied):
            if isinstance(fact, (_REPEATED, _ECHOED)):
                found[fact] = fact
        elif fact.outlasts_muting:
            made = (layer := fact.where.layer) and layer.site and layer.site.node
            found.setdefault((fact.where.site.node, made, fact.operands.get("p") == 0), fact)
        elif not any(isinstance(call.callee, Instance) for call in fact.where.calls) or any(
            isinstance(it, Tensor) and it in shared for it in (fact.result, *fact.operands.values())
        ):
            found[fact] = fact
    return list(found.values())


def _is_echo(fact: Fact, last_steps: set[Tensor]) -> bool:
    """The ops that give the result are checked again: rules judge them by what becomes of it."""
    if isinstance(fact, Applied) and isinstance(fact.result, Tensor):
        return fact.result not in last_steps
    return isinstance(fact, _ECHOED)


def _subjects(facts: list[Fact]) -> set[Instance]:
    """Those of which a rule may ask whether they were ever called, loaded, reset and so on."""
    told = (vars(fact) for fact in facts if not isinstance(fact, (Applied, LayerAdded, ModeSet)))
    parts = (part for fields in told for part in (*fields.values(), *fields.get("args", ())[:1]))
    return {part for part in parts if isinstance(part, Instance)}


def _is_member(change: Change) -> bool:
    return isinstance(change.owner, Namespace) and change.store is change.owner.vars


def _can_repeat(change: Change, before: Fingerprint) -> bool:
    owner = change.owner
    is_plain = owner in before.objects and owner.blur is None and not owner.aliases
    is_learnt = isinstance(owner, Tensor) and change.key == "shape" and change.old is None
    return is_plain and not is_learnt and not isinstance(owner, (Scope, Node))


def _written(change: Change, copier: Copier) -> Value:
    if isinstance(change.new, Write) and isinstance(change.owner, Tensor):
        return copier.write(change.new, copier(change.owner))
    if isinstance(change.new, Traced):
        return copier.argument(change.new)
    is_premises = change.key == "premises" and not _is_member(change)
    return copier.premises(change.new) if is_premises else copier(change.new)


@contextmanager
def _undone(changes: list[Change]) -> Iterator[None]:
    """The heap as the call found it. The order of members is kept, as it names a module's keys."""
    for change in changes:
        change.store[change.key] = change.old
    try:
        yield
    finally:
        for change in changes:
            change.store[change.key] = change.new


def _outer_names(
    functions: list[Function], given: Fingerprint, began: int
) -> list[tuple[Scope, str]]:
    """The variables around these functions, less those of closures that the call made or got."""
    names = (
        (scope, name)
        for function in functions
        for name in function.file.memo(free_names, function.node)
        for scope in _holders(function.scope, name)
        if scope.parent is None or (scope.born < began and scope not in given.objects)
    )
    return list(dict.fromkeys(names))


def _holders(scope: Scope, name: str) -> list[Scope]:
    """A name that is not bound may yet become a global."""
    starred = (getattr(module, "scope", None) for module in scope.globals.stars)
    nearest = scopes.holding(scope, name) or scope.globals
    return [nearest, *(it for it in starred if it is not None and name in it.vars)]


def _recorded(
    run: Machine, place: object, given: Value, call: Callable[[], Value], is_eager: bool
) -> Value:
    """`is_eager`: its place is likely to be reached again."""
    if run.on_op is not None or run.draws.picked is not None:
        return call()
    relied = run.site.relied if isinstance(run.site, AssumingCall) else {}
    doubts = run.seeded, run.inference is None, *relied.items()
    torch = run.grad_enabled, run.default_device, run.default_dtype, run.current_gpu
    key = place, doubts, torch, *run.autocast.items()
    earlier: tuple[Recording, ...] | None = run.recordings.get(key)
    if earlier:
        with suppress(NotReplayable, RecursionError):
            now = Fingerprint(run, max(len(it.tokens) for it in earlier))
            now.add(given)
            for recording in earlier:
                if recording.suits(run, now):
                    return recording.replay(run, now)
    start, outer, run.relied = _Start(run), run.relied, NO_ASSUMPTIONS
    try:
        result = call()
        steps = run.steps + run.library_steps - start.steps
        if steps >= MIN_STEPS:
            run.recordings[key] = earlier or ()
            # A hasty run goes through most loops once.
            if earlier is not None or (not run.hasty and (is_eager or steps >= SURE_STEPS)):
                with suppress(NotReplayable, RecursionError):
                    recording = Recording(run, start, given, result)
                    run.recordings[key] = (recording, *(earlier or ()))[:MAX_RECORDINGS]
        return result
    finally:
        run.relied |= outer


def _loops(run: Machine) -> object:
    return tuple(loop.site.node for loop in run.loops)


def _route(run: Machine) -> object:
    calls = tuple(call.site.node for call in outwards(run.call_stack))
    return run.site.node, calls, _loops(run)


def call_module(
    run: Machine, module: Instance, args: Args, kwargs: Kwargs, call: Callable[[], Value]
) -> Value:
    """A whole model in a loop is replayed wherever it is called; a block only at the same line."""
    in_loop = bool(run.loops) and not run.loops[0].in_module
    is_repeated_model = in_loop and run.module_depth == 1
    line = None if is_repeated_model else run.site.node
    # A recorded run knows sizes by the path of calls.
    place = module.cls, in_loop, line if run.recall is None else _route(run)
    return _recorded(run, place, (module, args, *kwargs.items()), call, is_repeated_model)


def call_function(
    run: Machine, function: Function, args: Args, kwargs: Kwargs, call: Callable[[], Value]
) -> Value:
    """For a later pass of a loop. Rules would find nothing new, as the way there is the same."""
    return _recorded(run, _route(run), (function, args, *kwargs.items()), call, is_eager=False)
