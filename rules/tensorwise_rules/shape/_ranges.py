"""The least and the greatest value of an integer tensor, where the source states them."""

from __future__ import annotations

from typing import NamedTuple

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions, Basis, assuming
from tensorwise.base.results import Fix
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.columns import DataRead
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.images import ImagesRead
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import first_step, history
from tensorwise.model.values.containers import count_of, items_of, members_of
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.forms import Formed
from tensorwise.model.values.masks import pixels_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.axes import RESHAPES, SWAPS, operand
from tensorwise_rules.queries.contents import span_of
from tensorwise_rules.queries.operands import class_name, operands

KEEP_EVERY_VALUE = frozenset(
    [*RESHAPES, *SWAPS, "to", "Variable", "clone", "detach", "contiguous", "permute", "squeeze"]
) | {"unsqueeze", "expand", "expand_as", "repeat", "collate"}


class Range(NamedTuple):
    low: int
    high: int
    site: Site | None
    certain: bool  # both ends occur, as opposed to being drawn sooner or later

    @property
    def assumptions(self) -> Assumptions:
        """Of a finding that an end is out of range."""
        luck = assuming(Basis.CIRCUMSTANCE, "it fails once a batch holds a value out of range")
        return assumptions_of(self.low, self.high) | (NO_ASSUMPTIONS if self.certain else luck)


def _literals(data: Value, cuts: tuple[slice, ...] = ()) -> list[int] | None:
    if isinstance(data, int):
        return [data]
    items = items_of(data)
    if items is None or (cuts and not isinstance(items, tuple)):
        return None
    kept = tuple(members_of(data))[cuts[0] if cuts else slice(None)]
    parts = [_literals(it, cuts[1:]) for it in kept]
    return None if None in parts else [number for part in parts for number in part or ()]


def _drawn(step: Tensor) -> Range | None:
    given = operand(step, "bounds")
    bounds = [n for n in given if items_of(n) is None] if isinstance(given, tuple) else []
    bounds += [n for name in ("low", "high") if (n := operand(step, name)) is not None]
    numbers = [bound for bound in bounds if isinstance(bound, int)]
    if len(numbers) != len(bounds) or len(numbers) not in (1, 2):
        return None
    return Range(min(numbers) if len(numbers) == 2 else 0, max(numbers) - 1, step.site, False)


def _counted(step: Tensor) -> Range | None:
    start, end = operand(step, "start") or 0, operand(step, "end")
    if end is None:
        start, end = 0, start
    if isinstance(start, int) and isinstance(end, int) and operand(step, "step") in (None, 1):
        return Range(start, end - 1, step.site, True) if end > start else None
    return None


def _of_corpus(batch: Tensor, facts: Facts) -> Range | None:
    """The labels of one of torchvision's datasets, which a loader reads whole."""
    given = (value for _, value in operands(batch.site)) if batch.site else ()
    dataset = next((value for value in given if isinstance(value, Instance)), None)
    if dataset is None or dataset.cls.site is not None or dataset.site is None:
        return None
    classes = items_of(dataset.vars.get("classes"))
    total = None if classes is None else count_of(classes)
    if not isinstance(total, int) or class_name(dataset) == "FakeData":
        return None
    labels = "targets" if "targets" in dataset.vars else "labels"  # as SVHN and STL10 have it
    if facts.uses(f".{labels} .samples .imgs", dataset.site.file):
        return None  # the program may relabel them, or take a subset
    is_plain = dataset.vars.get("target_transform") is None and isinstance(batch.site, Operation)
    if not is_plain or {"sampler", "batch_sampler"} & getattr(batch.site, "kwargs", {}).keys():
        return None
    return Range(0, total - 1, dataset.site, False)


def _made(step: Tensor, facts: Facts) -> Range | None:
    if step.bounds is not None:
        return Range(*step.bounds, step.site, False)
    if step.op == "randint":
        return _drawn(step)
    if step.op == "ones":
        return Range(1, 1, step.site, True)
    if step.op == "arange":
        return _counted(step)
    if step.op == "collate":
        return _of_corpus(step, facts)
    if step.op in ("tensor", "from_numpy") and isinstance(step.site, Operation) and step.site.args:
        data = step.site.args[0]
        array = data.as_tensor() if isinstance(data, Formed) else None
        if array is not None and array.bounds is not None:
            return Range(*array.bounds, step.site, False)
        numbers = _literals(data)
        return Range(min(numbers), max(numbers), step.site, True) if numbers else None
    return None


def _of_slice(step: Tensor) -> Range | None:
    """As `ids[:, :-1]`, where the numbers are written out."""
    source, cuts = step.inputs[0], operand(step, "index")
    if step.op != "getitem" or source.op != "tensor" or not isinstance(source.site, Operation):
        return None
    if not isinstance(cuts, tuple) or not all(isinstance(it, slice) for it in cuts):
        return None
    ends = (end for it in cuts for end in (it.start, it.stop, it.step))
    if not source.site.args or not all(end is None or isinstance(end, int) for end in ends):
        return None
    numbers = _literals(source.site.args[0], cuts) if may_blame(source) else None
    return Range(min(numbers), max(numbers), source.site, True) if numbers else None


def _picks_blindly(step: Tensor) -> bool:
    """Whether indexing is as likely to pick one value as another; a mask is not."""
    return all(first_step(index).op == "randperm" for index in step.inputs[1:])


def _shift(step: Tensor) -> int | None:
    """The number in `x + 1` or `x - 1`."""
    if step.op in ("add", "sub") and isinstance(step.site, Operation) and len(step.site.args) == 2:
        tensor, number = step.site.args
        if isinstance(tensor, Tensor) and isinstance(number, int):
            return number if step.op == "add" else -number
    return None


def _of_rows(padded: Tensor, facts: Facts) -> Range | None:
    """The padding itself is left out."""
    found = [it for row in padded.inputs if (it := range_of(row, facts))]
    if not found or len(found) < len(padded.inputs):
        return None
    low, high = min(it.low for it in found), max(it.high for it in found)
    return Range(low, high, found[0].site, all(it.certain for it in found))


def range_of(tensor: Tensor, facts: Facts) -> Range | None:
    reads_files = any(facts.of(DataRead)) or any(facts.of(ImagesRead))
    if reads_files and (span := span_of(tensor)):
        low, high, contents = span
        if pixels_of(contents):
            return None  # masks have a rule of their own
        ends = contents.size(int(low)), contents.size(int(high))
        return Range(*ends, contents.sources[0].site, not contents.rows.partial)
    offset, whole = 0, True
    for step in history(tensor):
        if step.owner.written is not None or not may_blame(step):
            return None
        if step.live_range is not None and whole:
            return Range(step.live_range[0] + offset, step.live_range[1] + offset, None, True)
        if step.op == "pad_sequence":
            return _of_rows(step, facts) if whole and not offset else None
        if not step.inputs or step.op in ("randint", "arange"):
            found = _made(step, facts)
            # A part of a list or of an `arange` may well leave out its ends.
            if found is None or (found.certain and not whole and not _is_sampled(tensor)):
                return None
            return Range(
                found.low + offset, found.high + offset, found.site, found.certain and whole
            )
        if whole and not offset and (sliced := _of_slice(step)):
            return sliced
        if (shift := _shift(step)) is not None:
            offset += shift
        elif step.op == "getitem" and _picks_blindly(step):
            whole = whole and operand(step, "index") in (None, (None, slice(None)))
        elif step.op not in KEEP_EVERY_VALUE:
            return None
    return None


def _is_sampled(tensor: Tensor) -> bool:
    """Whether the only part that was taken is a loader's sample, so that each has its turn."""
    steps = [step.op for step in history(tensor)]
    return steps.count("getitem") == 1 and "collate" in steps[: steps.index("getitem")]


def counting_from_zero(labels: Site) -> Fix:
    return Fix("Count the classes from 0", (edits.replace(labels, f"{edits.grouped(labels)} - 1"),))
