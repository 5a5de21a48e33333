"""A model is moved, but a tensor attribute or a plain list of layers stays on the CPU.

`Module.to` moves parameters, buffers and child modules. It does not look at other attributes, or
into lists and dicts. Layers in a plain list are missing from `parameters()` and checkpoints too.

Reported:

    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 2)
            self.scale = torch.ones(2)

        def forward(self, x):
            return self.layer(x) * self.scale

    scores = Scaled().cuda()(torch.zeros(8, 4).cuda())

Instead:

    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 2)
            self.register_buffer("scale", torch.ones(2), persistent=False)

        def forward(self, x):
            return self.layer(x) * self.scale

    scores = Scaled().cuda()(torch.zeros(8, 4).cuda())

`persistent=False` keeps the buffer out of `state_dict()`, so existing checkpoints still load.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.model.facts.devices import DeviceMismatch
from tensorwise.model.facts.log import Facts
from tensorwise.model.module_tree import is_module
from tensorwise.model.values.containers import Dict, members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.device._holders import left_behind
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.arrival import follows_discarded_conversion, line_of
from tensorwise_rules.queries.models import fits_container
from tensorwise_rules.queries.operands import layer_place, note
from tensorwise_rules.queries.words import device_name


@rule("device/left-behind", Severity.ERROR)
def check(fault: DeviceMismatch, facts: Facts) -> Iterator[Complaint]:
    holder = left_behind(fault)
    if holder is None or follows_discarded_conversion(fault.stray, "device", facts):
        return
    places = holder.places
    target, site = places[0], layer_place(fault.where)
    if isinstance(holder.value, Tensor):
        what, fixes = "a plain tensor attribute", [_register(holder.value, p) for p in places]
        site = fault.where.site
    else:
        kind = "dict" if isinstance(holder.value, Dict) else "list"
        what, fixes = f"a plain {kind}", [_wrap(holder.value, place) for place in places]
    found = [fix for fix in fixes if fix is not None]
    yield Complaint(
        f"`{target.text}` is {what} ({line_of(target, site)}), so it stays on the CPU when the "
        f"model is moved to {device_name(fault.anchor_device)}",
        note(target, "`.to()` moves only parameters, buffers and child modules"),
        edits.merged(found) if len(found) == len(fixes) else [],
        cause=target.node,
        at=site,
    )


def _register(tensor: Tensor, target: Site) -> Fix | None:
    statement, value = target.statement, bindings.assigned_value(target)
    if value is None or not bindings.is_only_target(target):
        return None
    if any(later.has_member("__init__") for later in lines.below(statement)):
        return None  # nothing can be registered before `super().__init__()`
    if tensor.requires_grad:
        nn, imports = edits.module_name(target, "torch.nn")
        changes = imports + edits.surround(value, f"{nn}.Parameter(")
        return Fix(f"Make it an `{nn}.Parameter`", changes) if tensor.node is None else None
    assert isinstance(target.node, ast.Attribute)
    start = target.span
    rest = target.file.line(start.end_line)[start.end_column :]
    head = start._replace(end_column=start.end_column + len(rest) - len(rest.lstrip(" =")))
    owner = target.at(target.node.value).text
    opening = Edit(head, f'{owner}.register_buffer("{target.node.attr}", ')
    return Fix("Register it as a buffer", (opening, edits.after(statement, ", persistent=False)")))


def _wrap(held: Value, target: Site) -> Fix | None:
    value = bindings.assigned_value(target)
    members = [member for member in members_of(held) if member is not MISSING]
    if all(map(is_module, members)):
        name = "Module"
    elif all(isinstance(member, Tensor) and member.is_parameter for member in members):
        name = "Parameter"
    else:
        return None
    if value is None or isinstance(value.node, ast.Tuple) or not fits_container(held, target):
        return None
    return edits.registering_fix(value, name + ("Dict" if isinstance(held, Dict) else "List"))
