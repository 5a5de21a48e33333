"""Finds the expression through which an older graph enters a newer one."""

from __future__ import annotations

import ast
from collections.abc import Callable

from tensorwise.model.facts.autograd import ForwardPass
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.graph import Node
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries.operands import operands, tensors_within


def _holds(value: Value, node: Node) -> bool:
    return any(tensor.node is node for tensor in tensors_within(value))


def crossing(
    root: Tensor, stale: Node, is_old: Callable[[Node], bool], facts: Facts
) -> tuple[Site, Value] | None:
    """As an argument of a model if it is one, since that is where the variable lives."""
    assert root.node is not None
    edges = [
        (node, parent)
        for node in root.node.lineage(certain_only=True)
        if not is_old(node)
        for parent in node.parents
        if is_old(parent) and stale in parent.lineage()
    ]
    for young, old in sorted(edges, key=lambda edge: edge[0].born):
        first = next((it for it in facts.of(ForwardPass) if it.where.time > young.born), None)
        is_entry = first and any(young in node.lineage() for node in first.outputs)
        for place in filter(None, (first.where.site if first and is_entry else None, young.site)):
            if isinstance(place.node, ast.AugAssign) and isinstance(place, Operation):
                if not _holds(place.args[1], old):
                    return place.at(place.node.target), place.args[0]
            for part, value in operands(place):
                if _holds(value, old):
                    return part, value
    return None
