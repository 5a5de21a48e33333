"""`json`, `yaml` and the readers of TOML."""

from __future__ import annotations

import re
from collections.abc import Callable

from tensorwise.engine.registry import function
from tensorwise.libraries.configs import documents
from tensorwise.libraries.python.files import FileText, OpenFile, open_file
from tensorwise.libraries.tables.records import check_json_layout, json_record
from tensorwise.model.machine import Machine
from tensorwise.model.values.carriers import Carrier
from tensorwise.model.values.containers import Dict, List, map_items
from tensorwise.model.values.objects import External
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value, options_of
from tensorwise.project.readers.json_files import parse_json, read_json
from tensorwise.project.readers.toml_files import parse_toml, read_toml
from tensorwise.project.readers.yaml_files import parse_yaml, read_yaml

_RESOLVERS = "yaml.add_implicit_resolver .add_implicit_resolver .yaml_implicit_resolvers"
_STOCK_LOADER = re.compile(r"yaml\.(\w+\.)?C?(Safe|Full|Unsafe)?Loader")


@function("json.load json.loads ujson.load ujson.loads orjson.loads")
def load_json(run: Machine, source: Value, /, object_hook: Value = None) -> Value:
    def hooked(value: Value) -> Value:
        if isinstance(value, List):
            return List(map_items(hooked, value.items))
        if not isinstance(value, Dict):
            return value
        value.entries.known.update({key: hooked(it) for key, it in value.entries.known.items()})
        return run.call(object_hook, value)

    if isinstance(source, FileText) and source.is_line and object_hook is None:
        return json_record(run, source)
    if not isinstance(source, (OpenFile, FileText, Carrier)):
        raise NotKnown  # a config comes from a file or a flag
    file = documents.whole_file(source)
    try:
        loaded = documents.load(run, source, read_json, parse_json)
    except NotKnown:
        if file is not None:
            check_json_layout(run, file, by_line=False)
        raise
    return loaded if object_hook is None else hooked(loaded)


@function("tomllib.load tomllib.loads tomli.load tomli.loads toml.loads")
def _load_toml(run: Machine, source: Value, /) -> Value:
    return documents.load(run, source, read_toml, parse_toml)


function("toml.load")(lambda run, f: _load_toml(run, opened(run, f)))


def opened(run: Machine, source: Value) -> OpenFile:
    """For the calls that take a path or an open file."""
    return source if isinstance(source, OpenFile) else open_file(run, source)


@function("yaml.safe_load yaml.full_load yaml.unsafe_load")
def load_yaml(run: Machine, stream: Value) -> Value:
    return documents.load(run, stream, read_yaml, parse_yaml, _as_pyyaml_reads(run))


@function("yaml.load")
def _load_with(run: Machine, stream: Value, Loader: Value = None) -> Value:
    names = [it.name if isinstance(it, External) else "" for it in options_of(Loader)]
    if Loader is not None and not all(map(_STOCK_LOADER.fullmatch, names)):
        raise NotKnown
    return load_yaml(run, stream)


def _as_pyyaml_reads(run: Machine) -> Callable[[str], Value]:
    """Programs teach PyYAML to read `1e-3`, and may do so in any module that they import."""

    def exponent(text: str) -> Value:
        sources = (run.workspace.parsed(it) for it in list(run.modules) if it.suffix == ".py")
        is_taught = run.facts.uses(_RESOLVERS, run.entry, *sources)
        return UNKNOWN if is_taught else str(text)

    return exponent
