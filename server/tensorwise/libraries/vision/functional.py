"""What each transform does to the size, channels and dtype of an image or a tensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from tensorwise.engine.detectors import reversals
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import Body, function
from tensorwise.engine.tensors import tensor_calls
from tensorwise.engine.tensors.autograd import write_unsure
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.construction import created
from tensorwise.libraries.torch.conversion import Target, convert
from tensorwise.libraries.vision.image_files import Size, some_size
from tensorwise.libraries.vision.images import (
    MODE_FOR_CHANNELS,
    Image,
    Picture,
    rejects_pixels,
    resampled,
)
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.images import CropTooLarge, Need
from tensorwise.model.facts.normalizing import Normalized
from tensorwise.model.facts.shapes import ChannelStatistics, WrongRank
from tensorwise.model.machine import Machine
from tensorwise.model.values import masks
from tensorwise.model.values.containers import count_of, items_of
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import (
    Dim,
    Named,
    as_dim,
    assumed,
    assumptions_of,
    differs,
    less,
    show_as,
    symbol,
)
from tensorwise.model.values.dtypes import BOOL, FLOAT32, INT16, UINT8, DType
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor, unranked
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Failed, Value
from tensorwise.ops.registry import Op
from tensorwise.ops.signature import is_vague
from tensorwise.ops.windows import per_axis
from tensorwise.syntax.parsed import Site

V1, V2 = "torchvision.transforms", "torchvision.transforms.v2"


def functional(names: str) -> Callable[[Body], Body]:
    return function(" ".join(f"{v}.functional.{name}" for name in names.split() for v in (V1, V2)))


def _resized(input: Tensor, size: Value, channels: Value) -> Tensor:
    if input.shape is None or input.rank < 2:
        width = size[1] if isinstance(size, tuple) else input.trailing
        return unranked(None if width is None else as_dim(width), input.dtype)
    shape = (*input.dims[:-2], *(size if isinstance(size, tuple) else input.dims[-2:]))
    if channels is not None:
        shape = (*shape[:-3], as_dim(channels), *shape[-2:])
    return Tensor(shape, input.dtype)


@cache
def _op(name: str) -> Op:
    return Op(name, _resized)


def contents_of(image: Value) -> Contents | None:
    if isinstance(image, Tensor):
        return image.contents if image.owner.written is None else None
    return image.contents if isinstance(image, (Picture, Array)) else None


def remade(
    run: Machine,
    name: str,
    image: Value,
    size: Size | None = None,
    channels: Dim | None = None,
    contents: Contents | None = None,
) -> Value:
    """`image`, with what is given changed. `contents`: the values that it surely still holds."""
    if isinstance(image, Tensor):
        result = tensor_calls.apply(run, _op(name), (image, size, channels), {})
        if contents and isinstance(result, Tensor):
            result.contents = contents
        return result
    if isinstance(image, Failed):
        return FAILED
    if is_vague(image):
        escape.lose_graph(image)
        if size is None and channels is None:
            return UNKNOWN
        image = Picture()
    if not isinstance(image, Picture):
        return escape.unknown_from(image)
    mode = image.mode if channels is None else MODE_FOR_CHANNELS.get(channels)
    made = type(image)(mode, size or image.size, contents)
    made.moves = image.moves
    return made


def size_of(image: Value) -> Size:
    if isinstance(image, Tensor) and image.shape and image.rank >= 2:
        return image.dims[-2], image.dims[-1]
    return image.size if isinstance(image, Picture) else some_size()


def _numbers(value: Value) -> tuple[Dim, ...]:
    """An int or a sequence of them; empty if we cannot tell which."""
    items = (value,) if kind_of(value) is int else items_of(value)
    return tuple(map(as_dim, items)) if isinstance(items, tuple) else ()


def square_or_pair(size: Value) -> Size:
    numbers = per_axis(size, 2) if isinstance(size, Named) else _numbers(size)
    return (numbers[0], numbers[-1]) if len(numbers) in (1, 2) else some_size()


@functional("resize")
def resize(
    run: Machine,
    img: Value,
    size: Value,
    interpolation: Value = None,
    max_size: Value = None,
    antialias: Value = True,
) -> Value:
    numbers = _numbers(size)
    new = square_or_pair(size) if numbers else some_size()
    if len(numbers) == 1:
        new = with_edge(size_of(img), numbers[0]) if max_size is None else some_size()
    method = 0 if isinstance(img, Picture) and img.mode == "P" else interpolation
    contents = resampled(run, contents_of(img), size_of(img), new, method)
    return remade(run, "resize", img, new, contents=contents)


def with_edge(size: Size, edge: Dim) -> Size:
    """The shorter side becomes `edge`."""
    height, width = size
    relied = assumptions_of(size)
    if height == width:
        return (assumed(edge, relied) if relied and isinstance(edge, int) else edge,) * 2
    if isinstance(edge, int) and isinstance(height, int) and isinstance(width, int):
        if min(height, width) > 0:
            longer = edge * max(height, width) // min(height, width)
            return (edge, longer) if height < width else (longer, edge)
    return some_size()


def crop_to(run: Machine, img: Value, size: Value, *args: Value, **kwargs: Value) -> Value:
    return remade(run, "crop", img, square_or_pair(size), contents=contents_of(img))


def resized_crop(
    run: Machine,
    img: Value,
    size: Value,
    scale: Value = None,
    ratio: Value = None,
    interpolation: Value = None,
    antialias: Value = True,
) -> Value:
    return resize(run, img, square_or_pair(size), interpolation)


def exceeds(run: Machine, crop: Size, size: Size, transform: Site | None) -> bool:
    """Records a fault if the crop is larger than the image. True if the result is lost."""
    if not any(map(less, size, crop)) or not all(isinstance(n, int) for n in crop):
        return False
    fault = CropTooLarge(size, crop, transform)
    return run.blame(fault, "crop", {}, assumptions_of(size, crop)) and not run.undecided


def random_crop(
    run: Machine,
    img: Value,
    size: Value,
    padding: Value = None,
    pad_if_needed: Value = False,
    fill: Value = 0,
    padding_mode: Value = None,
) -> Value:
    return crop_to(run, img, size)


def padded(size: Size, padding: Value) -> Size:
    margins = _numbers(0 if padding is None else padding)
    if len(margins) not in (1, 2, 4):
        return some_size()
    left, top, right, bottom = (margins * 4)[:4]
    return size[0] + top + bottom, size[1] + left + right


function("torchvision.get_image_backend")(lambda run: "PIL")
functional("center_crop")(lambda run, img, output_size: crop_to(run, img, output_size))


@functional("crop resized_crop")
def _crop(
    run: Machine,
    img: Value,
    top: Value,
    left: Value,
    height: Value,
    width: Value,
    size: Value = None,
    *args: Value,
    **kwargs: Value,
) -> Value:
    return remade(run, "crop", img, square_or_pair((height, width) if size is None else size))


@functional("five_crop")
def five_crop(run: Machine, img: Value, size: Value) -> Value:
    return (crop_to(run, img, size),) * 5


@functional("ten_crop")
def ten_crop(run: Machine, img: Value, size: Value, vertical_flip: Value = False) -> Value:
    return (crop_to(run, img, size),) * 10


@functional("pad")
def pad(run: Machine, img: Value, padding: Value, *args: Value, **kwargs: Value) -> Value:
    return remade(run, "pad", img, padded(size_of(img), padding), contents=contents_of(img))


@functional("rotate")
def rotate(
    run: Machine,
    img: Value,
    angle: Value = None,
    interpolation: Value = None,
    expand: Value = False,
    *args: Value,
    **kwargs: Value,
) -> Value:
    return remade(run, "rotate", img, None if run.truth(expand) is False else some_size())


@functional("rgb_to_grayscale to_grayscale")
def grayscale(run: Machine, img: Value, num_output_channels: Value = 1) -> Value:
    channels = as_dim(num_output_channels)
    if channels != 1 and _channels_of(img) == 1:
        channels = symbol(minimum=1)  # version 1 leaves a grey tensor as it is
    return remade(run, "grayscale", img, channels=channels)


def _channels_of(image: Value) -> Dim | None:
    return image.dims[-3] if isinstance(image, Tensor) and len(image.shape or ()) >= 3 else None


@functional("grayscale_to_rgb")
def rgb(run: Machine, img: Value) -> Value:
    return remade(run, "rgb", img, channels=3)


@functional("hflip vflip horizontal_flip vertical_flip")
def flip(run: Machine, img: Value, p: Value = None) -> Value:
    return remade(run, "transform", img, contents=contents_of(img))


@functional(
    """affine perspective erase gaussian_blur invert
    posterize solarize autocontrast elastic_transform adjust_brightness adjust_contrast
    adjust_saturation adjust_hue adjust_gamma adjust_sharpness"""
)
def recolour(run: Machine, img: Value, *args: Value, **kwargs: Value) -> Value:
    """Any transform that changes only the pixels' values."""
    return remade(run, "transform", img)


def retone(run: Machine, img: Value, *args: Value, **kwargs: Value) -> Value:
    """One that PIL does by way of an ordinary mode, in which it leaves the image."""
    if isinstance(img, Picture) and img.mode in ("1", "P", "I", "F"):
        return type(img)(None, img.size)
    return recolour(run, img)


functional("equalize")(retone)


def normalize(
    run: Machine, tensor: Value, mean: Value, std: Value, inplace: Value = False
) -> Value:
    if isinstance(tensor, Picture):
        return UNKNOWN
    if isinstance(tensor, Tensor):
        run.record(Normalized(tensor, mean, std))
    result = remade(run, "normalize", tensor)
    if isinstance(tensor, Tensor) and inplace is not False:
        write_unsure(run, tensor)
    return result


@function(f"{V2}.functional.normalize")
def normalize_broadcasting(
    run: Machine, inpt: Value, mean: Value, std: Value, inplace: Value = False
) -> Value:
    """Version 2 gives a grey image one channel for each mean."""
    channels, means = _channels_of(inpt), items_of(mean)
    count = symbol(minimum=1) if means is None else count_of(means)
    if channels is None or differs(channels, 1) or inplace is True or count == 1:
        return normalize(run, inpt, mean, std)
    return remade(run, "normalize", inpt, channels=count)


def misfits(
    run: Machine, transform: Instance | None, image: Value, mean: Value, spreads: bool = False
) -> bool:
    """Records a fault if `Normalize` refuses the tensor. `spreads`: it takes a gray one."""
    if not isinstance(image, Tensor) or len(image.shape or ()) < 3:
        return False
    means, channels = items_of(mean), image.dims[-3]
    fault: Fault
    if image.dtype is UINT8:
        fault = UnsupportedDType(image, "floating")
    elif isinstance(means, tuple) and isinstance(channels, int) and len(means) not in (1, channels):
        if spreads and channels == 1:
            return False
        fault = ChannelStatistics(image, channels, len(means), transform)
    else:
        return False
    relied = image.assumptions | assumptions_of(channels if image.dtype is not UINT8 else None)
    return run.blame(fault, "Normalize", {"input": image}, relied)


@functional("to_dtype")
def to_dtype(run: Machine, image: Value, dtype: Value = FLOAT32, scale: Value = False) -> Value:
    if not isinstance(image, Tensor):
        return image if isinstance(image, (Image, Failed)) else UNKNOWN
    result = convert(run, image, Target(dtype=run.dtype_of(dtype)))
    if isinstance(result, Tensor) and result is not image and scale is not False:
        # Not a mere cast, so that the values are not followed through it.
        is_scaled = scale is True and result.dtype and result.dtype.is_float
        contents = masks.scaled(contents_of(image), run.site) if is_scaled else None
        return remade(run, "transform", result, contents=contents)
    return result


@functional("convert_image_dtype")
def convert_dtype(run: Machine, image: Value, dtype: Value = FLOAT32) -> Value:
    return to_dtype(run, image, dtype, True)


def _pixels(run: Machine, op: str, pic: Value, scaled: bool) -> Value:
    """Channels first. `scaled`: bytes become floats."""
    if isinstance(pic, Failed) or (scaled and reversals.reject(run, pic, op)):
        return FAILED
    shape: tuple[Dim, ...] = (symbol(minimum=1), *some_size())
    dtype: DType | None = None
    if isinstance(pic, Picture):
        shape = (pic.channels, *pic.size)
        dtype = UINT8 if scaled and pic.dtype is BOOL else pic.dtype
        dtype = INT16 if scaled and pic.mode == "I;16" else dtype
    elif isinstance(pic, Array):
        dtype = pic.dtype
        if pic.shape is not None and len(pic.shape) in (2, 3):
            height, width, channels = (*pic.shape, 1)[:3]
            shape = (channels, height, width)
        elif len(pic.shape or ()) > 3 and op != "to_image":
            if rejects_pixels(run, op, pic, Need.ONE_IMAGE):
                return FAILED
    for size, name in zip(shape, "CHW", strict=True):
        show_as(size, name)
    result = Tensor(shape, dtype, CONTIGUOUS if scaled else None)
    result.contents = contents_of(pic) if masks.pixels_of(contents_of(pic)) else None
    if isinstance(pic, Picture):
        result.moves = pic.moves
    if scaled and dtype is UINT8:
        result.dtype, result.contents = run.default_dtype, masks.scaled(result.contents, run.site)
        result.operands = {"divisor": 255}
    elif scaled and dtype is None:
        result.contents = None
    return created(run, result, op, CPU)


@functional("to_tensor")
def to_tensor(run: Machine, pic: Value) -> Value:
    return pic if isinstance(pic, Tensor) else _pixels(run, "to_tensor", pic, scaled=True)


@functional("pil_to_tensor")
def pil_to_tensor(run: Machine, pic: Value) -> Value:
    return pic if isinstance(pic, Tensor) else _pixels(run, "pil_to_tensor", pic, scaled=False)


@function(f"{V2}.functional.to_image")
def to_image(run: Machine, inpt: Value) -> Value:
    if isinstance(inpt, (Image, Array)):
        return _pixels(run, "to_image", inpt, scaled=False)
    if isinstance(inpt, Tensor) and inpt.shape is not None and inpt.rank == 2:
        return run.call_method(inpt, "unsqueeze", 0)
    return inpt if isinstance(inpt, Tensor) and inpt.shape is not None else UNKNOWN


@functional("to_pil_image")
def to_pil_image(run: Machine, pic: Value, mode: Value = None) -> Value:
    if isinstance(pic, Image):
        return pic
    if isinstance(pic, Tensor) and len(pic.shape or ()) > 3:
        run.blame(WrongRank(pic, (2, 3)), "to_pil_image", {}, pic.assumptions)
    if not isinstance(pic, (Tensor, Array)) or len(pic.shape or ()) not in (2, 3):
        return Image(mode)
    if isinstance(pic, Tensor):
        channels, height, width = (1, *pic.dims)[-3:]
    else:
        height, width, channels = (*pic.dims, 1)[:3]
    if less(4, channels):
        need = Need.CHANNELS_FIRST if isinstance(pic, Tensor) else Need.CHANNELS_LAST
        if rejects_pixels(run, "to_pil_image", pic, need):
            return FAILED
    # Floats become bytes, but wider integers have one-channel modes of their own.
    as_bytes = channels != 1 or pic.dtype is UINT8 or (pic.dtype and pic.dtype.is_float)
    if mode is None and as_bytes and (mode := MODE_FOR_CHANNELS.get(channels)):
        mode = assumed(mode, assumptions_of(channels))
    return Image(mode, (height, width), contents_of(pic) if pic.dtype is UINT8 else None)


@function("torchvision.utils.make_grid")
def _make_grid(run: Machine, tensor: Value, *args: Value, **options: Value) -> Value:
    if not isinstance(tensor, Tensor):
        return UNKNOWN
    is_colour = len(tensor.shape or ()) >= 3 and tensor.dims[-3] in (1, 3)
    grid = Tensor((3 if is_colour else symbol(minimum=1), *some_size()), tensor.dtype)
    created(run, grid, "make_grid", tensor.device).excused = tensor.excused
    grid.requires_grad = None if tensor.requires_grad is not False else False
    return grid
