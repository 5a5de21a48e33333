"""What a model is made of, and which of its passes lead to a tensor."""

from __future__ import annotations

import ast

from tensorwise.model.facts.autograd import ForwardPass
from tensorwise.model.facts.log import Facts
from tensorwise.model.module_tree import all_tensors, walk
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.graph import Node
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.axes import operand

TAKEN = "forward train training eval type to cpu cuda float half keys values items update".split()
LACKING = ("get", "setdefault", "index", "count", "remove", "reverse", "sort")


def is_part(part: Instance, model: Instance) -> bool:
    return any(module is part for _, module in walk(model))


def weights_of(model: Instance) -> set[Tensor]:
    return {tensor for _, tensor in all_tensors(model)}


def graph_of(tensor: Tensor) -> set[Node]:
    return set(tensor.node.lineage()) if tensor.node else set()


def behind_targets(loss: Tensor) -> set[Tensor]:
    """What goes only into the targets against which some weights are scored: a teacher's part."""
    found: set[Tensor] = set()
    for step in ancestry(loss):
        given, target = operand(step, "input"), operand(step, "target")
        if isinstance(given, Tensor) and isinstance(target, Tensor):
            scored = set(ancestry(given))
            if any(it.is_parameter for it in scored):
                found |= set(ancestry(target)) - scored
    return found


def passes_behind(tensor: Tensor, facts: Facts) -> list[ForwardPass]:
    graph = graph_of(tensor)
    return [it for it in facts.of(ForwardPass) if not graph.isdisjoint(it.outputs)]


def own_methods(owner: Instance) -> list[Site]:
    return [Site(it.file, it.node) for it in owner.cls.all_methods]


def assignments(module: Instance, name: str) -> list[Site]:
    """Each `self.name` that the module's methods assign to."""
    return [
        method.at(node)
        for method in own_methods(module)
        for node in nodes_of(method.node, ast.Attribute)
        if node.attr == name and isinstance(node.ctx, ast.Store)
        if isinstance(node.value, ast.Name)
    ]


def fits_container(held: Value, target: Site) -> bool:
    """Torch's keep their entries as attributes, and lack some methods of a list or a dict."""
    keys = held.entries.known if isinstance(held, Dict) else ()
    fits = all(isinstance(key, str) and "." not in key and key not in TAKEN for key in keys)
    methods = {getattr(target.file.parent(it), "attr", "") for it in bindings.reads(target)}
    return fits and methods.isdisjoint(LACKING)


def is_in_constructor(site: Site) -> bool:
    return getattr(site.scope, "name", "") == "__init__"
