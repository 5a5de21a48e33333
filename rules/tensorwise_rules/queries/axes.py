"""Follows one axis of a tensor back through the ops that moved it, to learn what it stands for."""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.model.provenance import MAX_STEPS, main_input
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import Dim, Poly, Symbol, equal, on_full_batch, product, role_of
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import Value

RECURRENT = frozenset(["lstm", "gru", "rnn"])
RESHAPES = frozenset(["view", "reshape", "flatten", "unflatten", "view_as", "reshape_as", "ravel"])
REDUCTION_NAMES = "sum nansum mean nanmean prod std var norm logsumexp amax amin max min median"
REDUCTIONS = frozenset([*REDUCTION_NAMES.split(), "vector_norm", "argmax", "argmin", "any", "all"])
SWAPS = frozenset(["transpose", "swapdims", "swapaxes", "t", "T", "mT"])

Place = tuple[Tensor, int]


def operand(step: Tensor, name: str) -> Value:
    return (step.operands or {}).get(name)


def same_size(left: Dim, right: Dim) -> bool:
    """Equal, at least on a full batch."""
    return equal(left, right) or on_full_batch(left - right) == 0


def same_shape(left: Shape, right: Shape) -> bool:
    return len(left) == len(right) and all(map(same_size, left, right))


def is_one(size: Dim) -> bool:
    return on_full_batch(size) == 1


def without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def loader_batch(size: Dim) -> Symbol | None:
    """The symbol, if the size is that of a DataLoader's batches."""
    found = size.symbol if isinstance(size, Poly) else None
    return found if found and found.role == "batch" and found.site else None


def named_axes(dim: Value, rank: int) -> list[int] | None:
    """A `dim` argument as axes counted from the front."""
    given = (dim,) if isinstance(dim, int) else items_of(dim)
    if not isinstance(given, tuple) or not given or not rank:
        return None
    axes = [axis % rank for axis in given if isinstance(axis, int)]
    return sorted(axes) if len(axes) == len(given) else None


def dropped_axes(step: Tensor) -> list[int] | None:
    """The axes of its input that a reduction without `keepdim` removed."""
    source = operand(step, "input")
    if step.op not in REDUCTIONS or not isinstance(source, Tensor):
        return None
    if source.shape is None or step.shape is None or step.rank == source.rank:
        return None
    return named_axes(operand(step, "dim"), source.rank)


def index_entries(index: Value, rank: int) -> list[Value] | None:
    """An index of positions, slices and None, with a slice for each axis that it passes over."""
    entries = list(index) if isinstance(index, tuple) else [index]
    if not all(e is None or e is Ellipsis or isinstance(e, (int, Poly, slice)) for e in entries):
        return None
    used = sum(entry is not None and entry is not Ellipsis for entry in entries)
    gap = next((place for place, entry in enumerate(entries) if entry is Ellipsis), len(entries))
    return [*entries[:gap], *[slice(None)] * (rank - used), *entries[gap + 1 :]]


def _indexed_order(step: Tensor, source: Tensor) -> list[int | None] | None:
    entries = index_entries(operand(step, "index"), source.rank)
    if entries is None:
        return None
    order: list[int | None] = []
    axis = 0
    for entry in entries:
        if entry is None or isinstance(entry, slice):
            order.append(None if entry is None else axis)
        axis += entry is not None
    return order


def _regrouped_order(shape: Shape, source: Shape) -> list[int | None]:
    """An axis survives a reshape if it has the same size, and as many elements before it."""
    order: list[int | None] = []
    for axis, size in enumerate(shape):
        alike = (old for old, old_size in enumerate(source) if equal(old_size, size))
        kept = (old for old in alike if equal(product(source[:old]), product(shape[:axis])))
        order.append(next(kept, None))
    return order


def is_sequence_output(step: Tensor) -> bool:
    """Whether it is a recurrent layer's output for every step, as opposed to its state."""
    source = operand(step, "input")
    if step.op not in RECURRENT or not isinstance(source, Tensor):
        return False
    return step.shape is not None and step.strides is not None


def _order(step: Tensor, source: Tensor) -> list[int | None]:
    """For each axis of `step`, the axis of `source` that it continues."""
    shape, rank = step.dims, source.rank
    axes: list[int | None] = list(range(rank))
    if step.op == "permute" and isinstance(dims := operand(step, "dims"), tuple):
        return [dim % rank for dim in dims]
    if step.op in SWAPS and rank > 1:
        pair = [v for v in (step.operands or {}).values() if isinstance(v, int)] or [-2, -1]
        if step.op == "T" or len(pair) != 2:
            return axes[::-1]
        axes[pair[0]], axes[pair[1]] = axes[pair[1]], axes[pair[0]]
        return axes
    if step.op == "getitem" and (order := _indexed_order(step, source)) is not None:
        return order
    if (dropped := dropped_axes(step)) is not None:
        return [axis for axis in axes if axis not in dropped]
    if step.op in RESHAPES or step.op in ("squeeze", "unsqueeze"):
        return _regrouped_order(shape, source.dims)
    if step.op in RECURRENT and not is_sequence_output(step):
        batch = 0 if operand(step, "batch_first") else 1
        return [None, batch, None] if rank == 3 else [None, None]
    if step.op in ("embedding", "one_hot"):
        return [*axes, None]
    if step.op == "collate":
        return [None, *axes]
    if len(shape) == rank and step.op not in ("movedim", "moveaxis", "einsum", "rearrange"):
        if any(equal(a, b) for a, b in zip(shape, source.dims, strict=True)):
            resizes = "conv" in step.op or "pool" in step.op
            pairs = enumerate(zip(shape, source.dims, strict=True))
            return [axis if resizes or equal(*sizes) else None for axis, sizes in pairs]
    # Otherwise only a size that is unique on both sides tells.
    return [
        source.dims.index(size) if source.dims.count(size) == 1 == shape.count(size) else None
        for size in shape
    ]


def _made_by_layer(step: Tensor, axis: int) -> str | None:
    """The role of an axis that this step brings into being."""
    from_end = axis - step.rank
    if step.op.startswith("conv") and step.op[-2].isdigit():
        return "channel" if from_end == -1 - int(step.op[-2]) else None
    makes_features = step.op in RECURRENT or step.op in ("linear", "embedding")
    return "feature" if makes_features and from_end == -1 else None


def trace(tensor: Tensor, axis: int) -> Iterator[Place]:
    """The axis, then the same axis in each earlier step, back to where it arose."""
    axis %= tensor.rank
    for _ in range(MAX_STEPS):
        yield tensor, axis
        source = main_input(tensor)
        if source is None or not source.shape or _made_by_layer(tensor, axis):
            return
        order = _order(tensor, source)
        earlier = order[axis] if len(order) == tensor.rank else None
        if earlier is None:
            return
        tensor, axis = source, earlier


def source_of(tensor: Tensor, axis: int) -> Place:
    *_, first = trace(tensor, axis)
    return first


def role(tensor: Tensor, axis: int) -> str | None:
    """One of "batch", "time", "space", "channel" and "feature", by what made or read the axis."""
    if role_of(tensor.dims[axis]) == "batch":
        return "batch"
    for step, place in trace(tensor, axis):
        if (made := _made_by_layer(step, place)) is not None:
            return made
        if step.op in RECURRENT and step.rank == 3:
            batch_first = operand(step, "batch_first")
            if not isinstance(batch_first, int):
                return None
            if is_sequence_output(step):
                return "time" if place == int(bool(batch_first)) else "batch"
            return "batch" if place == 1 else None
        if step.op.startswith("conv") and step.op[-2].isdigit():
            return "space" if step.rank - place <= int(step.op[-2]) else "batch"
    return None


def realigned(shape: Shape, wanted: Shape) -> str | None:
    """The call that gives one shape the other, if only axes of size 1 set them apart."""
    if len(shape) == len(wanted) + 1:
        for axis in reversed(range(len(shape))):
            if shape[axis] == 1 and same_shape(shape[:axis] + shape[axis + 1 :], wanted):
                return f".squeeze({axis})"
    if len(shape) + 1 == len(wanted):
        for axis in reversed(range(len(wanted))):
            if is_one(wanted[axis]) and same_shape(wanted[:axis] + wanted[axis + 1 :], shape):
                return f".unsqueeze({axis})"
    extra = abs(len(shape) - len(wanted))
    if extra > 1 and wanted and same_shape(shape, (*wanted, *[1] * extra)):
        return f".flatten({len(wanted) - 1})" if len(wanted) > 1 else ".flatten()"
    if extra > 1 and shape and same_shape((*shape, *[1] * extra), wanted):
        return f"[...{', None' * extra}]"
    return None


def reordering(order: list[int]) -> str:
    """The call that puts axes in this order."""
    moved = [axis for axis, source in enumerate(order) if axis != source]
    if len(moved) == 2:
        return f".transpose({moved[0]}, {moved[1]})"
    return f".permute({', '.join(map(str, order))})"


def moving(rank: int, source: int, destination: int) -> str:
    order = [axis for axis in range(rank) if axis != source % rank]
    order.insert(destination % rank, source % rank)
    return reordering(order)
