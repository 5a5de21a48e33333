"""Finds what would make the keys of a state dict those of the model."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensorwise.base.results import Fix, Related
from tensorwise.model.facts.checkpoints import Slots
from tensorwise.model.values.containers import Dict, members_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import note, written_for

MAX_LISTED = 3
WRAPPERS = {
    "module.": "`DataParallel` or `DistributedDataParallel`",
    "_orig_mod.": "`torch.compile`",
}


class Cure(NamedTuple):
    entry: str | None  # under which the weights are
    surplus: str  # a prefix that each key has
    lacking: str  # or lacks

    @property
    def reason(self) -> str:
        prefix = self.surplus or self.lacking
        maker = f", which {WRAPPERS[prefix]} adds" if prefix in WRAPPERS else ""
        reasons = [
            self.entry
            and f"it is given a whole checkpoint, whose weights are under {self.entry!r}",
            self.surplus and f"the saved keys start with {prefix!r}{maker}, and the model's do not",
            self.lacking and f"the model's keys start with {prefix!r}{maker}, and the saved do not",
        ]
        return "; ".join(filter(None, reasons))

    def fixes(self, argument: Site) -> list[Fix]:
        index = f'["{self.entry}"]' if self.entry else ""
        if not self.surplus and not self.lacking:
            return [Fix(f"Load `{index}`", edits.append(argument, index))]
        key = f'k.removeprefix("{self.surplus}")' if self.surplus else f'"{self.lacking}" + k'
        changes = edits.as_pairs(argument, f"{key}: v for k, v", index)
        title = f"Remove {self.surplus!r} from" if self.surplus else f"Add {self.lacking!r} to"
        return [Fix(f"{title} the keys", changes)]


def cures(slots: Slots, given: Dict) -> Iterator[Cure]:
    """Those after which every key is one of the model's, and each of the model's is there."""
    wanted = [key for key in slots.tensors if not key.endswith("num_batches_tracked")]
    nested = [(key, it) for key, it in given.entries.known.items() if isinstance(it, Dict)]
    for entry, held in [(None, given), *nested]:
        keys = [key for key in held.entries.known if isinstance(key, str)]
        if not keys or not wanted or not (entry is None or _is_plain(entry)):
            continue
        renamings = [(it, "") for it in ("", *_prefixes(keys))]
        for surplus, lacking in (*renamings, *(("", it) for it in _prefixes(wanted))):
            renamed = {lacking + key.removeprefix(surplus) for key in keys}
            if renamed.issuperset(wanted) and all(map(slots.may_have, renamed)):
                yield Cure(None if entry is None else str(entry), surplus, lacking)
                break


def curing_fixes(found: list[Cure], call: Site, given: Dict) -> list[Fix]:
    argument = written_for(call, given)
    free = [it for it in found if it.entry is None or not is_picked(it.entry, call)] or found
    return [fix for cure in free for fix in cure.fixes(argument)] if argument else []


def _is_plain(key: object) -> bool:
    """It can be written between quotes as it is."""
    return isinstance(key, str) and key.replace("-", "_").replace(".", "_").isidentifier()


def _prefixes(keys: Sequence[str]) -> list[str]:
    parts = keys[0].split(".")
    prefixes = (".".join(parts[:count]) + "." for count in range(1, len(parts)))
    return [it for it in prefixes if _is_plain(f"_{it}") and all(k.startswith(it) for k in keys)]


def is_picked(key: object, near: Site) -> bool:
    """Whether that entry is loaded by name in the same scope, and so belongs to something else."""
    picks = (it for it in nodes_of(near.scope, ast.Subscript) if isinstance(it.ctx, ast.Load))
    return any(getattr(it.slice, "value", NotImplemented) == key for it in picks)


def listed(keys: Sequence[str]) -> str:
    shown = ", ".join(repr(key[:80]) for key in keys[:MAX_LISTED])
    return f"{shown} and {len(keys) - MAX_LISTED} more" if len(keys) > MAX_LISTED else shown


def origin_note(given: Dict) -> list[Related]:
    """Where the weights were taken from a model, or read from a file."""
    inner = (it for held in given.entries.known.values() for it in (held, *members_of(held)))
    site = next((it.site for it in inner if isinstance(it, Tensor)), None)
    return note(site, "the saved weights come from here")
