"""Optimizers, which hold parameters and write to them, and learning-rate schedulers."""

from __future__ import annotations

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import settings
from tensorwise.engine.language import sequences
from tensorwise.engine.registry import FLATTENED, function, harmless, library_class, lookup, method
from tensorwise.engine.tensors import autograd
from tensorwise.libraries.torch.modules import MODULE, Members
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.autograd import NonLeafParameter
from tensorwise.model.facts.checkpoints import StateMisfit
from tensorwise.model.facts.training import OptimizerBuilt, SchedulerStepped, Stepped, Zeroed
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import all_tensors
from tensorwise.model.values.containers import Dict, List, Many, members_of
from tensorwise.model.values.dims import assumptions_of, symbol
from tensorwise.model.values.dtypes import FLOAT16
from tensorwise.model.values.objects import Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import SOME_FLOAT, UNKNOWN, Value, without_none
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

ALGORITHMS = """ASGD Adadelta Adafactor Adagrad Adam AdamW Adamax LBFGS Muon NAdam RAdam RMSprop
    Rprop SGD SparseAdam"""
OTHER_OPTIMIZERS = """transformers.AdamW transformers.optimization.AdamW transformers.Adafactor
    transformers.optimization.Adafactor apex.optimizers.FusedAdam lion_pytorch.Lion
    bitsandbytes.optim.Adam8bit bitsandbytes.optim.AdamW8bit"""
SCHEDULES = """ConstantLR CosineAnnealingLR CosineAnnealingWarmRestarts CyclicLR ExponentialLR
    LambdaLR LinearLR MultiStepLR MultiplicativeLR OneCycleLR PolynomialLR ReduceLROnPlateau
    SequentialLR StepLR"""

WARMUPS = """linear_schedule_with_warmup cosine_schedule_with_warmup constant_schedule_with_warmup
    polynomial_decay_schedule_with_warmup cosine_with_hard_restarts_schedule_with_warmup"""

MODE = "<mode>"  # of `ReduceLROnPlateau`
SCHEDULED = "<scheduled>"  # the optimizer's groups may have an "initial_lr"

FLATTENED["torch.optim."] = "torch.optim"
OPTIMIZER = library_class("torch.optim.Optimizer")
SCHEDULER = library_class(
    "torch.optim.lr_scheduler.LRScheduler torch.optim.lr_scheduler._LRScheduler"
)


class GroupParameters(Members):
    """The "params" of a group."""

    def held(self) -> tuple[Value, ...]:
        """Unknown code that is given an optimizer, such as a schedule, does not move the model."""
        return ()

    def attribute(self, run: Machine, name: str) -> Value:
        self.exact = False  # `append` and its like
        return UNKNOWN


def parameters_of(optimizer: Instance) -> tuple[list[Tensor], bool]:
    """The parameters that it may hold, and whether those are exactly the ones."""
    groups = optimizer.vars.get("param_groups")
    exact = isinstance(groups, List) and isinstance(groups.items, tuple)
    found: list[Tensor] = []
    for group in members_of(groups):
        held = group.entries.known.get("params") if isinstance(group, Dict) else None
        exact = exact and isinstance(held, Members) and held.exact
        if isinstance(held, Members):
            found += (member for member in held.members if isinstance(member, Tensor))
    return found, exact


def _listed(run: Machine, source: Value) -> tuple[tuple[Value, ...], bool]:
    source = without_none(source)
    if isinstance(source, Members):
        return source.members, source.exact
    items = (source,) if isinstance(source, Tensor) else run.iterate(source)
    return (items, True) if isinstance(items, tuple) else ((items.element,), False)


def _group(run: Machine, options: dict[Value, Value]) -> Dict:
    members, exact = _listed(run, options.get("params", UNKNOWN))
    # Named parameters come as pairs.
    plain = (m[1] if isinstance(m, tuple) and len(m) == 2 else m for m in members)
    tensors = tuple(member for member in plain if isinstance(member, Tensor))
    for tensor in tensors:
        if tensor.node and tensor.node.certain and tensor.requires_grad:
            run.blame(NonLeafParameter(tensor), "optimizer", {"params": tensor})
    held = GroupParameters(tensors, exact and len(tensors) == len(members))
    return Dict({"lr": SOME_FLOAT, "params": held}, UNKNOWN)


def _check_options(run: Machine, groups: tuple[Value, ...], options: Kwargs) -> None:
    relied = getattr(run.site, "relied", {})
    for name in options.keys() - {"eps"}:
        settings.check_option(run, name, options[name], relied.get(name, NO_ASSUMPTIONS))
    for group in groups:
        # A group's rate is often left to a schedule, and other keys may be the program's own.
        if isinstance(group, Dict) and group.entries.known.get("weight_decay", 0) is None:
            premises = carrying.stored(group, "weight_decay", None)
            settings.check_option(run, "weight_decay", None, premises)


@method(OPTIMIZER, "__init__")
def _initialise(
    run: Machine, self: Instance, /, params: Value, *args: Value, **kwargs: Value
) -> None:
    members, exact = _listed(run, params)
    if self.cls.site is None and self.cls.name.startswith("torch.optim."):
        _check_options(run, members, kwargs)
    groups: tuple[Value, ...] | Many
    if members and all(isinstance(member, Dict) for member in members):
        groups = tuple(_group(run, m.entries.known) for m in members if isinstance(m, Dict))
        groups = groups if exact else Many(groups[0])
    else:
        groups = (_group(run, {"params": Members(members, exact)}),)
        if not any(isinstance(member, (Tensor, tuple)) for member in members):
            groups = Many(groups[0])  # what we lost track of may be several groups
    run.heap.bind(self, "param_groups", List(groups))
    owner = params.owner if isinstance(params, Members) else None
    held, sure = parameters_of(self)
    run.record(OptimizerBuilt(self, owner, held, sure or (exact and not members)))


@method(OPTIMIZER, "add_param_group")
def _add_group(run: Machine, self: Instance, param_group: Value) -> None:
    groups = self.vars.get("param_groups")
    if isinstance(groups, List):
        options = param_group.entries.known if isinstance(param_group, Dict) else {}
        sequences.append(run, groups, _group(run, options))


def _clear(run: Machine, owner: Instance, parameters: list[Tensor], set_to_none: Value) -> None:
    run.record(Zeroed(owner, parameters))
    if set_to_none is not False:
        for parameter in parameters:
            run.heap.set(parameter, "has_grad", False)


@method(OPTIMIZER, "zero_grad")
def _zero_grad(run: Machine, self: Instance, set_to_none: Value = True) -> None:
    autograd.note_training(run)
    _clear(run, self, parameters_of(self)[0], set_to_none)


@method(MODULE, "zero_grad")
def _zero_module_grad(run: Machine, self: Instance, set_to_none: Value = True) -> None:
    _clear(run, self, [parameter for _, parameter in all_tensors(self)], set_to_none)


def take_step(run: Machine, self: Instance, closure: Value = None) -> Value:
    autograd.note_training(run)
    loss = None
    if closure is not None:
        with run.switched(grad_enabled=True):
            loss = run.call(closure)
    parameters, exact = parameters_of(self)
    updated = [p for p in parameters if p.has_grad] or parameters
    half = next((p for p in updated if p.dtype is FLOAT16 and p.requires_grad), None)
    run.record(Stepped(self, parameters, exact, closure is not None, half))
    for parameter in parameters:
        if parameter.has_grad:
            autograd.count_write(run, "step", parameter)
    return loss


for _name in (*(f"torch.optim.{it}" for it in ALGORITHMS.split()), *OTHER_OPTIMIZERS.split()):
    method(library_class(_name, OPTIMIZER), "step")(take_step)


@method(SCHEDULER, "__init__")
def _schedule(
    run: Machine, self: Instance, /, optimizer: Value, *args: Value, **kwargs: Value
) -> None:
    run.store(self, optimizer=optimizer, last_epoch=symbol())
    if self.cls.inherits("torch.optim.lr_scheduler.ReduceLROnPlateau"):
        mode = kwargs.get("mode", kwargs.get(UNKNOWN_KEYWORDS, "min"))
        run.heap.bind(self, MODE, args[0] if args else mode)
    elif isinstance(optimizer, Instance):
        _check_resumable(run, optimizer, kwargs.get("last_epoch"))
        run.heap.bind(optimizer, SCHEDULED, True)


def _check_resumable(run: Machine, optimizer: Instance, last_epoch: Value) -> None:
    is_fresh = SCHEDULED not in optimizer.vars and optimizer.cls.site is None and not run.seeded
    if isinstance(last_epoch, int) and last_epoch >= 0 and is_fresh and may_blame(optimizer):
        if OPTIMIZER in optimizer.cls.mro and not run.facts.uses("[initial_lr]="):
            problem = (
                f"`last_epoch={last_epoch}` resumes a schedule, but the optimizer is new and has "
                "no 'initial_lr': load its saved state first"
            )
            run.blame(StateMisfit(problem), "scheduler", {}, assumptions_of(last_epoch))


for _name in (*SCHEDULES.split(), "ChainedScheduler"):
    library_class(f"torch.optim.lr_scheduler.{_name}", SCHEDULER)
library_class("torch.optim.swa_utils.SWALR", SCHEDULER)


@function(
    " ".join(f"transformers.{m}get_{s}" for s in WARMUPS.split() for m in ("", "optimization."))
)
def _with_warmup(run: Machine, /, optimizer: Value, *args: Value, **kwargs: Value) -> Value:
    last = kwargs.get("last_epoch")
    return run.call(lookup("torch.optim.lr_scheduler.LambdaLR"), optimizer, last_epoch=last)


@function(
    """transformers.get_scheduler transformers.optimization.get_scheduler
    diffusers.get_scheduler diffusers.optimization.get_scheduler"""
)
def _named(run: Machine, /, name: Value, optimizer: Value, *args: Value, **kwargs: Value) -> Value:
    is_plain = isinstance(name, str) and name.startswith(("linear", "cosine", "poly", "constant"))
    return _with_warmup(run, optimizer, **kwargs) if is_plain else run.call(UNKNOWN, optimizer)


method(SCHEDULER, "get_last_lr get_lr")(lambda run, self: List(Many(SOME_FLOAT)))


@method(SCHEDULER, "step")
def _advance(run: Machine, self: Value, *args: Value, **kwargs: Value) -> None:
    if isinstance(self, Instance):
        run.record(SchedulerStepped(self, self.vars.get("optimizer"), bool(args or kwargs)))


method(OPTIMIZER, "register_step_pre_hook register_step_post_hook")(harmless)
