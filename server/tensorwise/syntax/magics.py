"""Turns one notebook cell from IPython's dialect into Python, line for line.

A line that holds Python keeps its columns. A line that does not is replaced by a statement that
tells the interpreter what it may have changed.
"""

from __future__ import annotations

import keyword
import re
from typing import NamedTuple

from tensorwise.syntax.holes import HOLE, NAME

NOTHING = "pass"
ANY_NAME = f"exec({HOLE})"
UNSEEN = "get_ipython()"

# Cell magics whose body runs once, in the notebook's own namespace.
_PYTHON_BODIES = frozenset("time capture prun debug memit px pyinstrument snakeviz".split())
_FOREIGN_BODIES = frozenset(
    """! bash sh sx system script cmd powershell shell writefile file html HTML javascript js
    latex markdown svg SVG perl ruby pypy python python2 python3 sql bigquery""".split()
)
_BINDING_NAMES = frozenset(
    "run load loadpy reset reset_selective xdel paste cpaste edit rerun pylab macro".split()
)
# These run a statement any number of times, and drop the names that it binds.
_MEASURING = frozenset("time timeit prun lprun mprun memit debug".split())

_MAGIC = re.compile(r"%{1,2}\s*(!|\w*)\s*(.*)")
_TIMED = re.compile(r"%time[ \t]+(?=[^\s#!%-])")
_COMPOUND = re.compile(r"(?:for|while|if|with|try|def|class|async)\b")
_ASSIGNED = re.compile(r"[\w\s.,*()\[\]'\"]+=\s*(?=!(?!=)|%[^\W\d])")
_HELP = re.compile(r"[^#]*[\w*\])]\?{1,2}\s*(?:#.*)?$")
# IPython takes these without their `%` too.
_AUTOMAGIC = re.compile(
    r"(?:pip|conda|mamba|uv|cd|ls|cat|cp|mv|rm|mkdir|env|run|load_ext|matplotlib)"
    r"\s+(?:[\w~$'\"]|[-./]+[\w./]|\.+\s*$|/\s*$)(?!.*[(\[])"
)
_COMMAND = re.compile(r"\s*(?:\w+\s*=\s*)?(?:!(?!=)|%%?(?!matplotlib|load_ext|autoreload|time)\w)")
_TOKEN = re.compile(r"""\\.?|'''|\"\"\"|['"#()\[\]{}]""")


class Line(NamedTuple):
    """Without a line end. `python` and `written` are the same from the column `same_from` on."""

    written: str
    python: str
    same_from: int | None = 0  # None: no part of the line is Python


def hidden(written: str, stand_in: str = "") -> Line:
    return Line(written, stand_in, None)


def has_commands(lines: list[str]) -> bool:
    """Whether a line is for the shell, or is a magic that may change files."""
    return any(map(_COMMAND.match, lines))


def translate(lines: list[str]) -> list[Line]:
    """`lines` have no line ends."""
    done: list[Line] = []
    for number, line in enumerate(lines):
        text = line.strip()
        if not text.startswith("%%"):
            if text and not text.startswith("#"):
                break
            done.append(Line(line, line))
            continue
        name, arguments = _parts(text)
        if name not in _PYTHON_BODIES:
            rest = lines[number + 1 :]
            return [*done, hidden(line, _effect_of_cell(name, arguments, rest)), *map(hidden, rest)]
        captured = _names(re.sub(r"-\S+|#.*", "", arguments)) if name == "capture" else []
        done.append(hidden(line, f"{captured[0]} = {UNSEEN}" if captured else ""))
    return done + _statements(lines[len(done) :])


def _parts(magic: str) -> tuple[str, str]:
    found = _MAGIC.match(magic)
    assert found is not None
    return found[1], found[2]


def _effect_of_cell(name: str, arguments: str, body: list[str]) -> str:
    if name in _FOREIGN_BODIES:
        return NOTHING
    return _handed_over(" ".join([arguments, *body])) if name in _MEASURING else ANY_NAME


def _names(text: str) -> list[str]:
    names = dict.fromkeys(re.findall(rf"(?<![\w.]){NAME}", text))
    return [name for name in names if name.isidentifier() and not keyword.iskeyword(name)]


def _handed_over(code: str) -> str:
    """The objects that `code` names may be changed by it."""
    return f"{UNSEEN}({', '.join(_names(code))})"


def _statements(lines: list[str]) -> list[Line]:
    done: list[Line] = []
    scanner = _Scanner()
    continues_magic = False
    for line in lines:
        if continues_magic:
            done.append(hidden(line))
        else:
            done.append(Line(line, line) if scanner.is_open else _statement(line))
        if done[-1].same_from is None:
            continues_magic = line.endswith("\\")
        else:
            scanner.read(done[-1].python)
    return done


def _statement(line: str) -> Line:
    text = line.lstrip()
    indent = line[: len(line) - len(text)]
    assigned = _ASSIGNED.match(text)
    if assigned and _is_whole(assigned.group()):  # not `print("loss=%f" % loss)`
        target = indent + assigned.group()
        if timed := _TIMED.match(line, len(target)):
            return _blanked(line, target, timed.end())
        return hidden(line, target + UNSEEN)
    timed = _TIMED.match(line, len(indent))
    if timed and not _COMPOUND.match(line, timed.end()):
        return _blanked(line, f"{indent}{NOTHING};", timed.end())
    if text.startswith("%"):
        return hidden(line, indent + _effect_of_line(*_parts(text)))
    if text.startswith(("!", "?")) or ("?" in text and _is_help(text)):
        return hidden(line, indent + NOTHING)
    if _AUTOMAGIC.match(text) and not keyword.iskeyword([*text.split(), ""][1]):
        return hidden(line, indent + _effect_of_line(*_parts(f"%{text}")))
    return Line(line, line)


def _is_whole(code: str) -> bool:
    scanner = _Scanner()
    scanner.read(code)
    return not scanner.is_open and code.count('"') % 2 == code.count("'") % 2 == 0


def _blanked(line: str, start: str, column: int) -> Line:
    return Line(line, start.ljust(column) + line[column:], column)


def _is_help(text: str) -> bool:
    return bool(_HELP.match(text)) and "'" not in text and '"' not in text


def _effect_of_line(name: str, arguments: str) -> str:
    if name in _BINDING_NAMES or name == "time" or (name == "store" and "-r" in arguments):
        return ANY_NAME
    return _handed_over(arguments) if name in _MEASURING else NOTHING


class _Scanner:
    """Knows whether the next line starts a statement. `tokenize` would stop at the first error."""

    def __init__(self) -> None:
        self._depth = 0
        self._quote = ""
        self._backslash = False

    @property
    def is_open(self) -> bool:
        return bool(self._depth or self._quote or self._backslash)

    def read(self, line: str) -> None:
        self._backslash = False
        position = 0
        while found := _TOKEN.search(line, position):
            token, position = found.group(), found.end()
            if token == "\\":
                self._backslash = True
            elif self._quote:
                if token.startswith(self._quote):
                    position, self._quote = found.start() + len(self._quote), ""
            elif token == "#":
                break
            elif token[0] in "'\"":
                self._quote = token
            elif token in "([{":
                self._depth += 1
            elif token in ")]}":
                self._depth = max(self._depth - 1, 0)
        if len(self._quote) == 1 and not self._backslash:
            self._quote = ""
