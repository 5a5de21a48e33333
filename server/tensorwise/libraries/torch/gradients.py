"""Autograd's interface: `backward`, `grad`, `detach` and custom functions."""

from __future__ import annotations

import copy

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import (
    class_method,
    function,
    getter,
    harmless,
    library_class,
    method,
)
from tensorwise.engine.tensors import autograd
from tensorwise.libraries.torch.switches import Decorated, Switch
from tensorwise.model.facts.autograd import ConstantInput, InputGradientRead, NonScalarBackward
from tensorwise.model.facts.training import GradientRead, Untracked
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Many, items_of, members_of
from tensorwise.model.values.dims import differs
from tensorwise.model.values.graph import Node
from tensorwise.model.values.objects import Class, External, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, OneOf, Unknown, Value


def _backward_from(run: Machine, roots: Value, retain_graph: Value, create_graph: Value) -> None:
    retains = run.truth(create_graph if retain_graph is None else retain_graph)
    for root in members_of(items_of(roots) or (roots,)):
        if isinstance(root, Tensor):
            autograd.backward(run, root, retains)
        else:
            autograd.note_training(run)
            run.record(Untracked("backward"))
            escape.lose_graph(root)


def _need_scalar(run: Machine, root: Value) -> None:
    if isinstance(root, Tensor) and root.requires_grad is not False:
        if any(differs(size, 1) for size in root.shape or ()):
            run.blame(NonScalarBackward(root), "backward", {"self": root}, root.assumptions)


@function("torch.autograd.backward")
@method(Tensor, "backward")
def _backward(
    run: Machine,
    self: Value,
    gradient: Value = None,
    retain_graph: Value = None,
    create_graph: Value = False,
    inputs: Value = None,
    grad_tensors: Value = None,
) -> None:
    if gradient is None and grad_tensors is None:
        _need_scalar(run, self)
    with run.muting(inputs is not None):  # only a part of the graph is walked
        _backward_from(run, self, retain_graph, create_graph)


def _gradient_of(run: Machine, tensor: Value) -> Value:
    if not isinstance(tensor, Tensor):
        return UNKNOWN
    result = tensor.like(tensor.dtype)
    result.op, result.site, result.inputs = "grad", run.site, (tensor,)
    result.device, result.requires_grad, result.strides = tensor.device, False, None
    return result


def _need_variables(run: Machine, inputs: tuple[Value, ...]) -> None:
    for tensor in inputs:
        if isinstance(tensor, Tensor) and tensor.requires_grad is False:
            run.blame(ConstantInput(tensor), "grad", {"inputs": tensor})


def _leading_to(root: Node, inputs: tuple[Value, ...]) -> list[Node]:
    """The nodes that a pass from `root` certainly runs to reach `inputs`."""
    tensors = {tensor for tensor in inputs if isinstance(tensor, Tensor)}
    goals = {tensor.node for tensor in tensors}
    found: list[Node] = []
    for node in sorted(root.lineage(certain_only=True), key=lambda node: node.born):
        if node.certain and not (
            goals.isdisjoint(node.parents) and tensors.isdisjoint(node.leaves)
        ):
            goals.add(node)
            found.append(node)
    return found


@function("torch.autograd.grad")
def _grad(
    run: Machine,
    outputs: Value,
    inputs: Value,
    grad_outputs: Value = None,
    retain_graph: Value = None,
    create_graph: Value = False,
    **options: Value,
) -> Value:
    if grad_outputs is None:
        _need_scalar(run, outputs)
    if isinstance(outputs, Tensor):
        autograd.need_graph(run, outputs)
    with run.muting():  # only the part of the graph that leads to `inputs` is walked
        _backward_from(run, outputs, True, create_graph)
    items = (inputs,) if isinstance(inputs, Tensor) else run.iterate(inputs)
    run.record(InputGradientRead((items.element,) if isinstance(items, Many) else items))
    if isinstance(items, Many) or "is_grads_batched" in options:
        return Many()
    if isinstance(outputs, Tensor) and outputs.requires_grad:
        _need_variables(run, items)
    retains = run.truth(create_graph if retain_graph is None else retain_graph)
    if retains is False and isinstance(outputs, Tensor) and outputs.node is not None:
        autograd.free(run, _leading_to(outputs.node, items))
    gradients = tuple(_gradient_of(run, tensor) for tensor in items)
    for gradient in gradients:
        if isinstance(gradient, Tensor) and create_graph is not False:
            gradient.requires_grad = run.truth(create_graph)
            gradient.node = Node("grad", run.site, ())
    return gradients


@getter(Tensor, "grad")
def _grad_attribute(run: Machine, self: Tensor) -> Value:
    if not self.is_parameter:
        run.record(InputGradientRead())
    if run.loops and (self.is_parameter or self.requires_grad):
        run.record(GradientRead(self))
    return OneOf((_gradient_of(run, self), None))


def detached(run: Machine, tensor: Tensor, op: str) -> Tensor:
    result = tensor.alias()
    result.op, result.site, result.inputs = op, run.site, (tensor,)
    result.device, result.requires_grad, result.detached = tensor.device, False, True
    result.assumptions, result.excused = tensor.assumptions, tensor.excused
    result.misplaced = tensor.misplaced
    return result


@function("torch.detach")
@method(Tensor, "detach")
def _detach(run: Machine, self: Value) -> Value:
    return detached(run, self, "detach") if isinstance(self, Tensor) else UNKNOWN


@getter(Tensor, "data")
def _data(run: Machine, self: Tensor) -> Value:
    """Like `detach`, but with a version counter of its own."""
    result = detached(run, self, "data")
    result.base, result.detached = None, False
    return result


@method(Tensor, "detach_")
def _detach_in_place(run: Machine, self: Tensor) -> Value:
    run.heap.set(self, "node", None)
    run.heap.set(self, "requires_grad", False)
    return self


@method(Tensor, "requires_grad_")
def _requires_grad(run: Machine, self: Tensor, requires_grad: Value = True) -> Value:
    run.heap.set(self, "requires_grad", run.truth(requires_grad))
    return self


method(Tensor, "retain_grad register_hook register_post_accumulate_grad_hook")(harmless)


FUNCTION = library_class("torch.autograd.Function torch.autograd.function.Function")


@class_method(FUNCTION, "apply")
def _apply(run: Machine, cls: Class, *args: Value, **kwargs: Value) -> Value:
    """A custom function's `forward` runs without grad, and its result joins the graph."""
    context = () if cls.find("setup_context") is not MISSING else (Context(),)
    forward = Decorated(Switch("grad_enabled", False), run.attribute(cls, "forward"))
    result = run.invoke(forward, (*context, *args), kwargs)
    inputs = [arg for arg in args if isinstance(arg, Tensor)]
    if not isinstance(result, Tensor):
        escape.lose_graph(args)
    if run.grad_enabled is False:
        return result
    flags = {tensor.requires_grad for tensor in inputs}
    flags |= {None for arg in args if isinstance(arg, Unknown) and arg.kind is None}
    if flags <= {False}:
        return result
    node = Node(cls.name, run.site, tuple(t.node for t in inputs if t.node))

    def joined(output: Value, sure: bool) -> Value:
        if not isinstance(output, Tensor):
            return output
        output = copy.copy(output)
        is_float = output.dtype is not None and output.dtype.is_float
        output.requires_grad, output.node = True if sure and is_float else None, node
        return output

    if type(result) is tuple:  # some may be marked as not differentiable
        return tuple(joined(output, sure=False) for output in result)
    return joined(result, sure=bool(run.grad_enabled) and True in flags)


class Context(Modelled):
    """The `ctx` of a custom function: it accepts anything, and changes nothing."""

    def attribute(self, run: Machine, name: str) -> Value:
        return External("torch.context") if name.startswith(("save_", "mark_")) else UNKNOWN
