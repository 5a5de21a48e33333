"""Finds the reduction that dropped an axis from a tensor, and makes it keep that axis."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.model.provenance import history
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import dropped_axes, operand
from tensorwise_rules.queries.bindings import later_reads
from tensorwise_rules.queries.flow import serves_only
from tensorwise_rules.queries.operands import all_written_for


def reduction_behind(tensor: Tensor) -> Tensor | None:
    """The reduction without `keepdim` from which the tensor has its shape."""
    for step in history(tensor):
        if step.shape != tensor.shape:
            break
        if dropped_axes(step) is not None:
            return step
    return None


def with_kept_axes(reduction: Tensor) -> Shape:
    dropped = dropped_axes(reduction) or ()
    return tuple(1 if axis in dropped else n for axis, n in enumerate(reduction.inputs[0].dims))


def _is_used_once(call: Site) -> bool:
    """Other uses of the result would meet the new axis too."""
    statement = call.statement.node
    if isinstance(statement, ast.Return):
        return False
    targets = statement.targets if isinstance(statement, ast.Assign) else ()
    names = (call.at(it) for target in targets for it in walk(target) if isinstance(it, ast.expr))
    return all(len(later_reads(name)) < 2 for name in names if name.is_path)


def keepdim_fixes(reduction: Tensor, use: Site) -> list[Fix]:
    """Nothing if the result has other uses than `use`."""
    site = reduction.site
    if site is None or not isinstance(site.node, ast.Call):
        return []
    is_inline = use.statement.node is site.statement.node
    if not is_inline and not _is_used_once(site):
        return []
    if not serves_only(site, lambda it: use.node in (it.parent, it.site.node)):
        return []
    change = edits.add_keyword(site, "keepdim", "True")
    if argument_node(site.node, None, "keepdim") is None:
        if "keepdim" in (reduction.operands or {}):
            written = all_written_for(site, operand(reduction, "keepdim"))
            if not written:
                return []
            change = edits.replace(written[-1], "True")
    return [Fix("Keep the reduced axis: `keepdim=True`", (change,))]
