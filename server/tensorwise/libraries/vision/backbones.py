"""Stand-ins for the models of timm, efficientnet_pytorch and segmentation_models_pytorch.

They serve where the library is not installed, or the model's name is not known.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from tensorwise.engine.registry import function, getter, method
from tensorwise.libraries.vision.models import (
    BODY,
    DENSENET_WIDTHS,
    EFFICIENTNET_WIDTHS,
    STAGED_WIDTHS,
    STEPS,
    assemble,
    headed,
    model_class,
)
from tensorwise.libraries.vision.stages import POOLED, fix_image_size, note_batch_norm, stage
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Dim, as_dim
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.ops.sizes import some_size


class Architecture(NamedTuple):
    head: str | None  # the Linear that programs replace, if it is a child of the model itself
    width: int | None
    edge: int | None = None  # of the only images that it takes


_RESNET = r"(?:se|eca|wide_)?res(?:net|next|nest)"
_SCALE = r"(tiny|small|base|large)"
_VIT_WIDTHS = {"tiny": 192, "small": 384, "base": 768, "large": 1024}
_BATCH_NORMALISED = re.compile(
    rf"(tf_)?({_RESNET}\d|efficientnet|densenet|mobilenet|xception|inception_[vr])"
    r"(?!.*_(gn|ln|evo))"
)
_NAMED = {
    "xception": Architecture("fc", 2048),
    "inception_v3": Architecture("fc", 2048),
    "inception_resnet_v2": Architecture("classif", 1536),
    "mobilenetv2_100": Architecture("classifier", 1280),
    "efficientnetv2_rw_s": Architecture("classifier", 1792),
    "eca_nfnet_l0": Architecture(None, 2304),
}
TIMM_FACTORIES = "timm.create_model timm.models.create_model"
TIMM_OPTIONS = frozenset(
    """pretrained pretrained_cfg pretrained_cfg_overlay checkpoint_path cache_dir scriptable
    exportable drop_rate drop_path_rate""".split()
)
SEGMENTERS = "Unet UnetPlusPlus FPN Linknet MAnet DeepLabV3Plus"
SEGMENTER_OPTIONS = frozenset(
    """encoder_name encoder_weights activation decoder_attention_type decoder_use_batchnorm
    decoder_use_norm decoder_dropout""".split()
)
WIDTH = "<width>"

TIMM_MODEL = model_class("timm.Model", whole=False)
EFFICIENTNET = model_class("efficientnet_pytorch.EfficientNet", whole=False)
SEGMENTER = model_class("segmentation_models_pytorch.Model", whole=False)


def _architecture(name: str) -> Architecture:
    name = name.partition(".")[0].removeprefix("tf_")
    if re.fullmatch(r"resnet(18|34)d?", name):
        return Architecture("fc", 512)
    if re.fullmatch(rf"{_RESNET}(26|50|101|152|200)d?(_2|_\d+x\d+d)?", name):
        return Architecture("fc", 2048)
    if found := re.fullmatch(r"efficientnet(?:_(b[0-7])|v2_(b[0-3])|(v2_[sml]))(?:_\w\w)?", name):
        return Architecture("classifier", EFFICIENTNET_WIDTHS[found[found.lastindex or 0]])
    if found := re.fullmatch(r"densenet(121|161|169|201)", name):
        return Architecture("classifier", DENSENET_WIDTHS[found[1]])
    if found := re.fullmatch(rf"(?:vit|deit)_{_SCALE}_patch\d+_(224|384)", name):
        return Architecture("head", _VIT_WIDTHS[found[1]], int(found[2]))
    if found := re.fullmatch(rf"swin_{_SCALE}_patch4_window\d+_(224|384)", name):
        return Architecture(None, STAGED_WIDTHS[found[1]], int(found[2]))
    if found := re.fullmatch(rf"convnext_{_SCALE}", name):
        return Architecture(None, STAGED_WIDTHS[found[1]])
    return _NAMED.get(name, Architecture(None, None))


@function(TIMM_FACTORIES)
def _create_model(
    run: Machine,
    model_name: Value,
    pretrained: Value = False,
    *,
    num_classes: Value = None,
    in_chans: Value = 3,
    global_pool: Value = "avg",
    **options: Value,
) -> Value:
    if options.get("features_only", False) is not False:
        raise NotKnown
    name = model_name if isinstance(model_name, str) else ""
    head, known_width, edge = _architecture(name)
    width: Dim = known_width or some_size()
    channels = as_dim(in_chans)
    # A tag may select weights with another number of classes, or with none.
    classes = some_size() if num_classes is None else as_dim(num_classes)
    if not TIMM_OPTIONS.issuperset(options) or global_pool not in ("avg", "max"):
        return assemble(run, TIMM_MODEL, {BODY: stage(run, channels, width, None)})
    if head is not None:
        steps = headed(head, width, run, classes, channels)
    else:
        made = width if classes == 0 else classes if isinstance(classes, int) else some_size()
        steps = {BODY: stage(run, channels, made, POOLED)}
    fix_image_size(steps[BODY], edge)
    if _BATCH_NORMALISED.match(name):
        note_batch_norm(steps[BODY])
    model = assemble(run, TIMM_MODEL, steps)
    model.vars[WIDTH] = width
    return model


@getter(TIMM_MODEL, "num_features")
def _width(run: Machine, self: Instance) -> Value:
    return self.vars.get(WIDTH, UNKNOWN)


@method(TIMM_MODEL, "reset_classifier")
def _reset_classifier(run: Machine, self: Instance, /, *args: Value, **options: Value) -> None:
    run.heap.bind(self, STEPS, UNKNOWN)


getter(TIMM_MODEL, "default_cfg pretrained_cfg")(lambda run, self: UNKNOWN)
method(TIMM_MODEL, "set_grad_checkpointing")(lambda run, self, enable=True: None)


@function(
    """efficientnet_pytorch.EfficientNet.from_pretrained
    efficientnet_pytorch.EfficientNet.from_name"""
)
def _efficientnet(
    run: Machine,
    model_name: Value,
    *,
    weights_path: Value = None,
    advprop: Value = False,
    in_channels: Value = 3,
    num_classes: Value = 1000,
) -> Value:
    variant = model_name.removeprefix("efficientnet-") if isinstance(model_name, str) else ""
    width = EFFICIENTNET_WIDTHS.get(variant) or some_size()
    steps = headed("_fc", width, run, num_classes, as_dim(in_channels))
    note_batch_norm(steps[BODY])
    return assemble(run, EFFICIENTNET, steps)


@function(SEGMENTERS, "segmentation_models_pytorch.")
def _segmenter(
    run: Machine,
    encoder_name: Value = None,
    *,
    in_channels: Value = 3,
    classes: Value = 1,
    **options: Value,
) -> Value:
    if not SEGMENTER_OPTIONS.issuperset(options):
        raise NotKnown
    # An activation may be `argmax`, which drops the classes.
    steps = "" if options.get("activation") in (None, "sigmoid", "softmax", "softmax2d") else None
    return assemble(run, SEGMENTER, {BODY: stage(run, as_dim(in_channels), as_dim(classes), steps)})
