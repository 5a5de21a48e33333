"""What the models of diffusers are wrapped in: their config, their outputs, and hooks."""

from __future__ import annotations

from tensorwise.engine.installed import names
from tensorwise.engine.language.calls import bind_arguments
from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import NAMES, function, harmless, library_class, method
from tensorwise.libraries.installed.entry_points import do_nothing, give_back
from tensorwise.libraries.torch.modules import MODULE
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.objects import Builtin, Descriptor, Function, Instance
from tensorwise.model.values.unknown import UNKNOWN, Value

CONFIG = "_internal_dict"
CONFIGURED = "diffusers.configuration_utils.ConfigMixin"
MODEL = "diffusers.models.modeling_utils.ModelMixin"

names.read_from_source("diffusers")


def _register(run: Machine, self: Instance, /, **settings: Value) -> None:
    config = self.vars.get(CONFIG)
    before = config.data.entries.known if isinstance(config, DictLike) else {}
    run.heap.bind(self, CONFIG, DictLike(Dict(dict([*before.items(), *settings.items()]))))


@function("diffusers.configuration_utils.register_to_config")
def _keeping_arguments(run: Machine, init: Value) -> Value:
    def initialise(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> Value:
        bound = bind_arguments(init, (self, *args), kwargs) if isinstance(init, Function) else None
        _register(run, self, **dict(list((bound or {}).items())[1:]))
        return run.invoke(init, (self, *args), kwargs)

    return Builtin("__init__", initialise)


def _setting(run: Machine, self: Instance, name: Value) -> Value:
    config = self.vars.get(CONFIG)
    return run.item(config, name) if isinstance(config, DictLike) else UNKNOWN


NAMES[f"{CONFIGURED}.register_to_config"] = Builtin("register_to_config", _register)
for _owner in (CONFIGURED, MODEL):
    NAMES[f"{_owner}.__getattr__"] = Builtin("__getattr__", _setting)
NAMES[f"{MODEL}.from_pretrained"] = Descriptor("staticmethod", Builtin("from_pretrained", harmless))
for _name in ("to", "cuda", "half", "float"):  # they only warn of quantized weights
    NAMES[f"{MODEL}.{_name}"] = MODULE.vars[_name]


@method(library_class("diffusers.utils.outputs.BaseOutput"), "__getitem__")
def _field(run: Machine, self: Instance, key: Value) -> Value:
    given = tuple(value for value in self.vars.values() if value is not None)
    return self.vars.get(key, UNKNOWN) if isinstance(key, str) else run.item(given, key)


do_nothing("diffusers.utils.deprecation_utils.deprecate")
give_back(
    """diffusers.utils.accelerate_utils.apply_forward_hook
    diffusers.utils.torch_utils.maybe_allow_in_graph"""
)
function("diffusers.utils.import_utils.is_torch_available")(lambda run: True)
for _name in ("torch_npu", "torch_xla", "xformers"):  # they offer other ways to the same result
    function(f"diffusers.utils.import_utils.is_{_name}_available")(lambda run: False)
