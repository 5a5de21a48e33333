"""A method that gives a new tensor is called as if it changed the old one.

Only the methods whose names end in an underscore work in place.

Reported:

    def weights(scores, hidden):
        scores.masked_fill(hidden, -1e9)
        return scores.softmax(dim=-1)

    weights(torch.randn(4, 4), torch.eye(4, dtype=torch.bool))

Instead:

    def weights(scores, hidden):
        scores = scores.masked_fill(hidden, -1e9)
        return scores.softmax(dim=-1)

    weights(torch.randn(4, 4), torch.eye(4, dtype=torch.bool))

A line at the top level of a file or a cell is left alone, as it may be there to show its value. So
is a bare `reshape` or `view`, which may check a size. The fixes are unsafe: they change what later
lines get.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.objects import Bound
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import members_named
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings

HAVE_IN_PLACE = """masked_fill masked_scatter index_fill index_add index_copy index_put scatter
    scatter_add clamp clip clamp_min clamp_max add sub mul div tril triu nan_to_num"""
COMPARES = ".equal torch.equal numpy.array_equal"
OTHERS = "unsqueeze squeeze permute transpose flatten softmax"
MEASURES = """time.time time.time_ns time.perf_counter time.perf_counter_ns time.monotonic
    time.process_time timeit torch.profile .elapsed_time"""


@rule("api/discarded-result", Severity.WARNING, watch=f"{HAVE_IN_PLACE} {OTHERS}")
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    site, name = fact.where.site, fact.name
    match site.node:
        case ast.Call(ast.Attribute(ast.Name() | ast.Attribute() as node, attr), _, keywords):
            if attr != name or fact.in_place or not isinstance(site.parent, ast.Expr):
                return
        case _:
            return
    receiver, statement = site.at(node), site.statement
    if any(it.arg in ("out", None) for it in keywords) or statement.node in site.file.tree.body:
        return
    holder = statement.parent
    if isinstance(holder, ast.Try) or (isinstance(holder, ast.With) and len(holder.body) == 1):
        return  # it is tried, or measured
    tensor = next(iter(fact.operands.values()))
    if not isinstance(tensor, Tensor) or not isinstance(getattr(site, "callee", None), Bound):
        return
    is_stored = isinstance(node, ast.Attribute) and node.attr in ("data", "grad", "weight")
    later = bindings.later_reads(receiver)
    if is_stored and name in HAVE_IN_PLACE.split():
        in_place = Fix(f"Use `{name}_`", (edits.rename_method(site, f"{name}_"),))
        fixes = [in_place] if getattr(node, "attr", "") != "weight" else []
    elif later and not _is_for_show(site, name, later[0], facts):
        change = edits.before(statement, f"{receiver.text} = ")
        is_plain = (
            isinstance(node, ast.Name) and bindings.is_local(receiver) and not tensor.is_parameter
        )
        fixes = [Fix(f"Assign the result to `{receiver.text}`", (change,))] if is_plain else []
    else:
        return
    message = f"`{name}` gives a new tensor, which is thrown away: `{receiver.text}` stays as it is"
    yield Complaint(message, fixes=fixes)


def _is_for_show(call: Site, name: str, next_use: Site, facts: Facts) -> bool:
    """A benchmark, a test that nothing changes, or a lesson that goes on to the in-place form."""
    holder = call.statement.parent
    if isinstance(holder, (ast.For, ast.While)) and len(holder.body) == 1:
        if name in ("add", "sub", "mul", "div", "tril", "triu", *OTHERS.split()):
            return True
    outer = [call.at(it) for it in call.ancestors if isinstance(it, ast.stmt)]
    if facts.uses(MEASURES, next((it for it in outer if it.node is call.scope), outer[-1])):
        return True
    twins = (it for it in members_named(call.file, f"{name}_") if call.at(it).scope is call.scope)
    if any(bindings.is_same_path(part, next_use.node) for it in twins for part in walk(it)):
        return True
    test = next_use.statement
    return isinstance(test.node, ast.Assert) and bool(facts.uses(COMPARES, test))
