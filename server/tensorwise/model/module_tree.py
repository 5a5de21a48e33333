"""What a module holds: its children, parameters and buffers."""

from __future__ import annotations

from typing import TypeGuard

from tensorwise.model.values.containers import List, Many, members_of
from tensorwise.model.values.devices import Device
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_STR,
    UNKNOWN,
    OneOf,
    Unknown,
    Value,
    options_of,
)

# Members that no attribute name can collide with.
BUFFER = "<buffer>"  # followed by a name: that attribute is a buffer
TRANSIENT = "<transient>"  # likewise: that buffer is left out of the state dict
OWN_KEYS = "<own keys>"  # its state dict need not have the names of its members
COMPILED_AS = "<compiled>"  # the call of `torch.compile` that was given it
ONLY_COMPILED = "<only compiled>"  # the program keeps no name for the plain model
UNNAMED = "<unnamed>"  # a List of children and parameters that have no attribute of their own
# A weight that is computed from other parameters, and how many more values those have than it.
REPARAMETRISED = "<reparametrised>"
_REGISTERED = frozenset([Instance, Tensor, OneOf])


def is_module(value: Value) -> TypeGuard[Instance]:
    return isinstance(value, Instance) and value.is_module


def slots(module: Instance) -> list[tuple[Value, Value]]:
    """The attributes that may be registered, by name."""
    if UNNAMED not in module.vars:
        return [slot for slot in module.vars.items() if type(slot[1]) in _REGISTERED]
    found: list[tuple[Value, Value]] = []
    for name, value in module.vars.items():
        if name == UNNAMED:
            numbered = isinstance(value, List) and isinstance(value.items, tuple)
            names = {id(member): key for key, member in module.vars.items()}
            for place, member in enumerate(members_of(value)):
                found.append((names.get(id(member), str(place) if numbered else SOME_STR), member))
        elif type(value) in _REGISTERED:
            found.append((name, value))
    return found


def is_exact(module: Instance) -> bool:
    """Whether we can list its children and parameters, no more and no fewer."""
    return REPARAMETRISED not in module.vars and not _vague_members(module)


def _vague_members(module: Instance) -> list[Value]:
    unnamed = module.vars.get(UNNAMED)
    is_open = isinstance(unnamed, List) and isinstance(unnamed.items, Many)
    if is_open or module.forgotten or module.cls.opaque or module.doubtful:
        return [UNKNOWN]
    values = (*module.vars.values(), *members_of(unnamed))
    vague = (v for v in values if isinstance(v, OneOf) or (isinstance(v, Unknown) and not v.kind))
    return [it for it in vague if it is not MISSING and it is not module.vars.get("training")]


def walk(module: Instance) -> list[tuple[Value, Instance]]:
    """The module and all that it may hold, with their dotted names, parents first."""
    found: dict[Instance, Value] = {}
    pending: list[tuple[Value, Instance]] = [("", module)]
    while pending:
        path, current = pending.pop()
        if current not in found:
            found[current] = path
            for name, child in reversed(children(current)):
                pending.append((_dotted(path, name), child))
    return [(path, current) for current, path in found.items()]


def _dotted(path: Value, name: Value) -> Value:
    if isinstance(path, str) and isinstance(name, str):
        return f"{path}.{name}" if path else name
    return SOME_STR


def children(module: Instance) -> list[tuple[Value, Instance]]:
    found: dict[Instance, Value] = {}
    for name, value in slots(module):
        if not isinstance(value, Tensor):
            for option in options_of(value):
                if isinstance(option, Instance) and option.cls.is_module:
                    found.setdefault(option, name)
    return [(name, child) for child, name in found.items()]


def own_tensors(module: Instance, parameters: bool, buffers: bool) -> list[tuple[Value, Tensor]]:
    return [
        (name, tensor)
        for name, value in slots(module)
        for tensor in options_of(value)
        if isinstance(tensor, Tensor)
        and (parameters if tensor.is_parameter else buffers and f"{BUFFER}{name}" in module.vars)
    ]


def all_tensors(
    module: Instance, parameters: bool = True, buffers: bool = False
) -> list[tuple[Value, Tensor]]:
    found: dict[Tensor, Value] = {}
    for path, current in walk(module):
        for name, tensor in own_tensors(current, parameters, buffers):
            found.setdefault(tensor, _dotted(path, name))
    return [(name, tensor) for tensor, name in found.items()]


def sole_device(module: Value) -> Device | None:
    """That of all its parameters and buffers."""
    tensors = all_tensors(module, buffers=True) if isinstance(module, Instance) else []
    devices = {tensor.device for _, tensor in tensors}
    return devices.pop() if len(devices) == 1 else None


def has_parameters(module: Instance) -> bool:
    seen = {module}
    for current in (pending := [module]):
        if own_tensors(current, parameters=True, buffers=False):
            return True
        for _, child in children(current):
            pending += [child] * (child not in seen)
            seen.add(child)
    return False


def is_listable(module: Instance) -> bool:
    return all(is_exact(current) for _, current in walk(module))


def parameter_sizes(module: Instance) -> dict[Tensor, int] | None:
    """How many values each parameter has. None unless that is all of them, exactly."""
    sizes = {it: it.numel if it.shape is not None else None for _, it in all_tensors(module)}
    known = {tensor: size for tensor, size in sizes.items() if isinstance(size, int)}
    for _, part in walk(module):
        vague = (it for value in _vague_members(part) for it in options_of(value))
        if any(map(_may_have_parameters, vague)) or any(map(_may_be_layer, part.vars.values())):
            return None
        match part.vars.get(REPARAMETRISED):
            case Tensor() as weight, int(more) if weight in known:
                known[weight] += more
            case None:
                pass
            case _:
                return None
    return known if len(known) == len(sizes) else None


def _may_be_layer(value: Value) -> bool:
    """It has a `forward`, and a base that we do not know."""
    is_odd = isinstance(value, Instance) and value.cls.opaque and not value.is_module
    return is_odd and isinstance(value, Instance) and value.cls.find("forward") is not MISSING


def _may_have_parameters(value: Value) -> bool:
    if isinstance(value, Instance):
        return value.cls.opaque or has_parameters(value)
    return not value.kind if isinstance(value, Unknown) else getattr(value, "is_parameter", False)


LOADED_IN_EVAL = "<loaded>"  # it was loaded in evaluation mode, whatever mode its holder is in
MODAL = "<modal>"  # the kind of layer inside that works differently in the two modes
