"""Finds the rule that explains an exception, by running the failed operation again abstractly."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from traceback import format_exc

from tensorwise.base.assumptions import Basis
from tensorwise.base.results import Finding, Problem, Related, Report, Severity
from tensorwise.check.own_code import in_own_code
from tensorwise.engine.flow import conditions
from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.registry import lookup
from tensorwise.live.ahead.resuming import settle_effects
from tensorwise.live.ahead.run import Halt, LiveRun
from tensorwise.live.ahead.seeding import Seeded, run_statically, seed, start
from tensorwise.live.crash import misuse, readings, refusals, testimony
from tensorwise.live.crash.operands import Operands, has_tensor
from tensorwise.live.crash.readings import OUT_OF_MEMORY, Reading, words_of
from tensorwise.live.places import operation_at
from tensorwise.live.snapshot import Record, Snapshot
from tensorwise.model.facts.core import Fault, Operation
from tensorwise.model.frames import OverBudget
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.objects import Args, Instance, Kwargs
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import Complaint, Rule, all_rules, run_rules
from tensorwise.syntax.parsed import Site

Verdict = tuple[Rule, Complaint]

# A mistake of one family may surface as an exception of these others.
_SURFACES_AS = {
    **dict.fromkeys(("loader", "axis", "broadcast"), ("shape",)),
    **dict.fromkeys(("library", "data"), ("shape", "dtype", "loader", "data")),
}
# No library's refusal, and no missing key or attribute, comes from these.
_SHOW_AS_THEMSELVES = ("device", "autograd", "memory", "numerics")
# A loader or a callback is built on one line, and fails on another.
_FAIL_LATER = ("loader/", "library/monitored-key", "library/missing-padding")
# Warnings, since they raise only on some data, and the exceptions that they then raise.
_RAISE_SOMETIMES = {
    "data/uneven-images": ("loader/uneven-samples", "shape/cannot-join"),
    "library/words-as-batch": ("shape/mismatch", "shape/loss-target"),
}


def explain(
    snapshot: Snapshot, sources: Workspace, cancelled: Callable[[], bool], problems: list[Problem]
) -> Report | None:
    """None unless the cause is known, and we have the text of the line."""
    error, frame = snapshot.error, next(iter(snapshot.frames), None)
    place = frame and operation_at(snapshot.read(frame.file), frame)
    if error is None or not place or "Exception" not in error["types"]:
        return None
    reading: Reading | None
    checks = (ast.Raise, ast.Assert) if error["types"][0] == "AssertionError" else ast.Raise
    if isinstance(place.statement.node, checks) and not snapshot.inside:
        if (claim := _claim_at(place.statement)) is None or not has_tensor(snapshot, claim.node):
            return None
        cause = f"the program's own check of `{ast.unparse(claim.node)}` stops it here"
        place, reading = claim, Reading("shape/broken-claim", cause)
    else:
        reading = _read(snapshot, place, error)
    verdict = None
    if reading is None or reading.code != OUT_OF_MEMORY:
        try:
            verdict = _verdict(snapshot, place, reading, sources, cancelled, problems)
        except Exception:  # The reading still stands.
            problems.append(Problem(place.file.path, "crashed", place.span.line, format_exc()))
    if verdict is None and reading is None:
        reading = refusals.read_torchs(snapshot)
        if reading is None and (snapshot.inside or has_tensor(snapshot, place.node)):
            reading = readings.read_loosely(error, snapshot.inside)
    with_ranges = reading is not None and reading.code == "shape/index-out-of-range"
    details = Operands(snapshot, with_ranges).lines(place)
    if (
        verdict is not None
        or reading is None
        or not reading.cause.endswith(words_of(error) or "\n")
    ):
        details.append(readings.gist(error))
    if verdict is not None:
        finding = _worded_by(verdict, place, details)
    elif reading is not None:
        lines = details if reading.code == OUT_OF_MEMORY else [f"Failed: {reading.cause}", *details]
        finding = Finding(reading.code, Severity.ERROR, place.span, "\n".join(lines))
    else:
        return None
    texts = {file.path: file.text for file in sources.read.values()}
    return Report([replace(finding, happened=True)], texts=texts)


def _claim_at(statement: Site) -> Site | None:
    """The test of an `assert`, or of the `if` that a `raise` stands in."""
    holder = statement.node if isinstance(statement.node, ast.Assert) else statement.parent
    return statement.at(holder.test) if isinstance(holder, (ast.Assert, ast.If)) else None


def _read(snapshot: Snapshot, place: Site, error: Record) -> Reading | None:
    worded = readings.read(error, snapshot.inside)
    is_passed_on = error["message"].startswith("Caught ")  # The frames are in another process.
    if is_passed_on or (worded and worded.family in _SHOW_AS_THEMSELVES):
        return worded
    found = misuse.read(snapshot, place) or refusals.read(snapshot, place)
    return worded or found if found is None or found.code == "shape/refused" else found


def _verdict(
    snapshot: Snapshot,
    place: Site,
    reading: Reading | None,
    sources: Workspace,
    cancelled: Callable[[], bool],
    problems: list[Problem],
) -> Verdict | None:
    def first_fitting(run: LiveRun | None, faults_only: bool) -> Verdict | None:
        if run is None:
            return None
        found = in_own_code(run, run_rules(run.facts, problems, all_rules(), faults_only))
        return next((it for it in found if _fits(it, snapshot, place, reading)), None)

    live = None
    if seeded := seed(snapshot, sources, cancelled):
        facts = seeded.run.facts
        earlier = len(facts.records)
        for attempt in _attempts(snapshot, seeded, place, reading):
            seeded.enter(seeded.activations[0])
            with suppress(Stopped, Halt, OverBudget):
                attempt()
            if any(isinstance(fact, Fault) for fact in facts.records):
                break
        live = first_fitting(seeded.run, faults_only=True)
        if live is None:  # Such as a label beyond the classes, which no shape shows.
            facts.records = facts.records[earlier:]
            live = first_fitting(seeded.run, faults_only=False)
        if live and live[0].code == "shape/single-value-norm" and _has_optimizer(snapshot):
            live[1].fixes = []  # The rule has not seen the training that `eval()` would spoil.
    static = first_fitting(whole_program(snapshot, sources, cancelled), faults_only=False)
    if live is None or static is None:
        return live or static
    # Live values have real sizes, but only the whole program shows a graph, a short last batch,
    # or the labels of the other batches.
    sees_one_batch = not isinstance(live[1].fact, Fault)
    has_more_fixes = len(static[1].fixes) + sees_one_batch > len(live[1].fixes)
    return static if static[0].code != live[0].code or has_more_fixes else live


def _has_optimizer(snapshot: Snapshot) -> bool:
    return any(it.get("home", "").startswith("torch.optim.") for it in snapshot.records)


def whole_program(
    snapshot: Snapshot, sources: Workspace, cancelled: Callable[[], bool]
) -> LiveRun | None:
    if run := start(snapshot, sources, cancelled):
        run_statically(run)
    return run


def _fits(verdict: Verdict, snapshot: Snapshot, place: Site, reading: Reading | None) -> bool:
    rule, complaint = verdict
    if snapshot.has_flags and any(it.kind is Basis.FLAG for it in complaint.assumptions):
        return False  # They need not be the defaults.
    family, sites = rule.code.partition("/")[0], (complaint.site, *complaint.fact.where.sites)
    is_here = any(site.statement.node is place.statement.node for site in sites)
    if reading is not None and rule.code == reading.code:
        return is_here or (rule.code.startswith(_FAIL_LATER) and bool(snapshot.inside))
    if rule.severity is not Severity.ERROR:
        return (
            is_here and reading is not None and reading.code in _RAISE_SOMETIMES.get(rule.code, ())
        )
    if reading is None or reading.is_open:
        return is_here and (reading is None or family not in _SHOW_AS_THEMSELVES)
    if rule.code == "library/metric-device":
        family = "device"
    return is_here and reading.family in (family, *_SURFACES_AS.get(family, ()))


def _attempts(
    snapshot: Snapshot, seeded: Seeded, place: Site, reading: Reading | None
) -> Iterator[Callable[[], object]]:
    """The user's own operation; then each call of torch's that is on the way to the raise."""
    run, node = seeded.run, place.node
    settle_effects(run, node, node)
    if reading is not None and snapshot.error is not None:
        seeded.enter(seeded.activations[0])
        with suppress(Stopped, Halt, OverBudget):
            testimony.restore(run, node, reading.code, snapshot.error["message"])
    if isinstance(node, ast.stmt):
        yield partial(run.execute, [node])
    elif isinstance(node, ast.expr) and node is getattr(place.statement.node, "test", None):
        yield partial(conditions.holds, run, node)
    elif isinstance(node, ast.expr):
        yield partial(run.evaluate, node)
    for frame in snapshot.inside:
        is_method = frame["name"] in ("_call_impl", "load_state_dict")
        if not is_method and frame["module"] != "torch.nn.functional":
            continue
        with run.muting():
            given = {name: seeded.reviver.value(it) for name, it in frame["arguments"].items()}
        receiver, args, kwargs = given.pop("self", None), given.get("args"), given.get("kwargs")
        if not is_method:
            callee = lookup(f"torch.nn.functional.{frame['name']}")
            yield partial(_call, run, place, callee, tuple(given.values()), {})
        elif (
            isinstance(receiver, Instance) and isinstance(args, tuple) and isinstance(kwargs, Dict)
        ):
            named = {str(key): it for key, it in kwargs.entries.known.items()}
            yield partial(_call, run, place, receiver, args, named)
        elif isinstance(receiver, Instance) and frame["name"] != "_call_impl":
            callee = run.attribute(receiver, frame["name"])
            yield partial(_call, run, place, callee, tuple(given.values()), {})


def _call(run: LiveRun, place: Site, callee: object, args: Args, kwargs: Kwargs) -> None:
    """If this is the call that the user wrote, a fix can reach its arguments."""
    run.site = place
    if isinstance(place.node, ast.Call):
        with run.muting():
            if run.evaluate(place.node.func) is callee:
                written = args[: len(place.node.args)]
                run.site = Operation(place.file, place.node, callee, written, {})
    run.invoke(callee, args, kwargs)


def _worded_by(verdict: Verdict, place: Site, details: list[str]) -> Finding:
    rule, complaint = verdict
    span, related = complaint.site.span, list(dict.fromkeys(complaint.related))
    if complaint.site.statement.node is not place.statement.node:
        if all(note.span[:2] != span[:2] for note in related):
            related.insert(0, Related(span, "the cause is here"))
        span = place.span
    message = "\n".join([f"Failed: {complaint.message}", *details])
    return Finding(rule.code, Severity.ERROR, span, message, tuple(related), tuple(complaint.fixes))
