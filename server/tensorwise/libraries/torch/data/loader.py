"""The DataLoader."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tensorwise.engine.flow.control import for_each_option
from tensorwise.engine.language.sequences import Cursor
from tensorwise.engine.registry import library_class, method
from tensorwise.libraries.torch.data import samplers
from tensorwise.libraries.torch.data.collate import Collation
from tensorwise.libraries.torch.data.conflicts import find_conflict
from tensorwise.libraries.torch.data.datasets import SUBSET, sample_of
from tensorwise.libraries.torch.data.image_samples import try_files
from tensorwise.libraries.torch.data.usage import note_stacking, reject_images
from tensorwise.model import names
from tensorwise.model.facts.data import DEFAULTS, LoaderBuilt, LoaderPass, is_iterable_style
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, Many
from tensorwise.model.values.devices import CPU, Device, parse_device
from tensorwise.model.values.dims import (
    Dim,
    batch_size,
    offset,
    on_full_batch,
    on_last_batch,
    symbol,
)
from tensorwise.model.values.joins import element_of, join_all, kind_of
from tensorwise.model.values.objects import Builtin, External, Instance, Kwargs, is_a
from tensorwise.model.values.unknown import (
    MISSING,
    UNKNOWN,
    OneOf,
    Unknown,
    Value,
    options_of,
    without_none,
)
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.walking import walk

DATA_LOADER = library_class(names.DATA_LOADER)
OBJECT_ARGUMENTS = ("sampler", "batch_sampler", "collate_fn")
EPOCH = "<epoch>"


@dataclass(eq=False)
class Epoch:
    """One pass over a loader. None is unknown."""

    axis: Dim | None  # None when samples are not batched
    count: Dim
    order: str | None  # in words, such as "shuffled every epoch"

    @property
    def batch_size(self) -> int | None:
        return None if self.axis is None else on_full_batch(self.axis)

    @property
    def last_batch(self) -> int | None:
        return None if self.axis is None else on_last_batch(self.axis)

    @property
    def batches(self) -> int | None:
        return self.count if isinstance(self.count, int) else None


def is_loader(value: Value) -> bool:
    return is_a(value, DATA_LOADER)


def describe_loader(loader: Instance) -> Epoch | None:
    """None if unknown code has had the loader."""
    epoch = loader.vars.get(EPOCH)
    return epoch if isinstance(epoch, Epoch) else None


def _arguments(args: tuple[Value, ...], kwargs: Kwargs) -> Kwargs:
    defaults = DEFAULTS
    others = kwargs.pop(UNKNOWN_KEYWORDS, MISSING)
    if others is not MISSING:
        defaults = dict.fromkeys(DEFAULTS, UNKNOWN)
        # `**{"num_workers": 2, "pin_memory": True}` on some paths leaves these alone.
        if all(option is None or kind_of(option) for option in options_of(others)):
            defaults.update(dict.fromkeys(OBJECT_ARGUMENTS))
    return {**defaults, **dict(zip(DEFAULTS, args, strict=False)), **kwargs}


@method(DATA_LOADER, "__init__")
def _initialise(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    given = _arguments(args, kwargs)
    conflict = find_conflict(run, self, given)
    if conflict is not None:
        run.record(conflict)
        cure = DEFAULTS[conflict.argument] if conflict.rival else UNKNOWN
        given = {**given, conflict.argument: cure}
    run.record(LoaderBuilt(self, given))
    shuffle = run.truth(given["shuffle"])
    run.store(self, **{name: given[name] for name in DEFAULTS if name != "shuffle"})
    dataset = given["dataset"]

    def chosen(sampler: Value) -> Value:
        if sampler is not None or is_iterable_style(dataset):
            return sampler
        if shuffle is None:
            return run.call(OneOf((samplers.RANDOM, samplers.SEQUENTIAL)), dataset)
        return run.call(samplers.RANDOM if shuffle else samplers.SEQUENTIAL, dataset)

    run.store(self, sampler=_for_each(given["sampler"], chosen))
    if given["batch_sampler"] is not None:
        run.store(self, batch_size=UNKNOWN)
    elif given["batch_size"] is not None:
        batching = (self.vars["sampler"], given["batch_size"], given["drop_last"])
        run.store(self, batch_sampler=run.call(samplers.BATCH, *batching))
    _epoch(run, self)


def _for_each(value: Value, action: Callable[[Value], Value]) -> Value:
    """Unlike a use of a value, this gives None its turn."""
    return join_all(action(option) for option in options_of(value))


def _epoch(run: Machine, loader: Instance) -> Epoch:
    """Worked out on every pass, since the dataset may have changed. The axis stays if it can."""
    with run.muting():
        epoch = _plan(run, loader)
    known = describe_loader(loader)
    if known is not None and (known.axis is None) == (epoch.axis is None):
        facts = ("batch_size", "last_batch", "batches")
        if all(getattr(known, fact) == getattr(epoch, fact) for fact in facts):
            return known
    run.heap.bind(loader, EPOCH, epoch)
    return epoch


def _plan(run: Machine, loader: Instance) -> Epoch:
    batching = run.attribute(loader, "batch_sampler")
    if batching is None:
        sampler = run.attribute(loader, "sampler")
        return Epoch(None, _count(run, sampler), samplers.order_of(sampler))
    if not isinstance(batching, Instance) or batching.cls is not samplers.BATCH:
        axis = batch_size(None, None, loader.site)
        return Epoch(axis, _count(run, batching), samplers.order_of(batching))
    sampler, size = run.attribute(batching, "sampler"), run.attribute(batching, "batch_size")
    drop_last = run.truth(run.attribute(batching, "drop_last"))
    total = _count(run, sampler)
    return Epoch(
        samplers.batch_axis(total, size, drop_last, loader.site),
        samplers.count_batches(total, size, drop_last),
        "as the dataset yields" if sampler is None else samplers.order_of(sampler),
    )


def _count(run: Machine, sampler: Value) -> Dim:
    """An empty dataset is most likely one that is filled out of our sight."""
    return samplers.count_indices(run, sampler) or symbol(minimum=0)


method(DATA_LOADER, "__len__")(lambda run, self: _epoch(run, self).count)


@method(DATA_LOADER, "__iter__")
def _iterate(run: Machine, self: Instance) -> Value:
    epoch = _epoch(run, self)
    dataset = without_none(run.attribute(self, "dataset"))
    run.record(LoaderPass(self, dict(self.vars), epoch.batches))
    position, sampler = offset(), self.vars.get("sampler")
    is_stock = getattr(sampler, "cls", None) in (samplers.RANDOM, samplers.SEQUENTIAL)
    position.symbols[0].counts_all = is_stock and isinstance(self.vars.get("batch_size"), int)
    index: Value = position
    if epoch.axis is None:
        index = element_of(run.iterate(run.attribute(self, "sampler")))

    def batch_from(source: Value) -> Value:
        run.draws.worth_trying = {}
        sample = sample_of(run, source, index)
        noted, run.draws.worth_trying = run.draws.worth_trying, {}

        def collated(collate: Value) -> Value:
            if collate is None or (isinstance(collate, Builtin) and _is_default(collate, epoch)):
                if (epoch.batch_size or 0) > 1 and self.vars.get("collate_fn") is collate:
                    note_stacking(run, self, source, sample)
                if epoch.axis is not None and self.vars.get("collate_fn") is collate:
                    reject_images(run, source, sample)
                return Collation(run, epoch.axis, self.site, _home(run, self, source)).of(sample)
            if isinstance(collate, (Unknown, External)):
                return UNKNOWN
            samples = sample if epoch.axis is None else List(Many(sample, epoch.axis))
            return run.call(collate, samples)

        batch = _for_each(run.attribute(self, "collate_fn"), collated)
        run.draws.worth_trying = noted
        if noted:
            is_default = self.vars.get("collate_fn") is None and epoch.axis is not None
            collate = Collation(run, epoch.axis, self.site).of if is_default else None
            one = partial(sample_of, run, source, index)
            try_files(run, self, source, one, sample, batch, collate, (epoch.batch_size or 0) > 1)
        return batch

    if isinstance(dataset, OneOf):
        batch = for_each_option(run, dataset, batch_from)
    else:
        batch = batch_from(dataset)
    run.last_work = run.steps  # or a helper that hands batches on would be given up as idle
    return Cursor(Many(batch, epoch.count, from_loader=True))


def _is_default(collate: Builtin, epoch: Epoch) -> bool:
    return collate.name == "torch.utils.data.default_collate" and epoch.axis is not None


def _home(run: Machine, loader: Instance, dataset: Value) -> Device | None:
    """Where the parts of a sample that we lost track of are."""
    workers = loader.vars.get("num_workers")
    if loader.vars.get("pin_memory") is True or (isinstance(workers, int) and workers > 0):
        return CPU
    while isinstance(dataset, Instance) and dataset.cls is SUBSET:
        dataset = dataset.vars.get("dataset")
    if run.seeded or not isinstance(dataset, Instance):
        return None
    settings = (value for value in dataset.vars.values() if isinstance(value, (str, Device)))
    if any(parse_device(value) not in (None, CPU) for value in settings):
        return None
    methods = dataset.cls.all_methods
    return None if any(f.file.memo(_may_move, f.node) for f in methods) else CPU


def _may_move(function: ast.AST) -> bool:
    for node in walk(function):
        match node:
            case ast.Call(ast.Attribute(attr="to" | "cuda")):
                return True
            case ast.keyword("device" | "map_location"):
                return True
    return False
