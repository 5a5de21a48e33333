"""A GPU tensor is read one element at a time.

Each `.item()` waits for the GPU and copies one number. `.tolist()` copies them all with one wait.

Reported:

    labels = torch.randint(10, (500,)).cuda()
    counts = [0] * 10
    for label in labels:
        counts[label.item()] += 1

Instead:

    labels = torch.randint(10, (500,)).cuda()
    counts = [0] * 10
    for label in labels.tolist():
        counts[label] += 1

It is not reported where one `.tolist()` would not do: the loop reads another tensor each time, or
changes the one that it reads. Nor is it in a loop that calls a model.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied, Called
from tensorwise.model.facts.core import Loop, Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.names import loaded_names, stored_names
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.perf._loops import on_gpu, runs_a_model
from tensorwise_rules.queries.operands import method_call, quoted

FEW = 16  # elements, which are not worth a word


@rule("perf/sync-per-element", Severity.INFO, watch="item builtins.float builtins.int")
def check(call: Called, facts: Facts) -> Iterator[Complaint]:
    yield from _read(next(iter(call.args), None), call.where, facts)


@rule("perf/sync-per-element", Severity.INFO, watch="eq ne lt le gt ge")
def check_test(comparison: Applied, facts: Facts) -> Iterator[Complaint]:
    """`if tensor[i] == 0:` needs the answer on the CPU just as well."""
    site = comparison.where.site
    if comparison.where.loops and getattr(site.parent, "test", None) is site.node:
        yield from _read(comparison.operands.get("input"), comparison.where, facts)


def _read(element: object, where: Where, facts: Facts) -> Iterator[Complaint]:
    if not isinstance(element, Tensor) or not on_gpu(element) or not where.loops:
        return
    loop = where.loops[-1]
    whole, picks = element, []
    while whole.op == "getitem" and whole.inputs and whole.site and _lies_in(whole.site, loop):
        picks.append(whole.site.node)
        whole = whole.inputs[0]
    if not picks or whole.born > loop.began or loop.over_loader or runs_a_model(loop, facts):
        return
    if not _walks_one_tensor(picks, loop) or _is_written_in(whole, loop, facts):
        return
    if whole.shape is not None and isinstance(whole.numel, int) and whole.numel <= FEW:
        return
    yield Complaint(
        f"{quoted(where.site, 'this')} waits for the GPU once per element: convert the whole "
        "tensor with `.tolist()` before the loop",
        fixes=_fixes(loop),
        cause=loop.site.node,
    )


def _lies_in(site: Site, loop: Loop) -> bool:
    return site.node is loop.site.node or loop.site.node in site.ancestors


def _walks_one_tensor(picks: Sequence[ast.AST], loop: Loop) -> bool:
    """The position changes from one iteration to the next, and the tensor does not."""
    outermost = picks[-1]
    if not isinstance(outermost, ast.Subscript):
        return True  # the loop itself goes through it
    changing = stored_names(loop.site.node)
    indices = (pick.slice for pick in picks if isinstance(pick, ast.Subscript))
    is_fixed = changing.isdisjoint(loaded_names(outermost.value))
    return is_fixed and any(changing & loaded_names(index) for index in indices)


def _is_written_in(tensor: Tensor, loop: Loop, facts: Facts) -> bool:
    with facts.seen.at(None):
        write = tensor.owner.written
    while write is not None and write.site is not None and not _lies_in(write.site, loop):
        write = write.previous
    return write is not None


def _fixes(loop: Loop) -> list[Fix]:
    """For `for x in tensor`, where every use of `x` is `x.item()`."""
    site, node = loop.site, loop.site.node
    if not isinstance(node, ast.For) or not isinstance(node.target, ast.Name):
        return []
    if not isinstance(node.iter, (ast.Name, ast.Attribute)):
        return []
    name = node.target.id
    uses = [n for n in walk(site.scope) if isinstance(n, ast.Name) and n.id == name]
    calls = [method_call(site.at(use), "item") for use in uses if use is not node.target]
    if not calls or None in calls:
        return []
    changes = edits.append(site.at(node.iter), ".tolist()")
    changes += tuple(edits.replace(call, name) for call in calls if call)
    return [Fix("Iterate over `.tolist()`", changes)]
