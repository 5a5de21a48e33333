"""What happens to the autograd graph, and how a backward pass fails."""

from __future__ import annotations

import ast

from tensorwise.base.assumptions import Aspect
from tensorwise.model.facts.core import Fact, Fault, Loop
from tensorwise.model.values.graph import Node, Saved, Write
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import ParsedFile, Site


class ForwardPass(Fact):
    """A model was called from outside any model, and autograd recorded the result."""

    model: Instance
    training: bool | None
    outputs: tuple[Node, ...]
    outlasts_muting = True


class Kept(Fact):
    """A tensor with a graph went into something that outlives a loop's iteration."""

    tensor: Tensor
    holder: Node  # a backward pass that makes use of what was kept goes through this node
    loop: Loop
    expression: ast.expr | None  # the part of the statement that gave `tensor`
    container: Value  # the list or dict; None for a running total
    outlasts_muting = True  # a handler catches no leak


class Piled(Fact):
    """A paused program has several graphs in one container or total, which `where` adds to."""

    holder: str  # as the program would write it
    mentions: list[Site]  # of the holder, in any of `files`
    files: list[ParsedFile]
    parts: list[Site]  # what brings the graphs in, if that is certain
    tensors: list[Tensor]  # one for each place in an item that has a graph
    is_spent: bool  # a backward pass starts from what is added


class Stored(Fact):
    """A loop put a tensor that NumPy cannot read into a list."""

    tensor: Tensor


class BackwardPass(Fact):
    root: Tensor
    retains: bool | None  # whether the graph is kept for another pass
    since: int  # when the innermost loop's iteration began; 0 outside loops


class InputGradientRead(Fact):
    """The program asks for the gradient of something that need not be a parameter."""

    inputs: tuple[Value, ...] = ()  # of `autograd.grad`
    outlasts_muting = True


class GraphWritten(Fact):
    """An in-place op changed a tensor that autograd has recorded."""

    target: Tensor


class GraphFault(Fault):
    concerns = Aspect.GRAD | Aspect.REST


class NoGraph(GraphFault):
    """Gradients are asked of a tensor that does not require grad."""

    root: Tensor
    inference: Site | None = None  # what has turned inference mode on


class ConstantInput(GraphFault):
    """A gradient is asked with respect to a tensor that does not require grad."""

    input: Tensor


class NonLeafFlag(GraphFault):
    """`requires_grad` is assigned on a tensor that autograd computed."""

    tensor: Tensor
    value: bool | None


class NonScalarBackward(Fault):
    root: Tensor


class GraphFreed(GraphFault):
    """A backward pass reaches a node whose saved tensors an earlier one has freed."""

    root: Tensor
    node: Node
    freed_at: Site
    loop: Loop | None  # the one that the node is older than
    modified: bool  # retaining the graph would not help, as what it saved has been changed


class GraphCarried(GraphFault):
    """A backward pass reaches the used-up graph of an earlier iteration."""

    root: Tensor
    node: Node
    loop: Loop
    since: int  # when the present iteration began


class ModifiedBeforeBackward(GraphFault):
    node: Node
    saved: Saved
    write: Write


class LeafModified(GraphFault):
    leaf: Tensor
    target: Tensor  # the leaf, or a view of it


class NonLeafParameter(GraphFault):
    tensor: Tensor
