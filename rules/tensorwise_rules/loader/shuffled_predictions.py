"""Predictions from a shuffled loader are matched with rows that are in their first order.

Each prediction then meets another sample's label, so that the score is that of guessing, and
nothing raises. Do not shuffle this loader, or collect the labels in the same loop.

Reported:

    from sklearn.metrics import mean_squared_error

    rows, truth, model, found = torch.randn(8, 3), torch.randn(8), nn.Linear(3, 1), []
    with torch.no_grad():
        for batch in torch.utils.data.DataLoader(rows, batch_size=4, shuffle=True):
            found.append(model(batch))
    error = mean_squared_error(truth, torch.cat(found))

Instead:

    from sklearn.metrics import mean_squared_error

    rows, truth, model, found = torch.randn(8, 3), torch.randn(8), nn.Linear(3, 1), []
    with torch.no_grad():
        for batch in torch.utils.data.DataLoader(rows, batch_size=4):
            found.append(model(batch))
    error = mean_squared_error(truth, torch.cat(found))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.data import LoaderPass
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.forms import Form, form_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.metrics import PAIRING
from tensorwise_rules.queries.operands import method_call, method_name, note
from tensorwise_rules.queries.passes import building_of

JOINS = "numpy.concatenate numpy.vstack numpy.hstack numpy.array numpy.asarray torch.cat".split()
IN_ORDER = "cpu numpy detach tolist squeeze ravel flatten argmax sigmoid astype".split()


@rule("loader/shuffled-predictions", Severity.WARNING)
def check(each: LoaderPass, facts: Facts) -> Iterator[Complaint]:
    loop = each.where.site.statement
    built = building_of(each.loader, facts)
    if built is None or built.given["shuffle"] is not True or built.given["generator"] is not None:
        return
    name = loop.file.memo(_only_collector, loop.node) if isinstance(loop.node, ast.For) else None
    if name is None:
        return
    collector = loop.at(name)
    for read in bindings.reads(collector):
        if read.lineno > (loop.node.end_lineno or 0) and _is_same_list(loop.at(read), collector):
            if getattr(loop.file.parent(read), "attr", "") in ("clear", "sort"):
                return
            if (use := _matching(loop.at(read), each)) is not None:
                yield Complaint(
                    f"`{collector.text}` is in the order of a shuffled loader, but is matched "
                    "here with rows that were not shuffled with it",
                    note(built.where.site, "this loader shuffles"),
                    _fixes(built.where.site, each, facts),
                    at=use,
                )


def _only_collector(loop: ast.For) -> ast.Name | None:
    """The list that the loop fills, if it keeps nothing else of its batches, such as labels."""
    found = []
    for node in walk(loop):
        match node:
            case ast.Call(ast.Attribute(owner, "append" | "extend")):
                found.append(owner)
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                return None
    return found[0] if len(found) == 1 and isinstance(found[0], ast.Name) else None


def _is_same_list(read: Site, collector: Site) -> bool:
    one, other = bindings.last_binding(read), bindings.last_binding(collector)
    return one is not None and other is not None and one.node is other.node


def _matching(rows: Site, each: LoaderPass) -> Site | None:
    """Where these rows, still in their order, meet others that the loop had no part in."""
    match parent := rows.parent:
        case ast.Attribute() if call := method_call(rows, *IN_ORDER):
            return _matching(call, each)
        case ast.Compare(comparators=[ast.Constant()]):
            return _matching(rows.at(parent), each)
        case ast.Call(func, args) if rows.node in args[:2]:
            name = imports.library_name(rows.file, func)
            if name in JOINS:
                return _matching(rows.at(parent), each)
            others = [arg for arg in args[:2] if arg is not rows.node]
            if name in PAIRING.split() and others and _is_apart(rows.at(others[0]), each):
                return rows.at(parent)
        case ast.Assign(targets=[ast.Name() as target]):
            uses = (_matching(read, each) for read in bindings.reads_of_value(rows.at(target)))
            return next(filter(None, uses), None)
        case ast.Assign(targets=[ast.Subscript(ast.Name(table), ast.Name(index)) as target]):
            visible = each.where.visible(each.where.scope)
            if all(form_of(visible.get(name)) is Form.ARRAY for name in (table, index)):
                return rows.at(target) if _is_apart(rows.at(target.slice), each) else None
    return None


def _is_apart(value: Site, each: LoaderPass) -> bool:
    loop = each.where.site.statement
    inside = {node.id for node in walk(loop.node) if isinstance(node, ast.Name)}
    for part in bindings.parts_behind(value, 2):
        match part:
            case ast.Name(name) if name in inside and not imports.library_name(value.file, part):
                return False
            case ast.List(elts=[]):  # a function that the loop calls may fill it
                return False
    return not _is_uniform(bindings.bound_value(value) or value)


def _is_uniform(labels: Site) -> bool:
    """One label for all the rows has no order."""
    match labels.node:
        case ast.BinOp(ast.List(elts=[_]), ast.Mult()):
            return True
    return method_name(labels.node).removesuffix("_like") in ("zeros", "ones", "full")


def _fixes(made: Site, each: LoaderPass, facts: Facts) -> list[Fix]:
    """Unless another loop, which may train, takes the same loader."""
    loops = {it.where.site.node for it in facts.of(LoaderPass) if it.loader is each.loader}
    if len(loops) > 1 or not isinstance(argument_node(made.node, None, "shuffle"), ast.Constant):
        return []
    return edits.keyword_fixes("Pass `{}`", made, "shuffle", "False")
