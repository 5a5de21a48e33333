"""`LightningModule`, `LightningDataModule` and `Callback`, in each of the two packages."""

from __future__ import annotations

from tensorwise.engine.registry import getter, harmless, library_class, method, setter
from tensorwise.libraries.torch.checkpoints.keys import FAITHFUL
from tensorwise.libraries.torch.modules import MODULE
from tensorwise.libraries.trainers.placement import device_of
from tensorwise.libraries.trainers.releases import LIGHTNING, record_since
from tensorwise.model.facts.lightning import ReadOnlyAttribute
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.objects import Class, Instance
from tensorwise.model.values.unknown import Value

# The two are copies of one another, and neither accepts the other's classes.
PACKAGES = {
    "lightning": ("lightning", "lightning.pytorch"),
    "pytorch_lightning": ("pytorch_lightning",),
}
PACKAGE = "<package>"
CURRENT = (2, 0)  # the release whose contract is checked

LIGHTNING_MODULE = Class("LightningModule", (MODULE,))
DATA_MODULE = Class("LightningDataModule")
CALLBACK = Class("Callback")


def spelled(package: str, names: str) -> str:
    return " ".join(f"{prefix}.{name}" for prefix in PACKAGES[package] for name in names.split())


def export(base: Class, names: str) -> None:
    for package in PACKAGES:
        cls = library_class(spelled(package, names), base)
        cls.vars[PACKAGE] = package
        FAITHFUL.update((cls, base))


export(
    LIGHTNING_MODULE,
    """LightningModule core.LightningModule core.module.LightningModule
    core.lightning.LightningModule""",
)
export(
    DATA_MODULE, "LightningDataModule core.LightningDataModule core.datamodule.LightningDataModule"
)
export(CALLBACK, "Callback callbacks.Callback callbacks.callback.Callback callbacks.base.Callback")


def read_only(called: str, run: Machine, self: Instance, value: Value) -> None:
    record_since(run, ReadOnlyAttribute(called), LIGHTNING, CURRENT)
    run.heap.bind(self, called, value)


_COUNTERS = "current_epoch global_step global_rank local_rank"
getter(LIGHTNING_MODULE, "device")(lambda run, self: device_of(self))
getter(LIGHTNING_MODULE, _COUNTERS)(lambda run, self: symbol(minimum=0))
getter(LIGHTNING_MODULE, "logger loggers")(harmless)
setter(LIGHTNING_MODULE, f"device logger loggers {_COUNTERS}")(read_only)


@method(LIGHTNING_MODULE, "freeze unfreeze")
def _freeze(called: str, run: Machine, self: Instance) -> None:
    run.call_method(self, "requires_grad_", called == "unfreeze")
    run.call_method(self, "train", called == "unfreeze")


_HOOKS = " ".join(
    f"on_{phase}_{part}{end}"
    for phase in ("train", "validation", "test", "predict")
    for part in ("", "epoch_", "batch_")
    for end in ("start", "end")
)
_HOOKS += """ setup teardown on_fit_start on_fit_end on_before_backward on_after_backward
    on_before_optimizer_step on_before_zero_grad on_save_checkpoint on_load_checkpoint"""
method(DATA_MODULE, "__init__ setup prepare_data teardown")(harmless)
method(CALLBACK, f"__init__ {_HOOKS}")(harmless)
method(LIGHTNING_MODULE, f"print prepare_data clip_gradients to_onnx {_HOOKS}")(harmless)
