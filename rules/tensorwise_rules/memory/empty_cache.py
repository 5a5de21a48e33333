"""`torch.cuda.empty_cache()` is called on every training step.

It hands unused blocks back to the driver, and the next step has to ask for them again, which is
slow. It frees no tensor, so it does not cure a leak: look for a graph that is kept instead.

Reported:

    model = nn.Linear(4, 1)
    for step in range(100):
        model(torch.randn(8, 4)).mean().backward()
        torch.cuda.empty_cache()

Instead:

    model = nn.Linear(4, 1)
    for step in range(100):
        model(torch.randn(8, 4)).mean().backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.autograd import BackwardPass
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.gpu_switches import gpu_switches
from tensorwise.syntax.imports import dotted_name
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.walking import walk
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.arrival import is_discarded


@rule("memory/empty-cache", Severity.INFO, watch="torch.cuda.empty_cache")
def check(call: Called, facts: Facts) -> Iterator[Complaint]:
    where = call.where
    if not where.loops or _is_occasional(where):
        return
    loop = where.loops[-1]
    steps = (backward.where.loops[-1:] for backward in facts.of(BackwardPass))
    if loop.over_loader or (loop.trains and (loop,) in steps):
        changes = lines.remove(where.site.statement) if is_discarded(where.site) else ()
        yield Complaint(
            "emptying the cache on every step frees no tensor, and slows the next step down",
            fixes=[Fix("Remove the call", changes)],
        )


def _is_occasional(where: Where) -> bool:
    """Whether it is under a condition, or handles an error, within the loop."""
    for site in where.sites:
        for node in site.ancestors:
            if node is where.loops[-1].site.node:
                return False
            if isinstance(node, ast.ExceptHandler):
                return True
            if isinstance(node, ast.If) and not _asks_for_a_gpu(site.file, node.test):
                return True
    return False


def _asks_for_a_gpu(file: ParsedFile, test: ast.expr) -> bool:
    """`torch.cuda.is_available()`, `x.is_cuda`, `device.type == "cuda"` or a flag for the GPU."""
    members = {"is_cuda", *file.memo(gpu_switches, file.tree)}
    return any(
        getattr(node, "attr", None) in members
        or getattr(node, "value", None) == "cuda"
        or dotted_name(file, node) == "torch.cuda.is_available"
        for node in walk(test)
    )
