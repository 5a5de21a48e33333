"""The dataset classes, and `random_split`."""

from __future__ import annotations

import math

from tensorwise.engine.detectors import cells, wrong_types
from tensorwise.engine.registry import FLATTENED, function, library_class, method
from tensorwise.model import names
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.data import SplitTotal, is_iterable_style
from tensorwise.model.facts.shapes import SizeMismatch
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, Many, items_of, members_of
from tensorwise.model.values.dims import Dim, as_dim, assumptions_of, differs, offset, symbol
from tensorwise.model.values.joins import element_of, join_all, kind_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor, blank
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, Value, without_none

FLATTENED["torch.utils.data."] = "torch.utils.data"
DATASET = library_class(names.DATASET)
ITERABLE_DATASET = library_class(names.ITERABLE_DATASET, DATASET)
TENSOR_DATASET = library_class("torch.utils.data.TensorDataset", DATASET)
STACK_DATASET = library_class("torch.utils.data.StackDataset", DATASET)
SUBSET = library_class(names.SUBSET, DATASET)
CONCAT_DATASET = library_class("torch.utils.data.ConcatDataset", DATASET)
CHAIN_DATASET = library_class("torch.utils.data.ChainDataset", ITERABLE_DATASET)


@method(DATASET, "__add__")
def _add(run: Machine, self: Value, other: Value) -> Value:
    return run.call(CHAIN_DATASET if is_iterable_style(self) else CONCAT_DATASET, (self, other))


def _check_rows(run: Machine, parts: list[Value]) -> None:
    known = [part for part in parts if isinstance(part, Tensor) and part.shape and may_blame(part)]
    other = next((part for part in known if differs(part.dims[0], known[0].dims[0])), None)
    if other is not None:
        assumptions = known[0].assumptions | other.assumptions
        run.blame(SizeMismatch(known[0], other, 0, 0), "TensorDataset", {}, assumptions)


@method(TENSOR_DATASET, "__init__")
def _tensor_dataset(run: Machine, self: Instance, *tensors: Value) -> None:
    given = list(map(without_none, tensors))
    if any(wrong_types.reject(run, part, "TensorDataset") for part in given):
        given = [FAILED] * len(given)
    _check_rows(run, given)
    # Torch calls `size(0)` on each, so what we lost track of is a tensor too.
    held = tuple(t if isinstance(t, (Tensor, Failed)) else blank() for t in given)
    run.store(self, tensors=held)


@method(TENSOR_DATASET, "__getitem__")
def _tensor_sample(run: Machine, self: Instance, index: Value) -> Value:
    tensors = items_of(run.attribute(self, "tensors"))
    return tuple(run.item(t, index) for t in tensors) if isinstance(tensors, tuple) else UNKNOWN


@method(TENSOR_DATASET, "__len__")
def _tensor_count(run: Machine, self: Instance) -> Value:
    return run.length(run.item(run.attribute(self, "tensors"), 0))


@method(STACK_DATASET, "__init__")
def _stack_dataset(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    run.store(self, datasets=args or Dict(dict(kwargs.items())))
    run.store(self, _length=run.length(next(iter((*args, *kwargs.values())), UNKNOWN)))


@method(STACK_DATASET, "__getitem__")
def _stack_sample(run: Machine, self: Instance, index: Value) -> Value:
    parts = run.attribute(self, "datasets")
    if isinstance(parts, Dict):
        return Dict({key: run.item(part, index) for key, part in parts.entries.known.items()})
    return tuple(run.item(part, index) for part in parts) if isinstance(parts, tuple) else UNKNOWN


method(STACK_DATASET, "__len__")(lambda run, self: run.attribute(self, "_length"))


def store_indices(run: Machine, owner: Instance, indices: Value) -> None:
    run.store(owner, indices=indices)
    items = items_of(indices)
    ends = [getattr(indices, name, None) for name in ("start", "stop", "step")]
    if all(isinstance(end, int) for end in ends) and ends[2]:
        run.heap.bind(owner, names.PICKED, slice(*ends))
    elif isinstance(items, tuple) and all(isinstance(it, int) for it in items):
        run.heap.bind(owner, names.PICKED, items)
    elif not isinstance(indices, Instance):
        run.heap.bind(owner, names.PICKED, run.length(indices))


@method(SUBSET, "__init__")
def _subset(run: Machine, self: Instance, dataset: Value, indices: Value) -> None:
    run.store(self, dataset=dataset)
    store_indices(run, self, indices)
    is_drawn = isinstance(indices, List) and isinstance(indices.items, Many)
    if isinstance(dataset, Instance) and not is_drawn:  # whole classes may be left out
        cells.note_test(run, *members_of(dataset.vars.get("targets")))


@method(SUBSET, "__getitem__")
def _subset_sample(run: Machine, self: Instance, index: Value) -> Value:
    if isinstance(index, slice) or items_of(index) is not None:
        return UNKNOWN
    return run.item(run.attribute(self, "dataset"), offset())


method(SUBSET, "__len__")(lambda run, self: run.length(run.attribute(self, "indices")))


@method(CONCAT_DATASET, "__init__")
@method(CHAIN_DATASET, "__init__")
def _combine(run: Machine, self: Instance, datasets: Value) -> None:
    run.store(self, datasets=List(run.iterate(datasets)))


def _parts(run: Machine, combined: Instance) -> tuple[Value, ...]:
    items = run.iterate(run.attribute(combined, "datasets"))
    return items if isinstance(items, tuple) and items else (element_of(items),)


@method(CONCAT_DATASET, "__getitem__")
def _concat_sample(run: Machine, self: Instance, index: Value) -> Value:
    return join_all(run.item(part, offset()) for part in _parts(run, self))


@method(CHAIN_DATASET, "__iter__")
def _chain_samples(run: Machine, self: Instance) -> Value:
    return Many(join_all(element_of(run.iterate(part)) for part in _parts(run, self)))


@method(CONCAT_DATASET, "__len__")
@method(CHAIN_DATASET, "__len__")
def _combined_count(run: Machine, self: Instance) -> Value:
    items = run.iterate(run.attribute(self, "datasets"))
    return sum(map(run.length, items)) if isinstance(items, tuple) else symbol(minimum=0)


@function("torch.utils.data.random_split")
def _random_split(run: Machine, dataset: Value, lengths: Value, generator: Value = None) -> Value:
    def subset(count: Dim | None) -> Value:
        return run.call(SUBSET, dataset, List(Many(offset(), count)))

    shares = run.iterate(lengths)
    if isinstance(shares, Many):
        return List(Many(subset(None), shares.length))
    total = run.length(dataset)
    counts = tuple(share for share in shares if isinstance(share, int))
    if isinstance(total, int) and len(counts) == len(shares) and sum(counts) not in (1, total):
        assumptions = assumptions_of(total, *counts)
        if isinstance(dataset, Instance):
            assumptions |= dataset.assumptions
        run.blame(SplitTotal(dataset, total, counts), "random_split", {}, assumptions)
    return List([subset(count) for count in _split_counts(total, shares)])


def _split_counts(total: Dim, shares: tuple[Value, ...]) -> list[Dim | None]:
    if all(kind_of(share) is int for share in shares) and sum(map(as_dim, shares)) != 1:
        return [as_dim(share) for share in shares]
    fractions = [share for share in shares if isinstance(share, (int, float)) and 0 <= share <= 1]
    if len(fractions) < len(shares) or not isinstance(total, int) or not shares:
        return [None] * len(shares)
    counts = [math.floor(total * fraction) for fraction in fractions]
    # What rounding left over is dealt out in turn.
    each, extra = divmod(total - sum(counts), len(counts))
    return [count + each + (position < extra) for position, count in enumerate(counts)]


def sample_of(run: Machine, dataset: Value, index: Value) -> Value:
    """What describes every sample of a dataset of either style."""
    if is_iterable_style(dataset):
        return element_of(run.iterate(dataset))
    if isinstance(dataset, Instance) and dataset.cls.find("__getitems__") is not MISSING:
        return UNKNOWN  # it makes whole batches, in a form of its own
    return run.item(dataset, index)
