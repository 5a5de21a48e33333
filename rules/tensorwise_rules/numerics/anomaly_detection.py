"""Anomaly detection is switched on for good.

It records a traceback for every op and checks every gradient for NaN, which makes training several
times slower. The switch is global, so one line in an imported module slows the whole program.

Reported:

    torch.autograd.set_detect_anomaly(True)
    nn.Linear(4, 1)(torch.randn(8, 4)).mean().backward()

Instead:

    nn.Linear(4, 1)(torch.randn(8, 4)).mean().backward()

Behind a condition or a flag, it is not reported.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Program
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import lines
from tensorwise_rules.edits.blocks import is_main_guard

SWITCHES = ("set_detect_anomaly", "set_anomaly_enabled")


@rule("numerics/anomaly-detection", Severity.INFO)
def check(program: Program) -> Iterator[Complaint]:
    file = program.where.site.file
    if "anomaly" not in file.text:
        return
    for name, site, call in imports.named_calls(file):
        member, parent = name.rpartition(".")[2], file.parent(call)
        is_on = member in SWITCHES and imports.is_literally(argument_node(call, 0, "mode"), True)
        is_block = member == "detect_anomaly" and isinstance(parent, ast.withitem)
        if name.startswith("torch.") and (is_on or is_block) and not _is_conditional(site):
            changes = lines.remove(site.statement) if isinstance(parent, ast.Expr) else ()
            yield Complaint(
                "anomaly detection makes training several times slower: switch it on only while "
                "looking for a NaN",
                fixes=[Fix("Remove it", changes)],
                at=site,
            )


def _is_conditional(site: Site) -> bool:
    return site.is_inside(ast.ExceptHandler) or not all(map(is_main_guard, site.conditions))
