"""The lengths given to `random_split` do not add up to the length of the dataset.

Every sample has to go into one of the parts. `int(0.8 * n)` and `int(0.2 * n)` both round down,
so they often fall one short; and lengths copied from a script about other data seldom fit.

Reported:

    rows = torch.utils.data.TensorDataset(torch.randn(99, 4))
    train, held_out = torch.utils.data.random_split(rows, [79, 19])

Instead:

    rows = torch.utils.data.TensorDataset(torch.randn(99, 4))
    train, held_out = torch.utils.data.random_split(rows, [79, len(rows) - 79])

Fractions that add up to 1, such as `[0.8, 0.2]`, fit any dataset.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.data import SplitTotal
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import operands, quoted, written_for


@rule("loader/split-total", Severity.ERROR)
def check(fault: SplitTotal) -> Iterator[Complaint]:
    site = fault.where.site
    dataset = written_for(site, fault.dataset)
    yield Complaint(
        f"the parts hold {' + '.join(map(str, fault.counts))} = {sum(fault.counts)} samples, "
        f"but {quoted(dataset, 'the dataset')} has {fault.total}",
        fixes=_fixes(fault, dataset) if dataset else [],
    )


def _fixes(fault: SplitTotal, dataset: Site) -> list[Fix]:
    if sum(fault.counts[:-1]) >= fault.total or isinstance(dataset.node, ast.Call):
        return []
    for part, _ in operands(fault.where.site):
        lengths = getattr(part.node, "elts", ()) if part.node is not dataset.node else ()
        if len(lengths) == len(fault.counts) > 1:
            *others, last = map(part.at, lengths)
            rest = " - ".join([f"len({dataset.text})", *map(edits.grouped, others)])
            return [Fix("Give the last part the rest", (edits.replace(last, rest),))]
    return []
