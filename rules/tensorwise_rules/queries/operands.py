"""Finds, in the user's code, the expression and the name of a value that a fact is about."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from tensorwise.base.results import Related
from tensorwise.model.facts.core import Operation, Where
from tensorwise.model.module_tree import walk
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.objects import Bound, Instance
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value, options_of
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.imports import keyword_of
from tensorwise.syntax.parsed import Site

MAX_QUOTED = 40


def operands(site: Site) -> Iterator[tuple[Site, Value]]:
    """The parts of a call or an operator, with their values; list and tuple displays too."""
    if not isinstance(site, Operation):
        return
    node = site.node
    pairs: list[tuple[ast.expr | None, Value]] = []
    if isinstance(node, ast.Call):
        if isinstance(site.callee, Bound) and isinstance(node.func, ast.Attribute):
            pairs.append((node.func.value, site.callee.receiver))
        pairs += [(argument_node(node, i), value) for i, value in enumerate(site.args)]
        pairs += [(argument_node(node, None, name), value) for name, value in site.kwargs.items()]
    elif isinstance(node, ast.BinOp):
        pairs += zip((node.left, node.right), site.args, strict=True)
    elif isinstance(node, ast.AugAssign):
        pairs += zip((node.target, node.value), site.args, strict=True)
    elif isinstance(node, ast.Subscript):
        pairs += zip((node.value, node.slice), site.args, strict=True)
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        pairs += zip((node.left, node.comparators[0]), site.args, strict=True)
    for part, value in pairs:
        if part is None:
            continue
        yield site.at(part), value
        items = items_of(value)
        if isinstance(part, (ast.List, ast.Tuple)) and isinstance(items, tuple):
            if len(items) == len(part.elts):
                pairs += zip(part.elts, items, strict=True)


def is_same(value: Value, tensor: Tensor) -> bool:
    """Autocast hands an op a copy, which has the original's birth time."""
    return any(isinstance(v, Tensor) and v.born == tensor.born for v in options_of(value))


def expression_of(site: Site, tensor: Tensor) -> Site | None:
    """None when the tensor is not written there, as between the layers of a Sequential."""
    return next((part for part, value in operands(site) if is_same(value, tensor)), None)


def written_for(site: Site, value: Value) -> Site | None:
    """The operand that is this very value."""
    return next(iter(all_written_for(site, value)), None)


def all_written_for(site: Site, value: Value) -> list[Site]:
    return [part for part, given in operands(site) if given is value]


def quoted(site: Site | None, otherwise: str) -> str:
    """The user's own words, if they are short."""
    if site is None or len(site.text) > MAX_QUOTED or "\n" in site.text:
        return otherwise
    return f"`{site.text}`"


def callee_of(site: Site) -> Site | None:
    return site.at(site.node.func) if isinstance(site.node, ast.Call) else None


def owner_of(site: Site) -> Site | None:
    """The `a` of `a.b` or `a[b]`."""
    node = site.node
    return site.at(node.value) if isinstance(node, (ast.Attribute, ast.Subscript)) else None


def argument_at(call: Site, position: int | None, keyword: str | None = None) -> Site | None:
    node = argument_node(call.node, position, keyword)
    return None if node is None else call.at(node)


def keyword_at(call: Site, name: str) -> Site | None:
    """The whole of `name=value`."""
    keyword = keyword_of(call.node, name)
    return call.at(keyword) if keyword else None


def values_given(site: Site | None) -> tuple[Value, ...]:
    """By position and by keyword."""
    return (*site.args, *site.kwargs.values()) if isinstance(site, Operation) else ()


def tensors_within(value: Value) -> Iterator[Tensor]:
    """In its containers, at any depth."""
    return (it for it in reachable(value, through_objects=False) if isinstance(it, Tensor))


def holds_floats(tensor: Tensor) -> bool:
    return tensor.dtype is not None and tensor.dtype.is_float


def holds_integers(tensor: Tensor) -> bool:
    """Or anything else that is known to be no float."""
    return tensor.dtype is not None and not tensor.dtype.is_float


def method_name(node: ast.AST | None) -> str:
    """Of a call such as `a.name()`, and empty for any other node."""
    return getattr(getattr(node, "func", None), "attr", "")


def receiver_of(call: Site, *methods: str) -> Site | None:
    """The `a` of `a.method()`, for any method if none is given."""
    match call.node:
        case ast.Call(ast.Attribute(receiver, name)) if name in methods or not methods:
            return call.at(receiver)
    return None


def method_call(receiver: Site, *methods: str) -> Site | None:
    """The `a.method()` of `a`."""
    member = receiver.parent
    call = receiver.file.parent(member) if isinstance(member, ast.Attribute) else None
    is_called = isinstance(call, ast.Call) and call.func is member and method_name(call) in methods
    return receiver.at(call) if isinstance(call, ast.Call) and is_called else None


def chain_above(site: Site) -> Iterator[ast.AST]:
    """The members, indices and calls that it is a part of, innermost first."""
    links = (ast.Attribute, ast.Subscript, ast.Call)
    return takewhile(lambda node: isinstance(node, links), site.ancestors)


def after_methods(value: Site, *methods: str) -> Site:
    """With the calls of these methods that follow it."""
    call = method_call(value, *methods)
    return after_methods(call, *methods) if call else value


def passed_as(where: Where, value: Value) -> list[Site]:
    """In the call at `where`, and then in each call of a model that leads there."""
    places = [where.site, *(call.site for call in where.object_calls)]
    return [part for place in places for part in all_written_for(place, value)]


def class_name(instance: Instance) -> str:
    return instance.cls.bare_name


def calls_directly(site: Site, module: Instance) -> bool:
    return isinstance(site, Operation) and any(o is module for o in options_of(site.callee))


def calls_grad(site: Site) -> bool:
    return getattr(getattr(site, "callee", None), "name", None) == "torch.autograd.grad"


def layer_place(where: Where) -> Site:
    """The layer's call; for a layer in a Sequential, which has none, its constructor."""
    layer = where.layer
    if layer is None or layer.site is None or layer.is_installed or where.library:
        return where.site
    return where.site if calls_directly(where.site, layer) else layer.site


def operation_name(where: Where) -> str:
    """`self.fc1`, `F.linear`, or "this Linear"."""
    layer = where.layer
    if layer is None or calls_directly(where.site, layer):
        return quoted(callee_of(where.site), f"this {class_name(layer) if layer else 'operation'}")
    if not where.library and not layer.is_installed:
        return f"this {class_name(layer)}"
    paths = (path for outer in where.modules[:1] for path, it in walk(outer) if it is layer)
    path = next((f" `{it}`" for it in paths if it and isinstance(it, str)), "")
    return f"the {class_name(layer)}{path} in {quoted(callee_of(where.site), 'the model')}"


def constructor_argument(layer: Instance, value: Value) -> Site | None:
    """The expression that gave the layer this very value."""
    return layer.site and written_for(layer.site, value)


def note(site: Site | None, message: str) -> list[Related]:
    return [] if site is None else [Related(site.span, message)]


def step_place(tensor: Tensor) -> Site | None:
    """Where a step was computed; in a Sequential, the layer's constructor."""
    layer, site = tensor.layer, tensor.site
    if layer is not None and site is not None and not calls_directly(site, layer):
        if layer.is_installed and not site.file.is_installed:
            return site
        return layer.site or site
    return site
