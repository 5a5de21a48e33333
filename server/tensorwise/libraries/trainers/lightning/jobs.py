"""`fit`, `validate`, `test` and `predict`: what they check, set up and leave behind."""

from __future__ import annotations

import ast

from tensorwise.engine.flow import escape
from tensorwise.engine.language.attributes import of_instance
from tensorwise.engine.registry import method
from tensorwise.libraries.torch.conversion import KEEP, Target
from tensorwise.libraries.torch.modules import move
from tensorwise.libraries.trainers.lightning import checkpoints, optimisation
from tensorwise.libraries.trainers.lightning.callbacks import MODEL_CHECKPOINT, monitors_of
from tensorwise.libraries.trainers.lightning.classes import (
    CALLBACK,
    CURRENT,
    DATA_MODULE,
    LIGHTNING_MODULE,
    PACKAGE,
)
from tensorwise.libraries.trainers.lightning.hooks import (
    breach,
    fits,
    has_hook,
    own_hook,
    positional_parameters,
)
from tensorwise.libraries.trainers.lightning.loops import (
    PREDICT,
    TEST,
    TRAIN,
    VALIDATE,
    Loops,
    Phase,
)
from tensorwise.libraries.trainers.lightning.trainer import Trainer
from tensorwise.libraries.trainers.placement import moved
from tensorwise.libraries.trainers.releases import LIGHTNING, has_release
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.gaps import OF_A_FRAMEWORK, Gap
from tensorwise.model.facts.lightning import (
    Collected,
    Fitted,
    ForeignObject,
    HookMissing,
    NoLoader,
    TrainerSetup,
    Unsupported,
    WrongOptimisation,
)
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import all_tensors
from tensorwise.model.values.containers import List, Many, items_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dtypes import FLOAT32
from tensorwise.model.values.objects import Class, Function, Instance, Kwargs, is_a
from tensorwise.model.values.unknown import MISSING, UNKNOWN, OneOf, Unknown, Value, without_none
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.imports import called_name
from tensorwise.syntax.names import own_nodes
from tensorwise.syntax.parsed import Site

_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match, ast.Assert)
_STEP_ARGUMENTS = ("epoch", "batch_idx", "optimizer", "optimizer_closure")


def _is_foreign(run: Machine, trainer: Trainer, given: Value, wanted: Class) -> bool:
    if not isinstance(given, Instance) or not may_blame(given):
        return False
    packages = [cls.vars[PACKAGE] for cls in given.cls.mro if PACKAGE in cls.vars]
    if trainer.package in packages or not (packages or (given.cls.site and given.is_module)):
        return False
    other = str(packages[0]) if packages else None
    breach(run, ForeignObject(given, wanted.name, trainer.package, other))
    return True


def _listed(value: Value) -> list[Value]:
    items = () if value is None or value is MISSING else items_of(value)
    return [value] if items is None else list(items) if isinstance(items, tuple) else [UNKNOWN]


class _Job(Loops):
    stage = ""
    knows_callbacks = True

    def begin(self, stage: str, phases: tuple[Phase, ...]) -> None:
        run, model, trainer = self.run, self.model, self.trainer
        self.stage = stage
        given = _listed(trainer.option("callbacks")) + _listed(
            self.call(model, "configure_callbacks")
        )
        self.callbacks = [it for it in given if is_a(it, CALLBACK)]
        self.knows_callbacks = len(given) == len(self.callbacks) and may_blame(*self.callbacks)
        if not self.knows_callbacks:  # one may thaw what is frozen
            for _, parameter in all_tensors(model):
                if parameter.requires_grad is False:
                    run.heap.set(parameter, "requires_grad", None)
        _is_foreign(run, trainer, self.data, DATA_MODULE)
        for phase in phases:
            removed = phase.step.replace("_step", "_epoch_end")
            if phase is not PREDICT and (hook := own_hook(model, removed)):
                breach(run, Unsupported(removed, Site(hook.file, hook.node)))
        if phases[0] is not PREDICT:
            self._require(model, phases[0].step)
        run.heap.set(trainer, "lightning_module", model)
        if self.data is not model:
            run.heap.set(trainer, "datamodule", self.data)
        for owner in dict.fromkeys((self.data, model)):
            if isinstance(owner, Instance):
                run.heap.bind(owner, "trainer", trainer)
                self.call(owner, "prepare_data")
        if self.data is not model:
            self.call(self.data, "setup", stage=stage)
        self.announce("setup", stage=stage)
        self.call(model, "configure_model")
        weights = trainer.dtypes[0]
        move(run, model, Target(trainer.device, KEEP if weights is FLOAT32 else weights))

    def _require(self, owner: Value, hook: str) -> None:
        if isinstance(owner, Instance) and has_hook(owner, hook) is False:
            breach(self.run, HookMissing(owner, hook))

    def loader(self, phase: Phase, given: Value) -> Value:
        """MISSING if there is none."""
        if given is not None:
            return given
        if not has_hook(self.data, phase.loader):
            if self.stage != "fit" or phase is TRAIN:
                self._require(self.data, phase.loader)
            return MISSING if has_hook(self.data, phase.loader) is False else UNKNOWN
        hook = own_hook(self.data, phase.loader)
        unset = self._unset_attribute(hook) if hook else None
        loader = self.call(self.data, phase.loader)
        if hook and (unset or loader is None):
            breach(self.run, NoLoader(hook, self.stage, unset))
        return MISSING if isinstance(loader, List) and loader.items == () else loader

    def _unset_attribute(self, hook: Function) -> Site | None:
        """The dataset of a hook that has no branches, which `setup` assigns on other paths."""
        nodes, owner, setup = list(own_nodes(hook.node)), self.data, own_hook(self.data, "setup")
        if setup is None or not isinstance(owner, Instance) or not may_blame(owner):
            return None
        if any(isinstance(node, _BRANCHES) for node in nodes):
            return None
        stores = (n for n in own_nodes(setup.node) if isinstance(n, ast.Attribute))
        assigned = {node.attr for node in stores if isinstance(node.ctx, ast.Store)}
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        receiver = [parameter.arg for parameter in hook.node.args.args[:1]]
        for dataset in (it for call in calls[:1] if len(calls) == 1 for it in call.args[:1]):
            match dataset:
                case ast.Attribute(ast.Name(name), attr) if [name] == receiver and attr in assigned:
                    found = of_instance(self.run, owner, attr)
                    is_taken = called_name(Site(hook.file, calls[0])).endswith(".DataLoader")
                    if found is MISSING or (found is None and is_taken):
                        return Site(hook.file, dataset)
        return None

    def train(self, training: Value, validation: Value) -> None:
        run, model, trainer = self.run, self.model, self.trainer
        self._require(model, "configure_optimizers")
        configuration, monitors = optimisation.configure(run, model)
        self.has_optimizer = bool(configuration and configuration.optimizers)
        automatic = optimisation.is_automatic(run, model)
        self._check_optimisation(automatic, configuration is not None)
        # By hand, the steps of training are the program's to take.
        known = configuration.optimizers if configuration else (UNKNOWN,)
        is_by_hand = automatic is False and all(isinstance(it, Instance) for it in known)
        run.record(Gap((), ["set_up"] if is_by_hand else OF_A_FRAMEWORK))
        self.announce("on_fit_start")
        training = self.loader(TRAIN, training)
        is_off = has_hook(model, VALIDATE.step) is False or trainer.option("limit_val_batches") == 0
        validation = MISSING if is_off else self.loader(VALIDATE, validation)
        self.fit(UNKNOWN if training is MISSING else training, validation)
        self.announce("on_fit_end")
        is_watched = self.knows_callbacks and trainer.option("fast_dev_run", False) is False
        monitors = [*monitors, *monitors_of(self.callbacks)] if is_watched else []
        parties = dict.fromkeys((model, self.data, *self.callbacks))
        owners = [it for it in parties if isinstance(it, Instance)]
        methods = (it for owner in owners for it in owner.cls.all_methods)
        idle = [it for it in methods if it.node not in run.facts.followed]
        is_current = has_release(run, LIGHTNING, CURRENT)
        run.record(Fitted(owners, monitors, validation is not MISSING, idle if is_current else []))
        checkpointing = trainer.option("enable_checkpointing", True)
        saver = next((it for it in self.callbacks if is_a(it, MODEL_CHECKPOINT)), None)
        if checkpointing is False and saver:
            breach(run, TrainerSetup("checkpointing", saver, trainer.site))
        elif is_watched:
            checkpoints.save_best(run, trainer, self.callbacks)
        for (owner, name), (held, phase) in self.grown.items():
            if owner.vars.get(name) is held and trainer.option("max_epochs") != 1:
                run.record(Collected(owner, name, held, phase.name))

    def _check_optimisation(self, automatic: bool | None, is_configured: bool) -> None:
        run, trainer, step = self.run, self.trainer, own_hook(self.model, TRAIN.step)
        if step and "optimizer_idx" in positional_parameters(step) and is_configured:
            breach(run, Unsupported("optimizer_idx", Site(step.file, step.node)))
        if automatic and (hook := own_hook(self.model, "optimizer_step")):
            fits(run, hook, dict.fromkeys(_STEP_ARGUMENTS))
        for name, neutral in (("gradient_clip_val", 0), ("accumulate_grad_batches", 1)):
            value = trainer.option(name)
            if automatic is False and isinstance(value, (int, float)) and value != neutral:
                breach(run, WrongOptimisation(name, trainer.site))

    def end(self) -> None:
        """The model is back on the CPU. Callbacks and older releases may leave it otherwise."""
        run = self.run
        if self.data is not self.model:
            self.call(self.data, "teardown", stage=self.stage)
        self.announce("teardown", stage=self.stage)
        if self.knows_callbacks and self.trainer.is_plain and has_release(run, LIGHTNING, CURRENT):
            move(run, self.model, Target(CPU))
        else:
            escape.unsettle(run, self.model)


def _start(
    run: Machine, trainer: Trainer, model: Value, first: Value, data: Value, options: Kwargs
) -> _Job | None:
    """`first` is the first loader, in whose place a data module may be given."""
    model = trainer.lightning_module if model is None else without_none(model)
    data = first if is_a(first, DATA_MODULE) else without_none(data)
    for given in (model, first, data, *_listed(trainer.option("callbacks"))):
        if isinstance(given, Class):
            breach(run, TrainerSetup("class", given, run.site))
    is_unsure = isinstance(first, (Unknown, OneOf)) or UNKNOWN_KEYWORDS in options
    if isinstance(model, Instance) and not _is_foreign(run, trainer, model, LIGHTNING_MODULE):
        if is_a(model, LIGHTNING_MODULE):
            source = data if data is not None else UNKNOWN if is_unsure else model
            return _Job(run, trainer, model, source)
    run.record(Gap([model] if isinstance(model, Instance) else [], OF_A_FRAMEWORK))
    escape.unsettle(run, model)
    return None


def _as_loader(given: Value) -> Value:
    return None if is_a(given, DATA_MODULE) else given


@method(Trainer, "fit")
def _fit(
    run: Machine,
    self: Trainer,
    model: Value,
    train_dataloaders: Value = None,
    val_dataloaders: Value = None,
    datamodule: Value = None,
    *args: Value,
    **options: Value,
) -> None:
    for name in ("train_dataloader", "val_dataloader"):
        if name in options:
            breach(run, Unsupported(name, alike=f"{name}s"))
            options[UNKNOWN_KEYWORDS] = UNKNOWN
    if job := _start(run, self, model, train_dataloaders, datamodule, options):
        job.begin("fit", (TRAIN, VALIDATE))
        job.train(_as_loader(train_dataloaders), val_dataloaders)
        job.end()


@method(Trainer, "validate test predict")
def _evaluate(
    called: str,
    run: Machine,
    self: Trainer,
    model: Value = None,
    dataloaders: Value = None,
    *args: Value,
    **options: Value,
) -> Value:
    for name in ("test_dataloaders", "val_dataloaders"):
        if name in options:
            breach(run, Unsupported(name, alike="dataloaders"))
            dataloaders = UNKNOWN
    data = options.get("datamodule", UNKNOWN if args and dataloaders is None else None)
    job = _start(run, self, model, dataloaders, data, options)
    if job is None:
        return UNKNOWN
    phase = {"validate": VALIDATE, "test": TEST, "predict": PREDICT}[called]
    job.begin(called, (phase,))
    loader = job.loader(phase, _as_loader(dataloaders))
    output = job.evaluate(phase, UNKNOWN if loader is MISSING else loader)
    job.end()
    if phase is not PREDICT or output is MISSING or "return_predictions" in options:
        return UNKNOWN
    return List(Many(moved(run, output, CPU))) if has_release(run, LIGHTNING, CURRENT) else UNKNOWN
