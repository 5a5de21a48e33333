"""An optimizer steps in a loop that never clears its gradients.

`backward()` adds to `.grad`. Without `zero_grad()`, each step applies the sum of all the gradients
so far, so the steps grow and keep following batches that are long past.

Reported:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        model(batch).square().mean().backward()
        optimizer.step()

Instead:

    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randn(64, 4).split(16):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

Accumulating over several batches is fine, as long as each step is matched by a `zero_grad()`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model import timeline
from tensorwise.model.doubt.absence import Around
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Backpropagated, Event, Stepped, Zeroed
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.names import stored_names
from tensorwise.syntax.walking import nodes_of, walk
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.models import graph_of
from tensorwise_rules.queries.operands import note, written_for
from tensorwise_rules.training import _gradients as gradients


@rule("training/missing-zero-grad", Severity.WARNING, absence=True)
def check(step: Stepped, facts: Facts) -> Iterator[Complaint]:
    loop = gradients.stepping_loop(step, facts)
    if loop is None:
        return
    within = [it for it in timeline.inside(loop, facts.of(Zeroed)) if gradients.may_clear(it, step)]
    if within and not _is_skipped(within, step, loop) and not _steps_twice(within, step, facts):
        return
    zeros = [zero for zero in facts.of(Zeroed) if gradients.may_clear(zero, step)]
    if facts.memo(gradients.writes_grad) or any(timeline.is_in_generator(z.where) for z in zeros):
        return
    if not facts.surely_absent("zero_grad", Around(step.where, loop), on=step.optimizer):
        return
    name = gradients.name_of(step.where.site, step.optimizer)
    passes = timeline.inside(loop, facts.memo(timeline.backward_passes))
    effect = f"the gradients of {name} are never cleared"
    if found := gradients.uncalled(facts, "zero_grad", loop, effect):
        yield found
        return
    related = note(within[0].where.site, "this does not run before every step") if within else []
    if zeros and not within:
        related = note(zeros[0].where.site, "this clears them, but outside the loop")
    yield Complaint(
        f"{name} steps {'more often than' if within else 'again and again before'} its gradients "
        "are cleared: without `zero_grad()`, each step also applies those of earlier batches",
        related,
        list(_fixes(step, passes, loop, facts)),
    )


def _is_skipped(zeros: list[Zeroed], step: Stepped, loop: Loop) -> bool:
    """The step is taken on every iteration, and the one `zero_grad` on some."""
    if len({zero.where.site.node for zero in zeros}) > 1:
        return False
    branches = timeline.conditions_within(loop, zeros[0].where)
    if not branches or timeline.conditions_within(loop, step.where):
        return False
    if len(zeros[0].where.loops) > len(step.where.loops):
        return False  # this step applies what an inner loop's last batches have left
    if loop.site.has(ast.Continue):
        return False
    is_unsure = may_blame(step.where) and not may_blame(zeros[0].where)
    return is_unsure or any(map(timeline.is_periodic, branches))


def _steps_twice(zeros: list[Zeroed], step: Stepped, facts: Facts) -> bool:
    """A second backward pass and step in one iteration, with no clearing since the first."""
    steps = gradients.steps_of(facts, step.optimizer)
    last = next((other for other in reversed(steps) if other.where.time < step.where.time), None)
    if last is None or last.where.site.node is step.where.site.node:
        return False
    return (
        last.where.loops == step.where.loops
        and timeline.accompanies(last.where, step.where)
        and not timeline.between(last.where, step.where, zeros)
        and bool(timeline.between(last.where, step.where, facts.memo(timeline.backward_passes)))
    )


def _fixes(step: Stepped, passes: list[Event], loop: Loop, facts: Facts) -> Iterator[Fix]:
    site = step.where.site
    optimizer = written_for(site, step.optimizer)
    if optimizer is None or step.has_closure:
        return
    call = f"{optimizer.text}.zero_grad()"
    # The passes that feed this step: those since the last step of any optimizer.
    earlier = [s.where.time for s in facts.of(Stepped) if s.where.time < step.where.time]
    since = max([loop.began, *earlier])
    feeding = [event for event in passes if since < event.where.time < step.where.time]
    first = timeline.place_in(feeding[0].where, site) if feeding else None
    is_beside = first is not None and first.statement.node in lines.block_of(site.statement)
    if first and is_beside and not _is_fed_by_others(step, feeding, passes, loop, facts):
        changes = lines.add_before(first.statement, call)
        yield Fix(f"Call `{call}` before the backward pass", changes)
    else:
        yield Fix(f"Call `{call}` after the step", lines.add_after(site.statement, call))


def _is_fed_by_others(
    step: Stepped, feeding: list[Event], passes: list[Event], loop: Loop, facts: Facts
) -> bool:
    """By a pass below it that no other optimizer uses, or one above that alone reaches a weight."""
    site = step.where.site
    if all(it.optimizer is step.optimizer for it in timeline.inside(loop, facts.of(Stepped))):
        places = (timeline.place_in(it.where, site) for it in passes)
        return any(place and place.span > site.span for place in places)

    def reached(events: list[Event]) -> set[Tensor]:
        roots = (it.root for it in events if isinstance(it, Backpropagated))
        return {leaf for root in roots for node in graph_of(root) for leaf in node.leaves}

    own, above = reached(feeding), reached(timeline.before(step.where, passes))
    nodes = [it.root.node if isinstance(it, Backpropagated) else None for it in feeding]
    is_known = all(node and facts.may_blame(node) for node in nodes)
    return is_known and not (above - own).isdisjoint(step.parameters)


@rule("training/missing-zero-grad", Severity.WARNING, absence=True)
def check_by_hand(backward: Backpropagated, facts: Facts) -> Iterator[Complaint]:
    """The same, in gradient descent that is written out."""
    where, loop = backward.where, backward.where.loop
    if loop is None or not loop.repeats or not facts.memo(gradients.reads_grad):
        return
    if facts.memo(gradients.writes_grad) or timeline.inside(loop, facts.of(Zeroed)):
        return
    if not facts.surely_absent("zero_grad", Around(where, loop)):
        return
    for node in walk(loop.site.node):
        if isinstance(node, ast.stmt) and (name := gradients.descending(node)):
            if not _is_made_anew(name, loop) and not _decays(node, loop):
                yield Complaint(
                    f"`{name}.grad` is never cleared, so each update also applies the gradients "
                    f"of all earlier ones: set `{name}.grad = None` after it",
                    cause=loop.site.node,
                    at=loop.site.at(node),
                )


def _is_made_anew(name: str, loop: Loop) -> bool:
    root, whole = name.partition(".")[0], loop.site.node
    targets = [getattr(whole, "target", ast.Pass())]
    targets += [t for node in walk(whole) if isinstance(node, ast.Assign) for t in node.targets]
    return any(root in stored_names(target) for target in targets)


def _decays(update: ast.stmt, loop: Loop) -> bool:
    """`w.grad.mul_(0.9)` after the update keeps the old gradients on purpose, as momentum."""
    scalings = (it for it in nodes_of(loop.site.node, ast.Attribute) if it.attr == "mul_")
    later = (it for it in scalings if it.lineno > update.lineno)
    return any(getattr(scaling.value, "attr", None) == "grad" for scaling in later)
