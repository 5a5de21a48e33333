"""Configurations: the fields and defaults of each family's own class, on a base that we model."""

from __future__ import annotations

from typing import Any, TypeGuard

from tensorwise.engine import files
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import (
    NAMES,
    function,
    getter,
    harmless,
    library_class,
    method,
    setter,
)
from tensorwise.libraries.huggingface import declarations, hub
from tensorwise.libraries.huggingface.modeling import source
from tensorwise.libraries.python.copying import deep_copy
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, items_of
from tensorwise.model.values.dims import as_dim
from tensorwise.model.values.joins import is_opaque, join
from tensorwise.model.values.objects import (
    Builtin,
    Class,
    Descriptor,
    Instance,
    Kwargs,
    Modelled,
    is_a,
)
from tensorwise.model.values.unknown import MISSING, SOME_STR, UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of

CONFIG = library_class("transformers.PreTrainedConfig transformers.PretrainedConfig")
CONFIG.vars.update(
    dict.fromkeys(("architectures", "dtype", "problem_type", "_experts_implementation")),
    model_type="",
    output_hidden_states=False,
    output_attentions=False,
    return_dict=True,
    is_encoder_decoder=False,
    chunk_size_feed_forward=0,
    _attn_implementation="eager",
    name_or_path=SOME_STR,
)
# Before version 5 every family had these, and not only those that declare them.
FORMER_FIELDS: Kwargs = {
    **dict.fromkeys("pad_token_id bos_token_id eos_token_id decoder_start_token_id".split()),
    **dict.fromkeys("is_decoder add_cross_attention torchscript".split(), False),
    "tie_word_embeddings": True,
}
LABELS, NAMES_OF_LABELS = "<labels>", "<id2label>"
OPEN = "<open>"  # it was given fields of which we do not know the names
PER_LAYER = "<per layer>"
FILE = "config.json"
MAX_DEPTH = 6
CONFIG.vars |= {LABELS: 2, NAMES_OF_LABELS: None}


def is_config(value: Value) -> TypeGuard[Instance]:
    return is_a(value, CONFIG)


def field(run: Machine, config: Value, name: str, default: Value = None) -> Value:
    """`getattr(config, name, default)`, as the library's own code means it."""
    present = has_field(run, config, name)
    if present is False:
        return default
    value = run.attribute(config, name)
    return value if present is True else join(value, default)


def has_field(run: Machine, owner: Value, name: Value) -> Value:
    """The library asks only for what its own classes set, and we know all of that."""
    if isinstance(owner, Instance) and isinstance(name, str) and not owner.forgotten:
        if OPEN not in owner.vars and name not in owner.doubtful and not owner.cls.opaque:
            return owner.vars.get(name, owner.cls.find(name)) is not MISSING
    return run.call(NAMES["builtins.hasattr"], owner, name)


def _get(run: Machine, owner: Value, name: Value, default: Value = MISSING) -> Value:
    if isinstance(name, str) and default is not MISSING:
        return field(run, owner, name, default)
    return run.call(NAMES["builtins.getattr"], owner, name)


source.INSIDE["hasattr"] = Builtin("builtins.hasattr", has_field)
source.INSIDE["getattr"] = Builtin("builtins.getattr", _get)


def _alias(name: str) -> Descriptor:
    return Descriptor(
        "property",
        Builtin(name, lambda run, self: run.attribute(self, name)),
        Builtin(name, lambda run, self, value: run.set_attribute(self, name, value)),
    )


CONFIG.vars |= {"torch_dtype": _alias("dtype"), "use_return_dict": _alias("return_dict")}


@method(CONFIG, "__init_subclass__")
def _declare(run: Machine, cls: Class) -> None:
    aliases = cls.vars.get("attribute_map")
    for alias, name in aliases.entries.known.items() if isinstance(aliases, Dict) else ():
        if isinstance(alias, str) and isinstance(name, str) and alias != name:
            if alias in cls.vars and not isinstance(cls.vars[alias], Descriptor):
                cls.vars.setdefault(name, cls.vars[alias])
            cls.vars[alias] = _alias(name)


@method(CONFIG, "__init__")
def _initialise(run: Machine, self: Instance, /, **given: Value) -> None:
    run.last_work = run.steps
    declared = self.cls.fields
    if given.pop(UNKNOWN_KEYWORDS, MISSING) is not MISSING:
        given = _anything(self) | given
    if declarations.is_since(run, 5) is False:
        given = {k: v for k, v in FORMER_FIELDS.items() if k not in self.vars} | given
    for name in [name for name in given if name in declared]:
        run.set_attribute(self, name, given.pop(name))
    run.invoke(run.attribute(self, "__post_init__"), (), given)


def _anything(config: Instance) -> Kwargs:
    names = (*config.cls.fields, "num_labels", "problem_type", "output_hidden_states", OPEN)
    return dict.fromkeys(names, UNKNOWN)


@method(CONFIG, "__post_init__")
def _finish(run: Machine, self: Instance, /, **given: Value) -> None:
    parts = self.cls.find("sub_configs_defaults")
    for name, spec in parts.entries.known.items() if isinstance(parts, Dict) else ():
        if isinstance(name, str):
            run.heap.bind(self, name, _part(run, name, spec, run.attribute(self, name)))
    if "rope_parameters" in self.cls.fields:
        run.heap.bind(self, "rope_parameters", Dict(others=UNKNOWN))  # only attention reads it
    if given.get("id2label") is not None:
        given.pop("num_labels", None)
    given.pop("attn_implementation", None)
    run.heap.bind(self, NAMES_OF_LABELS, self.vars.get(NAMES_OF_LABELS, UNKNOWN))
    set_fields(run, self, given)


def _part(run: Machine, name: str, spec: Value, given: Value) -> Value:
    """A sub-configuration, such as `text_config`."""
    if is_config(given):
        return given
    known = spec.entries.known if isinstance(spec, Dict) else {"config_class": spec}
    if given is None and known.get("optional") is True:
        return None
    fields = (known.get("init_kwargs") or Dict()) if given is None else given
    if not isinstance(fields, Dict) or name == "backbone_config":
        return UNKNOWN
    options, cls = keywords_of(fields), known.get("config_class")
    if not isinstance(cls, Class):
        cls = config_class(run, options.get("model_type", known.get("model_type")))
    return UNKNOWN if cls is None else run.invoke(cls, (), options)


source.INSIDE["SubConfigSpec"] = Builtin(
    "transformers.SubConfigSpec",
    lambda run, config_class, **rest: Dict(dict([("config_class", config_class), *rest.items()])),
)


def set_fields(run: Machine, config: Instance, given: Kwargs) -> None:
    if UNKNOWN_KEYWORDS in given:
        given = _anything(config) | given
    for name, value in given.items():
        run.set_attribute(config, name, value)


getter(CONFIG, "num_labels")(lambda run, self: run.attribute(self, LABELS))
getter(CONFIG, "id2label")(lambda run, self: run.attribute(self, NAMES_OF_LABELS))


@setter(CONFIG, "num_labels")
def _count_labels(run: Machine, self: Instance, count: Value) -> None:
    run.heap.bind(self, LABELS, as_dim(count))
    run.heap.bind(self, NAMES_OF_LABELS, UNKNOWN)


@setter(CONFIG, "id2label")
def _name_labels(run: Machine, self: Instance, names: Value) -> None:
    if names is not None:
        is_sized = isinstance(names, Dict) or items_of(names) is not None
        run.heap.bind(self, LABELS, run.length(names) if is_sized else as_dim(UNKNOWN))
        run.heap.bind(self, NAMES_OF_LABELS, names)


class PerLayer(Modelled):
    """`per_layer_config`: the configuration with the settings of one layer."""

    def __init__(self, config: Instance) -> None:
        self.config = config

    def item(self, run: Machine, index: Value) -> Value:
        changes = self.config.vars.get(PER_LAYER)
        if changes is None:
            return self.config if isinstance(index, (int, str)) else UNKNOWN
        kinds = items_of(field(run, self.config, "layer_types"))
        if isinstance(index, str) and isinstance(kinds, tuple) and index in kinds:
            index = kinds.index(index)
        is_known = isinstance(changes, Dict) and changes.entries.others is MISSING
        if not is_known or not isinstance(index, int) or index < 0:
            return UNKNOWN
        assert isinstance(changes, Dict)
        config = run.call(NAMES["copy.copy"], self.config)
        for layer, own in changes.entries.known.items():
            if str(layer).lstrip("0") == str(index).lstrip("0"):
                run.call_method(config, "update", own)
        return config


getter(CONFIG, "per_layer_config")(lambda run, self: PerLayer(self))
setter(CONFIG, "per_layer_config")(lambda run, self, value: run.heap.bind(self, PER_LAYER, value))
getter(CONFIG, "label2id")(harmless)
method(CONFIG, "to_dict to_diff_dict to_json_string to_json_file")(harmless)
method(CONFIG, "update_from_string")(lambda run, self, text: escape.forget(run, self))


@method(CONFIG, "__setattr__")
def _set(run: Machine, self: Instance, name: Value, value: Value) -> None:
    if not isinstance(name, str):
        escape.forget(run, self)
    elif getattr(self.cls.find(name), "setter", None) is not None:
        run.set_attribute(self, name, value)
    else:
        run.heap.bind(self, name, value)


@method(CONFIG, "update")
def _update(run: Machine, self: Instance, changes: Value) -> None:
    set_fields(run, self, keywords_of(changes))


@method(CONFIG, "get_text_config")
def text_config(run: Machine, self: Value, decoder: Value = None, encoder: Value = None) -> Value:
    parts = (field(run, self, name) for name in ("text_config", "decoder", "text_encoder"))
    return next((part for part in parts if part is not None), self)


@method(CONFIG, "save_pretrained")
def save(run: Machine, self: Value, save_directory: Value, **options: Value) -> Value:
    """Returns the copy that stands for the file."""
    saved = deep_copy(run, self)
    if isinstance(folder := files.spelling(save_directory), str):
        files.write(run, f"{folder}/{FILE}", saved)
    return saved


def config_class(run: Machine, family: Value) -> Class | None:
    names = source.auto_table(run, "CONFIG_MAPPING_NAMES").get(str(family))
    return source.family_class(run, str(family), names[0]) if names else None


def lifted(data: Any, depth: int = 0) -> Value:
    if depth > MAX_DEPTH:
        return UNKNOWN
    if isinstance(data, dict):
        return Dict({name: lifted(it, depth + 1) for name, it in data.items()})
    return List([lifted(it, depth + 1) for it in data]) if isinstance(data, list) else data


def written(run: Machine, name: Value) -> Value:
    """What the program has saved under this name; MISSING if nothing."""
    folder = files.spelling(name)
    return files.written(run, f"{folder}/{FILE}") if isinstance(folder, str) else MISSING


def _built(run: Machine, cls: Class | None, fields: Kwargs) -> Instance | None:
    with run.muting():
        config = cls and run.invoke(cls, (), fields)
    return config if isinstance(config, Instance) else None


def stored(run: Machine, name: Value, options: Kwargs, cls: Class | None = None) -> Instance | None:
    """The configuration of a checkpoint, as a `cls` if that is given. None if it is not known."""
    if (saved := written(run, name)) is not MISSING:
        saved = deep_copy(run, saved)
        if not isinstance(saved, Instance) or saved.forgotten or not is_config(saved):
            return None
        if cls is None or cls is saved.cls:
            return saved
        return _built(run, cls, {k: v for k, v in saved.vars.items() if k.isidentifier()})
    fields = hub.settings_in(run, hub.folder_of(run, name, options), FILE)
    if fields is None or ("auto_map" in fields and options.get("trust_remote_code")):
        return None
    own = config_class(run, fields.get("model_type"))
    if cls not in (None, own) and own is not None and cls is not None:
        parts = (it for it in fields.values() if isinstance(it, dict))
        fields = next(
            (it for it in parts if it.get("model_type") == cls.find("model_type")), fields
        )
    given = {key: lifted(it) for key, it in fields.items() if key != "model_type"}
    if isinstance(names := given.get("id2label"), Dict):
        given["id2label"] = Dict(dict(enumerate(names.entries.known.values())))
    config = _built(run, cls or own, given)
    if config is not None and hub.is_local(run, name):
        config.assumptions = files.rests_on(run, f"{files.spelling(name)}/{FILE}")
    return config


def override(run: Machine, config: Instance, options: Kwargs) -> Kwargs:
    """Sets those that the configuration has. Returns the others."""
    own = {
        name: value
        for name, value in options.items()
        if name == UNKNOWN_KEYWORDS or has_field(run, config, name) is not False
    }
    set_fields(run, config, own)
    if "num_labels" in own and "id2label" in own:  # where they disagree, so do the versions
        named = run.length(own["id2label"]) if not is_opaque(own["id2label"]) else None
        if named != own["num_labels"] and isinstance(named, int):
            run.heap.bind(config, LABELS, as_dim(UNKNOWN))
    return {name: value for name, value in options.items() if name not in own}


@function("transformers.AutoConfig.for_model")
def _for_model(run: Machine, model_type: Value, **given: Value) -> Value:
    if (cls := config_class(run, model_type)) is None:
        raise NotKnown
    return run.invoke(cls, (), given)
