"""The transform classes of both versions: each is a function with its arguments held."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.flow import escape
from tensorwise.engine.language.sequences import unpack
from tensorwise.engine.registry import FLATTENED, library_class, method
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.libraries.vision import functional, refusals, tv_tensors
from tensorwise.libraries.vision.functional import V1, V2
from tensorwise.libraries.vision.images import Picture
from tensorwise.model.facts.core import outwards
from tensorwise.model.machine import Machine
from tensorwise.model.values import masks
from tensorwise.model.values.containers import List, Many, items_of
from tensorwise.model.values.joins import join, join_all
from tensorwise.model.values.objects import Builtin, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Value, options_of

FLATTENED[f"{V1}.transforms"] = V1
NOT_MODULES_IN_V1 = ("Compose", "ToTensor", "PILToTensor", "ToPILImage", "Lambda")
PIXELS_ONLY = """ColorJitter ElasticTransform GaussianBlur GaussianNoise JPEG RandomAdjustSharpness
    RandomAffine RandomAutocontrast RandomChannelPermutation RandomErasing
    RandomInvert RandomPerspective RandomPhotometricDistort RandomPosterize RandomSolarize"""
TONES = "AugMix AutoAugment RandAugment RandomEqualize RandomGrayscale TrivialAugmentWide"
MOVING = """RandomHorizontalFlip RandomVerticalFlip RandomCrop RandomResizedCrop RandomRotation
    RandomAffine RandomPerspective""".split()
# The leading parameters of those whose effect on sizes does not depend on any.
AMOUNTS = {"RandomAffine": ("degrees",), "RandomPerspective": ("distortion_scale", "p")}
ONE_IMAGE = f"{PIXELS_ONLY} {TONES} {' '.join(MOVING)} Resize CenterCrop Pad Grayscale Normalize"
HELD = "<arguments>"
CONTAINERS = ("Compose", "RandomApply", "RandomChoice", "RandomOrder")


class Several(tuple[Value, ...]):
    """The inputs of a container of version 2, which gives them to each step one by one."""


def _step(run: Machine, step: Value, img: Value) -> Value:
    if not isinstance(img, Several):
        return run.call(step, img)
    result = run.invoke(step, tuple(img), {})
    return Several(unpack(run, result, len(img), None))


def _may_move(kind: str, image: Value, arguments: Kwargs) -> bool:
    if kind == "RandomCrop" and not arguments.get("padding"):
        return functional.square_or_pair(arguments.get("size")) != functional.size_of(image)
    angles = items_of(arguments.get("degrees", arguments.get("angle")))
    if isinstance(angles, tuple) and len(angles) == 2 and angles[0] == angles[1]:
        return False  # the program has drawn the angle itself
    if 0 in (arguments.get("degrees"), arguments.get("distortion_scale")):
        return False
    chance = arguments.get("p", 0.5)  # an unknown one may be the program's own draw of 0 or 1
    return isinstance(chance, float) and 0 < chance < 1 and arguments.get("scale") != (1, 1)


def _transform(names: str, effect: Callable[..., Value], *versions: str) -> None:
    """`effect` takes the run, the image, and the constructor's arguments."""
    model = Builtin(f"{V1}.effect", effect)
    parameters = effect.__code__.co_varnames[2 : effect.__code__.co_argcount]

    def construct(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
        initialise(run, self)
        refusals.check_construction(run, self, args)
        order = parameters or AMOUNTS.get(self.cls.bare_name, ())
        named = {**dict(zip(order, args, strict=False)), **kwargs}
        run.store(self, **named)
        run.heap.bind(self, HELD, tuple(named))

    def apply(run: Machine, self: Instance, *images: Value, **named: Value) -> Value:
        held = self.vars.get(HELD)
        package, _, kind = self.cls.name.rpartition(".")
        if refusals.refuses_call(run, self, images, named):
            return FAILED
        images = images or tuple(named.values())
        if not images or not isinstance(held, tuple):
            return escape.unknown_from(images)
        arguments = {name: self.vars[name] for name in (*held, *parameters) if name in self.vars}

        def alone(image: Value, changes: Kwargs) -> Value:
            if refusals.refuses_image(run, self, image, arguments):
                return FAILED
            given = arguments | changes
            result = join_all(run.invoke(model, (it,), given) for it in options_of(image))
            if self.site and result is not image and isinstance(result, (Picture, Tensor)):
                result.contents = masks.credited(result.contents, run.site, self.site)
                if kind in MOVING and _may_move(kind, image, given):
                    result.moves |= {(run.site, *(it.site for it in outwards(run.call_stack)))}
                    run.random_moves += 1
            return result

        if package == V2 and kind not in CONTAINERS:
            sample = images if images[1:] else images[0]
            return tv_tensors.applied(run, kind, sample, arguments, alone)
        if images[1:] and package != V2:
            return escape.unknown_from(images)
        result = alone(Several(images) if images[1:] else images[0], {})
        return tuple(result) if isinstance(result, Several) else result

    for name in names.split():
        for version in versions or (V1, V2):
            is_module = version == V2 or name not in NOT_MODULES_IN_V1
            cls = library_class(f"{version}.{name}", *([MODULE] if is_module else []))
            method(cls, "__init__")(construct)
            method(cls, "forward" if is_module else "__call__")(apply)


def _gives_one_tensor(run: Machine, listed: Value, steps: Value) -> bool:
    """Tests picked the steps, but `ToTensor` was made on every path that has the list."""
    kinds = {
        it: it.cls.name.removeprefix(f"{V1}.")
        for it in options_of(steps)
        if isinstance(it, Instance)
    }
    if not isinstance(listed, List) or len(kinds) < len(options_of(steps)):
        return False
    others = [it for it, kind in kinds.items() if kind not in ONE_IMAGE.split()]
    if len(others) != 1 or kinds[others[0]] != "ToTensor":
        return False
    return others[0].born > listed.born and run.heap.excluded_by(others[0]) == run.heap.excluded_by(
        listed
    )


def _compose(run: Machine, img: Value, transforms: Value) -> Value:
    steps = run.iterate(transforms)
    if isinstance(steps, Many):
        escape.lose_graph(img)
        is_one = isinstance(img, Picture) and _gives_one_tensor(run, transforms, steps.element)
        return functional.to_tensor(run, UNKNOWN) if is_one else UNKNOWN
    for step in steps:
        img = _step(run, step, img)
    return img


def _sometimes(run: Machine, img: Value, transforms: Value, p: Value = 0.5) -> Value:
    changed = _compose(run, img, transforms)
    return changed if p == 1 else join(img, changed)


def _one_of(run: Machine, img: Value, transforms: Value, p: Value = None) -> Value:
    steps = run.iterate(transforms)
    if isinstance(steps, Many) or not steps:
        return _compose(run, img, transforms)
    return join_all(_step(run, step, img) for step in steps)


def _in_any_order(run: Machine, img: Value, transforms: Value) -> Value:
    return join(_one_of(run, img, transforms), _compose(run, img, transforms))


def _preset(
    run: Machine,
    img: Value,
    crop_size: Value,
    resize_size: Value = None,
    mean: Value = (0.485, 0.456, 0.406),
    std: Value = None,
    interpolation: Value = None,
    antialias: Value = True,
) -> Value:
    """What the `transforms()` of a classifier's weights do."""
    image = functional.crop_to(run, img, crop_size)
    image = image if isinstance(image, Tensor) else functional.pil_to_tensor(run, image)
    return refusals.normalize(run, functional.convert_dtype(run, image), mean, std)


_transform("ImageClassification", _preset, f"{V1}._presets")
_transform("Compose", _compose)
_transform("RandomApply", _sometimes)
_transform("RandomChoice", _one_of)
_transform("RandomOrder", _in_any_order)
_transform("Lambda", lambda run, img, lambd: run.call(lambd, img))
_transform("Identity ToPureTensor", lambda run, img: img)
_transform(PIXELS_ONLY, functional.recolour)
_transform(TONES, functional.retone)
_transform("Resize", functional.resize)
_transform("RandomHorizontalFlip RandomVerticalFlip", functional.flip)
_transform("CenterCrop", functional.crop_to)
_transform("RandomCrop", functional.random_crop)
_transform("RandomResizedCrop", functional.resized_crop)
_transform("FiveCrop", functional.five_crop)
_transform("TenCrop", functional.ten_crop)
_transform("Pad", functional.pad)
_transform("RandomRotation", functional.rotate)
_transform("Grayscale", functional.grayscale)
_transform("RGB", functional.rgb)
_transform("Normalize", functional.normalize, V1)
_transform("Normalize", functional.normalize_broadcasting, V2)
_transform("ConvertImageDtype", functional.convert_dtype)
_transform("ToDtype", functional.to_dtype)
_transform("ToTensor", functional.to_tensor)
_transform("PILToTensor", functional.pil_to_tensor)
_transform("ToImage", functional.to_image)
_transform("ToPILImage", functional.to_pil_image)
