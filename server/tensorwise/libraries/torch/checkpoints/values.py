"""What loading gives, and which programs then take for the model."""

from __future__ import annotations

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.engine.registry import getter, method
from tensorwise.model.facts.checkpoints import NoSuchEntry, TakenForModel
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Items, List, Many
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.unknown import FAILED, SOME_STR, UNKNOWN, Unknown, Value
from tensorwise.syntax.parsed import Site

MODULE_MEMBERS = """eval train to cuda cpu half float double parameters named_parameters modules
    named_modules children named_children state_dict load_state_dict zero_grad forward predict
    generate requires_grad_ module"""


class Checkpoint(Dict):
    """A state dict, or a dict that was loaded from a file."""

    def __init__(
        self, origin: Site, known: dict[Value, Value], others: Value, rests_on: Assumptions
    ) -> None:
        super().__init__(known, others)
        self.origin = origin
        self.rests_on = rests_on


class SavedModel(Unknown):
    """A whole module in a file."""

    rests_on = NO_ASSUMPTIONS


class LoadResult(Modelled):
    """The missing and the unexpected keys."""

    rests_on = NO_ASSUMPTIONS

    def __init__(self, origin: Site) -> None:
        self.origin = origin

    def iterate(self, run: Machine) -> Items:
        return List(Many(SOME_STR)), List(Many(SOME_STR))

    def call(self, run: Machine, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        return _refuse("", run, self)

    def join(self, other: Modelled) -> Value:
        return self


@getter(Checkpoint, MODULE_MEMBERS)
@getter(LoadResult, MODULE_MEMBERS)
def _refuse(called: str, run: Machine, value: Checkpoint | LoadResult) -> Value:
    fault = TakenForModel(value.origin, isinstance(value, LoadResult), called)
    run.blame(fault, called, assumptions=value.rests_on)
    return UNKNOWN if run.undecided else FAILED


method(Checkpoint, "__call__")(lambda run, self, *args, **kwargs: _refuse("", run, self))


@method(Checkpoint, "__missing__")
def _lacks(run: Machine, self: Checkpoint, key: Value) -> Value:
    if isinstance(key, str):
        run.blame(NoSuchEntry(self, key), "getitem", assumptions=self.rests_on)
    return UNKNOWN
