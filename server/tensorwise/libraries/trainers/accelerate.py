"""Accelerate's `Accelerator` and Lightning's `Fabric`, which leave the loop to the program."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, getter, harmless, method
from tensorwise.libraries.torch.conversion import KEEP, Target
from tensorwise.libraries.torch.data.loader import is_loader
from tensorwise.libraries.torch.modules import move
from tensorwise.libraries.torch.switches import Autocast
from tensorwise.libraries.trainers.placement import PlacedLoader, device_for, map_tensors, moved
from tensorwise.model.facts.accelerate import (
    Accumulated,
    Clipped,
    Collective,
    DelegatedBackward,
    Prepared,
    StateLoaded,
)
from tensorwise.model.facts.gaps import OF_A_FRAMEWORK, Gap
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import is_module
from tensorwise.model.values.devices import SOME_DEVICE, Device
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.joins import join_all
from tensorwise.model.values.objects import Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import SOME_BOOL, UNKNOWN, Value, options_of
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.parsed import Site

FULL_PRECISION = (None, "no", 32, "32", "32-true")


class Accelerator(Modelled):
    is_truthy = True
    site: Site | None = None

    def __init__(
        self, device: Device | None, places: bool | None, precision: Value, steps: Value = 1
    ) -> None:
        self.device = device
        self.places = places  # whether it moves what it prepares
        self.casts = precision not in FULL_PRECISION
        self.scales = precision in ("fp16", "16-mixed")
        self.steps = steps  # over which it accumulates gradients
        self.is_empty: Value = True  # it holds nothing that `load_state` would restore

    def surrender(self, run: Machine) -> None:
        run.heap.set(self, "is_empty", False)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        run.heap.set(self, "steps", UNKNOWN)


@function("accelerate.Accelerator accelerate.accelerator.Accelerator")
def _accelerator(run: Machine, /, device_placement: Value = True, **options: Value) -> Value:
    if UNKNOWN_KEYWORDS in options:
        return Accelerator(None, None, UNKNOWN, UNKNOWN)
    choice = {True: "cpu", False: "auto", None: None}[run.truth(options.get("cpu", False))]
    precision = UNKNOWN if "fp16" in options else options.get("mixed_precision")
    has_plugin = any("plugin" in name and value is not None for name, value in options.items())
    steps = UNKNOWN if has_plugin else options.get("gradient_accumulation_steps", 1)
    result = Accelerator(device_for(run, choice), run.truth(device_placement), precision, steps)
    result.site = run.site
    return result


@function("lightning.Fabric lightning.fabric.Fabric lightning_fabric.Fabric")
def _fabric(run: Machine, /, accelerator: Value = "auto", **options: Value) -> Value:
    if UNKNOWN_KEYWORDS in options:
        return Accelerator(None, None, UNKNOWN, UNKNOWN)
    return Accelerator(device_for(run, accelerator), True, options.get("precision"))


getter(Accelerator, "device")(lambda run, self: self.device or SOME_DEVICE)
getter(Accelerator, "gradient_accumulation_steps")(lambda run, self: self.steps)
getter(Accelerator, "num_processes world_size")(lambda run, self: symbol(minimum=1))
getter(Accelerator, "is_main_process is_local_main_process sync_gradients is_global_zero")(
    lambda run, self: SOME_BOOL
)


@method(
    Accelerator,
    """prepare prepare_model prepare_data_loader prepare_optimizer prepare_scheduler
    setup setup_module setup_optimizers setup_dataloaders""",
)
def _prepare(run: Machine, self: Accelerator, /, *objects: Value, **options: Value) -> Value:
    given = [o for value in objects for o in options_of(value) if isinstance(o, Instance)]
    run.record(Gap(given, OF_A_FRAMEWORK))
    run.record(Prepared(given, self.steps, self.scales, self.site or run.site))
    if not all(map(is_loader, objects)):
        self.surrender(run)
    places = None if options else self.places
    device = self.device if places else None

    def prepared(value: Value) -> Value:
        if is_module(value):
            target = Target(KEEP if places is False else device, None if self.casts else KEEP)
            return move(run, value, target)
        if isinstance(value, Instance) and value.cls.opaque:
            escape.unsettle(run, value)  # its unknown base may be a module
        return PlacedLoader(value, device) if is_loader(value) and places is not False else value

    results = tuple(join_all(map(prepared, options_of(value))) for value in objects)
    return results[0] if len(results) == 1 else results


@method(Accelerator, "backward")
def _backward(
    run: Machine, self: Accelerator, loss: Value, /, *args: Value, **options: Value
) -> None:
    options.pop("model", None)
    run.record(DelegatedBackward(loss, self.steps))
    run.call_method(loss, "backward", *args, **options)


method(Accelerator, "to_device")(lambda run, self, obj: moved(run, obj, self.device))
method(Accelerator, "unwrap_model")(lambda run, self, model, *args, **options: model)
method(
    Accelerator,
    "no_sync no_backward_sync main_process_first local_main_process_first rank_zero_first",
)(lambda run, self, *args, **options: Modelled())
method(Accelerator, "autocast")(
    lambda run, self, *args, **options: Autocast(None, None, None) if self.casts else Modelled()
)


class Accumulation(Modelled):
    def __init__(self, steps: Value) -> None:
        self.steps = steps

    def within(self, run: Machine, body: Callable[[Value], None]) -> None:
        site, began = run.site, len(run.facts.records)
        body(None)
        run.site = site
        run.record(Accumulated(self.steps, run.facts.records[began:]))


method(Accelerator, "accumulate")(lambda run, self, *models: Accumulation(self.steps))


@method(Accelerator, "clip_grad_norm_ clip_grad_value_")
def _clip(run: Machine, self: Accelerator, /, *args: Value, **options: Value) -> Value:
    run.record(Clipped())
    return UNKNOWN


@method(Accelerator, "gather gather_for_metrics")
def _gather(run: Machine, self: Accelerator, tensor: Value, **options: Value) -> Value:
    def gathered(part: Tensor) -> Tensor:
        result = Tensor((some_size(), *part.shape[1:]) if part.shape else None, part.dtype)
        result.op, result.site, result.inputs = "gather", run.site, (part,)
        result.device = part.device
        return result

    run.record(Collective())
    escape.lose_graph(tensor)
    is_listed = isinstance(tensor, tuple) and all(isinstance(it, Tensor) for it in tensor)
    return map_tensors(tensor, gathered) if is_listed or isinstance(tensor, Tensor) else UNKNOWN


@method(Accelerator, "wait_for_everyone barrier reduce all_gather all_reduce pad_across_processes")
def _meet(run: Machine, self: Accelerator, /, *args: Value, **options: Value) -> Value:
    run.record(Collective())
    return escape.unknown_from(args)


@method(Accelerator, "launch")
def _launch(
    run: Machine, self: Accelerator, function: Value = None, *args: Value, **options: Value
) -> Value:
    return None if function is None else run.call(function, self, *args, **options)


@method(Accelerator, "register_for_checkpointing register_load_state_pre_hook")
def _register(run: Machine, self: Accelerator, /, *objects: Value) -> Value:
    self.surrender(run)
    return UNKNOWN


@method(Accelerator, "load_state")
def _load_state(run: Machine, self: Accelerator, /, *args: Value, **options: Value) -> Value:
    run.record(StateLoaded(self.is_empty is True))
    return UNKNOWN


method(
    Accelerator,
    """print log log_dict save save_state save_model get_state_dict clip_gradients
    init_trackers end_training seed_everything""",
)(harmless)
