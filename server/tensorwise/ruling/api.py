"""How a rule is declared, found and run. The rules themselves are in `tensorwise_rules`."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.base.plugins import import_all
from tensorwise.base.results import Fix, Problem, Related, Severity
from tensorwise.model.doubt.absence import Around, Between, is_half_typed
from tensorwise.model.facts.core import Fact, Fault, Where
from tensorwise.model.facts.gaps import Hole
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.wording import call_note, in_words
from tensorwise.syntax.parsed import Site


@dataclass
class Complaint:
    """What a rule yields. An assumption is named in the message, and makes an error a warning.

    A fix with no edits is not offered, so a rule need not test whether the layout allowed any.
    """

    message: str
    related: list[Related] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    assumptions: Assumptions = NO_ASSUMPTIONS
    # Complaints with one cause are one mistake: only the first is reported.
    cause: object = None
    at: Site | None = None  # where it is shown, if not at the place of its fact
    fact: Fact = field(init=False, repr=False, compare=False)  # set when the rule has run

    @property
    def site(self) -> Site:
        return self.at or self.fact.where.site


Check = TypeVar("Check", bound=Callable[..., Iterable[Complaint]])


@dataclass
class Subscription:
    kind: type[Fact]
    names: frozenset[str]  # empty for every fact of the kind
    check: Callable[[Any, Facts], Iterable[Complaint]]
    unless: Callable[[Any], object] | None
    needs: Callable[[Where], bool] | None


@dataclass
class Rule:
    code: str
    severity: Severity
    doc: str
    default: bool  # whether it is on when the settings do not name it
    subscriptions: list[Subscription] = field(default_factory=list)
    consulted: set[str] = field(default_factory=set)
    absence: bool = False

    @property
    def summary(self) -> str:
        return " ".join(self.doc.partition("\n\n")[0].split())


_RULES: dict[str, Rule] = {}


def rule(
    code: str,
    severity: Severity,
    watch: str = "",
    consults: str = "",
    default: bool = True,
    absence: bool = False,
    unless: Callable[[Any], object] | None = None,
    needs: Callable[[Where], bool] | None = None,
) -> Callable[[Check], Check]:
    """Registers a check for the facts of the type that its first parameter is annotated with.

    A check that needs more than its own fact takes the run's `Facts` as a second parameter.
    The docstring of the check's module is the rule's documentation. A rule may have several checks.
    watch: for `Applied` and `Called`, the space-separated names of the ops or calls.
    consults: further such names, whose facts the check looks up with `Facts.of`.
    absence: the rule is about something missing, which the next lines of a block may still bring.
    It is not run near a half-typed statement, and the editor keeps its new findings back while
    that block is being written.
    unless: picks the facts that this check leaves to another rule.
    needs: what must hold of a fact's place, such as `Facts.is_unguarded`.
    """

    def register(check: Check) -> Check:
        module = sys.modules[check.__module__]
        kind = getattr(module, next(iter(check.__annotations__.values())))
        doc = (module.__doc__ or "").strip()
        declared = _RULES.setdefault(code, Rule(code, severity, doc, default))
        names = frozenset(watch.split())
        run = check if check.__code__.co_argcount > 1 else lambda fact, facts: check(fact)
        declared.subscriptions.append(Subscription(kind, names, run, unless, needs))
        declared.consulted.update(consults.split())
        declared.absence |= absence
        return check

    return register


def seen_in_runs(code: str, severity: Severity, doc: str | None) -> None:
    """Registers a code that no check gives, but `tensorwise run` does."""
    _RULES[code] = Rule(code, severity, (doc or "").strip(), default=True)


@cache
def all_rules() -> dict[str, Rule]:
    import_all("tensorwise_rules")
    return dict(sorted(_RULES.items()))


@cache
def watched_names() -> frozenset[str]:
    subscriptions = (s for declared in all_rules().values() for s in declared.subscriptions)
    watched = frozenset(name for subscription in subscriptions for name in subscription.names)
    return watched.union(*(declared.consulted for declared in all_rules().values()))


@cache
def _subscribers(kind: type, name: str) -> list[tuple[Rule, Subscription]]:
    return [
        (declared, subscription)
        for declared in all_rules().values()
        for subscription in declared.subscriptions
        if issubclass(kind, subscription.kind)
        if not subscription.names or name in subscription.names
    ]


def run_rules(
    facts: Facts, problems: list[Problem], enabled: Container[str], faults_only: bool
) -> list[tuple[Rule, Complaint]]:
    """Each check sees the heap as it was when its fact was recorded."""
    found = []
    has_holes = any(facts.of(Hole))
    with facts.seen.at(None):
        for fact in facts.of(Fault) if faults_only else facts.records:
            kind: type = type(fact)
            if subscribers := [] if fact.is_echo else _subscribers(kind, fact.name):
                facts.seen.go_to(fact.where.moment)
            for declared, subscription in subscribers:
                if declared.code not in enabled or (has_holes and _waits(declared, fact, facts)):
                    continue
                try:
                    if subscription.needs and not subscription.needs(fact.where):
                        continue
                    if not (subscription.unless and subscription.unless(fact)):
                        for complaint in [*subscription.check(fact, facts)]:
                            found.append((declared, _completed(complaint, fact)))
                except Exception:  # it costs only the finding that the rule was working on
                    span, message = fact.where.site.span, f"the rule {declared.code} crashed"
                    problems.append(Problem(span.path, message, span.line, traceback.format_exc()))
    return found


def _waits(declared: Rule, fact: Fact, facts: Facts) -> bool:
    """For a half-typed statement, which may become what the rule misses."""
    raises = declared.severity is Severity.ERROR  # whatever is written further on
    stretch = Between(None, fact.where) if raises else Around(fact.where)
    return declared.absence and is_half_typed(facts, stretch)


def _completed(complaint: Complaint, fact: Fact) -> Complaint:
    complaint.assumptions = fact.bearing(complaint.assumptions) | fact.assumptions
    complaint.fixes = [fix for fix in complaint.fixes if fix.edits]
    complaint.fact = fact
    notes = complaint.related
    if isinstance(fact, Fault):
        notes = notes + call_note(complaint.site, fact.where, notes)
    complaint.message = in_words(complaint.message)
    complaint.related = [Related(it.span, in_words(it.message)) for it in notes]
    return complaint
