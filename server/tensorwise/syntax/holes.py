"""The code that stands in for a statement that cannot be parsed.

A hole assigns `HOLE` to the names that the statement seemed to bind, and passes it the objects
that it seemed to act on. It keeps its lines, so every other node has its true position.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from typing import NamedTuple

HOLE = "__tensorwise_hole__"
# Bound nowhere, so it is unknown code, which may even change a model's layers. A hole does not.
_ANYTHING = "__tensorwise_anything__"

NAME = r"[^\W\d]\w*"
_PATH = rf"{NAME}(?:\.{NAME}){{0,20}}"
_ASSIGNED = re.compile(rf"\(?({_PATH}(?:\s*,\s*{_PATH})*),?\)?\s*(?::[^=]+)?[-+*/@|&%]*=(?!=)")
_RECEIVER = re.compile(rf"({_PATH})[.\[]")
_RESHAPED = re.compile(rf"({_PATH})(?:\[|\.(?:append|extend|insert|pop|update|add_\w+)\()")
_DEFINED = re.compile(rf"(?:async\s+)?(?:def|class|type)\s+({NAME})")
_IMPORTED = re.compile(r"((?:from\s+\S+\s+)?import\s+[^(]+?)(?:\s*[,.]|\s+as?)")
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")
_BLOCK_WORDS = ("if", "elif", "else", "for", "while", "with", "try", "except", "finally")
_BLANKS = " \t\f"  # a no-break space, pasted from a web page, is none to Python
_LONGEST_READ = 2000  # characters of a statement


class Patch(NamedTuple):
    """`text` stands on the line `start`, and the lines after it up to `end` are empty."""

    start: int
    end: int
    text: str

    def applied(self, lines: list[str]) -> list[str]:
        blanks = [""] * (self.end - self.start)
        return [*lines[: self.start], self.text, *blanks, *lines[self.end + 1 :]]


def is_code(line: str) -> bool:
    return line.lstrip(_BLANKS)[:1] not in ("", "#")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BLANKS))]


def opens_long_string(line: str) -> bool:
    return len(_TRIPLE_QUOTE.findall(line)) % 2 == 1


def patches(lines: list[str], start: int) -> Iterator[Patch]:
    """Ways to put a hole at `start`, those that keep the most first."""
    indent, text = indent_of(lines[start]), lines[start].strip()[:_LONGEST_READ]
    end = _last_line(lines, start, len(indent))
    if header := _header(text):
        yield Patch(start, start, indent + header)
        yield Patch(start, end, f"{indent}{header} {HOLE}")
    elif end > start and any(word.startswith(text) for word in _BLOCK_WORDS):
        word = "with" if "with".startswith(text) else "if"
        yield Patch(start, start, f"{indent}{word} {HOLE}:")
    if text.startswith("@"):
        yield Patch(start, end, f"{indent}@{HOLE}")
    if imported := _IMPORTED.fullmatch(text):
        yield Patch(start, start, indent + imported[1])

    statement = _statement(text)
    if opens_long_string(text) and not _TRIPLE_QUOTE.match(text):
        below = (n for n in range(start + 1, len(lines)) if opens_long_string(lines[n]))
        if closing := next(below, None):
            yield Patch(start, _last_line(lines, closing, len(indent)), indent + statement)
    if lines[start].endswith("\\"):  # it may be waiting for a line that is yet to be typed
        yield Patch(start, start, indent + statement)
    yield Patch(start, end, indent + statement)

    previous = next(filter(is_code, (lines[n] for n in range(start - 1, -1, -1))), "")
    if previous.lstrip().startswith(("@", ")")):  # a decorator needs something to decorate
        name = defined[1] if (defined := _DEFINED.match(text)) else "_"
        yield Patch(start, end, f"{indent}def {name}(*a, **k): return {HOLE}(a, k)")
    if indent_of(previous) != indent:
        yield Patch(start, start, indent_of(previous) + statement)
        if previous.rstrip().endswith(":"):
            yield Patch(start, start, f"{indent_of(previous)}    {statement}")


def _last_line(lines: list[str], start: int, depth: int) -> int:
    """Of a statement that is indented by `depth`, going by indentation alone."""
    end, in_string = start, False
    for number in range(start + 1, len(lines)):
        line = lines[number]
        if is_code(line):
            outside = len(indent_of(line)) <= depth and line.lstrip(_BLANKS)[0] not in ")]}"
            if outside and not in_string and not lines[number - 1].endswith("\\"):
                break
            end = number
        in_string ^= opens_long_string(line)
    return end


def _names(text: str) -> list[str]:
    return [name for name in re.findall(_PATH, text) if _is_path(name)]


def _is_path(path: str) -> bool:
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in path.split("."))


def _header(text: str) -> str | None:
    text = text.removeprefix("async ")
    word = re.split(r"\W", text, maxsplit=1)[0]
    if word in ("if", "elif", "while", "except"):
        return f"{word} {HOLE}:"
    if word in ("else", "finally", "try"):
        return f"{word}:"
    if word == "case" and not _ASSIGNED.match(text):
        return f"case _ if {HOLE}:"
    if word == "for":
        targets, *source = re.split(r"\bin\b", text)
        # What the body does to an item, it does to the model or list that the item is from.
        owners = ", ".join(name for name in _RECEIVER.findall("".join(source)) if _is_path(name))
        return f"for {', '.join(_names(targets)) or '_'} in {HOLE}({owners}):"
    if word == "with":
        targets = _names(text.partition(" as ")[2])
        return f"with {HOLE} as ({', '.join(targets) or '_'}):"
    return None


def _statement(text: str) -> str:
    if re.match(r"return\b", text):
        return f"return {HOLE}"
    if re.match(r"def\s+__init__\b", text):
        return f"def __init__(*a, **k): {_ANYTHING}(a, k, {HOLE})"
    if text.startswith("super("):
        return f"{_ANYTHING}(self, {HOLE})"
    bound = _DEFINED.match(text) or _ASSIGNED.match(text)
    if bound and (targets := _names(bound[1])):
        return " = ".join([*targets, HOLE])
    if (changed := _RESHAPED.match(text)) and _is_path(changed[1]):
        return f"{_ANYTHING}({changed[1]}, {HOLE})"
    if (receiver := _RECEIVER.match(text)) and _is_path(receiver[1]):
        return f"{HOLE}({receiver[1]})"
    if re.match(rf"{NAME}\(", text) and not text.startswith("print("):
        return f"{HOLE}({', '.join(_names(text)[1:])})"
    return HOLE
