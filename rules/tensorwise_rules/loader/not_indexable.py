"""A DataLoader is indexed, or given to `next`, as if it were a list or an iterator.

It is neither: it can only be iterated. Take a batch with `next(iter(loader))`, or a sample with
`loader.dataset[index]`.

Reported:

    loader = torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=2)
    batch = next(loader)

Instead:

    loader = torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=2)
    batch = next(iter(loader))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Called, NotSubscriptable
from tensorwise.model.names import DATA_LOADER
from tensorwise.model.values.objects import Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import quoted


@rule("loader/not-indexable", Severity.ERROR)
def check(fact: NotSubscriptable) -> Iterator[Complaint]:
    site = fact.where.site
    if fact.owner.cls.name != DATA_LOADER or not isinstance(site.node, ast.Subscript):
        return
    loader, fixes = site.at(site.node.value), []
    if site.at(site.node.slice).text == "0":
        text = f"next(iter({loader.text}))"
        fixes = edits.replacing_fixes("Take the first batch with `{}`", site, text)
    message = f"{quoted(loader, 'this')} is a DataLoader, which can be iterated but not indexed"
    yield Complaint(message, fixes=fixes)


@rule("loader/not-indexable", Severity.ERROR, watch="builtins.next")
def check_next(call: Called) -> Iterator[Complaint]:
    site, source = call.where.site, next(iter(call.args), None)
    if not isinstance(source, Instance) or source.cls.name != DATA_LOADER:
        return
    if isinstance(site.node, ast.Call) and site.node.args:
        loader = site.at(site.node.args[0])
        # In a loop, a new iterator would give the first batch every time.
        changes = () if call.where.loops else (edits.replace(loader, f"iter({loader.text})"),)
        yield Complaint(
            f"{quoted(loader, 'this')} is a DataLoader, not an iterator: call `iter` on it first",
            fixes=[Fix("Call `iter` on it", changes)],
        )
