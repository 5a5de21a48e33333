"""OpenCV's reading, colour conversion and resizing. Its images are arrays, channels last."""

from __future__ import annotations

import re

from tensorwise.engine.registry import function
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.vision import image_files
from tensorwise.libraries.vision.image_files import Size, some_size
from tensorwise.libraries.vision.images import (
    from_width_and_height,
    note_swap,
    rejects_pixels,
    resampled,
)
from tensorwise.libraries.vision.reading import array_of, unchanged_by_opencv
from tensorwise.model.facts.images import Need
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Poly
from tensorwise.model.values.dtypes import UINT8
from tensorwise.model.values.objects import External
from tensorwise.model.values.unknown import FAILED, SOME_BOOL, Value

CHANNEL_AXES: dict[str, tuple[int, ...]] = {
    "GRAY": (), "BGR": (3,), "RGB": (3,), "HSV": (3,), "LAB": (3,), "BGRA": (4,), "RGBA": (4,),
}  # fmt: skip
READ_AS: dict[Value, str] = {
    0: "GRAY", "cv2.IMREAD_GRAYSCALE": "GRAY", 1: "BGR", "cv2.IMREAD_COLOR": "BGR",
}  # fmt: skip


def size_of(image: Array) -> Size:
    return (image.dims[0], image.dims[1]) if len(image.shape or ()) in (2, 3) else some_size()


def resized(image: Array, size: Size) -> Array:
    known = len(image.shape or ()) in (2, 3)
    return Array((*size, *image.dims[2:]) if known else None, image.dtype)


@function("cv2.imread cv2.imdecode")
def _read(run: Machine, filename: Value, flags: Value = 1) -> Value:
    flags = flags.name if isinstance(flags, External) else flags
    colours = READ_AS.get(flags) if isinstance(flags, (int, str)) else None
    if flags in (-1, "cv2.IMREAD_UNCHANGED"):
        return array_of(image_files.find(run, filename, unchanged_by_opencv))
    if colours is None:
        return Array(None, None)
    found = image_files.find(run, filename, lambda header: colours, turns=True)
    return Array((*found.size, *CHANNEL_AXES[colours]), UINT8).holding(found.contents)


@function("cv2.imwrite")
def _write(run: Machine, filename: Value, *args: Value, **options: Value) -> Value:
    image_files.save(run, filename)
    return SOME_BOOL


@function("cv2.cvtColor")
def _convert(run: Machine, src: Value, code: Value) -> Value:
    image = as_array(src)
    found = (
        re.fullmatch(r"cv2\.COLOR_(\w+)2(\w+)", code.name) if isinstance(code, External) else None
    )
    if found is None or not CHANNEL_AXES.keys() >= set(found.groups()):
        return Array(None, image.dtype)
    if found[2] == "GRAY" and len(image.shape or ()) == 2:
        if rejects_pixels(run, "cvtColor", image, Need.COLOURS):
            return FAILED
    result = Array((*size_of(image), *CHANNEL_AXES[found[2]]), image.dtype)
    return result if {"HSV", "LAB"} & set(found.groups()) else result.holding(image.contents)


@function("cv2.resize")
def _resize(run: Machine, src: Value, dsize: Value = None, *args: Value, **options: Value) -> Value:
    size = from_width_and_height(dsize)
    image = as_array(src)
    note_swap(run, size_of(image), size)
    result = resized(image, some_size() if 0 in size else size)
    method = args[3] if args[3:] else options.get("interpolation", 0 if args else None)
    result.holding(resampled(run, image.contents, size_of(image), size_of(result), method, 3))
    # A single channel loses its axis.
    channels = (result.shape or ())[2:]
    if channels and (channels == (1,) or isinstance(channels[0], Poly)):
        return result.with_shape(result.dims[:2] if channels == (1,) else None)
    return result
