"""What a tensor still holds of a data file, by the steps that it has been through."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from tensorwise.model import names
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Operation
from tensorwise.model.provenance import before, history
from tensorwise.model.values.cell_arithmetic import computed
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.contents import MEASURES, Contents, Order
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, Value
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries.axes import RESHAPES, SWAPS, named_axes, operand, trace
from tensorwise_rules.queries.operands import holds_floats, values_given

MAX_DEPTH = 24
COPIES = frozenset(["to", "tensor", "Variable", "clone", "detach", "contiguous", "data"])
ARITHMETIC = frozenset(["add", "sub", "mul", "div"])
FOLLOWED = COPIES | ARITHMETIC | RESHAPES | SWAPS | {*MEASURES, "permute", "getitem", "collate"}
FOLLOWED |= {"squeeze", "unsqueeze", "unfold"}


def is_unchanged(tensor: Tensor) -> bool:
    return tensor.owner.written is None and may_blame(tensor) and not tensor.is_parameter


def _has_own(tensor: Tensor) -> bool:
    """Other tensors with inputs may be copies of one that had contents."""
    return not tensor.inputs or tensor.op in ("resize", "crop", "pad", "transform", "Mask", "Image")


class Replay:
    """It remembers each tensor, so it serves one moment of the run."""

    def __init__(self) -> None:
        self.found: dict[Tensor, Contents | None] = {}

    def contents(self, tensor: Tensor, depth: int = 0) -> Contents | None:
        if tensor not in self.found:
            found = None
            if _has_own(tensor) and tensor.contents is not None and is_unchanged(tensor):
                found = tensor.contents.cast(tensor.dtype) if tensor.dtype else tensor.contents
            elif tensor.op in FOLLOWED and tensor.inputs and depth < MAX_DEPTH:
                found = self._step(tensor, depth + 1) if is_unchanged(tensor) else None
            if found and tensor.op == "collate":
                found = _batched(found, tensor.site)
            self.found[tensor] = found
        return self.found[tensor]

    def _step(self, step: Tensor, depth: int) -> Contents | None:
        if step.op in ARITHMETIC:
            return self._computed(step, depth)
        source = step.inputs[0]
        contents = self.contents(source, depth)
        if contents is None:
            return None
        if step.op in COPIES:
            return contents if step.dtype is source.dtype else contents.cast(step.dtype)
        if step.op == "collate":
            return contents
        if source.shape is None or step.shape is None:
            return None
        if step.op == "getitem":
            return _indexed(contents, step, source)
        if step.op == "unfold":
            axes = named_axes(operand(step, "dimension"), source.rank)
            if operand(step, "step") != 1 or axes != [0]:
                return None
            return contents.drawn(by_counter=True).along(contents.axis and contents.axis - 1)
        if step.op in MEASURES:
            dim = operand(step, "dim")
            axis = None if dim is None else 0 if named_axes(dim, source.rank) == [0] else UNKNOWN
            return contents.measured(step.op, source.rank, axis) if holds_floats(step) else None
        if step.op in SWAPS or step.op == "permute":
            order = [dict(trace(step, axis)).get(source, -1) for axis in range(step.rank)]
            return contents.permuted(order) if sorted(order) == [*range(source.rank)] else None
        return contents.reshaped(source.shape, step.shape)

    def _computed(self, step: Tensor, depth: int) -> Contents | None:
        site = step.site
        if not isinstance(site, Operation) or site.kwargs:
            return None
        given = site.args if isinstance(site.node, ast.BinOp) else ()
        sides: list[Value] = [*step.inputs] if len(step.inputs) == 2 else [*given]
        if len(sides) != 2:
            return None
        for place, side in enumerate(sides):
            if isinstance(side, Tensor):
                sides[place] = found = self.contents(side, depth)
                if found and not found.measure and side.shape != step.shape:
                    return None
        result = computed(step.op, sides[0], sides[1], site)
        return result and result.each(lambda column: column.retyped(step.dtype))


def _batched(sample: Contents, loader: Site | None) -> Contents:
    batch = sample.ordered(Order.SHUFFLED)
    for chooser in values_given(loader):
        if isinstance(chooser, Instance) and names.PICKED in chooser.vars:
            batch = _picked(batch, chooser)
    if not _is_selective(loader):
        return batch
    # Its choice may well avoid a few blank rows, but hardly a whole class.
    batch = batch.each(lambda c: c.emptied() if 0 < c.blanks < len(c.cells or ()) else c)
    return replace(batch, rows=replace(batch.rows, trimmed=True))


def _picked(batch: Contents, chooser: Instance) -> Contents:
    picked, whole = chooser.vars[names.PICKED], chooser.vars.get("dataset")
    if isinstance(picked, slice):
        picked = range(picked.start, picked.stop, picked.step)
    if not isinstance(picked, (tuple, range)):
        return batch.cut_to(picked)
    if isinstance(whole, Instance) and names.PICKED in whole.vars:
        return batch.cut_to(len(picked))
    rows = [row for row in range(batch.listed) if row in picked or row - batch.listed in picked]
    return batch.taken(lambda cells: (cells[row] for row in rows if row < len(cells)), len(rows))


def _is_selective(loader: Site | None) -> bool:
    """Whether the program itself says which samples the loader takes."""
    if not isinstance(loader, Operation) or {"sampler", "batch_sampler"} & loader.kwargs.keys():
        return True
    given = values_given(loader)
    subsets = (it for it in given if isinstance(it, Instance) and it.cls.inherits(names.SUBSET))
    return any(getattr(subset.site, "callee", None) is subset.cls for subset in subsets)


def _indexed(contents: Contents, step: Tensor, source: Tensor) -> Contents | None:
    index = operand(step, "index")
    is_written = step.site is not None and isinstance(step.site.node, ast.Subscript)
    if isinstance(index, Poly) and not is_written and contents.axis != -source.rank:
        return contents.drawn()  # by a loader, which comes to every row
    if isinstance(index, Tensor) and contents.axis != -source.rank:
        *between, first = history(index)
        is_random = first.op in ("randperm", "randint") and index.dtype and index.dtype.itemsize > 1
        is_plain = all(
            it.op in ("getitem", "to", "split") and len(it.inputs) == 1 for it in between
        )
        return contents.drawn() if is_random and is_plain else None
    if source.op == "unfold" and isinstance(index, tuple) and len(index) > 1:
        is_along_window = len(index) == source.rank or index[0] is Ellipsis
        if is_along_window and all(it is Ellipsis or isinstance(it, (int, slice)) for it in index):
            # Each place in a sliding window comes to nearly every row.
            kept = contents.indexed(source.rank, (*index[:-1], slice(None)))
            is_dropped = isinstance(index[-1], int)
            return kept.along(kept.axis + is_dropped) if kept and kept.axis else kept
    return contents.indexed(source.rank, index)


def span_of(tensor: Tensor) -> tuple[float, float, Contents] | None:
    """The least and the greatest number that the program will find in it."""
    contents = Replay().contents(tensor)
    if contents is None or not all(column.numbers for column in contents.columns):
        return None
    met = {n for column in contents.columns for n in contents.met(column, _is_no_label)} - {None}
    return (min(met), max(met), contents) if met else None


def has_fractions(tensor: Tensor) -> bool:
    """As far as is known. A cast to integers would destroy them."""
    source, span = before(tensor, ("to", "collate", "getitem", *RESHAPES)), span_of(tensor)
    numbers: list[Value] = [n for it in span[2].columns for n in it.numbers or ()] if span else []
    if source.op == "tensor":
        numbers += (n for data in values_given(source.site)[:1] for n in members_of(data))
    is_drawn = source.op in ("rand", "randn") or bool(source.requires_grad)
    return is_drawn or any(isinstance(n, float) and n % 1 > 0 for n in numbers)


def _is_no_label(cell: float | None) -> bool:
    return cell is None or cell < 0


def copied_from(tensor: Tensor, *ops: str) -> Site | None:
    """The call that made it, if it has since been through nothing but copies and these ops."""
    steps = list(history(tensor))
    is_same = all((it.op in COPIES or it.op in ops) and is_unchanged(it) for it in steps)
    return steps[-1].site if is_same else None


def intact_history(value: Value) -> Iterator[Tensor]:
    """Up to the first step that may have been changed since. Empty for what is no tensor."""
    return takewhile(is_unchanged, history(value) if isinstance(value, Tensor) else ())
