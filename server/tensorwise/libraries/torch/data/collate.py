"""The default collation: samples, of which we have one description, become a batch."""

from __future__ import annotations

from tensorwise.engine.detectors import cells, reversals
from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import function
from tensorwise.libraries.numpy.array import NUMBER_DTYPES
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of, is_cell
from tensorwise.model.values.containers import Dict, Items, List, Many, Record, count_of, items_of
from tensorwise.model.values.devices import CPU, Device
from tensorwise.model.values.dims import Dim, on_full_batch, role_of, symbol
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.graph import Node
from tensorwise.model.values.joins import element_of, join_all, kind_of
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import CONTIGUOUS, Presumed, Tensor
from tensorwise.model.values.tokens import bounded_in, keyed, lineage_of
from tensorwise.model.values.unknown import FAILED, MISSING, SOME_STR, UNKNOWN, Failed, OneOf, Value
from tensorwise.syntax.parsed import Site

MAX_DEPTH = 6


class Collation:
    """With no `size`, samples are only converted, as a loader with `batch_size=None` does."""

    def __init__(
        self, run: Machine, size: Dim | None, site: Site | None, home: Device | None = None
    ) -> None:
        self.run = run
        self.size = size
        self.site = site
        # Where arrays and numbers go. Another default device applies to some of them.
        self.host = CPU if run.default_device == CPU else None
        self.home = self.host and home  # of a part that we lost track of, should it be a tensor

    def of(self, sample: Value, depth: int = 0) -> Value:
        if isinstance(sample, Failed) or sample is MISSING:
            return sample
        if depth > MAX_DEPTH:
            return UNKNOWN
        if isinstance(sample, Tensor):
            return sample if self.size is None else self._stacked(sample)
        if isinstance(sample, OneOf):
            return join_all(self.of(option, depth + 1) for option in sample.options)
        if isinstance(sample, DictLike):
            batch = self.of(sample.data, depth)
            return sample.holding(batch) if isinstance(batch, Dict) else batch
        if isinstance(sample, Dict):
            known = {key: self.of(part, depth + 1) for key, part in sample.entries.known.items()}
            return keyed(known, self.of(sample.entries.others, depth + 1), lineage_of(sample))
        if (items := items_of(sample)) is not None:
            return self._sequence(sample, items, depth + 1)
        if isinstance(sample, Modelled) and (array := sample.as_tensor()) is not None:
            if self.size is not None and cells.rejects_objects(self.run, sample, "collate"):
                return FAILED
            if reversals.reject(self.run, sample, "collate"):
                return FAILED
            # With neither shape nor dtype, it may be a string out of an array of objects.
            if array.shape is None and array.dtype is None:
                return Presumed(self._made(None, None, self.host))
            array.device = self.host
            return self._stacked(array)
        kind = kind_of(sample)
        if self.size is None:
            return UNKNOWN if kind is None else sample
        if is_cell(sample):
            return Presumed(self._numbers(sample, self.size, None))
        if kind is str:
            return List(Many(SOME_STR, self.size))
        if kind in NUMBER_DTYPES:
            return self._numbers(sample, self.size, NUMBER_DTYPES[kind])
        return Presumed(self._made(None, None, self.home)) if depth else UNKNOWN

    def _sequence(self, sample: Value, items: Items, depth: int) -> Value:
        if isinstance(items, Many):
            return List(Many(self.of(items.element, depth), items.length))
        parts = [
            Many(SOME_STR, self.size)
            if self.size and kind_of(part) is str
            else self.of(part, depth)
            for part in items
        ]
        return sample.holding(parts) if isinstance(sample, Record) else List(parts)

    def _made(
        self, shape: tuple[Dim, ...] | None, dtype: DType | None, device: Device | None
    ) -> Tensor:
        batch = Tensor(shape, dtype, None if shape is None else CONTIGUOUS)
        batch.op, batch.site, batch.device = "collate", self.site, device
        batch.requires_grad = False
        if shape is None and self.size is not None:
            batch.trailing = symbol(minimum=0)  # it has an axis, so it cannot pass for a scalar
            batch.operands = {"size": self.size}
        return batch

    def _numbers(self, sample: Value, size: Dim, dtype: DType | None) -> Tensor:
        batch = self._made((size,), dtype, self.host)
        batch.contents = contents_of(sample)
        if number := bounded_in(sample):
            batch.bounds = number.bounds
        return batch

    def _agreed(self, size: Dim) -> Dim:
        """Samples that stack are alike, so a window `series[i : i + n]` is never cut short."""
        alone = self.size is None or on_full_batch(self.size) == 1
        return size if alone or role_of(size) else on_full_batch(size) or size

    def _stacked(self, sample: Tensor) -> Tensor:
        leading = () if self.size is None else (self.size,)
        shape = None if sample.shape is None else (*leading, *map(self._agreed, sample.shape))
        batch = self._made(shape, sample.dtype, sample.device)
        # Stacking keeps a channels-last layout.
        if sample.strides != CONTIGUOUS and (not leading or len(shape or ()) in (4, 5)):
            batch.strides = None
        batch.trailing, batch.inputs = sample.trailing or batch.trailing, (sample,)
        batch.requires_grad, batch.assumptions = sample.requires_grad, sample.assumptions
        batch.excused, batch.misplaced = sample.excused, sample.misplaced
        if sample.requires_grad or sample.node is not None:
            batch.node = Node("stack", self.site, (sample.node,) if sample.node else ())
        return batch


@function("torch.utils.data.default_collate")
def _default_collate(run: Machine, batch: Value) -> Value:
    samples = run.iterate(batch)
    return Collation(run, count_of(samples), run.site).of(element_of(samples))


@function("torch.utils.data.default_convert")
def _default_convert(run: Machine, data: Value) -> Value:
    return Collation(run, None, run.site).of(data)
