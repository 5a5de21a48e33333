"""The events of a run, and how two of them lie in the program's loops, calls and branches."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tensorwise.model.facts.core import Fact, Loop, Where
from tensorwise.model.facts.gaps import Gap
from tensorwise.model.facts.records import Records
from tensorwise.model.facts.training import (
    Backpropagated,
    Event,
    Stepped,
    Untracked,
)
from tensorwise.syntax.names import has_yield
from tensorwise.syntax.parsed import FUNCTIONS, ParsedFile, Site
from tensorwise.syntax.resolving import members_named
from tensorwise.syntax.walking import walk

E = TypeVar("E", bound=Fact)
BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.ExceptHandler, ast.Match)
LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp)


def inside(loop: Loop, events: Iterable[E]) -> list[E]:
    return [event for event in events if loop in event.where.loops]


def before(where: Where, events: Iterable[E]) -> list[E]:
    return [event for event in events if event.where.time < where.time]


def after(where: Where, events: Iterable[E]) -> list[E]:
    return [event for event in events if event.where.time > where.time]


def between(first: Where, last: Where, events: Iterable[E]) -> list[E]:
    return [event for event in events if first.time < event.where.time < last.time]


def untracked(facts: Records, method: str) -> list[Untracked]:
    return [event for event in facts.of(Untracked) if event.method == method]


def backward_passes(facts: Records) -> list[Event]:
    """From a known loss or not."""
    events: list[Event] = [*facts.of(Backpropagated), *untracked(facts, "backward")]
    return sorted(events, key=lambda event: event.where.time)


def learning_loops(facts: Records) -> set[Loop]:
    """Those with a backward pass or a step in them. A `zero_grad` alone is not enough."""
    events = (*facts.memo(backward_passes), *facts.of(Stepped), *untracked(facts, "step"))
    return {loop for event in events for loop in event.where.loops}


def own_loops(where: Where) -> list[Loop]:
    """Outermost first, without those of a `forward`."""
    return [loop for loop in where.loops if not loop.in_module]


def places(where: Where) -> list[Site]:
    """The calls that lead to an event, outermost first, and then its own site."""
    return where.sites[::-1]


def place_in(where: Where, anchor: Site) -> Site | None:
    """Where the function of `anchor` causes the event."""
    scope = anchor.scope
    return next((site for site in where.sites if site.scope is scope), None)


def enclosing(where: Where, kinds: tuple[type, ...]) -> set[tuple[ast.AST, bool]]:
    """The branches or loops around an event, across calls, each with whether it is the `else`."""
    found = set()
    for site in places(where):
        child: ast.AST = site.node
        for node in site.file.ancestors(site.node):
            if isinstance(node, FUNCTIONS):
                break
            if isinstance(node, kinds) and child is not getattr(node, "test", None):
                other = getattr(node, "orelse", None)
                found.add((node, child is other or (isinstance(other, list) and child in other)))
            child = node
    return found


def is_written_before(event: Where, other: Where) -> bool:
    """In the function where the calls that lead to them part."""
    for first, second in zip(places(event), places(other), strict=False):
        if first.node is not second.node:
            return first.span < second.span
    return False


def accompanies(event: Where, other: Where) -> bool:
    """Whether `event` is under no condition that `other` is not under as well."""
    kinds = (*BRANCHES, *LOOPS)
    return enclosing(event, kinds) <= enclosing(other, kinds)


def conditions_within(loop: Loop, where: Where) -> list[ast.AST]:
    """The branches that lie between a loop and an event in it."""
    sites = places(where)
    scope = loop.site.scope
    start = next((i for i, site in enumerate(sites) if site.scope is scope), 0)
    within = {node for site in sites[start:] for node in site.file.ancestors(site.node)}
    within -= set(loop.site.file.ancestors(loop.site.node))
    return [node for node, _ in enclosing(where, BRANCHES) if node in within]


def is_in_generator(where: Where) -> bool:
    """A generator is run to its end ahead of its consumer, so its events are out of order."""
    scopes = ((site.file, site.scope) for site in places(where))
    return any(file.has_yield and file.memo(has_yield, scope) for file, scope in scopes)


def is_periodic(branch: ast.AST) -> bool:
    """`if step % 4 == 0`."""
    return isinstance(branch, ast.If) and any(isinstance(n, ast.Mod) for n in walk(branch.test))


def stations(facts: Records) -> list[Where]:
    """Where a step of training is taken, or unknown code is given the means to take one."""
    handovers = [gap.where for gap in facts.of(Gap) if gap.objects]
    return [event.where for event in facts.of(Event)] + handovers


def files_of(facts: Records) -> set[ParsedFile]:
    """Those in which training goes on."""
    return {site.file for where in stations(facts) for site in places(where)}


def mentions(facts: Records, attribute: str) -> Iterator[Site]:
    """Each place that may use a library's member of that name."""
    for file in facts.memo(files_of):
        for member in members_named(file, attribute):
            if not facts.is_own_member(member):
                yield Site(file, member)


def is_called(mention: Site) -> bool:
    return getattr(mention.file.parent(mention.node), "func", None) is mention.node


def is_left_uncalled(mention: Site) -> bool:
    """`optimizer.step`, without its parentheses."""
    return isinstance(mention.file.parent(mention.node), ast.Expr)
