"""Tells a backward pass that is timed or watched from one that is meant to train."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.model import timeline
from tensorwise.model.facts.calls import Called
from tensorwise.model.facts.core import Loop
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Event, ModelCalled, ModeSet
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.arrival import is_discarded

# Library calls, as the run resolved them: a function of the user's with such a name is none.
CLOCKS = """time.time time.perf_counter time.perf_counter_ns time.monotonic timeit.default_timer
    torch.cuda.Event"""
METERS = """timeit.timeit timeit.repeat timeit.Timer triton.testing.do_bench
    torch.utils.benchmark.Timer torch.utils.flop_counter.FlopCounterMode torch.profiler.profile
    torch.autograd.profiler.profile torch.cuda.max_memory_allocated torch.cuda.memory_allocated
    torch.cuda.memory_summary register_hook register_backward_hook register_full_backward_hook"""
NORMS = "torch.nn.utils.clip_grad_norm_ torch.nn.utils.get_total_norm"
SAVING = "state_dict torch.save"
CONSULTED = f"{CLOCKS} {METERS} {NORMS} {SAVING}"


def is_measured(backward: Event, loop: Loop | None, is_cleared: bool, facts: Facts) -> bool:
    clocks = list(facts.named(Called, *CLOCKS.split()))
    norms = [it for it in facts.named(Called, *NORMS.split()) if not is_discarded(it.where.site)]
    is_watched = bool(clocks or norms or any(facts.named(Called, *METERS.split())))
    if loop is None:
        return is_watched or not _model_is_used_after(backward, facts)
    if isinstance(getattr(loop.site.node, "body", [None])[-1], ast.Break):
        return True  # a trial of the first batch
    if not is_cleared and clocks and _only_repeats(loop):
        return True
    # A clock that is read after the pass and not before it only reports progress.
    readings = timeline.inside(loop, clocks)
    if readings and timeline.is_written_before(backward.where, readings[0].where):
        return False
    # Training reads clocks too, but it also looks at its loss or evaluates its model.
    if not is_watched or any(_is_read_again(term, facts) for term in _terms(backward.where.site)):
        return False
    return all(it.training is not False for it in timeline.after(backward.where, facts.of(ModeSet)))


def _model_is_used_after(backward: Event, facts: Facts) -> bool:
    """If not, a single pass only shows that backward runs, and no step would be noticed."""
    uses = (*facts.of(ModelCalled), *facts.named(Called, *SAVING.split()))
    return bool(timeline.after(backward.where, uses))


def _only_repeats(loop: Loop) -> bool:
    """It runs its body a number of times, and does not look at the count."""
    match loop.site.node:
        case ast.For(target=ast.Name(id=counter), iter=ast.Call(func=ast.Name(id="range"))):
            return counter not in loaded_names(loop.site.node)
    return False


def _terms(site: Site) -> Iterator[Site]:
    """The variables in `(a + b).mean().backward()` or `scaler.scale(a).backward()`."""
    match site.node:
        case ast.Name():
            yield site
        case ast.BinOp(left=left, right=right):
            yield from (*_terms(site.at(left)), *_terms(site.at(right)))
        case ast.Call(func=ast.Attribute(attr="scale"), args=[part]):
            yield from _terms(site.at(part))
        case ast.Call(func=ast.Attribute(value=part, attr="backward" | "sum" | "mean")):
            yield from _terms(site.at(part))
        case ast.Expr(value=part) | ast.Attribute(value=part):
            yield from _terms(site.at(part))


def _is_read_again(term: Site, facts: Facts) -> bool:
    """By anything but a backward pass."""
    passes = {event.where.site.statement.node for event in facts.memo(timeline.backward_passes)}
    return any(term.at(read).statement.node not in passes for read in bindings.reads(term))
