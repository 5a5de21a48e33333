"""From sources to findings, hints and hovers. It knows nothing of LSP or the terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tensorwise.base.assumptions import Aspect, Assumptions, qualified
from tensorwise.base.results import Finding, Hint, Problem, Related, Report, Severity
from tensorwise.base.source import Span
from tensorwise.check.model_places import model_places
from tensorwise.check.own_code import in_own_code
from tensorwise.check.policy import Policy
from tensorwise.check.recalling import Recalled
from tensorwise.check.worlds import ON_A_GPU, Worlds, machines
from tensorwise.engine.flow import effort
from tensorwise.engine.run import Run
from tensorwise.model.census import Census
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.gaps import GivenUp
from tensorwise.model.hints import Bindings, clearest, vagueness
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import Complaint, Rule, all_rules, run_rules, watched_names
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.repair import TOO_DEEP
from tensorwise.syntax.suppressions import is_suppressed, mistaken_comments

NEED_A_GPU = "device/"  # the codes of faults that the second world cannot have
MAX_HOLES_SHOWN = 20
MAX_SETTINGS_SHOWN = 8

Complaints = list[tuple[Rule, Complaint]]


def analyze(
    path: Path,
    workspace: Workspace,
    cancelled: Callable[[], bool] | None = None,
    hints: bool = True,
) -> Report:
    """Runs one file as a program. Findings and hints may lie in the files that it imports."""
    return Analysis(path, workspace, cancelled, hints).finish(cancelled)


class Analysis:
    """Stops after the leading world, so that an editor can show its findings at once."""

    def __init__(
        self,
        path: Path,
        workspace: Workspace,
        cancelled: Callable[[], bool] | None,
        hints: bool = True,
        kind: Callable[..., Run] = Run,
    ) -> None:
        workspace.begin()
        self._workspace, self._cancelled, self._kind = workspace, cancelled, kind
        self._read, self._consulted = workspace.read, workspace.inputs.consulted
        self._file = workspace.parsed(path)
        self._problems = _syntax_problems(self._file)
        self._bindings, self._census = Bindings() if hints else None, Census()
        self.worlds = Worlds(self._start, self._problems, faults_suffice=not hints)
        self._policy = Policy(path, workspace, self._problems)
        self._leading = _complaints(self.worlds.runs[0], self._policy, self._problems)

    def _start(self, gpu: bool) -> Run:
        run = self._kind(self._file, self._workspace, gpu, self._cancelled)
        run.bindings, run.watched = self._bindings, watched_names()
        run.census = self._census if gpu else None
        return run

    def provisional(self) -> Report:
        """Findings and problems alone."""
        return merge([replace(self._report(), provisional=True)])

    def finish(self, cancelled: Callable[[], bool] | None) -> Report:
        """The workspace may have served others meanwhile, but what was read must be unchanged."""
        self._workspace.read, self._workspace.inputs.consulted = self._read, self._consulted
        self._cancelled = cancelled
        for run in self.worlds.runs:
            run.cancelled = cancelled
        first = self.worlds.finish()[0]
        report = self._report()
        if self._bindings:
            report.hints = list(self._bindings.hints())
            if isinstance(first.recall, Recalled):
                report.hints = first.recall.hints(self._file.path, report.hints)
            report.models = model_places(first.facts)
        report.sights = self._census.sights()
        return merge([report])

    def _report(self) -> Report:
        runs, policy, problems = self.worlds.runs, self._policy, self._problems
        # Facts keep their answers, so those of a world that is yet to run must not be asked.
        problems += _effort_problems([run for run in runs if run.steps])
        others = [_complaints(run, policy, problems) if run.steps else [] for run in runs[1:]]
        findings = policy.applied(_findings(runs, [self._leading, *others]))
        problems += _reading_problems(self._file, self._workspace, findings)
        texts = {read.path: read.text for read in self._read.values()}
        problems = Policy(self._file.path, self._workspace, []).relevant(problems)
        return Report(findings, problems=problems, texts=texts, inputs=self._consulted)


def _syntax_problems(file: ParsedFile) -> list[Problem]:
    if file.failure is not None:
        return [Problem(file.path, file.failure, abandoned=True)]
    problems = [Problem(file.path, reason, line) for line, reason in file.holes.items()]
    if len(problems) > MAX_HOLES_SHOWN:
        rest = problems[MAX_HOLES_SHOWN - 1 :]
        message = f"cannot be parsed here, nor in {len(rest) - 1} more places below"
        problems[MAX_HOLES_SHOWN - 1 :] = [replace(rest[0], message=message)]
    return problems


def _effort_problems(runs: list[Run]) -> Iterator[Problem]:
    for run in runs:
        if effort.is_exhausted(run):
            limit = f"takes more than {effort.THOROUGH_STEPS:,} steps"
            yield Problem(run.entry.path, f"{limit}; loops and calls were cut short")
        for site in (fact.where.site for fact in run.facts.of(GivenUp)):
            yield Problem(site.file.path, TOO_DEEP, site.node.lineno)


def _reading_problems(
    program: ParsedFile, workspace: Workspace, findings: list[Finding]
) -> Iterator[Problem]:
    """Imports that were not read in full, and comments that may be meant to silence a finding."""
    faulty = {finding.span.path for finding in findings}
    for file in workspace.read.values():
        if file is not program:
            yield from _syntax_problems(file)
        if file is program or file.path in faulty:
            yield from mistaken_comments(file, all_rules())


def findings_of(
    runs: list[Run], path: Path, workspace: Workspace, problems: list[Problem]
) -> list[Finding]:
    """What the rules make of the runs of the program at `path`, under its settings."""
    policy = Policy(path, workspace, problems)
    return policy.applied(_findings(runs, [_complaints(run, policy, problems) for run in runs]))


def _complaints(run: Run, policy: Policy, problems: list[Problem]) -> Complaints:
    complaints = run_rules(run.facts, problems, policy.enabled, faults_only=run.hasty)
    return list(in_own_code(run, complaints))


def _findings(runs: list[Run], by_world: list[Complaints]) -> list[Finding]:
    found: dict[tuple[str, Span], tuple[Rule, Complaint, set[int]]] = {}
    places: dict[tuple[str, object], Span] = {}
    for world, run in enumerate(runs):
        for rule, complaint in by_world[world]:
            if isinstance(run.recall, Recalled) and run.recall.overrules(complaint):
                continue
            span = complaint.site.span
            if complaint.cause is not None:
                span = places.setdefault((rule.code, complaint.cause), span)
            found.setdefault((rule.code, span), (rule, complaint, set()))[2].add(world)
    findings = []
    for (code, span), (rule, complaint, worlds) in found.items():
        if is_suppressed(complaint.site, code) or span.line in complaint.site.file.holes:
            continue
        assumptions = complaint.assumptions
        compared = [run for run in runs if _could_show(run, code, complaint)]
        if len(worlds) < len(compared) and rule.severity is Severity.ERROR:
            # The flags that pick a device say no more than the world does.
            assumptions = frozenset(a for a in assumptions if a.about is not Aspect.DEVICE)
            assumptions |= {machines([runs[world] for world in worlds], compared)}
        severity, message = rule.severity, complaint.message
        if assumptions:
            severity = Severity.WARNING if severity is Severity.ERROR else severity
            message = qualified(message, assumptions)
        related, fixes = _related(complaint.related, assumptions), tuple(complaint.fixes)
        findings.append(
            Finding(code, severity, span, message, related, fixes, assumptions=assumptions)
        )
    return findings


def _related(notes: list[Related], assumptions: Assumptions) -> tuple[Related, ...]:
    """The rule's own, and then the lines of configs that the finding rests on."""
    noted = {note.span for note in notes}
    settings = sorted((a.span, a.subject) for a in assumptions if a.span)
    firsts = {(span.path, name): span for span, name in reversed(settings)}  # of a list's items
    added = [
        Related(span, f"`{name}` is set here")
        for span, name in dict.fromkeys(settings)
        if firsts[span.path, name] == span and span not in noted
    ][:MAX_SETTINGS_SHOWN]
    return (*dict.fromkeys(notes), *added)


def _could_show(run: Run, code: str, complaint: Complaint) -> bool:
    """Whether the run's silence about a complaint means anything."""
    if run.steps == 0:
        return code.startswith(NEED_A_GPU) and not run.on_mac
    fact = complaint.fact
    return (run.seeded or not fact.where.seeded) and (isinstance(fact, Fault) or not run.hasty)


def needs_both_worlds(finding: Finding) -> bool:
    """Whether a provisional report would lack the finding, or word it differently."""
    named = {assumption for assumption in finding.assumptions if assumption.is_world}
    return bool(named - {ON_A_GPU} if finding.code.startswith(NEED_A_GPU) else named)


def merge(reports: Iterable[Report]) -> Report:
    """One sorted report without repeats. Hints from real calls mostly replace seeded ones."""
    findings: dict[tuple[Span, str], Finding] = {}
    hints: dict[Span, list[list[Hint]]] = {}
    merged = Report()
    for report in reports:
        for finding in report.findings:
            known = findings.setdefault((finding.span, finding.code), finding)
            if finding is not known:
                findings[finding.span, finding.code] = _agreed(known, finding)
        groups: dict[tuple[Span, bool], list[Hint]] = {}
        for hint in report.hints:
            groups.setdefault((hint.span, hint.seeded), []).append(hint)
        for (span, _), group in groups.items():
            hints.setdefault(span, []).append(group)
        for span, sight in report.sights.items():
            both = merged.sights.get(span, sight), sight
            merged.sights[span] = min(both, key=lambda it: (it.seeded, not it.is_known))
        merged.provisional |= report.provisional
        merged.problems += report.problems
        merged.texts.update(report.texts)
        merged.inputs |= report.inputs
        merged.models |= report.models
    merged.hints = [hint for span in sorted(hints) for hint in _best_hints(hints[span])]
    merged.findings = [findings[key] for key in sorted(findings)]
    merged.problems = list({(p.path, p.line, p.message): p for p in merged.problems}.values())
    return merged


def _best_hints(groups: list[list[Hint]]) -> Iterable[Hint]:
    """Of what each program says of one name. Seeded hints stand in for calls that tell less."""
    real = [hint for group in groups for hint in group if not hint.seeded]
    seeded = clearest([group for group in groups if group[0].seeded])
    if seeded and all(vagueness(seeded) < vagueness([hint]) for hint in real):
        real = seeded
    kept: dict[str, Hint] = {}
    for hint in real:
        if kept.setdefault(hint.text, hint).unchanged and not hint.unchanged:
            kept[hint.text] = hint
    return kept.values()


def _agreed(first: Finding, second: Finding) -> Finding:
    """One finding for two programs. A fix is safe only if both say so."""
    chosen, other = sorted((first, second), key=_certainty, reverse=True)
    safe = {fix.edits for fix in other.fixes if fix.safe}
    fixes = (replace(fix, safe=fix.safe and fix.edits in safe) for fix in chosen.fixes)
    return replace(chosen, fixes=tuple(fixes))


def _certainty(finding: Finding) -> tuple[bool, bool]:
    return finding.severity is Severity.ERROR, bool(finding.fixes)
