"""Loops: unrolled where each item matters, else run until the state is general."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import nullcontext

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumption
from tensorwise.engine.assuming import carrying, choices
from tensorwise.engine.detectors import settings
from tensorwise.engine.flow import effort, escape, summaries, trials
from tensorwise.engine.flow.control import Jump, Stopped, land
from tensorwise.engine.flow.widening import covers, has_grown, widen
from tensorwise.engine.language import scopes
from tensorwise.model.facts.core import Loop
from tensorwise.model.frames import Landing
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import (
    Counted,
    Dict,
    Entries,
    Items,
    List,
    Many,
    StateKey,
    count_of,
)
from tensorwise.model.values.dims import Dim, assumptions_of, constant, symbol
from tensorwise.model.values.heap import Change, Mark, Namespace
from tensorwise.model.values.joins import element_of, join, join_field
from tensorwise.model.values.objects import Class, Function, Instance
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, Cause, Reason, Unknown, Value
from tensorwise.syntax.names import carried_names, loaded_names, stored_names
from tensorwise.syntax.walking import last_name, walk

ALWAYS_UNROLLED = 8  # items; `for phase in ("train", "val")` means something different each time
CHEAP_STEPS = 120  # any loop that costs no more than this in all is unrolled
CHEAP_STEPS_IN_LIBRARY = 4000  # its loops work out the settings of each block
RENAMING_STEPS = 12  # for each key of a state dict
MAX_KEYS = 512  # of a mapping that is copied entry by entry
MAX_BLOCKS = 100
MAX_UNROLLED_WHILE = 64
MAX_PASSES = 4
COSTLY_STEPS = 1000  # of an iteration that calls a model, and so is run as seldom as may be
MAX_NESTED_PASSES = 4  # once steps are short; a second pass at every depth doubles the work


class _Repetition:
    """One execution of a loop."""

    def __init__(self, run: Machine, step: Callable[[Value], None], items: Items | None) -> None:
        self.run = run
        self.step = step
        self.loop = Loop(run.site, isinstance(items, Many) and items.from_loader)
        self.loop.count = None if items is None else constant(count_of(items))
        self.loop.in_module = run.module_depth > 0
        self.scope = run.frame.scope
        self.mark: Mark = run.heap.mark()
        self.members_read = 0
        self.cost = 0
        self.picks_layers = False
        self.heavy = False
        self.is_costly = False
        self.is_while = items is None
        self.has_tensors = False
        self.to_item: list[Change] = []  # what the last iteration did to its own item

    def once(self, item: Value) -> None:
        run = self.run
        for change in self.to_item:  # the next item is another, to which nothing has been done
            run.heap.write(change, change.old)
        self.to_item = []
        self.mark = run.heap.mark()
        self.loop.iteration_began = self.mark.time
        self.members_read = len(run.members.read)
        steps, picks, passes = run.steps, run.layer_picks, run.loader_passes
        outer, calls, ops = run.loops, run.model_calls, run.ops
        run.loops = (*outer, self.loop)
        run.tick()
        try:
            if run.draws.exist:
                trials.iterate_once(run, self.loop.site, item, self.step)
            else:
                self.step(item)
        finally:
            run.loops = outer
        self.cost = run.steps - steps
        self.has_tensors = run.ops > ops
        self.picks_layers = run.layer_picks > picks
        self.is_costly = self.cost > COSTLY_STEPS and run.model_calls > calls
        self.heavy = self.loop.trains or run.loader_passes > passes

    def worth_unrolling(self, remaining: int) -> bool:
        is_of_blocks = self.run.frame.outside and remaining < MAX_BLOCKS
        cheap = CHEAP_STEPS_IN_LIBRARY if is_of_blocks else CHEAP_STEPS
        return not self.heavy and (self.picks_layers or self.cost * remaining <= cheap)

    def carried(self, item: Value) -> list[Change]:
        """The last iteration's changes that the next one may see."""
        site = self.loop.site
        names = site.file.memo(carried_names, site.node)
        changes = self.run.heap.changes(self.mark).values()
        parts = reachable(item, through_objects=False)
        own = {part for part in parts if isinstance(part, (Tensor, List, Dict))}
        self.to_item = [c for c in changes if c.owner in own]
        return [
            c for c in changes if (c.key in names if c.owner is self.scope else c.owner not in own)
        ]

    def generalise(self, item: Value, remaining: Dim | None, settled: bool) -> None:
        """After one iteration, stands in for the `remaining` ones.

        `settled`: that iteration had the same `item`, so it is enough if it changed nothing.
        """
        self.loop.repeats = True
        if self._follows_a_prompt(item):
            self.once(item)
            remaining = None if remaining is None else remaining - 1
        self._reach_fixed_point(item, remaining, settled)
        for change in self.run.heap.changes(self.mark).values():
            summaries.summarise_contents(change.new, self.loop.began)

    def _follows_a_prompt(self, item: Value) -> bool:
        """Generation goes on with single tokens, which a general length would hide."""
        if self.run.grad_enabled is not False or effort.is_thrifty(self.run):
            return False
        return any(
            isinstance(old, Tensor)
            and isinstance(new, Tensor)
            and old.last_dim != new.last_dim == 1
            for *_, old, new in self.carried(item)
        )

    def _reach_fixed_point(self, item: Value, remaining: Dim | None, settled: bool) -> None:
        heap = self.run.heap
        changes = self.carried(item)
        outdated = self.run.members.has_outdated(self.members_read)
        settled = settled and not outdated
        if settled and not changes:
            return
        if effort.is_thrifty(self.run):
            self._forget(changes)
            if effort.is_exhausted(self.run) and len(self.run.loops) >= MAX_NESTED_PASSES:
                self._forget_names()
            elif not settled:
                self.once(item)
                self._forget(self.carried(item))
            return
        is_idle = (settled or self.is_while) and self._has_nothing_to_show(changes)
        if not outdated and (is_idle or self._needs_no_second_pass(changes, settled)):
            for change in filter(holds_values, changes):
                general = widen(change.old, change.new)
                if isinstance(general, Many) and isinstance(change.old, (tuple, Many)):
                    if count_of(change.old) != general.length:
                        general = Many(general.element)  # only a second pass could count them
                heap.write(change, general)
            return
        lengths = {c.owner: count_of(c.owner.items) for c in changes if isinstance(c.owner, List)}
        for attempt in range(MAX_PASSES):
            for change in filter(holds_values, changes):
                if attempt == 0:
                    heap.write(change, widen(change.old, change.new))
                elif not covers(change.old, change.new):
                    heap.write(change, self._give_up(change, attempt == MAX_PASSES - 1))
            self.once(item)
            changes = self.carried(item)
            if _are_covered(changes):
                if attempt == 0:
                    self.run.settled_loops[self.identity] = self.is_costly
                break
        for change in changes:
            if isinstance(change.new, Tensor) and has_grown(change.old, change.new):
                heap.write(change, widen(change.old, change.new))
            if remaining is not None and isinstance(change.owner, List):
                self._count_items(change, lengths.get(change.owner), remaining)

    @property
    def identity(self) -> tuple[ast.AST, ast.AST | None]:
        call = self.run.call_stack
        return self.loop.site.node, call.site.node if call else None

    @property
    def indexes_by_item(self) -> bool:
        return self.loop.site.file.memo(_indexes_by_target, self.loop.site.node)

    def _has_nothing_to_show(self, changes: list[Change]) -> bool:
        """A second pass is for what the first one changed, and for graphs that it left behind."""
        is_idle = not self.has_tensors and not any(map(_leaves_tensor, changes))
        return is_idle and _are_covered(changes)

    def _needs_no_second_pass(self, changes: list[Change], settled: bool) -> bool:
        """For training and evaluation loops that have been through theirs, earlier or in the first
        world. A list of tensors still needs it, to be counted."""
        lists = (c.owner.items for c in changes if isinstance(c.owner, List))
        if not (self.run.hasty and self.heavy):
            if any(isinstance(element_of(items), Tensor) for items in lists):
                return False
        if self.run.hasty:
            return self.heavy or self.loop.over_loader or self.is_costly
        is_dear = self.loop.over_loader or self.is_costly
        if self.loop.in_module:
            is_dear = _are_covered(changes)
        return settled and is_dear and self.identity in self.run.settled_loops

    def _forget(self, changes: list[Change]) -> None:
        for change in filter(holds_values, changes):
            if change.old is not MISSING and not covers(change.old, change.new):
                self.run.heap.write(change, self._give_up(change, entirely=True))

    def _give_up(self, change: Change, entirely: bool) -> Value:
        if not isinstance(change.owner, Namespace):
            return join_field(change.owner, change.key, change.old, change.new)
        if not entirely:
            return join(change.old, change.new)
        cause = Cause.EFFORT if effort.is_thrifty(self.run) else Cause.PATHS_DISAGREE
        return Unknown(Reason(cause), self.loop.site)

    def _forget_names(self) -> None:
        """In place of a pass, which would show what the other items change."""
        run, site = self.run, self.loop.site
        used = sorted(site.file.memo(loaded_names, site.node))
        escape.forget(run, tuple(scopes.read(run, name) for name in used))
        if isinstance(site.node, ast.stmt):
            for name in site.file.memo(stored_names, site.node):
                scopes.bind(run, name, Unknown(Reason(Cause.EFFORT), site))

    def _count_items(self, change: Change, start: Dim | None, remaining: Dim) -> None:
        """A list that grows by the same amount on every iteration has a known length."""
        old, new = change.old, change.new
        if start is not None and isinstance(old, Many) and isinstance(new, Many):
            growth = new.length - old.length
            if isinstance(growth, int):
                self.run.heap.write(change, Many(new.element, start + growth * remaining))


def holds_values(change: Change) -> bool:
    if isinstance(change.owner, Namespace):
        return change.store is change.owner.vars
    return change.key in ("items", "entries")


def _are_covered(changes: list[Change]) -> bool:
    return all(covers(it.old, it.new) for it in filter(holds_values, changes))


def _leaves_tensor(change: Change) -> bool:
    held = change.owner if isinstance(change.new, Entries) else change.new
    return any(isinstance(it, Tensor) for it in reachable(held, through_objects=False))


def _is_particular(item: Value) -> bool:
    if isinstance(item, tuple):
        return any(map(_is_particular, item))
    return isinstance(item, (Instance, Class, Function))


def _is_keyed(items: tuple[Value, ...]) -> bool:
    """Whether they are the keys or the items of a state dict."""
    return any(isinstance(it[0] if type(it) is tuple and it else it, StateKey) for it in items[:1])


def _is_parameter(item: Value) -> bool:
    if isinstance(item, tuple):
        return any(map(_is_parameter, item))
    return isinstance(item, Tensor) and item.is_parameter


def _alters_items(loop: ast.AST) -> bool:
    """Whether it sets `requires_grad` or `data`, which must reach each parameter, not a summary."""
    stored = ("requires_grad", "data")
    return any(
        node.attr in stored if isinstance(node.ctx, ast.Store) else node.attr == "requires_grad_"
        for node in walk(loop)
        if isinstance(node, ast.Attribute)
    )


def _indexes_by_target(loop: ast.AST) -> bool:
    targets = {it.id for it in walk(getattr(loop, "target", loop)) if isinstance(it, ast.Name)}
    indices = (it.slice for it in walk(loop) if isinstance(it, ast.Subscript))
    return any(getattr(index, "id", None) in targets for index in indices)


def _copies_entries(run: Machine, items: tuple[Value, ...]) -> bool:
    """Whether it goes through a config, or stores something under each of some names."""
    keys = [item[0] if isinstance(item, tuple) and len(item) == 2 else item for item in items]
    if not 2 < len(keys) <= MAX_KEYS or not all(isinstance(key, str) for key in keys):
        return False
    pairs = (item for item in items if isinstance(item, tuple))
    is_config = any(next(settings.settings_under(*pair), None) for pair in pairs)
    return is_config or run.site.file.memo(_stores_by_name, run.site.node)


def _stores_by_name(loop: ast.AST) -> bool:
    names = map(last_name, walk(loop))
    if isinstance(loop, ast.DictComp) or {"setattr", "__setattr__", "add_argument"} & {*names}:
        return True
    target = getattr(loop, "target", None)
    key = getattr(target.elts[0] if isinstance(target, ast.Tuple) else target, "id", "")
    stores = (it for it in walk(loop) if isinstance(it, ast.Subscript))
    return any(
        isinstance(it.ctx, ast.Store) and getattr(it.slice, "id", None) == key for it in stores
    )


def repeat(run: Machine, items: Items, step: Callable[[Value], None]) -> None:
    """Calls `step` for the items of the loop at `run.site`, which is taken to run at least once."""
    if isinstance(items, Many):
        if items.length == 0:
            return
        run.loader_passes += items.from_loader
        repetition = _Repetition(run, step, items)
        item = element_of(items)
        repetition.once(item)
        if items.length != 1:
            repetition.generalise(item, items.length - 1, settled=True)
        return
    repetition = _Repetition(run, step, items)
    counted = isinstance(items, Counted)
    is_costly = run.settled_loops.get(repetition.identity) and not repetition.indexes_by_item
    if counted and len(items) > 2 and is_costly:
        repeat(run, Many(_any_item(items, 0), len(items)), step)
        return
    unrolled = not counted and (len(items) <= ALWAYS_UNROLLED or _is_particular(items[0]))
    if not counted and not unrolled and _is_parameter(items[0]):
        unrolled = run.site.file.memo(_alters_items, run.site.node)
    renames = not run.loops and _is_keyed(items)
    copies = not counted and _copies_entries(run, items)
    for position, item in enumerate(items, 1):
        repetition.once(item)
        if copies and not repetition.heavy:
            unrolled, run.last_work = True, run.steps
        if renames and repetition.cost <= RENAMING_STEPS:
            run.last_work = run.steps
            continue
        remaining = len(items) - position
        wanted = unrolled or repetition.worth_unrolling(remaining)
        if repetition.is_costly and (counted or (remaining > MAX_PASSES and isinstance(item, str))):
            wanted &= repetition.indexes_by_item
        if remaining > 1 and (not wanted or effort.is_thrifty(run)):
            repetition.generalise(_any_item(items, position), remaining, settled=False)
            return


def _any_item(items: tuple[Value, ...], start: int) -> Value:
    rest = items[start:]
    if not isinstance(items, Counted) or not all(
        isinstance(n, int) and n >= 0 for n in (rest[0], rest[-1])
    ):
        return element_of(rest)
    general = symbol(minimum=min(int(n) for n in items if isinstance(n, int)))
    general.symbols[0].maximum = max(n for n in rest if isinstance(n, int))
    return general


def with_jumps(run: Machine, node: ast.For | ast.While, loop: Callable[[Landing], None]) -> None:
    exit_ = Landing(run.heap.mark())

    def whole() -> None:
        loop(exit_)
        run.execute(node.orelse)

    land(run, exit_, whole)


def run_body(run: Machine, body: Callable[[], None], exit_: Landing) -> None:
    frame = run.frame
    outer = frame.jumps
    end = Landing(run.heap.mark())
    frame.jumps = (exit_, end)
    try:
        land(run, end, body)
    finally:
        frame.jumps = outer


def execute_for(run: Machine, node: ast.For) -> None:
    iterable = run.evaluate(node.iter)
    run.at(node)
    items = run.iterate(iterable)
    relied = carrying.of_iteration(run, iterable)

    def loop(exit_: Landing) -> None:
        def step(item: Value) -> None:
            run.assign(node.target, item, relied=relied and carrying.of_items(relied))
            run_body(run, lambda: run.execute(node.body), exit_)

        run.at(node)
        repeat(run, items, step)

    with choices.counting(run, node, lambda: relied) if relied else nullcontext():
        with_jumps(run, node, loop)


def execute_while(run: Machine, node: ast.While) -> None:
    endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
    counts: set[Assumption] = set()

    def loop(exit_: Landing) -> None:
        done = Landing(run.heap.mark())
        decided = not endless

        def step(_: Value) -> None:
            nonlocal decided
            run.relied = NO_ASSUMPTIONS
            tested = run.evaluate(node.test)
            holds = run.truth(tested)
            counts.update(carrying.take(run), assumptions_of(tested))
            if holds is False:
                raise Jump(done)
            decided &= holds is True
            run_body(run, lambda: run.execute(node.body), exit_)

        def passes() -> None:
            run.at(node)
            repetition = _Repetition(run, step, None)
            for count in range(1, MAX_UNROLLED_WHILE):
                repetition.once(MISSING)
                if not decided or not repetition.worth_unrolling(count):
                    break
            repetition.generalise(MISSING, None, settled=False)
            if endless:
                raise Stopped

        land(run, done, passes)

    with nullcontext() if endless else choices.counting(run, node, lambda: frozenset(counts)):
        with_jumps(run, node, loop)
