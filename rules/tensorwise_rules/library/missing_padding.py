"""Texts of different lengths are made one tensor without padding.

A tokenizer gives each text as many tokens as it needs. `padding=True` evens out the texts of one
call, so it does nothing for a single text, as in a dataset's `__getitem__`. The default collators
pad nothing, and `DataCollatorWithPadding` does not pad labels.

Reported:

    from transformers import BertTokenizer

    tokenizer = BertTokenizer()
    batch = tokenizer(["a short one", "and one that is longer"], return_tensors="pt")

Instead:

    from transformers import BertTokenizer

    tokenizer = BertTokenizer()
    batch = tokenizer(["a short one", "and one that is longer"], return_tensors="pt", padding=True)

Texts that are known to have as many words each are let pass, and so are unknown texts that are cut
by `truncation`, since all may reach its limit. So are texts of as many characters each, and those
of a program that has grouped or picked some by their number of tokens.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied, Called
from tensorwise.model.facts.core import Operation, Where
from tensorwise.model.facts.data import OpenSizeStacked
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import LengthMatched, UnevenTokens
from tensorwise.model.values.containers import Many, count_of, items_of
from tensorwise.model.values.dims import on_full_batch
from tensorwise.model.values.joins import element_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import TokenCount, uneven
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import statements
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name, nodes_of, walk
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import callee_of, method_name, note
from tensorwise_rules.queries.passes import building_of

CODE = "library/missing-padding"
PADS_LABELS = "DataCollatorForSeq2Seq"
LENGTHS = ("len", "shape", "size")


@rule(CODE, Severity.WARNING)
def check(fault: UnevenTokens, facts: Facts) -> Iterator[Complaint]:
    if fault.by == "padding":
        problem = f"this collator pads the tokens, but not '{fault.key}', whose lengths differ too"
        related = note(fault.collator, "the collator is made here")
        fixes = _other_collator(fault.collator) if fault.key in ("labels", "label") else []
        if not _may_be_even(fault.count, fault.where, facts):
            yield Complaint(problem, related, fixes, cause=fault.count.site)
    else:
        taker = "the default collator" if fault.by == "stacking" else ""
        yield from _complaint(fault.count, fault.where, taker, facts)


@rule(CODE, Severity.WARNING)
def check_loader(stacked: OpenSizeStacked, facts: Facts) -> Iterator[Complaint]:
    built = building_of(stacked.loader, facts)
    sizes = (size for part in stacked.parts for size in part.shape or ())
    count = next(filter(None, map(uneven, sizes)), None)
    if count and built and built.given["batch_sampler"] is None:
        yield from _complaint(count, stacked.where, "the default `collate_fn`", facts)


@rule(CODE, Severity.WARNING, watch="torch.tensor torch.as_tensor")
def check_tensor(call: Called, facts: Facts) -> Iterator[Complaint]:
    rows = items_of(call.args[0]) if call.args else None
    if rows and on_full_batch(count_of(rows)) != 1 and not isinstance(element_of(rows), Tensor):
        lengths = {count_of(items_of(row) or ()) for row in rows} if isinstance(rows, tuple) else ()
        is_repeated = len(lengths) == 1
        row = items_of(element_of(rows))
        if isinstance(row, Many) and not is_repeated and (count := uneven(row.length)):
            if not _repeats(call.where.site):
                yield from _complaint(count, call.where, f"`{call.name}`", facts)


@rule(CODE, Severity.WARNING, watch="stack cat")
def check_joined(applied: Applied, facts: Facts) -> Iterator[Complaint]:
    parts, axis = items_of(applied.operands.get("tensors")), applied.operands.get("dim", 0)
    part = element_of(parts) if parts and on_full_batch(count_of(parts)) != 1 else None
    if isinstance(part, Tensor) and part.shape and (count := uneven(part.shape[-1])):
        is_along = applied.name == "cat" and axis not in range(part.rank - 1)
        is_repeated = isinstance(parts, tuple) and _are_alike(parts)
        if not is_along and not is_repeated and not _repeats(applied.where.site):
            yield from _complaint(count, applied.where, f"`torch.{applied.name}`", facts)


def _complaint(count: TokenCount, where: Where, taker: str, facts: Facts) -> Iterator[Complaint]:
    """With no `taker`, the tokenizer itself makes the tensor."""
    source = count.site
    if _may_be_even(count, where, facts):
        return
    given = source.kwargs if isinstance(source, Operation) else {}
    padding = given.get("padding")
    why, changes = "are not padded", {"padding": "True"}
    if padding == "max_length":
        why, changes = "are not cut, and some exceed `max_length`", {"truncation": "True"}
    elif taker and not (taker.startswith("`torch") and source and _is_batch(source)):
        why = "are padded only within each call of the tokenizer" if padding else why
        changes = {"padding": '"max_length"'} | (
            {} if "truncation" in given else {"truncation": "True"}
        )
    fixes = []
    if source is not None and isinstance(source.node, ast.Call):
        title = ", ".join(f"{name}={value}" for name, value in changes.items())
        changed = tuple(edits.add_keyword(source, name, value) for name, value in changes.items())
        fixes = [Fix(f"Tokenize with `{title}`", changed)]
    what = f"texts differ in length and {why}" if source else "samples differ in size"
    yield Complaint(
        f"the {what}, so {taker or 'the tokenizer'} cannot make one tensor of them",
        note(source, "they are tokenized here") if taker else [],
        fixes,
        cause=source.node if source else None,
    )


def _are_alike(parts: tuple[Value, ...]) -> bool:
    """As the ids and the mask of one text are."""
    return len({getattr(part, "last_dim", None) for part in parts}) == 1


def _is_batch(call: Site) -> bool:
    return isinstance(call, Operation) and any(items_of(arg) is not None for arg in call.args[:1])


def _may_be_even(count: TokenCount, where: Where, facts: Facts) -> bool:
    """The texts are one and the same, or the code that tokenizes them looks at their lengths."""
    source = count.site
    if count.within and all(it in (*where.loops, *where.calls) for it in count.within):
        return True
    if source is None:
        return False
    if _repeats(source) or _picks_one_length(source) or _may_be_sorted_out(where, facts):
        return True
    return where.site.node is not source.node and any(map(_weighs_lengths, (source, where.site)))


def _picks_one_length(call: Site) -> bool:
    """Its texts pass an `==` of a length, or of a column that a lambda may have measured."""
    given = getattr(call.node, "args", ())[:1]
    parts = (part for it in given for part in bindings.parts_behind(call.at(it), 2))
    tests = [it for it in parts if isinstance(it, ast.Compare) and isinstance(it.ops[0], ast.Eq)]
    bodies = [*tests, *nodes_of(call.scope, ast.Lambda)] if tests else []
    return any(last_name(part) == "len" for body in bodies for part in walk(body))


def _may_be_sorted_out(where: Where, facts: Facts) -> bool:
    """Texts were matched by their length, other than to fail, or these are one of some groups."""
    for match in (it.where for it in facts.of(LengthMatched) if it.where.time < where.time):
        test = match.site.statement.node
        outcome = test.body[-1] if isinstance(test, ast.If) else test
        if not isinstance(outcome, (ast.Assert, ast.Raise)):
            return True
    filters = (getattr(it, "ifs", ()) for it in bindings.parts_behind(where.site, 1))
    return any(_is_narrow(test) for tests in filters for test in tests) or any(
        last_name(part) == "groupby"
        for site in where.sites
        for around in site.ancestors
        for loop in getattr(around, "generators", [around])
        if isinstance(loop, (ast.For, ast.comprehension))
        for part in bindings.parts_behind(site.at(loop.iter), 1)
    )


def _is_narrow(test: ast.expr) -> bool:
    """It has two bounds, between which only one length may fit."""
    bounds = [it.value for it in nodes_of(test, ast.Constant) if isinstance(it.value, int)]
    return len(bounds) == 2 and abs(bounds[0] - bounds[1]) <= 2


def _weighs_lengths(site: Site) -> bool:
    """In its function or loop, by a test or as what a list lacks."""
    around = next(iter(site.loops), None) if isinstance(site.scope, ast.Module) else site.scope
    for node in walk(around) if around else ():
        is_gap = isinstance(getattr(node, "op", None), ast.Sub)
        if isinstance(node, ast.expr) and (is_gap or isinstance(node, ast.Compare)):
            if any(last_name(it) in LENGTHS for it in bindings.parts_behind(site.at(node), 1)):
                return True
    return False


def _repeats(call: Site) -> bool:
    """Whether all its positional arguments are like `[text] * n`."""
    given = [call.at(node) for node in getattr(call.node, "args", ())]
    return bool(given) and all(map(bindings.is_repetition, given))


def _other_collator(call: Site | None) -> list[Fix]:
    callee = call and callee_of(call)
    if call is None or callee is None or len(getattr(call.node, "args", ())) > 1:
        return []
    title = f"Use `{PADS_LABELS}`, which pads labels too"
    if method_name(call.node) == "DataCollatorWithPadding":
        return [Fix(title, (edits.rename_method(call, PADS_LABELS),))]
    aliases: list[Any] = [alias for node in statements(call.file.tree) for alias in node.names]
    own = [it for it in aliases if it.name == callee.text == "DataCollatorWithPadding"]
    if not own:
        return []
    is_imported = any(alias.name == PADS_LABELS for alias in aliases)
    imports = () if is_imported else (edits.insert_item_before(call.at(own[0]), PADS_LABELS),)
    return [Fix(title, (*imports, edits.replace(callee, PADS_LABELS)))]
