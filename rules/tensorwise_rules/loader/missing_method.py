"""A dataset lacks a method that its use needs.

A map-style `Dataset` needs `__getitem__`, and `__len__` for the loader to know which indices to
ask for. An `IterableDataset` needs `__iter__`, and has no length unless it defines one, so neither
has its loader.

Reported:

    class Squares(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return index * index

    loader = torch.utils.data.DataLoader(Squares(), shuffle=True)

Instead:

    class Squares(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return index * index

        def __len__(self):
            return 10

    loader = torch.utils.data.DataLoader(Squares(), shuffle=True)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.data import LoaderBuilt, LoaderPass, is_iterable_style
from tensorwise.model.facts.log import Facts
from tensorwise.model.names import DATA_LOADER, DATASET
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.loader._datasets import header_of, lacks
from tensorwise_rules.queries.operands import class_name, note, quoted
from tensorwise_rules.queries.passes import building_of, has_default_sampler

CODE = "loader/missing-method"


def _complaint(dataset: Value, method: str, use: str, advice: str = "") -> Complaint:
    assert isinstance(dataset, Instance)
    return Complaint(
        f"`{class_name(dataset)}` has no `{method}`, which {use}{advice}",
        note(header_of(dataset), f"this class needs `{method}`"),
        cause=(dataset.cls.site and dataset.cls.site.node, method),
    )


@rule(CODE, Severity.ERROR, absence=True)
def check(built: LoaderBuilt, facts: Facts) -> Iterator[Complaint]:
    dataset = built.given["dataset"]
    if built.loader.cls.name != DATA_LOADER:
        return
    iterated = any(each.loader is built.loader for each in facts.of(LoaderPass))
    if is_iterable_style(dataset):
        if iterated and lacks(dataset, "__iter__"):
            advice = "" if lacks(dataset, "__getitem__") else ": to index it, derive from `Dataset`"
            yield _complaint(dataset, "__iter__", "an IterableDataset is read by", advice)
        return
    advice = "" if lacks(dataset, "__iter__") else ": to stream it, derive from `IterableDataset`"
    if has_default_sampler(built) and lacks(dataset, "__len__"):
        if iterated or built.given["shuffle"] is True:
            yield _complaint(dataset, "__len__", "the loader needs to pick indices", advice)
    elif iterated and lacks(dataset, "__getitem__") and lacks(dataset, "__getitems__"):
        yield _complaint(dataset, "__getitem__", "the loader reads samples with", advice)


@rule(CODE, Severity.ERROR, watch="builtins.len torch.utils.data.random_split", absence=True)
def check_length(call: Called, facts: Facts) -> Iterator[Complaint]:
    measured, site = next(iter(call.args), None), call.where.site
    if not isinstance(measured, Instance) or not isinstance(site.node, ast.Call):
        return
    if not facts.may_blame(call.where):
        return  # the branch may be the test of whether it has a length
    dataset: Value = measured
    if measured.cls.name == DATA_LOADER:
        built = building_of(measured, facts)
        dataset = built.given["dataset"] if built and has_default_sampler(built) else None
    elif not measured.cls.inherits(DATASET):
        return
    if lacks(dataset, "__len__"):
        advice = ": count the batches as they come" if is_iterable_style(dataset) else ""
        yield _complaint(dataset, "__len__", f"{quoted(site, 'this')} needs", advice)
