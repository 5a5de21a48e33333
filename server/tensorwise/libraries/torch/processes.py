"""Functions that are started in another process. What they change stays there."""

from __future__ import annotations

from contextlib import suppress

from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.registry import function, method
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import sure_entries, sure_items
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.objects import Args, Kwargs, Modelled
from tensorwise.model.values.unknown import UNKNOWN, Value

SWITCHES = ("current_gpu", "grad_enabled", "default_device", "default_dtype")


def _in_child(run: Machine, target: Value, args: Args, kwargs: Kwargs) -> None:
    mark = run.heap.mark()
    switches = {name: getattr(run, name) for name in SWITCHES}
    # The loop that starts the workers is not their training loop.
    with run.switched(loops=(), **switches), suppress(Stopped):
        run.invoke(target, args, kwargs)
    run.heap.roll_back(mark)


def spelled_out_keywords(kwargs: Value) -> Kwargs:
    return {} if kwargs is None else sure_entries(kwargs).named


@function(
    """torch.multiprocessing.spawn torch.multiprocessing.start_processes
    torch_xla.distributed.xla_multiprocessing.spawn"""
)
def _spawn(run: Machine, fn: Value, args: Value = (), *rest: Value, **options: Value) -> Value:
    _in_child(run, fn, (symbol(minimum=0), *sure_items(args)), {})
    return UNKNOWN


class Process(Modelled):
    def __init__(self, target: Value, args: Args, kwargs: Kwargs) -> None:
        self.target, self.args, self.kwargs = target, args, kwargs


@function("torch.multiprocessing.Process multiprocessing.Process")
def _process(
    run: Machine, *, target: Value, args: Value = (), kwargs: Value = None, **_: Value
) -> Value:
    return Process(target, sure_items(args), spelled_out_keywords(kwargs))


method(Process, "start")(lambda run, self: _in_child(run, self.target, self.args, self.kwargs))
