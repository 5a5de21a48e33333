"""timm's transforms, and its mixing of batches."""

from __future__ import annotations

from tensorwise.engine.registry import function, library_class, lookup, method
from tensorwise.libraries.torch.construction import created
from tensorwise.libraries.vision import functional
from tensorwise.model.facts.data import PairedUp
from tensorwise.model.facts.refusals import Refusal
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, items_of
from tensorwise.model.values.dims import as_dim, assumptions_of, on_full_batch
from tensorwise.model.values.objects import Builtin, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

MIXUP = library_class("timm.data.Mixup timm.data.mixup.Mixup", opaque=True)
MIXUP_PARAMETERS = """mixup_alpha cutmix_alpha cutmix_minmax prob switch_prob mode correct_lam
    label_smoothing num_classes""".split()
# With any of these, the result is not one normalised image.
OTHER_RESULTS = ("use_prefetcher", "separate", "tf_preprocessing", "naflex", "patchify")
_TO_TENSOR = Builtin(
    "timm.data.MaybeToTensor",
    lambda run, image: image if isinstance(image, Tensor) else functional.to_tensor(run, image),
)


@function("timm.data.create_transform timm.data.transforms_factory.create_transform")
def _create_transform(
    run: Machine, input_size: Value = 224, is_training: Value = False, **options: Value
) -> Value:
    is_other = any(options.get(name, False) is not False for name in OTHER_RESULTS)
    if is_other or UNKNOWN_KEYWORDS in options or options.get("normalize", True) is not True:
        raise NotKnown
    sizes = items_of(input_size)
    size = sizes[-2:] if isinstance(sizes, tuple) else input_size
    crop = run.call(lookup(f"{functional.V1}.CenterCrop"), size)
    made = run.call(lookup(f"{functional.V1}.Compose"), List([crop, _TO_TENSOR]))
    # The real steps are more, so a program must not see ours.
    return Builtin("timm.data.transform", lambda run, image: run.call(made, image))


@method(MIXUP, "__init__")
def _mixup(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    given = dict(zip(MIXUP_PARAMETERS, args, strict=False)) | kwargs
    default = UNKNOWN if UNKNOWN_KEYWORDS in kwargs else 1000
    run.store(self, num_classes=given.get("num_classes", default))


@method(MIXUP, "__call__")
def _mix(run: Machine, self: Instance, x: Value, target: Value) -> Value:
    if not isinstance(x, Tensor) or not x.shape or not isinstance(target, Tensor):
        return x, UNKNOWN
    rows, classes = x.dims[0], as_dim(run.attribute(self, "num_classes"))
    if (on_full_batch(rows) or 0) % 2 and not run.undecided:
        refusal = Refusal("AssertionError", "Batch size should be even when using this", "", x)
        run.blame(refusal, "Mixup", {}, x.assumptions | assumptions_of(rows))
    else:
        run.record(PairedUp(x))
    soft = Tensor((rows, classes), run.default_dtype)
    return x, created(run, soft, "mixup", target.device)
