"""What may have changed becomes unknown: values that reach code we cannot follow."""

from __future__ import annotations

from collections.abc import Container

from tensorwise.model.facts.gaps import Gap
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import is_module
from tensorwise.model.values.containers import Dict, Entries, List, Many, members_of
from tensorwise.model.values.dims import Dim, role_of, shown_as
from tensorwise.model.values.heap import Mutable
from tensorwise.model.values.objects import Args, Instance, Modelled
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, Cause, Unknown, Value


def lose_graph(value: Value) -> None:
    """Something we do not model is computed from `value`, and may be backpropagated."""
    for member in reachable(value, through_objects=False):
        if isinstance(member, Tensor) and member.node is not None:
            member.node.mark("escaped")


def unknown_from(*given: Value) -> Unknown:
    """The result of a call that we do not follow, and that changes nothing."""
    lose_graph(given)
    return UNKNOWN


def forget(run: Machine, value: Value, kept: Container[Value] = ()) -> None:
    """Unknown code has had `value`, and may have changed anything in it.

    A tensor keeps its description, which few calls can change, but is blamed for nothing more.
    """
    heap = run.heap
    members = list(reachable(value))
    _note_surrender(run, members)
    run.members.note_unknown_code()
    loss = run.lose(Cause.UNKNOWN_CODE)
    for member in members:
        if isinstance(member, Tensor):
            heap.set(member, "excused", True)
            if member.node is not None:
                member.node.mark("escaped")
            if member.is_parameter:
                _unsettle_tensor(run, member)
        elif isinstance(member, (List, Dict, Instance)) and member in kept:
            if isinstance(member, Instance):
                heap.set(member, "forgotten", True)
                if member.is_module:
                    heap.bind(member, "training", loss)
        elif isinstance(member, List):
            member.shrinks = True
            heap.set(member, "items", Many(loss))
        elif isinstance(member, Modelled):
            member.surrender(run)
        elif isinstance(member, Unknown) and member.parts:
            member.parts.clear()
        elif isinstance(member, Dict):
            heap.set(member, "entries", Entries({}, loss))
        elif isinstance(member, Instance) and not (member.forgotten and member.hooked):
            heap.set(member, "forgotten", True)
            heap.set(member, "hooked", True)
            for name in list(member.vars):
                heap.bind(member, name, loss)


def lend(run: Machine, given: Args) -> None:
    """Like `forget`, but a finished model keeps its layers: for hints, and to blame for nothing."""
    direct = {it for it in reachable(given, through_objects=False) if isinstance(it, Mutable)}
    models = {it for it in direct if isinstance(it, Instance) and _is_initialised(it)}
    if run.frame.function and run.frame.function.owner and run.frame.receiver in given:
        models.clear()  # a helper may build it, or keep count for it
    parts = (it for it in reachable(tuple(models)) if isinstance(it, (List, Dict, Instance)))
    forget(run, given, {it for it in parts if it in models or (it not in direct and _is_built(it))})


def _is_initialised(model: Instance) -> bool:
    return model.is_module and "training" in model.vars


def doubt_sizes(result: Value, since: int) -> None:
    """Of what a lent model gave: hints show its sizes, and nothing else follows from them."""
    for tensor in reachable(result, through_objects=False):
        if isinstance(tensor, Tensor) and tensor.born > since:
            tensor.excused, tensor.strides, tensor.trailing = True, None, None
            tensor.shape = tensor.shape and tuple(map(_shown_only, tensor.shape))


def _shown_only(size: Dim) -> Dim:
    return size if role_of(size) == "batch" else shown_as(size)


def _is_built(part: List | Dict | Instance) -> bool:
    """A layer, or the settings of one, as opposed to a place for state."""
    if isinstance(part, Instance):
        return part.is_module or not any(isinstance(it, Mutable) for it in part.vars.values())
    return any(is_module(it) or isinstance(it, (int, float)) for it in members_of(part))


def _note_surrender(run: Machine, members: list[Value]) -> None:
    if run.in_library:  # whose models are large, and whose loops may do this for each layer
        run.steps += len(members)
    run.members.expose(member for member in members if isinstance(member, Unknown))
    if objects := [member for member in members if isinstance(member, Instance)]:
        run.record(Gap(objects))


def forget_tensors(run: Machine, value: Value) -> None:
    """An op that we do not model has written into these tensors, and may have resized them."""
    for member in reachable(value, through_objects=False):
        if isinstance(member, Tensor):
            _lose(run, member, "shape")
            member.part_from_kin()
            for field in ("strides", "trailing"):
                run.heap.set(member, field, None)
            run.heap.set(member, "excused", True)
            if run.grad_enabled is not False and not member.requires_grad:
                run.heap.set(member, "requires_grad", None)


def unsettle(run: Machine, value: Value) -> None:
    """Unknown code may have moved, cast, frozen or switched the modules in `value`."""
    members = list(reachable(value))
    _note_surrender(run, members)
    for member in members:
        if isinstance(member, Instance) and member.is_module:
            run.heap.bind(member, "training", UNKNOWN)
            for held in member.vars.values():
                if isinstance(held, Tensor):
                    _unsettle_tensor(run, held)
        elif isinstance(member, Tensor) and member.is_parameter:
            _unsettle_tensor(run, member)


def unsettle_tensors(run: Machine, value: Value) -> None:
    """Unknown code may have put moved or cast tensors in the place of these."""
    for member in reachable(value, through_objects=False):
        if isinstance(member, Tensor):
            _unsettle_tensor(run, member)


def _lose(run: Machine, tensor: Tensor, part: str) -> None:
    if getattr(tensor, part) is not None:
        tensor.note_loss(run.lose(Cause.UNKNOWN_CODE), part)
        run.heap.set(tensor, part, None)


def _unsettle_tensor(run: Machine, tensor: Tensor) -> None:
    _lose(run, tensor, "device")
    if tensor.dtype is not None and tensor.dtype.is_float:
        _lose(run, tensor, "dtype")
    if tensor.is_parameter:
        run.heap.set(tensor, "requires_grad", None)


def entrust(run: Machine, value: Value) -> None:
    """`value` is stored in an object that we know nothing of, and that may move it later."""
    lose_graph(value)
    unsettle(run, value)
