"""Keeps the fixes that survive a trial, and calls one safe only if the trial bears that out."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product, starmap
from pathlib import Path
from typing import NamedTuple

from tensorwise.base.results import Finding, Fix, Problem, Report
from tensorwise.check.fixing import by_line, collide, compatible
from tensorwise.check.verification.other_uses import spoils_another_use
from tensorwise.check.verification.patch import Patch
from tensorwise.check.verification.trial import Effect, Trial
from tensorwise.project.importers import MAX_IMPORTERS
from tensorwise.project.readers.documents import is_config
from tensorwise.project.workspace import Workspace

MAX_PROGRAMS = 8  # that are run for one fix
MAX_TRIALS = 200  # for the fixes of one file; those that are left are not offered


class Candidate(NamedTuple):
    finding: Finding
    fix: Fix


class Judged(NamedTuple):
    effect: Effect = Effect.HARMS
    is_thorough: bool = False  # every value that the written code meets is known


def involved(finding: Finding, fix: Fix) -> frozenset[Path]:
    return frozenset([finding.span.path, *fix.paths])


def verified(
    report: Report, workspace: Workspace, cancelled: Callable[[], bool] | None = None
) -> Report:
    """With only the fixes that may be offered."""
    groups: dict[frozenset[Path], dict[int, list[Candidate]]] = {}
    for finding in report.findings:
        for rank, fix in enumerate(finding.fixes):
            ranks = groups.setdefault(involved(finding, fix), {})
            ranks.setdefault(rank, []).append(Candidate(finding, fix))
    verdicts: dict[Candidate, Judged] = {}
    problems = list(report.problems)
    for paths, ranks in groups.items():
        try:
            programs, are_all = _programs(sorted(paths), report.readers, workspace)
            judged = _judged(list(ranks.values()), Trial(programs, workspace, cancelled), report)
        except Exception:
            message = "Tensorwise crashed while it tried a fix, and does not offer it"
            problems.append(Problem(min(paths), message, traceback=traceback.format_exc()))
            continue
        verdicts |= {it: v if are_all else Judged(v.effect) for it, v in judged.items()}
    findings = [_with_verdicts(finding, verdicts) for finding in report.findings]
    return replace(report, findings=findings, problems=problems)


def _programs(
    paths: Sequence[Path], readers: Mapping[Path, Sequence[Path]], workspace: Workspace
) -> tuple[list[Path], bool]:
    """Those that may run code of `paths`, and whether that is all of them."""
    sources = [path for path in paths if not is_config(path)]
    importers = [workspace.importers(path) for path in sources]
    found = [*sources, *(it for path in paths for it in readers.get(path, ()))]
    programs = list(dict.fromkeys([*found, *(it for some in importers for it in some)]))
    are_all = len(programs) <= MAX_PROGRAMS and all(len(it) < MAX_IMPORTERS for it in importers)
    return programs[:MAX_PROGRAMS], are_all


def _judged(ranks: list[list[Candidate]], trial: Trial, report: Report) -> dict[Candidate, Judged]:
    """Fixes are tried together, as `--fix` applies them, and halved until the blame is placed."""
    verdicts: dict[Candidate, Judged] = {}
    ranks = [[it for it in rank if not spoils_another_use(trial, *it)] for rank in ranks]
    pending = [rank for rank in reversed(ranks) if rank]
    for _ in range(MAX_TRIALS):
        if not pending:
            break
        group = pending.pop()
        fitting = compatible(candidate.fix for candidate in group)
        if rest := [candidate for candidate in group if candidate.fix not in fitting]:
            pending.append(rest)
        group = [candidate for candidate in group if candidate.fix in fitting]
        patch = Patch(report.texts, (edit for fix in fitting for edit in fix.edits))
        verdict = trial.judge(patch, [it.finding for it in group], report.findings)
        if len(group) == 1:
            verdicts[group[0]] = Judged(verdict.effect, not verdict.doubts)
        elif verdict.effect is Effect.CURES:
            doubts = by_line((it, it) for it in verdict.doubts)
            for candidate in group:
                edited = by_line((it.span, it.span) for it in candidate.fix.edits)
                pairs = (product(own, doubts.get(line, ())) for line, own in edited.items())
                is_doubted = any(starmap(collide, chain.from_iterable(pairs)))
                verdicts[candidate] = Judged(verdict.effect, not is_doubted)
        else:
            pending += [group[len(group) // 2 :], group[: len(group) // 2]]
    return verdicts


def _with_verdicts(finding: Finding, verdicts: Mapping[Candidate, Judged]) -> Finding:
    judged = {fix: verdicts.get(Candidate(finding, fix), Judged()) for fix in finding.fixes}
    # If one cure leaves the program sound, what another brings to light is its own doing.
    best = max([Effect.REVEALS, *(verdict.effect for verdict in judged.values())])
    fixes = (
        replace(fix, safe=fix.safe and verdict.is_thorough)
        for fix, verdict in judged.items()
        if verdict.effect is best
    )
    return replace(finding, fixes=tuple(fixes))
