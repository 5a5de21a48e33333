"""PEFT: a model keeps its layers under a LoRA adapter, and only the adapter is trained."""

from __future__ import annotations

from tensorwise.engine.flow import escape
from tensorwise.engine.language.sequences import Set, make_set
from tensorwise.engine.registry import (
    class_method,
    constant,
    function,
    harmless,
    library_class,
    method,
)
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.huggingface import hub
from tensorwise.libraries.huggingface.modeling import configs, source
from tensorwise.libraries.huggingface.modeling.machinery import BLOCK_OP
from tensorwise.libraries.huggingface.modeling.pretrained import GENERATING, MODEL, UNCOUNTED
from tensorwise.libraries.torch.checkpoints.keys import FAITHFUL
from tensorwise.libraries.torch.layers.declare import parameter
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.pretrained import (
    Adapted,
    AdapterFrozen,
    CannotGenerate,
    NoAdapterTarget,
)
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import OWN_KEYS, all_tensors, children, is_exact, is_module, walk
from tensorwise.model.values.containers import List, strings_in
from tensorwise.model.values.dims import as_dim, assumptions_of
from tensorwise.model.values.dtypes import FLOAT32
from tensorwise.model.values.objects import Class, Function, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.project.library_source import library_source

LORA_CONFIG = library_class("peft.LoraConfig")
PEFT_MODEL = library_class("peft.PeftModel peft.peft_model.PeftModel", MODULE)
TUNER = Class("peft.LoraModel", (MODULE,))
ADAPTED = Class("peft.tuners.lora.Linear", (MODULE,))
INNER = {PEFT_MODEL: "base_model", TUNER: "model", ADAPTED: "base_layer"}
HEADS = {"SEQ_CLS": ("classifier", "score"), "TOKEN_CLS": ("classifier", "score")}
HEADS["QUESTION_ANS"] = ("qa_outputs", "score")
GENERATIVE = ("CAUSAL_LM", "SEQ_2_SEQ_LM")
PREPARES = "prepare_inputs_for_generation"
for _task in (*HEADS, *GENERATIVE, "FEATURE_EXTRACTION"):
    constant(f"peft.TaskType.{_task}", _task)
# They choose other places for the adapter than `target_modules` alone does.
NARROWING = "layers_to_transform exclude_modules target_parameters layer_replication".split()


@method(LORA_CONFIG, "__init__")
def _configure(run: Machine, self: Instance, /, **settings: Value) -> None:
    if isinstance(targets := settings.get("target_modules"), List):
        settings["target_modules"] = make_set(targets.items)
    self.vars.update(settings)


def _wrapper(run: Machine, cls: Class, inner: Instance) -> Instance:
    wrapper = Instance(cls, inner.site if cls is ADAPTED else run.site)
    initialise(run, wrapper)
    wrapper.vars |= {INNER[cls]: inner, OWN_KEYS: True}
    return wrapper


def _inner(wrapper: Instance) -> Value:
    return wrapper.vars.get(INNER.get(wrapper.cls, ""), UNKNOWN)


def unwrapped(model: Value) -> Value:
    while isinstance(model, Instance) and model.cls in INNER:
        model = _inner(model)
    return model


def _is_linear(layer: Instance) -> bool:
    return layer.cls.inherits("torch.nn.Linear") or layer.cls.inherits("Conv1D")


def _is_named(path: Value, endings: tuple[str, ...]) -> bool:
    return f".{path}".endswith(tuple(f".{it}" for it in endings))


def _targets(run: Machine, model: Instance, settings: Kwargs) -> list[Instance] | None:
    """None if they are not known."""
    asked = settings.get("target_modules")
    if any(settings.get(it) is not None for it in (*NARROWING, UNKNOWN_KEYWORDS)):
        return None
    if isinstance(asked, Set) and isinstance(asked.members, frozenset):
        asked = tuple(sorted(asked.members, key=str))
    endings, parts = strings_in(asked), walk(model)[1:]
    if asked is None:
        peft = library_source(run.workspace.modules.environment(run.entry.path), "peft")
        table = "TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING"
        family = configs.field(run, model.vars.get("config"), "model_type")
        endings = tuple(source.table(peft, "peft.utils.constants", table).get(str(family), ()))
    if not endings or not all(isinstance(path, str) for path, _ in parts):
        return None
    found = [layer for path, layer in parts if _is_named(path, endings)]
    if not found and asked is not None and all(_has_known_layers(it) for _, it in walk(model)):
        last = (str(path).rpartition(".")[2] for path, layer in parts if _is_linear(layer))
        fault = NoAdapterTarget(model, endings, tuple(dict.fromkeys(last)))
        run.blame(fault, "get_peft_model", {}, assumptions_of(*endings) | model.assumptions)
    return found if found and all(map(_is_linear, found)) else None


def _has_known_layers(module: Instance) -> bool:
    return is_exact(module) and module.cls not in INNER


def _adapted(run: Machine, layer: Instance, rank: Value, is_trainable: bool | None) -> Instance:
    adapted, weight = _wrapper(run, ADAPTED, layer), layer.vars.get("weight")
    sizes = weight.shape if isinstance(weight, Tensor) and weight.shape else (UNKNOWN, UNKNOWN)
    made, taken = map(as_dim, sizes[::-1] if layer.cls.inherits("Conv1D") else sizes)
    for name, shape in (("A", (as_dim(rank), taken)), ("B", (made, as_dim(rank)))):
        part = adapted.vars[f"lora_{name}.default.weight"] = parameter(*shape)
        part.op, part.site, part.layer = "weight", run.site, adapted
        part.device, part.requires_grad = getattr(weight, "device", None), is_trainable
        part.dtype = FLOAT32 if getattr(weight, "dtype", None) is FLOAT32 else None
    return adapted


def _cannot_generate(run: Machine, model: Instance) -> bool:
    mro = model.cls.mro
    if GENERATING in mro or not may_blame(model) or model.cls.opaque or model.blur is not None:
        return False
    if PREPARES in model.vars or model.cls.find(PREPARES) is not MISSING:
        return False
    if isinstance(model.cls.find("__getattr__"), Function):
        return False
    if MODEL in mro:  # in older releases, every model has the method
        library = library_source(run.workspace.modules.environment(run.entry.path), "transformers")
        text = library.text("transformers.modeling_utils") if library else ""
        bases = text.partition("\nclass PreTrainedModel(")[2].partition(")")[0]
        if not bases or "GenerationMixin" in bases:
            return False
    return all(it.site or it in FAITHFUL or it.name.startswith("torch.nn.") for it in mro)


def _adapt(
    run: Machine, model: Value, settings: Kwargs, is_trainable: bool | None, is_loaded: bool = False
) -> Instance:
    if not is_module(model) or model.forgotten:
        raise NotKnown
    targets = _targets(run, model, settings)
    task, saved = settings.get("task_type"), strings_in(settings.get("modules_to_save") or ())
    if isinstance(task, str) and task in GENERATIVE and _cannot_generate(run, model):
        run.blame(CannotGenerate(model, task), "get_peft_model", {}, assumptions_of(task))
    is_plain = saved is not None and settings.get("bias", "none") == "none"
    is_plain &= isinstance(task, (str, type(None))) and "trainable_token_indices" not in settings
    frozen = False if is_trainable is False or (targets and is_plain) else None
    for _, weight in all_tensors(model):
        stands_for_all = weight.shape is None  # the adapter's among them
        run.heap.set(weight, "requires_grad", is_trainable if stands_for_all else frozen)
    kept = (*(saved or ()), *HEADS.get(str(task), ()))
    for path, module in walk(model):
        if kept and str(path).endswith(kept):
            run.heap.bind(module, UNCOUNTED, UNKNOWN)  # a copy of it is trained
            for _, weight in all_tensors(module):
                run.heap.set(
                    weight, "requires_grad", None if is_trainable is False else is_trainable
                )
        for name, child in children(module):
            if child in (targets or ()):
                adapted = _adapted(run, child, settings.get("r", 8), is_trainable)
                run.set_attribute(module, str(name), adapted)
    if not targets or not is_plain or settings.get("use_dora") or settings.get("rank_pattern"):
        run.heap.bind(model, UNCOUNTED, UNKNOWN)
    result = _wrapper(run, PEFT_MODEL, _wrapper(run, TUNER, model))
    result.vars["<task>"] = task is not None
    run.record(Adapted(result, model, is_loaded))
    return result


@function("peft.get_peft_model")
def _get_peft_model(run: Machine, model: Value, peft_config: Value, **options: Value) -> Value:
    if not isinstance(peft_config, Instance) or peft_config.cls is not LORA_CONFIG:
        raise NotKnown  # other methods add tokens, or layers
    if peft_config.forgotten:
        return _adapt(run, model, {UNKNOWN_KEYWORDS: UNKNOWN}, None)
    is_frozen = run.truth(peft_config.vars.get("inference_mode", False))
    return _adapt(run, model, peft_config.vars, None if is_frozen is None else not is_frozen)


@class_method(PEFT_MODEL, "from_pretrained")
def _from_pretrained(
    run: Machine,
    cls: Value,
    model: Value,
    model_id: Value,
    adapter_name: Value = "default",
    is_trainable: Value = False,
    **options: Value,
) -> Value:
    stored = hub.settings_in(run, hub.folder_of(run, model_id, options), "adapter_config.json")
    if (stored and stored.get("peft_type") != "LORA") or "device_map" in options:
        raise NotKnown
    trains = None if UNKNOWN_KEYWORDS in options else run.truth(is_trainable)
    fields = {k: configs.lifted(v) for k, v in (stored or {}).items() if v is not None}
    with run.muting():  # the adapter may be for a model that this one is only a part of
        result = _adapt(run, model, fields or {UNKNOWN_KEYWORDS: UNKNOWN}, trains, is_loaded=True)
    if trains is False:
        run.record(AdapterFrozen(result))
    for _, part in walk(result) if trains is not True else ():
        run.heap.bind(part, "training", False if trains is False else UNKNOWN)
    return result


@function("peft.prepare_model_for_kbit_training")
def _prepare(run: Machine, model: Value, *args: Value, **options: Value) -> Value:
    for _, weight in all_tensors(model) if isinstance(model, Instance) else ():
        run.heap.set(weight, "requires_grad", None)
        run.heap.set(weight, "dtype", FLOAT32 if weight.dtype is FLOAT32 else None)
    return model


@method(PEFT_MODEL, "forward")
@method(TUNER, "forward")
def _forward(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
    if self.vars.get("<task>"):  # then it has a signature of its own
        order = ("input_ids", "attention_mask", "inputs_embeds", "labels")
        args, kwargs = (), dict(zip(order, args, strict=False)) | kwargs
    return run.invoke(unwrapped(self), args, kwargs)


@method(ADAPTED, "forward")
def _add_adapter(run: Machine, self: Instance, input: Value) -> Value:
    own = tuple(it for it in self.vars.values() if isinstance(it, Tensor))
    return tensor_calls.apply(run, BLOCK_OP, (run.call(_inner(self), input), own), {})


def _pass_on(run: Machine, self: Instance, name: Value) -> Value:
    if self.cls is ADAPTED and name not in ("weight", "bias", "in_features", "out_features"):
        escape.unsettle(run, self)
        return UNKNOWN
    return run.attribute(_inner(self), str(name))


for _cls in INNER:
    method(_cls, "__getattr__")(_pass_on)


@method(PEFT_MODEL, "merge_and_unload unload")
def _merge(run: Machine, self: Instance, *args: Value, **options: Value) -> Value:
    model = unwrapped(self)
    for _, module in walk(model) if isinstance(model, Instance) else ():
        for name, child in children(module):
            if child.cls is ADAPTED:
                run.set_attribute(module, str(name), _inner(child))
    return model


method(PEFT_MODEL, "get_base_model")(lambda run, self: unwrapped(self))
method(PEFT_MODEL, "print_trainable_parameters get_nb_trainable_parameters push_to_hub")(harmless)


@method(PEFT_MODEL, "save_pretrained")
def _save(run: Machine, self: Instance, save_directory: Value, **options: Value) -> None:
    """A later `from_pretrained` of this folder finds the adapter, whatever else is there now."""
    configs.save(run, UNKNOWN, save_directory)
