"""PIL images, as far as they carry a size and channels."""

from __future__ import annotations

from collections.abc import Callable

from tensorwise.base.assumptions import Basis
from tensorwise.engine.detectors.wrong_types import reject
from tensorwise.engine.flow import widening
from tensorwise.engine.registry import function
from tensorwise.libraries.numpy.array import Array, ArrayLike, as_array
from tensorwise.libraries.vision import image_files
from tensorwise.libraries.vision.image_files import Size, some_size
from tensorwise.model.facts.images import Need, SidesSwapped, UnfitPixels
from tensorwise.model.machine import Machine
from tensorwise.model.values import masks
from tensorwise.model.values.containers import Many, items_of
from tensorwise.model.values.contents import Contents, joined
from tensorwise.model.values.dims import Dim, as_dim, assumed, assumptions_of, equal, less, symbol
from tensorwise.model.values.dtypes import BOOL, FLOAT32, INT32, INT64, UINT8, DType
from tensorwise.model.values.forms import Form
from tensorwise.model.values.joins import join_dims
from tensorwise.model.values.objects import Bound, Builtin, External, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import FAILED, SOME_STR, UNKNOWN, Failed, Value

MODES: dict[str | None, tuple[int, DType | None]] = {
    "1": (1, BOOL), "L": (1, UINT8), "P": (1, UINT8), "I": (1, INT32), "F": (1, FLOAT32),
    "LA": (2, UINT8), "RGB": (3, UINT8), "HSV": (3, UINT8), "YCbCr": (3, UINT8),
    "RGBA": (4, UINT8), "CMYK": (4, UINT8),
    "I;16": (1, None),  # Pillow and torchvision have each changed their minds about its dtype
}  # fmt: skip
OF_ARRAYS = frozenset("shape ndim dtype reshape squeeze flatten".split())
MODE_FOR_CHANNELS: dict[Dim, str] = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def blends(method: Value) -> bool | None:
    """Whether an interpolation of Pillow, torchvision or OpenCV mixes neighbouring pixels."""
    method = method.name if isinstance(method, External) and method.value is None else method
    if isinstance(method, str):
        return "nearest" not in method.lower()
    return method not in (0, 6) if isinstance(method, int) else method is None or None


def resampled(
    run: Machine, contents: Contents | None, old: Size, new: Size, method: Value, box: int = 4
) -> Contents | None:
    """`box` is the library's number for averaging over an area, which repeats pixels to enlarge."""
    is_box = method == box or str(getattr(method, "name", method)).lower().endswith(("box", "area"))
    is_changed = any(map(less, new, old)) if is_box else not all(map(equal, old, new))
    return masks.blended(contents, run.site) if is_changed and blends(method) else contents


class Picture(ArrayLike):
    """What a transform made of something that we lost track of: a PIL image, or a tensor."""

    moves = Tensor.moves

    def __init__(
        self, mode: Value = None, size: Size | None = None, contents: Contents | None = None
    ) -> None:
        self.contents = contents
        self.mode = mode if isinstance(mode, str) and mode in MODES else None
        self.size = size or some_size()

    @property
    def channels(self) -> Dim:
        if self.mode is None:
            return symbol(minimum=1)
        count, relied = MODES[self.mode][0], assumptions_of(self.mode)
        return assumed(count, relied) if relied else count

    @property
    def dtype(self) -> DType | None:
        return MODES[self.mode][1] if self.mode else None

    def as_array(self) -> Array:
        return Array(None, None)

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Picture)
        height, width = map(join_dims, self.size, other.size)
        mode = self.mode if self.mode == other.mode else None
        return type(self)(mode, (height, width), joined(self.contents, other.contents))

    def covers(self, other: Modelled) -> bool:
        assert isinstance(other, Picture)
        return self.mode in (None, other.mode) and widening.covers(self.size, other.size)


class Image(Picture):
    """Certainly a PIL image."""

    is_truthy = True

    @property
    def form(self) -> Form:
        return Form.IMAGE

    def as_array(self) -> Array:
        if self.mode is None:
            return Array(None, None)
        shape = self.size if self.channels == 1 else (*self.size, self.channels)
        return Array(shape, self.dtype).holding(self.contents)

    def attribute(self, run: Machine, name: str) -> Value:
        height, width = self.size
        if name in OF_ARRAYS and reject(run, self, name, (Form.TENSOR, Form.ARRAY)):
            return FAILED
        if name in METHODS:
            return Bound(Builtin(name, METHODS[name]), self)
        if name in ("thumbnail", "putalpha", "draft", "seek"):  # they work in place
            self.mode, self.size = None, some_size()
        if name.startswith("put") or name in ("paste", "load"):
            self.contents = None
        known = {"size": (width, height), "width": width, "height": height}
        return (self.mode or SOME_STR) if name == "mode" else known.get(name, UNKNOWN)


def from_width_and_height(size: Value) -> Size:
    items = items_of(size)
    if isinstance(items, tuple) and len(items) == 2:
        return as_dim(items[1]), as_dim(items[0])
    return some_size()


def note_swap(run: Machine, old: Size, new: Size) -> None:
    sides = [side for side in (*old, *new) if isinstance(side, int)]
    if len(sides) == 4 and sides[0] != sides[1] and sides[0] * sides[2] == sides[1] * sides[3] > 0:
        if any(it.kind is Basis.FILE for it in assumptions_of(old)):
            run.record(SidesSwapped(old, new).rest_on(assumptions_of(old, new)))


def _convert(run: Machine, self: Image, mode: Value = None, **options: Value) -> Value:
    return Image(mode, self.size, self.contents if mode == self.mode else None)


def _resize(
    run: Machine, self: Image, size: Value, resample: Value = None, *args: Value, **kwargs: Value
) -> Value:
    new, method = from_width_and_height(size), 0 if self.mode == "P" else resample
    if not args and "box" not in kwargs:
        note_swap(run, self.size, new)
    return Image(self.mode, new, resampled(run, self.contents, self.size, new, method))


def _save(run: Machine, self: Image, fp: Value, *args: Value, **options: Value) -> None:
    image_files.save(run, fp, None if args or "format" in options else self.mode, self.size)


def _bands(run: Machine, self: Image) -> Value:
    return Many(SOME_STR, self.channels)


def _crop(run: Machine, self: Image, box: Value) -> Value:
    edges = items_of(box)
    if isinstance(edges, tuple) and len(edges) == 4:
        left, top, right, bottom = map(as_dim, edges)
        return Image(self.mode, (bottom - top, right - left), self.contents)
    return Image(self.mode)


def _rotate(
    run: Machine, self: Image, *args: Value, expand: Value = False, **kwargs: Value
) -> Value:
    return Image(self.mode, self.size if expand is False and len(args) < 3 else None)


@function("PIL.ImageOps.exif_transpose")
def _turn(run: Machine, self: Value, method: Value = None) -> Value:
    if not isinstance(self, Image):
        return Image()
    return Image(self.mode, self.size if self.size[0] == self.size[1] else None)


@function("PIL.ImageOps.mirror PIL.ImageOps.flip PIL.ImageOps.invert PIL.ImageOps.autocontrast")
def _same(run: Machine, self: Value, *args: Value) -> Value:
    return Image(self.mode, self.size) if isinstance(self, Image) else Image()


METHODS: dict[str, Callable[..., Value]] = {
    "convert": _convert, "resize": _resize, "crop": _crop, "rotate": _rotate, "transpose": _turn,
    "copy": _same, "filter": _same, "save": _save, "getbands": _bands,
}  # fmt: skip


@function("PIL.Image.open")
def open_image(run: Machine, fp: Value, *args: Value, **options: Value) -> Image:
    found = image_files.find(run, fp, lambda header: header.mode, "PIL", indexed=True)
    return Image(found.kind and assumed(found.kind, found.relied), found.size, found.contents)


@function("PIL.ImageOps.grayscale")
def _gray(run: Machine, image: Value) -> Value:
    return Image("L", image.size if isinstance(image, Image) else None)


def rejects_pixels(run: Machine, op: str, pixels: Value, need: Need, taker: Value = None) -> bool:
    """Records the fault. True if the result is lost, as for `reject`."""
    described = pixels.as_tensor() if isinstance(pixels, Array) else pixels
    assert isinstance(described, Tensor)
    is_of_layout = need in (Need.CHANNELS_FIRST, Need.CHANNELS_LAST)
    relied = described.assumptions | assumptions_of(described.shape if is_of_layout else ())
    fault = UnfitPixels(described, need, getattr(taker, "site", None))
    return run.blame(fault, op, {}, relied) and not run.undecided


@function("PIL.Image.new")
def _new(run: Machine, mode: Value, size: Value, color: Value = 0) -> Value:
    return Image(mode, from_width_and_height(size))


@function("PIL.Image.fromarray")
def from_array(run: Machine, obj: Value, mode: Value = None) -> Value:
    if isinstance(obj, Failed) or (
        isinstance(obj, Tensor) and reject(run, obj, "fromarray", (Form.ARRAY,))
    ):
        return FAILED
    array = as_array(obj)
    if mode is None and (need := _unmet_need(array)):
        return FAILED if rejects_pixels(run, "fromarray", array, need) else Image()
    if array.shape is None or len(array.shape) not in (2, 3):
        return Image(mode)
    height, width, channels = (*array.shape, 1)[:3]
    if mode is None and (array.dtype is UINT8 or len(array.shape) == 3):
        mode = MODE_FOR_CHANNELS.get(channels)
    return Image(mode, (height, width), array.contents if mode == "L" else None)


def _unmet_need(array: Array) -> Need | None:
    rank, last = len(array.shape or ()), (array.shape or (None,))[-1]
    if rank > 3:
        return Need.ONE_IMAGE
    if rank == 3 and isinstance(last, int) and not 1 < last <= 4:
        return Need.CHANNELS_LAST if last > 1 else Need.NO_CHANNEL
    is_wide = array.dtype is INT64 or (rank == 3 and array.dtype and array.dtype.is_float)
    return Need.BYTES if rank > 1 and is_wide else None
