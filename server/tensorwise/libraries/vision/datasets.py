"""torchvision's classification datasets, and timm's."""

from __future__ import annotations

import os
from typing import NamedTuple

from tensorwise.base.plugins import for_each
from tensorwise.engine import drawing, files
from tensorwise.engine.labels import label_among
from tensorwise.engine.language.sequences import unpack
from tensorwise.engine.registry import FLATTENED, constant, library_class, method
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.python.listings import Search, listed
from tensorwise.libraries.torch.construction import created
from tensorwise.libraries.torch.data.datasets import DATASET
from tensorwise.libraries.vision.image_files import Size
from tensorwise.libraries.vision.images import MODE_FOR_CHANNELS, Image, open_image
from tensorwise.model.facts.annotations import ClassesNumbered
from tensorwise.model.facts.images import NoClassFolder
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import MAX_ITEMS, Dict, List, Many, items_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import Dim, Poly, as_dim, assumed, symbol
from tensorwise.model.values.dtypes import INT64, UINT8
from tensorwise.model.values.joins import join_all, kind_of
from tensorwise.model.values.objects import Builtin, Instance, Kwargs
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, Unknown, Value, options_of
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.project.readers.images import SUFFIXES

PACKAGE = "torchvision.datasets"
FLATTENED[f"{PACKAGE}."] = PACKAGE
VISION_DATASET = library_class(f"{PACKAGE}.VisionDataset", DATASET)
TIMM_DATASET = library_class(
    "timm.data.ImageDataset timm.data.dataset.ImageDataset", DATASET, opaque=True
)
TRANSFORMS = "transform target_transform"
BY_TRAIN, BY_SPLIT = f"root train {TRANSFORMS}", f"root split {TRANSFORMS}"
DEFAULTS: Kwargs = {
    "loader": Builtin(f"{PACKAGE}.folder.default_loader", lambda run, path: _load(run, path)),
    "train": True, "split": "train", "target_type": "attr",
    "size": 1000, "image_size": (3, 224, 224), "num_classes": 10,
}  # fmt: skip
IMAGE, AS_LISTED = "<image>", "<as listed>"
MAX_CHECKED = 32  # folders of classes, for being empty
_ARRANGES = """shutil os.rmdir os.mkdir os.makedirs os.rename os.renames os.replace os.removedirs
    .rmdir .mkdir .rename .extract .extractall torchvision.extract_archive
    torchvision.download_and_extract_archive"""
FOLDER_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix != ".gif")


class Corpus(NamedTuple):
    parameters: str  # the constructor's leading ones
    mode: str | None = "RGB"
    size: Size | None = None
    classes: int | None = None
    counts: tuple[tuple[Value, int], ...] = ()  # by the second parameter


_DIGITS = Corpus(BY_TRAIN, "L", (28, 28), 10, ((True, 60_000), (False, 10_000)))
_CIFAR = Corpus(BY_TRAIN, "RGB", (32, 32), 10, ((True, 50_000), (False, 10_000)))
CORPORA = {
    "MNIST FashionMNIST KMNIST": _DIGITS,
    "EMNIST": Corpus("root split", "L", (28, 28)),
    "USPS": Corpus(BY_TRAIN, "L", (16, 16), 10, ((True, 7291), (False, 2007))),
    "CIFAR10": _CIFAR,
    "CIFAR100": _CIFAR._replace(classes=100),
    "SVHN": Corpus(BY_SPLIT, "RGB", (32, 32), 10, (("train", 73_257), ("test", 26_032))),
    "STL10": Corpus(f"root split folds {TRANSFORMS}", "RGB", (96, 96), 10),
    "CelebA": Corpus(f"root split target_type {TRANSFORMS}", "RGB", (218, 178)),
    "ImageFolder": Corpus(f"root {TRANSFORMS} loader is_valid_file"),
    "EuroSAT": Corpus(f"root {TRANSFORMS}", "RGB", (64, 64), 10),
    "ImageNet": Corpus("root split"),
    "Food101 Flowers102 StanfordCars GTSRB Country211": Corpus(BY_SPLIT),
    "FakeData": Corpus(f"size image_size num_classes {TRANSFORMS}", None),
}


@method(VISION_DATASET, "__init__")
def _vision_dataset(
    run: Machine,
    self: Instance,
    root: Value = None,
    transforms: Value = None,
    transform: Value = None,
    target_transform: Value = None,
) -> None:
    run.store(self, root=root, transform=transform, target_transform=target_transform)
    run.store(self, transforms=transforms if transform is target_transform is None else UNKNOWN)


constant(f"{PACKAGE}.folder.default_loader {PACKAGE}.folder.pil_loader", DEFAULTS["loader"])


def _load(run: Machine, path: Value) -> Image:
    return Image("RGB", open_image(run, path).size)


def _images_by_class(search: Search, root: str) -> list[str]:
    classes = (os.path.join(root, name) for name in search.listing(root).folders)
    folders = (os.path.join(inner, "") for folder in classes for inner in search.tree(folder))
    paths = (it + name for it in folders for name in search.listing(it).files)
    return [path for path in paths if path.lower().endswith(FOLDER_SUFFIXES)]


def _check_layout(run: Machine, root: Value, names: tuple[str, ...]) -> None:
    """Unless the program may arrange its files first."""
    folder = files.spelling(root)
    if not isinstance(folder, str) or files.runs_commands(run) or run.facts.uses(_ARRANGES):
        return

    def has_images(inner: str) -> bool:
        return any(it.lower().endswith(FOLDER_SUFFIXES) for it in drawing.listing(run, inner).files)

    inner = {name: os.path.join(folder, name) for name in names[:MAX_CHECKED]}
    empty = [
        n for n, at in inner.items() if not has_images(at) and not drawing.listing(run, at).folders
    ]
    if 0 < len(empty) < len(inner) or (not names and has_images(folder)):
        fault = NoClassFolder(files.display_name(run, root), next(iter(empty), None))
        run.blame(fault, "ImageFolder", {}, files.rests_on(run, root))


def _on_disk(run: Machine, dataset: Instance, options: Kwargs) -> Kwargs:
    """What `ImageFolder` finds, unless the program has its own idea of a class or a sample."""
    root = dataset.vars["root"]
    is_own = any(dataset.cls.find(name) is not MISSING for name in ("find_classes", "make_dataset"))
    try:
        names = () if is_own else drawing.listing(run, root).folders
        if not is_own and dataset.vars["is_valid_file"] is None and not options:
            _check_layout(run, root, names)
    except files.NoFile:
        return {}
    if not names or len(names) > MAX_ITEMS:
        return {}
    relied = files.rests_on(run, root)
    run.record(ClassesNumbered(dataset, files.display_name(run, root), names))
    members: Kwargs = {
        "classes": List(Many(SOME_STR, assumed(len(names), relied))),
        "class_to_idx": Dict({name: number for number, name in enumerate(names)}),
    }
    label = label_among(run, range(len(names)), files.display_name(run, root), relied)
    if dataset.vars["is_valid_file"] is not None:
        return members
    paths = listed(run, root, _images_by_class)
    pairs = List(Many((paths.element, label), paths.length))
    members[AS_LISTED] = List(pairs.items)
    return members | {"samples": pairs, "imgs": pairs, "targets": List(Many(label, paths.length))}


def _contents(run: Machine, name: str, corpus: Corpus, count: Dim) -> Kwargs:
    """The attributes that hold the samples. A program may replace them to take a subset."""
    labels = List(Many(symbol(minimum=0), count))
    if corpus.size is None or name in ("CelebA", "EuroSAT"):
        pairs = List(Many((SOME_STR, symbol(minimum=0)), count))
        return {"samples": pairs, "imgs": pairs, "targets": labels}
    if name.endswith("MNIST"):
        pixels = created(run, Tensor((count, *corpus.size), UINT8, CONTIGUOUS), name, CPU)
        return {"data": pixels, "targets": created(run, Tensor((count,), INT64), name, CPU)}
    if name in ("SVHN", "STL10"):
        return {"data": Array((count, 3, *corpus.size), UINT8)}
    channels = (3,) if corpus.mode == "RGB" else ()
    return {"data": Array((count, *corpus.size, *channels), UINT8), "targets": labels}


@for_each((name, corpus) for names, corpus in CORPORA.items() for name in names.split())
def _declare(variant: tuple[str, Corpus]) -> None:
    name, corpus = variant
    cls = library_class(f"{PACKAGE}.{name}", VISION_DATASET)
    parameters = corpus.parameters.split()

    @method(cls, "__init__")
    def construct(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
        names = [*parameters, *TRANSFORMS.split(), "loader"]
        vague = UNKNOWN_KEYWORDS in kwargs
        given = {key: UNKNOWN if vague else DEFAULTS.get(key) for key in names}
        given.update({**dict(zip(parameters, args, strict=False)), **kwargs})
        run.store(self, **{key: given[key] for key in names})
        known = (count for key, count in corpus.counts if key == given[parameters[1]])
        count = next(known, None) or as_dim(given.get("size"))
        image = _fake_image(given["image_size"]) if name == "FakeData" else None
        run.heap.bind(self, IMAGE, image or Image(corpus.mode, corpus.size))
        run.store(self, classes=List(Many(SOME_STR, corpus.classes)))
        run.store(self, **_contents(run, name, corpus, count))
        if name == "ImageFolder":
            options = {key: value for key, value in kwargs.items() if key not in names}
            run.store(self, **_on_disk(run, self, options))

    @method(cls, "__getitem__")
    def sample(run: Machine, self: Instance, index: Value) -> Value:
        image = self.vars.get(IMAGE, UNKNOWN)
        if isinstance(image, Image):
            image = Image(image.mode, corpus.size or (image.size if name == "FakeData" else None))
        if "data" in self.vars and not _still_holds(self.vars["data"], corpus):
            image = Image()
        label: Value = symbol(minimum=0)
        if name == "ImageFolder":
            samples = run.attribute(self, "samples")
            path, listed_label = unpack(run, run.item(samples, index), 2, None)
            image = run.call(run.attribute(self, "loader"), path)
            is_whole = items_of(samples) is items_of(self.vars.get(AS_LISTED))
            if kind_of(listed_label) and (is_whole or not isinstance(listed_label, Poly)):
                label = listed_label  # of a part of the samples, any class may be missing
        elif "samples" in self.vars and self.vars["loader"] is not DEFAULTS["loader"]:
            image = run.call(self.vars["loader"], SOME_STR)
        if name.startswith("CIFAR"):
            label = run.item(run.attribute(self, "targets"), index)
        if name == "CelebA":
            attributes = created(run, Tensor((40,), INT64), name, CPU)
            label = attributes if self.vars.get("target_type") == "attr" else UNKNOWN
        image = _through(run, self, "transform", image)
        return image, _through(run, self, "target_transform", label)

    @method(cls, "__len__")
    def length(run: Machine, self: Instance) -> Value:
        return run.length(run.attribute(self, "data" if "data" in self.vars else "samples"))


@method(TIMM_DATASET, "__init__")
def _timm_dataset(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    given: Kwargs = {"input_img_mode": "RGB", "transform": None, "target_transform": None}
    is_plain = not args[1:] and kwargs.keys() <= {*given, "root", "split", "class_map"}
    run.store(self, **{k: kwargs.get(k, it) if is_plain else UNKNOWN for k, it in given.items()})


@method(TIMM_DATASET, "__getitem__")
def _timm_sample(run: Machine, self: Instance, index: Value) -> Value:
    if not isinstance(mode := run.attribute(self, "input_img_mode"), str):
        return UNKNOWN
    image = _through(run, self, "transform", Image(mode))
    return image, _through(run, self, "target_transform", symbol(minimum=0))


def _still_holds(data: Value, corpus: Corpus) -> bool:
    """False if the program has put images of another size in their place."""
    shape = as_array(data).shape
    return shape is None or corpus.size is None or shape[1:].count(corpus.size[0]) == 2


def _fake_image(image_size: Value) -> Image:
    sizes = items_of(image_size)
    if not isinstance(sizes, tuple) or len(sizes) != 3:
        return Image()
    channels, height, width = map(as_dim, sizes)
    return Image(MODE_FOR_CHANNELS.get(channels), (height, width))


def _through(run: Machine, dataset: Instance, name: str, value: Value) -> Value:
    def apply(transform: Value) -> Value:
        if isinstance(transform, Unknown):
            return UNKNOWN
        return value if transform is None else run.call(transform, value)

    return join_all(map(apply, options_of(run.attribute(dataset, name))))
