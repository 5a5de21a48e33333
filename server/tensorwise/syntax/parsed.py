"""A parsed file, and a place in one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from tensorwise.base.source import Located, Source, Span
from tensorwise.syntax import cells
from tensorwise.syntax.parsing import MAX_TOKENS, is_too_long, parse
from tensorwise.syntax.repair import parse_cell, repair
from tensorwise.syntax.walking import nodes_of, parents, walk

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
T = TypeVar("T")
_TORCH = {"torch", "torchvision", "torchaudio", "pytorch", "pytorch_lightning"}


class ParsedFile(Source):
    is_installed = False  # it is a library's, where nothing is shown or changed

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(path, text)
        self.has_yield = "yield" in text  # if not, no function need be searched for one
        self.holes: dict[int, str] = {}  # the first line of each, and what to say of it
        self.failure: str | None = None  # why there is no tree at all
        self.syntax_error: SyntaxError | None = None
        self.tree = ast.Module(body=[], type_ignores=[])
        self._memo: dict[tuple[object, object], Any] = {}
        self.cells: list[list[ast.stmt]] = []  # of a notebook: each cell's part of the tree
        try:
            if is_too_long(text):
                self.failure = f"has more than {MAX_TOKENS:,} words and signs; it was not analysed"
            elif cells.is_notebook(path):
                self._parse_cells()
            else:
                self._parse()
        except ValueError as error:
            self.failure = f"cannot be parsed: {error}"

    def _parse(self) -> None:
        try:
            self.tree = parse(self.text)
        except SyntaxError as error:
            self.syntax_error = error.with_traceback(None)
            self.tree, self.holes = repair([line.rstrip("\r\n") for line in self.lines], error)

    def _parse_cells(self) -> None:
        """Each by itself, so that an open bracket or string ends with its cell."""
        lines = [line.rstrip("\r\n") for line in self.lines]
        starts = sorted({0, *(header.line - 1 for header in cells.headers(self.text))})
        for start, end in pairwise([*starts, len(lines)]):
            tree, holes = parse_cell(lines[start:end], start)
            self.cells.append(tree.body)
            self.tree.body += tree.body
            self.holes |= holes

    @cached_property
    def uses_torch(self) -> bool:
        if "torch" not in self.text:
            return False
        modules = [it.module or "" for it in nodes_of(self.tree, ast.ImportFrom)]
        modules += (it.name for it in nodes_of(self.tree, ast.alias))
        is_imported = any(_TORCH.intersection(module.split(".")) for module in modules)
        return is_imported or any(it.id == "torch" for it in nodes_of(self.tree, ast.Name))

    def name_line(self, line: int) -> str:
        """As a message says it: `line 7`, or `line 2 of cell 3`."""
        if not (cells.is_notebook(self.path) and cells.headers(self.text)):
            return f"line {line}"
        cell, line = cells.locate(self.text, line)
        return f"line {line} of cell {cell}"

    def memo(self, question: Callable[[Any], T], node: ast.AST | ParsedFile) -> T:
        """Answers a question about a node, or the file, once for as long as the tree lives."""
        key = (question, node)
        if key not in self._memo:
            self._memo[key] = question(node)
        answer: T = self._memo[key]
        return answer

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return parents(self.tree)

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Innermost first, up to the module."""
        while (parent := self._parents.get(node)) is not None:
            yield parent
            node = parent


class Site:
    """A node of a file. Values hold these to remember where they came from."""

    __slots__ = ("file", "node")

    def __init__(self, file: ParsedFile, node: Located) -> None:
        self.file = file
        self.node = node

    @property
    def span(self) -> Span:
        return self.file.span(self.node)

    @property
    def text(self) -> str:
        return self.file.segment(self.node)

    @property
    def parent(self) -> ast.AST | None:
        return self.file.parent(self.node)

    @property
    def ancestors(self) -> Iterator[ast.AST]:
        return self.file.ancestors(self.node)

    @property
    def statement(self) -> Site:
        nodes = (self.node, *self.ancestors)
        return self.at(next(node for node in nodes if isinstance(node, ast.stmt)))

    @property
    def scope(self) -> ast.AST:
        """The enclosing function, or the module."""
        functions = (n for n in self.ancestors if isinstance(n, FUNCTIONS))
        return next(functions, self.file.tree)

    @property
    def is_store(self) -> bool:
        return isinstance(getattr(self.node, "ctx", None), ast.Store)

    @property
    def is_path(self) -> bool:
        """A name or an attribute, which may be written again, or assigned."""
        return isinstance(self.node, (ast.Name, ast.Attribute))

    @property
    def loops(self) -> list[ast.For | ast.While]:
        """Those around it, innermost first."""
        return [node for node in self.ancestors if isinstance(node, (ast.For, ast.While))]

    def has(self, *kinds: type[ast.AST]) -> bool:
        return any(isinstance(node, kinds) for node in walk(self.node))

    def has_member(self, *names: str) -> bool:
        return any(getattr(node, "attr", None) in names for node in walk(self.node))

    def constants(self, value: object) -> list[Site]:
        """Where that value is written in it."""
        literals = (node for node in walk(self.node) if isinstance(node, ast.Constant))
        return [self.at(node) for node in literals if node.value == value]

    def is_inside(self, *kinds: type[ast.AST]) -> bool:
        return any(isinstance(node, kinds) for node in self.ancestors)

    @property
    def conditions(self) -> list[ast.expr]:
        """The test of each `if` around it, innermost first."""
        return [node.test for node in self.ancestors if isinstance(node, (ast.If, ast.IfExp))]

    def at(self, node: Located) -> Site:
        return Site(self.file, node)

    def __repr__(self) -> str:
        return f"{self.file.path.name}:{self.node.lineno}"
