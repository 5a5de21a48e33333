"""What runs a model without changing what it computes: parallelism, compilers, checkpoints."""

from __future__ import annotations

import ast

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import PRESENT_MODULES, function, library_class, lookup, method
from tensorwise.libraries.torch.conversion import Target
from tensorwise.libraries.torch.modules import MODULE, initialise, move
from tensorwise.libraries.trainers.placement import moved
from tensorwise.model.facts.core import outwards
from tensorwise.model.facts.models import Compiled
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import COMPILED_AS, ONLY_COMPILED, sole_device
from tensorwise.model.names import DISTRIBUTED_MODEL
from tensorwise.model.values.containers import Many
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.heap import tick
from tensorwise.model.values.objects import Args, Builtin, Instance, Kwargs, Modelled
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value, options_of
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

DATA_PARALLEL = library_class(
    """torch.nn.DataParallel torch.nn.parallel.DataParallel
    torch.nn.parallel.data_parallel.DataParallel""",
    MODULE,
)
DISTRIBUTED = library_class(
    f"{DISTRIBUTED_MODEL} torch.nn.parallel.distributed.DistributedDataParallel",
    MODULE,
)


def _has_cuda(run: Machine) -> bool:
    """Without it, the parallel wrappers only call their module."""
    run.minds_machine = True
    return run.gpu and not run.on_mac


def _call_scattered(run: Machine, module: Value, args: Args, kwargs: Kwargs) -> Value:
    device = sole_device(module)
    if _has_cuda(run) and device != CPU:
        args = tuple(moved(run, arg, device) for arg in args)
        kwargs = {name: moved(run, value, device) for name, value in kwargs.items()}
    return run.invoke(module, args, kwargs)


@method(DATA_PARALLEL, "__init__")
def _data_parallel(
    run: Machine,
    self: Instance,
    module: Value,
    device_ids: Value = None,
    output_device: Value = None,
    dim: Value = 0,
) -> None:
    initialise(run, self)
    run.heap.bind(self, "module", module)
    run.heap.bind(self, "<output_device>", output_device)
    if _has_cuda(run) and isinstance(module, Instance) and sole_device(module) == CPU:
        move(run, module, Target(device=None))  # torch moves it if there is exactly one GPU


@method(DATA_PARALLEL, "forward")
def _replicate(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    result = _call_scattered(run, run.attribute(self, "module"), args, kwargs)
    if not _has_cuda(run):
        return result
    if self.vars.get("<output_device>") is not None:
        result = moved(run, result, None)
    for member in reachable(result, through_objects=False):
        if isinstance(member, Tensor) and member.shape == ():
            run.heap.set(member, "shape", None)  # several GPUs give one number each
    return result


@method(DISTRIBUTED, "__init__")
def _distributed(
    run: Machine,
    self: Instance,
    module: Value,
    device_ids: Value = None,
    *args: Value,
    **kwargs: Value,
) -> None:
    initialise(run, self)
    run.heap.bind(self, "module", module)
    run.heap.bind(self, "<scatters>", device_ids is not None or UNKNOWN_KEYWORDS in kwargs)


@method(DISTRIBUTED, "forward")
def _forward(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    module = run.attribute(self, "module")
    if self.vars.get("<scatters>") is False:
        return run.invoke(module, args, kwargs)
    return _call_scattered(run, module, args, kwargs)


@method(DISTRIBUTED, "no_sync join")
@function("torch.nn.attention.sdpa_kernel torch.backends.cuda.sdp_kernel")
def _plain_context(run: Machine, *args: Value, **kwargs: Value) -> Value:
    return Modelled()


@function("torch.compile")
def _compile(run: Machine, model: Value = None, **options: Value) -> Value:
    if model is None:
        return Builtin("torch.compile", lambda run, model: _compile(run, model, **options))
    if options.get("disable", False) is False:
        run.record(Compiled(model, options.get("fullgraph", False)))
    for option in options_of(model):
        if isinstance(option, Instance):
            is_plain = "disable" not in options and COMPILED_AS not in option.vars
            run.heap.bind(option, ONLY_COMPILED, _is_given_away(run, option))
            run.heap.bind(option, COMPILED_AS, run.site if is_plain else True)
    return model


def _is_given_away(run: Machine, model: Instance) -> bool:
    """No variable leads to it, or only the one that the call's result is about to replace."""
    replaced, scopes = None, [run.frame.scope, *(it.scope for it in outwards(run.call_stack))]
    if isinstance(statement := run.site.parent, ast.Assign):
        replaced = getattr(statement.targets[0], "id", None)
    for scope in scopes:
        if scope.parent is not None:
            scopes.append(scope.parent)
    held = (v for s in scopes for k, v in s.vars.items() if s is not scopes[0] or k != replaced)
    is_local = model.site is not None and model.site.scope is run.site.scope
    return is_local and all(it is not model for it in reachable(tuple(held)))


@function(
    """torch.jit.script torch.jit.script_method torch.jit.script_if_tracing torch.jit.export
    torch.jit.ignore torch.jit.unused torch.jit.interface torch.jit.freeze torch.fx.wrap
    torch.jit.optimize_for_inference torch.compiler.disable torch._dynamo.disable
    torch.compiler.allow_in_graph torch.amp.custom_bwd torch.cuda.amp.custom_bwd"""
)
def _unchanged(run: Machine, obj: Value = MISSING, *args: Value, **options: Value) -> Value:
    """Each works as a plain decorator, and some also with arguments."""
    return lookup("torch.jit.export") if obj is MISSING or isinstance(obj, bool) else obj


@function("torch.jit.annotate")
def _annotate(run: Machine, the_type: Value, the_value: Value) -> Value:
    return the_value


@function("torch.jit.trace")
def _trace(run: Machine, func: Value, example_inputs: Value = None, **options: Value) -> Value:
    inputs = (example_inputs,) if isinstance(example_inputs, Tensor) else example_inputs
    if isinstance(inputs, tuple):
        escape.lose_graph(run.invoke(func, inputs, {}))
    return func


PRESENT_MODULES.add("torch.utils.checkpoint")
_CHECKPOINT_OPTIONS = frozenset(
    "use_reentrant preserve_rng_state context_fn determinism_check debug early_stop".split()
)


@function("torch.utils.checkpoint.checkpoint")
def _checkpoint(run: Machine, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    own = {name: value for name, value in kwargs.items() if name not in _CHECKPOINT_OPTIONS}
    start = tick()
    result = run.invoke(function, args, own)
    for part in reachable(result, through_objects=False):
        if isinstance(part, Tensor) and part.node and part.node.born > start:
            # The backward pass computes it again, so it may be overwritten.
            kept = tuple(it for it in part.node.saved if it.role != "result")
            run.heap.set(part.node, "saved", kept)
    return result


@function("torch.utils.checkpoint.checkpoint_sequential")
def _checkpoint_sequential(
    run: Machine, functions: Value, segments: Value, input: Value, *args: Value, **options: Value
) -> Value:
    layers = run.iterate(functions)
    if isinstance(layers, Many):
        return run.call(functions if isinstance(functions, Instance) else UNKNOWN, input)
    for layer in layers:
        input = run.call(layer, input)
    return input
