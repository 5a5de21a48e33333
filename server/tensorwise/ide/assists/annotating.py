"""Writes a function's shapes as jaxtyping annotations, in a form that cannot stop the program."""

from __future__ import annotations

import ast
import tokenize
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from tensorwise.base.results import Edit, Fix
from tensorwise.base.source import Span
from tensorwise.ide.assists.axis_names import definition
from tensorwise.ide.assists.signatures import RESULT, Described, Signature, calls_of
from tensorwise.project.workspace import Workspace
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import holds_line, variables
from tensorwise.syntax.walking import nodes_of

# Any other decorator may read the annotations, as `custom_op` and type checkers do.
_HARMLESS = frozenset(
    """builtins.staticmethod builtins.classmethod builtins.property abc.abstractmethod
    typing.override torch.no_grad torch.enable_grad torch.inference_mode torch.compile
    torch.autocast torch.amp.autocast torch.cuda.amp.autocast""".split()
)
_SCRIPTING = tuple(f"torch.jit.{name}" for name in ("script", "Script", "export", "interface"))


def annotate(
    file: ParsedFile,
    line: int,
    entries: list[Path],
    workspace: Workspace,
    cancelled: Callable[[], bool],
) -> Iterator[Fix]:
    """For the function whose `def` or parameters are on this line."""
    for function in nodes_of(file.tree, ast.FunctionDef):
        if not holds_line(function, line) or file.holes:
            continue
        end, slots = _end_of_parameters(file, function), _open_slots(file, function)
        decorators = (getattr(it, "func", it) for it in function.decorator_list)
        if line > end.line or {imports.library_name(file, it) for it in decorators} - _HARMLESS:
            continue
        calls = calls_of(function, map(workspace.parsed, entries), workspace, cancelled)
        described = Signature(function, calls, list(slots)).described
        if not described or any(map(_uses_torchscript, [file, *workspace.read.values()])):
            continue
        writer = _Writer(Site(file, function))
        edits = []
        for name, parts in described.items():
            parameter, default = slots[name]
            written = parameter.annotation if parameter else function.returns
            may_be_none = isinstance(default, ast.Constant) and default.value is None
            if (text := writer.annotation(parts, may_be_none)) is None:
                continue
            if written is not None:
                edits.append(Edit(file.span(written), text))
            elif parameter is None:
                edits.append(Edit(end, f" -> {text}"))
            else:
                edits.append(_after_name(file, parameter, text))
        if edits:
            title = f"Annotate the shapes of `{function.name}` with jaxtyping"
            yield Fix(title, (*writer.imports(), *edits))


def _uses_torchscript(file: ParsedFile) -> bool:
    """It compiles whatever a scripted function calls, and refuses these annotations."""
    nodes = [*nodes_of(file.tree, ast.Attribute), *nodes_of(file.tree, ast.Name)]
    return not file.is_installed and any(
        getattr(node, "attr", "") == "to_torchscript"
        or (imports.dotted_name(file, node) or "").startswith(_SCRIPTING)
        for node in nodes
    )


def _open_slots(
    file: ParsedFile, function: ast.FunctionDef
) -> dict[str, tuple[ast.arg | None, ast.expr | None]]:
    """The parameters, with their defaults, and the result, of which at most `Tensor` is said."""
    spec = function.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(positional) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]

    def is_open(annotation: ast.expr | None) -> bool:
        return annotation is None or imports.dotted_name(file, annotation) == "torch.Tensor"

    slots: dict[str, tuple[ast.arg | None, ast.expr | None]] = {
        parameter.arg: (parameter, default)
        for parameter, default in zip([*positional, *spec.kwonlyargs], defaults, strict=True)
        if is_open(parameter.annotation)
        if default is None or (isinstance(default, ast.Constant) and default.value is None)
    }
    return slots | ({RESULT: (None, None)} if is_open(function.returns) else {})


def _end_of_parameters(file: ParsedFile, function: ast.FunctionDef) -> Span:
    lines, depth = (f"{file.line(it)}\n" for it in count(function.lineno)), 0
    for token in tokenize.generate_tokens(lines.__next__):
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if token.string == ")" and depth == 0:
                break
    line, column = function.lineno + token.end[0] - 1, token.end[1]
    return Span(file.path, line, column, line, column)


def _after_name(file: ParsedFile, parameter: ast.arg, text: str) -> Edit:
    path, _, _, line, column = file.span(parameter)
    is_tight = file.line(line)[column:].startswith("=None")
    return Edit(Span(path, line, column, line, column + is_tight), f": {text}{' = ' * is_tight}")


class _Writer:
    """Unless the file imports jaxtyping anyway, nothing that is written is ever evaluated."""

    def __init__(self, function: Site) -> None:
        self._function, self._file = function, function.file
        self._missing: dict[str, set[str]] = {}  # by module
        self._statements = {
            it.module: it
            for it in reversed(nodes_of(self._file.tree, ast.ImportFrom))
            if not it.level and it.names[0].name != "*"
            if Site(self._file, it).scope is self._file.tree
        }
        self._jaxtyping = self._statements.get("jaxtyping")

    def annotation(self, parts: list[Described], may_be_none: bool) -> str | None:
        """None if a name that it needs means something else here."""
        tensor = self._spelled("torch", "Tensor")
        categories = [self._spelled("jaxtyping", it.category) for it in parts]
        if tensor is None or None in categories:
            return None
        texts = [
            f'{category}[{tensor}, "{it.axes}"]' + " | None" * (it.is_optional or may_be_none)
            for category, it in zip(categories, parts, strict=True)
        ]
        text = texts[0] if len(texts) == 1 else f"tuple[{', '.join(texts)}]"
        future = self._statements.get("__future__")
        is_lazy = future is not None and any(it.name == "annotations" for it in future.names)
        is_bound = imports.spelling_at(self._function, "torch.Tensor") == tensor and (
            imports.spelling_at(self._function, f"jaxtyping.{parts[0].category}") is not None
            or (self._jaxtyping is not None and imports.precedes(self._jaxtyping, self._function))
        )
        if is_lazy or (is_bound and text.endswith('"]')):  # `|` and `tuple[]` need a new Python
            return text
        return '"{}"'.format(text.replace('"', "'"))

    def _spelled(self, module: str, name: str) -> str | None:
        file, place, dotted = self._file, self._function.node, f"{module}.{name}"
        found = imports.spelling_at(self._function, dotted)
        if found is not None and found.rpartition(".")[2] == name:
            return found
        if not variables(file).named(name, place).bindings:
            self._missing.setdefault(module, set()).add(name)
        elif imports.meaning(file, name, place) != dotted:
            return None
        return name

    def imports(self) -> Iterator[Edit]:
        file, missing = self._file, dict(self._missing)
        if self._jaxtyping is not None and (names := missing.pop("jaxtyping", None)):
            path, _, _, line, column = file.span(self._jaxtyping.names[-1])  # type: ignore[arg-type]
            yield Edit(Span(path, line, column, line, column), f", {', '.join(sorted(names))}")
        lines = [f"    from {it} import {', '.join(sorted(missing[it]))}" for it in sorted(missing)]
        if lines:
            body = file.tree.body[ast.get_docstring(file.tree) is not None :]
            first = next(it for it in body if not isinstance(it, imports.Import))
            flag = imports.spelling_at(Site(file, first), "typing.TYPE_CHECKING")
            lines.insert(0, f"if {flag or 'TYPE_CHECKING'}:")
            lines[:0] = [] if flag else ["from typing import TYPE_CHECKING", ""]
            yield definition(file, file.newline.join(lines))
