"""Stand-ins for torchvision's models, where it is not installed or their settings are not known.

They have real layers where programs operate on them, and stages elsewhere.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import NAMES, function, lookup, method
from tensorwise.libraries.torch.layers.declare import build
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.libraries.vision.stages import (
    DOWN,
    POOLED,
    UP,
    fix_image_size,
    note_batch_norm,
    opened,
    stage,
)
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, record
from tensorwise.model.values.dims import Dim, as_dim
from tensorwise.model.values.objects import Class, External, Instance, Kwargs
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value

PACKAGE = "torchvision.models"
# Steps of `forward` that are not children. BODY is one, but of which the program knows nothing.
POOL, FLATTEN, BODY = "<pool>", "<flatten>", "<body>"
STEPS = "<steps>"
SEGMENTER = "SegmentationModel"
HARMLESS_OPTIONS = frozenset(
    "weights pretrained progress dropout init_weights zero_init_residual stochastic_depth_prob "
    "aux_logits transform_input aux_loss weights_backbone pretrained_backbone".split()
)
FACTORIES: list[str] = []
VIT_EDGE = 224
VGG_DEPTHS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
EFFICIENTNET_WIDTHS = {
    "b0": 1280, "b1": 1280, "b2": 1408, "b3": 1536, "b4": 1792, "b5": 2048, "b6": 2304, "b7": 2560,
    "v2_s": 1280, "v2_m": 1280, "v2_l": 1280,
}  # fmt: skip
DENSENET_WIDTHS = {"121": 1024, "161": 2208, "169": 1664, "201": 1920}
STAGED_WIDTHS = {"tiny": 768, "small": 768, "base": 1024, "large": 1536}
Builder = Callable[["Machine", Value], Kwargs]  # from the number of classes to the steps, in order


def _resnet(width: int, run: Machine, classes: Value) -> Kwargs:
    nn = partial(build, run)
    return {
        "conv1": nn("Conv2d", 3, 64, 7, 2, 3, bias=False),
        "bn1": nn("BatchNorm2d", 64),
        "relu": nn("ReLU", inplace=True),
        "maxpool": nn("MaxPool2d", 3, 2, 1),
        "layer1": stage(run, 64, width // 8, ""),
        "layer2": stage(run, width // 8, width // 4, UP),
        "layer3": stage(run, width // 4, width // 2, UP),
        "layer4": stage(run, width // 2, width, UP),
        "avgpool": nn("AdaptiveAvgPool2d", (1, 1)),
        FLATTEN: None,
        "fc": nn("Linear", width, classes),
    }


def _vgg(depths: tuple[int, ...], normalised: bool, run: Machine, classes: Value) -> Kwargs:
    nn = partial(build, run)
    features: list[Value] = []
    channels = 3
    for depth, width in zip(depths, (64, 128, 256, 512, 512), strict=True):
        for _ in range(depth):
            features.append(nn("Conv2d", channels, width, 3, padding=1))
            features += [nn("BatchNorm2d", width)] if normalised else []
            features.append(nn("ReLU", inplace=True))
            channels = width
        features.append(nn("MaxPool2d", 2, 2))
    head: list[Value] = []
    for size in (512 * 7 * 7, 4096):
        head += [nn("Linear", size, 4096), nn("ReLU", inplace=True), nn("Dropout")]
    return _pooled(run, nn("Sequential", *features), 7, *head, nn("Linear", 4096, classes))


def _alexnet(run: Machine, classes: Value) -> Kwargs:
    nn = partial(build, run)
    features: list[Value] = []
    convolutions = (
        (3, 64, 11, 4, 2), (64, 192, 5, 1, 2), (192, 384, 3, 1, 1), (384, 256, 3, 1, 1),
        (256, 256, 3, 1, 1),
    )  # fmt: skip
    for position, arguments in enumerate(convolutions):
        features += [nn("Conv2d", *arguments), nn("ReLU", inplace=True)]
        features += [nn("MaxPool2d", 3, 2)] if position in (0, 1, 4) else []
    head: list[Value] = []
    for size in (256 * 6 * 6, 4096):
        head += [nn("Dropout"), nn("Linear", size, 4096), nn("ReLU", inplace=True)]
    return _pooled(run, nn("Sequential", *features), 6, *head, nn("Linear", 4096, classes))


def _pooled(run: Machine, features: Value, edge: int, *head: Value) -> Kwargs:
    pool = build(run, "AdaptiveAvgPool2d", (edge, edge))
    classifier = build(run, "Sequential", *head)
    return {"features": features, "avgpool": pool, FLATTEN: None, "classifier": classifier}


def _efficientnet(width: int, run: Machine, classes: Value) -> Kwargs:
    head = build(run, "Dropout"), build(run, "Linear", width, classes)
    return _pooled(run, stage(run, 3, width, UP * 5), 1, *head)


def _mobilenet_v2(run: Machine, classes: Value) -> Kwargs:
    head = build(run, "Sequential", build(run, "Dropout"), build(run, "Linear", 1280, classes))
    return {"features": stage(run, 3, 1280, UP * 5), POOL: None, FLATTEN: None, "classifier": head}


def _mobilenet_v3(width: int, hidden: int, run: Machine, classes: Value) -> Kwargs:
    nn = partial(build, run)
    head = [nn("Linear", width, hidden), nn("Hardswish"), nn("Dropout")]
    head.append(nn("Linear", hidden, classes))
    return _pooled(run, stage(run, 3, width, UP * 5), 1, *head)


def _densenet(width: int, run: Machine, classes: Value) -> Kwargs:
    features, head = stage(run, 3, width, UP * 2 + DOWN * 3), build(run, "Linear", width, classes)
    note_batch_norm(features)
    return {"features": features, POOL: None, FLATTEN: None, "classifier": head}


def _convnext(width: int, run: Machine, classes: Value) -> Kwargs:
    head = stage(run, width, width, ""), build(run, "Flatten"), build(run, "Linear", width, classes)
    steps = _pooled(run, stage(run, 3, width, DOWN * 5), 1, *head)
    del steps[FLATTEN]
    return steps


def headed(name: str, width: Dim, run: Machine, classes: Value, channels: Dim = 3) -> Kwargs:
    head = build(run, "Identity") if classes == 0 else build(run, "Linear", width, classes)
    if name == "heads":
        head = build(run, "Sequential", Dict({"head": head}))
    return {BODY: stage(run, channels, width, POOLED), name: head}


def _headless(steps: str, run: Machine, classes: Value) -> Kwargs:
    return {BODY: stage(run, 3, as_dim(classes), steps)}


def _forward(run: Machine, self: Instance, x: Value) -> Value:
    steps = self.vars.get(STEPS)
    if not isinstance(steps, tuple):
        return escape.unknown_from(x)
    for step in steps:
        if step == POOL:
            x = run.call(lookup("torch.nn.functional.adaptive_avg_pool2d"), x, 1)
        elif step == FLATTEN:
            x = run.call(lookup("torch.flatten"), x, 1)
        else:
            x = run.call(run.attribute(self, step), x)
    if self.vars.get("aux_logits") is True and self.vars["training"] is True:
        return record(logits=x, aux_logits=UNKNOWN)
    # In training these may add the scores of their auxiliary heads.
    is_plain = self.vars["training"] is False or self.vars.get("aux_logits") is False
    family = next(cls.name for cls in self.cls.mro if cls.site is None)
    if family.endswith(("GoogLeNet", "Inception3")) and not is_plain:
        return escape.unknown_from(x)
    return Dict({"out": x}, UNKNOWN) if family.endswith(SEGMENTER) else x


def _reach_inside(run: Machine, self: Instance, name: Value, value: Value = None) -> Value:
    body = self.vars.get(BODY)
    return opened(run, body) if isinstance(body, Instance) else UNKNOWN


def _replace(run: Machine, self: Instance, name: Value, value: Value) -> None:
    if name not in self.vars:
        _reach_inside(run, self, name)
    run.heap.bind(self, str(name), value)


def _has_usual_size(weights: Value) -> bool:
    name = weights.name if isinstance(weights, External) else weights
    return name is None or (isinstance(name, str) and name.endswith(("DEFAULT", "IMAGENET1K_V1")))


def model_class(name: str, whole: bool) -> Class:
    """Unless `whole`, only the head is a known child."""
    cls = Class(name, (MODULE,), opaque=not whole)
    method(cls, "forward _forward_impl")(_forward)
    if not whole:
        method(cls, "__getattr__")(_reach_inside)
        method(cls, "__setattr__")(_replace)
    return cls


def assemble(run: Machine, cls: Class, steps: Kwargs) -> Instance:
    model = Instance(cls, run.site)
    initialise(run, model)
    model.vars.update({name: step for name, step in steps.items() if step is not None})
    model.vars[STEPS] = tuple(steps)
    return model


def _family(dotted: str, builders: dict[str, Builder], whole: bool = True) -> None:
    module, _, name = dotted.partition(".")
    cls = model_class(f"{PACKAGE}.{name}", whole)
    spellings = [f"{at}.{it}" for it in builders for at in (PACKAGE, f"{PACKAGE}.{module}")]
    FACTORIES.extend(spellings)

    @function(" ".join(spellings))
    def construct(called: str, run: Machine, *args: Value, **options: Value) -> Value:
        classes, usual = options.pop("num_classes", None), 21 if name == SEGMENTER else 1000
        if not HARMLESS_OPTIONS.issuperset(options):
            raise NotKnown
        steps = builders[called.rpartition(".")[2]](run, usual if classes is None else classes)
        model = assemble(run, cls, steps)
        if name == "Inception3":
            model.vars["aux_logits"] = options.get("aux_logits", True)
        if name == "VisionTransformer" and _has_usual_size(options.get("weights")):
            fix_image_size(model.vars[BODY], VIT_EDGE)
        return model


def _by_width(
    prefix: str, make: Callable[..., Kwargs], widths: dict[str, int]
) -> dict[str, Builder]:
    return {prefix + name: partial(make, width) for name, width in widths.items()}


def _with_head(dotted: str, head: str, prefix: str, widths: dict[str, int]) -> None:
    _family(dotted, _by_width(prefix, partial(headed, head), widths), whole=False)


def _without_head(dotted: str, steps: str, names: str) -> None:
    _family(dotted, dict.fromkeys(names.split(), partial(_headless, steps)), whole=False)


_WIDE_RESNETS = """resnet50 resnet101 resnet152 resnext50_32x4d resnext101_32x8d resnext101_64x4d
    wide_resnet50_2 wide_resnet101_2"""
_RESNETS = {"resnet18": 512, "resnet34": 512, **dict.fromkeys(_WIDE_RESNETS.split(), 2048)}
_VGGS: dict[str, Builder] = {
    f"vgg{layers}{suffix}": partial(_vgg, depths, bool(suffix))
    for layers, depths in VGG_DEPTHS.items()
    for suffix in ("", "_bn")
}
_MOBILENETS: dict[str, Builder] = {
    "mobilenet_v3_small": partial(_mobilenet_v3, 576, 1024),
    "mobilenet_v3_large": partial(_mobilenet_v3, 960, 1280),
}
_SHUFFLENETS = {"x0_5": 1024, "x1_0": 1024, "x1_5": 1024, "x2_0": 2048}
_VITS = {"b_16": 768, "b_32": 768, "l_16": 1024, "l_32": 1024}
_SWINS = {"t": 768, "s": 768, "b": 1024, "v2_t": 768, "v2_s": 768, "v2_b": 1024}
_SEGMENTERS = """fcn_resnet50 fcn_resnet101 deeplabv3_resnet50 deeplabv3_resnet101
    deeplabv3_mobilenet_v3_large lraspp_mobilenet_v3_large"""

_family("resnet.ResNet", _by_width("", _resnet, _RESNETS))
_family("vgg.VGG", _VGGS)
_family("alexnet.AlexNet", {"alexnet": _alexnet})
_family("efficientnet.EfficientNet", _by_width("efficientnet_", _efficientnet, EFFICIENTNET_WIDTHS))
_family("mobilenet.MobileNetV2", {"mobilenet_v2": _mobilenet_v2})
_family("mobilenet.MobileNetV3", _MOBILENETS)
_family("densenet.DenseNet", _by_width("densenet", _densenet, DENSENET_WIDTHS))
_family("convnext.ConvNeXt", _by_width("convnext_", _convnext, STAGED_WIDTHS))
_with_head("googlenet.GoogLeNet", "fc", "", {"googlenet": 1024})
_with_head("inception.Inception3", "fc", "", {"inception_v3": 2048})
_with_head("shufflenetv2.ShuffleNetV2", "fc", "shufflenet_v2_", _SHUFFLENETS)
_with_head("vision_transformer.VisionTransformer", "heads", "vit_", _VITS)
_with_head("swin_transformer.SwinTransformer", "head", "swin_", _SWINS)
_without_head("squeezenet.SqueezeNet", POOLED, "squeezenet1_0 squeezenet1_1")
_without_head("mnasnet.MNASNet", POOLED, "mnasnet0_5 mnasnet0_75 mnasnet1_0 mnasnet1_3")
_without_head(f"segmentation.{SEGMENTER}", "", _SEGMENTERS)


@function(f"{PACKAGE}.get_model")
def _get_model(run: Machine, name: Value, **options: Value) -> Value:
    if f"{PACKAGE}.{name}" not in NAMES:
        raise NotKnown
    return run.invoke(NAMES[f"{PACKAGE}.{name}"], (), options)
