"""The files of two listings are paired by position, and neither listing is sorted.

`os.listdir`, `glob` and `Path.iterdir` give names in an order that the file system chooses, which
differs from folder to folder. An image then meets the mask of another. Nothing raises.

It is reported only if the files belong together: sorted, each name is its partner's with an
ending, or the two have the same numbers and a loss compares one part of a batch with what is made
of another. Unpaired folders, as in CycleGAN, are often numbered alike too. In the examples, the
names in `masks` are those in `scans` with an ending.

Reported:

    import os

    pairs = list(zip(os.listdir("scans"), os.listdir("masks")))

Instead:

    import os

    pairs = list(zip(sorted(os.listdir("scans")), sorted(os.listdir("masks"))))

The fix is unsafe: it changes the order of the samples.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import PurePath

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.images import FolderListed
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import COMPREHENSIONS, members_named
from tensorwise_rules import edits
from tensorwise_rules.data._gaps import LOSSES
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.activations import operand_of
from tensorwise_rules.queries.operands import note

MAX_STEPS = 4


@rule("data/unsorted-pairs", Severity.WARNING, consults=LOSSES)
def check(fact: FolderListed, facts: Facts) -> Iterator[Complaint]:
    site = fact.where.site
    meetings = _meetings(site)
    for other in facts.of(FolderListed) if meetings and facts.may_blame(fact.where) else ():
        first = other.where.site
        if other.where.time >= fact.where.time or first.text == site.text:
            continue
        if _belong_together(other.names, fact.names, facts) and meetings & _meetings(first):
            changes = edits.surround(first, "sorted(") + edits.surround(site, "sorted(")
            yield Complaint(
                "the files of two listings are paired by position, but each is in an order that "
                "the file system chooses, so they may not belong together",
                note(first, "the other listing"),
                [Fix("Sort both", changes)],
            )


def _belong_together(left: list[str], right: list[str], facts: Facts) -> bool:
    if len(left) != len(right) or len(left) < 2:
        return False
    stems = [[PurePath(name).stem for name in sorted(names)] for names in (left, right)]
    pairs = [sorted(pair, key=len) for pair in zip(*stems, strict=True)]
    if all(a != b and b.startswith(a) and not b[len(a)].isdigit() for a, b in pairs):
        return True
    are_alike = all(
        a == b or re.findall(r"\d+", a) == re.findall(r"\d+", b) != [] for a, b in pairs
    )
    return are_alike and any(map(_is_supervised, facts.named(Applied, *LOSSES.split())))


def _is_supervised(loss: Applied) -> bool:
    sides = (operand_of(loss, name) for name in ("input", "target"))
    made, wanted = (
        {step for step in ancestry(it) if step.op == "collate"} if it else set() for it in sides
    )
    return bool(made and wanted and made.isdisjoint(wanted))


def _meetings(listing: Site, steps: int = MAX_STEPS) -> set[object]:
    """The `zip` calls and the indices that it comes to in the order in which it was made."""
    parent = listing.parent
    if not steps:
        return set()
    match parent:
        case ast.Call(ast.Name("zip")):
            return {parent}
        case ast.Subscript(slice=ast.Name(index)) if parent.value is listing.node:
            return {(index, *_moment(listing.at(parent.slice)))}
        case ast.Call(ast.Name("list" | "tuple")):
            return _meetings(listing.at(parent), steps)
        case ast.comprehension():
            whole = listing.file.parent(parent)
            if isinstance(whole, ast.ListComp) and len(whole.generators) == 1:
                return _meetings(listing.at(whole), steps)
    target = bindings.assigned_to(listing)
    if target is None or not target.is_path:
        return set()
    uses = [target.at(node) for node in bindings.reads(target)]
    if len(bindings.stores(target)) > 1 or not all(map(_keeps_order, uses)):
        return set()
    members = members_named(target.file, getattr(target.node, "attr", ""))
    if any(getattr(target.file.parent(it), "attr", "") == "sort" for it in members):
        return set()  # from outside its class
    return set().union(*(_meetings(use, steps - 1) for use in uses))


def _moment(index: Site) -> tuple[object, ...]:
    """What two uses of an index share if it has one value at both, and both are reached."""
    statement, binding = index.statement, bindings.last_binding(index)
    choices = (it for it in index.ancestors if isinstance(it, (*COMPREHENSIONS, ast.IfExp)))
    choice = next(choices, None)
    return (
        statement.parent,
        statement.node in getattr(statement.parent, "orelse", ()),
        binding and binding.node,
        index.node if isinstance(choice, ast.IfExp) else choice,
    )


def _keeps_order(use: Site) -> bool:
    match use.parent:
        case ast.Call(ast.Name("zip" | "len" | "print" | "list" | "tuple")):
            return True
        case ast.Subscript(ctx=ast.Load()) | ast.comprehension() | ast.For():
            return True
        case ast.Assign():
            return _is_only_read(use)
    return False


def _is_only_read(use: Site) -> bool:
    """Another name for the list, through which it could be sorted."""
    alias = bindings.assigned_to(use)
    if alias is None or not alias.is_path:
        return False
    parents = (use.file.parent(node) for node in bindings.reads(alias))
    return not any(isinstance(parent, ast.Attribute) for parent in parents)
