"""The probe as expressions for a debug adapter to evaluate.

The probe's modules are rebuilt in the debuggee's memory under a private package name, in the
layout they have here, so their relative imports hold. This file needs only the standard library.
"""

from __future__ import annotations

import hashlib
import json
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

# The root is registered last: its presence means that the whole probe is there. Evaluations with a
# frame and without run on different threads, and one that the server has given up on still goes on.
_LOADER = """
import _thread, sys, types
base = sys.modules.setdefault(f"{package}.base", types.ModuleType(f"{package}.base"))
with vars(base).setdefault("installing", _thread.RLock()):
    if package not in sys.modules:
        for name, source in sources:
            module = sys.modules[f"{package}.{name}"] = types.ModuleType(f"{package}.{name}")
            module.__package__ = module.__name__.rpartition(".")[0]
            exec(compile(source, f"<tensorwise {name}>", "exec"), vars(module))
        sys.modules[f"{package}.live.probe.hooks"].install()
        root = types.ModuleType(package)
        root.answer = sys.modules[f"{package}.live.probe.questions"].answer
        sys.modules[package] = root
"""

_SIBLING = re.compile(r"^from \.(\w+) import", re.MULTILINE)

# What a question evaluates to in a process that has no probe yet.
ABSENT = "None"


@cache
def sources() -> tuple[tuple[str, str], ...]:
    """Every module of the probe, each after those that it imports."""
    folder = Path(__file__).parent / "probe"
    texts = {file.stem: file.read_text("utf-8") for file in sorted(folder.glob("[!_]*.py"))}
    imports = {name: _SIBLING.findall(text) for name, text in texts.items()}
    ordered = TopologicalSorter(imports).static_order()
    spelling = (folder.parent.parent / "base" / "spelling.py").read_text(encoding="utf-8")
    return (("base.spelling", spelling), *((f"live.probe.{name}", texts[name]) for name in ordered))


@cache
def package_name() -> str:
    """Named for its content, since a process may outlive the version that first attached."""
    return "_tensorwise_" + hashlib.sha256(repr(sources()).encode()).hexdigest()[:8]


def install_expression() -> str:
    """Binds no name where it is evaluated, and does nothing the second time."""
    scope = {"package": package_name(), "sources": sources()}
    return f"__import__('builtins').exec({_LOADER!r}, {scope!a})"


def question_expression(question: str, **arguments: object) -> str:
    """Evaluates, in a paused frame, to a JSON string or to `ABSENT`."""
    modules, package = "__import__('sys').modules", package_name()
    # The program may have its own variable called `locals`.
    names = "__import__('builtins').locals()"
    call = f"{modules}[{package!r}].answer({question!r}, {json.dumps(arguments)!r}, {names})"
    return f"{call} if {package!r} in {modules} else None"
