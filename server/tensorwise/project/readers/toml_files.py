"""TOML. Only the values on a line of the form `key = value` or `key = [values]` have places."""

from __future__ import annotations

import re
from pathlib import Path
from typing import BinaryIO

from tensorwise.project import pyproject
from tensorwise.project.readers.documents import (
    MAX_CONFIG_BYTES,
    Document,
    Keys,
    Places,
    read_text,
    summarised,
)

_SCALAR = re.compile(r""""[^"\\\n]*"|'[^'\n]*'|[\w.+-]+""")
_LINE = re.compile(
    rf"""^[ \t]*(?:\[(?P<table>.*)\]|(?P<key>[\w.-]+)[ \t]*=[ \t]*
    (?:(?P<one>{_SCALAR.pattern})|\[(?P<many>[\w.+, \t-]*)\]))[ \t]*(?:\#.*)?\r?$""",
    re.MULTILINE | re.VERBOSE,
)


def read_toml(file: BinaryIO, path: Path, encoding: str = "utf-8") -> Document:
    return parse_toml(path, read_text(file, encoding, MAX_CONFIG_BYTES))


def parse_toml(path: Path, text: str) -> Document:
    try:
        data = pyproject.parse_toml(text)
    except (ValueError, RecursionError):
        raise ValueError("is not valid TOML") from None
    has_long_strings = '"""' in text or "'''" in text  # whose lines may look like settings
    return Document(path, text, summarised([data]), {} if has_long_strings else _places(text))


def _places(text: str) -> Places:
    places: Places = {}
    table: Keys = ()
    for line in _LINE.finditer(text):
        if line["table"] is not None:
            table = tuple(part.strip() for part in line["table"].split("."))
            continue
        keys = (*table, *line["key"].split("."))
        if line["one"] is not None:
            places[keys] = line.span("one")
        else:
            for position, item in enumerate(_SCALAR.finditer(text, *line.span("many"))):
                key = (*keys, position)
                places[key] = item.span()
    return places
