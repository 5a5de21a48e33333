"""An assignment is meant to change a model's layer, and changes nothing that the model computes.

A layer makes its weights when it is built, so assigning `out_features` later only changes what is
printed. And a layer that is assigned under a name which the model's code never reads, such as `fc`
where the head is called `classifier`, or on a wrapper and not on the model inside, is never called.

Reported:

    model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 10))
    model[1].out_features = 2
    scores = model(torch.randn(3, 4))

Instead:

    model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 10))
    model[1] = nn.Linear(8, 2)
    scores = model(torch.randn(3, 4))

A size is not reported if the program also replaces weights, as pruning does, or reads it again.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Assigned
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.models import LayerAdded
from tensorwise.model.facts.training import ModelCalled
from tensorwise.model.module_tree import all_tensors, children, walk
from tensorwise.model.values.objects import Function, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import library_name
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import members_named
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import is_part, own_methods
from tensorwise_rules.queries.operands import class_name, quoted

SIZES = """.in_features .out_features .in_channels .out_channels .num_features .num_embeddings
    .embedding_dim"""
REWEIGHING = """.weight= .data= .groups= ._parameters .register_parameter .set_ .resize_
    builtins.setattr"""
FETCHING = ".children .named_children .get_submodule ._modules builtins.getattr"
LISTING = f"{FETCHING} .modules .named_modules .__dict__"
ITERATING = (ast.Subscript, ast.For, ast.comprehension, ast.Compare)
WRAPPERS = ("DataParallel", "DistributedDataParallel")


@rule("api/ineffective-assignment", Severity.WARNING, watch=SIZES)
def check_size(assigned: Assigned, facts: Facts) -> Iterator[Complaint]:
    site, layer, name = assigned.where.site, assigned.owner, assigned.name[1:]
    if not isinstance(layer, Instance) or layer.cls.site or not facts.may_blame(assigned.where):
        return
    old, weight = layer.vars.get(name), layer.vars.get("weight")
    if not isinstance(old, int) or not isinstance(assigned.value, int) or old == assigned.value:
        return
    with facts.seen.at(None):
        if not isinstance(weight, Tensor) or layer.vars.get("weight") is not weight:
            return
    if _is_replaced(site):
        return  # a new layer takes its place
    if facts.uses(REWEIGHING, *facts.memo(_files)):
        return  # the program gives some layer other weights by hand
    later = (it for it in _reads(facts, name) if it.file is not site.file or it.span > site.span)
    if old in (weight.shape or ()) and all(map(_is_printed, later)):
        yield Complaint(
            f"assigning `{name}` does not resize the weights of this {class_name(layer)}, which "
            f"stay made for {old}: put a new layer in its place"
        )


@rule("api/ineffective-assignment", Severity.WARNING)
def check_layer(added: LayerAdded, facts: Facts) -> Iterator[Complaint]:
    site, owner, name = added.where.site, added.owner, added.attribute
    if any(method.node is site.scope for method in owner.cls.all_methods):
        return  # a class may keep what it likes
    match site.statement.node:
        case ast.Assign(targets=[ast.Attribute(value=holder)], value=ast.Call()):
            subject = site.at(holder)
        case _:
            return
    if not all_tensors(added.layer) or not facts.may_blame(added.where):
        return
    with facts.seen.at(None):
        is_open = not facts.may_blame(owner) or "forward" in owner.vars
    if is_open or owner.cls.find(name) is not MISSING:
        return
    if not isinstance(owner.cls.find("forward"), Function) and class_name(owner) not in WRAPPERS:
        return
    called = {it.model for it in facts.of(ModelCalled) if it.where.time > added.where.time}
    fetches = facts.uses(FETCHING, site.file)
    if added.layer in called or any(it.node.lineno >= site.node.lineno for it in fetches):
        return
    users = {part for model in called for _, part in walk(model) if is_part(owner, part)}
    if not users or any(_may_reach(it, name, it is owner, facts) for it in users):
        return
    ran = (it for it in facts.owners if getattr(it, "attr", None) == name and _is_read(it))
    for read in (*ran, *(it.node for it in _reads(facts, name))):
        if facts.owners.get(read, owner.cls) in owner.cls.mro:
            return
    literals = (it for file in facts.memo(_files) for it in nodes_of(file.tree, ast.Constant))
    if any(it.value == name for it in literals):
        return  # a member may be fetched by a string from anywhere
    inner = [key for key, child in children(owner) if isinstance(child.vars.get(name), Instance)]
    hint, fixes = "", []
    if len(inner) == 1 and str(inner[0]).isidentifier():
        meant = f"{subject.text}.{inner[0]}.{name}"
        hint = f": did you mean `{meant}`?"
        fixes = edits.replacing_fixes("Assign `{}`", site, meant)
    yield Complaint(
        f"{quoted(subject, 'the model')} had no `{name}`, and nothing reads it, so this layer is "
        f"never called{hint}",
        fixes=fixes,
    )


def _reads(facts: Facts, name: str) -> list[Site]:
    return [it for it in bindings.members_in(facts.memo(_files), name) if _is_read(it.node)]


def _is_replaced(size: Site) -> bool:
    later = (it for it in nodes_of(size.file.tree, ast.Assign) if it.lineno >= size.node.lineno)
    layer = getattr(size.node, "value", size.node)
    return any(bindings.is_same_path(target, layer) for it in later for target in it.targets)


def _is_printed(read: Site) -> bool:
    match read.statement.node:
        case ast.Expr(ast.Call(callee)):
            return library_name(read.file, callee) == "builtins.print"
    return False


def _is_read(member: ast.AST) -> bool:
    return isinstance(getattr(member, "ctx", None), ast.Load)


def _files(facts: Facts) -> set[ParsedFile]:
    return {fact.where.site.file for fact in facts.records}


def _may_reach(module: Instance, name: str, is_owner: bool, facts: Facts) -> bool:
    """Whether code that runs after its constructor may get at such a child."""
    by_name = is_owner or module.is_installed
    return any(
        facts.uses(LISTING, it)
        or _indexes_itself(it)
        or (by_name and (it.constants(name) or it.has_member(name)))
        for it in own_methods(module)
        if not _only_builds(it)
    )


def _indexes_itself(method: Site) -> bool:
    own = [it.arg for it in nodes_of(method.node, ast.arg)[:1]]
    parents = (method.file.parent(it) for it in nodes_of(method.node, ast.Name) if it.id in own)
    return any(isinstance(it, ITERATING) for it in parents)


def _only_builds(method: Site) -> bool:
    """The constructor, or a method that only it calls."""
    name = getattr(method.node, "name", "")
    if name == "__init__" or (method.file.is_installed and name.startswith("_init")):
        return True
    uses = [method.at(it) for it in members_named(method.file, name)]
    callees = [getattr(getattr(it.parent, "func", None), "attr", None) for it in uses]
    callers = {getattr(it.scope, "name", None) for it in uses}
    return callers == {"__init__"} and {name, "apply"}.issuperset(callees)
