"""Image processors and feature extractors, and the processors that pair one with a tokenizer."""

from __future__ import annotations

import re
from typing import Any

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function
from tensorwise.libraries.huggingface import hub, tokenizer_loading
from tensorwise.libraries.huggingface.encodings import Encoding
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.construction import created, measure
from tensorwise.model.facts.images import Rescaled
from tensorwise.model.facts.text_data import BadSetup
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, count_of, items_of, members_of
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import Dim, assumed, assumptions_of
from tensorwise.model.values.dtypes import FLOAT32
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.joins import element_of, kind_of
from tensorwise.model.values.objects import Args, Kwargs, Modelled
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size

# These resize, and may then crop. Each has its default for `do_center_crop`.
CROPS: dict[str, bool | None] = dict.fromkeys(("ViT", "Siglip", "ConvNext", "Segformer"), False)
CROPS |= {"Bit": True, "CLIP": True, "DeiT": True, "Beit": None}
SOUNDS = {"Whisper": "input_features", "Wav2Vec2": "input_values"}
KINDS = ("ImageProcessor", "ImageProcessorFast", "FeatureExtractor", "Processor")
CLASSES = [family + kind for family in ("Auto", *CROPS, *SOUNDS) for kind in KINDS]
ALIKE = {"swin": "ViT", "resnet": "ConvNext", "dinov2": "Bit"}
HARMLESS = {"cache_dir", "revision", "token", "local_files_only", "use_fast", "language", "task"}
RESCALING = ("do_rescale", "rescale_factor", "images_kwargs")
SETTINGS = set("size crop_size do_resize do_center_crop do_rescale image_mean image_std".split())
_KIND = re.compile("(ImageProcessor|FeatureExtractor|Processor)(Fast)?$")


class Extractor(Modelled):
    """`settings` are those of preprocessor_config.json, until the program changes any."""

    is_truthy = True

    def __init__(self, family: str, settings: dict[str, Any], name: Value) -> None:
        self.family, self.settings, self.relied = family, settings, assumptions_of(name)
        self.is_intact: Value = True

    def surrender(self, run: Machine) -> None:
        run.heap.set(self, "is_intact", False)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        self.surrender(run)

    def attribute(self, run: Machine, name: str) -> Value:
        found = self.settings.get(name) if self.is_intact is True else None
        if name in ("image_mean", "image_std") and isinstance(found, list):
            return List(found) if all(isinstance(it, float) for it in found) else UNKNOWN
        if name in ("size", "crop_size"):
            return Sides(self, found if isinstance(found, dict) else {})
        return found if name == "sampling_rate" and isinstance(found, int) else UNKNOWN

    def number(self, value: object) -> Dim:
        is_known = type(value) is int and self.is_intact is True
        return assumed(value, self.relied) if is_known and isinstance(value, int) else some_size()

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        options = dict(kwargs)
        named = (options.pop(name, MISSING) for name in ("images", "raw_speech", "audio"))
        data = next((it for it in (*args, *named) if it is not MISSING), UNKNOWN)
        form = options.pop("return_tensors", None)
        if len(args) > 1 or form not in ("pt", "np", None):
            return UNKNOWN
        if self.family in SOUNDS:
            key, shape = SOUNDS[self.family], self._sound(run, data, options)
        else:
            key, shape = "pixel_values", self._image(run, data, options)
            self._rescale(run, data, options)
        part: Value = UNKNOWN
        if shape is not None and form == "pt":
            part = created(run, Tensor(shape, FLOAT32), "preprocess", CPU)
        elif shape is not None and (form == "np" or self.family == "Whisper"):
            part = Array(shape, FLOAT32)
        is_whole = shape is not None and not options.keys() - {"sampling_rate", "padding"}
        is_whole &= not self.settings.get("return_attention_mask") and self.is_intact is True
        return Encoding(Dict({key: part}, MISSING if is_whole else UNKNOWN))

    def _rescale(self, run: Machine, data: Value, options: Kwargs) -> None:
        given = self.settings | options
        is_plain = options.keys().isdisjoint((UNKNOWN_KEYWORDS, "images_kwargs"))
        if is_plain and self.is_intact is True and given.get("do_rescale", True) is True:
            items = items_of(data)
            pixels = data if items is None else next(iter(members_of(data)), None)
            if isinstance(pixels, Tensor) and given.get("rescale_factor", 1 / 255) == 1 / 255:
                run.record(Rescaled(pixels))

    def _image(self, run: Machine, data: Value, options: Kwargs) -> Shape | None:
        settings = self.settings
        if options.keys() - {"do_rescale"} or not settings.get("do_normalize", True):
            return None
        crops = settings.get("do_center_crop", CROPS[self.family])
        size = settings.get("crop_size" if crops else "size")
        if crops is None or not (crops or settings.get("do_resize", True)):
            size = None
        elif self.family == "ConvNext" and isinstance(size, dict):
            size = size.get("shortest_edge")
        sides = (size.get("height"), size.get("width")) if isinstance(size, dict) else (size, size)
        if self.family == "CLIP" and not crops:
            sides = (None, None)
        means = settings.get("image_mean", [0] * 3)
        channels = self.number(len(means) if isinstance(means, list) else None)
        return (_count(run, data, 3), channels, *map(self.number, sides))

    def _sound(self, run: Machine, data: Value, options: Kwargs) -> Shape | None:
        rate, own = options.get("sampling_rate"), self.attribute(run, "sampling_rate")
        if isinstance(rate, int) and isinstance(own, int) and rate != own:
            problem = f"the model was trained on sound at {own} Hz, but this is at {rate} Hz"
            run.blame(BadSetup(f"{problem}: resample it"), "preprocess", {}, assumptions_of(rate))
        is_plain, shape = not options.keys() - {"sampling_rate"}, measure(run, data).shape
        if self.family == "Whisper":
            frames = self.number(self.settings.get("nb_max_frames") if is_plain else None)
            return (_count(run, data, 1), self.number(self.settings.get("feature_size")), frames)
        if shape is None or (isinstance(data, Tensor) and len(shape) != 1) or len(shape) > 2:
            return None
        return (_count(run, data, 1), shape[-1] if is_plain and shape else some_size())


class Sides(Modelled):
    """`size` or `crop_size`."""

    def __init__(self, owner: Extractor, sides: dict[str, Any]) -> None:
        self.owner, self.sides = owner, sides

    def item(self, run: Machine, index: Value) -> Value:
        found = self.sides.get(index) if isinstance(index, str) else None
        return UNKNOWN if found is None else self.owner.number(found)

    def attribute(self, run: Machine, name: str) -> Value:
        if name == "update":
            self.owner.surrender(run)
        return self.item(run, name)

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        self.owner.surrender(run)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        self.owner.surrender(run)


def _count(run: Machine, data: Value, rank: int) -> Dim:
    """How many inputs there are, of which one has this rank."""
    items = items_of(data)
    if items is not None and rank == 1 and kind_of(element_of(items)) in (int, float):
        return 1
    if items is not None and (rank > 1 or measure(run, element_of(items)).shape):
        return count_of(items) if items_of(element_of(items)) is None or rank == 1 else some_size()
    shape = measure(run, data).shape
    if form_of(data) is Form.IMAGE or (shape is not None and 0 < len(shape) <= rank):
        return 1
    return shape[0] if shape and (rank > 1 or not isinstance(data, Tensor)) else some_size()


class Processor(Modelled):
    is_truthy = True

    def __init__(self, extractor: Extractor, tokenizer: Value) -> None:
        self.extractor, self.tokenizer = extractor, tokenizer

    def held(self) -> tuple[Value, ...]:
        return self.extractor, self.tokenizer

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        escape.forget(run, self)

    def attribute(self, run: Machine, name: str) -> Value:
        if name in ("decode", "batch_decode"):
            return run.attribute(self.tokenizer, name)
        extractors = dict.fromkeys(("image_processor", "feature_extractor"), self.extractor)
        return {"tokenizer": self.tokenizer, **extractors}.get(name, UNKNOWN)

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        if self.extractor.family in SOUNDS:
            return UNKNOWN if "text" in kwargs else self.extractor.call(run, args, kwargs)
        options = dict(kwargs)
        text, images = options.pop("text", None), options.pop("images", None)
        if args or self.extractor.family != "CLIP":
            return UNKNOWN
        parts: dict[Value, Value] = {}
        form = {"return_tensors": options.get("return_tensors")}
        form |= {it: options.pop(it) for it in RESCALING if it in options}
        form |= {it: options[it] for it in (UNKNOWN_KEYWORDS,) if it in options}
        for part, data, given in ((self.tokenizer, text, options), (self.extractor, images, form)):
            done = Encoding(Dict()) if data is None else run.invoke(part, (data,), given)
            if not isinstance(done, Encoding):
                return done
            parts |= done.data.entries.known
        return Encoding(Dict(parts, UNKNOWN))


@function(" ".join(f"{cls}.from_pretrained" for cls in CLASSES), "transformers.")
def _load(called: str, run: Machine, name: Value, /, **options: Value) -> Value:
    cls, folder = called.partition(".")[0], hub.folder_of(run, name, options)
    settings = hub.settings_in(run, folder, "preprocessor_config.json")
    kind = str((hub.settings_in(run, folder, "config.json") or {}).get("model_type"))
    if settings is None or "auto_map" in settings or not HARMLESS.issuperset(options):
        return UNKNOWN
    saved = settings.get("image_processor_type") or settings.get("feature_extractor_type")
    typed = next((it for it in (*CROPS, *SOUNDS) if it.lower() == kind), ALIKE.get(kind))
    family = _KIND.sub("", str(saved or typed) if cls.startswith("Auto") else cls)
    if family not in CROPS and family not in SOUNDS:
        return UNKNOWN
    extractor = Extractor(family, settings, name)
    if "Image" in cls or "Feature" in cls:
        return extractor
    if family.lower() not in ("clip", "whisper", "wav2vec2") or family.lower() != kind:
        return UNKNOWN
    return Processor(extractor, tokenizer_loading.load(run, "AutoTokenizer", name, options))


def _plain(value: Value) -> Any:
    """As JSON would hold it."""
    if isinstance(value, Dict) and value.entries.others is MISSING:
        return {key: _plain(held) for key, held in value.entries.known.items()}
    if isinstance(items := items_of(value), tuple) and all(isinstance(it, float) for it in items):
        return list(items)
    if not isinstance(value, int) or assumptions_of(value):
        raise NotKnown
    return value if isinstance(value, bool) else int(value)


@function(" ".join(f"{it}ImageProcessor {it}ImageProcessorFast" for it in CROPS), "transformers.")
def _build(called: str, run: Machine, /, *args: Value, **options: Value) -> Value:
    family = _KIND.sub("", called)
    is_side = family == "Siglip" and isinstance(options.get("size"), int)  # not of a square
    if args or is_side or not SETTINGS.issuperset(options):
        raise NotKnown
    return Extractor(family, {name: _plain(it) for name, it in options.items()}, None)
