"""How an op is declared.

An op is a pure function from operands to new tensors. It states shape, dtype, strides and
aliasing (`Tensor.view`), and raises a `Fault` for what it can prove. It reads `Tensor.dims`
freely: an unknown rank raises NotKnown, and the op's `fallback` answers instead.

The interpreter does the rest: devices, the graph, provenance, autocast, the in-place form, and
the keywords in `GENERIC_KEYWORDS` (which the op also receives if it names them).
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypeVar

from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ops.signature import Signature

GENERIC_KEYWORDS = frozenset(
    "dtype device requires_grad out inplace generator layout pin_memory memory_format".split()
)
TENSOR = "torch.Tensor."
PROPERTY = "property."  # as in `property.T`


class Devices(Enum):
    SCALARS_MIX = auto()  # one device, but a 0-dim CPU tensor may join any
    SAME = auto()
    INDEXING = auto()  # the others may be on the CPU; the result follows the first
    FIRST = auto()  # nothing is checked; the result follows the first
    DEFAULT = auto()  # a new tensor, wherever its sizes and values came from
    OWN = auto()  # the op sets the result's device itself


class Autocast(Enum):
    UNCHANGED = auto()
    LOWER = auto()  # runs in the autocast dtype
    LOWER_ON_GPU = auto()
    FLOAT32_ON_GPU = auto()
    FLOAT32_ON_CPU = auto()
    FLOAT32 = auto()
    UNSAFE_ON_GPU = auto()  # raises there; runs in float32 on the CPU
    WIDEST_ON_GPU = auto()  # float32 if the operands differ; not so the in-place form
    WIDEST_ON_CPU = auto()
    UNKNOWN = auto()  # made of ops of several classes, so no dtype is claimed


# For an op whose class depends on its operands.
AutocastChoice = Callable[[dict[str, Value]], Autocast]


def same_dtype(first: Tensor) -> Tensor:
    """A fallback: the shape is unknown, the dtype is that of the first tensor."""
    return Tensor(None, first.dtype)


class Op:
    """How the interpreter is to treat `function`.

    saves: what backward needs, by parameter name or `result`. `input:weight,bias` means that
        `input` is saved only if `weight` or `bias` requires grad. Claim nothing that is not sure.
    integers_on_cuda: False if only the CPU has a kernel for integers.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Value],
        *,
        saves: str = "",
        differentiable: bool = True,
        grad_from_first: bool = False,
        devices: Devices = Devices.SCALARS_MIX,
        autocast: Autocast | AutocastChoice = Autocast.UNCHANGED,
        integers_on_cuda: bool = True,
        fallback: Callable[[Tensor], Value] | None = None,
    ) -> None:
        self.name = name
        self.function = function
        self.signature = Signature(function)
        self.saves = tuple(
            (what, tuple(when.split(",")) if when else ())
            for what, _, when in (word.partition(":") for word in saves.split())
        )
        self.differentiable = differentiable
        self.grad_from_first = grad_from_first  # other tensors lend no more than their shape
        self.devices = devices
        self.autocast = autocast
        self.integers_on_cuda = integers_on_cuda
        self.fallback = fallback
        self.gives_tensor = function.__annotations__.get("return") == "Tensor"


class InPlace:
    """The form of an op that writes its result into its first operand."""

    def __init__(self, op: Op) -> None:
        self.op = op


OPS: dict[str, Op | InPlace] = {}
Body = TypeVar("Body", bound=Callable[..., Value])


def _spellings(name: str) -> list[str]:
    if "." not in name:
        return [f"torch.{name}", TENSOR + name]
    if name.startswith("F."):
        return [f"torch.nn.functional.{name[2:]}"]
    return [f"torch.{name}" if name.startswith("Tensor.") else name]


def op(names: str, *, in_place: bool = False, **traits: Any) -> Callable[[Body], Body]:
    """Registers a function under each of the space-separated `names`. Decorators may be stacked.

    names: `relu` serves torch.relu and Tensor.relu; `F.relu`, `torch.cat`, `Tensor.view` and
        `property.T` serve one spelling. A name that ends in `_` is in-place.
    in_place: each name also exists with a trailing `_`.
    traits: the keywords of `Op`.
    """

    def register(function: Body) -> Body:
        for name in names.split():
            declared = Op(name.rpartition(".")[2].removesuffix("_"), function, **traits)
            mutates = name.endswith("_") and not name.endswith("__")
            for spelling in _spellings(name):
                OPS[spelling] = InPlace(declared) if mutates else declared
                if in_place:
                    OPS[spelling + "_"] = InPlace(declared)
        return function

    return register


def op_named(name: str) -> Op:
    """By its full dotted name, or as `op` spells it: `torch.nn.functional.relu` or `F.relu`."""
    found = OPS[_spellings(name)[0]]
    return found.op if isinstance(found, InPlace) else found
