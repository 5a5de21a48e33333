"""Runs a file on each kind of machine that it tells apart: with CUDA, with no GPU, and a Mac."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache

from tensorwise.base.assumptions import Assumption, Basis
from tensorwise.base.plugins import import_all
from tensorwise.base.results import Problem
from tensorwise.check.recalling import recalled
from tensorwise.engine.flow import entries
from tensorwise.engine.registry import AWAITED, load_package
from tensorwise.engine.run import Run
from tensorwise.libraries import ON_DEMAND
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.devices import DeviceMismatch
from tensorwise.model.facts.gaps import UnseenBackward
from tensorwise.model.frames import OverBudget
from tensorwise.model.machine import MAX_STEPS
from tensorwise.syntax.gpu_switches import mentions_mps
from tensorwise.syntax.sway import Sway, sway

RECURSION_LIMIT = 4000  # each of the program's calls takes some twenty of ours
ON_A_GPU = Assumption(Basis.ON_MACHINE, "a GPU")
# The machines on which a line fails, when it runs on the others.
MACHINES = {
    frozenset(["cuda"]): Assumption(Basis.ON_MACHINE, "a CUDA GPU"),
    frozenset(["mps"]): Assumption(Basis.ON_MACHINE, "an Apple GPU"),
    frozenset(["cpu"]): Assumption(Basis.WITHOUT_MACHINE, "a GPU"),
    frozenset(["cuda", "mps"]): ON_A_GPU,
    frozenset(["cpu", "mps"]): Assumption(Basis.WITHOUT_MACHINE, "CUDA"),
    frozenset(["cuda", "cpu"]): Assumption(Basis.WITHOUT_MACHINE, "MPS"),
}


@cache
def load_models() -> None:
    """Those that any program needs. The others wait for a program that names their package."""
    deferred = {f"tensorwise.libraries.{name}": packages for name, packages in ON_DEMAND.items()}
    import_all("tensorwise.ops")
    import_all("tensorwise.libraries", without=deferred)
    for name, packages in deferred.items():
        for package in packages.split():
            AWAITED.setdefault(package, []).append(name)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))


def load_every_model() -> None:
    """For values that no import of the program's led to, as are those of a paused process."""
    load_models()
    for package in list(AWAITED):
        load_package(package)


class Worlds:
    """Runs the leading world at once. Those that rarely add a finding wait for `finish`.

    `start` makes a run, given whether it has a GPU. If only faults are wanted of the others, they
    are left out where they would repeat the first.
    """

    def __init__(
        self, start: Callable[[bool], Run], problems: list[Problem], faults_suffice: bool = False
    ) -> None:
        load_models()
        self._start, self._problems = start, problems
        first = start(True)
        first.recall = recalled(first.entry.path, first.workspace)
        _complete(first, entries.run_module, problems)
        asked_at_top = first.asked_for_gpu
        _complete(first, entries.run_unreached, problems)
        # Unreached code is run again only to learn whether its faults depend on the GPU.
        self._doubted = first.asked_for_gpu and any(it.where.seeded for it in first.facts.of(Fault))
        self.runs = [first]
        has_mac = first.asked_for_mps or (first.asked_for_gpu and _knows_of_mps(first))
        if faults_suffice and asked_at_top and _stands_for_all(first, has_mac):
            return
        if asked_at_top or self._doubted:
            self._add(gpu=False)
        if has_mac:
            self._add_mac()

    def finish(self) -> list[Run]:
        first, *others = self.runs
        if others and not (second := others[0]).gpu:
            self._hasten(second)
            _complete(second, entries.run_module, self._problems)
            if self._doubted:
                _complete(second, entries.run_unreached, self._problems)
            if len(others) == 1 and (second.asked_for_mps or _knows_of_mps(first)):
                self._add_mac()
        if self.runs[-1].on_mac:
            self._finish_mac()
        return self.runs

    def _finish_mac(self) -> None:
        """A device mismatch has to be confirmed on a Mac too, and traced to its cause."""
        mac = self.runs[-1]
        if not any(self.runs[0].facts.of(DeviceMismatch)):
            self._hasten(mac)
        self._run_whole(mac)
        if mac.hasty and any(mac.facts.of(DeviceMismatch)):
            self.runs.pop()
            self._add_mac()
            self._run_whole(self.runs[-1])

    def _hasten(self, run: Run) -> None:
        """With no fault to confirm, it only has to find those that are its machine's own."""
        run.hasty = all(isinstance(it, DeviceMismatch) for it in self.runs[0].facts.of(Fault))
        if run.hasty:
            run.watched = ()

    def _add(self, gpu: bool) -> Run:
        self.runs.append(run := self._start(gpu))
        run.recall = self.runs[0].recall
        return run

    def _add_mac(self) -> None:
        mac = self._add(gpu=True)
        mac.on_mac = True
        if len(self.runs) == 2:
            self.runs.reverse()  # its GPU is the only one asked for, so its fixes are shown
            self._run_whole(mac)
        else:
            mac.bindings = None  # a hint has room for two devices

    def _run_whole(self, run: Run) -> None:
        _complete(run, entries.run_module, self._problems)
        _complete(run, entries.run_unreached, self._problems)


def run_worlds(
    start: Callable[[bool], Run], problems: list[Problem], faults_suffice: bool = False
) -> list[Run]:
    return Worlds(start, problems, faults_suffice).finish()


def _stands_for_all(first: Run, has_mac: bool) -> bool:
    """What works on one GPU works with all of it on the CPU, or on another GPU."""
    if first.minds_machine or first.recall is not None or any(first.facts.of(Fault)):
        return False
    if _moving_matters(first):
        return False
    if has_mac and not any(it.device and it.device.type == "cuda" for it in first.moved):
        return False  # the program may use no GPU but Apple's
    files = list(dict.fromkeys((first.entry, *first.workspace.read.values())))
    return sway(files) <= (Sway.ONE_DEVICE if has_mac else Sway.PLACEMENT)


def _moving_matters(run: Run) -> bool:
    """A move to the CPU gives the tensor itself, with its layout and whatever is done to it."""
    is_viewed = any(name.startswith("view") for name in run.names_read)
    for it in run.moved:
        if (it.strides and is_viewed) or (it.device is None and it.requires_grad and it.excused):
            return True
    moments = {id(vars(tensor)): moment for tensor, moment in run.moved.items()}
    return any(
        field in ("written", "requires_grad") or (field == "shape" and old is not None)
        for moment, (store, field, old) in run.heap.seen.writes()
        if moments.get(id(store), moment + 1) <= moment
    )


def _knows_of_mps(run: Run) -> bool:
    files = (run.entry, *run.workspace.read.values())
    return any("mps" in file.text and file.memo(mentions_mps, file.tree) for file in files)


def machines(failing: Sequence[Run], compared: Sequence[Run]) -> Assumption:
    """The worlds in which a line fails, which are some of those that were compared."""
    kinds = {"mps" if run.on_mac else "cuda" if run.gpu else "cpu" for run in failing}
    if kinds == {"cuda"} and not any(run.on_mac for run in compared):
        return ON_A_GPU
    if kinds == {"cuda"} and all(run.gpu for run in compared):
        kinds.add("cpu")  # the program does not tell these two apart
    return MACHINES[frozenset(kinds)]


def _complete(run: Run, part: Callable[[Run], None], problems: list[Problem]) -> None:
    try:
        part(run)
    except OverBudget:
        message = f"was analysed only in part: it takes more than {MAX_STEPS:,} steps"
        problems.append(Problem(run.entry.path, message, abandoned=True))
        run.record(UnseenBackward())  # it may lie in the part that was not reached
    for site, trace in run.crashes:
        message = "Tensorwise crashed on this statement, and skipped it"
        problems.append(Problem(site.file.path, message, site.node.lineno, trace))


# CPython keeps frames in chunks of 16 KB, and maps and unmaps one whenever a call crosses the end
# of the last. After a frame this large, one chunk has room for the whole run.
_complete.__code__ = _complete.__code__.replace(co_stacksize=1 << 16)
