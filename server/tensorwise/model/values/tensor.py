"""The one model of a tensor. Any field that is None is unknown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from tensorwise.base.assumptions import NO_ASSUMPTIONS
from tensorwise.base.spelling import spell_tensor
from tensorwise.model.values.devices import Device
from tensorwise.model.values.dims import Dim, product
from tensorwise.model.values.dtypes import DType
from tensorwise.model.values.graph import Node, Write
from tensorwise.model.values.heap import Mutable, tick
from tensorwise.model.values.unknown import NotKnown, Unknown, Value, first_loss, options_of

if TYPE_CHECKING:
    from tensorwise.model.values.contents import Contents
    from tensorwise.model.values.objects import Instance, Kwargs
    from tensorwise.syntax.parsed import Site

Shape: TypeAlias = tuple[Dim, ...]
# As `strides`: row-major, whatever the shape. It spares computing them for most tensors.
CONTIGUOUS: Shape = ()
MAX_KIN = 64
PARTS = ("shape", "dtype", "device")


def contiguous_strides(shape: Shape) -> Shape:
    strides: list[Dim] = []
    step: Dim = 1
    for size in reversed(shape):
        strides.append(step)
        step = step if size == 0 else step * size
    return tuple(reversed(strides))


class Kin(list["Tensor"]):
    """Tensors of unknown rank that differ at most in their last axis, so that one tells of all.

    Those whose last axis is unknown too have one shape.
    """

    is_tested = False  # the program asks for the rank, so it may have several in mind


class Tensor(Mutable):
    kin: Kin | None = None
    kin_of: Tensor | None = None
    device: Device | None = None
    trailing: Dim | None = None  # the last axis, when the rank is unknown
    is_scalar = False  # a Python number that an op received in place of a tensor
    is_parameter = False
    parsed = False  # read from a table as it is: the unknown dtype is no narrow float
    bounds: tuple[int, int] | None = None  # of the array of random integers that it stands for
    live_range: tuple[int, int] | None = None  # the least and the greatest that a run has shown
    contents: Contents | None = None  # of the data file that it is made from
    moves: frozenset[tuple[Site, ...]] = frozenset()  # the calls that flipped or cut it at random
    choices: tuple[Shape | None, tuple[Value, ...]] | None = (
        None  # its shape, and each path's value
    )
    is_summary = False  # stands for each member of a container, and those may differ in shape

    requires_grad: bool | None = None
    has_grad: bool | None = False  # True for a leaf whose `.grad` is certainly filled
    node: Node | None = None  # None for a leaf
    base: Tensor | None = None  # the owner of the storage, for a view
    written: Write | None = None  # kept on the owner of the storage
    detached = False  # shares storage with `base` but not its history
    edits_weight = False  # on some path, this entry of a state dict is written in place
    copied: tuple[str, ...] = ()  # operands of its op, of which backward may hold only a copy

    # Provenance: the op that made it, and from what.
    op = ""
    # A replayed call's result has the history of another tensor, retold for its own arguments.
    retold: tuple[Tensor, Callable[[Any], Any]] | None = None
    layer: Instance | None = None  # the layer that computed or owns it
    losses: Mapping[str, Unknown] = {}  # of the parts that were lost with it, not with its inputs
    moved_at: Site | None = None  # the `Module.to` that last changed it

    assumptions = NO_ASSUMPTIONS  # under which the description holds
    excused = False  # something may have changed it unseen, so it is blamed for nothing
    misplaced = False  # computed from a device mismatch that has been reported

    def __init__(
        self, shape: Iterable[Dim] | None, dtype: DType | None, strides: Shape | None = None
    ) -> None:
        self.born = tick()
        self.shape: Shape | None = None if shape is None else tuple(shape)
        self.dtype = dtype
        self.strides = strides

    @cached_property
    def site(self) -> Site | None:
        return self.retold[1](self.retold[0].site) if self.retold else None

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.retold[1](self.retold[0].inputs) if self.retold else ()

    @cached_property
    def operands(self) -> Kwargs | None:
        """Of its op, by the names of the parameters."""
        if self.retold is None or (given := self.retold[0].operands) is None:
            return None
        return {name: self.retold[1](value) for name, value in given.items()}

    @property
    def dims(self) -> Shape:
        """The shape, for code that cannot go on without it."""
        if self.shape is None:
            raise NotKnown
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def numel(self) -> Dim:
        return product(self.dims)

    @property
    def last_dim(self) -> Dim | None:
        return self.shape[-1] if self.shape else self.trailing

    @property
    def owner(self) -> Tensor:
        return self.base or self

    def note_loss(self, loss: Unknown | None, *parts: str) -> None:
        if loss is not None:
            self.losses = {**self.losses, **dict.fromkeys(parts, loss)}

    def part_from_kin(self) -> None:
        """Its shape is changed in place, so what is learnt from now on says nothing of the past."""
        if self.shape is None:
            self.relatives().clear()

    def shares_write(self, field: str) -> bool:
        if field == "shape":
            return self.shape is not None  # else it is being learnt, not changed
        return field in ("dtype", "device", "requires_grad")

    def known_strides(self) -> Shape | None:
        if self.shape is None:
            return None
        return contiguous_strides(self.shape) if self.strides == CONTIGUOUS else self.strides

    def like(self, dtype: DType | None) -> Tensor:
        """A new tensor of the same shape."""
        result = Tensor(self.shape, dtype, CONTIGUOUS if self.strides == CONTIGUOUS else None)
        if self.trailing is not None:
            result.trailing = self.trailing
        return self.adopt(result)

    def relatives(self) -> Kin:
        if self.kin is None or self.kin_of is not self:  # a copy is no member
            self.kin, self.kin_of = Kin([self]), self
        return self.kin

    def adopt(self, result: Tensor) -> Tensor:
        """`result` has the same axes, but for the size of the last."""
        if self.shape is None and not self.is_summary and len(kin := self.relatives()) < MAX_KIN:
            result.kin, result.kin_of = kin, result
            kin.append(result)
        return result

    def view(self, shape: Iterable[Dim] | None, strides: Shape | None = None) -> Tensor:
        """A new tensor on the same storage."""
        result = Tensor(shape, self.dtype, strides)
        result.base = self.owner
        if self.detached:
            result.detached = True
        return result

    def alias(self) -> Tensor:
        result = self.view(self.shape, self.strides)
        result.trailing = self.trailing
        return self.adopt(result)

    def __str__(self) -> str:
        shape: Iterable[object] | None = self.shape
        if shape is None and self.trailing is not None:
            shape = ("...", self.trailing)
        dtype = self.dtype.name if self.dtype else None
        device = str(self.device) if self.device else None
        return spell_tensor(dtype, shape, device, self.requires_grad is True)

    __repr__ = __str__


class Presumed(Unknown):
    """It may be anything; but if the program uses it as a tensor, it is this one."""

    def __init__(
        self, tensor: Tensor, may_be_other: bool = False, may_be_array: bool = False
    ) -> None:
        super().__init__()
        self.may_be_other = may_be_other or may_be_array  # even after `.to()`: a model, say
        self.may_be_array = may_be_array
        self.tensor = tensor


def unranked(last: Dim | None, dtype: DType | None, strides: Shape | None = None) -> Tensor:
    """A tensor of unknown rank, of which at most the last axis is known."""
    result = Tensor(None, dtype, strides)
    result.trailing = last
    return result


def blank(unknown: Value = None) -> Tensor:
    """A tensor of which nothing is known, for the same reason as of `unknown`."""
    result = Tensor(None, None)
    result.note_loss(first_loss(*options_of(unknown)), *PARTS)
    return result


@dataclass(eq=False)
class NeedsShape(Exception):
    """Not a fault: `tensor` has an unknown rank, and the op is retried as if it had `shape`."""

    tensor: Tensor
    shape: Shape
    assumption: str | None = None  # as in "is 2-D"; None when torch accepts no other rank
