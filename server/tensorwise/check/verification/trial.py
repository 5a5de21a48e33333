"""Runs some programs as they are or with a patch, and compares what happens."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tensorwise.base.results import Edit, Finding, Problem, Severity
from tensorwise.base.source import Span
from tensorwise.check.analysis import findings_of
from tensorwise.check.fixing import by_line
from tensorwise.check.verification.audit import Audit, AuditedRun, Baseline, Visit, faults_of
from tensorwise.check.verification.configs import changes_only_numbers
from tensorwise.check.verification.patch import Patch
from tensorwise.check.verification.wording import is_well_formed
from tensorwise.check.worlds import run_worlds
from tensorwise.engine.run import Run
from tensorwise.model.facts.core import Fault
from tensorwise.model.provenance import axis_origin
from tensorwise.model.values.dims import Traced
from tensorwise.model.values.forms import Form
from tensorwise.model.values.tensor import Tensor
from tensorwise.project import outside
from tensorwise.project.readers.documents import is_config
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import run_rules, watched_names
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import members_named, variables
from tensorwise.syntax.walking import nodes_of

# Methods whose owner is a tensor. A fix writes `reshape` only in the place of `view`.
_TELLING = ("numpy", "reshape", "reshape_as")
Route = tuple[Span, ...]  # an expression and the calls that led to it, innermost first
R = TypeVar("R", bound=Run)


class Effect(IntEnum):
    HARMS = 0  # it does not compile, does not cure, or breaks something
    REVEALS = 1  # it cures, and a fault shows in code that could not be followed before
    CURES = 2


class Verdict(NamedTuple):
    effect: Effect
    doubts: tuple[Span, ...] = ()  # in the old text: where written code meets an unknown value


HARMFUL = Verdict(Effect.HARMS)


@dataclass
class Observed(Generic[R]):
    runs: list[R] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # For each program. What fails and what works is known without them.
    rules: list[Callable[[], list[Finding]]] = field(default_factory=list)

    @cached_property
    def findings(self) -> list[Finding]:
        return list({(it.code, it.span): it for apply in self.rules for it in apply()}.values())

    @property
    def crashes(self) -> int:
        _ = self.findings  # a rule may crash too
        if count := sum(problem.traceback is not None for problem in self.problems):
            outside.spoil()  # memory may have run out, so the verdict is not kept
        return count


class Trial:
    def __init__(
        self,
        programs: Sequence[Path],
        workspace: Workspace,
        cancelled: Callable[[], bool] | None,
    ) -> None:
        self._programs = programs
        self.workspace = workspace
        self._cancelled = cancelled
        self.asking = cache(self._asking)

    def judge(self, patch: Patch, cured: Sequence[Finding], known: Iterable[Finding]) -> Verdict:
        """`known` findings spare running the programs as they are, unless others turn up."""
        workspace = self.workspace
        for path in filter(is_config, patch.texts):
            if not changes_only_numbers(path, patch.old[path].text, patch.texts[path]):
                return HARMFUL
        old = {path: workspace.current(path) for path in patch.texts if not is_config(path)}
        with workspace.pretending(patch.texts):
            audit = Audit()
            for path in old:
                if not is_well_formed(old[path], workspace.current(path), patch):
                    return HARMFUL
                audit.watch(workspace.current(path), patch)
            after = self._observe(AuditedRun, lambda run: run.start(audit))
            found = [(patch.before(it.span), it) for it in after.findings]
        mixed = any(len(forms - {None}) > 1 for forms in audit.forms.values())
        if audit.is_unsound or mixed or (after.crashes and after.crashes > self.before.crashes):
            return HARMFUL
        aims = by_line((aim.span, aim) for aim in cured)
        for at, finding in found:
            near = aims.get((at.path, at.line), ())
            if any(finding.code == aim.code and is_within(at, aim.span) for aim in near):
                return HARMFUL
        faults = {route_of(visit, patch) for run in after.runs for visit in faults_of(run)}
        if any(route in self._working for route in faults):
            return HARMFUL
        if self._changes_a_working_call(audit.conversions, patch):
            return HARMFUL
        if _misfits(after.runs, patch) and not faults <= self._faults:
            return HARMFUL
        added = _beyond(found, known, cured)
        added = added and _beyond(found, self.before.findings, cured)
        if added and (
            self._faults <= faults or not all(self._was_hidden(it, patch) for it in added)
        ):
            return HARMFUL
        reveals = any(finding.severity is not Severity.INFO for finding in added)
        doubts = tuple(map(patch.before, _with_unknown_owners(audit, after.runs)))
        return Verdict(Effect.REVEALS if reveals else Effect.CURES, doubts)

    def _asking(self, code: str) -> dict[Edit, list[Route]]:
        """For each edit, the ways to the complaints of that rule which offer it."""
        found: dict[Edit, list[Route]] = {}
        for run in self.before.runs:
            for _, it in run_rules(run.facts, [], [code], faults_only=False):
                route = route_of(Visit(it.fact.where.site, it.fact.where.call))
                for edit in {edit for fix in it.fixes for edit in fix.edits}:
                    found.setdefault(edit, []).append(route)
        return found

    def _observe(self, kind: type[R], prepare: Callable[[R], object]) -> Observed[R]:
        observed, workspace = Observed[R](), self.workspace
        problems = observed.problems

        def start(file: ParsedFile, gpu: bool) -> Run:
            prepare(run := kind(file, workspace, gpu, self._cancelled))
            run.watched = watched_names()
            return run

        for path in self._programs:
            workspace.begin()
            runs = run_worlds(partial(start, workspace.parsed(path)), problems, faults_suffice=True)
            observed.runs += [run for run in runs if isinstance(run, kind)]
            observed.rules.append(partial(findings_of, runs, path, workspace, problems))
        return observed

    @cached_property
    def before(self) -> Observed[Baseline]:
        return self._observe(Baseline, Baseline.start)

    @cached_property
    def _faults(self) -> set[Route]:
        return {route_of(it) for run in self.before.runs for it in faults_of(run)}

    @cached_property
    def failing(self) -> set[Route]:
        """What raises or works on the result of a fault, and the calls under which it does."""
        visits = (it for run in self.before.runs for it in (*faults_of(run), *run.obscured))
        return {route[n:] for route in map(route_of, visits) for n in range(len(route))}

    @cached_property
    def _working(self) -> set[Route]:
        return {route_of(it) for run in self.before.runs for it in run.computed} - self.failing

    def _changes_a_working_call(self, conversions: list[Visit], patch: Patch) -> bool:
        """Whether a helper, mended for one caller, converts the tensors of one that worked."""
        callers: dict[ast.AST, set[Route]] = {}
        for visit in conversions:
            callers.setdefault(visit.site.node, set()).add(route_of(visit, patch)[1:])
        return any(
            len(routes) > 1 and routes & self.failing and routes - self.failing
            for routes in callers.values()
        )

    def _was_hidden(self, finding: Finding, patch: Patch) -> bool:
        """Whether the engine could not tell of this, because of a fault that is now gone."""
        if finding.severity is Severity.INFO:
            return True
        if finding.severity is Severity.WARNING and patch.touches(finding.span):
            return False
        return any(run.obscured for run in self.before.runs)


def _misfits(runs: Sequence[Run], patch: Patch) -> bool:
    """Whether a number that was changed is also the width of a layer whose output then fails."""
    given = (it for run in runs for fault in run.facts.of(Fault) for it in fault.operands.values())
    return any(
        isinstance(size, Traced) and size.site and patch.touches(size.site.span)
        for tensor in given
        if isinstance(tensor, Tensor) and not tensor.is_parameter
        for size in tensor.shape or ()
        if axis_origin(tensor, size).layer is not None
    )


def route_of(visit: Visit, patch: Patch | None = None) -> Route:
    return tuple(map(patch.before, visit.spans()) if patch else visit.spans())


def is_within(inner: Span, outer: Span) -> bool:
    return inner.path == outer.path and outer[1:3] <= inner[1:3] and inner[3:] <= outer[3:]


def _beyond(
    found: list[tuple[Span, Finding]], known: Iterable[Finding], cured: Iterable[Finding]
) -> list[Finding]:
    """The findings that are new. Each is given with the span that it would have had."""
    gone = {(it.code, it.span) for it in cured}
    staying = (it for it in known if (it.code, it.span) not in gone)
    counts = Counter((it.code, it.span.path, it.span.line) for it in staying)
    added = []
    for span, finding in found:
        counts[key := (finding.code, span.path, span.line)] -= 1
        if counts[key] < 0:
            added.append(finding)
    return added


def _with_unknown_owners(audit: Audit, runs: Sequence[Run]) -> Iterator[Span]:
    """The tensor methods that were written and, on some path, may meet something else."""
    files = {run.entry for run in runs} | {site.file for site in audit.members.values()}
    for owner, member in audit.members.items():
        forms = audit.forms.get(owner, set())
        if Form.TENSOR in forms and not _is_used_as_tensor(member):
            if None in forms or not audit.evaluated.issuperset(_ways_in(member, owner, files)):
                call = member.parent
                yield (member.at(call) if isinstance(call, ast.Call) else member).span


def _is_used_as_tensor(member: Site) -> bool:
    """`x.cpu().numpy()`: whatever had `.numpy()` before has `.cpu()` too."""
    node: ast.AST | None = member.node
    name = ""
    while isinstance(node, (ast.Attribute, ast.Call)):
        name = getattr(node, "attr", name)
        if name in _TELLING:
            return True
        inner, node = node, member.file.parent(node)
        if getattr(node, "value", getattr(node, "func", None)) is not inner:
            break
    return False


def _ways_in(member: Site, owner: ast.expr, files: Iterable[ParsedFile]) -> Iterator[ast.expr]:
    """The expressions that may give `owner` a value: assignments, and calls of its function."""
    while isinstance(owner, (ast.Subscript, ast.Attribute)):
        owner = owner.value
    if not isinstance(owner, ast.Name):
        return
    for binding in variables(member.file).named(owner.id, owner).bindings:
        parent = member.file.parent(binding)
        if isinstance(parent, ast.Assign):
            yield parent.value
    function = getattr(member.scope, "name", "")
    for file in files:
        yield from file.memo(_names, file.tree).get(function, ())
        yield from members_named(file, function)


def _names(tree: ast.AST) -> dict[str, list[ast.Name]]:
    found: dict[str, list[ast.Name]] = {}
    for name in nodes_of(tree, ast.Name):
        found.setdefault(name.id, []).append(name)
    return found
