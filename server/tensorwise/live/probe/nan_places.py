"""Where in the user's code an op was called, remembered for its backward pass."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

from .frames import callers, is_users
from .graphs import Node, Visit
from .halting import editors_path
from .isolation import Tensor, is_tensor, loaded_torch

_TAG = "tensorwise"
_MOST_APPLIED = 4096


class Place(NamedTuple):
    code: CodeType
    instruction: int
    line: int

    @classmethod
    def of(cls, frame: FrameType) -> Place:
        return cls(frame.f_code, frame.f_lasti, frame.f_lineno)

    def spelled(self) -> dict[str, object]:
        """`span` is the expression's, in the terms of `ast`. Python has it from 3.11."""
        positions: Iterable[tuple[int | None, ...]] = getattr(self.code, "co_positions", tuple)()
        span = next(islice(positions, self.instruction // 2, None), (None,))
        path = editors_path(self.code.co_filename)
        return {"path": path, "line": self.line, "span": None if None in span else span}


class Origin(NamedTuple):
    """The call that made a node of the graph. It made those numbered from `first_node` up."""

    op: str
    place: Place | None
    first_node: int
    scales_loss: bool = False


# The node of an `autograd.Function` exists before its ops run, and is no op's result.
_applied: OrderedDict[tuple[str, int], Origin] = OrderedDict()


def users_frame(frame: FrameType | None) -> FrameType | None:
    """None inside a compiled graph, whose ops belong to no line."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module == "torch._dynamo.eval_frame" and frame.f_code.co_name == "_fn":
            return None
        # Inductor writes its code to a temporary folder.
        if is_users(frame.f_code.co_filename) and not module.startswith("torch."):
            break
        frame = frame.f_back
    return frame


def lightning_step(frame: FrameType | None) -> FrameType | None:
    """The program's `training_step`, if a library has called it and will run the backward pass."""
    while frame is not None:
        if frame.f_code.co_name == "training_step" and is_users(frame.f_code.co_filename):
            if frame.f_back is not None and not is_users(frame.f_back.f_code.co_filename):
                return frame
        frame = frame.f_back
    return None


def users_place(frame: FrameType | None) -> Place | None:
    found = users_frame(frame)
    return found and Place.of(found)


def next_node_number() -> int:
    return int(loaded_torch()._C._autograd._get_sequence_nr())


def remember(tensors: Iterable[Tensor], origin: Origin) -> None:
    with Visit() as visit:
        for tensor in filter(is_tensor, tensors):
            # `grad_fn` raises for a view that was made under `no_grad` and then modified.
            with suppress(RuntimeError):
                node = visit.node_of(tensor)
                if node is not None and node._sequence_nr() >= origin.first_node:
                    node.metadata.setdefault(_TAG, origin)


def remember_applied_function() -> None:
    """For when a node has appeared that no op made."""
    names = _function_names()
    for frame in callers(sys._getframe()):
        if frame.f_code in names:
            name, number = names[frame.f_code], next_node_number() - 1
            _applied[f"{name}Backward", number] = Origin(name, users_place(frame.f_back), number)
            if len(_applied) > _MOST_APPLIED:
                _applied.popitem(last=False)
            return


def _function_names() -> dict[object, str]:
    """By the code of their `forward`, since `apply` has no Python frame from torch 2.14 on."""
    names: dict[object, str] = {}
    classes = [loaded_torch().autograd.Function]
    for cls in classes:
        classes += type.__subclasses__(cls)
        forward = vars(cls).get("forward")
        forward = forward.__func__ if type(forward) is staticmethod else forward
        while type(forward) is FunctionType:
            # A decorator such as `custom_fwd` has one code for all that it wraps.
            code, forward = forward.__code__, vars(forward).get("__wrapped__")
            if forward is None:
                names[code] = cls.__name__
    return names


def origin_of(node: Node, consumer: Origin | None) -> Origin | None:
    """One call can make several nodes, of which only the last is tagged."""
    number = node._sequence_nr()
    own: Origin | None = node.metadata.get(_TAG) or _applied.get((node.name(), number))
    return own or (consumer if consumer and number >= consumer.first_node else None)
