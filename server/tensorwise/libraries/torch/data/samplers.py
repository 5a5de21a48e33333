"""Samplers: how many indices they give, and in what order."""

from __future__ import annotations

from tensorwise.engine.registry import library_class, method
from tensorwise.libraries.torch.data.datasets import store_indices
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, Many, items_of
from tensorwise.model.values.dims import Dim, as_dim, batch_size, offset, symbol
from tensorwise.model.values.objects import Class, Instance
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site

SAMPLER = library_class("torch.utils.data.Sampler")
method(SAMPLER, "__init__")(lambda run, self, data_source=None: None)


def _index_sampler(name: str) -> Class:
    cls = library_class(f"torch.utils.data.{name}", SAMPLER)
    method(cls, "__iter__")(lambda run, self: Many(offset(), run.length(self)))
    return cls


SEQUENTIAL = _index_sampler("SequentialSampler")
RANDOM = _index_sampler("RandomSampler")
SUBSET_RANDOM = _index_sampler("SubsetRandomSampler")
WEIGHTED_RANDOM = _index_sampler("WeightedRandomSampler")
DISTRIBUTED = _index_sampler("DistributedSampler")
BATCH = library_class("torch.utils.data.BatchSampler", SAMPLER)


@method(SEQUENTIAL, "__init__")
def _sequential(run: Machine, self: Instance, data_source: Value) -> None:
    run.store(self, data_source=data_source)


@method(RANDOM, "__init__")
def _random(
    run: Machine,
    self: Instance,
    data_source: Value,
    replacement: Value = False,
    num_samples: Value = None,
    generator: Value = None,
) -> None:
    run.store(self, data_source=data_source, replacement=replacement, _num_samples=num_samples)


@method(SEQUENTIAL, "__len__")
@method(RANDOM, "__len__")
def _source_length(run: Machine, self: Instance) -> Value:
    count = self.vars.get("_num_samples")
    return run.length(run.attribute(self, "data_source")) if count is None else count


@method(SUBSET_RANDOM, "__init__")
def _subset_random(run: Machine, self: Instance, indices: Value, generator: Value = None) -> None:
    store_indices(run, self, indices)


method(SUBSET_RANDOM, "__len__")(lambda run, self: run.length(run.attribute(self, "indices")))


@method(WEIGHTED_RANDOM, "__init__")
def _weighted_random(
    run: Machine,
    self: Instance,
    weights: Value,
    num_samples: Value,
    replacement: Value = True,
    generator: Value = None,
) -> None:
    run.store(self, num_samples=as_dim(num_samples), replacement=replacement)


@method(DISTRIBUTED, "__init__")
def _distributed(
    run: Machine,
    self: Instance,
    dataset: Value,
    num_replicas: Value = None,
    rank: Value = None,
    shuffle: Value = True,
    seed: Value = 0,
    drop_last: Value = False,
) -> None:
    share = count_batches(run.length(dataset), num_replicas, run.truth(drop_last))
    run.store(self, dataset=dataset, shuffle=shuffle, num_samples=share, epoch=0)


@method(DISTRIBUTED, "set_epoch")
def _set_epoch(run: Machine, self: Instance, epoch: Value) -> None:
    run.store(self, epoch=epoch)


method(WEIGHTED_RANDOM, "__len__")(lambda run, self: run.attribute(self, "num_samples"))
method(DISTRIBUTED, "__len__")(lambda run, self: run.attribute(self, "num_samples"))


@method(BATCH, "__init__")
def _batch(
    run: Machine, self: Instance, sampler: Value, batch_size: Value, drop_last: Value
) -> None:
    run.store(self, sampler=sampler, batch_size=batch_size, drop_last=drop_last)


def batching_of(run: Machine, batches: Instance) -> tuple[Dim, Value, bool | None]:
    """How many indices a `BatchSampler` gets, its batch size, and whether it drops the rest."""
    sampler, size = run.attribute(batches, "sampler"), run.attribute(batches, "batch_size")
    return count_indices(run, sampler), size, run.truth(run.attribute(batches, "drop_last"))


method(BATCH, "__len__")(lambda run, self: count_batches(*batching_of(run, self)))


@method(BATCH, "__iter__")
def _batches(run: Machine, self: Instance) -> Value:
    batching = batching_of(run, self)
    return Many(List(Many(offset(), batch_axis(*batching, self.site))), count_batches(*batching))


def count_indices(run: Machine, sampler: Value) -> Dim:
    """The user's sampler may give more or fewer indices than its `__len__` says."""
    if isinstance(sampler, Instance) and sampler.cls.site is not None:
        return symbol(minimum=0)
    return run.length(sampler)


def count_batches(total: Dim, size: Value, drop_last: bool | None) -> Dim:
    if isinstance(total, int) and isinstance(size, int) and size > 0:
        if drop_last or total % size == 0:
            return total // size
        if drop_last is False:
            return total // size + 1
    return symbol(minimum=0)


def batch_axis(total: Dim, size: Value, drop_last: bool | None, site: Site | None) -> Dim:
    if not isinstance(size, int) or size <= 0:
        return batch_size(None, None, site)
    if drop_last or size == 1:
        return batch_size(size, size, site)
    if not isinstance(total, int) or total == 0:
        return batch_size(size, None, site)
    last = total % size or size
    if drop_last is None and last != size:
        return batch_size(size if total > size else None, None, site)
    return batch_size(size if total > size else last, last, site)


def order_of(sampler: Value) -> str | None:
    """In words; None if it is unknown."""
    if not isinstance(sampler, Instance):
        return None if items_of(sampler) is None else "in the order of the given indices"
    if sampler.cls is DISTRIBUTED:
        shuffled = {True: ", shuffled", False: ", in order"}
        shuffle = sampler.vars.get("shuffle")
        return "one share per process" + (shuffled[shuffle] if isinstance(shuffle, bool) else "")
    repeats = ", with replacement" if sampler.vars.get("replacement") is True else ""
    words = {
        SEQUENTIAL: "in order",
        RANDOM: f"shuffled every epoch{repeats}",
        SUBSET_RANDOM: "a subset, shuffled every epoch",
        WEIGHTED_RANDOM: f"drawn by weight{repeats}",
    }
    return words.get(sampler.cls, f"as `{sampler.cls.bare_name}` decides")
