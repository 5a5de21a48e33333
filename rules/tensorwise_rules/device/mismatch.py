"""An operation mixes tensors from two devices.

Torch never moves data by itself. A DataLoader's batches and new tensors such as `torch.zeros(n)`
start on the CPU, and so does a model until `.to(device)` is called. The mistake only shows on a
machine with a GPU; Tensorwise finds it on any.

Reported:

    model = nn.Linear(4, 2).to("cuda")
    scores = model(torch.zeros(8, 4))

Instead:

    model = nn.Linear(4, 2).to("cuda")
    scores = model(torch.zeros(8, 4, device="cuda"))

The parts of a loader's batch that the model or its loss needs are moved in one line.
The fix is unsafe: later code that expects the tensor on the CPU gets it on the GPU.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.devices import DeviceMismatch
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry, origin
from tensorwise.model.values.containers import List, members_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.objects import Builtin, Scope
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.registry import Op
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.device._batches import batch_binding, move_batch
from tensorwise_rules.device._holders import left_behind
from tensorwise_rules.device._modules import owner, stray_layer
from tensorwise_rules.device._placing import bare_cuda, device_words, move_value
from tensorwise_rules.device._words import anchor_note, anchor_on, stray_on
from tensorwise_rules.queries.arrival import entry, follows_discarded_conversion, module_calls
from tensorwise_rules.queries.operands import (
    callee_of,
    expression_of,
    note,
    operands,
    operation_name,
    quoted,
    step_place,
    tensors_within,
)
from tensorwise_rules.queries.words import called, subject


@rule("device/mismatch", Severity.ERROR)
def check(fault: DeviceMismatch, facts: Facts) -> Iterator[Complaint]:
    if left_behind(fault) or follows_discarded_conversion(fault.stray, "device", facts):
        return
    if follows_discarded_conversion(fault.anchor, "device", facts):
        return
    if (layer := owner(fault)) is not None:
        yield stray_layer(fault, layer)
    elif fault.op == "getitem" and fault.stray_device == CPU:
        yield _stray_index(fault)
    else:
        yield _stray_tensors(fault, facts)


def _stray_index(fault: DeviceMismatch) -> Complaint:
    where, site = fault.where, fault.where.site
    index = expression_of(site, fault.anchor)
    return Complaint(
        f"{subject(where, fault.stray)} is on the CPU, so it "
        f"cannot be indexed by {called(index, fault.anchor, where)}, which is {anchor_on(fault)}",
        anchor_note(fault),
        edits.suffix_fixes("Move the index with `{}`", index, ".cpu()"),
    )


def _stray_tensors(fault: DeviceMismatch, facts: Facts) -> Complaint:
    """An op may have several misplaced operands, as an LSTM has two states. One fix moves all."""
    complaint = _stray_tensor(fault, fault.stray, facts)
    fixes = [
        fix
        for other in tensors_within(tuple(fault.operands.values()))
        if other.device == fault.stray_device and other.shape
        if other is not fault.stray and not other.is_parameter
        for fix in _stray_tensor(fault, other, facts).fixes[:1]
    ]
    if complaint.fixes and fixes:
        complaint.fixes = edits.merged([complaint.fixes[0], *fixes])
    return complaint


def _stray_tensor(fault: DeviceMismatch, stray: Tensor, facts: Facts) -> Complaint:
    where = fault.where
    first = origin(stray, "device")
    site, scope = where.site, where.scope
    given = expression_of(site, stray)
    other = quoted(expression_of(site, fault.anchor), "the other operand")
    if where.layer is not None and expression_of(site, fault.anchor) is None:
        other = operation_name(where)
    in_model = any(module is not where.layer for _, module in module_calls(where))
    if (arrival := entry(where, stray, "device")) is not None:
        call, given = arrival
        site, scope, in_model = call.site, call.scope, call is not module_calls(where)[0][0]
        if fault.anchor.is_parameter:
            other = quoted(callee_of(site), "the model")

    fixes = _move_with(first, fault, scope, site, in_model)
    if first.site and _is_made_here(first, stray, site):
        if words := device_words(where, scope, first.site, fault.anchor_device, in_model):
            fixes += edits.keyword_fixes("Create it with `{}`", first.site, "device", words)
    words = device_words(where, scope, site, fault.anchor_device, in_model)
    model = callee_of(site) if arrival and fault.anchor.is_parameter else None
    if words is None and model and edits.is_atom(model):
        words = f"next({model.text}.parameters()).device"
    if words is None and (partner := expression_of(site, fault.anchor)) and partner.is_path:
        words = f"{partner.text}.device"
    batch = batch_binding(given) if given and first.op == "collate" else None
    if batch and words:
        fixes += move_batch(batch, scope, words, facts)
    if given is None and (state := _group_with(site, stray)) is not None:
        given, each = state, edits.surround(state, f"tuple(part.to({words}) for part in ")
        fixes += [Fix(f"Move each part with `.to({words})`", each)] if words else []
    elif given is None and (spread := _spread_with(site, stray)) is not None:
        given, each = spread, edits.as_pairs(spread, f"name: part.to({words}) for name, part")
        fixes += [Fix(f"Move each part with `.to({words})`", each)] if words else []
    elif given is not None and words is not None and not given.is_store:
        title = f"Move {quoted(given, 'it')} with `.to({words})`"
        fixes.append(Fix(title, move_value(given, words)))
    made = "the DataLoader's batches start" if first.op == "collate" else "it is put"
    return Complaint(
        f"{called(given, stray, where)} is {stray_on(fault)}, but {other} is {anchor_on(fault)}",
        note(step_place(first), f"{made} {stray_on(fault)} here") + anchor_note(fault),
        fixes,
        cause=batch.statement.node if batch else first.born,
        at=site,
    )


def _group_with(site: Site, tensor: Tensor) -> Site | None:
    """An operand such as an LSTM's state, which holds the tensor among others."""
    for part, value in operands(site):
        members = list(members_of(value)) if isinstance(site.node, ast.Call) else []
        if tensor in members and all(isinstance(member, Tensor) for member in members):
            return part if isinstance(value, (tuple, List)) else None
    return None


def _spread_with(site: Site, tensor: Tensor) -> Site | None:
    """The `batch` of `model(**batch)`."""
    if not isinstance(site, Operation) or tensor not in site.kwargs.values():
        return None
    spreads = [k.value for k in getattr(site.node, "keywords", ()) if k.arg is None]
    return site.at(spreads[0]) if len(spreads) == 1 else None


def _move_with(
    first: Tensor, fault: DeviceMismatch, scope: Scope, use: Site, in_model: bool
) -> list[Fix]:
    """A bare `.cuda()` picks the current GPU, which need not be the model's."""
    site = bare_cuda(first)
    if site is None or site.scope is not use.scope or not site.text.endswith("cuda()"):
        return []
    words = device_words(fault.where, scope, site, fault.anchor_device, in_model)
    change = edits.replace_end(site, "cuda()", f"to({words})")
    return [Fix(f"Use `.to({words})`", (change,))] if words else []


def _is_made_here(first: Tensor, stray: Tensor, use: Site) -> bool:
    """By a function that takes `device=`, near its use, and from no other tensor."""
    site = first.site
    if not isinstance(site, Operation) or first.inputs or site.scope is not use.scope:
        return False
    takes_device = isinstance(site.callee, Op) or (
        isinstance(site.callee, Builtin) and site.callee.name in ("torch.tensor", "torch.as_tensor")
    )
    if not takes_device or "generator" in site.kwargs or first.op == "normal":
        return False
    is_whole_dataset = any(loop not in site.ancestors for loop in use.loops[:1])
    roots = [tensor for tensor in ancestry(stray) if not tensor.inputs]
    return roots == [first] and not (is_whole_dataset and stray.shape != first.shape)
