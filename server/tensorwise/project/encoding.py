"""Results as JSON. Decoding makes only the plain classes of the modules that it is given."""

from __future__ import annotations

import json
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

_CONTAINERS = (list, tuple, set, frozenset)
_PLAIN = {str, int, float, bool, type(None)}


def encode(value: Any) -> Any:
    """Equal values give equal JSON. An object is a list that starts with the name of its class."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, Path):
        return ["Path", str(value)]
    if isinstance(value, Enum):
        parts = [value.value]
    elif isinstance(value, (set, frozenset)):
        parts = sorted(map(encode, value), key=json.dumps)
    elif isinstance(value, (list, tuple)):
        parts = [it if type(it) in _PLAIN else encode(it) for it in value]
    elif kind is dict:
        parts = [encode(it) for pair in value.items() for it in pair]
    else:
        parts = [encode(getattr(value, name)) for name in value.__dataclass_fields__]
    return [kind.__name__, *parts]


class Decoder:
    def __init__(self, *modules: ModuleType) -> None:
        classes = (it for module in modules for it in vars(module).values() if isinstance(it, type))
        plain = (it for it in classes if is_dataclass(it) or issubclass(it, (Enum, tuple)))
        self._makers: dict[str, Any] = {
            **{it.__name__: it for it in plain},
            **{it.__name__: lambda *parts, kind=it: kind(parts) for it in _CONTAINERS},
            "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
            "Path": cache(Path),
        }

    def decode(self, data: list[Any]) -> Any:
        parts = [self.decode(it) if type(it) is list else it for it in data[1:]]
        return self._makers[data[0]](*parts)
