"""What becomes of a value in its file, on every path."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import lru_cache

from tensorwise.model.facts.core import Program, Where
from tensorwise.model.facts.log import Facts
from tensorwise.syntax.flow import Fate, Flow, Use
from tensorwise.syntax.imports import library_name
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import nodes_of


def fate_of(start: Site, judge: Callable[[Use], Fate], where: Where, facts: Facts) -> Fate:
    is_script = any(it.where.site.file is start.file for it in facts.of(Program))
    is_closed = is_script and facts.knows_callers(where) and not _lists_variables(start.file)
    return Flow([start.file], is_closed).fate([start], judge)


def has_use(starts: list[Site], test: Callable[[Use], bool]) -> bool:
    """Whether a value of these, wherever it is passed along, has a use of that kind."""
    flow = Flow(list(dict.fromkeys(it.file for it in starts))) if starts else None
    fate = flow and flow.fate(starts, lambda use: Fate.SPOILS if test(use) else Fate.ENDS)
    return fate is Fate.SPOILS


def is_asked_for(value: Site, *members: str) -> bool:
    return has_use([value], lambda use: getattr(use.parent, "attr", None) in members)


def serves_only(start: Site, is_meant: Callable[[Use], bool]) -> bool:
    """Whether all that is computed from it in its file arrives at uses that `is_meant` accepts."""

    def judge(use: Use) -> Fate:
        if is_meant(use):
            return Fate.ENDS
        return Fate.GOES_ON if isinstance(use.parent, ast.expr) else Fate.SPOILS

    return Flow([start.file], is_closed=True).fate([start], judge) is not Fate.SPOILS


@lru_cache(maxsize=1)
def _lists_variables(file: ParsedFile) -> bool:
    names = (it for it in nodes_of(file.tree, ast.Name) if it.id in ("locals", "globals", "eval"))
    return any(library_name(file, name) for name in names)
