"""Rewrites a batch size that was written as a number into the size of the batch at hand."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix
from tensorwise.model.facts.core import Where
from tensorwise.model.provenance import history
from tensorwise.model.values.dims import Dim, Traced
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.parsed import FUNCTIONS, Site
from tensorwise.syntax.walking import last_name, walk
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import source_of
from tensorwise_rules.queries.bindings import last_binding
from tensorwise_rules.queries.operands import operands

COPIES = ("repeat", "expand", "Parameter", "to")


def written_size(tensor: Tensor, axis: int) -> Site | None:
    """The argument of the call that gave an axis its size, such as the `n` of `zeros(1, n, 8)`."""
    first, place = source_of(tensor, axis)
    size = first.dims[place]
    # `trace` stops at weights, and a learned state is one.
    while first.op in COPIES and first.inputs and len(first.inputs[0].shape or ()) == first.rank:
        if first.inputs[0].dims[place] != size:
            break
        first = first.inputs[0]
        size = first.dims[place]
    for step in (first, *first.inputs[:1]):
        if step.site is not None and step.layer is None:
            sizes = [(part, v) for part, v in operands(step.site) if isinstance(v, Traced)]
            found = [part for part, v in sizes if v is size] or [p for p, v in sizes if v == size]
            if len(found) == 1:
                return found[0]
    return None


def _parameters(place: Site) -> list[str]:
    scope = place.scope
    return [arg.arg for arg in scope.args.args] if isinstance(scope, FUNCTIONS) else []


def _is_in_reach(name: Site, place: Site) -> bool:
    """Whether the name is a parameter, or is bound by a loop around `place`."""
    assert isinstance(name.node, ast.Name)
    if name.scope is not place.scope:
        return False
    loops = [node for node in place.ancestors if isinstance(node, ast.For)]
    binding = last_binding(name)
    if binding is None:
        return name.node.id in _parameters(place)
    statement = binding.statement.node
    inside = statement in loops or any(binding.file.parent(statement) is loop for loop in loops)
    is_earlier = statement.lineno < place.statement.node.lineno
    return is_earlier and (inside or name.node.id in _parameters(place))


def _measurement(place: Site, data: Tensor, batch: Dim, where: Where) -> str | None:
    """`x.size(0)`, for a variable that holds the batch at `place`."""
    steps = [step.site for step in history(data) if step.site]
    for site in (*reversed(steps), *(call.site for call in where.calls), where.site):
        for part, value in operands(site):
            if isinstance(part.node, ast.Name) and isinstance(value, Tensor):
                if batch in (value.shape or ()) and _is_in_reach(part, place):
                    return f"{part.text}.size({value.dims.index(batch)})"
    return None


def _passed_for(parameter: Site, where: Where) -> Iterator[Site]:
    """What the calls around the failing one pass for a parameter of a helper."""
    function, names = parameter.scope, _parameters(parameter)
    if not isinstance(function, ast.FunctionDef) or parameter.text not in names:
        return
    for near in where.sites:
        for node in walk(near.scope):
            callee = getattr(node, "func", None)
            if last_name(callee) == function.name:
                is_method = isinstance(parameter.file.parent(function), ast.ClassDef)
                position = names.index(parameter.text) - is_method
                if (argument := argument_node(node, position, parameter.text)) is not None:
                    yield near.at(argument)


def measure_fixes(written: list[Site], data: Tensor, batch: Dim, where: Where) -> list[Fix]:
    """Replaces each of `written`, where it stands or where a helper is given it."""
    changes: dict[Edit, None] = {}
    text = None
    for size in written:
        options = (size, *_passed_for(size, where))
        found = ((place, _measurement(place, data, batch, where)) for place in options)
        place, text = next((pair for pair in found if pair[1]), (size, None))
        if text is None:
            return []
        changes[edits.replace(place, text)] = None
    return [Fix(f"Use the size of the batch at hand: `{text}`", tuple(changes))] if text else []
