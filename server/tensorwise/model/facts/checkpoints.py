"""Saving and loading weights."""

from __future__ import annotations

from typing import NamedTuple

from tensorwise.base.assumptions import Aspect
from tensorwise.model.facts.core import Fact, Fault
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site


class Slots(NamedTuple):
    """The keys that a model's state dict has."""

    tensors: dict[str, Tensor]
    open: tuple[str, ...]  # prefixes under which there may be others; "" for anywhere
    ignored: tuple[str, ...] = ()  # of children that were set to None, where torch takes any key

    def may_have(self, key: str) -> bool:
        return (
            key in self.tensors or f"{key}.".startswith(self.open) or key.startswith(self.ignored)
        )


class KeysMisfit(Fault):
    """`load_state_dict` raises."""

    model: Instance
    slots: Slots
    given: Dict
    missing: list[str]
    unexpected: list[str]
    resized: list[str]
    strict: bool
    concerns = Aspect.AXES | Aspect.SIZES | Aspect.LENGTH | Aspect.REST


class NothingLoaded(Fact):
    """With `strict=False`, no key is one of the model's."""

    slots: Slots
    given: Dict


class Restored(Fact):
    """A model is given a state dict that shares this weight with it."""

    weight: Tensor
    taken: list[Tensor]  # what each `state_dict()` that it may be from made of it


class DataReplaced(Fact):
    """A parameter gets other memory than the state dicts that were taken so far."""

    weight: Tensor


class SharedSaved(Fact):
    """What is written to a file shares its tensors with a model."""

    taken: list[Tensor]  # one from each `state_dict()` that it may be from


class NotWeights(Fault):
    """`load_state_dict` is given something that is no dict."""

    given: Value
    kind: str  # "path", "model" or "method"


class TakenForModel(Fault):
    """A state dict, a checkpoint or the result of `load_state_dict` is used as a module."""

    origin: Site
    is_result: bool
    member: str  # empty for a call


class NoSuchEntry(Fault):
    checkpoint: Dict
    key: str


class ObjectRefused(Fact):
    """`torch.load` meets a class that it refuses with `weights_only`."""

    refused: str
    is_asked_for: bool  # the call says `weights_only=True`


class SavedOnGpu(Fault):
    """`torch.load` has to put tensors back on a CUDA device, and there is none."""


class StateMisfit(Fault):
    """An optimizer or a scheduler cannot go on from what it is given."""

    problem: str


class WrongFormat(Fault):
    """A file is read by the loader of another format."""

    found: str


class Unsavable(Fault):
    """Safetensors or pickle refuses an entry."""

    problem: str
