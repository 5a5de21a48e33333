"""`nn.Module`: calling it, moving it, switching its mode, and listing what it holds."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Sequence

from tensorwise.engine.assuming import calling
from tensorwise.engine.detectors import device_limits
from tensorwise.engine.flow import escape, summaries
from tensorwise.engine.installed import boundary
from tensorwise.engine.language import patches, subscripts
from tensorwise.engine.language.sequences import Cursor, concatenate
from tensorwise.engine.registry import (
    FLATTENED,
    function,
    getter,
    harmless,
    library_class,
    method,
    setter,
)
from tensorwise.engine.replay import recording
from tensorwise.engine.tensors import overrides
from tensorwise.libraries.torch.conversion import KEEP, Target, parse_target
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.autograd import ForwardPass
from tensorwise.model.facts.core import Call, outwards
from tensorwise.model.facts.gaps import Gap
from tensorwise.model.facts.models import NothingReturned
from tensorwise.model.facts.refusals import Refusal
from tensorwise.model.facts.training import ModelCalled, ModeSet
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import (
    BUFFER,
    OWN_KEYS,
    TRANSIENT,
    UNNAMED,
    all_tensors,
    children,
    is_exact,
    is_listable,
    own_tensors,
    walk,
)
from tensorwise.model.values.containers import Dict, Items, List, Many
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dtypes import DTYPES
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import element_of, join_all
from tensorwise.model.values.objects import Args, Bound, Function, Instance, Kwargs, Modelled
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, Value
from tensorwise.syntax import walking
from tensorwise.syntax.changes import returned_by

MODULE = library_class("torch.nn.Module torch.jit.ScriptModule")
_UNCALLABLE = ("torch.nn.ModuleList", "torch.nn.ModuleDict")
# A module that is given another class has another `forward`.
getter(MODULE, "__class__")(lambda run, self: self.cls)
setter(MODULE, "__class__")(lambda run, self, cls: escape.forget(run, self))
FLATTENED["torch.nn.modules"] = "torch.nn"


class Members(Cursor):
    """The result of `parameters()` and its like. `members` holds all that it may give."""

    is_unordered = False  # a loop over them treats each by itself, unlike one that chains layers

    def __init__(
        self, items: tuple[Value, ...], exact: bool, owner: Instance | None = None
    ) -> None:
        self.owner = owner
        self.members = items
        self.exact = exact
        super().__init__(items)

    def iterate(self, run: Machine) -> Items:
        if self.exact:
            return self.items
        if self.is_unordered and self.members and isinstance(run.site.node, ast.For):
            return (*self.members, _vague_like(self.members))
        # A loop may change any of them, and only a summary of them is passed to it.
        file = run.frame.file
        if "requires_grad" in file.text and file.memo(_freezes, file.tree):
            for member in reachable(self.members, through_objects=False):
                if isinstance(member, Tensor) and member.is_parameter:
                    run.heap.set(member, "requires_grad", None)
        if isinstance(run.site.node, ast.For) and file.memo(_replaces_data, run.site.node):
            escape.unsettle(run, self.members)
        return Many(join_all((*self.members, _vague_like(self.members))))

    def advance(self, run: Machine) -> Value:
        if self.exact or not self.members:
            return super().advance(run) if self.exact else UNKNOWN
        return element_of(self.members)


def _freezes(tree: ast.AST) -> bool:
    """Whether the code may set some tensor's `requires_grad`."""
    return any(
        node.attr == ("requires_grad" if isinstance(node.ctx, ast.Store) else "requires_grad_")
        for node in walking.nodes_of(tree, ast.Attribute)
    )


def _replaces_data(loop: ast.AST) -> bool:
    attributes = (node for node in walking.walk(loop) if isinstance(node, ast.Attribute))
    return any(node.attr == "data" and isinstance(node.ctx, ast.Store) for node in attributes)


def _vague_like(members: tuple[Value, ...]) -> Value:
    return (SOME_STR, UNKNOWN) if members and isinstance(members[0], tuple) else UNKNOWN


_LISTINGS: dict[str, Callable[[Instance], Sequence[tuple[Value, Value]]]] = {
    "parameters": all_tensors,
    "buffers": lambda module: all_tensors(module, parameters=False, buffers=True),
    "children": children,
    "modules": walk,
}


@method(MODULE, " ".join(f"{kind} named_{kind}" for kind in _LISTINGS))
def _list_members(called: str, run: Machine, self: Value, *args: Value, **kwargs: Value) -> Value:
    if not isinstance(self, Instance):
        return UNKNOWN
    pairs = _LISTINGS[kind := called.removeprefix("named_")](self)
    items = tuple(member for _, member in pairs) if kind == called else tuple(pairs)
    exact = is_exact(self) if kind == "children" else is_listable(self)
    members = Members(items, exact and not args and not kwargs, self)
    members.is_unordered = kind == "modules" and not args and not kwargs
    return members


class ChildSlots(Modelled):
    """The `_modules` of `module._modules[name] = layer`."""

    def __init__(self, module: Instance) -> None:
        self.module = module

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        run.call_method(self.module, "add_module", index, value)


@getter(MODULE, "_modules")
def _modules(run: Machine, self: Instance) -> Value:
    match run.site.file.parent(run.site.node):
        case ast.Subscript(ctx=ast.Store()):
            return ChildSlots(self)
        case ast.Subscript(ctx=ast.Del()) | ast.Attribute(attr="pop" | "popitem" | "update"):
            escape.forget(run, self)
    result = Dict(others=MISSING if is_exact(self) else UNKNOWN)
    for name, child in children(self):
        subscripts.put_entry(run, result, name, child)
    return result


class TensorSlots(ChildSlots):
    """The same for `_parameters` and `_buffers`, which take what no attribute would."""

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        escape.entrust(run, value)
        if isinstance(index, str):
            run.heap.bind(self.module, index, UNKNOWN)
        else:
            escape.forget(run, self.module)


@getter(MODULE, "_parameters _buffers")
def _tensor_slots(run: Machine, self: Instance) -> Value:
    match run.site.file.parent(run.site.node):
        case ast.Subscript(ctx=ast.Store()):
            return TensorSlots(self)
    return UNKNOWN


@method(MODULE, "__init__")
def initialise(run: Machine, self: Value, *args: Value, **kwargs: Value) -> None:
    if isinstance(self, Instance):
        run.last_work = run.steps
        run.layer_picks += 1
        run.heap.bind(self, "training", True)


@method(MODULE, "__call__")
def _call(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> Value:
    if not isinstance(self, Instance):
        return run.invoke(UNKNOWN, args, kwargs)
    outside = run.frame.outside
    if outside and (run.site is not outside.site or not self.is_installed):
        with boundary.calling_module(run, self):
            return _call(run, self, *args, **kwargs)
    if self.assumptions:
        return calling.through(
            run, self, self.assumptions, args, lambda: _run(run, self, args, kwargs)
        )
    return _run(run, self, args, kwargs)


def _run(run: Machine, self: Instance, args: Args, kwargs: Kwargs) -> Value:
    if overrides.is_intercepted(run, self):
        return escape.unknown_from(*args, *kwargs.values())
    if self.cls.name in _UNCALLABLE and "forward" not in self.vars and not run.undecided:
        if may_blame(self):
            words = f'Module [{self.cls.bare_name}] is missing the required "forward" function'
            run.blame(Refusal("NotImplementedError", words, "", None), "call")
    site, stack, picks = run.site, run.call_stack, run.layer_picks
    run.call_stack = Call(stack, site, boundary.scope_outside(run), self, args, kwargs)
    run.module_depth += 1
    began = tick()

    def forward() -> Value:
        if not self.forgotten:
            return run.invoke(run.attribute(self, "forward"), args, kwargs)
        with run.muting():
            return run.invoke(run.attribute(self, "forward"), args, kwargs)

    is_layer = (
        self.cls.site is None
        and UNNAMED not in self.vars
        and overrides.BUILT_PARTS not in self.vars
    )
    try:
        result = forward() if is_layer else recording.call_module(run, self, args, kwargs, forward)
    finally:
        run.module_depth -= 1
        run.layer_picks = picks  # those of a `forward` make no difference between its calls
        run.site, run.call_stack = site, stack
    if self.forgotten and not _is_inside_lent_model(stack):
        escape.doubt_sizes(result, began)
    if result is None and "forward" not in self.vars:
        written = self.cls.find("forward")
        if isinstance(written, Function) and returns_nothing(written):
            run.record(NothingReturned(written))
    if run.module_depth == 0:
        run.model_calls += 1
        _note_call(run, self, (*args, *kwargs.values()), result)
    if run.module_depth == 0 and run.grad_enabled and run.loops:
        _note_forward_pass(run, self, result, began)
    return result


def _is_inside_lent_model(call: Call | None) -> bool:
    return any(getattr(it.callee, "forgotten", False) for it in outwards(call))


def _note_call(run: Machine, model: Instance, inputs: tuple[Value, ...], result: Value) -> None:
    outputs = [t for t in reachable(result, through_objects=False) if isinstance(t, Tensor)]
    training = run.truth(model.vars.get("training", UNKNOWN))
    run.record(ModelCalled(model, training, inputs, outputs, run.autocast.get("cuda")))


def _note_forward_pass(run: Machine, model: Instance, result: Value, began: int) -> None:
    tensors = reachable(result, through_objects=False)
    nodes = tuple(
        tensor.node
        for tensor in tensors
        if isinstance(tensor, Tensor) and tensor.requires_grad and tensor.node
        if tensor.node.born > began
    )
    if nodes:
        run.record(ForwardPass(model, run.truth(model.vars.get("training", UNKNOWN)), nodes))


def move(run: Machine, module: Instance, target: Target) -> Instance:
    modules = [current for _, current in walk(module)]
    with summaries.throughout(run, module):
        for current in modules:
            _move_own_tensors(run, current, target)
        for current in filter(overrides.moves_in_its_own_way, modules):
            escape.unsettle(run, current)
            escape.unsettle_tensors(run, tuple(current.vars.values()))
    return module


def _move_own_tensors(run: Machine, module: Instance, target: Target) -> None:
    for name, tensor in own_tensors(module, parameters=True, buffers=True):
        if tensor.is_parameter or not isinstance(name, str) or module.vars[name] is not tensor:
            _move_tensor(run, tensor, target)
        else:
            # A buffer is replaced, not changed: the tensor that was registered stays put.
            moved = copy.copy(tensor)
            moved.born = tick()
            _move_tensor(run, moved, target)
            run.heap.bind(module, name, moved)


def _move_tensor(run: Machine, tensor: Tensor, target: Target) -> None:
    is_float = tensor.is_parameter if tensor.dtype is None else tensor.dtype.is_float
    for field, value in (("device", target.device), ("dtype", target.dtype if is_float else KEEP)):
        if value is not KEEP and value != getattr(tensor, field):
            run.heap.set(tensor, field, value)
            run.heap.set(tensor, "moved_at", run.site)
    if tensor.moved_at is run.site:
        device_limits.check_float64(run, tensor)
    if target.relayout:
        run.heap.set(tensor, "strides", None)


@method(MODULE, "to to_empty")
def _to(run: Machine, self: Instance, *args: Value, **kwargs: Value) -> Value:
    return move(run, self, parse_target(run, args, kwargs))


@method(MODULE, "cuda")
def _cuda(run: Machine, self: Instance, device: Value = None) -> Value:
    return move(run, self, Target(device=run.place_on_gpu(device)))


@method(MODULE, "cpu")
def _cpu(run: Machine, self: Instance) -> Value:
    return move(run, self, Target(device=CPU))


@method(MODULE, "type")
def _type(run: Machine, self: Instance, dst_type: Value) -> Value:
    return move(run, self, parse_target(run, (dst_type,), {}))


@method(MODULE, "float double half bfloat16")
def _cast(called: str, run: Machine, self: Instance) -> Value:
    return move(run, self, Target(dtype=DTYPES[called]))


@method(MODULE, "xpu mps npu ipu mtia _apply")
def _move_elsewhere(run: Machine, self: Value, *args: Value, **kwargs: Value) -> Value:
    escape.unsettle(run, self)
    return self


@method(MODULE, "train")
def _train(run: Machine, self: Instance, mode: Value = True) -> Value:
    run.record(ModeSet(self, run.truth(mode)))
    with summaries.throughout(run, self):
        _set_mode(run, self, mode)
    return self


def _set_mode(run: Machine, module: Instance, mode: Value) -> None:
    run.heap.bind(module, "training", mode)
    for _, child in children(module):
        if child.cls.find("train") is MODULE.vars["train"] and "train" not in child.vars:
            run.tick()
            _set_mode(run, child, mode)
        else:
            run.call_method(child, "train", mode)


@method(MODULE, "eval")
def _eval(run: Machine, self: Value) -> Value:
    run.call_method(self, "train", False)
    return self


@method(MODULE, "requires_grad_")
def _requires_grad(run: Machine, self: Instance, requires_grad: Value = True) -> Value:
    with summaries.throughout(run, self):
        for _, parameter in all_tensors(self):
            run.heap.set(parameter, "requires_grad", run.truth(requires_grad))
    return self


@method(MODULE, "apply")
def _apply(run: Machine, self: Instance, fn: Value) -> Value:
    """Initialisers treat all layers of a kind alike, so one of each kind shows what they do."""
    examples = {module.cls: module for _, module in reversed(walk(self))}
    before = run.heap.mark()
    for module in examples.values():
        run.call(fn, module)
    changes = run.heap.changes(before).values()
    if any(change.key not in ("written", "excused") for change in changes):
        for _, module in reversed(walk(self)):
            if module not in examples.values():
                run.call(fn, module)
    return self


def add_unnamed(run: Machine, module: Instance, members: Items) -> None:
    held = module.vars.get(UNNAMED)
    if isinstance(held, List):
        run.heap.set(held, "items", concatenate(held.items, members))
    else:
        run.heap.bind(module, UNNAMED, List(members))


@method(MODULE, "add_module register_module register_parameter")
def add_module(
    run: Machine, self: Instance, name: Value, module: Value = None, param: Value = None
) -> None:
    member = param if module is None else module
    if isinstance(name, str):
        run.set_attribute(self, name, member)
    else:
        add_unnamed(run, self, Many(member))


@method(MODULE, "register_buffer")
def register_buffer(
    run: Machine, self: Instance, name: Value, tensor: Value, persistent: Value = True
) -> None:
    if isinstance(name, str):
        run.heap.bind(self, name, tensor)
        run.heap.bind(self, BUFFER + name, True)
        if (is_saved := run.truth(persistent)) is not True:
            run.heap.bind(self, OWN_KEYS if is_saved is None else TRANSIENT + name, True)
    else:
        run.heap.bind(self, OWN_KEYS, True)


@method(MODULE, "get_submodule get_parameter get_buffer")
def _get_member(run: Machine, self: Value, target: Value) -> Value:
    if not isinstance(target, str):
        escape.unsettle(run, self)
        return UNKNOWN
    for name in filter(None, target.split(".")):
        self = run.attribute(self, name)
    return self


@method(MODULE, "set_submodule")
def _set_submodule(
    run: Machine, self: Value, target: Value, module: Value, strict: Value = False
) -> None:
    if isinstance(target, str):
        path, _, name = target.rpartition(".")
        run.set_attribute(_get_member(run, self, path), name, module)
    else:
        escape.forget(run, self)


def _interferes(run: Machine, hook: Value, runs_before: bool) -> bool:
    run.record(Gap(steps=["attach"]))  # it is not run, and may store a graph anywhere
    return not returns_nothing(hook) or overrides.changes_its_arguments(hook, runs_before)


@method(MODULE, "register_forward_pre_hook register_forward_hook")
def _hook(called: str, run: Machine, self: Instance, hook: Value, *_: Value, **kw: Value) -> Value:
    if _interferes(run, hook, called.endswith("pre_hook")):
        run.heap.set(self, "hooked", True)
    return UNKNOWN


@function("forward_pre_hook forward_hook", "torch.nn.modules.module.register_module_")
def _hook_all(called: str, run: Machine, hook: Value, **kwargs: Value) -> Value:
    if _interferes(run, hook, called.endswith("pre_hook")):
        patches.note(run, MODULE, "__call__", hook)
    return UNKNOWN


def returns_nothing(body: Value) -> bool:
    """A hook that returns None leaves the module's input and output as they are."""
    if isinstance(body, Bound):
        body = body.function
    if not isinstance(body, Function) or isinstance(body.node, ast.Lambda):
        return False
    return not returned_by(body.node)


@method(MODULE, "share_memory")
def _share_memory(run: Machine, self: Value) -> Value:
    return self


method(
    MODULE,
    """compile extra_repr reset_parameters flatten_parameters
    register_backward_hook register_full_backward_hook register_full_backward_pre_hook
    register_state_dict_pre_hook""",
)(harmless)


@method(
    MODULE,
    """register_state_dict_post_hook _register_state_dict_hook register_load_state_dict_pre_hook
    _register_load_state_dict_pre_hook register_load_state_dict_post_hook""",
)
def _hook_keys(run: Machine, self: Instance, *args: Value, **options: Value) -> Value:
    run.heap.bind(self, OWN_KEYS, True)
    return UNKNOWN
