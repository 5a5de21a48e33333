"""torchvision's detectors, which give their losses in training and their boxes in evaluation."""

from __future__ import annotations

from tensorwise.base.plugins import for_each
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import NAMES, function, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.installed.entry_points import prefer_source
from tensorwise.libraries.torch.construction import created
from tensorwise.libraries.torch.modules import MODULE
from tensorwise.libraries.vision import targets as contract
from tensorwise.libraries.vision.stages import FORM, WEIGHTS, black_box, opened
from tensorwise.model.facts.images import AnchorLevels
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import all_tensors
from tensorwise.model.values.containers import Dict, List, Many, count_of, items_of
from tensorwise.model.values.dims import symbol
from tensorwise.model.values.dtypes import INT64, DType
from tensorwise.model.values.joins import element_of
from tensorwise.model.values.objects import Builtin, Class, Function, Instance, Modelled
from tensorwise.model.values.tensor import Presumed, Shape, Tensor, blank
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Failed, Value
from tensorwise.ops.common import common_dtype
from tensorwise.ops.registry import Autocast, Devices, Op
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.parsed import Site

PACKAGE = "torchvision.models.detection"
DETECTOR = Class(f"{PACKAGE}.Detector", (MODULE,), opaque=True)
TWO_STAGES = "loss_classifier loss_box_reg loss_objectness loss_rpn_box_reg"
ONE_STAGE = "classification bbox_regression"
# By module: the names of the losses, and of the functions that build a model.
FAMILIES = {
    "faster_rcnn": (
        TWO_STAGES,
        """fasterrcnn_resnet50_fpn fasterrcnn_resnet50_fpn_v2 fasterrcnn_mobilenet_v3_large_fpn
        fasterrcnn_mobilenet_v3_large_320_fpn""",
    ),
    "mask_rcnn": (f"{TWO_STAGES} loss_mask", "maskrcnn_resnet50_fpn maskrcnn_resnet50_fpn_v2"),
    "keypoint_rcnn": (f"{TWO_STAGES} loss_keypoint", "keypointrcnn_resnet50_fpn"),
    "retinanet": (ONE_STAGE, "retinanet_resnet50_fpn retinanet_resnet50_fpn_v2"),
    "fcos": (f"{ONE_STAGE} bbox_ctrness", "fcos_resnet50_fpn"),
    "ssd": ("bbox_regression classification", "ssd300_vgg16"),
    "ssdlite": ("bbox_regression classification", "ssdlite320_mobilenet_v3_large"),
}
COUNTS = (
    ("roi_heads.box_predictor", "cls_score.out_features"),
    ("head.classification_head", "num_classes"),
    ("head.classification_head", "num_columns"),
)
EXTRA_MAPS = {"LastLevelMaxPool": 1, "LastLevelP6P7": 2}
# A `Sequential` that ends in one of these gives a single feature map.
LAST_LAYERS = "Conv2d BatchNorm2d ReLU MaxPool2d Conv2dNormActivation Fire".split()
# The classes of the source, in which our `forward` takes the place of theirs.
WRITTEN = {
    "generalized_rcnn.GeneralizedRCNN": "faster_rcnn", "retinanet.RetinaNet": "retinanet",
    "fcos.FCOS": "fcos", "ssd.SSD": "ssd",
}  # fmt: skip


@for_each(FAMILIES)
def _declare(module: str) -> None:
    losses, names = FAMILIES[module]

    def build(run: Machine, *args: Value, **options: Value) -> Value:
        return black_box(run, DETECTOR, losses)

    for dotted in (f"{PACKAGE}{at}.{name}" for name in names.split() for at in ("", f".{module}")):
        function(dotted)(build)
        prefer_source(dotted)


def _detected(input: Tensor, weight: Tensor, shape: Value, kind: Value) -> Tensor:
    dtype = common_dtype(input, weight)
    return Tensor(shape if isinstance(shape, tuple) else None, INT64 if kind is INT64 else dtype)


_DETECT = Op("detector", _detected, devices=Devices.SAME, autocast=Autocast.UNKNOWN)


def _compared(input: Tensor, weight: Tensor) -> Tensor:
    return Tensor((), None)


_COMPARE = Op("detector", _compared, devices=Devices.SAME)


def _member(owner: Value, path: str) -> Value:
    for name in path.split("."):
        owner = owner.vars.get(name, UNKNOWN) if isinstance(owner, Instance) else UNKNOWN
    return owner


def _is_torchvisions(module: Value) -> bool:
    return isinstance(module, Instance) and module.cls.is_installed


def _is_standard(module: Value) -> bool:
    """It is torchvision's, and none of its methods has been replaced."""
    if not isinstance(module, Instance) or not _is_torchvisions(module):
        return False
    return not any(it.name in module.vars for it in module.cls.all_methods)


def _losses(model: Instance, family: str) -> Value:
    """Programs put heads of their own into a detector, or take some out."""
    parts = ("roi_heads", "rpn") if family == "faster_rcnn" else ("head",)
    if not all(_is_standard(_member(model, part)) for part in (*parts, "transform")):
        return UNKNOWN
    outputs = model.vars.get("eager_outputs") or model.cls.find("eager_outputs")
    if isinstance(outputs, Function) and not outputs.file.is_installed:
        return UNKNOWN
    losses = FAMILIES[family][0]
    for kind in ("mask", "keypoint") if family == "faster_rcnn" else ():
        heads = [
            _member(model, f"roi_heads.{kind}_{it}") for it in ("roi_pool", "head", "predictor")
        ]
        if None not in heads:
            if not all(isinstance(head, Instance) for head in heads):
                return UNKNOWN
            losses += f" loss_{kind}"
    return losses


def _classes(model: Instance) -> tuple[Value, Site | None]:
    for path, count in COUNTS:
        head = _member(model, path)
        if isinstance(head, Instance) and _is_torchvisions(head):
            if isinstance(classes := _member(head, count), int):
                return classes, head.site
    return UNKNOWN, None


def _run_predictor(run: Machine, model: Instance, features: Tensor) -> None:
    """The layer that programs replace has to fit the one before it."""
    layer = _member(model, "roi_heads.box_predictor.cls_score")
    head = _member(model, "roi_heads.box_head")
    width = _member(head, "fc7.out_features") if _is_torchvisions(head) else None
    if _is_torchvisions(_member(model, "roi_heads.box_predictor")) and isinstance(width, int):
        if _member(layer, "in_features") != width:
            rows = Tensor((symbol("boxes", 1), width), features.dtype)
            run.call(layer, created(run, rows, "detector", features.device))


def _class_of(module: Value) -> str:
    """Its bare name, unless it is the program's own."""
    if not isinstance(module, Instance) or (module.cls.site and not _is_torchvisions(module)):
        return ""
    return module.cls.bare_name


def _feature_maps(run: Machine, backbone: Value) -> Value:
    if _class_of(backbone) == "Sequential":
        layers = run.iterate(backbone)
        is_plain = isinstance(layers, tuple) and layers and _class_of(layers[-1]) in LAST_LAYERS
        return 1 if is_plain else UNKNOWN
    extra = EXTRA_MAPS.get(_class_of(_member(backbone, "fpn.extra_blocks")))
    if _class_of(backbone) != "BackboneWithFPN" or extra is None:
        return UNKNOWN
    return run.length(_member(backbone, "fpn.inner_blocks")) + extra


def _check_anchors(run: Machine, model: Instance) -> None:
    for path in ("rpn.anchor_generator", "anchor_generator"):
        generator = _member(model, path)
        if isinstance(generator, Instance) and _class_of(generator) == "AnchorGenerator":
            anchors = items_of(_member(generator, "cell_anchors"))
            maps = _feature_maps(run, _member(model, "backbone"))
            if isinstance(anchors, tuple) and isinstance(maps, int) and len(anchors) != maps:
                run.blame(AnchorLevels(len(anchors), maps, generator.site), "detector")


def _detect(run: Machine, self: Instance, images: Value, targets: Value, losses: Value) -> Value:
    training = run.truth(self.vars.get("training", UNKNOWN))
    is_standard = isinstance(losses, str)
    if is_standard and contract.is_broken(run, images, targets, str(losses), training):
        escape.lose_graph((images, targets))
        return FAILED
    items = items_of(images)
    image = images if items is None else element_of(items)
    image = image.tensor if isinstance(image, Presumed) else image
    if self.cls is not DETECTOR and not _is_standard(_member(self, "transform")):
        image = UNKNOWN  # the program's own transform may convert it
    image = image if isinstance(image, (Tensor, Failed)) else blank()
    weights = [tensor for _, tensor in all_tensors(self)]
    trained = next((it for it in reversed(weights) if it.requires_grad), None)
    weight = self.vars.get(WEIGHTS) or trained or next(iter(weights), UNKNOWN)

    def part(source: Value, shape: Shape, kind: DType | None = None) -> Value:
        return tensor_calls.apply(run, _DETECT, (source, weight, shape, kind), {})

    features = part(image, ())
    if not isinstance(features, Tensor) or not isinstance(losses, str) or training is None:
        escape.lose_graph(features)
        return FAILED if isinstance(features, Failed) else UNKNOWN
    _check_anchors(run, self)
    _run_predictor(run, self, features)
    if training:
        for target in contract.dicts_in(targets):
            for key in ("boxes", "labels"):
                if isinstance(given := target.entries.known.get(key), Tensor):
                    tensor_calls.apply(run, _COMPARE, (given, weight), {})
        contract.note_labels(run, targets, *_classes(self))
        return Dict({name: part(features, ()) for name in losses.split()})
    count = some_size()
    found: dict[Value, Value] = {"boxes": part(features, (count, 4))}
    found |= {"labels": part(features, (count,), INT64), "scores": part(features, (count,))}
    if "loss_mask" in losses:
        size = image.shape[-2:] if isinstance(image, Tensor) and image.shape else None
        found["masks"] = part(features, (count, 1, *(size or (some_size(), some_size()))))
    length = run.length(images) if items is None else count_of(items)
    return List(Many(Dict(found, UNKNOWN), length))


@method(DETECTOR, "forward")
def _forward(run: Machine, self: Instance, images: Value, targets: Value = None) -> Value:
    return _detect(run, self, images, targets, self.vars.get(FORM))


@for_each(WRITTEN)
def _replace_forward(cls: str) -> None:
    def forward(run: Machine, self: Instance, images: Value, targets: Value = None) -> Value:
        return _detect(run, self, images, targets, _losses(self, WRITTEN[cls]))

    NAMES[f"{PACKAGE}.{cls}.forward"] = Builtin("detect", forward)


@method(DETECTOR, "__getattr__")
def _reach_inside(run: Machine, self: Instance, name: Value) -> Value:
    """Programs replace the last layers of the heads, which changes nothing that is known here."""
    return Modelled() if name in ("roi_heads", "head") else opened(run, self)
