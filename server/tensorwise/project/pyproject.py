"""Reads `[tool.tensorwise]`."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache

from tensorwise.base.nearest import unknown
from tensorwise.base.results import Problem
from tensorwise.base.source import Source
from tensorwise.project.options import KEYS, Options, read_options

_TABLE = "[tool.tensorwise]"


def has_table(text: str) -> bool:
    """A broken file may have been meant to."""
    try:
        return _table(text) is not None
    except ValueError:
        return "tool.tensorwise" in text


def read_table(config: Source, codes: Collection[str], problems: list[Problem]) -> Options | None:
    def complain(message: str, line: int | None) -> None:
        problems.append(Problem(config.path, message, line, in_settings=True))

    try:
        table = _table(config.text)
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        message = f"is not valid TOML, so its settings are not used: {error}"
        complain(message, int(line[1]) if line else None)
        return None
    if table is None:
        return None
    if not isinstance(table, Mapping):
        complain(f"{_TABLE} must be a table", _line_of(config))
        return None
    strange = [key for key in table if key not in KEYS]
    for key in strange:
        complain(f"{_TABLE} has {unknown('key', key, KEYS)}", _line_of(config, key))
    options, mistakes = read_options(table, config.path.parent, codes)
    for key, word, complaint in mistakes:
        complain(f"{_TABLE} `{key}` {complaint}", _line_of(config, key, word))
    return replace(options, lost_fence=True) if strange else options


def _table(text: str) -> object:
    tools = parse_toml(text).get("tool") if "tensorwise" in text else None
    return tools.get("tensorwise") if isinstance(tools, dict) else None


@lru_cache(maxsize=32)
def parse_toml(text: str) -> Mapping[str, object]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(text)


def _line_of(config: Source, *words: str) -> int | None:
    """The parser keeps no positions, so each word is looked for after the one before it."""
    patterns = [r"(?:tool\.|^\s*)tensorwise\b"]
    patterns += [rf"(?<![\w/-]){re.escape(word)}(?![\w/-])" for word in words]
    found = None
    for pattern in patterns:
        later = range(found or 1, len(config.lines) + 1)
        lines = (n for n in later if re.search(pattern, config.line(n).partition("#")[0]))
        found = next(lines, found)
    return found
