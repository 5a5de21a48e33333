"""Albumentations, as far as what becomes of `image` and `mask`."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.engine.detectors.wrong_types import reject
from tensorwise.engine.registry import FLATTENED, function
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.torch.construction import created
from tensorwise.libraries.vision.functional import exceeds, pil_to_tensor, square_or_pair
from tensorwise.libraries.vision.image_files import Size, some_size
from tensorwise.libraries.vision.opencv import resized, size_of
from tensorwise.libraries.vision.refusals import misused
from tensorwise.model.facts.images import MaskSize, Slip, TransformMisused
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, items_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import assumptions_of, differs
from tensorwise.model.values.dtypes import FLOAT32, INT64
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.joins import join, join_all
from tensorwise.model.values.objects import Args, Kwargs, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Failed, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.parsed import Site

FLATTENED["albumentations."] = "albumentations"
PIXELS_ONLY = """Blur CLAHE CoarseDropout ColorJitter Cutout ElasticTransform Flip GaussNoise
    GaussianBlur GridDistortion HorizontalFlip HueSaturationValue ImageCompression MedianBlur
    MotionBlur OpticalDistortion RGBShift RandomBrightness RandomBrightnessContrast RandomContrast
    RandomGamma Sharpen ShiftScaleRotate VerticalFlip AdvancedBlur ChannelDropout ChannelShuffle
    Defocus Downscale Emboss Equalize FancyPCA GlassBlur GridDropout ISONoise InvertImg
    JpegCompression MultiplicativeNoise PiecewiseAffine PixelDropout Posterize RandomFog
    RandomGridShuffle RandomRain RandomShadow RandomSnow RandomSunFlare RandomToneCurve Solarize
    ToSepia UnsharpMask XYMasking ZoomBlur NoOp"""
# With one of these, a warp changes the image's size.
REFRAMING = ("fit_output", "crop_border", "keep_size")
Effect = Callable[[Machine, Value, Args, Kwargs], Value]  # on an image, given the step's arguments


class Step(Modelled):
    is_truthy = True

    def __init__(
        self, effect: Effect, args: Args, kwargs: Kwargs, certain: bool, site: Site
    ) -> None:
        self.effect, self.args, self.kwargs, self.certain = effect, args, kwargs, certain
        self.site = site

    def apply(self, run: Machine, image: Value) -> Value:
        if isinstance(image, Failed):
            return image
        if form_of(image) is Form.TENSOR and self.effect in (_resize, _crop, _normalize):
            if run.blame(TransformMisused(Slip.TOO_LATE, self.site), "transform"):
                return FAILED
        must_fit = self.effect is _crop and not self.kwargs.get("pad_if_needed")
        if must_fit and isinstance(image, Array):
            if exceeds(run, _size(self.args, self.kwargs), size_of(image), self.site):
                return FAILED
        if isinstance(image, Array) and image.reversal:
            image = image.copied()
        changed = self.effect(run, image, self.args, self.kwargs)
        return changed if self.certain else join(image, changed)

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        if args and not isinstance(args[0], bool):
            return misused(run, Slip.UNNAMED, self.site)
        image, mask = kwargs.get("image", UNKNOWN), kwargs.get("mask")
        if self.effect is _compose and self._refuses(run, image, mask):
            return FAILED
        results: dict[Value, Value] = dict.fromkeys(kwargs, UNKNOWN)
        results["image"] = self.apply(run, image)
        if isinstance(mask, Array) and not _reorders_masks(self):
            results["mask"] = _mask_like(run, results["image"], mask)
        results.pop(UNKNOWN_KEYWORDS, None)
        return Dict(results, UNKNOWN)

    def _refuses(self, run: Machine, image: Value, mask: Value) -> bool:
        for part in (image, mask):
            if form_of(part) in (Form.IMAGE, Form.TENSOR):
                return reject(run, part, "Compose", (Form.ARRAY,)) or True
        if not isinstance(image, Array) or not isinstance(mask, Array):
            return False
        sizes = size_of(image), size_of(mask)
        if self.kwargs.get("is_check_shapes", True) is not True or not any(map(differs, *sizes)):
            return False
        return run.blame(MaskSize(*sizes), "Compose", {}, assumptions_of(sizes))

    def attribute(self, run: Machine, name: str) -> Value:
        self.effect = lambda *arguments: UNKNOWN  # its list of steps may be changed
        return UNKNOWN


def _reorders_masks(step: Value) -> bool:
    """Or does to them what we do not follow."""
    if not isinstance(step, Step):
        return True
    inner = items_of(step.args[0] if step.args else step.kwargs.get("transforms"))
    if step.effect is _compose and isinstance(inner, tuple):
        return any(map(_reorders_masks, inner))
    return step.effect is _to_tensor and bool(step.args or step.kwargs)


def _mask_like(run: Machine, image: Value, mask: Array) -> Value:
    """A mask follows the image's size and type, and keeps its values and its last axis."""
    if isinstance(image, Failed) or len(mask.shape or ()) not in (2, 3):
        return image if isinstance(image, Failed) else UNKNOWN
    dtype = None if mask.dtype is INT64 else mask.dtype  # OpenCV may narrow it
    if isinstance(image, Tensor) and image.shape:
        result = Tensor((*image.shape[-2:], *mask.dims[2:]), dtype)
        result.contents = mask.contents
        return created(run, result, "to_tensor", CPU)
    if not isinstance(image, Array):
        return UNKNOWN
    return Array((*size_of(image), *mask.dims[2:]), dtype).holding(mask.contents)


def _step(names: str, chance: float = 1) -> Callable[[Effect], Effect]:
    def register(effect: Effect) -> Effect:
        @function(names, "albumentations.")
        def construct(run: Machine, /, *args: Value, p: Value = chance, **kwargs: Value) -> Value:
            if UNKNOWN_KEYWORDS in kwargs:
                raise NotKnown
            return Step(effect, args, kwargs, p == 1, run.site)

        return effect

    return register


def _steps(args: Args, kwargs: Kwargs) -> tuple[Value, ...]:
    items = items_of(args[0] if args else kwargs.get("transforms"))
    return items if isinstance(items, tuple) else (UNKNOWN,)


def _through(run: Machine, step: Value, image: Value) -> Value:
    return step.apply(run, image) if isinstance(step, Step) else UNKNOWN


@_step("Compose")
def _compose(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    for step in _steps(args, kwargs):
        image = _through(run, step, image)
    return image


@_step("OneOf", chance=0.5)
def _one_of(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    return join_all((image, *(_through(run, step, image) for step in _steps(args, kwargs))))


_step(PIXELS_ONLY)(lambda run, image, args, kwargs: image)


def _size(args: Args, kwargs: Kwargs) -> Size:
    given = {**dict(zip(("height", "width"), args, strict=False)), **kwargs}
    size = given.get("size", given.get("height"))
    return square_or_pair(size if items_of(size) is not None else (size, given.get("width")))


@_step("Resize RandomResizedCrop")
def _resize(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    return resized(as_array(image), _size(args, kwargs))


@_step("CenterCrop RandomCrop")
def _crop(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    return _resize(run, image, args, kwargs)


@_step("Rotate SafeRotate Affine Perspective", chance=0.5)
def _warp(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    keeps_size = len(args) <= 1 and kwargs.keys().isdisjoint(REFRAMING)
    return image if keeps_size else resized(as_array(image), some_size())


@_step("PadIfNeeded LongestMaxSize SmallestMaxSize RandomScale RandomSizedCrop Crop")
def _reframe(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    return resized(as_array(image), some_size())


@_step("Transpose RandomRotate90")
def _turn(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    array = as_array(image)
    height, width = size_of(array)
    return resized(array, (height, width) if height == width else some_size())


@_step("Normalize")
def _normalize(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    return Array(as_array(image).shape, FLOAT32)


@_step("ToTensorV2")
def _to_tensor(run: Machine, image: Value, args: Args, kwargs: Kwargs) -> Value:
    return pil_to_tensor(run, as_array(image))
