"""A shuffling DistributedSampler is never told the epoch.

All processes must agree on the order, so it is seeded by the epoch number and not at random.
Without `set_epoch`, every epoch has the same batches in the same order.

Reported:

    data = torch.randn(64, 4)
    sampler = torch.utils.data.DistributedSampler(data, num_replicas=2, rank=0)
    loader = torch.utils.data.DataLoader(data, batch_size=8, sampler=sampler)
    model = nn.Linear(4, 1)
    for epoch in range(3):
        for batch in loader:
            model(batch).mean().backward()

Instead:

    data = torch.randn(64, 4)
    sampler = torch.utils.data.DistributedSampler(data, num_replicas=2, rank=0)
    loader = torch.utils.data.DataLoader(data, batch_size=8, sampler=sampler)
    model = nn.Linear(4, 1)
    for epoch in range(3):
        sampler.set_epoch(epoch)
        for batch in loader:
            model(batch).mean().backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Around
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.data import LoaderPass
from tensorwise.model.facts.log import Facts
from tensorwise.model.names import DISTRIBUTED_SAMPLER
from tensorwise.model.values.objects import Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.walking import walk
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.passes import end_of

COUNTERS = ("builtins.range", "numpy.arange", "tqdm.trange", "tqdm.auto.trange")


@rule("loader/missing-set-epoch", Severity.WARNING, absence=True)
def check(each: LoaderPass, facts: Facts) -> Iterator[Complaint]:
    sampler, epochs = each.settings.get("sampler"), each.where.loop
    if not isinstance(sampler, Instance) or sampler.cls.name != DISTRIBUTED_SAMPLER or not epochs:
        return
    passes = [
        it for it in timeline.inside(epochs, facts.of(LoaderPass)) if it.loader is each.loader
    ]
    if sampler.vars.get("shuffle") is not True or not (epochs.repeats or len(passes) > 1):
        return
    if not _trains(each, facts) or _may_be_told(sampler, each, facts):
        return
    header = epochs.site.at(getattr(epochs.site.node, "iter", epochs.site.node))
    yield Complaint(
        "this loop never calls `set_epoch` on the DistributedSampler, so every epoch has the "
        "same order",
        note(sampler.site, "it shuffles by the epoch number"),
        _fixes(epochs, sampler, each),
        at=header,
    )


def _trains(each: LoaderPass, facts: Facts) -> bool:
    end = end_of(each, facts)
    return any(
        each.where.time < event.where.time < end and len(event.where.loops) > len(each.where.loops)
        for event in facts.memo(timeline.backward_passes)
    )


def _may_be_told(sampler: Instance, each: LoaderPass, facts: Facts) -> bool:
    files = {*facts.memo(timeline.files_of), *(s.file for s in timeline.places(each.where))}
    return (
        bool(facts.uses(".set_epoch .seed=", *files))
        or sampler.vars.get("epoch") != 0
        or not facts.surely_absent("set_up", Around(each.where), on=sampler)
    )


def _fixes(epochs: Loop, sampler: Instance, each: LoaderPass) -> list[Fix]:
    loop, where = epochs.site.node, each.where
    if not isinstance(loop, ast.For) or not isinstance(loop.target, ast.Name):
        return []
    scopes = [(where.site, where.scope), *((call.site, call.scope) for call in where.calls)]
    scope = next((scope for site, scope in scopes if site.scope is epochs.site.scope), None)
    names = {**scope.globals.vars, **scope.vars} if scope else {}
    paths = dict(names)
    for owner, value in names.items():
        if isinstance(value, Instance):
            paths.update({f"{owner}.{name}": member for name, member in value.vars.items()})
    spellings = [path for path, value in paths.items() if value is sampler]
    spellings += [f"{path}.sampler" for path, value in paths.items() if value is each.loader]
    callees = (node.func for node in walk(loop.iter) if isinstance(node, ast.Call))
    names_called = {imports.library_name(epochs.site.file, callee) for callee in callees}
    if not spellings or names_called.isdisjoint(COUNTERS):
        return []
    call = f"{spellings[0]}.set_epoch({loop.target.id})"
    changes = lines.add_before(epochs.site.at(loop.body[0]), call)
    return [Fix(f"Call `{call}` in each epoch", changes)]
