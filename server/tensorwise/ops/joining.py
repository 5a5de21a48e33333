"""Several tensors into one: `cat`, `stack` and their relatives."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.model.facts.shapes import RankMismatch, SizeMismatch
from tensorwise.model.losses import loss_of
from tensorwise.model.values.containers import Many
from tensorwise.model.values.dims import ANONYMOUS, Dim, Poly, differs
from tensorwise.model.values.dtypes import promote_all
from tensorwise.model.values.tensor import CONTIGUOUS, Shape, Tensor, unranked
from tensorwise.model.values.unknown import NotKnown
from tensorwise.ops.axes import unsqueeze, with_rank
from tensorwise.ops.common import axis_of, better_known, need_least_rank, with_size
from tensorwise.ops.registry import Devices, op
from tensorwise.ops.signature import Tensors
from tensorwise.ops.sizes import some_size
from tensorwise.ops.strides import plain_if


def _agreed(tensors: list[Tensor], free: int | None) -> Shape:
    """The shape that all must have, apart from the axis `free`."""
    first = tensors[0]
    shape, witnesses = list(first.dims), [first] * first.rank
    for tensor in tensors[1:]:
        if tensor.rank != first.rank:
            raise RankMismatch(first, tensor)
        for axis, size in enumerate(tensor.dims):
            if axis != free and size is not shape[axis]:
                if differs(shape[axis], size):
                    raise SizeMismatch(witnesses[axis], tensor, axis, axis)
                if better_known(shape[axis], size) is size:
                    shape[axis], witnesses[axis] = size, tensor
    return tuple(shape)


def _members(tensors: Tensors | Many) -> Tensors:
    if not isinstance(tensors, Many):
        if not tensors:
            raise NotKnown  # a list that we believe empty is likelier one that we lost track of
        return tensors
    assert isinstance(tensors.element, Tensor)
    return (tensors.element,)


def _may_be_skipped(tensor: Tensor) -> bool:
    """`cat` ignores a tensor of shape [0], whatever the others are."""
    if tensor.shape is None or len(tensor.shape) != 1:
        return False
    size = tensor.shape[0]
    return size == 0 or (isinstance(size, Poly) and (str(size) == ANONYMOUS or bool(loss_of(size))))


def _repeated(size: Dim, count: Dim) -> Dim:
    """The total of `count` axes. A symbol may have been another number each time."""
    return size * count if isinstance(size, int) else some_size()


@op("torch.cat torch.concat torch.concatenate", devices=Devices.SAME)
def cat(tensors: Tensors | Many, dim: int = 0) -> Tensor:
    members = _members(tensors)
    dtype = promote_all(tensor.dtype for tensor in members)
    ranked = [tensor for tensor in members if tensor.shape is not None]
    for tensor in ranked:
        need_least_rank(tensor, 1)
    firm = [tensor for tensor in ranked if not _may_be_skipped(tensor)]
    if not firm:
        if len(ranked) < len(members) or dim not in (0, -1):
            return unranked(_last_of_cat(members, dim, tensors), dtype)
        firm = ranked
    elif firm[0].rank == 1:
        firm = ranked if all(tensor.rank == 1 for tensor in ranked) else firm
    axis = axis_of(firm[0], dim)
    shape = _agreed(firm, axis)
    parts = [tensor.dims[axis] for tensor in firm]
    for tensor in members:
        if tensor.shape is None:
            is_last = axis == len(shape) - 1 and tensor.trailing is not None
            parts.append(tensor.trailing if is_last and tensor.trailing else some_size())
    size = sum(parts[1:], parts[0])
    if isinstance(tensors, Many):
        size = _repeated(size, tensors.length)
    return Tensor(with_size(shape, axis, size), dtype, _joined_strides(firm, len(shape)))


def _joined_strides(members: list[Tensor], rank: int) -> Shape | None:
    """Images and volumes come out channels-last if they all look so, as axes of size 1 may."""
    plain = any(t.strides == CONTIGUOUS and 1 not in t.dims[1:] for t in members)
    return CONTIGUOUS if plain or rank not in (4, 5) else None


def _last_of_cat(members: Tensors, dim: int, tensors: Tensors | Many) -> Dim | None:
    lasts = [tensor.last_dim for tensor in members if tensor.last_dim is not None]
    if dim == -1 and len(lasts) == len(members) and not isinstance(tensors, Many):
        return sum(lasts[1:], lasts[0])
    if dim < -1:
        return next((t.trailing for t in members if t.trailing is not None), None)
    return None


@op("torch.stack", devices=Devices.SAME)
def stack(tensors: Tensors | Many, dim: int = 0) -> Tensor:
    members = _members(tensors)
    dtype = promote_all(tensor.dtype for tensor in members)
    count = tensors.length if isinstance(tensors, Many) else len(members)
    ranked = [tensor for tensor in members if tensor.shape is not None]
    if not ranked:
        return unranked(count if dim == -1 else members[0].trailing if dim <= 0 else None, dtype)
    shape = _agreed(ranked, None)
    axis = axis_of(ranked[0], dim, extra=1)
    strides = CONTIGUOUS if len(shape) < 3 else plain_if(*members)
    return Tensor((*shape[:axis], count, *shape[axis:]), dtype, strides)


def _each(tensors: Tensors | Many, lift: Callable[[Tensor], Tensor]) -> Tensors | Many:
    lifted = tuple(map(lift, _members(tensors)))
    return Many(lifted[0], tensors.length) if isinstance(tensors, Many) else lifted


@op("torch.vstack torch.row_stack", devices=Devices.SAME)
def vstack(tensors: Tensors | Many) -> Tensor:
    return cat(_each(tensors, lambda tensor: with_rank(tensor, 2)))


@op("torch.hstack", devices=Devices.SAME)
def hstack(tensors: Tensors | Many) -> Tensor:
    axis = 0 if _members(tensors)[0].rank < 2 else 1
    return cat(_each(tensors, lambda tensor: with_rank(tensor, 1)), axis)


@op("torch.dstack", devices=Devices.SAME)
def dstack(tensors: Tensors | Many) -> Tensor:
    return cat(_each(tensors, lambda tensor: with_rank(tensor, 3)), 2)


@op("torch.column_stack", devices=Devices.SAME)
def column_stack(tensors: Tensors | Many) -> Tensor:
    def column(tensor: Tensor) -> Tensor:
        return unsqueeze(with_rank(tensor, 1), 1) if tensor.rank < 2 else tensor

    return cat(_each(tensors, column), 1)
