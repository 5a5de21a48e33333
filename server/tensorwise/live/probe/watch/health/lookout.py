"""Decides when to look closely, and tells the checks what happens.

A round is a step of the optimizer that leads, or a backward pass while none has stepped. The first
rounds are all looked at, and later ones ever more seldom, within a budget of time. In between,
losses just join the session's list of untold steps, and both are counted later, in one go.
"""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from weakref import ref

from ...isolation import Tensor, loaded_torch
from ...nan_places import Place
from ...nan_values import quietly
from ...openmp import serial
from ..aftermath import Texts
from ..session import current
from ..tracing import untraced
from ..watchers import Watcher
from .curves import Curves
from .layers import Layers
from .origins import Origins
from .reading import here, is_readable
from .taps import Gate, HotTap, Names, Tap, install

Sighting = dict[str, Any]  # its `kind`, its `place`, and what the wording needs

FIRST_ROUNDS, _MANY_ROUNDS = 8, 256
_FREE_SECONDS, _SHARE = 0.1, 0.001
_CALLS_A_ROUND, _LOSSES_A_ROUND = 3000, 32
_IDLE_STEPS = 16  # after which another optimizer leads
_ROUNDS_BETWEEN_WAITS = 16  # for a GPU
_MOST_LISTED = 4096


class Check:
    """It hears of the rounds that are looked at, inside `quietly()`."""

    def __init__(self, run: Lookout) -> None:
        self.run = run

    def before_backward(self, root: Tensor) -> None:
        pass

    def after_backward(self) -> None:
        pass

    def after_step(self, optimizer: Any) -> None:
        pass

    def after_round(self) -> None:
        pass

    def bad_loss(self, step: int, root: Tensor | None) -> None:
        """The first NaN or Inf, in whichever round. A GPU's is read when its graph is gone."""

    def sightings(self) -> Iterable[Sighting]:
        return ()


class Quota(Gate):
    def __init__(self, calls: int) -> None:
        self._calls = self._left = calls
        self.is_open = True

    def renew(self, is_open: bool) -> None:
        self._left, self.is_open = self._calls, is_open

    def use(self) -> None:
        self._left -= 1
        self.is_open &= self._left > 0


class Lookout(Watcher):
    def __init__(self, checks: list[type[Check]]) -> None:
        self.steps = self.passes = self.rounds = 0
        self.always, self.close = Gate(), Gate()
        self.calls, self.losses = Quota(_CALLS_A_ROUND), Quota(_LOSSES_A_ROUND)
        self.loss_place: Place | None = None  # of the loss function that was last seen
        self.texts, self.origins, self.curves = Texts(), Origins(), Curves(self._bad_loss)
        self.optimizers: list[Any] = []  # the records of optimizers.py
        self.gradients: list[Any] = []  # see layer_gradients.py
        self.stepped: set[int] = set()  # the ids of optimizers' weak references
        self._kinds, self._is_quiet = checks, False
        self._checks: list[Check] = []
        self._undoings: list[Callable[[], None]] = []
        self._failures: list[str] = []
        self._lead: object = None  # a weak reference
        self._led, self._due = -_IDLE_STEPS, 0
        self._began, self._spent = time.process_time(), 0.0

    def start(self) -> None:
        torch = loaded_torch()
        self._graph_task = torch._C._current_graph_task_id
        self.layers = Layers(self)
        self._listed = current().untold
        entering = HotTap(self.always, self._on_backward(torch.Tensor), "tensors")
        self.install(torch.autograd.backward, entering, self.looking(self._after_backward))
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        self.install(scaler.scale, Tap(self.always, self.guarded(self.curves.on_scale)))
        self.install(scaler.update, Tap(self.always, self.guarded(self.curves.on_update)))
        self._checks = [kind(self) for kind in self._kinds]

    def install(self, function: Any, before: Tap | None, after: Tap | None = None) -> None:
        self._undoings.append(install(function, before, after))

    def guarded(self, listener: Callable[..., None]) -> Callable[..., None]:
        """One that has failed is not called again."""
        failed = False

        def call(*arguments: Any) -> None:
            nonlocal failed
            try:
                if self._listed:
                    self._catch_up()
                if not failed:
                    listener(*arguments)
            except Exception:
                failed = True
                self._failures.append(traceback.format_exc())

        return call

    def looking(self, listener: Callable[[Names], None], gate: Gate | None = None) -> Tap:
        """A tap whose listener may read tensors."""
        return Tap(gate or self.close, self.guarded(lambda names: self.look(listener, names)))

    def look(self, action: Callable[..., None], *arguments: Any) -> None:
        began = time.thread_time()
        with untraced(), serial(), quietly():
            action(*arguments)
        self._spent += time.thread_time() - began

    @property
    def can_afford(self) -> bool:
        return self._spent < self._allowance

    @property
    def _allowance(self) -> float:
        return _FREE_SECONDS + _SHARE * (time.process_time() - self._began)

    @property
    def step(self) -> int:
        """The one that is under way."""
        return self.steps + 1

    def here(self) -> Place | None:
        if place := here():
            self.texts.remember(place.code.co_filename)
        return place

    def _tell(self, event: str, *arguments: Any) -> None:
        for check in tuple(self._checks):
            try:
                getattr(check, event)(*arguments)
            except Exception:
                self._failures.append(traceback.format_exc())
                self._checks.remove(check)

    def _on_backward(self, tensor: Any) -> Callable[[Any], None]:
        """Between close looks, a finite loss on the CPU costs no further call, and few lookups."""
        in_full = Tap(self.always, self.guarded(self._before_backward)).call
        listed, add = self._listed, self._listed.append

        def hear(root: Any) -> None:
            if self._is_quiet and type(root) is tensor and root.is_cpu:
                try:
                    loss = root.item()
                except RuntimeError:
                    loss = None
                if type(loss) is float and loss - loss == 0.0 and len(listed) < _MOST_LISTED:
                    add(loss)
                    return
            in_full({"tensors": root})

        return hear

    def _catch_up(self) -> None:
        with suppress(IndexError):  # Another thread has taken the last.
            while self._listed:
                if type(event := self._listed.popleft()) is float:
                    self.passes += 1
                    self.curves.add_loss(self.step, event, None)
                elif self._count_step(event):
                    self.rounds += 1
                    self.curves.end_round(self.steps)

    def _before_backward(self, names: Names) -> None:
        if self._graph_task() != -1:  # A checkpoint's, inside the program's.
            return
        if self.passes and not self.steps:
            self._end_round(self.passes)
        self.passes += 1
        root = _root(names)
        if self.close.is_open:
            self.look(self._examine, root)
        self.curves.on_backward(root, self.steps + 1)

    def _examine(self, root: Tensor) -> None:
        self.origins.settle(root)
        if is_readable(root):
            self._tell("before_backward", root)

    def _bad_loss(self, step: int, root: Tensor | None) -> None:
        self.look(self._tell, "bad_loss", step, root)
        self._look_closely(True)

    def _after_backward(self, names: Names) -> None:
        if self._graph_task() == -1:
            self._tell("after_backward")
            self.origins.follow(_root(names))

    def _count_step(self, stepper: object) -> bool:
        """Whether that optimizer leads."""
        self.steps += 1
        self.stepped.add(id(stepper))
        if stepper is self._lead or self.steps - self._led > _IDLE_STEPS:
            self._lead, self._led = stepper, self.steps
        else:
            self.curves.forget_losses()
        return stepper is self._lead

    def after_step(self, optimizer: Any) -> None:
        self._catch_up()
        if not self.steps:  # Until now, each backward pass was a round.
            self.rounds = 0
            self.curves.count_steps()
            self._look_closely(True)
        leads = self._count_step(ref(optimizer))
        if self.close.is_open:
            self.look(self._tell, "after_step", optimizer)
        if leads:
            is_due = self.close.is_open or self.rounds >= self._due
            if is_due and (self.can_afford or self.steps == 1):
                self.look(self.curves.add_gradient_norm, optimizer, self.steps)
            self._end_round(self.steps)
        self.due = self.steps + self._due - self.rounds if self._is_quiet else 0

    def _end_round(self, number: int) -> None:
        self.rounds += 1
        self.curves.end_round(number)
        if self.close.is_open or self.rounds > self._due:
            self.look(self._review, number)
            gap = self.rounds // (32 if self.rounds < _MANY_ROUNDS else 16)
            gap = gap if self.can_afford else self.rounds // 8
            gap = max(gap, _ROUNDS_BETWEEN_WAITS * self.curves.is_on_gpu)
            self._due = self.rounds + gap
            self._look_closely(self.rounds < FIRST_ROUNDS or self.origins.is_waiting)
        if (
            self.rounds == self._due and self._spent < 0.7 * self._allowance
        ):  # The rest is for plots.
            self._look_closely(True)

    def begin_anew(self) -> None:
        """A new optimizer starts another phase of training, whose first rounds count too."""
        self._led = -_IDLE_STEPS
        if self.steps and self.can_afford:
            self.rounds = self._due = 0
            self._look_closely(True)

    def _review(self, number: int) -> None:
        self.curves.read_pending()
        self.curves.add_memory(number)
        self._tell("after_round")

    def _look_closely(self, is_close: bool) -> None:
        self.close.is_open, current().due = is_close, 0
        is_plain = self.steps > 0 and not (self.curves.has_scaler or self.curves.is_on_gpu)
        self._is_quiet = is_plain and not is_close
        self.calls.renew(is_close)
        self.losses.renew(is_close)

    def stop(self) -> None:
        self.origins.stop()
        while self._undoings:
            self._undoings.pop()()

    def result(self) -> object:
        self._catch_up()
        if self.passes and not self.steps:
            self.curves.end_round(self.passes)
        found: list[Sighting] = []
        with quietly():
            self.curves.read_pending()
            for check in self._checks:
                self.guarded(lambda it: found.extend(it.sightings()))(check)
        files: set[str] = set()
        sightings = self._plain(found, files)
        return {
            "passes": self.passes,
            "series": self.curves.series(),
            "gradients": self.gradients,
            "sightings": sightings,
            "texts": {file: self.texts[file] for file in files if file in self.texts},
            "failures": self._failures,
        }

    def _plain(self, value: Any, files: set[str]) -> Any:
        if isinstance(value, Place):
            self.texts.remember(value.code.co_filename)
            files.add(value.code.co_filename)
            return value.spelled()
        if isinstance(value, dict):
            files.update(value.get("files", ()))
            return {key: self._plain(it, files) for key, it in value.items()}
        return [self._plain(it, files) for it in value] if isinstance(value, list) else value


def _root(names: Names) -> Any:
    roots = names["tensors"]
    return roots[0] if type(roots) in (tuple, list) and roots else roots
