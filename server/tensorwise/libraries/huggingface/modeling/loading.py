"""`from_pretrained`, `from_config` and the Auto classes."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tensorwise.engine.registry import NAMES, class_method, function, snake_case
from tensorwise.libraries.huggingface import declarations, hub, models
from tensorwise.libraries.huggingface.modeling import configs, source
from tensorwise.libraries.huggingface.modeling.configs import CONFIG
from tensorwise.libraries.huggingface.modeling.pretrained import (
    CONFIG_CLASS,
    MODEL,
    SAVED,
    UNCOUNTED,
    SavedWeights,
    base_model,
)
from tensorwise.libraries.python.copying import deep_copy
from tensorwise.model.facts.pretrained import (
    CheckpointMisfit,
    NoSuchHead,
    NothingLoaded,
    UnknownSetting,
)
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import LOADED_IN_EVAL, all_tensors, is_listable, walk
from tensorwise.model.values.containers import Dict, members_of
from tensorwise.model.values.devices import Device
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.dtypes import FLOAT32, DType
from tensorwise.model.values.objects import Class, Function, Instance, Kwargs
from tensorwise.model.values.tensor import Shape
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.project.readers.checkpoints import read_safetensors

HEADS = """ForMaskedLM ForCausalLM ForSeq2SeqLM ForPreTraining ForSequenceClassification
    ForTokenClassification ForQuestionAnswering ForMultipleChoice ForImageClassification
    ForVideoClassification ForSemanticSegmentation ForZeroShotImageClassification ForCTC
    ForAudioClassification ForSpeechSeq2Seq""".split()
# What follows `AutoModel` in a class's name, and `MODEL` in that of its table of families.
TASKS = {"": ""} | {head: f"_{snake_case(head).upper()}" for head in HEADS}
TASKS["ForSeq2SeqLM"] = "_FOR_SEQ_TO_SEQ_CAUSAL_LM"
TASKS["ForPreTraining"] = "_FOR_PRETRAINING"
TASKS["ForSpeechSeq2Seq"] = "_FOR_SPEECH_SEQ_2_SEQ"
# They say where the files are and how to read them, and change nothing in the model.
FETCHING = frozenset(
    """cache_dir revision subfolder token use_auth_token local_files_only force_download proxies
    resume_download trust_remote_code use_safetensors weights_only low_cpu_mem_usage from_tf
    attn_implementation ignore_mismatched_sizes max_memory offload_folder config""".split()
)
LOADING_MODULES = """modeling_utils configuration_utils models.auto.auto_factory
    generation.configuration_utils integrations.peft""".split()
QUANTISING = ("quantization_config", "load_in_8bit", "load_in_4bit")
PLACING = ("dtype", "torch_dtype", "device_map", *QUANTISING)
SIZES = ("num_labels", "vocab_size", "max_position_embeddings", "type_vocab_size", "hidden_size")


class Checkpoint(NamedTuple):
    """What is known of the stored weights."""

    family: Value = None  # None too for a model that is made of several
    shapes: Mapping[str, Shape] = {}
    dtype: str | None = None


def _checkpoint(run: Machine, name: Value, options: Kwargs) -> Checkpoint:
    if (saved := configs.written(run, name)) is not MISSING:
        weights = saved.vars.get(SAVED) if isinstance(saved, Instance) else None
        if not isinstance(weights, SavedWeights):
            return Checkpoint()
        is_composite = any(map(configs.is_config, getattr(saved, "vars", {}).values()))
        family = None if is_composite else run.attribute(saved, "model_type")
        return Checkpoint(family, weights.shapes)
    if folder := hub.folder_of(run, name, options):
        with contextlib.suppress(ValueError):
            index = run.workspace.inputs.read(folder / "model.safetensors", read_safetensors)
            stored = index.contents if isinstance(index.contents, dict) else {}
            fields = hub.settings_in(run, folder, configs.FILE) or {}
            is_composite = any(
                isinstance(it, dict) and "model_type" in it for it in fields.values()
            )
            dtypes = {it.dtype for it in stored.values() if "float" in str(it.dtype)}
            return Checkpoint(
                None if is_composite else fields.get("model_type"),
                {key: it.shape for key, it in stored.items()},
                dtypes.pop() if len(dtypes) == 1 else None,
            )
    return Checkpoint()


def _dtype(run: Machine, asked: Value, config: Value, stored: str | None = None) -> DType | None:
    if asked is None and declarations.is_since(run, 5) is not True:
        return FLOAT32 if declarations.is_since(run, 5) is False else None
    if asked in (None, "auto"):
        asked = configs.field(run, config, "dtype") or stored
    return run.dtype_of(NAMES.get(f"torch.{asked}") if isinstance(asked, str) else asked)


def _device(run: Machine, device_map: Value) -> Device | None:
    if isinstance(device_map, Dict):
        known = device_map.entries.known
        device_map = known[""] if list(known) == [""] else UNKNOWN
    if device_map is None:
        return run.default_device
    if device_map in ("auto", "balanced", "balanced_low_0", "sequential"):
        return None  # hooks may move the inputs to wherever each part is
    return run.place(device_map)


def _place(model: Instance, dtype: DType | None, device: Device | None) -> None:
    """The model is new, so nothing has seen it elsewhere."""
    is_mixed = dtype is not FLOAT32 and any(
        part.cls.find(name) not in (None, MISSING)
        for _, part in walk(model)
        for name in ("_keep_in_fp32_modules", "_keep_in_fp32_modules_strict")
    )
    for _, tensor in all_tensors(model, buffers=True):
        tensor.device = device
        if tensor.dtype is not None and tensor.dtype.is_float and dtype is not FLOAT32:
            tensor.dtype = dtype if tensor.is_parameter and not is_mixed else None


def _check_sizes(
    run: Machine, model: Instance, saved: Instance, config: Value, weights: Mapping[str, Shape]
) -> None:
    stored_as = members_of(configs.field(run, saved, "architectures"))
    for setting in SIZES:
        stored, asked = (configs.field(run, it, setting) for it in (saved, config))
        if not isinstance(stored, int) or not isinstance(asked, int) or stored == asked:
            continue
        has_head = setting == "num_labels" and model.cls.name in stored_as
        pairs = (
            pair
            for name, tensor in all_tensors(model)
            for key in (name, f"{model.cls.find('base_model_prefix')}.{name}")
            if key in weights
            for pair in zip(weights[str(key)], tensor.shape or (), strict=False)
        )
        if (stored, asked) in pairs or (
            has_head and not weights and model.cls.name.endswith("Classification")
        ):
            rests_on = assumptions_of(asked) | saved.assumptions
            run.blame(CheckpointMisfit(setting, asked, stored), "from_pretrained", {}, rests_on)
            return


def _check_family(run: Machine, model: Instance, stored: Checkpoint) -> None:
    own, body = run.attribute(model.vars["config"], "model_type"), base_model(run, model)

    if not isinstance(stored.family, str) or not isinstance(own, str) or not model.cls.is_installed:
        return
    if stored.shapes and not own.startswith(stored.family) and isinstance(body, Instance):
        prefix = f"{model.cls.find('base_model_prefix')}."
        names = {name for name, _ in all_tensors(body)}
        if is_listable(body) and names.isdisjoint(it.removeprefix(prefix) for it in stored.shapes):
            run.record(NothingLoaded(model, stored.family))


def _rejects_keywords(run: Machine, cls: Class, config: Instance, given: Kwargs) -> bool:
    """What the configuration has left over goes to the model, unless the loader knows the word."""
    library, written = source.installed(run), cls.find("__init__")
    if library is None or not isinstance(written, Function) or written.node.args.kwarg:
        return False
    for keyword in given.keys() - written.parameters:
        texts = (library.text(f"transformers.{module}") for module in LOADING_MODULES)
        if not any(re.search(rf'"{keyword}"|\b{keyword}: ', text) for text in texts):
            return run.blame(
                UnknownSetting(keyword, cls.name), "from_pretrained", {}, config.assumptions
            )
    return False


def _load(
    run: Machine,
    choose: Callable[[Value], Value],
    config_class: Class | None,
    name: Value,
    args: tuple[Value, ...],
    options: Kwargs,
) -> Value:
    """MISSING if the configuration, or the class for it, is not known."""
    if UNKNOWN_KEYWORDS in options or options.get("output_loading_info"):
        return MISSING
    saved = configs.stored(run, name, options, config_class)
    given = options.get("config")
    config = deep_copy(run, saved if given is None else given)
    if not configs.is_config(config) or not isinstance(cls := choose(config), Class):
        return MISSING

    rest = {key: it for key, it in options.items() if key not in FETCHING and key not in PLACING}
    rest = configs.override(run, config, rest) if given is None else rest
    if given is None and _rejects_keywords(run, cls, config, rest):
        return FAILED
    model = run.invoke(cls, (config, *args), rest)
    if not isinstance(model, Instance) or model.forgotten or "config" not in model.vars:
        return MISSING
    model.assumptions = config.assumptions
    stored = _checkpoint(run, name, options)
    if saved and run.truth(options.get("ignore_mismatched_sizes", False)) is False:
        _check_sizes(run, model, saved, config, stored.shapes)
    _check_family(run, model, stored)
    dtype = _dtype(run, options.get("dtype") or options.get("torch_dtype"), config, stored.dtype)
    _place(model, dtype, _device(run, options.get("device_map")))
    settings = (*map(options.get, QUANTISING), configs.field(run, config, QUANTISING[0]))
    if any(run.truth(it) is not False for it in settings):
        for _, weight in all_tensors(model, buffers=True):
            weight.dtype = weight.device = weight.requires_grad = None
        model.vars[UNCOUNTED] = UNKNOWN
    for _, part in walk(model):
        part.vars["training"] = False
    model.vars[LOADED_IN_EVAL] = True
    return model


def _without_config(run: Machine, cls_name: str, name: Value, options: Kwargs) -> Value:
    if cls_name not in models.LOADERS:
        raise NotKnown
    return models.LOADERS[cls_name](run, name, **options)


def _name_in(args: tuple[Value, ...], options: Kwargs) -> Value:
    return args[0] if args else options.pop("pretrained_model_name_or_path", UNKNOWN)


@class_method(MODEL, "from_pretrained")
def _from_pretrained(run: Machine, cls: Class, /, *args: Value, **options: Value) -> Value:
    name, own = _name_in(args, options), cls.find(CONFIG_CLASS)
    model: Value = MISSING
    if isinstance(own, Class) or "config" in options:
        own = own if isinstance(own, Class) else None
        model = _load(run, lambda config: cls, own, name, args[1:], options)
    if model is MISSING:
        return _without_config(run, cls.name * cls.is_installed, name, options)
    return model


@class_method(MODEL, "_from_config")
def _build(run: Machine, cls: Value, config: Value, **options: Value) -> Value:
    if not isinstance(cls, Class):
        raise NotKnown
    asked = options.get("dtype") or options.get("torch_dtype")
    rest = {key: it for key, it in options.items() if key not in FETCHING and key not in PLACING}
    model = run.invoke(cls, (config,), rest)
    asked = asked or configs.field(run, config, "dtype")
    if asked is not None and isinstance(model, Instance):
        _place(model, _dtype(run, asked, config), run.default_device)
    return model


@class_method(CONFIG, "from_pretrained")
def _config_from_pretrained(run: Machine, cls: Value, /, *args: Value, **options: Value) -> Value:
    name = _name_in(args, options)
    settings = {key: it for key, it in options.items() if key not in FETCHING}
    own = cls if isinstance(cls, Class) else None
    config = None if "return_unused_kwargs" in options else configs.stored(run, name, options, own)
    if config is None:
        return models.settings(run, name, **options)
    configs.override(run, config, settings)
    return config


function("transformers.AutoConfig.from_pretrained")(
    lambda run, /, *args, **options: _config_from_pretrained(run, None, *args, **options)
)


def _families(run: Machine, task: str) -> source.Table:
    return source.auto_table(run, f"MODEL{TASKS[task]}_MAPPING_NAMES")


def _auto_class(run: Machine, auto: str, config: Value) -> Value:
    """The one that the Auto class of this name picks."""
    if not isinstance(config, Instance) or not config.cls.site or config.forgotten:
        return UNKNOWN
    family = str(config.cls.find("model_type")) if config.cls.site.file.is_installed else ""
    families = _families(run, auto.removeprefix("AutoModel"))
    listed = families.get(family, [])
    if not listed and "auto_map" not in config.vars and "text_config" not in config.vars:
        others = [f"AutoModel{it}" for it in TASKS if family in _families(run, it)]
        if others and families:
            fault = NoSuchHead(auto, family, tuple(others))
            run.blame(fault, "from_pretrained", {}, config.assumptions)
    stored_as = members_of(configs.field(run, config, "architectures"))
    name = next((it for it in listed if it in stored_as), listed[0] if listed else "")
    return name and (source.family_class(run, family, name) or source.named_class(run, name))


@function(" ".join(f"AutoModel{task}.from_pretrained" for task in TASKS), "transformers.")
def _auto_from_pretrained(called: str, run: Machine, /, *args: Value, **options: Value) -> Value:
    auto, name = called.partition(".")[0], _name_in(args, options)
    model = _load(run, lambda config: _auto_class(run, auto, config), None, name, args[1:], options)
    return _without_config(run, auto, name, options) if model is MISSING else model


@function(" ".join(f"AutoModel{task}.from_config" for task in TASKS), "transformers.")
def _auto_from_config(called: str, run: Machine, config: Value, **options: Value) -> Value:
    cls = _auto_class(run, called.partition(".")[0], config)
    if isinstance(cls, Class) and isinstance(config, Instance):
        # A composite configuration may stand for its text model.
        text = configs.field(run, config, "text_config")
        config = text if getattr(text, "cls", None) is cls.find(CONFIG_CLASS) else config
    return _build(run, cls, config, **options)
