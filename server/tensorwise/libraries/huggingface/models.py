"""Transformers whose source or configuration is not at hand: one parameter stands for all."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, getter, harmless, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.huggingface.modeling.generation import sequences
from tensorwise.libraries.huggingface.modeling.misfits import rejects_input
from tensorwise.libraries.huggingface.modeling.outputs import Output
from tensorwise.libraries.huggingface.modeling.source import WITHOUT
from tensorwise.libraries.torch.modules import MODULE
from tensorwise.libraries.vision.stages import FORM, WEIGHTS, black_box
from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.pretrained import IndicesTaken
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import LOADED_IN_EVAL, MODAL
from tensorwise.model.names import PRETRAINED_MODEL
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.dims import Dim, as_dim
from tensorwise.model.values.dtypes import INT32, INT64
from tensorwise.model.values.joins import is_opaque
from tensorwise.model.values.objects import Class, Instance, Kwargs, Modelled
from tensorwise.model.values.tensor import Presumed, Tensor, blank
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, NotKnown, Value
from tensorwise.ops.common import need_rank
from tensorwise.ops.registry import Autocast, Devices, Op
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size

MODEL = Class(PRETRAINED_MODEL, (MODULE,), opaque=True)
ENCODERS = "Bert DistilBert Roberta XLMRoberta Albert Electra Deberta DebertaV2"
LOADERS: dict[str, Callable[..., Value]] = {}  # by the name of the class
CHECKPOINT = re.compile(
    r"(distil|xlm-)?(?P<family>bert|roberta|deberta)(-v3)?-(?P<scale>base|large)"
    r"(-(uncased|cased|chinese|multilingual))*"
)
WIDTHS = {"base": 768, "large": 1024}
HARMLESS_OPTIONS = frozenset(
    """config num_labels return_dict output_hidden_states output_attentions id2label label2id
    problem_type ignore_mismatched_sizes cache_dir local_files_only revision token
    hidden_dropout_prob attention_probs_dropout_prob""".split()
)
POOLING = ("BertModel", "RobertaModel", "XLMRobertaModel", "AlbertModel")
POOLED = ("bert", "roberta", "xlm")
EXTRAS = ("output_hidden_states", "output_attentions")
BODY, CLASSIFIER, OTHER = "Model", "ForSequenceClassification", "other"
OTHER_TASKS = """ForTokenClassification ForQuestionAnswering ForMaskedLM ForMultipleChoice
    ForCausalLM ForSeq2SeqLM"""
IMAGE_FAMILIES = "ViT Swin Beit DeiT ConvNext ResNet"
GENERATORS = "GPT2LMHeadModel T5ForConditionalGeneration BartForConditionalGeneration"


class Kind(NamedTuple):
    task: str
    is_encoder: bool  # of BERT's kind, which takes [batch, tokens] and nothing else
    width: Dim
    labels: Dim
    return_dict: Value
    pools: bool  # its second output is the pooled one
    is_pair: bool  # as a tuple, its output is the hidden states and the pooled one


class Config(Modelled):
    def __init__(self, model: Instance) -> None:
        self.model = model

    def attribute(self, run: Machine, name: str) -> Value:
        form = self.model.vars.get(FORM)
        if not isinstance(form, Kind):
            return UNKNOWN
        if name == "update":
            self.set_attribute(run, "return_dict", UNKNOWN)
        return {"hidden_size": form.width, "num_labels": form.labels}.get(name, UNKNOWN)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        form = self.model.vars.get(FORM)
        if name in ("return_dict", *EXTRAS) and isinstance(form, Kind):
            run.heap.bind(self.model, FORM, form._replace(return_dict=UNKNOWN, is_pair=False))


class Settings(Modelled):
    """A configuration that is loaded by itself, to be given to a model."""

    def __init__(self, width: Dim) -> None:
        self.width = width
        self.return_dict: Value = True

    def attribute(self, run: Machine, name: str) -> Value:
        return self.width if name == "hidden_size" else UNKNOWN

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        """It bypasses the journal, and so only ever forgets."""
        if name in ("return_dict", "torchscript", UNKNOWN_KEYWORDS):
            self.return_dict = UNKNOWN
        if name in ("hidden_size", UNKNOWN_KEYWORDS):
            self.width = some_size()


@method(Settings, "update")
def _update(run: Machine, self: Settings, changes: Value) -> None:
    names: Iterable[Value] = (UNKNOWN_KEYWORDS,)
    if isinstance(changes, Dict) and changes.entries.others is MISSING:
        names = changes.entries.known
    for name in names:
        self.set_attribute(run, str(name), UNKNOWN)


def _checkpoint(path: Value) -> re.Match[str] | None:
    folder = path.rstrip("/").rpartition("/")[2] if isinstance(path, str) else ""
    return CHECKPOINT.fullmatch(folder)


@function(" ".join(f"transformers.{it}Config.from_pretrained" for it in ENCODERS.split()))
def settings(run: Machine, checkpoint: Value, /, **options: Value) -> Value:
    known = _checkpoint(checkpoint)
    loaded = Settings(WIDTHS[known["scale"]] if known else some_size())
    _update(run, loaded, Dict(dict(options.items())))
    return loaded


def _label_count(options: Kwargs) -> Dim:
    """Where `id2label` and `num_labels` disagree, so do the versions."""
    count, names = as_dim(options.get("num_labels")), options.get("id2label")
    if names is None:
        return count
    if not isinstance(names, Dict) or names.entries.others is not MISSING:
        return some_size()
    named = len(names.entries.known)
    return named if options.get("num_labels") is None or count == named else some_size()


def _declare(name: str, task: str, is_encoder: bool) -> None:
    def load(run: Machine, checkpoint: Value, /, **options: Value) -> Value:
        if not HARMLESS_OPTIONS.issuperset(options):
            raise NotKnown  # it may be placed on a device, quantised or cast as it loads
        known = _checkpoint(checkpoint)
        pools = name in POOLING or (task == BODY and bool(known and known[0].startswith(POOLED)))
        config = options.get("config")
        width: Dim = WIDTHS[known["scale"]] if known and config is None else some_size()
        return_dict: Value = True if config is None else UNKNOWN
        if isinstance(config, Settings):
            width, return_dict = config.width, config.return_dict
        form = Kind(
            task,
            task != OTHER and (is_encoder or known is not None),
            width,
            _label_count(options),
            options.get("return_dict", return_dict),
            pools,
            pools and options.keys().isdisjoint(("config", *EXTRAS)),
        )
        model = black_box(run, MODEL, form)
        model.vars |= {"training": False, LOADED_IN_EVAL: True}
        if known and options.keys().isdisjoint(("config", "hidden_dropout_prob")):
            model.vars[MODAL] = "Dropout"
        weights = model.vars[WEIGHTS]
        if isinstance(weights, Tensor) and (known is None or known["family"] == "deberta"):
            weights.dtype = None  # that of the checkpoint
        return model

    LOADERS[name] = load
    if not name.startswith("Auto"):
        function(f"transformers.{name}.from_pretrained")(load)


for _family in ("AutoModel", *ENCODERS.split()):
    _is_encoder = _family != "AutoModel"
    if _is_encoder:
        WITHOUT[f"{_family}PreTrainedModel"] = Class(
            f"{PRETRAINED_MODEL}.{_family}", (MODULE,), True
        )
    _declare(_family + BODY * _is_encoder, BODY, _is_encoder)
    _declare(_family + CLASSIFIER, CLASSIFIER, _is_encoder)
    for _task in OTHER_TASKS.split():
        _declare(_family + _task, OTHER, _is_encoder)
for _family in ("AutoModel", *IMAGE_FAMILIES.split()):
    _declare(f"{_family}ForImageClassification", CLASSIFIER, False)
for _name in GENERATORS.split():
    _declare(_name, OTHER, False)


def _hidden(input: Tensor, weight: Tensor, mask: Tensor | None, form: Value) -> Tensor:
    if not isinstance(form, Kind) or not form.is_encoder:
        return Tensor(None, weight.dtype)
    if input.dtype not in (None, INT64, INT32):
        raise UnsupportedDType(input, "int64")
    need_rank(input, 2)
    return Tensor((*(input.shape or (some_size(), some_size())), form.width), weight.dtype)


def _headed(input: Tensor, shape: Value) -> Tensor:
    return Tensor(shape if isinstance(shape, tuple) else None, input.dtype)


_HIDDEN = Op("transformer", _hidden, devices=Devices.SAME, autocast=Autocast.UNKNOWN)
_HEADED = Op("transformer_head", _headed, devices=Devices.SAME, autocast=Autocast.UNKNOWN)


def _tensor_or_none(value: Value) -> Tensor | None:
    value = value.tensor if isinstance(value, Presumed) else value
    return value if isinstance(value, Tensor) else None


@method(MODEL, "forward")
def _forward(
    run: Machine, self: Instance, input_ids: Value = UNKNOWN, *args: Value, **given: Value
) -> Value:
    form, weights = self.vars.get(FORM), self.vars.get(WEIGHTS, UNKNOWN)
    escape.lose_graph((args, tuple(given.values())))
    if rejects_input(run, self, {"input_ids": input_ids}):
        return FAILED
    if input_ids is None or not isinstance(form, Kind):
        return UNKNOWN
    mask = _tensor_or_none(args[0] if args else given.get("attention_mask"))
    ids = given.get("pixel_values", input_ids)
    ids = blank(ids) if is_opaque(ids) else ids
    hidden = tensor_calls.apply(run, _HIDDEN, (ids, weights, mask, form), {})
    if not isinstance(hidden, Tensor):
        return FAILED if isinstance(hidden, Failed) else UNKNOWN
    parts = _parts(run, form, hidden, given)
    if form.task == CLASSIFIER and isinstance(labels := given.get("labels"), Tensor):
        if len(labels.shape or ()) == 1 and isinstance(form.labels, int) and form.labels > 1:
            run.record(IndicesTaken(self, "labels", labels, form.labels, -100))
    # Whether a loss comes first depends on the labels, which may be among unknown arguments.
    is_ordered = form.is_encoder and form.task == BODY
    if form.task == CLASSIFIER and len(args) <= 2:
        labels = given.get("labels", given.get(UNKNOWN_KEYWORDS))
        is_ordered = labels is None or _tensor_or_none(labels) is not None
    certain = 2 if form.pools or form.task == CLASSIFIER else 1
    as_dict = given.get("return_dict", form.return_dict)
    if as_dict is True:
        return Output(Dict(dict(parts.items()), UNKNOWN), None, certain * is_ordered)
    if as_dict is False and form.is_pair and given.keys().isdisjoint(EXTRAS):
        return tuple(parts.values())
    return escape.unknown_from(hidden)


def _parts(run: Machine, form: Kind, hidden: Tensor, given: Kwargs) -> Kwargs:
    def head(shape: Value, source: Value = hidden) -> Value:
        return tensor_calls.apply(run, _HEADED, (source, shape), {})

    batch = hidden.shape[0] if hidden.shape else some_size()
    if form.task == BODY and form.is_encoder and not form.pools:
        return {"last_hidden_state": hidden}
    if form.task == BODY:
        pooled = head((batch, form.width) if form.is_encoder else None)
        return {"last_hidden_state": hidden, "pooler_output": pooled}
    logits = head((batch, form.labels) if form.task == CLASSIFIER else None)
    if given.get("labels") is None:
        return {"logits": logits}
    return {"loss": head((), source=logits), "logits": logits}


getter(MODEL, "config")(lambda run, self: Config(self))


@getter(MODEL, "device")
def _device(run: Machine, self: Instance) -> Value:
    return run.attribute(self.vars.get(WEIGHTS, UNKNOWN), "device")


method(MODEL, "save_pretrained resize_token_embeddings gradient_checkpointing_enable")(harmless)


@method(MODEL, "generate")
def _generate(run: Machine, self: Instance, inputs: Value = None, **options: Value) -> Value:
    if rejects_input(run, self, {"inputs": inputs, **options}):
        return FAILED
    return sequences(run, self, inputs, options)


@method(MODEL, "__getattr__ __setattr__")
def _reach_inside(run: Machine, self: Instance, name: Value, *replacement: Value) -> Value:
    """The program may freeze a part, or replace the layers that give the result its size."""
    form = self.vars.get(FORM)
    if isinstance(form, Kind):
        keeps_width = name in ("embeddings", "encoder", "transformer") and not replacement
        width = form.width if keeps_width else some_size()
        run.heap.bind(self, FORM, form._replace(width=width, labels=some_size()))
    if isinstance(weights := self.vars.get(WEIGHTS), Tensor):
        run.heap.set(weights, "requires_grad", None)
    if replacement:
        escape.entrust(run, replacement)
        run.heap.bind(self, FORM, UNKNOWN)
    return UNKNOWN
