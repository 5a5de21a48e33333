"""Moving whole batches, and loaders that do so."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.language.mappings import DictLike
from tensorwise.libraries.torch.conversion import Target, convert
from tensorwise.libraries.torch.tensors import shown_device
from tensorwise.model.facts.accelerate import PreparedPass
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import sole_device
from tensorwise.model.values.containers import Dict, Items, Many, map_members
from tensorwise.model.values.devices import CPU, MPS, SOME_GPU, Device
from tensorwise.model.values.joins import element_of, join_all
from tensorwise.model.values.objects import Instance, Modelled
from tensorwise.model.values.tensor import Presumed, Tensor
from tensorwise.model.values.tokens import keyed, lineage_of
from tensorwise.model.values.unknown import UNKNOWN, OneOf, Value

MAX_DEPTH = 6


def device_for(run: Machine, accelerator: Value) -> Device | None:
    run.minds_machine = True
    if accelerator == "mps" or (run.on_mac and accelerator in ("auto", "gpu")):
        return MPS
    if accelerator == "auto":
        return SOME_GPU if run.has_gpu else CPU
    return SOME_GPU if accelerator in ("gpu", "cuda") else CPU if accelerator == "cpu" else None


def device_of(module: Instance) -> Value:
    """Its `device`, which follows its moves."""
    return shown_device(sole_device(module))


def moved(run: Machine, batch: Value, device: Device | None) -> Value:
    return map_tensors(batch, lambda tensor: convert(run, tensor, Target(device)))


def map_tensors(batch: Value, change: Callable[[Tensor], Value], depth: int = 0) -> Value:
    def part(value: Value) -> Value:
        return map_tensors(value, change, depth + 1)

    if depth > MAX_DEPTH or isinstance(batch, Instance):
        return UNKNOWN  # an object is moved if it has a `to` of its own
    if isinstance(batch, Tensor):
        return change(batch)
    if isinstance(batch, Presumed):
        tensor = part(batch.tensor)
        return Presumed(tensor) if isinstance(tensor, Tensor) else UNKNOWN
    if isinstance(batch, OneOf):
        return join_all(map(part, batch.options))
    if isinstance(batch, DictLike):
        data = part(batch.data)
        return batch.holding(data) if isinstance(data, Dict) else data
    if isinstance(batch, Dict):
        known = {key: part(value) for key, value in batch.entries.known.items()}
        return keyed(known, part(batch.entries.others), lineage_of(batch))
    return map_members(part, batch)


class PlacedLoader(Modelled):
    """It gives each process a share of the batches, already on the device."""

    def __init__(self, loader: Value, device: Device | None) -> None:
        self.loader = loader
        self.device = device

    def attribute(self, run: Machine, name: str) -> Value:
        return run.attribute(self.loader, name) if name == "dataset" else UNKNOWN

    def iterate(self, run: Machine) -> Items:
        run.record(PreparedPass(self.loader))
        batch = moved(run, element_of(run.iterate(self.loader)), self.device)
        return Many(batch, from_loader=True)

    def held(self) -> tuple[Value, ...]:
        return (self.loader,)
