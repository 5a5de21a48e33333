"""Models that are split over processes: FSDP, `fully_shard` and tensor parallelism."""

from __future__ import annotations

from collections.abc import Callable
from fnmatch import fnmatch

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, harmless, library_class, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.torch.conversion import KEEP, Target, convert
from tensorwise.libraries.torch.layers.declare import UNLISTED
from tensorwise.libraries.torch.modules import MODULE, initialise, move
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import is_module, walk
from tensorwise.model.values.containers import map_members, sure_entries
from tensorwise.model.values.objects import Args, Builtin, Instance, Kwargs, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, OneOf, Value
from tensorwise.ops.registry import Devices, Op, same_dtype
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

Change = Callable[["Machine", Tensor], Value]

FSDP = library_class(
    """torch.distributed.fsdp.FullyShardedDataParallel
    torch.distributed.fsdp.fully_sharded_data_parallel.FullyShardedDataParallel""",
    MODULE,
)


def _module(value: Value) -> Instance:
    if not is_module(value):
        escape.lose_graph(value)
        raise NotKnown
    return value


def _unchanged(run: Machine, tensor: Tensor) -> Value:
    return tensor


def _changed(run: Machine, change: Change, value: Value) -> Value:
    if isinstance(value, OneOf):
        return OneOf(tuple(_changed(run, change, option) for option in value.options))
    if isinstance(value, Tensor):
        return change(run, value)
    return map_members(lambda member: _changed(run, change, member), value)


def _intercept(run: Machine, module: Instance, before: Change, after: Change = _unchanged) -> None:
    """As torch's hooks do, changes the tensors that go into a module and come out of it."""
    inner = run.attribute(module, "forward")

    def forward(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
        given = tuple(_changed(run, before, value) for value in args)
        named = {name: _changed(run, before, value) for name, value in kwargs.items()}
        return _changed(run, after, run.invoke(inner, given, named))

    run.heap.bind(module, "forward", Builtin("forward", forward))


def _shard(run: Machine, module: Instance, casts: bool) -> Change:
    """Moves a module to its process's device. Gives what then happens to each of its inputs."""
    move(run, module, Target(device=None, dtype=None if casts else KEEP))
    run.heap.bind(module, UNLISTED, UNKNOWN)  # each process holds only a part of each parameter

    def place(run: Machine, tensor: Tensor) -> Value:
        is_cast = casts and (tensor.dtype is None or tensor.dtype.is_float)
        return convert(run, tensor, Target(device=None, dtype=None if is_cast else KEEP))

    return place


def _may_cast(args: Args, options: Kwargs, policy: str) -> bool:
    return bool(args) or options.get(policy) is not None or UNKNOWN_KEYWORDS in options


@function("torch.distributed.fsdp.fully_shard torch.distributed._composable.fsdp.fully_shard")
def _fully_shard(run: Machine, module: Value, *args: Value, **options: Value) -> Value:
    sharded = _module(module)
    _intercept(run, sharded, _shard(run, sharded, _may_cast(args, options, "mp_policy")))
    return sharded


@method(FSDP, "__init__")
def _wrap(run: Machine, self: Instance, module: Value, *args: Value, **options: Value) -> None:
    initialise(run, self)
    run.store(self, module=module, forward=module)
    _intercept(run, self, _shard(run, self, _may_cast(args, options, "mixed_precision")))


@method(FSDP, "__getattr__")
def _forward_attribute(run: Machine, self: Instance, name: Value) -> Value:
    return run.attribute(self.vars.get("module"), name) if isinstance(name, str) else UNKNOWN


method(FSDP, "no_sync")(lambda run, self: Modelled())
method(FSDP, "clip_grad_norm_")(lambda run, self, *args, **kwargs: UNKNOWN)


_REDISTRIBUTE = Op("redistribute", same_dtype, devices=Devices.OWN)


def _redistribute(run: Machine, tensor: Tensor) -> Value:
    return tensor_calls.apply(run, _REDISTRIBUTE, (tensor,), {})


def _place_whole(run: Machine, tensor: Tensor) -> Value:
    return convert(run, tensor, Target(device=None))


class ByColumns(Modelled):
    """A `ColwiseParallel` layer whose input is whole in every process."""


@function("torch.distributed.tensor.parallel.ColwiseParallel")
def _by_columns(run: Machine, **options: Value) -> Value:
    is_whole = options.keys().isdisjoint(("input_layouts", UNKNOWN_KEYWORDS))
    return ByColumns() if is_whole else UNKNOWN


@function("torch.distributed.tensor.parallel.parallelize_module")
def _parallelise(
    run: Machine,
    module: Value,
    device_mesh: Value = None,
    parallelize_plan: Value = None,
    **_: Value,
) -> Value:
    """A planned layer takes and gives this process's part of a tensor, whose shape is not known."""
    parts, plan = walk(_module(module)), sure_entries(parallelize_plan).known
    names = (*plan, *(path for path, _ in parts))
    if not all(isinstance(name, str) for name in names):
        raise NotKnown
    for pattern, style in plan.items():
        for path, part in parts:
            if fnmatch(str(path), str(pattern)):
                move(run, part, Target(device=None))
                before = _place_whole if isinstance(style, ByColumns) else _redistribute
                _intercept(run, part, before, _redistribute)
    return module


for _what in ("", "model_", "optimizer_"):  # only the values of the weights are read or written
    _names = f"get_{_what}state_dict set_{_what}state_dict"
    function(_names, "torch.distributed.checkpoint.state_dict.")(harmless)
