"""Views that reorder, add or drop axes."""

from __future__ import annotations

from collections.abc import Iterable

from tensorwise.base.plugins import for_each
from tensorwise.model.facts.shapes import AxisCount, RepeatedAxis
from tensorwise.model.values.containers import items_of
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.tensor import CONTIGUOUS, NeedsShape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.common import axis_of, need_rank
from tensorwise.ops.registry import op
from tensorwise.ops.signature import Ints, known_ints
from tensorwise.ops.sizes import is_one, some_size
from tensorwise.ops.strides import picked_axes


def some_view(input: Tensor) -> Tensor:
    """A fallback."""
    return input.view(None)


def need_one_graph(tensors: Iterable[Tensor]) -> None:
    """For ops whose results each come from one input. The interpreter gives them one `grad_fn`."""
    if len({tensor.requires_grad for tensor in tensors}) != 1:
        raise NotKnown


def distinct_axes(input: Tensor, dims: Ints) -> list[int]:
    axes = [axis_of(input, dim) for dim in dims]
    if len(set(axes)) < len(axes):
        raise RepeatedAxis(input, dims)
    return axes


@op("permute", fallback=some_view)
def permute(input: Tensor, *dims: int) -> Tensor:
    if input.shape is None:
        sizes = [some_size() for _ in dims]
        last = sizes[-1:] if input.trailing is None else [input.trailing]
        raise NeedsShape(input, (*sizes[:-1], *last))
    if len(dims) != input.rank:
        raise AxisCount(input, len(dims))
    return picked_axes(input, distinct_axes(input, dims))


@op("transpose swapdims Tensor.transpose_ Tensor.swapdims_", fallback=some_view)
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    first, second = axis_of(input, dim0), axis_of(input, dim1)
    axes = list(range(input.rank))
    if axes:
        axes[first], axes[second] = second, first
    return picked_axes(input, axes)


@op("swapaxes Tensor.swapaxes_", fallback=some_view)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return transpose(input, axis0, axis1)


@op("t Tensor.t_ property.H", fallback=some_view)
def t(input: Tensor) -> Tensor:
    need_rank(input, 0, 1, 2)
    return reversed_axes(input)


@op("property.T", fallback=some_view)
def reversed_axes(input: Tensor) -> Tensor:
    return picked_axes(input, range(input.rank)[::-1])


@op("property.mT property.mH adjoint", fallback=some_view)
def matrix_transpose(input: Tensor) -> Tensor:
    return transpose(input, -2, -1) if input.rank else input.alias()


@op("movedim moveaxis", fallback=some_view)
def movedim(input: Tensor, source: Ints, destination: Ints) -> Tensor:
    if len(source) != len(destination):
        raise NotKnown
    moved = dict(zip(distinct_axes(input, destination), distinct_axes(input, source), strict=True))
    others = (axis for axis in range(input.rank) if axis not in moved.values())
    return picked_axes(input, [moved[a] if a in moved else next(others) for a in range(input.rank)])


@op("unsqueeze Tensor.unsqueeze_", fallback=some_view)
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    if input.shape is None:
        result = input.view(None, CONTIGUOUS if input.strides == CONTIGUOUS else None)
        # A tensor with a last axis has room for one before it; a later position may be the end.
        result.trailing = 1 if dim == -1 else input.trailing if dim <= 0 else None
        return result
    axis, strides = axis_of(input, dim, extra=1), input.strides
    shape = (*input.shape[:axis], 1, *input.shape[axis:])
    return input.view(shape, (*strides[:axis], 1, *strides[axis:]) if strides else strides)


@op("squeeze Tensor.squeeze_", fallback=some_view)
def squeeze(input: Tensor, *dim: Value) -> Tensor:
    shape = input.dims
    named = _named_axes(dim)
    candidates = range(len(shape)) if named is None else distinct_axes(input, named)
    ones = {axis: is_one(shape[axis]) for axis in candidates if shape}
    kept = [axis for axis in range(len(shape)) if not ones.get(axis)]
    if None in ones.values():
        result = input.view(None)
        if ones.get(kept[-1], False) is False:
            result.trailing = shape[kept[-1]]
        return result
    result = picked_axes(input, kept)
    # The rank now rests on whatever made the dropped axes 1.
    result.assumptions = assumptions_of(*(shape[axis] for axis in ones if ones[axis]))
    return result


def _named_axes(values: tuple[Value, ...]) -> Ints | None:
    """`squeeze()` drops every axis of size 1, and `squeeze(())` none."""
    if not values:
        return None
    items = items_of(values[0]) if len(values) == 1 else None
    return known_ints(values if items is None else items)


def with_rank(input: Tensor, rank: int) -> Tensor:
    """`atleast_1d`, `atleast_2d` and `atleast_3d`."""
    while input.rank < rank:
        input = unsqueeze(input, -1 if input.rank == 2 else 0)
    return input


@for_each((1, 2, 3))
def _at_least(rank: int) -> None:
    @op(f"torch.atleast_{rank}d")
    def at_least_rank(*tensors: Value) -> Value:
        items = items_of(tensors[0]) if len(tensors) == 1 else None
        members = tensors if items is None else items
        if not isinstance(members, tuple) or not all(isinstance(m, Tensor) for m in members):
            raise NotKnown
        sources = [member for member in members if isinstance(member, Tensor)]
        need_one_graph(sources)
        results = tuple(with_rank(source, rank) for source in sources)
        return results[0] if items is None and len(results) == 1 else results
