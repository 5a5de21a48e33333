"""The code reads a key that the config lacks, or is given one that it does not take.

A key that is misspelt on one side, or that sits at another level of the file, fails only when the
line runs. The same holds for `${...}` and `_target_` in a config of Hydra or OmegaConf, and for
a new key in a config that Hydra has closed. The fix respells the key in the code.

Reported:

    from omegaconf import OmegaConf

    cfg = OmegaConf.create({"model": {"hidden_size": 64}})
    head = nn.Linear(cfg.model.hiden_size, 10)

Instead:

    from omegaconf import OmegaConf

    cfg = OmegaConf.create({"model": {"hidden_size": 64}})
    head = nn.Linear(cfg.model.hidden_size, 10)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.configs import (
    KeyAsAttribute,
    MissingArgument,
    MissingKey,
    MissingTarget,
    UnexpectedKey,
)
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.data._columns import spelled
from tensorwise_rules.data._configs import likely, note_in_file, suggestion
from tensorwise_rules.queries.operands import owner_of

HOOKS = ("__getattr__", "__getitem__")


@rule("data/config-key", Severity.ERROR, needs=Facts.is_unguarded)
def missing(fault: MissingKey) -> Iterator[Complaint]:
    site, key = _access(fault.where), fault.key
    meant = likely(key, fault.neighbours)
    neighbour = fault.neighbours.get(meant or "")
    notes = note_in_file(neighbour, f"the config has {spelled(str(meant))} here")
    if fault.via is not None:
        message = f"`{fault.via.name}` refers to `{key}`, which the config does not have"
        notes = [*note_in_file(fault.via, "it is set here"), *notes]
        yield Complaint(message + suggestion(meant), notes, cause=fault.via.node, at=site)
    elif (owner := owner_of(site)) and not _is_asked_for(site, key):
        message = f"`{owner.text}` has no key `{key}`"
        if site.is_store:
            message += ", and takes no new one outside `open_dict`"
        fixes = _respelt(site, key, meant) if meant and meant.isidentifier() else []
        yield Complaint(message + suggestion(meant), notes, fixes, at=site)


def _access(where: Where) -> Site:
    """Outside the methods through which a config class of the program's own gives its entries."""
    site = where.site
    for call in where.calls:
        if getattr(call.callee, "name", "") not in HOOKS:
            break
        site = call.site
    return site


def _is_asked_for(site: Site, key: str) -> bool:
    """A test for the key, which we may not have decided."""
    tests = (it.test for it in walk(site.scope) if isinstance(it, (ast.If, ast.IfExp, ast.Assert)))
    return any(it.parent is not site.node for test in tests for it in site.at(test).constants(key))


def _respelt(site: Site, key: str, meant: str) -> list[Fix]:
    match site.node:
        case ast.Attribute(attr=name) if name == key:
            return [Fix(f"Use `{meant}`", (edits.replace_end(site, key, meant),))]
        case ast.Subscript(slice=ast.Constant() as index) if site.at(index).text[1:-1] == key:
            quote = site.at(index).text[0]
            return [Fix(f"Use `{meant}`", (edits.replace(site.at(index), quote + meant + quote),))]
    return []


@rule("data/config-key", Severity.ERROR, needs=Facts.is_unguarded)
def unexpected(fault: UnexpectedKey) -> Iterator[Complaint]:
    message = f"the config has the key {spelled(fault.key)}, which `{fault.taker}` does not take"
    yield Complaint(
        message + suggestion(likely(fault.key, fault.accepted)),
        note_in_file(fault.place, f"{spelled(fault.key)} is set here"),
    )


@rule("data/config-key", Severity.ERROR, needs=Facts.is_unguarded)
def required(fault: MissingArgument) -> Iterator[Complaint]:
    message = f"`{fault.taker}` needs `{fault.key}`, which the config does not give it"
    if fault.is_nested:
        message += (
            ": Hydra makes nested sections too, unless they have `_partial_: true` or it is "
            "given `_recursive_=False`"
        )
    yield Complaint(message)


@rule("data/config-key", Severity.ERROR, needs=Facts.is_unguarded)
def as_attribute(fault: KeyAsAttribute) -> Iterator[Complaint]:
    site = fault.where.site
    if isinstance(site.node, ast.Attribute) and not _is_asked_for(site, site.node.attr):
        owner, name = site.at(site.node.value).text, site.node.attr
        quote = "'" if site.is_inside(ast.JoinedStr) and 'f"' in site.statement.text else '"'
        item = f"[{quote}{name}{quote}]"
        changes = (edits.replace_end(site, f".{name}", item),) * site.text.endswith(f".{name}")
        message = f"`{owner}` is a plain dict, whose keys are not attributes"
        yield Complaint(message, fixes=[Fix(f"Use `{item}`", changes)])


@rule("data/config-key", Severity.ERROR, needs=Facts.is_unguarded)
def target(fault: MissingTarget) -> Iterator[Complaint]:
    message = f"`{fault.place.name}` names `{fault.member}`, which that module does not define"
    yield Complaint(message + suggestion(likely(fault.member, fault.defined)))
