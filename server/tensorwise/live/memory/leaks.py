"""From a container or total that holds graphs to the line that fills it, for the rule to judge."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tensorwise.base.results import Finding, Problem
from tensorwise.base.spelling import spell_bytes
from tensorwise.engine.run import Run
from tensorwise.live.probe.memory_keepers import Keeper, Key
from tensorwise.model.facts.autograd import Piled
from tensorwise.model.facts.core import Program
from tensorwise.model.values.dtypes import DTYPES
from tensorwise.model.values.tensor import Tensor
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import run_rules
from tensorwise.syntax.flow import Flow, Use, class_around
from tensorwise.syntax.graphs import drops_graph
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import FUNCTIONS, ParsedFile, Site
from tensorwise.syntax.resolving import Variable, variables
from tensorwise.syntax.suppressions import is_suppressed
from tensorwise.syntax.walking import nodes_of, walk

CODE = "memory/kept-graph"
_LEAST_SIZE = 1024  # below it, the cost lies in the graphs themselves, which cannot be weighed
_MOST_FILES = 100
_ADDING = frozenset({"append", "appendleft", "add", "extend", "insert"})


@dataclass(frozen=True)
class Keep:
    """A statement that adds to the keeper."""

    site: Site
    mention: Site  # of the keeper
    value: Site | None  # None when it adds many items at once


@dataclass(frozen=True)
class Leak:
    keeper: Keeper
    sites: list[Site]  # several, when any of them may be the one
    finding: Finding | None  # if there is just one
    part: str | None = None  # where whole records are kept: the tensor that is likeliest wanted

    @property
    def cure(self) -> str:
        fixes = self.finding.fixes if self.finding else ()
        return fixes[0].edits[-1].text.lstrip(")") if fixes else f"{self.part or ''}.detach()"

    @property
    def amount(self) -> str:
        return _amount(self.keeper)


def _amount(keeper: Keeper) -> str:
    results = "every term was" if keeper["total"] else f"{keeper['graphs']:,} results were"
    graphs = f"the record of how {results} computed"
    if keeper["size"] < _LEAST_SIZE:
        return graphs
    return f"{graphs} ({spell_bytes(keeper['size'])} of tensors)"


def find_leaks(
    keepers: Sequence[Keeper],
    files: Sequence[str],
    workspace: Workspace,
    problems: list[Problem],
    when: str = "between two stops",
) -> list[Leak]:
    """The largest first. Leaves out the keepers whose graphs a backward pass may still need."""
    if not keepers or not files:
        return []
    flow = Flow([workspace.parsed(Path(file)) for file in files[:_MOST_FILES]])
    keepers = sorted(keepers, key=lambda it: -it["size"])
    return [leak for it in keepers if (leak := _leak(it, flow, workspace, problems, when))]


def _leak(
    keeper: Keeper, flow: Flow, workspace: Workspace, problems: list[Problem], when: str
) -> Leak | None:
    mentions, keys = _mentions(keeper, flow)
    written = [keep for site in mentions if (keep := _keep(site, keys, keeper["total"]))]
    keeps = [keep for keep in written if _may_leak(keep)]
    if not mentions or (not keeps and (written or keeper["total"])):
        return None
    spent = [keep for keep in keeps if _follows_backward(keep)]
    keeps = spent or keeps
    sites, fields = [keep.site for keep in keeps], keeper["fields"]
    if any(is_suppressed(site, CODE) for site in sites):
        return None
    value = keeps[0].value if len(keeps) == 1 else None
    found = (_part(value, field["keys"]) for field in fields) if value else ()
    parts = list({part.node: part for part in found if part}.values())
    tensors = [Tensor(() if it["scalar"] else None, DTYPES.get(it["dtype"])) for it in fields]

    site = (sites or mentions)[0]
    run = Run(site.file, workspace, False, None)
    run.site = site
    if len(flow.files) == 1:
        run.record(Program())
    run.record(Piled(keeper["path"], mentions, list(flow.files), parts, tensors, bool(spent)))
    for rule, complaint in run_rules(run.facts, problems, {CODE}, faults_only=False):
        message = f"{complaint.message}. It grew {when}, and held {_amount(keeper)}"
        part = None if parts else _part_of_record(keeper, value)
        if part:
            message += f". Keep only the parts that you need, detached, as in `{part}.detach()`"
        finding = Finding(CODE, rule.severity, site.span, message, fixes=tuple(complaint.fixes))
        return Leak(keeper, sites, finding if len(sites) == 1 else None, part)
    return None


def _part_of_record(keeper: Keeper, value: Site | None) -> str | None:
    """A record, such as a model's output, has no `detach` of its own."""
    if not all(field["suffix"] for field in keeper["fields"]):
        return None
    field = min(keeper["fields"], key=lambda it: (it["scalar"], len(it["keys"])))
    is_plain = value and isinstance(value.node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
    return f"{value.text if value and is_plain else ''}{field['suffix']}"


def _mentions(keeper: Keeper, flow: Flow) -> tuple[list[Site], list[Key]]:
    """Of the last name in the keeper's path, and the keys that follow that name."""
    steps = keeper["steps"]
    last = max(at for at, step in enumerate(steps) if step["form"] != "item")
    form, name = steps[last]["form"], str(steps[last]["key"])
    named = (site for file in flow.files for site in _named(file, name))
    candidates = flow.members(name) if form == "attribute" else named
    sites = [site for site in candidates if _is_keeper(site, form, keeper)]
    for parameter in [it for site in sites for it in flow.parameters(Use(site)) or ()]:
        sites += map(parameter.at, _variable(parameter).reads)
    unique = {site.node: site for site in sites}
    return list(unique.values()), [step["key"] for step in steps[last + 1 :]]


def _named(file: ParsedFile, name: str) -> list[Site]:
    return [Site(file, node) for node in nodes_of(file.tree, ast.Name) if node.id == name]


def _variable(site: Site) -> Variable:
    return variables(site.file).named(getattr(site.node, "arg", None) or site.text, site.node)


def _is_keeper(site: Site, form: str, keeper: Keeper) -> bool:
    match site.node:
        case ast.Attribute() if getattr(site.file.parent(site.node), "func", None) is site.node:
            return False  # a method, as in `hits.sum()`
        case ast.Attribute(value=ast.Name(id="self")):
            return getattr(class_around(site), "name", None) in keeper["owner"]
        case ast.Attribute():
            return True
    scope = _variable(site).scope
    if form == "captured":
        return scope is not site.file.tree
    if keeper["function"] is None:
        return scope is site.file.tree
    is_there = site.file.path == Path(keeper["file"])
    return is_there and getattr(scope, "name", "") == keeper["function"]


def _keep(mention: Site, keys: list[Key], total: bool) -> Keep | None:
    for node in mention.file.ancestors(mention.node):
        for target, value in _additions(node, total):
            base, written = _without_keys(target)
            if base is mention.node and _same_keys(written, keys):
                assert isinstance(node, ast.stmt | ast.expr)
                added = mention.at(value) if value else None
                return Keep(mention.at(node), mention, added)
        if isinstance(node, ast.stmt):
            break
    return None


def _without_keys(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """`history[phase].setdefault("loss", [])` is `history`, and two keys."""
    match node:
        case (
            ast.Subscript(value=inner, slice=key)
            | ast.Call(func=ast.Attribute(value=inner, attr="get" | "setdefault"), args=[key, *_])
        ):
            base, keys = _without_keys(inner)
            return base, [*keys, key]
    return node, []


def _additions(node: ast.AST, total: bool) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """What the node adds to, and the item or term that it adds."""
    match node:
        case ast.Call(func=ast.Attribute(value=target, attr=method), args=[*_, value]):
            if method in _ADDING and not total:
                yield target, _only_item(value) if method == "extend" else value
        case ast.AugAssign(target=target, op=ast.Add() | ast.Sub(), value=value):
            yield target, value if total else _only_item(value)
        case ast.Assign(targets=[target], value=value):
            if term := _new_term(target, value):
                yield target, term if total else _only_item(term)
            elif isinstance(target, ast.Subscript) and not total:
                yield target.value, value


def _only_item(items: ast.expr) -> ast.expr | None:
    return (
        items.elts[0] if isinstance(items, ast.List | ast.Tuple) and len(items.elts) == 1 else None
    )


def _new_term(target: ast.expr, value: ast.expr) -> ast.expr | None:
    """`b` in `a = 0.9 * a + b`, or in `a = torch.cat([a, b])`."""
    match value:
        case ast.BinOp(op=ast.Add() | ast.Sub(), left=left, right=right):
            terms = [left, right]
        case ast.Call(args=[ast.List(elts=terms) | ast.Tuple(elts=terms), *_]):
            pass
        case _:
            return None
    name = ast.unparse(_without_keys(target)[0])
    new = [term for term in terms if not any(_is_spelled(it, name) for it in walk(term))]
    return new[0] if len(terms) == 2 and len(new) == 1 else None


def _is_spelled(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) == name


def _same_keys(written: list[ast.expr], keys: list[Key]) -> bool:
    return len(written) == len(keys) and all(
        node.value == key
        for node, key in zip(written, keys, strict=True)
        if isinstance(node, ast.Constant)
    )


def _may_leak(keep: Keep) -> bool:
    """It can add a graph, and can run again while the keeper lives."""
    is_off = any(map(_turns_autograd_off, keep.site.ancestors))
    if is_off or (keep.value and drops_graph(keep.value.node)):
        return False
    if keep.site.is_inside(ast.For, ast.While, ast.AsyncFor):
        return True
    node, function = keep.site.node, keep.site.scope
    if isinstance(node, ast.Assign) and keep.value and keep.value.node is node.value:
        return False  # A hook that fills a table writes the same keys on every pass.
    if not isinstance(function, FUNCTIONS) or isinstance(keep.mention.node, ast.Attribute):
        return isinstance(function, FUNCTIONS)
    variable = _variable(keep.mention)
    return variable.scope is not function or ast.arg in map(type, variable.bindings)


def _turns_autograd_off(node: ast.AST) -> bool:
    managers = [item.context_expr for item in node.items] if isinstance(node, ast.With) else []
    texts = map(ast.unparse, [*managers, *getattr(node, "decorator_list", [])])
    return any(text.removesuffix("()").endswith(("no_grad", "inference_mode")) for text in texts)


def _follows_backward(keep: Keep) -> bool:
    """Whether the block that keeps a value also starts a backward pass from that value."""
    block = keep.site.file.parent(keep.site.statement.node)
    kept = loaded_names(keep.value.node) - {"self", "torch"} if keep.value else set()
    return block is not None and any(
        getattr(node.func, "attr", "") in ("backward", "manual_backward")
        and kept & loaded_names(node)
        for node in walk(block)
        if isinstance(node, ast.Call)
    )


def _part(item: Site, keys: list[Key]) -> Site | None:
    """The expression, in a record that is written out, for the field under these keys."""
    if not keys:
        return None if drops_graph(item.node) else item
    fields: dict[object, ast.expr] = {}
    match item.node:
        case ast.Dict(keys=names, values=values):
            pairs = zip(names, values, strict=True)
            fields = {name.value: it for name, it in pairs if isinstance(name, ast.Constant)}
        case ast.Tuple(elts=values) | ast.List(elts=values):
            if not any(isinstance(value, ast.Starred) for value in values):
                fields = dict(enumerate(values))
        case ast.Call(keywords=keywords):
            fields = {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
    return _part(item.at(fields[keys[0]]), keys[1:]) if keys[0] in fields else None
