"""`requires_grad` is misspelled, or set on a module, so nothing is frozen or unfrozen.

Python lets any attribute be assigned. `parameter.require_grad = False` only adds a new one, and so
does `module.requires_grad = False`: the flag belongs to each parameter.

Reported:

    backbone = nn.Linear(4, 4)
    for parameter in backbone.parameters():
        parameter.require_grad = False

Instead:

    backbone = nn.Linear(4, 4)
    for parameter in backbone.parameters():
        parameter.requires_grad = False

A misspelling is not reported where the flag already has that value, as on a constant.

The fix is unsafe: it changes which weights are trained.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Assigned
from tensorwise.model.facts.log import Facts
from tensorwise.model.module_tree import all_tensors
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import members_named
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import own_methods
from tensorwise_rules.queries.operands import owner_of, quoted

MISSPELLINGS = """.require_grad .required_grad .requires_grads .require_grads .requiresGrad
    .requiresgrad .requires_gradient .requires_grad_ .require_grad_"""
LISTING = ("parameters", "named_parameters")


@rule("autograd/ineffective-flag", Severity.WARNING, watch=f"{MISSPELLINGS} .requires_grad")
def check(assigned: Assigned, facts: Facts) -> Iterator[Complaint]:
    site, owner, name = assigned.where.site, assigned.owner, assigned.name[1:]
    assert isinstance(site.node, ast.Attribute)
    if isinstance(owner, Instance):
        if owner.is_module and not _is_read(site, owner, facts):
            if _misses_a_parameter(assigned, owner, facts):
                yield _on_module(site, site.at(site.node.value))
    elif _is_misspelled(assigned) and not _is_harmless(assigned, facts):
        respelling = edits.replace_end(site, name, "requires_grad")
        yield Complaint(
            f"assigning `{name}` has no effect on gradients: the flag is `requires_grad`",
            fixes=[Fix("Spell it `requires_grad`", (respelling,))],
        )


def _is_misspelled(assigned: Assigned) -> bool:
    is_tensor = isinstance(assigned.owner, Tensor) or _is_each_parameter(assigned.where.site)
    return is_tensor and assigned.name in MISSPELLINGS.split()


def _is_harmless(assigned: Assigned, facts: Facts) -> bool:
    """The flag has that value already, and would have it with every misspelling mended."""
    alike = (
        other
        for other in facts.of(Assigned)
        if other.owner is assigned.owner
        or (_is_each_parameter(other.where.site) and _is_each_parameter(assigned.where.site))
    )
    return all(
        isinstance(other.value, int) and other.flags == {bool(other.value)}
        for other in alike
        if _is_misspelled(other)
    )


def _is_each_parameter(site: Site) -> bool:
    """Whether the owner is the variable of a loop over some model's `parameters()`."""
    binding = bindings.last_binding(owner_of(site) or site)
    loop = binding and binding.statement.node
    return isinstance(loop, ast.For) and site.at(loop.iter).has_member(*LISTING)


def _is_read(site: Site, module: Instance, facts: Facts) -> bool:
    """A class may keep a setting of its own under that name."""
    assert isinstance(site.node, ast.Attribute)
    if any(method.node is site.scope for method in module.cls.all_methods):
        if isinstance(site.node.value, ast.Name):
            return True
    if any(
        method.constants(site.node.attr)
        for method in own_methods(module)
        if not method.file.is_installed
    ):
        return True  # by `getattr`
    return any(
        isinstance(node.ctx, ast.Load)
        and (facts.owners.get(node) in module.cls.mro or site.at(node).text == site.text)
        for node in members_named(site.file, site.node.attr)
    )


def _misses_a_parameter(assigned: Assigned, module: Instance, facts: Facts) -> bool:
    """And the program does not go on to set them all in the right way."""
    value = assigned.value
    with facts.seen.at(None):
        at_last = [parameter.requires_grad for _, parameter in all_tensors(module)]
    return isinstance(value, bool) and (not value) in assigned.flags and (not value) in at_last


def _on_module(site: Site, module: Site) -> Complaint:
    value, fixes = bindings.assigned_value(site), []
    if value and bindings.is_only_target(site):
        call = f"{module.text}.requires_grad_({value.text})"
        fixes = edits.replacing_fixes("Use `{}`", site.statement, call)
    return Complaint(
        f"{quoted(module, 'this')} is a module, so assigning this attribute changes none of its "
        "parameters: call `requires_grad_()`",
        fixes=fixes,
    )
