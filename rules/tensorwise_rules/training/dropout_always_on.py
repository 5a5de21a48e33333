"""`F.dropout` is called in a module without `training=`.

The function knows nothing of the module's mode, and its default is `training=True`. So it keeps
dropping activations after `eval()`, and predictions are random and worse than they should be.
An `nn.Dropout` that is made inside `forward` does the same, since `eval()` never reaches it.
So does the `dropout_p` of `scaled_dot_product_attention`, unless it is set to 0 in evaluation.

Reported:

    class Net(nn.Module):
        def forward(self, x):
            return F.dropout(x, 0.5)

Instead:

    class Net(nn.Module):
        def forward(self, x):
            return F.dropout(x, 0.5, training=self.training)

To keep it on by choice, write `training=True`. It is not reported where the program never drops
anything there, as with a rate of 0, nor under a flag whose other arm has ordinary dropout.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied, Attempted
from tensorwise.model.facts.core import Program
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of, walk
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.models import is_in_constructor
from tensorwise_rules.queries.operands import callee_of
from tensorwise_rules.training._throwaway import is_throwaway

DROPOUTS = {f"torch.nn.functional.dropout{rank}" for rank in ("", "1d", "2d", "3d")}
LAYERS = {f"torch.nn.Dropout{rank}" for rank in ("", "1d", "2d", "3d")}
ATTEMPTS = "dropout() dropout1d() dropout2d() dropout3d()"


@rule("training/dropout-always-on", Severity.WARNING, consults=ATTEMPTS)
def check(program: Program, facts: Facts) -> Iterator[Complaint]:
    file = program.where.site.file
    if "dropout" not in file.text.lower():
        return
    for name, site, call in imports.named_calls(file):
        if name in LAYERS and is_throwaway(site) and _always_drops(site, 0, facts):
            message = "this layer is new on every call, so it keeps dropping after `eval()`"
            yield Complaint(f"{message}: make it in `__init__`", at=site)
        if name not in DROPOUTS or imports.has_spread(call) or argument_node(call, 2, "training"):
            continue
        module = _module_name(site)
        if module is None or not _runs_in_evaluation(site) or not _always_drops(site, 1, facts):
            continue
        yield Complaint(
            f"`{site.at(call.func).text}` has no `training=`, so it keeps dropping after `eval()`",
            fixes=edits.keyword_fixes("Pass `{}`", site, "training", f"{module}.training"),
            at=site,
        )


@rule("training/dropout-always-on", Severity.WARNING, watch="scaled_dot_product_attention")
def check_attention(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    """It has no `training=`, so the rate itself must be 0 in evaluation."""
    site, rate = fact.where.site, fact.operands.get("dropout_p")
    module, name = next(iter(fact.where.objects), None), _module_name(site)
    if module is None or name is None or module.vars.get("training") is not False:
        return
    given = argument_node(site.node, 4, "dropout_p")
    if given is None or not isinstance(rate, float) or rate <= 0:
        return
    if not facts.may_blame(fact.where) or _is_chosen(site, [given]):
        return
    text = f"{edits.grouped(site.at(given))} if {name}.training else 0.0"
    yield Complaint(
        "`dropout_p` takes no notice of the module's mode, so this keeps dropping after `eval()`",
        fixes=edits.replacing_fixes("Drop only while training", site.at(given), text),
        assumptions=assumptions_of(rate),
    )


def _drops_nothing(site: Site, facts: Facts) -> bool:
    """The method was run, and the rate was 0 every time that it got here, if it did."""
    if site.scope not in facts.followed:
        return False
    for attempt in facts.of(Attempted):
        layer = attempt.where.layer
        places = (attempt.where.site, layer and layer.site)
        if any(place and place.node is site.node for place in places):
            rate = attempt.args[1] if len(attempt.args) > 1 else attempt.kwargs.get("p")
            if not isinstance(rate, (int, float)) or rate != 0:
                return False
    return True


def _module_name(site: Site) -> str | None:
    """`self`, in a method of a class that has a `forward`."""
    method = site.scope
    owner = site.file.parent(method)
    if not isinstance(method, ast.FunctionDef) or not isinstance(owner, ast.ClassDef):
        return None
    has_forward = any(getattr(member, "name", None) == "forward" for member in owner.body)
    is_static = {"staticmethod", "classmethod"} & set(map(ast.unparse, method.decorator_list))
    if not (owner.bases and has_forward and method.args.args) or is_static:
        return None
    return method.args.args[0].arg


def _runs_in_evaluation(site: Site) -> bool:
    """Whether `forward` leads here in any mode. A dropout layer that is redefined so means it."""
    owner = site.file.parent(site.scope)
    assert isinstance(owner, ast.ClassDef)
    if any(imports.dotted_name(site.file, base) in LAYERS for base in owner.bases):
        return False
    methods = {member.name: member for member in owner.body if isinstance(member, ast.FunctionDef)}
    reached = [methods["forward"]] if "forward" in methods else []
    for method in reached:
        for use in walk(method):
            callee = methods.get(use.attr) if isinstance(use, ast.Attribute) else None
            if callee and callee not in reached:
                above = (it for it in method.body if it.lineno < getattr(use, "lineno", 0))
                exits = (it for it in above if site.at(it).has(ast.Return))
                if not any(map(_tests_mode, (*site.file.ancestors(use), *exits))):
                    reached.append(callee)
    return site.scope in reached


def _tests_mode(node: ast.AST) -> bool:
    """Or multiplies a rate by it."""
    test = node.test if isinstance(node, (ast.If, ast.IfExp)) else None
    parts = walk(test) if test else (node.left, node.right) if isinstance(node, ast.BinOp) else ()
    return any(getattr(part, "attr", None) == "training" for part in parts)


def _always_drops(site: Site, position: int, facts: Facts) -> bool:
    """Not so if the method reads the mode in a test, or leaves the choice to its caller."""
    rate = argument_node(site.node, position, "p")
    if (isinstance(rate, ast.Constant) and not rate.value) or _drops_nothing(site, facts):
        return False
    stores = bindings.stores(site.at(rate)) if isinstance(rate, ast.Attribute) else ()
    if any(getattr(site.at(it).scope, "name", "") in ("train", "eval") for it in stores):
        return False
    reads_mode = any(map(_tests_mode, walk(site.scope)))
    return not (reads_mode or _is_chosen(site, [*site.conditions, rate]) or _is_switched(site))


def _is_switched(site: Site) -> bool:
    """By a flag that is set after construction, or whose other arm drops only in training."""
    flags = (it.attr for test in site.conditions for it in nodes_of(test, ast.Attribute))
    members = (it for flag in flags for it in bindings.members_in([site.file], flag))
    if any(it.is_store and not is_in_constructor(it) for it in members):
        return True
    given = argument_node(site.node, 0, "input")
    return given is not None and any(
        _follows_mode(site.at(call)) and call.args and bindings.is_same_path(call.args[0], given)
        for part in _alternatives(site)
        for call in nodes_of(part, ast.Call)
    )


def _alternatives(site: Site) -> Iterator[ast.AST]:
    """The code of its method that runs instead of it."""
    around = {site.node, *site.ancestors}
    for branch in walk(site.scope):
        arms: list[list[ast.AST]] = []
        if isinstance(branch, ast.IfExp):
            arms = [[branch.body], [branch.orelse]]
        elif isinstance(branch, ast.If):
            rest = lines.below(site.at(branch)) if isinstance(branch.body[-1], ast.Return) else ()
            arms = [[*branch.body], [*branch.orelse, *(it.node for it in rest)]]
        for own, other in zip(arms, reversed(arms), strict=True):
            yield from () if around.isdisjoint(own) else other


def _follows_mode(call: Site) -> bool:
    if imports.called_name(call) in DROPOUTS:
        return call.has_member("training")
    layer = (callee := callee_of(call)) and bindings.bound_value(callee)
    return layer is not None and imports.called_name(layer) in LAYERS


def _is_chosen(site: Site, parts: list[ast.expr | None]) -> bool:
    """By an argument of the method."""
    method = site.scope
    assert isinstance(method, ast.FunctionDef)
    parameters = {parameter.arg for parameter in (*method.args.args[1:], *method.args.kwonlyargs)}
    return any(parameters & loaded_names(part) for part in parts if part)
