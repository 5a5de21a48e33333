"""The keys or sizes of a state dict are not those of the model that loads it.

Usual causes are a wrapper's prefix (`module.`, `_orig_mod.`), a whole checkpoint in the place of
its weights, and a model that is built with other sizes than the saved one. `strict=False` excuses
keys, but never sizes: to change the number of classes, load first and replace the head afterwards.

Reported:

    saved = nn.DataParallel(nn.Linear(4, 2)).state_dict()
    nn.Linear(4, 2).load_state_dict(saved)

Instead:

    saved = nn.DataParallel(nn.Linear(4, 2)).module.state_dict()
    nn.Linear(4, 2).load_state_dict(saved)

The fixes are unsafe: it may be the wrong file that is loaded.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Related, Severity
from tensorwise.base.spelling import spell_shape
from tensorwise.model.facts.checkpoints import KeysMisfit
from tensorwise.model.values.dims import Traced, differs
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.checkpoint._keys import MAX_LISTED, cures, curing_fixes, listed, origin_note
from tensorwise_rules.queries.operands import constructor_argument, note, written_for
from tensorwise_rules.shape._resizing import resize_fixes

MAX_LEFT_OUT = 4


@rule("checkpoint/mismatch", Severity.ERROR)
def check(fault: KeysMisfit) -> Iterator[Complaint]:
    call, related = fault.where.site, origin_note(fault.given)
    found = [] if fault.resized else list(cures(fault.slots, fault.given))
    if found:
        fixes = curing_fixes(found, call, fault.given)
        yield Complaint(f"`load_state_dict` fails: {found[0].reason}", related, fixes)
        return
    reasons = [
        fault.resized and _sizes(fault),
        fault.missing and f"the saved weights lack {listed(fault.missing)}",
        fault.unexpected and f"the model has no {listed(fault.unexpected)}",
    ]
    message = f"`load_state_dict` fails: {'; '.join(it for it in reasons if it)}"
    fixes = [*_leaving_out(fault), *_resizing(fault)] if fault.resized else []
    yield Complaint(message, _layer_notes(fault) + related, fixes)


def _pair(fault: KeysMisfit) -> tuple[Tensor, Tensor]:
    saved = fault.given.entries.known[fault.resized[0]]
    assert isinstance(saved, Tensor)
    return fault.slots.tensors[fault.resized[0]], saved


def _sizes(fault: KeysMisfit) -> str:
    own, saved = _pair(fault)
    others = f" (likewise {listed(fault.resized[1:])})" if fault.resized[1:] else ""
    excuse = "" if fault.strict else "; `strict=False` does not excuse sizes"
    return (
        f"{fault.resized[0]!r} is {spell_shape(own.shape)} in the model, but was saved as "
        f"{spell_shape(saved.shape)}{others}{excuse}"
    )


def _layer_notes(fault: KeysMisfit) -> list[Related]:
    keys = {fault.slots.tensors[key].site: key for key in reversed(fault.resized or fault.missing)}
    notes = [it for site, key in keys.items() for it in note(site, f"{key!r} is made here")]
    return notes[::-1][:MAX_LISTED]


def _leaving_out(fault: KeysMisfit) -> list[Fix]:
    """Only for a call that already means to load a part."""
    argument = written_for(fault.where.site, fault.given)
    if fault.strict or argument is None or len(fault.resized) > MAX_LEFT_OUT:
        return []
    names = ", ".join(map(edits.literal, fault.resized))
    changes = edits.as_pairs(argument, "k: v for k, v", condition=f" if k not in [{names}]")
    return [Fix(f"Leave out {listed(fault.resized)}, which then stay untrained", changes)]


def _resizing(fault: KeysMisfit) -> list[Fix]:
    own, saved = _pair(fault)
    pairs = [(a, b) for a, b in zip(own.dims, saved.dims, strict=False) if differs(a, b)]
    if len(pairs) != 1 or own.rank != saved.rank or own.layer is None:
        return []
    [(size, wanted)] = pairs
    if not isinstance(size, Traced) or not isinstance(wanted, int):
        return []
    return resize_fixes("the size", constructor_argument(own.layer, size), size, int(wanted))
