"""Compiled code hands a tensor's values to Python, or prints.

`torch.compile` records a function's tensor operations as one graph, and optimises them together. It
cannot record such a line, so it ends the graph there, runs the line in Python and starts another.
That is a graph break: no operations are fused across it.

Reported:

    @torch.compile(backend="eager")
    def scaled(x):
        return x / x.max().item()

    scaled(torch.rand(8))

Instead:

    @torch.compile(backend="eager")
    def scaled(x):
        return x / x.max()

    scaled(torch.rand(8))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.models import Compiled
from tensorwise.model.values.objects import Bound, Function
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import dotted_name
from tensorwise.syntax.resolving import members_named
from tensorwise_rules.queries.operands import callee_of, note, quoted

OPTING_OUT = ("torch.compiler.disable", "torch._dynamo.disable")


@rule("perf/graph-break", Severity.INFO, watch="item tolist builtins.print")
def check(call: Called, facts: Facts) -> Iterator[Complaint]:
    where, prints = call.where, call.name == "builtins.print"
    if not facts.may_blame(where) or not (prints or isinstance(call.args[0], Tensor)):
        return
    for compiled in facts.of(Compiled):
        target = compiled.target
        target = target.function if isinstance(target, Bound) else target
        callees = [under_way.callee for under_way in where.calls]
        if compiled.where.time > where.time or not any(callee is target for callee in callees):
            continue
        # With `fullgraph`, torch traces `item()` instead.
        captures = members_named(where.site.file, "capture_scalar_outputs")
        is_traced = call.name == "item" and (compiled.fullgraph is not False or captures)
        if not is_traced and not any(map(_opts_out, callees)):
            yield Complaint(
                f"{quoted(callee_of(where.site), 'this call')} cannot be compiled, so "
                "`torch.compile` splits the function in two here (a graph break)",
                note(compiled.where.site, "it is compiled here"),
            )
            return


def _opts_out(callee: object) -> bool:
    if not isinstance(callee, Function):
        return False
    decorators = (getattr(it, "func", it) for it in getattr(callee.node, "decorator_list", ()))
    return any(dotted_name(callee.file, decorator) in OPTING_OUT for decorator in decorators)
