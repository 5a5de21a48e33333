"""Whether what we know of a value or a place is all that there is to know."""

from __future__ import annotations

import ast

from tensorwise.model.facts.core import Where
from tensorwise.model.facts.training import OptimizerBuilt, Stepped
from tensorwise.model.values.cells import Cell
from tensorwise.model.values.containers import List
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.graph import Node
from tensorwise.model.values.objects import Class, Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import walk


def may_blame(*suspects: object) -> bool:
    """Whether a finding may rest on all of these: `may_blame(value, where)`, or any part of that.

    What is plainly unknown needs no such question, as it gives a rule nothing to go on.
    """
    return not any(map(_is_in_doubt, suspects))


def _is_in_doubt(suspect: object) -> bool:
    match suspect:
        case Tensor():
            return suspect.excused
        case Where():  # a test that we could not decide may be there to keep this very case away
            return suspect.undecided > 0
        case Node():
            return suspect.escaped
        case List():
            return suspect.shrinks
        case Poly():
            return suspect.loose
        case Instance():
            return suspect.forgotten or _is_in_doubt(suspect.cls)
        case Class(site=site) if site is not None:
            lines = range(site.span.line, site.span.end_line + 1)
            return suspect.opaque or any(line in lines for line in site.file.holes)
        case ParsedFile():
            return bool(suspect.holes)
        case OptimizerBuilt() | Stepped():  # its parameters may be more than those listed
            return not suspect.exact
    return False


def may_blame_op(result: Tensor) -> bool:
    """Whether it is what its op made of its inputs, whatever had become of those."""
    return may_blame(result) or not may_blame(*result.inputs)


def is_unguarded(where: Where) -> bool:
    """For a lookup that fails: no undecided test leads to it, and no `except` clause expects it."""
    around = (node for site in where.sites for node in site.ancestors)
    tries = [node for node in around if isinstance(node, ast.Try) and node.handlers]
    is_raised = all(isinstance(it.body[-1], ast.Raise) for node in tries for it in node.handlers)
    return is_raised and where.undecided <= len(tries) and is_unscreened(where)


def is_unscreened(where: Where) -> bool:
    """No undecided test of the data that is used here has returned or continued further up."""
    places = ((where.site, where.scope), *((call.site, call.scope) for call in where.calls))
    return not any(
        _is_data(scope.vars.get(name, scope.globals.vars.get(name)))
        for site, scope in places
        for test in scope.open_tests
        if _leaves_before(site.at(test), site)
        for name in _names(test) & _names(site.node)
    )


def _leaves_before(test: Site, use: Site) -> bool:
    branch = test.parent
    if not isinstance(branch, ast.If) or (branch.end_lineno or 0) >= use.span.line:
        return False
    return any(isinstance(it, (ast.Return, ast.Continue)) for it in walk(branch))


def _names(node: ast.AST) -> set[str]:
    return {it.id for it in walk(node) if isinstance(it, ast.Name)}


def _is_data(value: object) -> bool:
    """As opposed to a path or the settings, a test of which says nothing of what is read."""
    is_sized = isinstance(value, Modelled) and type(value).length is not Modelled.length
    return is_sized or isinstance(value, (Tensor, Cell))


def knows_callers(where: Where) -> bool:
    """If not, the arguments are supposed, and anything may be done with the results."""
    return not where.seeded
