"""timm's registry, and its loading and initialising of weights."""

from __future__ import annotations

import ast
import re
from contextlib import suppress

from tensorwise.engine import files
from tensorwise.engine.installed import names
from tensorwise.engine.language.imports import UserModule
from tensorwise.engine.registry import constant, function, harmless
from tensorwise.libraries.installed.entry_points import (
    do_nothing,
    give_back,
    prefer_source,
    registered,
)
from tensorwise.libraries.torch.checkpoints import saving, state
from tensorwise.libraries.torch.checkpoints.values import Checkpoint
from tensorwise.libraries.vision.backbones import TIMM_FACTORIES
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, StateKey
from tensorwise.model.values.objects import Function
from tensorwise.model.values.unknown import MISSING, SOME_BOOL, UNKNOWN, NotKnown, Value

REGISTRY = "timm.models._registry"
OWN_MODELS = "timm.<registered>."  # among the program's patches
MAX_PACKAGE_DEPTH = 3
_LOADING = ("pretrained", "checkpoint_path", "cache_dir")
_WEIGHTS = ("state_dict_ema", "model_ema", "state_dict", "model")  # in the order of preference
_FACTORY = re.compile(r"@register_model\s+def (?P<function>\w+)")

names.read_from_source("timm.models timm.layers timm.loss")
names.read_from_source("timm.data.IMAGENET timm.data.constants timm.data.config timm.data.resolve_")


@function(f"{REGISTRY}.register_model")
def _register(run: Machine, fn: Value) -> Value:
    if isinstance(fn, Function) and not fn.file.is_installed:
        run.heap.patches.vars[OWN_MODELS + fn.name] = fn  # a lazy import is not taken back either
    return fn


def _import_registering_modules(run: Machine) -> None:
    """A program may import a module only so that its models are registered, even over timm's."""
    for _ in range(MAX_PACKAGE_DEPTH):
        for path, module in list(run.modules.items()):
            if isinstance(module, UserModule) and module.scope is None and path.suffix == ".py":
                is_package = path.name == "__init__.py"
                if is_package or "register_model" in run.workspace.parsed(path).text:
                    module.load(run)


for _name in TIMM_FACTORIES.split():
    prefer_source(_name, _LOADING, _import_registering_modules)


def _factory(run: Machine, name: Value) -> Value:
    if not isinstance(name, str):
        return MISSING
    name = name.partition(".")[0]
    if OWN_MODELS + name in run.heap.patches.vars:
        return run.heap.patches.vars[OWN_MODELS + name]
    if dotted := registered(run, "timm.models", _FACTORY).get(name):
        if module := names.module_named(run, dotted.rpartition(".")[0]):
            module.run_calls(run)
        return names.definition(run, dotted)
    renamed = _new_name(run, name)
    shim = names.definition(run, f"{REGISTRY}._deprecated_model_shim") if renamed else MISSING
    current, _, tag = renamed.partition(".")
    return shim if shim is MISSING else run.call(shim, name, _factory(run, current), tag)


def _new_name(run: Machine, name: str) -> str:
    source = names.source_of(run, "timm")
    entry = re.compile(rf"'{re.escape(name)}':\s*'([\w.]+)'")
    for module in source.modules_under("timm.models") if source else ():
        renames = (
            source.text(module).partition("\nregister_model_deprecations(")[2] if source else ""
        )
        if (found := entry.search(renames)) and found[1].partition(".")[0] != name:
            return found[1]
    return ""


@function(f"{REGISTRY}.model_entrypoint")
def _entry_point(run: Machine, model_name: Value, module_filter: Value = None) -> Value:
    found = _factory(run, model_name)
    return UNKNOWN if found is MISSING else found


# Code that we have not seen may register any other.
function(f"{REGISTRY}.is_model")(lambda run, name: _factory(run, name) is not MISSING or SOME_BOOL)


@function(f"{REGISTRY}.get_pretrained_cfg")
def _pretrained_cfg(run: Machine, model_name: Value, allow_unregistered: Value = True) -> Value:
    """A module lists hundreds, so only the entries of this one model are evaluated."""
    name, _, tag = model_name.partition(".") if isinstance(model_name, str) else ("", "", "")
    dotted = registered(run, "timm.models", _FACTORY).get(name, "")
    module = names.module_named(run, dotted.rpartition(".")[0]) if dotted else None
    if module is None or OWN_MODELS + name in run.heap.patches.vars:
        return UNKNOWN
    makers = module.file.makers.get("default_cfgs", [])
    written = module.file.memo(_entries, makers[0]) if makers else {}
    cfgs = Dict()
    for key, node in written.items():
        if key.partition(".")[0] == name and tag in ("", key.partition(".")[2].rstrip("*")):
            run.set_item(cfgs, key, module.evaluate(run, node))
    if run.truth(cfgs):
        listed = run.call(names.definition(run, f"{REGISTRY}.generate_default_cfgs"), cfgs)
    elif written and len(makers) == 1:
        return UNKNOWN if tag else None
    else:
        listed = module.attribute(run, "default_cfgs")
    found = run.call_method(listed, "get", name)
    return run.item(run.attribute(found, "cfgs"), tag) if tag else run.attribute(found, "default")


def _entries(statement: ast.stmt) -> dict[str, ast.expr]:
    """Empty unless they are all written out."""
    table = getattr(statement, "value", None)
    table = table.args[0] if isinstance(table, ast.Call) and table.args else table
    if not isinstance(table, ast.Dict):
        return {}
    keys = [str(key.value) for key in table.keys if isinstance(key, ast.Constant)]
    return dict(zip(keys, table.values, strict=True)) if len(keys) == len(table.keys) else {}


@function("timm.models._manipulate.named_apply")
def _named_apply(run: Machine, fn: Value, module: Value, *args: Value, **kwargs: Value) -> Value:
    """Within timm it only initialises weights."""
    if run.frame.outside:
        return module
    written = names.definition(run, "timm.models._manipulate.named_apply")
    return run.invoke(written, (fn, module, *args), kwargs)


@function("timm.models._helpers.load_checkpoint")
def _load_checkpoint(
    run: Machine, model: Value, checkpoint_path: Value, *args: Value, **options: Value
) -> Value:
    path = files.spelling(checkpoint_path)
    if args or options.keys() - {"strict"} or not isinstance(path, str):
        return UNKNOWN
    with suppress(NotKnown):
        held = None if path.endswith(".npy") else saving.load(run, path, "cpu", weights_only=False)
        if isinstance(held, Checkpoint) and held.entries.others is MISSING:
            known = held.entries.known
            held = next((known[key] for key in _WEIGHTS if known.get(key) is not None), held)
        if isinstance(held, Checkpoint):
            named = held.entries.named
            if not any("_orig_mod." in key for key in named):  # releases differ about that
                bare: dict[Value, Value] = {
                    StateKey(key.removeprefix("module.")): it for key, it in named.items()
                }
                held = Checkpoint(run.site, bare, held.entries.others, held.rests_on)
                state.load_state_dict(run, model, held, options.get("strict", True))
    return UNKNOWN


do_nothing(
    """timm.models._builder.load_pretrained timm.models._builder.load_custom_pretrained
    timm.models._efficientnet_builder.efficientnet_init_weights
    timm.models._efficientnet_builder._log_info_if timm.layers.weight_init.variance_scaling_
    timm.layers.weight_init.lecun_normal_ timm.models._input.update_model_args
    timm.models._registry.register_model_deprecations"""
)
give_back(
    """timm.layers.weight_init.trunc_normal_ timm.layers.weight_init.trunc_normal_tf_
    timm.layers._fx.register_notrace_module timm.layers._fx.register_notrace_function
    timm.models._features_fx.register_notrace_module
    timm.models._features_fx.register_notrace_function"""
)
for _name in ("silu", "hardswish", "hardsigmoid", "mish"):  # every supported torch has them
    constant(f"timm.layers.create_act._has_{_name}", True)
function("timm.models._prune.adapt_model_from_file")(harmless)
# An environment variable picks between two ways to the same result.
function("timm.layers.config.use_fused_attn")(lambda run, experimental=False: not experimental)
