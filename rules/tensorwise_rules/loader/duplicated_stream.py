"""Several workers read an IterableDataset that does not divide its work among them.

Each worker gets a copy of the dataset and iterates all of it. With four workers, an epoch holds
every sample four times.

Reported:

    class Numbers(torch.utils.data.IterableDataset):
        def __iter__(self):
            yield from range(8)

    loader = torch.utils.data.DataLoader(Numbers(), num_workers=2)

Instead:

    class Numbers(torch.utils.data.IterableDataset):
        def __iter__(self):
            worker = torch.utils.data.get_worker_info()
            yield from range(worker.id, 8, worker.num_workers) if worker else range(8)

    loader = torch.utils.data.DataLoader(Numbers(), num_workers=2)

A stream that draws random samples, or that reads from an object we do not know, is not reported.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.data import LoaderBuilt, is_iterable_style
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.joins import is_opaque
from tensorwise.model.values.objects import Function, Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import keyword_of
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.loader._copies import functions_run, may_differ
from tensorwise_rules.loader._datasets import header_of
from tensorwise_rules.queries.operands import class_name, note


@rule("loader/duplicated-stream", Severity.WARNING, absence=True)
def check(built: LoaderBuilt, facts: Facts) -> Iterator[Complaint]:
    dataset, workers, site = built.given["dataset"], built.given["num_workers"], built.where.site
    if not isinstance(dataset, Instance) or not is_iterable_style(dataset):
        return
    if not isinstance(workers, int) or workers < 2 or built.given["worker_init_fn"] is not None:
        return
    reader = dataset.cls.find("__iter__")
    if not isinstance(reader, Function):
        return
    if not facts.may_blame(dataset) or any(map(_is_unreadable, dataset.vars.values())):
        return
    starts = (reader, dataset.cls.find("__next__"), built.given["collate_fn"])
    reading = functions_run(dataset.cls, starts)
    if any(_is_endless(function) or may_differ(dataset.cls, function) for function in reading):
        return
    call = site if keyword_of(site.node, "num_workers") else None
    yield Complaint(
        f"each of the {workers} workers iterates all of `{class_name(dataset)}`, so every sample "
        f"comes {workers} times an epoch",
        note(header_of(dataset), "`__iter__` does not divide the work with `get_worker_info()`"),
        edits.keyword_fixes("Use one worker", call, "num_workers", "1"),
    )


def _is_unreadable(value: object) -> bool:
    return is_opaque(value) or isinstance(value, (Instance, Function))


def _is_endless(function: Function) -> bool:
    """Then the stream has no epoch."""
    return any(isinstance(loop.test, ast.Constant) for loop in nodes_of(function.node, ast.While))
