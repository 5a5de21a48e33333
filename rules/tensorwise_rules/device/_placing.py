"""Finds words for a device in the user's code, and the edits that move something there."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tensorwise.base.results import Edit
from tensorwise.model.facts.core import Where
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.devices import CUDA, Device, parse_device
from tensorwise.model.values.objects import Instance, Modelled, Scope
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import FUNCTIONS, Site
from tensorwise.syntax.resolving import function_of, variables
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import receiver_of


def _members(value: Value) -> Iterator[tuple[str, Value]]:
    """As `.name` or `["name"]`."""
    known: list[tuple[Value, Value]] = []
    if isinstance(value, Instance):
        known += value.vars.items()
    for store in value.held() if isinstance(value, Modelled) else (value,):
        known += store.entries.known.items() if isinstance(store, Dict) else ()
    form = '["{}"]' if isinstance(value, Dict) else ".{}"
    return ((form.format(key), held) for key, held in known if str(key).isidentifier())


def _names(value: Value, device: Device) -> bool:
    named = parse_device(value) if isinstance(value, (str, Device)) else None
    if named is not None and named in (CUDA, Device("mps")):
        return device.type == named.type and device.index in (0, None)
    return named is not None and (named.type, named.index) == (device.type, device.index)


def device_variable(where: Where, scope: Scope, place: Site, device: Device) -> str | None:
    """`device`, `args.device` or the like: one that holds `device` by the time `place` runs."""
    visible = where.visible(scope)
    candidates = [name for name, value in visible.items() if _names(value, device)]
    candidates += [
        name + suffix
        for name, value in visible.items()
        for suffix, held in _members(value)
        if _names(held, device)
    ]
    usable = (name for name in candidates if bindings.is_bound_before(name, place))
    return next((name for name in usable if not _is_set_after_a_call(name, place)), None)


def _is_set_after_a_call(words: str, place: Site) -> bool:
    """Whether the function of `place` may be called before a global that it sees is assigned."""
    file, name = place.file, re.split(r"\W", words)[0]
    variable = variables(file).named(name, place.node)
    if variable.scope is not file.tree or not variable.bindings:
        return False
    first = min(getattr(binding, "lineno", 0) for binding in variable.bindings)
    owners = (getattr(node, "name", "") for node in file.ancestors(place.node))
    uses = (read for owner in owners for read in variables(file).named(owner, file.tree).reads)
    return any(use.lineno < first and function_of(file, use) is file.tree for use in uses)


def tensor_variable(where: Where, scope: Scope, place: Site, device: Device) -> str | None:
    """`x.device`, for a local tensor that is on `device`; a parameter of the function if any."""
    for name, value in scope.vars.items():
        if isinstance(value, Tensor) and value.device == device:
            if bindings.is_bound_before(name, place) and not _is_made_later(value, place):
                return f"{name}.device"
    return None


def _is_made_later(tensor: Tensor, place: Site) -> bool:
    """Then its name holds another tensor at `place`, which may be on another device."""
    made = tensor.site
    end = place.statement.span.end_line
    return made is not None and made.scope is place.scope and made.span.line > end


def device_words(
    where: Where, scope: Scope, place: Site, device: Device, in_model: bool
) -> str | None:
    """A model should follow its input, so that it works wherever it is moved."""
    finders = (tensor_variable, device_variable) if in_model else (device_variable, tensor_variable)
    return next(filter(None, (find(where, scope, place, device) for find in finders)), None)


def move_value(use: Site, words: str) -> tuple[Edit, ...]:
    """Moves a variable for the code that follows too, where that cannot upset other code."""
    suffix = f".to({words})"
    binding = bindings.last_binding(use) if isinstance(use.node, ast.Name) else None
    if binding is None or _is_in_expression_scope(use):
        return edits.append(use, suffix)
    later = (node for node in bindings.reads(use) if node.lineno > binding.statement.node.lineno)
    others = [use.at(node) for node in later if node is not use.node]
    if any(_needs_cpu(other) for other in others):
        return edits.append(use, suffix)
    value = bindings.assigned_value(binding)
    between = [other for other in others if other.node.lineno < use.statement.node.lineno]
    same_block = use.file.parent(binding.statement.node) is use.statement.parent
    if value and same_block and not between and bindings.is_bound_before(words, binding):
        return edits.append(value, suffix)
    rebinding = lines.add_before(use.statement, f"{use.text} = {use.text}{suffix}")
    return rebinding if others and rebinding else edits.append(use, suffix)


def _is_in_expression_scope(use: Site) -> bool:
    for node in use.ancestors:
        if isinstance(node, ast.stmt):
            return False
        if isinstance(node, (*FUNCTIONS, ast.ListComp, ast.GeneratorExp, ast.DictComp)):
            return True
    return False


def _needs_cpu(use: Site) -> bool:
    """Whether the variable seems to be on its way to NumPy."""
    taken = {getattr(node, "attr", None) for node in use.ancestors}
    return "numpy" in taken and "cpu" not in taken


def bare_cuda(step: Tensor) -> Site | None:
    """The `.cuda()` with no argument that made it."""
    site = step.site
    return site if site and receiver_of(site, "cuda") and not edits.arguments(site) else None
