"""The epochs and steps of one call of `fit`, `validate`, `test` or `predict`."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tensorwise.engine.flow import escape
from tensorwise.engine.flow.loops import repeat
from tensorwise.engine.tensors import autograd
from tensorwise.libraries.torch.conversion import Target, convert
from tensorwise.libraries.torch.data.loader import is_loader
from tensorwise.libraries.trainers.lightning import hooks, optimisation
from tensorwise.libraries.trainers.lightning.trainer import Trainer
from tensorwise.libraries.trainers.placement import map_tensors, moved
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.lightning import HookSignature, NoLoss, StepResult, WrongOptimisation
from tensorwise.model.facts.training import Backpropagated, GradientsClipped, Stepped, Untracked
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import walk
from tensorwise.model.values.containers import Dict, List, Many, items_of
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.dtypes import FLOAT32
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, SOME_BOOL, UNKNOWN, Value, without_none
from tensorwise.syntax.names import own_nodes
from tensorwise.syntax.parsed import Site


class Phase(NamedTuple):
    name: str  # as in `on_<name>_start`
    step: str
    loader: str


TRAIN = Phase("train", "training_step", "train_dataloader")
VALIDATE = Phase("validation", "validation_step", "val_dataloader")
TEST = Phase("test", "test_step", "test_dataloader")
PREDICT = Phase("predict", "predict_step", "predict_dataloader")
_SANITY_HOOKS = """on_sanity_check_start on_sanity_check_end on_validation_start on_validation_end
    on_validation_epoch_start on_validation_epoch_end""".split()


class Loops:
    def __init__(self, run: Machine, trainer: Trainer, model: Instance, data: Value) -> None:
        self.run, self.trainer, self.model = run, trainer, model
        self.callbacks: list[Instance] = []
        self.data = data  # whose hooks give the loaders: a data module, or the model
        self.site = run.site
        self.has_optimizer = self.fits = False
        self.grown: dict[tuple[Instance, str], tuple[List, Phase]] = {}  # lists that steps add to

    def call(self, owner: Value, name: str, /, **given: Value) -> Value:
        self.run.site = self.site
        return hooks.call_hook(self.run, owner, name, **given)

    def announce(self, name: str, /, **given: Value) -> None:
        for callback in self.callbacks:
            self.call(callback, name, trainer=self.trainer, pl_module=self.model, **given)
        self.call(self.model, name, **given)

    def fit(self, training: Value, validation: Value) -> None:
        """`validation` is MISSING if there is none."""
        self.fits = True
        # `fit` called `train()` before Lightning 2.2, and leaves each module's mode alone since.
        for _, module in walk(self.model):
            if module.vars.get("training") is not True:
                self.run.heap.bind(module, "training", SOME_BOOL)
        if validation is not MISSING:
            self._check_sanity(validation)
        self.announce("on_train_start")

        def epoch(_: Value) -> None:
            self.announce("on_train_epoch_start")
            self._steps(TRAIN, training)
            if validation is not MISSING:
                self.evaluate(VALIDATE, validation)
            self.announce("on_train_epoch_end")

        count = self.trainer.option("max_epochs")
        self.run.site = self.site
        repeat(
            self.run, Many(UNKNOWN, count if isinstance(count, int) and count > 0 else None), epoch
        )
        self.announce("on_train_end")

    def _check_sanity(self, validation: Value) -> None:
        """A validation ahead of training, which is worth following for what its hooks set up."""
        count = self.trainer.option("num_sanity_val_steps", 2)
        owners = (self.model, *self.callbacks)
        if count != 0 and any(hooks.has_hook(it, name) for it in owners for name in _SANITY_HOOKS):
            is_sure = isinstance(count, int) and self.trainer.option("fast_dev_run") is None
            with self.run.muting(not is_sure):
                self.announce("on_sanity_check_start")
                self.evaluate(VALIDATE, validation)
                self.announce("on_sanity_check_end")

    def evaluate(self, phase: Phase, loaders: Value) -> Value:
        """What a step returns."""
        run, model = self.run, self.model
        modes = {module: module.vars.get("training", UNKNOWN) for _, module in walk(model)}
        trainer = self.trainer
        # Not during `fit`, nor under every strategy.
        infers = trainer.option("inference_mode", True) is True and not self.fits
        infers &= trainer.option("strategy", "auto") == "auto" and trainer.is_plain
        with run.switched(grad_enabled=False, inference=trainer.site if infers else None):
            if self.call(model, f"on_{phase.name}_model_eval") is MISSING:
                run.call_method(model, "train", False)
            self.announce(f"on_{phase.name}_start")
            self.announce(f"on_{phase.name}_epoch_start")
            several = _several(loaders)
            outputs = [
                self._steps(phase, loader, {"dataloader_idx": number} if len(several) > 1 else {})
                for number, loader in enumerate(several)
            ]
            self.announce(f"on_{phase.name}_epoch_end")
            self.announce(f"on_{phase.name}_end")
        if phase is not PREDICT:
            run.call_method(model, "train", True)
            for module, mode in modes.items():
                run.heap.bind(module, "training", mode)
        return outputs[0] if len(outputs) == 1 and _is_single(several[0]) else MISSING

    def _batch_of(self, loader: Value) -> Value:
        """Training takes a batch from each of several loaders at once."""
        loader = without_none(loader)
        if _is_single(loader):
            return element_of(self.run.iterate(loader))
        if isinstance(loader, Dict) and loader.entries.others is MISSING:
            return Dict({key: self._batch_of(it) for key, it in loader.entries.known.items()})
        several = _several(loader)
        return List(list(map(self._batch_of, several))) if several[0] is not loader else UNKNOWN

    def _steps(self, phase: Phase, loader: Value, which: Kwargs | None = None) -> Value:
        run, outputs = self.run, List()
        run.site = self.site
        batch, entered = self._batch_of(loader), set(run.entered)
        # What we cannot read may be several loaders, for which hooks take one more argument.
        is_vague = phase is not TRAIN and not _is_single(without_none(loader))
        lists = {
            (owner, name): (held, held.items)
            for owner in (self.model, *self.callbacks)
            for name, held in owner.vars.items()
            if isinstance(held, List)
        }

        def step(batch: Value) -> None:
            outputs.items = (self._step(phase, batch, which or {}, is_vague),)

        run.site = self.site
        repeat(run, Many(batch, from_loader=True), step)
        for place, (held, before) in lists.items():
            if held.items is not before:
                self.grown.setdefault(place, (held, phase))
        if batch is UNKNOWN:
            run.entered &= entered  # with no batch to go by, they are also run with no caller
        return element_of(outputs.items)

    def _step(self, phase: Phase, batch: Value, which: Kwargs, is_vague: bool) -> Value:
        run, model, index = self.run, self.model, {"batch_idx": symbol(minimum=0)}
        batch = self._transferred(batch)
        step = hooks.own_hook(model, phase.step)
        parameters = hooks.positional_parameters(step) if step else ["batch", *index]
        if is_vague and len(parameters) > 2:
            which = {"dataloader_idx": symbol(minimum=0)}
        elif which and step and not step.node.args.vararg and "dataloader_idx" not in parameters:
            hooks.breach(run, HookSignature(step, ("batch", *index, *which)))  # by that very name
        if "dataloader_iter" in parameters:
            batch = UNKNOWN
        with run.muting(is_vague):
            self.announce(f"on_{phase.name}_batch_start", batch=batch, **index, **which)
        takes_index = len(parameters) > 1 or bool(step and step.node.args.vararg)
        weights, autocast = self.trainer.dtypes
        default = run.default_dtype if weights is FLOAT32 else weights
        began = len(run.facts.records)
        with run.switched(autocast=autocast, default_dtype=default):
            if phase is PREDICT and hooks.has_hook(model, phase.step) is False:
                output = run.call(model, batch)
            else:
                given = {**(index if takes_index else {}), **which}
                if "optimizer_idx" in parameters:
                    given["optimizer_idx"] = symbol(minimum=0)
                output = self.call(model, phase.step, batch=batch, **given)
        output = UNKNOWN if output is MISSING else output
        if phase is TRAIN:
            output = self._optimise(output, began)
        with run.muting(is_vague):
            self.announce(
                f"on_{phase.name}_batch_end", outputs=output, batch=batch, **index, **which
            )
        return output

    def _transferred(self, batch: Value) -> Value:
        def through(name: str, batch: Value, **given: Value) -> Value:
            owner = self.data if hooks.has_hook(self.data, name) else self.model
            return self.call(owner, name, batch=batch, **given, dataloader_idx=symbol(minimum=0))

        def cast(tensor: Tensor) -> Value:
            is_float = tensor.dtype is None or tensor.dtype.is_float
            dtype = weights if tensor.dtype else None
            return convert(self.run, tensor, Target(dtype=dtype)) if is_float else tensor

        self.run.site = self.site
        device, weights = self.trainer.device, self.trainer.dtypes[0]
        if weights is not FLOAT32:
            batch = map_tensors(batch, cast)
        if (changed := through("on_before_batch_transfer", batch)) is not MISSING:
            batch = changed
        placed = through("transfer_batch_to_device", batch, device=device or UNKNOWN)
        batch = moved(self.run, batch, device) if placed is MISSING else placed
        changed = through("on_after_batch_transfer", batch)
        return batch if changed is MISSING else changed

    def _optimise(self, output: Value, began: int) -> Value:
        """Returns the outputs as the hooks get them."""
        run, model = self.run, self.model
        autograd.note_training(run)
        automatic, step = optimisation.is_automatic(run, model), hooks.own_hook(model, TRAIN.step)
        is_refused = items_of(output) is not None or kind_of(output) is not None
        loss, events = output, run.facts.records[began:]
        if isinstance(output, Dict):
            loss = output.entries.known.get("loss", output.entries.others)
            is_refused = automatic is True and loss is MISSING
        if step and is_refused and automatic is not None:
            hooks.breach(run, StepResult(step, output, automatic))
        elif step and self.has_optimizer and (automatic is False or (automatic and output is None)):
            steps = (Stepped, Untracked, Backpropagated) if automatic else (Stepped, Untracked)
            if not any(isinstance(fact, steps) for fact in events):
                if not (automatic and step.file.memo(_returns, step.node)):
                    run.record(NoLoss(step, automatic))
        for event in events if automatic and not hooks.has_hook(model, "backward") else ():
            if isinstance(event, Backpropagated) and event.root is loss and _is_bare(event.where):
                run.record(WrongOptimisation("backward", event.where.site))
                is_refused = True
        if not automatic or is_refused or loss is None or hooks.has_hook(model, "backward"):
            return escape.unknown_from(output)
        if not any(isinstance(it, (Backpropagated, Untracked, Stepped)) for it in events):
            for clip in (it for it in events if isinstance(it, GradientsClipped)):
                clip.is_before_backward = True
        self.announce("on_before_backward", loss=loss)
        if step and len(returns := step.file.memo(_returns, step.node)) == 1:
            run.site = Site(step.file, returns[0])  # the nearest that the program has to this call
        run.call_method(loss, "backward")
        self.announce("on_after_backward")
        self.announce("on_before_optimizer_step", optimizer=UNKNOWN)
        extra = output.entries.known if isinstance(output, Dict) else {}
        return Dict({**extra, "loss": run.call_method(loss, "detach")}, UNKNOWN)


def _returns(function: ast.AST) -> list[ast.Return]:
    return [node for node in own_nodes(function) if isinstance(node, ast.Return) and node.value]


def _is_bare(backward: Where) -> bool:
    """It always runs, and frees the graph."""
    call = backward.site.node
    return isinstance(call, ast.Call) and not (call.args or call.keywords or backward.undecided)


def _is_single(loader: Value) -> bool:
    """A loader, or a dataset that is given in its place."""
    is_dataset = isinstance(loader, Instance) and loader.cls.inherits("torch.utils.data.Dataset")
    return is_loader(loader) or is_dataset


def _several(loaders: Value) -> tuple[Value, ...]:
    items = items_of(loaders)
    if isinstance(items, tuple) and items and all(map(is_loader, items)):
        return items
    return (loaders,)
