"""Finds the step at which a value lost its graph, and undoes it."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tensorwise.base.results import Fix
from tensorwise.model.facts.core import Operation
from tensorwise.model.provenance import MAX_STEPS
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import callee_of, expression_of, quoted, tensors_within

WRAPPERS = ("tensor", "from_numpy", "Variable")
MAX_ASSIGNMENTS = 2
LEAVING = ("item", "numpy", "tolist")


class Cut(NamedTuple):
    step: Tensor
    site: Site
    kind: str  # "detached", "wrapped", "discrete", "frozen" or "mode"

    @property
    def reason(self) -> str:
        name = quoted(self.site, quoted(callee_of(self.site), "this step"))
        detaching = "`.detach()`" if self.step.op == "detach" else "`.data`"
        return {
            "detached": f"{detaching} forgets how the value was computed",
            "wrapped": f"{name} makes a new tensor with no history",
            "discrete": f"{name} gives {self.step.dtype} values, which have no gradient",
            "frozen": "the parameters that compute it are all frozen",
            "mode": "it is computed with autograd off",
        }[self.kind]


def find_cut(tensor: Tensor) -> Cut | None:
    """The latest one, looking at first operands first: a detached target is no mistake."""
    seen, pending = {tensor}, [tensor]
    frozen = None
    while pending and len(seen) < MAX_STEPS:
        step = pending.pop()
        if step.site is not None and (kind := _kind(step, step.site)):
            if kind != "frozen":
                return Cut(step, step.site, kind)
            frozen = frozen or Cut(step, step.site, kind)
        earlier = [t for t in step.inputs if t not in seen and not t.is_parameter]
        pending += earlier[::-1]
        seen.update(earlier)
    return frozen


def _kind(step: Tensor, site: Site) -> str | None:
    if step.op in WRAPPERS:
        return "wrapped" if _wraps_graph(site) else None
    if step.node is not None or not step.op:
        return None
    if step.op in ("detach", "data") and any(t.requires_grad or t.node for t in step.inputs):
        return "detached"
    if not any(t.requires_grad for t in step.inputs):
        return "frozen" if any(t.is_parameter for t in step.inputs) else None
    if step.op.endswith("_like") or step.op.startswith("new_"):
        return None
    return "discrete" if step.dtype and not step.dtype.differentiable else "mode"


def _wraps_graph(site: Site) -> bool:
    data = site.args[:1] if isinstance(site, Operation) else ()
    if any(tensor.node for tensor in tensors_within(data)):
        return True
    parts = bindings.parts_behind(site, MAX_ASSIGNMENTS)
    return any(isinstance(part, ast.Attribute) and part.attr in LEAVING for part in parts)


def mend(cut: Cut) -> list[Fix]:
    site = cut.site
    match cut.kind, site.node:
        case "detached", ast.Attribute() | ast.Call(func=ast.Attribute(), args=[]):
            words = site.text[site.text.rindex(".") :]
            if "\n" not in words:
                return [Fix(f"Remove `{words}`", (edits.replace_end(site, words, ""),))]
        case "wrapped", ast.Call(args=[data, *_]) if isinstance(site, Operation):
            return _unwrap(site, site.at(data), site.args[0])
    return []


def _unwrap(site: Site, data: Site, value: Value) -> list[Fix]:
    match data.node:
        case (
            ast.Call(func=ast.Attribute(value=inner, attr="item" | "detach"), args=[])
            | ast.Attribute(value=inner, attr="data")
        ):
            data = data.at(inner)
        case _ if not isinstance(value, Tensor):
            members = list(members_of(value))
            if not members or not all(isinstance(m, Tensor) and m.node for m in members):
                return []
            torch, imports = edits.module_name(site, "torch")
            change = edits.replace(site, f"{torch}.stack({data.text})")
            return [Fix(f"Join them with `{torch}.stack`", (*imports, change))]
    statement = site.statement
    if statement.text.replace(" ", "") == f"{data.text}={site.text}".replace(" ", ""):
        return [Fix("Remove this line", lines.remove(statement))]
    change = edits.replace(site, edits.grouped(data))
    return [Fix(f"Use {quoted(data, 'the tensor')} itself", (change,))]


def loss_expression(site: Site, root: Tensor) -> Site | None:
    """What `backward` is called on, looking through a GradScaler."""
    if root.op == "scale" and root.site is not None and root.inputs:
        return expression_of(root.site, root.inputs[0])
    return expression_of(site, root)
