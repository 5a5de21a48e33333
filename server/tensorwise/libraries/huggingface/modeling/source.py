"""What a name is in the installed transformers.

A family's own files are read. Of the machinery around them, we model what is in `INSIDE`, and take
the rest to leave its arguments alone.
"""

from __future__ import annotations

import re
from functools import lru_cache, reduce
from operator import or_

from tensorwise.engine.flow import escape
from tensorwise.engine.installed import names
from tensorwise.engine.registry import NAMES, RESOLVERS
from tensorwise.libraries.huggingface import declarations
from tensorwise.libraries.huggingface.modeling import outputs
from tensorwise.model.machine import Machine
from tensorwise.model.names import PRETRAINED_MODEL
from tensorwise.model.values.objects import Builtin, Class, Descriptor, External, Function
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value
from tensorwise.project.library_source import LibraryFile, LibrarySource

PACKAGE = "transformers"
# What stands in for a name in the library's own code, and not in the program's.
INSIDE: dict[str, Value] = {}
# What stands in for a class when the library is not installed.
WITHOUT: dict[str, Value] = {}
BASES = (PRETRAINED_MODEL, "transformers.PreTrainedConfig", "transformers.ModelOutput")
_READ = re.compile(
    r"transformers\.(models\.(?!auto\b)\w+\.(?!token|proc|image_|video_|feat|gener)\w+"
    r"|modeling_(outputs|layers)|pytorch_utils|loss\.loss_(utils|ctc))"
)
_ROTARY = re.compile(r"^class (\w+RotaryEmbedding)\b(.*?)(?=^[^\s)])", re.MULTILINE | re.DOTALL)
_MAY_BE_MODEL = re.compile(
    r"[A-Z]\w*(Config|Model|For[A-Z]|Output|WithProjection|Encoder|Reader)\w*"
)
_ROW = re.compile(r'^ {4,12}\(?\s*"([\w.-]+)"[,:]\s*[(\[]?\s*("(?:(?!"[\w.-]+":)[^)\]])*)', re.M)
Table = dict[str, list[str]]


def installed(run: Machine) -> LibrarySource | None:
    """None too if the project is written for an older release."""
    return declarations.installed(run) and names.source_of(run, PACKAGE)


@lru_cache(64)
def table(source: LibrarySource | None, module: str, name: str) -> Table:
    """One of a module's long literal tables from names to names, without parsing the module."""
    text = source.text(module) if source else ""
    start = rf"^{name}(?:(?::[^\n]*)? = (?:OrderedDict[^\n]*\(|\{{)|\.update\()$"
    listed = _ROW.findall(
        "".join(re.findall(start + r"(.*?)^[)}]", text, re.MULTILINE | re.DOTALL))
    )
    return {key: re.findall(r'"([\w.-]+)"', names) for key, names in listed}


def auto_table(run: Machine, name: str) -> Table:
    """By `model_type`."""
    files = ["modeling_auto"] * name.startswith("MODEL") or ["auto_mappings", "configuration_auto"]
    tables = (table(installed(run), f"{PACKAGE}.models.auto.{it}", name) for it in files)
    return reduce(or_, tables)


def family_class(run: Machine, family: str, name: str) -> Class | None:
    special = auto_table(run, "SPECIAL_MODEL_TYPE_TO_MODULE_NAME").get(family)
    source, package = installed(run), special[0] if special else family.replace("-", "_")
    kind = "configuration" if name.endswith("Config") else "modeling"
    for module in source.modules_under(f"{PACKAGE}.models.{package}") if source else ():
        if f".{kind}_" in module and source and f"\nclass {name}(" in source.text(module):
            found = member(run, module, name)
            return found if isinstance(found, Class) else None
    return None


def named_class(run: Machine, name: str) -> Class | None:
    """A family's classes start as its configuration does."""
    configs = auto_table(run, "CONFIG_MAPPING_NAMES").items()
    stems = ((listed[0].removesuffix("Config"), family) for family, listed in configs)
    families = sorted((-len(stem), family) for stem, family in stems if name.startswith(stem))
    return next(filter(None, (family_class(run, family, name) for _, family in families)), None)


def member(run: Machine, dotted: str, name: str) -> Value:
    """MISSING if the module is not read, or lacks the name."""
    module = names.module_named(run, dotted) if _READ.fullmatch(dotted) else None
    if module is None:
        return MISSING
    if module.scope is None:
        scope, text = module.load(run), module.file.text
        decorators = set(re.findall(r"^ *@(\w+)", text, re.MULTILINE))
        ours = re.findall(
            r"^from (?:\.|transformers|huggingface_hub)\S* import (\([^)]*|.*)", text, re.M
        )
        imported = set(re.findall(r"\w+", " ".join(ours)))
        scope.vars |= dict.fromkeys(decorators & imported, _DECORATOR)
        scope.vars |= {it: INSIDE[it] for it in ("getattr", "hasattr")}
        learnt = {name for name, body in _ROTARY.findall(text) if "Parameter(" in body}
        rotary = {it for it in scope.vars if it.endswith("RotaryEmbedding")} - learnt
        scope.vars |= dict.fromkeys(rotary, INSIDE["RotaryEmbedding"])
    return module.written(run, name)


def _unchanged(run: Machine, /, *args: Value, **options: Value) -> Value:
    return args[0] if args and isinstance(args[0], (Class, Function, Descriptor)) else _DECORATOR


_DECORATOR = Builtin("transformers.decorator", _unchanged)


def unread(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
    return escape.unknown_from(*args, *kwargs.values())


# They add no layer, but only ways to generate or to reach one.
_MIXINS = re.compile(r"\w+GenerationMixin|EmbeddingAccessMixin")
_MIXIN = Class("transformers.Mixin")
_MIXIN.vars |= dict.fromkeys(
    "generate prepare_inputs_for_generation get_input_embeddings set_input_embeddings".split(),
    UNKNOWN,
)


def _resolve(run: Machine, owner: str, name: str) -> Value:
    file = run.frame.file
    is_inside = isinstance(file, LibraryFile) and file.package == PACKAGE
    if is_inside and name in INSIDE:
        return INSIDE[name]
    if is_inside and _MIXINS.fullmatch(name):
        return _MIXIN
    if not is_inside and not _MAY_BE_MODEL.fullmatch(name):
        return MISSING
    if (found := NAMES.get(f"{PACKAGE}.{name}", MISSING)) is not MISSING:
        return found
    if installed(run) is None:
        if owner == f"{PACKAGE}.modeling_outputs":
            return Builtin(f"{owner}.{name}", outputs.of_unread_class)
        return WITHOUT.get(name, MISSING)
    if name.startswith("Auto"):
        return External(f"{PACKAGE}.{name}")
    found = member(run, owner, name)
    if found is MISSING and owner.split(".")[1:2] in ([], ["models"]):
        found = named_class(run, name) or MISSING
    if is_inside:
        is_function = found is MISSING and name.islower() and owner != f"{PACKAGE}.utils"
        return Builtin(f"{PACKAGE}.{name}", unread) if is_function else found
    return found if isinstance(found, Class) and any(map(found.inherits, BASES)) else MISSING


names.read_from_source(PACKAGE)
RESOLVERS[PACKAGE] = _resolve
