"""Image files, transforms and detectors."""

from __future__ import annotations

from enum import Enum, auto

from tensorwise.model.facts.core import Fact, Fault
from tensorwise.model.values.dims import Dim
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site


class ImagesRead(Fact):
    """A call reads one of these files, as messages name them. A folder may stand for its files."""

    reader: str  # "PIL", "torchvision", or empty for those that give arrays
    names: frozenset[str]
    channels_differ: bool


class UnevenImages(Fact):
    """Two files give samples of different shapes, which a `loader` stacks, or a list holds."""

    first: tuple[str, Shape]
    second: tuple[str, Shape]
    loader: Instance | None
    sample: Value  # what describes them all


class SidesSwapped(Fact):
    """A file's image is resized to its own proportions, turned on their side. Heights first."""

    old: tuple[Dim, Dim]
    new: tuple[Dim, Dim]


class CropTooLarge(Fault):
    size: tuple[Dim, Dim]
    crop: tuple[Dim, Dim]
    transform: Site | None


class MaskSize(Fault):
    """Albumentations is given an image and a mask of different sizes."""

    image: tuple[Dim, Dim]
    mask: tuple[Dim, Dim]


class Need(Enum):
    CHANNELS_FIRST = auto()
    CHANNELS_LAST = auto()
    BYTES = auto()
    ONE_IMAGE = auto()
    COLOURS = auto()
    CHANNEL_AXIS = auto()
    NO_CHANNEL = auto()


class UnfitPixels(Fault):
    """`op` cannot take a tensor or an array of this shape or dtype."""

    pixels: Tensor
    need: Need
    transform: Site | None = None


class Slip(Enum):
    NOT_MADE = auto()  # the class is used in place of an object
    SIZE_IN_PARTS = auto()  # `Resize(64, 64)`
    NAMED = auto()  # torchvision's, called as those of Albumentations are
    UNNAMED = auto()  # the reverse
    SEVERAL = auto()  # version 1 is given an image and more
    DICT = auto()
    CROPS = auto()  # the tuple that `FiveCrop` gives
    TOO_LATE = auto()  # one of Albumentations comes after `ToTensorV2`


class TransformMisused(Fault):
    slip: Slip
    transform: Site | None
    value: Value = None


class Breach(Enum):
    NO_TARGETS = auto()
    NOT_A_LIST = auto()
    NOT_DICTS = auto()
    NO_KEY = auto()
    NOT_A_TENSOR = auto()
    SHAPE = auto()
    DTYPE = auto()
    EMPTY_BOX = auto()


class DetectorInput(Fault):
    breach: Breach
    part: str  # "images", or a key of the targets
    value: Value = None


class AnchorLevels(Fault):
    """A detector's anchor generator is for another number of feature maps than there are."""

    anchors: int
    maps: int
    generator: Site | None


class DetectorTrained(Fact):
    labels: Tensor
    classes: int  # with the background
    head: Site | None  # the call that is given their number


class DetectionsAsLosses(Fault):
    """The list that a detector gives in evaluation is asked for `op`, a method of a dict."""


class ReversedArray(Fault):
    """An array with a negative stride is to become a tensor."""

    array: Value
    reversal: Site


class NoImage(Fault):
    """An entry of a listing is opened as an image, and is another kind of file, or a folder."""

    entry: str


class NoClassFolder(Fault):
    """`ImageFolder` finds no folder in `root`, or no image in the folder `empty`."""

    root: str
    empty: str | None


class Rescaled(Fact):
    """An image processor divides these pixels by 255."""

    pixels: Tensor


class FolderListed(Fact):
    """A call gives these names, in an order that the file system chooses."""

    names: list[str]
