"""`PreTrainedModel`: what every family's models, and the program's own, inherit."""

from __future__ import annotations

import re
from itertools import cycle

from tensorwise.engine.flow import escape
from tensorwise.engine.language.attributes import InheritedMember
from tensorwise.engine.registry import getter, harmless, library_class, method
from tensorwise.libraries.huggingface.modeling import configs, source
from tensorwise.libraries.huggingface.modeling.forward import Forward
from tensorwise.libraries.huggingface.modeling.machinery import BLOCK, ROTARY
from tensorwise.libraries.torch.checkpoints.keys import FAITHFUL
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.model.facts.pretrained import MissingPart
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import all_tensors, is_exact, is_listable, own_tensors, walk
from tensorwise.model.names import PRETRAINED_MODEL
from tensorwise.model.values.containers import Dict, List
from tensorwise.model.values.dims import as_dim
from tensorwise.model.values.objects import Class, Function, Instance, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value

MODEL = library_class(PRETRAINED_MODEL, MODULE)
GENERATING = library_class("transformers.GenerationMixin")
source.INSIDE.update(WhisperGenerationMixin=GENERATING, PreTrainedAudioTokenizerBase=MODEL)
MODEL.vars.update(base_model_prefix="", main_input_name="input_ids")
FAITHFUL.update((MODEL, BLOCK, ROTARY, GENERATING))
UNCOUNTED = "<uncounted>"  # unknown, in a model whose parameters may be others than ours
SAVED = "<saved>"  # in the configuration that stands for a saved folder
CONFIG_CLASS = "config_class"
# What the families call their parts. The real base class has no member of any of these names.
PARTS = frozenset(
    """bert roberta distilbert deberta albert electra transformer vit model embeddings encoder
    decoder layers pooler classifier pre_classifier score lm_head fc head""".split()
)
LOSSES = {
    "SequenceClassification|ImageClassification|AudioClassification": "SequenceClassificationLoss",
    "TokenClassification": "TokenClassification",
    "MaskedLM": "MaskedLMLoss",
    "QuestionAnswering": "QuestionAnsweringLoss",
    "CausalLM|ConditionalGeneration|LMHeadModel": "CausalLMLoss",
    "CTC": "CTCLoss",
    "SemanticSegmentation": "SemanticSegmentationLoss",
}


@method(MODEL, "__init_subclass__")
def _declare(run: Machine, cls: Class) -> None:
    written = cls.find("forward")
    if isinstance(written, Function) and written.file.is_installed:
        cls.vars["forward"] = Forward(written)
    annotation = dict(cls.annotations).get("config")
    if annotation is not None and CONFIG_CLASS not in cls.vars:
        cls.vars[CONFIG_CLASS] = run.evaluate(annotation)


@method(MODEL, "__init__")
def _initialise(run: Machine, self: Instance, config: Value, *args: Value, **kwargs: Value) -> None:
    initialise(run, self)
    run.heap.bind(self, "config", config)


@method(MODEL, "__getattr__")
def _unmodelled(run: Machine, self: Instance, name: Value) -> Value:
    is_read = getattr(run.site.node, "attr", None) == name and not run.frame.outside
    if name in PARTS and is_read and is_exact(self) and "config" in self.vars:
        run.record(MissingPart(self, str(name)))
    return InheritedMember(run, self, str(name))


def places(model: Instance) -> dict[str, tuple[Instance, str]]:
    """Where each parameter is kept, by its dotted name; a shared one has several."""
    return {
        f"{path}.{name}".lstrip("."): (module, str(name))
        for path, module in walk(model)
        for name, _ in own_tensors(module, parameters=True, buffers=False)
    }


@method(MODEL, "post_init init_weights tie_weights")
def tie(run: Machine, self: Instance, *args: Value, **kwargs: Value) -> None:
    pairs = configs.field(run, self, "_tied_weights_keys")
    is_tied = run.truth(configs.field(run, self.vars.get("config"), "tie_word_embeddings"))
    if pairs is None or is_tied is False:
        return
    if is_tied is None or not isinstance(pairs, Dict) or pairs.entries.others is not MISSING:
        run.heap.bind(self, UNCOUNTED, UNKNOWN)
        return
    kept = places(self)
    for target, origin in pairs.entries.known.items():
        targets, origins = (_matching(kept, it) for it in (target, origin))
        if not targets or not origins or len(targets) % len(origins):
            run.heap.bind(self, UNCOUNTED, UNKNOWN)
            continue
        for (module, name), (holder, key) in zip(targets, cycle(origins)):
            run.heap.bind(module, name, holder.vars[key])


def _matching(kept: dict[str, tuple[Instance, str]], pattern: Value) -> list[tuple[Instance, str]]:
    """A parameter's name, or a pattern for the start of several."""
    if not isinstance(pattern, str):
        return []
    names = [pattern] if pattern in kept else sorted(it for it in kept if re.match(pattern, it))
    return [kept[it] for it in names]


@getter(MODEL, "base_model")
def base_model(run: Machine, self: Instance) -> Value:
    return self.vars.get(str(run.attribute(self, "base_model_prefix")), self)


def first_weight(model: Instance) -> Value:
    weights = (it for _, part in walk(model) for _, it in own_tensors(part, True, False))
    return next(weights, UNKNOWN)


getter(MODEL, "device")(lambda run, self: run.attribute(first_weight(self), "device"))
getter(MODEL, "dtype")(lambda run, self: run.attribute(first_weight(self), "dtype"))


@getter(MODEL, "loss_function")
def _loss_function(run: Machine, self: Instance) -> Value:
    names = (loss for task, loss in LOSSES.items() if re.search(task, self.cls.name))
    found = source.member(run, "transformers.loss.loss_utils", f"For{next(names, '')}")
    return UNKNOWN if found is MISSING else found


def _embedding_place(run: Machine, model: Instance) -> tuple[Instance, str] | None:
    name = str(configs.field(run, model, "_input_embed_layer", "embed_tokens"))
    for holder in (model, model.vars.get("embeddings"), model.vars.get("model")):
        if isinstance(holder, Instance) and holder.vars.get(name) is not None:
            return holder, name
    return None


def _delegate(run: Machine, model: Instance, name: str, *args: Value) -> Value:
    inner = model.vars.get("language_model") or base_model(run, model)
    if inner is model:
        return InheritedMember(run, model, name).call(run, args, {})
    return run.call_method(inner, name, *args)


@method(MODEL, "get_input_embeddings")
def _input_embeddings(run: Machine, self: Instance) -> Value:
    place = _embedding_place(run, self)
    return place[0].vars[place[1]] if place else _delegate(run, self, "get_input_embeddings")


@method(MODEL, "set_input_embeddings")
def _set_input_embeddings(run: Machine, self: Instance, value: Value) -> None:
    if place := _embedding_place(run, self):
        run.set_attribute(*place, value)
    else:
        _delegate(run, self, "set_input_embeddings", value)


method(MODEL, "get_output_embeddings")(lambda run, self: self.vars.get("lm_head"))
method(MODEL, "set_output_embeddings")(lambda run, self, it: run.set_attribute(self, "lm_head", it))


@method(MODEL, "get_encoder get_decoder")
def _half(called: str, run: Machine, self: Instance) -> Value:
    part = called.removeprefix("get_")
    return self.vars.get(part) or getattr(base_model(run, self), "vars", {}).get(part, UNKNOWN)


@method(MODEL, "resize_token_embeddings")
def _resize(
    run: Machine,
    self: Instance,
    new_num_tokens: Value = None,
    pad_to_multiple_of: Value = None,
    mean_resizing: Value = True,
) -> Value:
    """The layers are resized in place, so what is tied to them follows."""
    table = run.call_method(self, "get_input_embeddings")
    if new_num_tokens is None and pad_to_multiple_of is None:
        return table
    rows = as_dim(new_num_tokens if new_num_tokens is not None else UNKNOWN)
    if pad_to_multiple_of is not None:
        multiple = as_dim(pad_to_multiple_of)
        rows = (rows + multiple - 1) // multiple * multiple
    if not isinstance(table, Instance) or not isinstance(table.vars.get("weight"), Tensor):
        escape.forget(run, self)
        return UNKNOWN
    run.call_method(self, "set_input_embeddings", table)
    head = run.call_method(self, "get_output_embeddings")
    for layer, size in ((table, "num_embeddings"), (head, "out_features")):
        if isinstance(layer, Instance):
            run.heap.bind(layer, size, rows)
            for _, weight in own_tensors(layer, parameters=True, buffers=False):
                run.heap.set(weight, "shape", weight.shape and (rows, *weight.shape[1:]))
    if isinstance(bias := self.vars.get("final_logits_bias"), Tensor):
        run.heap.set(bias, "shape", (1, rows))
    run.set_attribute(configs.text_config(run, self.vars.get("config")), "vocab_size", rows)
    run.heap.bind(self, "vocab_size", rows)
    return table


@method(MODEL, "get_head_mask")
def _head_mask(run: Machine, self: Value, mask: Value, layers: Value, **options: Value) -> Value:
    return run.operate("mul", List([None]), layers) if mask is None else UNKNOWN


class SavedWeights(Modelled):
    """The shapes of a model's parameters when it was saved, by name."""

    def __init__(self, model: Instance) -> None:
        weights = all_tensors(model) if is_listable(model) else []
        self.shapes = {str(name): weight.shape or () for name, weight in weights}


@method(MODEL, "save_pretrained")
def _save(run: Machine, self: Instance, save_directory: Value, *args: Value, **kw: Value) -> None:
    config = configs.save(run, self.vars.get("config", UNKNOWN), save_directory)
    if isinstance(config, Instance):
        config.vars["architectures"] = List([self.cls.name])
        config.vars[SAVED] = SavedWeights(self)
        config.vars["dtype"] = run.attribute(self, "dtype")


@method(MODEL, "enable_input_require_grads")
def _track_inputs(run: Machine, self: Instance) -> None:
    """A hook makes the embeddings' result require grad, so a frozen model has a graph too."""
    table = run.call_method(self, "get_input_embeddings")
    for _, weight in all_tensors(table) if isinstance(table, Instance) else ():
        run.heap.set(weight, "requires_grad", weight.requires_grad or None)


method(
    MODEL,
    """gradient_checkpointing_enable gradient_checkpointing_disable push_to_hub num_parameters
    get_memory_footprint warn_if_padding_and_no_attention_mask get_extended_attention_mask
    invert_attention_mask can_generate register_for_auto_class _init_weights
    set_attn_implementation floating_point_ops""",
)(harmless)
