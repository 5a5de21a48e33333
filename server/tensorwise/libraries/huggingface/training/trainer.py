"""`Trainer` and `Seq2SeqTrainer`: one step on a description of every batch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.engine.flow import escape
from tensorwise.engine.language.calls import bind_arguments
from tensorwise.engine.registry import harmless, library_class, method
from tensorwise.engine.tensors import autograd
from tensorwise.libraries.huggingface import collators, declarations
from tensorwise.libraries.huggingface.datasets.dataset import Splits, names_in
from tensorwise.libraries.huggingface.padding import IGNORED, entries_of
from tensorwise.libraries.huggingface.tokenizers import Tokenizer
from tensorwise.libraries.huggingface.training.arguments import ARGUMENTS, device_of, setting
from tensorwise.libraries.huggingface.training.batches import batch_of, parameters_of
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.torch.conversion import Target
from tensorwise.libraries.torch.modules import move
from tensorwise.model.facts.data import is_iterable_style
from tensorwise.model.facts.gaps import OF_A_FRAMEWORK, Gap
from tensorwise.model.facts.text_data import BadSetup, NoLoss, NotInRelease
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import is_module, walk
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import Dict, record
from tensorwise.model.values.dims import Dim, on_full_batch
from tensorwise.model.values.dtypes import FLOAT32, INT64
from tensorwise.model.values.objects import Function, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import lineage_of
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, Value, without_none
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of
from tensorwise.ops.sizes import some_size

TRAINER = library_class("transformers.Trainer transformers.trainer.Trainer", opaque=True)
SEQ2SEQ_TRAINER = library_class("transformers.Seq2SeqTrainer", TRAINER)
LEADING = ("model", "args", "data_collator", "train_dataset", "eval_dataset", "processing_class")
HOOKS = ("compute_metrics", "compute_loss_func", "preprocess_logits_for_metrics", "callbacks")
COUNT = "num_items_in_batch"
SCORES = (("logits",), ("start_logits", "end_logits"), ("logits", "encoder_last_hidden_state"))
# A subclass with such a method makes its batches, or runs them, in its own way.
_OWN_WAY = re.compile("dataloader|column|prepare_input|_loop|wrap_model|batch_samples")


def _methods(run: Machine) -> dict[str, dict[str, Value]]:
    found = declarations.outline(run, "trainer.py", "Trainer")
    return found.methods if found else {}


@method(TRAINER, "__init__")
def _initialise(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    declarations.check_keywords(run, "Trainer", kwargs, _methods(run).get("__init__", ()))
    absent = UNKNOWN if UNKNOWN_KEYWORDS in kwargs or len(args) > len(LEADING) else None
    given = dict.fromkeys((*LEADING, *HOOKS), absent) | dict(zip(LEADING, args, strict=False))
    given |= {name: without_none(value) for name, value in kwargs.items() if name in given}
    tokenizer = given["processing_class"] = kwargs.get("tokenizer", given["processing_class"])
    given["data_collator"] = kwargs.get("data_collator", given["data_collator"])
    if given["args"] is None:
        given["args"] = run.call(ARGUMENTS)
    if given["data_collator"] is None:
        given["data_collator"] = UNKNOWN
        if tokenizer is None:
            given["data_collator"] = run.call(collators.DEFAULT)
        elif isinstance(tokenizer, Tokenizer):
            given["data_collator"] = run.call(collators.WITH_PADDING, tokenizer)
    if given["model"] is None:
        given["model"] = UNKNOWN  # `model_init` makes it
    run.store(self, **given)
    escape.forget(run, (given["callbacks"], kwargs.get("optimizers")))
    if isinstance(model := given["model"], Instance) and model.is_module:
        run.record(Gap([model], OF_A_FRAMEWORK))
        move(run, model, Target(device_of(run, given["args"])))
    else:
        escape.entrust(run, model)
    if declarations.is_since(run, 5) and self.cls.site is None:
        for problem in _problems(given):
            run.blame(problem, "Trainer")


def _problems(given: Kwargs) -> Iterator[BadSetup]:
    args, data = given["args"], given["train_dataset"]
    strategy = setting(args, "eval_strategy")
    if strategy in ("steps", "epoch") and given["eval_dataset"] is None:
        yield BadSetup(f"`eval_strategy` is {strategy!r}, but there is no `eval_dataset`")
    if isinstance(data, Instance) and is_iterable_style(data) and not data.cls.opaque:
        if data.cls.find("__len__") is MISSING and setting(args, "max_steps") == -1:
            yield BadSetup("the dataset has no length, so the arguments have to give `max_steps`")


method(TRAINER, "__getattr__")(lambda run, self, name: UNKNOWN)
method(TRAINER, "log log_metrics save_metrics save_state push_to_hub")(harmless)


@method(TRAINER, "add_callback")
def _add_callback(run: Machine, self: Instance, callback: Value) -> None:
    escape.forget(run, callback)
    run.store(self, callbacks=UNKNOWN)


@method(TRAINER, "save_model")
def _save(run: Machine, self: Instance, output_dir: Value = None, **options: Value) -> None:
    model = self.vars.get("model")
    if isinstance(model, Instance) and model.cls.find("save_pretrained") is not MISSING:
        folder = setting(self.vars.get("args"), "output_dir") if output_dir is None else output_dir
        run.call_method(model, "save_pretrained", folder)


def _forward(run: Machine, model: Value, inputs: Value) -> Value:
    batch = entries_of(inputs)
    if batch is None:
        return inputs if isinstance(inputs, Failed) else UNKNOWN
    with run.switched(site=run.site):
        return run.invoke(model, (), keywords_of(batch)) if is_module(model) else UNKNOWN


@method(TRAINER, "compute_loss")
def _compute_loss(
    run: Machine,
    self: Instance,
    model: Value,
    inputs: Value,
    return_outputs: Value = False,
    num_items_in_batch: Value = None,
) -> Value:
    own, batch = self.vars.get("compute_loss_func", UNKNOWN), entries_of(inputs)
    is_plain = own is None and setting(self.vars.get("args"), "label_smoothing_factor") == 0
    labels = None if is_plain or batch is None else run.call_method(batch, "pop", "labels", None)
    output = _forward(run, model, inputs)
    if is_plain and batch is not None:
        loss = _loss_in(run, output, batch)
    elif isinstance(own, Function):
        loss = run.call(own, output, labels, num_items_in_batch=num_items_in_batch)
    else:
        escape.lose_graph(output)
        loss = UNKNOWN
    wanted = run.truth(return_outputs)
    return UNKNOWN if wanted is None else (loss, output) if wanted else loss


def _loss_in(run: Machine, output: Value, batch: Dict) -> Value:
    parts = entries_of(output)
    if parts is not None:
        loss = parts.entries.known.get("loss", parts.entries.others)
    elif isinstance(output, Tensor):
        loss = UNKNOWN if output.shape is None or len(output.shape) == 1 else MISSING
    else:
        loss = run.item(output, 0) if output is not None else UNKNOWN
    shape = loss.shape or () if isinstance(loss, Tensor) else ()
    is_many = any((on_full_batch(size) or 0) > 1 for size in shape)
    if isinstance(output, Tensor) and len(output.shape or ()) > 1:
        is_many = any((on_full_batch(size) or 0) > 1 for size in output.dims[1:])
        loss = loss if is_many else UNKNOWN
    if loss is MISSING or loss is None or (is_many and parts is None):
        lineage = lineage_of(batch)
        fault = NoLoss(output, tuple(batch.entries.known), lineage)
        run.blame(fault, "Trainer", {}, lineage.assumptions if lineage else frozenset())
        return FAILED
    return loss


def _loss(run: Machine, self: Instance, model: Value, inputs: Value, **options: Value) -> Value:
    """Through the program's own `compute_loss`, if it has one."""
    own, site = self.cls.find("compute_loss"), run.site
    if isinstance(own, Function) and COUNT in _methods(run).get("compute_loss", ()):
        if bind_arguments(own, (self, model, inputs), {**options, COUNT: None}) is not None:
            options[COUNT] = UNKNOWN
        elif bind_arguments(own, (self, model, inputs), options) is not None:
            declarations.blame_release(run, NotInRelease("compute_loss", COUNT, True, None, own))
    result = run.call_method(self, "compute_loss", model, inputs, **options)
    run.site = site
    return result


@contextmanager
def _running(run: Machine, self: Instance, trains: bool) -> Iterator[Instance | None]:
    """Gives the model, in that mode. None if the steps cannot be followed."""
    model, args = self.vars.get("model"), self.vars.get("args")
    own = (name for cls in self.cls.mro if cls.site for name in cls.vars)
    if not is_module(model) or any(map(_OWN_WAY.search, own)):
        escape.unsettle(run, model)
        yield None
        return

    is_full = setting(args, "fp16") is False and setting(args, "bf16") is False
    autocast = {} if is_full else {None: None}
    with run.switched(grad_enabled=trains and run.grad_enabled, autocast=autocast):
        run.call_method(model, "train", trains)
        yield model
    for _, module in walk(model) if trains else ():  # an evaluation may have come last
        run.heap.bind(module, "training", UNKNOWN)


@method(TRAINER, "train")
def _train(run: Machine, self: Instance, *args: Value, **options: Value) -> Value:
    settings, dataset = self.vars.get("args"), self.vars.get("train_dataset", UNKNOWN)
    if dataset is None and self.cls.site is None:
        run.blame(BadSetup("there is nothing to train on: `train_dataset` is None"), "Trainer")
    with _running(run, self, trains=True) as model:
        if model is None or dataset is None:
            return UNKNOWN
        if self.vars.get("processing_class") is not None:  # it passes on its special tokens
            if isinstance(config := model.vars.get("config"), Instance):
                run.heap.bind(config, "pad_token_id", UNKNOWN)
        batch = batch_of(run, self, dataset, "per_device_train_batch_size")
        autograd.note_training(run)
        if entries_of(batch) is None or self.cls.find("training_step") is not MISSING:
            return UNKNOWN
        loss = _loss(run, self, model, batch)
        if isinstance(loss, Tensor):
            run.call_method(loss, "backward")
        if isinstance(loss, Failed):
            return UNKNOWN
    if setting(settings, "eval_strategy") in ("steps", "epoch") and self.vars.get("eval_dataset"):
        _check_best(run, self, _evaluate(run, self, self.vars["eval_dataset"])[2])
        for _, module in walk(model):
            run.heap.bind(module, "training", UNKNOWN)
    return UNKNOWN


@dataclass
class _Unlabelled:
    """In place of the metrics: without labels there are none, and no loss."""

    key: str | None
    assumptions: Assumptions


def _check_best(run: Machine, self: Instance, metrics: Value) -> None:
    name, found = setting(self.vars.get("args"), "metric_for_best_model"), entries_of(metrics)
    if isinstance(metrics, _Unlabelled) and self.cls.site is None:
        picks = name is None and setting(self.vars.get("args"), "load_best_model_at_end") is True
        is_own = isinstance(name, str) and not re.search("runtime|_per_second|epoch", name)
        if picks or name in ("loss", "eval_loss") or (is_own and not self.vars.get("callbacks")):
            lack = f"the batches of `eval_dataset` have no {metrics.key!r}"
            lack = lack if metrics.key else "`label_names` does not say which inputs are labels"
            problem = f"the best model is picked by {name or 'loss'!r}, which no evaluation gives"
            run.blame(BadSetup(f"{problem}: {lack}"), "Trainer", {}, metrics.assumptions)
    if not isinstance(name, str) or found is None or found.entries.others is not MISSING:
        return
    names = [str(key).removeprefix("eval_") for key in found.entries.known]
    is_stock = re.search("loss|runtime|_per_second|epoch", name)
    if self.cls.site is None and self.vars.get("callbacks") is None and not is_stock:
        if name.removeprefix("eval_") not in names:
            listed = ", ".join(map(repr, ["loss", *names]))
            problem = f"`metric_for_best_model` is {name!r}, but an evaluation gives only {listed}"
            run.blame(BadSetup(problem), "Trainer")


def _gathered(part: Value, rows: Dim, lengths: dict[Dim, Dim]) -> Value:
    """All batches are padded to one length."""
    if isinstance(part, tuple) and part:
        parts = tuple(_gathered(it, rows, lengths) for it in part)
        return parts if len(parts) > 1 else parts[0]
    if not isinstance(part, Tensor) or not part.shape:
        return UNKNOWN
    shape = (
        n if isinstance(n, int) else lengths.setdefault(n, some_size()) for n in part.shape[1:]
    )
    result = Array((rows, *shape), part.dtype if part.dtype in (FLOAT32, INT64) else None)
    if any(step.bounds == IGNORED for step in islice(history(part), 2)):
        result.bounds = IGNORED
    return result


def _lengthened(labels: Value) -> Value:
    """`Seq2SeqTrainer` pads them to the length that it generates."""
    if not isinstance(labels, Tensor) or len(labels.shape or ()) != 2:
        return UNKNOWN
    result = Tensor((labels.dims[0], some_size()), labels.dtype)
    result.bounds = next((step.bounds for step in history(labels) if step.bounds), None)
    return result


def _label_names(run: Machine, self: Instance, model: Instance) -> tuple[str, ...] | None:
    named, parameters = setting(self.vars.get("args"), "label_names"), parameters_of(run, model)
    if named is not None or parameters is None or "return_loss" in parameters:
        return names_in(named)
    spans = ("start_positions", "end_positions") if "QuestionAnswering" in model.cls.name else ()
    return tuple(name for name in parameters if "label" in name or name in spans)


def _evaluate(run: Machine, self: Instance, dataset: Value) -> tuple[Value, Value, Value]:
    """The predictions, the labels, and what `compute_metrics` makes of them."""
    args, unknown = self.vars.get("args"), (UNKNOWN, UNKNOWN, UNKNOWN)
    with _running(run, self, trains=False) as model:
        is_several = isinstance(dataset, (Splits, Dict))
        if model is None or is_several or self.cls.find("prediction_step") is not MISSING:
            return unknown
        batch = batch_of(run, self, dataset, "per_device_eval_batch_size")
        given, names = entries_of(batch), _label_names(run, self, model)
        generates = setting(args, "predict_with_generate")
        if given is None or names is None or not isinstance(generates, bool):
            return unknown
        labels = tuple(given.entries.known.get(name, given.entries.others) for name in names)
        has_labels = bool(labels) and all(isinstance(it, Tensor) for it in labels)
        if has_labels:
            output = run.item(_loss(run, self, model, batch, return_outputs=True), 1)
        elif labels and not any(it is None or it is MISSING for it in labels):
            return unknown
        else:
            output = _forward(run, model, batch)
        scores = (
            output[has_labels:] if isinstance(output, tuple) else UNKNOWN if has_labels else output
        )
        if parts := entries_of(output):
            kept = tuple(key for key in parts.entries.known if key not in ("loss", "cache"))
            is_usual = kept in SCORES and parts.entries.others is MISSING
            scores = tuple(parts.entries.known[key] for key in kept) if is_usual else UNKNOWN
    if generates and SEQ2SEQ_TRAINER in self.cls.mro:
        scores = Tensor((some_size(), some_size()), INT64)
        labels = tuple(map(_lengthened, labels))
    if self.vars.get("preprocess_logits_for_metrics") is not None:
        scores = UNKNOWN
    rows, lengths = run.length(dataset), dict[Dim, Dim]()
    predictions = _gathered(scores, rows, lengths)
    truth = _gathered(labels, rows, lengths) if has_labels else UNKNOWN
    measure, metrics = self.vars.get("compute_metrics", UNKNOWN), UNKNOWN
    if has_labels and setting(args, "batch_eval_metrics") is False and measure is not None:
        site = run.site
        results = record("EvalPrediction", predictions=predictions, label_ids=truth)
        metrics = run.call(measure, results)  # type: ignore[assignment]
        run.site = site
    lacking = [
        name for name in names if given.entries.known.get(name, given.entries.others) is MISSING
    ]
    if not has_labels and "return_loss" not in (parameters_of(run, model) or ("return_loss",)):
        if lacking or (not names and model.cls.find("get_base_model") is MISSING):
            relied = lineage.assumptions if (lineage := lineage_of(given)) else NO_ASSUMPTIONS
            return predictions, truth, _Unlabelled(next(iter(lacking), None), relied)
    return predictions, truth, Dict() if measure is None else metrics


@method(TRAINER, "evaluate")
def _evaluate_all(run: Machine, self: Instance, eval_dataset: Value = None, **_: Value) -> Value:
    dataset = self.vars.get("eval_dataset", UNKNOWN) if eval_dataset is None else eval_dataset
    if dataset is None and self.cls.site is None:
        run.blame(BadSetup("there is no `eval_dataset` to evaluate on"), "Trainer")
    elif dataset is not None:
        _evaluate(run, self, dataset)
    return Dict({}, UNKNOWN)


@method(TRAINER, "predict")
def _predict(run: Machine, self: Instance, test_dataset: Value, **options: Value) -> Value:
    predictions, labels, _ = _evaluate(run, self, test_dataset)
    if "ignore_keys" in options:
        predictions = UNKNOWN
    metrics = Dict({}, UNKNOWN)
    return record("PredictionOutput", predictions=predictions, label_ids=labels, metrics=metrics)
