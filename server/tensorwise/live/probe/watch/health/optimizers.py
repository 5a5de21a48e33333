"""Optimizers that never step, or whose steps can change nothing."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from ...isolation import loaded_torch
from ...nan_places import Place
from .layers import births
from .lookout import Check, Lookout, Sighting
from .reading import fingerprint, gradient_of, is_readable, is_zero, parameters_of
from .taps import Names, Tap


class _Record:
    def __init__(self, optimizer: Any, place: Place | None) -> None:
        self.optimizer, self.place = weakref.ref(optimizer), place
        self.key, self.birth = id(self.optimizer), next(births)
        self.step_place: Place | None = None
        self.backward_place: Place | None = None
        self.steps = self.reached = 0  # that were looked at: its own, and backward passes
        self.passes = 0  # of the program, at its last step
        self.cause: str | None = None  # why it is idle
        self.is_working = not str(type(optimizer).__module__).startswith("torch.optim")
        self.has_stepped = self.is_scheduled = False
        self.prints: set[int | None] = set()


class Optimizers(Check):
    def __init__(self, run: Lookout) -> None:
        super().__init__(run)
        self._records: list[_Record] = run.optimizers
        self._has_any_worked = False
        made = Tap(run.always, run.guarded(self._made))
        run.install(loaded_torch().optim.Optimizer.__init__, made)

    def _made(self, names: Names) -> None:
        self._records[:] = [it for it in self._records if it.optimizer() or it.steps][-255:]
        self.run.begin_anew()
        self._records.append(_Record(names["self"], self.run.here()))
        self.run.stepped.discard(self._records[-1].key)

    def after_backward(self) -> None:
        for record in self._records:
            if not record.is_working and (optimizer := record.optimizer()) is not None:
                reached = [it for _, it in parameters_of(optimizer) if gradient_of(it) is not None]
                if reached:
                    record.reached += 1
                    record.backward_place = self.run.here()
                    record.prints.add(fingerprint(reached[-1]))
                # By hand, or in a step whose hooks clear the gradients before we see them.
                record.is_working = len(record.prints) > 1
                self._has_any_worked |= record.is_working

    def after_step(self, optimizer: Any) -> None:
        record = next((it for it in self._records if it.optimizer() is optimizer), None)
        if record is None or record.is_working:
            self._has_any_worked = True
        elif self.run.passes > record.passes:  # Without one, a step only winds a scheduler on.
            record.passes = self.run.passes
            record.has_stepped, record.step_place = True, self.run.here()
            record.steps += 1
            record.is_scheduled = any(it.get("initial_lr") for it, _ in parameters_of(optimizer))
            cause = _why_idle(optimizer)
            record.cause = record.cause if cause == "no gradient" and record.cause else cause
            record.is_working = cause is None
            self._has_any_worked |= record.is_working

    def sightings(self) -> Iterator[Sighting]:
        is_alone = not self._has_any_worked
        for it in self._records:
            found: Sighting = {
                "place": it.place,
                "is_alone": is_alone,
                "backward": it.backward_place,
            }
            if it.is_working or (self.run.curves.has_scaler and not it.has_stepped):
                continue
            if it.steps > 1:
                cause = "erased" if it.cause == "no gradient" and it.reached > 1 else it.cause
                found.update(kind="idle-optimizer", cause=cause, step=it.step_place)
                yield {**found, "is_scheduled": it.is_scheduled}
            elif not it.has_stepped and it.key not in self.run.stepped and it.reached > 1:
                if None not in it.prints:
                    yield {**found, "kind": "no-step"}


def _why_idle(optimizer: Any) -> str | None:
    cause = "no gradient"
    for group, parameter in parameters_of(optimizer):
        if (gradient := gradient_of(parameter)) is None:
            continue
        if is_zero(group.get("lr")):
            cause = "no rate"
        elif is_readable(gradient) and not gradient.any():
            cause = "zero gradient" if cause == "no gradient" else cause
        else:
            return None
    return cause
