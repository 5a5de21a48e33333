"""Version 2 takes whole samples, and decides by the type of each part what becomes of it."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import constant, lookup
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.vision import functional
from tensorwise.libraries.vision.images import Picture
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, items_of, map_members, members_of
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Args, External, Kwargs, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Failed, Value

IMAGE, MASK, BOXES = "Image", "Mask", "BoundingBoxes"
PIL, PLAIN, ARRAY, OTHER = "PIL", "plain", "array", "other"
MOVING = """Resize CenterCrop RandomCrop RandomResizedCrop Pad RandomRotation RandomAffine
    RandomPerspective ElasticTransform RandomHorizontalFlip RandomVerticalFlip""".split()
TAKE_ARRAYS = ("ToImage", "ToTensor", "ToPILImage")


def _wrapped(run: Machine, tensor: Value, role: str) -> Value:
    """The type is the op of a step that changes nothing."""
    if not isinstance(tensor, Tensor):
        return tensor
    return functional.remade(run, role, tensor, contents=functional.contents_of(tensor))


class Wrapper(Modelled):
    """One of the subclasses of `Tensor`. It is no class of ours, so tests of types stay open."""

    def __init__(self, role: str) -> None:
        self.role = role

    def call(self, run: Machine, args: Args, options: Kwargs) -> Value:
        data, dtype, role = args[0] if args else UNKNOWN, options.get("dtype"), self.role
        if isinstance(data, Picture):
            data = functional.pil_to_tensor(run, data)
        tensor = run.call(lookup("torch.as_tensor"), data, dtype, options.get("device"))
        least = {IMAGE: 3, BOXES: 2}.get(role, 0)
        if isinstance(tensor, Tensor) and tensor.shape is not None and tensor.rank == least - 1:
            tensor = run.call_method(tensor, "unsqueeze", 0)
        return _wrapped(run, tensor, role)


for _role in (IMAGE, MASK, BOXES):
    constant(f"torchvision.tv_tensors.{_role}", Wrapper(_role))


def _role_of(part: Value) -> str | None:
    """None if it is not known."""
    if isinstance(part, Tensor):
        source = part
        while source.op in ("to", "clone", "detach", "") and source.inputs:
            source = source.inputs[0]  # some of these keep the type
        if source.op in (IMAGE, MASK, BOXES):
            return source.op if source is part else None
        return PLAIN
    if isinstance(part, (Picture, Array)):
        return PIL if isinstance(part, Picture) else ARRAY
    return OTHER if part is None or part is MISSING or kind_of(part) else None


def _is_nested(value: Value) -> bool:
    return isinstance(value, Dict) or (
        type(value) in (tuple, List) and isinstance(items_of(value), tuple)
    )


def _parts(sample: Value) -> list[Value]:
    if not _is_nested(sample):
        return [sample]
    return [part for member in members_of(sample) for part in _parts(member)]


def _rebuilt(sample: Value, change: Callable[[Value], Value]) -> Value:
    if not _is_nested(sample):
        return change(sample)
    return map_members(lambda part: _rebuilt(part, change), sample)


def applied(
    run: Machine,
    kind: str,
    sample: Value,
    arguments: Kwargs,
    alone: Callable[[Value, Kwargs], Value],
) -> Value:
    """`alone` applies the transform to one image, with some of its arguments changed."""
    parts = _parts(sample)
    roles = list(map(_role_of, parts))
    if kind == "Lambda":
        return _rebuilt(
            sample, lambda it: it if it is MISSING else UNKNOWN if parts[1:] else alone(it, {})
        )
    # A plain tensor is taken for the image, if it is the first and there is no other.
    plain = [part for part, role in zip(parts, roles, strict=True) if role == PLAIN]
    chosen = plain[0] if plain and not {PIL, IMAGE} & set(roles) else None

    def change(part: Value) -> Value:
        role = _role_of(part)
        if role is None and not parts[1:]:
            is_typed = isinstance(part, Tensor) and kind not in MOVING
            return UNKNOWN if is_typed else alone(part, {})
        if role is None or (part is chosen and role == PLAIN and None in roles):
            escape.lose_graph(part)
            return part if isinstance(part, Failed) else UNKNOWN
        if kind == "ToPureTensor":
            return _wrapped(run, part, "transform")
        if isinstance(arguments.get("dtype"), Dict) and isinstance(part, Tensor):
            changed = alone(part, {"dtype": UNKNOWN, "scale": UNKNOWN})
            return changed if role == PLAIN else _wrapped(run, changed, role)
        if role == MASK and kind in MOVING:
            nearest: Kwargs = {"interpolation": External("NEAREST")} if "Resize" in kind else {}
            return _wrapped(run, alone(part, nearest), MASK)
        if role == IMAGE:
            return _wrapped(run, alone(part, {}), IMAGE)
        is_image = role == PIL or (role == PLAIN and part is chosen)
        if is_image or (role == ARRAY and kind in TAKE_ARRAYS):
            result = alone(part, {})
            return _wrapped(run, result, IMAGE) if kind == "ToImage" else result
        return part

    return _rebuilt(sample, change)
