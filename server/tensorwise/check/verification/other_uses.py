"""Whether the code that a fix edits also serves a use that has no mistake."""

from __future__ import annotations

import ast
from itertools import takewhile

from tensorwise.base.results import Edit, Finding, Fix
from tensorwise.base.source import Span
from tensorwise.check.verification.audit import Visit
from tensorwise.check.verification.inputs import takes_argument, takes_listed_items
from tensorwise.check.verification.trial import Route, Trial, is_within, route_of
from tensorwise.model.facts.core import Call, outwards
from tensorwise.model.values.objects import Class, Function, Instance
from tensorwise.project.readers.documents import is_config
from tensorwise.syntax.parsed import FUNCTIONS, Site
from tensorwise.syntax.resolving import holds_line, references
from tensorwise.syntax.walking import nodes_of

# Their fixes suit one file, checkpoint or kind of input, and would spoil another.
_PARTICULAR = (
    *("checkpoint/", "data/", "library/", "shape/", "axis/", "broadcast/", "loader/last-batch"),
    *("autograd/in-place", "autograd/leaf-in-place"),
)
# Where nothing is reported, their fixes as a rule change nothing.
_GENERAL = ("shape/bare-squeeze", "shape/non-contiguous-view")


def spoils_another_use(trial: Trial, finding: Finding, fix: Fix) -> bool:
    """Whether the edited code has more working uses than complaints ask for it."""
    is_particular = finding.code.startswith(_PARTICULAR) and finding.code not in _GENERAL
    for edit in fix.edits if is_particular else ():
        calls = _calls_to(trial, edit.span)
        if _meets_other_input(trial, finding, edit, calls):
            return True
        if len(set(map(_callers, calls))) < 2:
            continue
        asking = set(trial.asking(finding.code).get(edit, []))
        # Where the mistake is seen, every pass has its complaint, also one that a loader makes.
        is_here = all(is_within(edit.span, it[0]) for it in asking)
        way = _callers if is_here else _written_callers
        failing = {way(it) for it in calls if _callers(it) in trial.failing}
        working = set(map(way, calls)) - failing
        left = [it for it in asking if not any({*bad} <= {*it} for bad in failing)]
        if len(working | failing) > 1 and len(left) < len(working):
            return True
    return False


def _meets_other_input(trial: Trial, finding: Finding, edit: Edit, calls: list[Visit]) -> bool:
    """From a caller that never ran, or in a pass of a literal loop that has no complaint."""
    if is_config(edit.span.path):
        return False
    file = trial.workspace.current(edit.span.path)
    near = (Site(file, it) for it in file.memo(_operations, file.tree).get(edit.span.line, ()))
    sites = [it for it in near if is_within(edit.span, it.span)]
    if calls and any(map(takes_argument, sites)):
        if isinstance(helper := sites[0].scope, ast.FunctionDef):
            files = {file, *(run.entry for run in trial.before.runs)}
            uses = (
                it
                for it in references(file, helper, files)
                if isinstance(it, ast.Name | ast.Attribute)
            )
            if not helper.name.startswith("__") and not all(_passes(trial, it) for it in uses):
                return True
        sites += {it.call.site.node: it.call.site for it in calls if it.call}.values()
    for site in filter(takes_listed_items, sites):
        routes = trial.asking(finding.code).get(edit, [])
        made = sum(any(is_within(it, site.statement.span) for it in route) for route in routes)
        if made < _passes(trial, site.node):
            return True
    return False


def _operations(tree: ast.AST) -> dict[int, list[ast.expr]]:
    """The calls and subscripts that cover each line."""
    found: dict[int, list[ast.expr]] = {}
    for node in (*nodes_of(tree, ast.Call), *nodes_of(tree, ast.Subscript)):
        for line in range(node.lineno, (node.end_lineno or 0) + 1):
            found.setdefault(line, []).append(node)
    return found


def _passes(trial: Trial, node: ast.AST) -> int:
    return sum(run.passes[node] for run in trial.before.runs)


def _calls_to(trial: Trial, span: Span) -> list[Visit]:
    """Of the innermost expression around it, if that is in a function."""
    tree = None if is_config(span.path) else trial.workspace.current(span.path).tree
    kinds: tuple[type[ast.stmt | ast.expr], ...] = FUNCTIONS
    functions = (it for kind in kinds for it in nodes_of(tree, kind)) if tree else ()
    if not any(holds_line(it, span.line) for it in functions):
        return []
    near = (it for run in trial.before.runs for it in run.in_calls.get(span.end_line, ()))
    visits = [Visit(Site(file, node), call) for file, node, call in near]
    spans = [it.site.span for it in visits if is_within(span, it.site.span)]
    inner = max(spans, key=lambda it: (it.line, it.column, -it.end_column), default=None)
    return [it for it in visits if it.site.span == inner]


def _callers(visit: Visit) -> Route:
    return route_of(visit)[1:]


def _written_callers(visit: Visit) -> Route:
    """Up to a call that a loader or a library makes."""

    def is_written(call: Call) -> bool:
        callee = getattr(call.site, "callee", None)
        return isinstance(getattr(callee, "function", callee), (Function, Class, Instance))

    return tuple(it.site.span for it in takewhile(is_written, outwards(visit.call)))
