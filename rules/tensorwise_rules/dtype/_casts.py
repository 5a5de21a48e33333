"""Tells where a tensor got its dtype, and changes it there or where it is used."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from tensorwise.base.results import Edit, Fix, Related
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Fault, Operation, Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import before, origin
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64, INT64, DType, Kind
from tensorwise.model.values.objects import Builtin
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.registry import Op
from tensorwise.ruling.api import Complaint
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.flow import Use
from tensorwise.syntax.imports import library_name
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name, walk
from tensorwise_rules import edits
from tensorwise_rules.queries.activations import REARRANGING
from tensorwise_rules.queries.arrival import entry, follows_discarded_conversion, line_of, sources
from tensorwise_rules.queries.flow import serves_only
from tensorwise_rules.queries.operands import (
    constructor_argument,
    expression_of,
    method_name,
    note,
    quoted,
    step_place,
)
from tensorwise_rules.queries.uses import tensors_of

F = TypeVar("F", bound=Fault)
METHODS = {
    "float32": "float", "float64": "double", "float16": "half", "bfloat16": "bfloat16",
    "int64": "long", "int32": "int", "int16": "short", "uint8": "byte", "bool": "bool",
}  # fmt: skip
FILLED = {"zeros", "ones", "empty", "full"}
CANCELLING = ("sub", "diff", "remainder", "fmod", "sin", "cos")
REGRESSIONS = ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss")
SIZED = """range view reshape zeros ones empty rand randn Linear Conv1d Conv2d gather
    index_select""".split()
# They hand on all of their input, so what is right for their result is right for that too.
CARRIERS = {"to", "collate", "Variable", "view", "reshape", "unsqueeze", "squeeze", "flatten"}


def written_as(where: Where, tensor: Tensor) -> Site | None:
    """The expression that gives the op this tensor; for a layer's own, in its constructor."""
    site = where.site
    given = expression_of(site, tensor)
    if given is None and isinstance(site.node, ast.UnaryOp):
        return site.at(site.node.operand)
    if given is None and where.layer is not None:
        held = sources(tensor, "dtype")
        return next(filter(None, (constructor_argument(where.layer, t) for t in held)), None)
    return given


def origin_note(tensor: Tensor) -> list[Related]:
    first = origin(tensor, "dtype")
    if first.moved_at is not None:
        return note(first.moved_at, f"the model is converted here, and is {tensor.dtype}")
    return note(_place(tensor), f"it becomes {tensor.dtype} here{_reason(tensor)}")


def _place(tensor: Tensor) -> Site | None:
    """An array has no site, so the earliest step that has one."""
    steps = [step for step in sources(tensor, "dtype") if step.site and not step.is_parameter]
    return step_place(min(steps, key=lambda step: step.born)) if steps else None


def _reason(tensor: Tensor) -> str:
    first = origin(tensor, "dtype")
    if first.op == "div":
        return ": `/` always gives floats"
    if first.op in FILLED and tensor.dtype is FLOAT32 and not _names_dtype(first.site):
        return f": that is the default of `{first.op}`"
    if tensor.dtype is FLOAT64 and first.op != "to" and not _names_dtype(first.site):
        return ": that is the default of NumPy and pandas, and of a batch of Python floats"
    return ""


def _names_dtype(site: Site | None) -> bool:
    return site is not None and argument_node(site.node, None, "dtype") is not None


def since(tensor: Tensor, site: Site) -> str:
    """Such as " since line 12", unless that is the line of the finding."""
    place = _place(tensor)
    if place is None or place.statement.node is site.statement.node:
        return ""
    return f" since {line_of(place, site)}"


def cast(given: Site, wanted: DType) -> Fix:
    """Converts an expression where it stands."""
    name = METHODS.get(wanted.name)
    old = method_name(given.node)
    if name and old in METHODS.values() and not edits.arguments(given):
        if old in ("float", "double", "half", "bfloat16") or not wanted.is_float:
            change = edits.rename_method(given, name)
            return Fix(f"Use `.{name}()` instead of `.{old}()`", (change,))
    torch, imports = ("torch", ()) if name else edits.module_name(given, "torch")
    suffix = f".{name}()" if name else f".to({torch}.{wanted.name})"
    changes = imports + edits.append(given, suffix)
    return Fix(f"Convert {quoted(given, 'it')} with `{suffix}`", changes)


def tensor_from(array: Site, dtype: DType | None, device: str | None = None) -> Fix:
    """Converts an array where it stands, and narrows NumPy's floats to those of a model."""
    torch, imports = edits.module_name(array, "torch")
    ending = f", dtype={torch}.float32" * (dtype is FLOAT64) + f", device={device}" * bool(device)
    changes = edits.surround(array, f"{torch}.as_tensor(", f"{ending})")
    return Fix(f"Convert it with `{torch}.as_tensor`", imports + changes)


def _source(tensor: Tensor, wanted: DType, facts: Facts) -> Tensor | None:
    """The one step that made the dtype, if all that comes from it may have the new one."""
    steps = list(sources(tensor, "dtype"))
    roots = [step for step in steps if not any(earlier in steps for earlier in step.inputs)]
    if len({root.site and root.site.node for root in roots}) != 1 or tensor.dtype is None:
        return None
    first = roots[0]
    if first.is_parameter or first.op == "collate" or not isinstance(first.site, Operation):
        return None
    if tensor.dtype is FLOAT64 and wanted is FLOAT32:
        return _narrowable(first, steps, facts)
    if not all(step in roots or _carries(step) for step in steps):
        return None
    if wanted is INT64:
        if _needs_fractions(first, facts):
            return None
        is_data = first.op in ("tensor", "from_numpy")
        return first if is_data or first.op in (*FILLED, "to", "div") else None
    return first if first.op == "one_hot" and wanted.is_float else None


def _needs_fractions(first: Tensor, facts: Facts) -> bool:
    """As a quotient that is more than an index, or as the target of a regression."""
    if first.op == "div":
        return first.site is not None and not is_only_a_size(first.site)
    given = (it for use in facts.named(Applied, *REGRESSIONS) for it in tensors_of(use))
    return any(first in sources(it, "dtype") for it in given)


def _narrowable(first: Tensor, steps: list[Tensor], facts: Facts) -> Tensor | None:
    """A difference or a phase of large numbers, such as timestamps, needs all their digits."""
    if differences := [step for step in steps if step.op in CANCELLING]:
        return max(differences, key=lambda step: step.born)
    for use in facts.named(Applied, *CANCELLING):
        given = tensors_of(use)
        if given and all(first in (it, before(it, REARRANGING)) for it in given):
            return None
    return first


def _carries(step: Tensor) -> bool:
    if step.op == "getitem":  # rows, and not one of several columns
        index = getattr(step.site and step.site.node, "slice", None)
        return step.site is not None and not isinstance(index, ast.Tuple)
    return step.op in CARRIERS or not step.op


def _cast_at_source(first: Tensor, wanted: DType) -> Fix | None:
    site = first.site
    if first.op in CANCELLING:
        while site and isinstance(site.parent, ast.BinOp):
            site = site.at(site.parent)
        return cast(site, wanted) if site and isinstance(site.node, ast.expr) else None
    assert isinstance(site, Operation)
    if first.op == "div" and wanted is INT64:
        whole = all(t.dtype is not None and t.dtype.kind is Kind.INTEGER for t in first.inputs)
        return floor_division(site) if whole and not _has_float(site) else None
    if not isinstance(site.node, ast.Call):
        return None
    if _names_dtype(site) or _takes_dtype(site, first):
        stated = argument_node(site.node, None, "dtype")
        if stated is not None and not library_name(site.file, stated).startswith("torch."):
            return None  # a setting, which other code follows too
        return edits.dtype_fix(site, "long" if wanted is INT64 else wanted.name)
    return None if first.requires_grad and first.node is None else cast(site, wanted)


def _has_float(site: Operation) -> bool:
    return any(isinstance(arg, float) and not arg.is_integer() for arg in site.args) or any(
        isinstance(node, ast.Constant) and isinstance(node.value, float) for node in walk(site.node)
    )


def _takes_dtype(site: Operation, first: Tensor) -> bool:
    if isinstance(site.callee, Builtin):
        return site.callee.name in ("torch.tensor", "torch.as_tensor") and len(site.args) == 1
    return isinstance(site.callee, Op) and first.op in FILLED


def is_only_a_size(division: Site, failing: Site | None = None) -> bool:
    """Or an index. Another use may need the fraction."""

    def is_size(use: Use) -> bool:
        match use.parent:
            case ast.Call(func=callee) if callee is not use.site.node:
                return use.parent is (failing and failing.node) or last_name(callee) in SIZED
            case ast.Subscript(slice=index):
                return index is use.site.node
        return isinstance(use.parent, ast.Slice)

    return serves_only(division, is_size)


def floor_division(site: Site) -> Fix | None:
    """`a / b` becomes `a // b`."""
    node = site.node
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Div):
        return None
    left, right = site.at(node.left).span, site.at(node.right).span
    for line in range(left.end_line, right.line + 1):
        start = left.end_column if line == left.end_line else 0
        column = site.file.line(line)[start:].partition("#")[0].find("/")
        if column >= 0:
            point = edits.point(site.file, line, start + column)
            return Fix("Divide with `//`, which gives integers", (Edit(point, "/"),))
    return None


def complain(
    fault: Fault,
    facts: Facts,
    tensor: Tensor,
    wanted: DType,
    words: Callable[[str], str],
    site: Site | None = None,
    given: Site | None = None,
) -> Iterator[Complaint]:
    """`words` is given a clause such as "`x` is float64 since line 12", and makes the message."""
    if follows_discarded_conversion(tensor, "dtype", facts):
        return
    where = fault.where
    site, given = site or where.site, given or written_as(where, tensor)
    first = _source(tensor, wanted, facts)
    at_source = first and _cast_at_source(first, wanted)
    fixes = [at_source] if at_source else []
    arrival = entry(where, tensor, "dtype") if given is None else None
    place = arrival[1] if arrival else given
    made = first.site.node if at_source and first and first.site else None
    if place and not place.is_store and place.node is not made:
        fixes = [*dict.fromkeys([*fixes, cast(place, wanted)])]
    yield Complaint(
        words(f"{quoted(place, 'its input')} is {tensor.dtype}{since(tensor, site)}"),
        origin_note(tensor),
        fixes,
        cause=made,
        at=site,
    )


def gathered(
    fault: F,
    facts: Facts,
    key: Callable[[F], object],
    complaints_of: Callable[[F, Facts], Iterable[Complaint]],
) -> Iterator[Complaint]:
    """Faults with one key, as in a training and a test loop, get one report and one fix."""
    own = key(fault)
    alike = [fault] if own is None else [f for f in facts.of(type(fault)) if key(f) == own]
    if fault is not alike[0]:
        return
    places: dict[object, Complaint] = {}
    for other in alike:
        for complaint in complaints_of(other, facts):
            places.setdefault(complaint.site.node, complaint)
    if not places:
        return
    first, *rest = places.values()
    for complaint in rest:
        first.related += note(complaint.site, "the same happens here")
    if first.fixes:
        fixes = [complaint.fixes[0] for complaint in places.values() if complaint.fixes]
        first.fixes[0] = replace(fixes[0], edits=edits.joined(fixes))
    yield first


def batches_of(fault: Fault, tensor: Tensor) -> object:
    """A key for a loader's batches of this dtype, as this kind of op gets them."""
    is_batch = any(step.op == "collate" for step in sources(tensor, "dtype"))
    return (fault.op, tensor.dtype) if is_batch else None
