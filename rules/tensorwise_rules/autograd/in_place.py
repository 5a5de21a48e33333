"""A tensor is changed in place although the backward pass still needs it.

Many operations save their input or their result to compute gradients later: `sigmoid` and `relu`
save their result, `a * b` its operands. `+=`, `x[i] = …`, methods that end in `_` and
`inplace=True` overwrite such a value. Torch notices only in `backward()`, far from the cause.

Reported:

    weight = torch.ones(3, requires_grad=True)
    gate = torch.sigmoid(weight)
    gate += 1
    gate.sum().backward()

Instead:

    weight = torch.ones(3, requires_grad=True)
    gate = torch.sigmoid(weight)
    gate = gate + 1
    gate.sum().backward()

The fix is unsafe: other names for the same tensor no longer see the change.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.base.source import Located
from tensorwise.model.facts.autograd import ModifiedBeforeBackward
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.autograd._rewrites import changed_part, out_of_place
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.arrival import line_of
from tensorwise_rules.queries.bindings import is_same_path
from tensorwise_rules.queries.operands import calls_directly, class_name, note, quoted, receiver_of
from tensorwise_rules.queries.words import abridged


@rule("autograd/in-place", Severity.ERROR)
def check(fault: ModifiedBeforeBackward) -> Iterator[Complaint]:
    write, node, saved = fault.write, fault.node, fault.saved
    assert write.site is not None
    site, saver = write.site, node.site
    if write.layer and write.layer.site and not calls_directly(site, write.layer):
        site = write.layer.site
    if node.layer and saver and not calls_directly(saver, node.layer):
        saver = node.layer.site
    user = class_name(node.layer) if node.layer else node.op
    related = note(saver, f"`{user}` saves its {saved.role} here")
    related += note(fault.where.site, "the backward pass needs it here, and raises")
    if saved.tensor.owner.is_parameter and write.op == "step":
        message = (
            f"{quoted(site, 'the optimizer')} changes weights that a later backward pass still "
            "needs: step after that pass, or compute its loss anew after the step"
        )
        yield Complaint(message, related, _step_later(site, fault.where.site), at=site)
        return
    target = changed_part(site) if site is write.site else None
    name = abridged(target) if target else f"the {saved.role} of `{user}`"
    yield Complaint(
        f"{name} is changed in place here, but the backward pass of "
        f"`{user}`{f' ({line_of(saver, site)})' if saver else ''} needs its old value",
        related,
        _copy_when_read(saved.tensor) + out_of_place(write.site, write.layer),
        at=site,
    )


def _copy_when_read(saved: Tensor) -> list[Fix]:
    """A slice shares its storage, so writing any other part of the tensor spoils it too."""
    site = saved.site
    is_read = site and isinstance(site.node, ast.Subscript) and not site.is_store
    if site is None or saved.op != "getitem" or not is_read:
        return []
    return [Fix(f"Use a copy of {quoted(site, 'the slice')}", edits.append(site, ".clone()"))]


def _step_later(step: Site, backward: Site) -> list[Fix]:
    """Unless the optimizer is used in between, as to clear its gradients."""
    first, last = step.statement, backward.statement
    block: list[Located] = [*lines.block_of(first)]
    optimizer = receiver_of(step)
    if last.node not in block or optimizer is None:
        return []
    between = block[block.index(first.node) + 1 : block.index(last.node) + 1]
    parts = (node for statement in between for node in walk(statement))
    if not between or any(is_same_path(part, optimizer.node) for part in parts):
        return []
    return [Fix("Step after that backward pass", lines.move(first, last, after=True))]
