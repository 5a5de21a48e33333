"""Every process of a DistributedDataParallel job trains on the whole dataset.

DDP averages gradients; it does not divide the data. Without a `DistributedSampler` each process
reads every sample, so more GPUs do the same work again instead of sharing it.

Reported:

    def train(rank):
        model = nn.parallel.DistributedDataParallel(nn.Linear(4, 1))
        data = torch.arange(256.0).view(64, 4)
        for batch in torch.utils.data.DataLoader(data, batch_size=8, shuffle=True):
            model(batch).mean().backward()

Instead:

    def train(rank):
        model = nn.parallel.DistributedDataParallel(nn.Linear(4, 1))
        data = torch.arange(256.0).view(64, 4)
        sampler = torch.utils.data.DistributedSampler(data)
        for batch in torch.utils.data.DataLoader(data, batch_size=8, sampler=sampler):
            model(batch).mean().backward()
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Loop, Operation
from tensorwise.model.facts.data import LoaderPass, is_iterable_style
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import ModelCalled
from tensorwise.model.names import DISTRIBUTED_MODEL, SUBSET
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.loader._copies import functions_run, may_differ
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.axes import operand
from tensorwise_rules.queries.operands import note, values_given
from tensorwise_rules.queries.passes import building_of, calls_fed, has_default_sampler


@rule("loader/missing-distributed-sampler", Severity.WARNING)
def check(each: LoaderPass, facts: Facts) -> Iterator[Complaint]:
    depth = len(each.where.loops)
    fed = (c for c in calls_fed(each, facts) if c.where.loops[depth].trains)
    calls = (call for call in fed if not _takes_a_share(call, call.where.loops[depth]))
    wrapper = next((call.model for call in calls if call.model.cls.name == DISTRIBUTED_MODEL), None)
    built = building_of(each.loader, facts)
    if wrapper is None or built is None or not facts.surely_absent("set_up", each.where):
        return
    if not has_default_sampler(built) or not _is_alike_everywhere(built.given["dataset"], each):
        return
    yield Complaint(
        "this loader has no `DistributedSampler`, so every process trains on the whole dataset",
        note(wrapper.site, "DistributedDataParallel does not divide the data"),
        at=built.where.site,
    )


def _takes_a_share(call: ModelCalled, loop: Loop) -> bool:
    """The loop may divide the work itself: by turns, or by cutting up each batch."""
    branches = (it for it in nodes_of(loop.site.node, ast.If) if loop.site.at(it).has(ast.Continue))
    if any(map(timeline.is_periodic, branches)):
        return True
    steps = (step for it in call.inputs if isinstance(it, Tensor) for step in history(it))
    return any(_cuts_rows(step) for step in steps if step.born > loop.began)


def _cuts_rows(step: Tensor) -> bool:
    index = operand(step, "index")
    is_split = step.op in ("chunk", "split", "tensor_split") and not operand(step, "dim")
    return is_split or (isinstance(index, slice) and index != slice(None))


def _may_change(member: Site) -> bool:
    """`data.rows = ...` or `data.keep(rank, size)`."""
    is_command = isinstance(member.statement.node, ast.Expr) and timeline.is_called(member)
    return member.is_store or is_command


def _is_alike_everywhere(dataset: Value, each: LoaderPass) -> bool:
    """Not so if it may be a share already, or if each process draws its own at random."""
    if isinstance(dataset, Tensor):
        ops = {step.op for step in history(dataset)}
        is_own = ops & {"getitem", "chunk", "split"} or any("rand" in op for op in ops)
        return each.batches is not None and not is_own
    if not isinstance(dataset, Instance):
        return False
    if dataset.cls.name == SUBSET or is_iterable_style(dataset):
        return False
    if "tensors" in dataset.vars and dataset.cls.site is None:
        return all(_is_alike_everywhere(t, each) for t in members_of(dataset.vars["tensors"]))
    if dataset.cls.name.startswith("torchvision."):
        return each.batches is not None or "samples" in dataset.vars
    site = dataset.site
    if not isinstance(site, Operation) or dataset.cls.site is None or not may_blame(dataset.cls):
        return False
    cls = dataset.cls
    name = bindings.name_given(site)
    members = (site.at(it).parent for it in (bindings.reads(name) if name else ()))
    if any(isinstance(it, ast.Attribute) and _may_change(site.at(it)) for it in members):
        return False
    if any(may_differ(cls, function) for function in functions_run(cls, cls.all_methods)):
        return False
    return all(isinstance(v, (str, bool, type(None))) for v in values_given(site))
