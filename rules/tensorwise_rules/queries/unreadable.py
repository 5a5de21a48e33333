"""What the two rules about tensors that NumPy cannot read have in common."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.model.facts.autograd import Stored
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.devices import UnreadableTensor
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.containers import Dict, members_of
from tensorwise.ruling.api import Complaint
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.models import graph_of
from tensorwise_rules.queries.operands import callee_of, method_name, note, operands, quoted
from tensorwise_rules.queries.sharing import (
    is_only_read_as_array,
    is_snapshot,
    may_copy,
    may_detach,
)

# A program that calls one of these is analysed without a GPU too.
GPU_QUESTIONS = """torch.cuda.is_available torch.accelerator.is_available torch.cuda.device_count
    torch.accelerator.device_count torch.accelerator.current_accelerator
    torch.backends.mps.is_available torch.backends.mps.is_built torch.mps.is_available"""


def same_call(fault: UnreadableTensor, facts: Facts) -> list[UnreadableTensor]:
    """Both arguments of a metric are one mistake, and have one fix."""
    site = fault.where.site
    return [other for other in facts.at(UnreadableTensor, site) if other.where.site is site]


def has_graph(fault: UnreadableTensor, facts: Facts) -> bool:
    is_trained = any(step.reached for step in graph_of(fault.tensor))
    return fault.requires_grad and (is_trained or facts.surely_absent("no_grad", fault.where))


def is_graph_to_blame(fault: UnreadableTensor, facts: Facts) -> bool:
    """Rather than the device: in a program that does without a GPU, it raises on any machine."""
    alike = same_call(fault, facts)
    if not any(has_graph(other, facts) for other in alike):
        return False
    asks = any(facts.named(Called, *GPU_QUESTIONS.split()))
    return asks or not any(other.device for other in alike)


def bring_to_cpu(fault: UnreadableTensor, facts: Facts) -> list[Fix]:
    """It detaches too, where that is needed."""
    fixes = []
    for other in same_call(fault, facts):
        suffix = ".detach()" * other.requires_grad + ".cpu()" * bool(other.device)
        fixes += convert(other, facts, suffix)
    return edits.merged(fixes)


def argument(fault: UnreadableTensor) -> Site | None:
    """The tensor or list, as it is written in the call or the assignment."""
    site = fault.where.site
    is_item_set = isinstance(site.node, ast.Subscript) and site.is_store
    if is_item_set and isinstance(site.statement.node, ast.Assign):
        whole = site.node in site.statement.node.targets
        return site.at(site.statement.node.value) if whole else None
    for part, value in operands(site):
        if value is fault.given:
            return part
        if isinstance(part.node, ast.Dict) and isinstance(value, Dict):
            for key, column in zip(part.node.keys, part.node.values, strict=True):
                held = value.entries.known.get(key.value) if isinstance(key, ast.Constant) else None
                if held is fault.given:
                    return part.at(column)
    return None


def _subject(fault: UnreadableTensor) -> str:
    given = argument(fault)
    if fault.given is fault.tensor:
        return quoted(given, "the tensor")
    return f"a tensor in {quoted(given, 'the list')}"


def reader(fault: UnreadableTensor) -> str:
    site = fault.where.site
    return "NumPy" if method_name(site.node) == "numpy" else quoted(callee_of(site), "NumPy")


def storing_places(fault: UnreadableTensor, facts: Facts) -> list[Site]:
    """The expressions that put such tensors into the list."""
    if fault.given is fault.tensor:
        return []
    members, pending = set(), [fault.tensor]
    while pending:
        member = pending.pop()
        if member.born not in members:
            members.add(member.born)
            # Paths are joined with no op, and `extend` takes a tensor's rows.
            pending += member.inputs if member.op in ("", "getitem") else ()
    places: dict[object, Site] = {}
    for stored in facts.of(Stored):
        if stored.tensor.born in members:
            parts = operands(stored.where.site)
            places.update({part.node: part for part, value in parts if value is stored.tensor})
    return list(places.values())


def complaint_about(
    fault: UnreadableTensor, facts: Facts, problem: str, fixes: list[Fix]
) -> Complaint:
    """Calls that read the same list are one mistake."""
    stored = storing_places(fault, facts)
    return Complaint(
        f"{_subject(fault)} {problem}",
        [related for place in stored for related in note(place, "it is put into the list here")],
        fixes,
        cause=stored[0].node if stored else None,
    )


def convert(fault: UnreadableTensor, facts: Facts, suffix: str) -> list[Fix]:
    """Adds `suffix` to the tensor; to a list's members where they are put in, if that is known."""
    given = argument(fault)
    if fault.given is fault.tensor:
        places = [given] if given else []
    else:
        places = storing_places(fault, facts)
    if not places and given is not None and fault.tensor in members_of(fault.given):
        each = edits.surround(given, f"[t{suffix} for t in ", "]")
        is_safe = _is_harmless(given, suffix, fault, facts)
        return [Fix(f"Convert each member with `{suffix}`", each, is_safe)]
    if not places:
        return []
    is_safe = all(_is_harmless(place, suffix, fault, facts) for place in places)
    if ".detach()" in suffix and any(
        is_snapshot(it, fault.tensor, fault.where, facts) for it in places
    ):
        suffix, is_safe = suffix + ".clone()", False
    changes = tuple(edit for place in places for edit in edits.append(place, suffix))
    return [Fix(f"Add `{suffix}` to {quoted(places[0], 'it')}", changes, is_safe)]


def _is_harmless(place: Site, suffix: str, fault: UnreadableTensor, facts: Facts) -> bool:
    tensor, where = fault.tensor, fault.where
    if fault.given is not tensor and not is_only_read_as_array(place, where, facts):
        return False  # other users of the list may need its members as they are
    if ".cpu()" in suffix and not may_copy(place, tensor, where, facts):
        return False
    return not fault.requires_grad or may_detach(place, tensor, where, facts)
