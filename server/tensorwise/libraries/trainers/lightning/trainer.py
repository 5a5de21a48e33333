"""The `Trainer` as an object: its arguments, and the device and precision that they choose."""

from __future__ import annotations

from tensorwise.base.nearest import nearest
from tensorwise.base.plugins import for_each
from tensorwise.engine.registry import function
from tensorwise.libraries.trainers.lightning.classes import PACKAGES, spelled
from tensorwise.libraries.trainers.lightning.hooks import breach
from tensorwise.libraries.trainers.placement import device_for
from tensorwise.libraries.trainers.releases import LIGHTNING, has_release
from tensorwise.model.facts.lightning import TrainerSetup, Unsupported
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType
from tensorwise.model.values.objects import Kwargs, Modelled
from tensorwise.model.values.unknown import SOME_BOOL, UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

# A test holds these against the real Trainer.
ARGUMENTS = """accelerator strategy devices num_nodes precision logger callbacks fast_dev_run
    max_epochs min_epochs max_steps min_steps max_time limit_train_batches limit_val_batches
    limit_test_batches limit_predict_batches overfit_batches val_check_interval
    check_val_every_n_epoch num_sanity_val_steps log_every_n_steps enable_checkpointing
    enable_progress_bar enable_model_summary accumulate_grad_batches gradient_clip_val
    gradient_clip_algorithm deterministic benchmark inference_mode use_distributed_sampler profiler
    detect_anomaly barebones plugins sync_batchnorm reload_dataloaders_every_n_epochs
    default_root_dir enable_autolog_hparams model_registry""".split()
NEXT_RELEASE = (2, 7)  # which may have more
REMOVED = """gpus tpu_cores ipus num_processes auto_select_gpus resume_from_checkpoint auto_lr_find
    auto_scale_batch_size track_grad_norm replace_sampler_ddp amp_backend amp_level
    move_metrics_to_cpu multiple_trainloader_mode checkpoint_callback progress_bar_refresh_rate
    weights_summary weights_save_path flush_logs_every_n_steps stochastic_weight_avg
    terminate_on_nan log_gpu_memory process_position prepare_data_per_node distributed_backend
    reload_dataloaders_every_epoch truncated_bptt_steps early_stop_callback""".split()

# The dtype of the weights and the batch, and that of autocast.
PRECISIONS: dict[Value, tuple[DType, DType | None]] = {
    **dict.fromkeys((None, 32, "32", "32-true"), (FLOAT32, None)),
    **dict.fromkeys((64, "64", "64-true"), (FLOAT64, None)),
    **dict.fromkeys((16, "16", "16-mixed"), (FLOAT32, FLOAT16)),
    **dict.fromkeys(("bf16", "bf16-mixed"), (FLOAT32, BFLOAT16)),
    "16-true": (FLOAT16, None),
    "bf16-true": (BFLOAT16, None),
}


class Trainer(Modelled):
    is_truthy = True
    lightning_module: Value = UNKNOWN
    datamodule: Value = UNKNOWN
    checkpoint_callback: Value = UNKNOWN

    def __init__(self, run: Machine, package: str, options: Kwargs) -> None:
        self.package, self.options, self.site = package, options, run.site
        is_old_style = "gpus" in options or "tpu_cores" in options
        accelerator = UNKNOWN if is_old_style else self.option("accelerator", "auto")
        self.device = device_for(run, accelerator)

    def option(self, name: str, default: Value = None) -> Value:
        return self.options.get(name, UNKNOWN if UNKNOWN_KEYWORDS in self.options else default)

    @property
    def is_plain(self) -> bool:
        """No strategy or plugin shards the model, or casts it in a way of its own."""
        strategy = self.option("strategy", "auto")
        is_simple = isinstance(strategy, str) and strategy.startswith(("auto", "ddp"))
        return is_simple and self.option("plugins") is None

    @property
    def dtypes(self) -> tuple[DType | None, dict[str | None, DType | None]]:
        """That of the weights, and the state of autocast in a step."""
        precision = self.option("precision")
        known = PRECISIONS.get(precision) if isinstance(precision, (int, str, type(None))) else None
        if known == (FLOAT32, None) and self.option("plugins") is None:
            return FLOAT32, {}
        if known is None or not self.is_plain:
            return None, {None: None}
        weights, low = known
        if low is None or self.device is None:
            return weights, {None: None} if low else {}
        return weights, {self.device.type: BFLOAT16 if self.device == CPU else low}

    def attribute(self, run: Machine, name: str) -> Value:
        if name in ("lightning_module", "datamodule", "checkpoint_callback"):
            return getattr(self, name)
        return SOME_BOOL if name in ("is_global_zero", "sanity_checking") else UNKNOWN

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        run.heap.set(self, "options", {**self.options, name: UNKNOWN})


def _check_arguments(run: Machine, options: Kwargs) -> None:
    for name, value in options.items():
        if name in REMOVED:
            breach(run, Unsupported(name))
        elif name not in (*ARGUMENTS, UNKNOWN_KEYWORDS, "*"):
            if has_release(run, LIGHTNING, NEXT_RELEASE) is False:
                breach(run, Unsupported(name, alike=nearest(name, ARGUMENTS, 0.75) or ""))
        elif isinstance(value, str) and (name, value) in _GONE:
            breach(run, Unsupported(f'{name}="{value}"'))
        elif name == "precision" and isinstance(value, str) and value.startswith(("fp", "float")):
            breach(run, TrainerSetup("precision", value, run.site))


_GONE = {("strategy", "dp"), *(("accelerator", it) for it in ("dp", "ddp", "ddp_spawn"))}


@for_each(PACKAGES)
def _declare(package: str) -> None:
    @function(spelled(package, "Trainer trainer.Trainer trainer.trainer.Trainer"))
    def build(run: Machine, /, **options: Value) -> Value:
        _check_arguments(run, options)
        return Trainer(run, package, options)

    @function(spelled(package, "Trainer.from_argparse_args"))
    def from_flags(run: Machine, /, *args: Value, **options: Value) -> Value:
        breach(run, Unsupported("from_argparse_args"))
        return Trainer(run, package, {**options, UNKNOWN_KEYWORDS: UNKNOWN})
