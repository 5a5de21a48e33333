"""Keeps a complaint within the program's own files, when an installed library had a part in it."""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.engine.run import Run
from tensorwise.model.facts.core import Fault, Where
from tensorwise.model.facts.refusals import Refusal
from tensorwise.project.library_source import LibraryFile
from tensorwise.ruling.api import Complaint, Rule

MAX_QUOTED = 60
_CURED_AT_THE_CALL = ("device/", "dtype/")


def in_own_code(run: Run, found: list[tuple[Rule, Complaint]]) -> Iterator[tuple[Rule, Complaint]]:
    if not run.library_modules:
        yield from found
        return
    for rule, complaint in found:
        where, is_fault = complaint.fact.where, isinstance(complaint.fact, Fault)
        if not is_fault and (where.library or complaint.site.file.is_installed):
            continue
        if complaint.site.file.is_installed:
            complaint.at = None
        theirs = run.library_modules
        complaint.related = [it for it in complaint.related if it.span.path not in theirs]
        fixes = [it for it in complaint.fixes if not any(e.span.path in theirs for e in it.edits)]
        is_layers = where.layer is not None and where.layer.cls.site is None
        if where.library and not is_layers and not isinstance(complaint.fact, Refusal):
            # The rule has taken the program's call for the op that failed.
            fixes = fixes if rule.code.startswith(_CURED_AT_THE_CALL) else []
            complaint.message += _inside(where)
        complaint.fixes = fixes
        yield rule, complaint


def _inside(where: Where) -> str:
    if where.library is None or not isinstance(where.library.file, LibraryFile):
        return ""
    code, package = " ".join(where.library.text.split()), where.library.file.package
    return f"; it fails inside {package}" + (f", at `{code}`" if len(code) <= MAX_QUOTED else "")
