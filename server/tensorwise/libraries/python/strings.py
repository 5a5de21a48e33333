"""Strings, and the builtins that only show a value."""

from __future__ import annotations

import re
from collections.abc import Callable
from string import Formatter

from tensorwise.engine import drawing, files
from tensorwise.engine.language.operators import MAX_TEXT
from tensorwise.engine.language.sequences import is_constant
from tensorwise.engine.registry import function, harmless, method
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List, Many, count_of
from tensorwise.model.values.devices import SOME_GPU, Device
from tensorwise.model.values.dims import assumptions_of, symbol
from tensorwise.model.values.drawn import Drawn, Pattern
from tensorwise.model.values.tokens import (
    EVEN_TEXT,
    HOLE,
    PROMPT_WORDS,
    outline_of,
    partly_known,
    sentence,
)
from tensorwise.model.values.unknown import MISSING, SOME_BOOL, SOME_STR, UNKNOWN, Unknown, Value


def _string_methods(names: str, otherwise: Callable[[], Value]) -> None:
    @method(str, names)
    def compute(called: str, run: Machine, self: Value, *args: Value, **kwargs: Value) -> Value:
        drawn = MISSING if kwargs else drawing.each(run, getattr(str, called), self, *args)
        if drawn is not MISSING:
            return drawn
        if not isinstance(self, str) or kwargs or not is_constant(args) or len(self) > MAX_TEXT:
            return otherwise()
        if called == "replace" and len(self) * len(str(args[1:2])) > MAX_TEXT * 10:
            return otherwise()
        try:
            result: Value = getattr(self, called)(*args)
        except (TypeError, ValueError):
            return otherwise()
        return List(tuple(result)) if isinstance(result, list) else result


_string_methods(
    "lower upper strip lstrip rstrip title capitalize replace removeprefix removesuffix",
    lambda: SOME_STR,
)
_string_methods(
    "startswith endswith isdigit isalpha isidentifier isupper islower", lambda: SOME_BOOL
)
_string_methods("split rsplit splitlines", lambda: List(Many(SOME_STR)))
_string_methods("partition rpartition", lambda: (SOME_STR,) * 3)
_string_methods("find rfind index count", symbol)


@method(str, "join")
def _join(run: Machine, self: Value, iterable: Value) -> Value:
    parts = None if isinstance(iterable, Unknown) else run.iterate(iterable)
    texts = [part for part in parts if isinstance(part, str)] if isinstance(parts, tuple) else []
    if not isinstance(self, str) or tuple(texts) != parts or sum(map(len, texts)) > MAX_TEXT:
        count = count_of(parts) if parts and self in (" ", "") else None
        least = 1 if isinstance(parts, Many) else PROMPT_WORDS
        if isinstance(count, int) and least <= count < MAX_TEXT:
            return sentence(int(count)) if self else EVEN_TEXT
        return SOME_STR
    run.relied |= assumptions_of(*texts)
    return self.join(texts) if len(self) * len(texts) < MAX_TEXT else SOME_STR


method(str, "zfill ljust rjust center")(lambda run, self, *args: EVEN_TEXT)
method(str, "encode")(lambda run, self, *args, **kwargs: UNKNOWN)


@method(str, "format")
def _format(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> Value:
    args = tuple(map(files.spelling, args))
    if isinstance(self, str) and self.count("{") == self.count("{}") == len(args):
        if all(isinstance(arg, (int, str)) for arg in args) and self.count("}") == len(args):
            text = self.format(*args)
            return text if len(text) < MAX_TEXT else SOME_STR
    if isinstance(self, str) and not re.search(r":[^}]{4}|{[^}]*[.[{]", self):
        if (name := drawing.composed(run, self.format, *args)) is not MISSING:
            return name
    if self in ("cuda:{}", "cuda:{0}", "cuda:{:d}"):
        return SOME_GPU
    try:
        fields = list(Formatter().parse(self)) if isinstance(self, str) else []
    except ValueError:
        return SOME_STR
    outline = ""
    for literal, field, spec, conversion in fields:
        outline += literal
        if field is not None:
            outline += HOLE if spec or conversion else outline_of(kwargs.get(field))
    return partly_known(outline)


@function("builtins.str")
def _str(run: Machine, object: Value = "", *args: Value, **kwargs: Value) -> Value:
    object = files.spelling(object)
    if isinstance(object, (str, Drawn, Pattern)):
        return object
    return str(object) if isinstance(object, (int, float)) or type(object) is Device else SOME_STR


function("builtins.repr builtins.format builtins.input builtins.chr builtins.hex")(
    lambda run, *args, **kwargs: SOME_STR
)
function("builtins.print")(lambda run, *args, **kwargs: None)
function("builtins.dir builtins.help builtins.bytes builtins.complex")(harmless)
