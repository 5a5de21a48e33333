"""A module's `state_dict()`, and whether one fits in `load_state_dict`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions
from tensorwise.engine import files
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, method
from tensorwise.libraries.torch.checkpoints import compiled
from tensorwise.libraries.torch.checkpoints.keys import slots_of
from tensorwise.libraries.torch.checkpoints.values import Checkpoint, LoadResult, SavedModel
from tensorwise.libraries.torch.gradients import detached
from tensorwise.libraries.torch.modules import MODULE
from tensorwise.model.facts.checkpoints import (
    KeysMisfit,
    NothingLoaded,
    NotWeights,
    Restored,
    Slots,
)
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import COMPILED_AS, is_module
from tensorwise.model.provenance import ancestry
from tensorwise.model.values.containers import Dict, Entries, StateKey
from tensorwise.model.values.dims import assumptions_of, shapes_differ
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Bound, Instance
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Cause, OneOf, Value, without_none

# Torch fills it in for a state dict that it takes to be from an old version.
OPTIONAL = "num_batches_tracked"


def _slots_here(run: Machine, model: Instance) -> Slots:
    if COMPILED_AS not in model.vars:
        return slots_of(model)
    return slots_of(model, compiled.PREFIX) if compiled.is_wrapper(run, model) else Slots({}, ("",))


@method(MODULE, "state_dict")
def state_dict(run: Machine, self: Value, *args: Value, **options: Value) -> Value:
    if not isinstance(self, Instance) or args or options:
        escape.forget(run, options.get("destination", args))
        return UNKNOWN
    slots = _slots_here(run, self)
    known: dict[Value, Value] = {StateKey(k): _detached(run, t) for k, t in slots.tensors.items()}
    others = run.lose(Cause.CALL, "state_dict") if slots.open else MISSING
    return Checkpoint(run.site, known, others, self.assumptions)


def _detached(run: Machine, weight: Tensor) -> Tensor:
    result = detached(run, weight, "state_dict")
    result.moved_at = weight.moved_at
    return result


@method(MODULE, "load_state_dict")
def load_state_dict(
    run: Machine, self: Value, state_dict: Value, strict: Value = True, assign: Value = False
) -> Value:
    given = without_none(state_dict)
    if isinstance(given, Dict) and isinstance(self, Instance):
        _check_fit(run, self, given, run.truth(strict))
    elif isinstance(given, OneOf) and isinstance(self, Instance):
        _check_picked(run, self, given)
    elif kind := _wrong_kind(given):
        fault = NotWeights(given, kind)
        run.blame(fault, "load_state_dict", assumptions=getattr(given, "rests_on", NO_ASSUMPTIONS))
    if assign is not False:
        escape.unsettle(run, self)
    return LoadResult(run.site)


def _wrong_kind(given: Value) -> str | None:
    if kind_of(files.spelling(given)) is str:
        return "path"
    if is_module(given) or isinstance(given, SavedModel):
        return "model"
    return "method" if isinstance(given, Bound) and is_module(given.receiver) else None


def _check_fit(run: Machine, model: Instance, given: Dict, strict: bool | None) -> None:
    slots, entries = _slots_here(run, model), given.entries
    keys = [key for key in entries.known if isinstance(key, str)]
    is_whole = entries.others is MISSING and not given.is_summary
    unexpected = [key for key in keys if not slots.may_have(key)]
    missing = [k for k in slots.tensors if k not in entries.known and not k.endswith(OPTIONAL)]
    pairs = {k: (own, entries.known[k]) for k, own in slots.tensors.items() if k in entries.known}
    resized = [key for key, (own, other) in pairs.items() if _differ(own, other)]
    assumptions = model.assumptions.union(*_assumptions(given))
    if resized or (strict and (unexpected or (missing and is_whole))):
        missing = missing if strict and is_whole else []
        unexpected = unexpected if strict else []
        fault = KeysMisfit(model, slots, given, missing, unexpected, resized, bool(strict))
        shapes = (t.shape for key in resized for t in pairs[key] if isinstance(t, Tensor))
        run.blame(fault, "load_state_dict", assumptions=assumptions | assumptions_of(*shapes))
    elif is_whole and missing and len(unexpected) == len(keys):
        run.record(NothingLoaded(slots, given).rest_on(assumptions))
    elif restored := _restored(pairs.values()):
        run.record(restored)


def _check_picked(run: Machine, model: Instance, given: OneOf) -> None:
    """For a state dict that a loop takes again and again, not the one that it starts with."""
    own = _slots_here(run, model).tensors
    held = (it.entries.known for it in given.options if isinstance(it, Dict))
    match [_restored((own[key], it[key]) for key in own if key in it) for it in held]:
        case [Restored(weight=weight, taken=first), Restored(taken=second)]:
            calls = {it: it.site and it.site.node for it in (*first, *second)}
            repeated = {calls[it] for it in first} & {calls[it] for it in second}
            run.record(Restored(weight, [it for it, call in calls.items() if call in repeated]))


def _assumptions(given: Dict) -> Iterator[Assumptions]:
    """A dict that was rebuilt under other keys has them in its tensors."""
    yield getattr(given, "rests_on", NO_ASSUMPTIONS)
    for value in given.entries.known.values():
        if isinstance(value, Tensor):
            yield value.assumptions


def _differ(own: Tensor, other: Value) -> bool:
    if not isinstance(other, Tensor) or own.excused or other.excused:
        return False
    if own.shape is None or other.shape is None or (own.shape, len(other.shape)) == ((), 1):
        return False
    return shapes_differ(own.shape, other.shape)


def live_views(values: Iterable[Value]) -> list[Tensor]:
    """The entries of state dicts that these may be, which were not copied."""
    origins = [it for it in values if isinstance(it, Tensor)]
    seen = set(origins)
    for origin in origins:
        is_shared = origin.op in ("detach", "data") and origin.base is not None
        sources = origin.inputs if is_shared else origin.aliases
        origins += (fresh := [it for it in sources if isinstance(it, Tensor) and it not in seen])
        seen.update(fresh)
    return [it for it in origins if it.op == "state_dict" and it.base is not None]


def _restored(pairs: Iterable[tuple[Tensor, Value]]) -> Restored | None:
    """Only where no entry was replaced or edited, as one is to change a model by its state dict."""
    restored = None
    for own, other in (pair for pair in pairs if pair[0].is_parameter):
        views = (it for it in live_views([other]) if it.base is own.owner)
        taken = [it for it in views if it.moved_at is own.moved_at]
        if not taken or any(it.edits_weight for it in taken) or _may_be_computed(other, taken):
            return None
        if own.requires_grad:
            restored = Restored(own, taken)
    return restored


def _may_be_computed(entry: Value, views: list[Tensor]) -> bool:
    """On some path, a new tensor that is made from one of these has taken its place."""
    options = (it for it in getattr(entry, "aliases", ()) if isinstance(it, Tensor))
    return any(not live_views([it]) and set(views) & set(ancestry(it)) for it in options)


@function("torch.nn.modules.utils.consume_prefix_in_state_dict_if_present")
def _consume_prefix(run: Machine, state_dict: Value, prefix: Value) -> None:
    if not isinstance(state_dict, Dict) or not isinstance(prefix, str):
        return escape.forget(run, state_dict)
    known = state_dict.entries.known
    renamed = {
        StateKey(k.removeprefix(prefix)) if isinstance(k, str) else k: known[k] for k in known
    }
    return run.heap.set(state_dict, "entries", Entries(renamed, state_dict.entries.others))
