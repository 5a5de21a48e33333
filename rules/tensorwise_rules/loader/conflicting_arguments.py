"""A DataLoader is given arguments that exclude each other.

A `sampler` decides the order, so `shuffle` has nothing to do. A `batch_sampler` decides the
batches too, which rules out `batch_size`, `sampler` and `drop_last`. An `IterableDataset` gives
its own order. `persistent_workers`, `prefetch_factor` and `timeout` need `num_workers` above 0.

Reported:

    from torch.utils.data import DataLoader, SubsetRandomSampler
    loader = DataLoader(range(9), shuffle=True, sampler=SubsetRandomSampler([0, 1]))

Instead:

    from torch.utils.data import DataLoader, SubsetRandomSampler
    loader = DataLoader(range(9), sampler=SubsetRandomSampler([0, 1]))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.data import DEFAULTS, LoaderConflict
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.objects import Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import argument_at, class_name, keyword_at, note

REASONS = {
    "sampler": "a `sampler`, which already decides the order",
    "batch_sampler": "a `batch_sampler`, which already decides what each batch holds",
    "dataset": "an IterableDataset, which decides its own order",
    "num_workers": "`num_workers=0`: it is about worker processes, and there are none",
    "batch_size": "`batch_size=None`, which turns batching off",
}
# A condition that keeps the argument for the runs in which its rival is absent.
GUARDS = {
    ("shuffle", "sampler"): "{} is None",
    ("persistent_workers", "num_workers"): "{} > 0",
}


@rule("loader/conflicting-arguments", Severity.ERROR)
def check(fault: LoaderConflict) -> Iterator[Complaint]:
    call = fault.where.site
    plain = fault.value is None or isinstance(fault.value, (int, float, str))
    setting = f"`{fault.argument}={fault.value!r}`" if plain else f"`{fault.argument}`"
    if fault.wanted is not None:
        message = f"{setting} is refused by DataLoader, which needs {fault.wanted}"
        yield Complaint(message, at=keyword_at(call, fault.argument))
        return
    assert fault.rival is not None
    rival = fault.rival_value
    related = note(_value(call, fault.rival), f"`{fault.rival}` is given here")
    if isinstance(rival, Instance) and rival.site and rival.site.node.lineno != call.node.lineno:
        related += note(rival.site, f"it is this {class_name(rival)}")
    yield Complaint(
        f"{setting} cannot be combined with {REASONS[fault.rival]}",
        related,
        list(_fixes(fault, call, fault.rival)),
        at=keyword_at(call, fault.argument),
    )


def _value(call: Site, name: str) -> Site | None:
    return argument_at(call, list(DEFAULTS).index(name), name)


def _fixes(fault: LoaderConflict, call: Site, rival: str) -> Iterator[Fix]:
    name, default = fault.argument, repr(DEFAULTS[fault.argument])
    value, other = _value(call, name), _value(call, rival)
    if value is None:
        yield from _override(fault, call, default)
        return
    guard = GUARDS.get((name, rival))
    if guard and other and other.is_path:
        if isinstance(value.node, ast.Constant) and not _is_always_given(other):
            condition = guard.format(other.text)
            yield Fix(f"Use `{name}={condition}`", (edits.replace(value, condition),))
    if (keyword := keyword_at(call, name)) is not None:
        yield Fix(f"Remove `{name}`", (edits.remove_item(call, keyword.span),))
    else:
        yield Fix(f"Set `{name}` to {default}", (edits.replace(value, default),))


def _is_always_given(rival: Site) -> bool:
    """A variable that is assigned once, and not to a choice, needs no test."""
    if not isinstance(rival.node, ast.Name):
        return False
    stores = bindings.stores(rival)
    value = bindings.assigned_value(rival.at(stores[0])) if len(stores) == 1 else None
    return value is not None and isinstance(value.node, (ast.Call, ast.Constant))


def _override(fault: LoaderConflict, call: Site, default: str) -> Iterator[Fix]:
    """The argument is in a `**options` dict, which other loaders may share."""
    names = fault.where.visible(fault.where.scope)
    for keyword in call.node.keywords if isinstance(call.node, ast.Call) else []:
        if keyword.arg is None and isinstance(keyword.value, ast.Name):
            options = names.get(keyword.value.id)
            if isinstance(options, Dict) and fault.argument in options.entries.known:
                text = f'{{**{keyword.value.id}, "{fault.argument}": {default}}}'
                title = f"Set `{fault.argument}` to {default} for this loader"
                yield Fix(title, (edits.replace(call.at(keyword.value), text),))
