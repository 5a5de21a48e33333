"""What each metric of torchmetrics takes and gives, and the metrics as functions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tensorwise.base.plugins import for_each
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, snake_case
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.trainers.releases import TORCHMETRICS, record_since
from tensorwise.model.facts.metrics import Measured, MetricArgument, MetricDType, MetricShapes
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import as_dim, differs, shapes_differ
from tensorwise.model.values.dtypes import FLOAT32, INT64
from tensorwise.model.values.objects import Args, Kwargs
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Value
from tensorwise.ops.registry import Op
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

TASKS = ("binary", "multiclass", "multilabel")
COUNT_OF = {"multiclass": "num_classes", "multilabel": "num_labels"}
WITH_TASKS = (0, 11)  # the release that made `task` a requirement


class Family(NamedTuple):
    """takes: "counts" of hits, a "matrix", "scores" to rank, or "values" for regression.

    gives: a "ratio", which `average=None` leaves for each class; a "number"; a "matrix"; a
    "curve"; or "" for something else.
    """

    takes: str
    gives: str
    names: str  # of the classes
    package: str = "classification"


RATIOS = """Accuracy F1Score FBetaScore Precision Recall Specificity HammingDistance
    NegativePredictiveValue"""
ERRORS = """MeanSquaredError MeanAbsoluteError MeanSquaredLogError R2Score LogCoshError
    MeanAbsolutePercentageError SymmetricMeanAbsolutePercentageError
    WeightedMeanAbsolutePercentageError ExplainedVariance RelativeSquaredError"""
LIKENESSES = """PearsonCorrCoef SpearmanCorrCoef ConcordanceCorrCoef KendallRankCorrCoef
    CosineSimilarity KLDivergence"""
FAMILIES = (
    Family("counts", "ratio", RATIOS),
    Family("counts", "", "StatScores"),
    Family("matrix", "matrix", "ConfusionMatrix"),
    Family("matrix", "ratio", "JaccardIndex"),
    Family("matrix", "number", "CohenKappa MatthewsCorrCoef"),
    Family("scores", "ratio", "AUROC AveragePrecision"),
    Family("scores", "curve", "ROC PrecisionRecallCurve"),
    Family("values", "number", ERRORS, "regression"),
    Family("values", "", LIKENESSES, "regression"),
    Family("values", "number", "PeakSignalNoiseRatio StructuralSimilarityIndexMeasure", "image"),
    Family("values", "", "MeanIoU DiceScore GeneralizedDiceScore", "segmentation"),
    Family("values", "number", "Perplexity", "text"),
)
# A function has the words of its class, but for these.
RESPELLED = {"MeanIoU": "mean_iou", "KLDivergence": "kl_divergence"}


class Kind(NamedTuple):
    """One class, and its function. `task` is None where an argument gives it, or there is none."""

    family: Family
    cls: str
    task: str | None

    @property
    def function(self) -> str:
        return RESPELLED.get(self.cls) or snake_case(self.cls.replace("CorrCoef", "Corrcoef"))

    def spellings(self, name: str, parent: str) -> str:
        """Those with a task in their name are not in the parent package."""
        return f"{parent}.{self.family.package}.{name}" + ("" if self.task else f" {parent}.{name}")


KINDS = [
    Kind(family, f"{(task or '').title()}{cls}", task)
    for family in FAMILIES
    for cls in family.names.split()
    for task in ((None,) if family.takes == "values" else (None, *TASKS))
    if (cls, task) != ("CohenKappa", "multilabel")
]


@dataclass(eq=False)
class Setting:
    """A metric with its arguments. `task` is None for regression, and "" if it is not known."""

    kind: Kind
    task: str | None
    given: Kwargs
    is_complete: bool  # no argument is out of sight

    def option(self, name: str, default: Value) -> Value:
        return self.given.get(name, default if self.is_complete else UNKNOWN)

    @property
    def classes(self) -> Value:
        return self.given.get(COUNT_OF.get(self.task or "", ""), UNKNOWN)

    @property
    def is_lenient(self) -> bool:
        """`BinaryAUROC` does not validate its inputs."""
        return self.kind.cls.endswith("AUROC") and self.task == "binary"

    @property
    def is_one_way(self) -> bool:
        """Pooled over all classes, precision and recall are the same."""
        name = self.kind.cls.removeprefix((self.kind.task or "").title())
        if self.task != "multiclass" or name == "ConfusionMatrix":
            return name in ("Precision", "Recall", "Specificity", "ConfusionMatrix")
        average = self.option("average", "macro" if self.kind.task else "micro")
        return name in ("Accuracy", "Precision", "Recall") and average in ("macro", "none", None)

    @property
    def is_global(self) -> bool:
        return self.option("multidim_average", "global") == "global"


def setting_of(run: Machine, kind: Kind, args: Args, kwargs: Kwargs) -> Setting:
    """Only the leading parameters are the same in every metric and release."""
    leading = ["beta"] * kind.cls.endswith("FBetaScore")
    if kind.task in COUNT_OF:
        leading.append(COUNT_OF[kind.task])
    elif kind.task is None:
        leading = [] if kind.family.takes == "values" else ["task"]
    given = {**dict(zip(leading, args, strict=False)), **kwargs}
    is_complete = len(args) <= len(leading) and UNKNOWN_KEYWORDS not in kwargs
    if kind.family.takes == "values":
        return Setting(kind, None, given, is_complete)
    task = kind.task or given.get("task", None if is_complete else UNKNOWN)
    task = task.lower() if isinstance(task, str) else task
    setting = Setting(kind, str(task) if task in TASKS else "", given, is_complete)
    if not setting.task and (task is None or isinstance(task, (str, int))):
        record_since(run, MetricArgument("task", task), TORCHMETRICS, WITH_TASKS)
    elif setting.task in COUNT_OF:
        parameter = COUNT_OF[setting.task]
        count = setting.option(parameter, None)
        # Hits alone are counted without knowing the classes.
        is_optional = kind.task == "multiclass" and setting.option("average", "") != ""
        is_too_few = isinstance(count, int) and count < 2 and kind.family.takes != "scores"
        if is_too_few or (count is None and not is_optional):
            run.record(MetricArgument(parameter, count))
            setting.task = ""
    return setting


def _check_values(preds: Tensor, target: Tensor, setting: Setting) -> None:
    package = setting.kind.family.package
    if package == "text":
        if preds.rank != 3 or shapes_differ(preds.dims[:2], target.dims):
            raise MetricShapes(package, "tokens", preds, target)
    elif shapes_differ(preds.dims, target.dims):
        # Masks may come in two formats at once, and PSNR broadcasts.
        is_mixed = setting.option("input_format", "index") not in ("index", "one-hot")
        if not (is_mixed and package == "segmentation") and not setting.kind.cls.startswith("Peak"):
            raise MetricShapes(package, "same", preds, target)
    elif setting.kind.cls.startswith("Structural") and preds.rank not in (4, 5):
        raise MetricShapes(package, "images", preds, target)


def _check_shapes(preds: Tensor, target: Tensor, setting: Setting) -> None:
    task, classes = setting.task, setting.classes
    has_class_axis = task == "multilabel"
    if preds.shape is None or target.shape is None:
        return
    if task is None:
        _check_values(preds, target, setting)
        return
    if setting.is_lenient and not (preds.rank > target.rank and differs(preds.shape[-1], 1)):
        return
    if task != "multiclass":
        if shapes_differ(preds.shape, target.shape):
            raise MetricShapes(task, "same", preds, target)
    else:
        needs_scores = setting.kind.family.takes == "scores"
        has_class_axis = needs_scores or preds.rank != target.rank
        labels = (*preds.shape[:1], *preds.shape[2:]) if has_class_axis else preds.shape
        if shapes_differ(labels, target.shape) or (has_class_axis and preds.rank < 2):
            raise MetricShapes(
                task, "scores" if needs_scores else "scores or labels", preds, target
            )
        if has_class_axis and preds.dtype is not None and not preds.dtype.is_float:
            raise MetricShapes(task, "same", preds, target)
    if has_class_axis and preds.rank > 1 and isinstance(classes, int):
        if differs(preds.shape[1], classes):
            raise MetricShapes(task, "classes", preds, target, classes)


def _check_dtypes(preds: Tensor, target: Tensor, setting: Setting) -> None:
    takes = setting.kind.family.takes
    if setting.is_lenient:
        return
    needs_labels = takes == "scores" or (takes, setting.task) == ("matrix", "multilabel")
    if needs_labels and target.dtype is not None and target.dtype.is_float:
        raise MetricDType(target, is_target=True)
    if takes == "scores" and preds.dtype is not None and not preds.dtype.is_float:
        raise MetricDType(preds, is_target=False)


def _shape_of_result(setting: Setting) -> Shape | None:
    task, gives = setting.task, setting.kind.family.gives
    if task == "" or not gives or not setting.is_global:
        return None
    if task is None and setting.kind.family.package != "regression":
        is_plain = setting.is_complete and setting.given.keys() <= {"data_range", "ignore_index"}
        return () if is_plain else None
    if task is None:
        outputs = setting.option("num_outputs", 1), setting.given.get("multioutput")
        return () if outputs == (1, None) and setting.kind.cls != "LogCoshError" else None
    count = 2 if task == "binary" else as_dim(setting.classes)
    if gives == "matrix":
        return (count, 2, 2) if task == "multilabel" else (count, count)
    average = "macro" if gives == "number" or task == "binary" else setting.option("average", "")
    return (count,) if average in (None, "none") else () if isinstance(average, str) else None


def result_of(setting: Setting) -> Value:
    """As `compute()` gives it, but for its device and its graph."""
    family = setting.kind.family
    has_maps = family.package == "image" and _shape_of_result(setting) is None
    if has_maps or family.gives == "curve" or setting.option("t_test", False) is not False:
        return UNKNOWN
    dtype = None
    if family.gives == "matrix":
        dtype = INT64 if setting.option("normalize", None) is None else None
    elif family.gives and family.takes in ("counts", "matrix"):
        dtype = FLOAT32
    return Tensor(_shape_of_result(setting), dtype)


def _measure(preds: Tensor, target: Tensor, setting: Value) -> Value:
    assert isinstance(setting, Setting)
    if setting.task != "" and setting.given.get("validate_args", True) is True:
        _check_shapes(preds, target, setting)
        _check_dtypes(preds, target, setting)
    result = result_of(setting)
    if isinstance(result, Tensor) and setting.kind.family.takes in ("values", "scores"):
        exact = (preds,) if setting.task else (preds, target)
        result.dtype = FLOAT32 if all(it.dtype is FLOAT32 for it in exact) else None
    return result


_CLASSIFY, _REGRESS = Op("metric", _measure, differentiable=False), Op("metric", _measure)


def measure(run: Machine, setting: Setting, preds: Value, target: Value) -> Value:
    op = _REGRESS if setting.task is None else _CLASSIFY
    result = tensor_calls.apply(run, op, (preds, target, setting), {})
    if not isinstance(result, Tensor):
        escape.lose_graph(preds)
    if result is not FAILED and isinstance(preds, Tensor) and isinstance(target, Tensor):
        if setting.task:
            ignored = setting.option("ignore_index", None)
            run.record(
                Measured(setting.task, setting.classes, ignored, preds, target, setting.is_one_way)
            )
    return result


@for_each(KINDS)
def _declare(kind: Kind) -> None:
    @function(kind.spellings(kind.function, "torchmetrics.functional"))
    def compute(run: Machine, preds: Value, target: Value, *args: Value, **kwargs: Value) -> Value:
        return measure(run, setting_of(run, kind, args, kwargs), preds, target)
