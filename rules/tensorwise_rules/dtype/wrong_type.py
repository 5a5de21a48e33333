"""A PIL image, an array, a table or text is used where something else is needed.

Data changes its type on the way to a model: `cv2.imread` gives an array, `Image.open` a PIL
image, `read_image` a tensor, and each transform takes only some of those. A loader cannot batch
PIL images, and leaves string labels as strings. Unpacking a dict, or the output of a Hugging Face
model, gives its keys.

Reported:

    import numpy as np

    rows = np.zeros((8, 4), dtype=np.float32)
    dataset = torch.utils.data.TensorDataset(rows)

Instead:

    import numpy as np

    rows = np.zeros((8, 4), dtype=np.float32)
    dataset = torch.utils.data.TensorDataset(torch.as_tensor(rows))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.core import Operation, Where
from tensorwise.model.facts.dtypes import WrongType
from tensorwise.model.values.containers import Dict, Many, items_of, members_of
from tensorwise.model.values.forms import OUTPUT_KEY, Form, Formed, array_dtype
from tensorwise.model.values.objects import Instance
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name, walk
from tensorwise_rules import edits
from tensorwise_rules.dtype import _pipelines as pipelines
from tensorwise_rules.dtype._casts import tensor_from
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.operands import (
    callee_of,
    class_name,
    note,
    operands,
    operation_name,
    passed_as,
    quoted,
)

TYPE_TESTS = frozenset(["isinstance", "hasattr", "type", "is_tensor"])


@rule("dtype/wrong-type", Severity.ERROR)
def check(fault: WrongType) -> Iterator[Complaint]:
    where, site = fault.where, fault.where.site
    if _may_be_guarded(where):
        return
    has, wanted = fault.form.value, " or ".join(form.value for form in fault.wanted)
    if fault.op == "collate":
        yield _unbatchable(fault)
    elif isinstance(fault.taker, Instance):
        place = fault.taker.site or site
        yield Complaint(
            f"`{class_name(fault.taker)}` takes {wanted}, but is given {has}",
            note(site, "the transform is applied here") if place is not site else [],
            pipelines.repair(fault, place),
            at=place,
        )
    else:
        yield _misused(fault, has, wanted)


def _may_be_guarded(where: Where) -> bool:
    """By a test of types that we cannot decide: around the place, or before an early return."""
    tests: list[ast.AST] = [
        node.test if isinstance(node, (ast.If, ast.IfExp)) else node
        for site in where.sites
        for node in site.ancestors
        if isinstance(node, (ast.If, ast.IfExp, ast.BoolOp, ast.Match, ast.comprehension))
    ]
    tests += [where.site.scope] if isinstance(where.site.scope, ast.FunctionDef) else []
    calls = (node.func for test in tests for node in walk(test) if isinstance(node, ast.Call))
    return any(last_name(callee) in TYPE_TESTS for callee in calls)


def _unbatchable(fault: WrongType) -> Complaint:
    dataset = fault.taker if isinstance(fault.taker, Instance) else None
    return Complaint(
        "the samples hold a PIL image, which the default `collate_fn` cannot batch: "
        "the dataset has to make a tensor of it",
        note(dataset.site if dataset else None, "the dataset is made here"),
        pipelines.end_with_tensor(dataset) if dataset else [],
        cause=dataset.site.node if dataset and dataset.site else None,
    )


def _misused(fault: WrongType, has: str, wanted: str) -> Complaint:
    site = fault.where.site
    # The outermost call that is given it, so that a model itself still takes tensors.
    *_, given = None, *passed_as(fault.where, fault.value)
    problem = f"{operation_name(fault.where)} needs {wanted}"
    if isinstance(site.node, ast.Attribute):
        given, problem = site.at(site.node.value), f"only {wanted} has `.{fault.op}`"
    is_key = isinstance(fault.value, str) or fault.value is OUTPUT_KEY
    if given and is_key and (unpacked := _unpacked(given)):
        fixes = edits.keyword_fixes("Ask for a tuple with `{}`", unpacked, "return_dict", "False")
        return Complaint(
            f"`{given.text}` is a string, but {problem}: unpacking a dict, or a model's record of "
            "outputs, gives its keys",
            note(unpacked, "this is unpacked"),
            fixes if fault.value is OUTPUT_KEY else [],
            cause=unpacked.node,
        )
    return Complaint(
        f"{quoted(given, 'the input')} is {has}, but {problem}",
        fixes=_fixes(fault, given) if given else [],
        cause=(given.statement.node, given.text) if given else None,
    )


def _unpacked(given: Site) -> Site | None:
    """What is unpacked in the statement that last bound this name."""
    binding = bindings.last_binding(given) if isinstance(given.node, ast.Name) else None
    if binding is None or not isinstance(given.file.parent(binding.node), ast.Tuple):
        return None
    statement = binding.statement.node
    if isinstance(statement, ast.For):
        return given.at(statement.iter)
    if isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Tuple):
        return given.at(statement.value)
    return None


def _fixes(fault: WrongType, given: Site) -> list[Fix]:
    site, form = fault.where.site, fault.form
    if form is Form.OUTPUT and isinstance(fault.value, Formed):
        names = (name for name in fault.value.fields if name != "loss")
        return [Fix(f"Take `.{name}`", edits.append(given, f".{name}")) for name in names]
    if form is Form.ARCHIVE and isinstance(fault.value, Formed):
        fields = fault.value.fields if fault.wanted == (Form.ARRAY,) else ()
        keys = (f"[{edits.literal(str(it))}]" for it in fields)
        return [Fix(f"Take `{key}`", edits.append(given, key)) for key in keys]
    if isinstance(fault.value, Dict) and fault.op == "backward":
        return [Fix("Add the losses up", edits.surround(given, "sum(", ".values())"))]
    if isinstance(fault.value, Dict) and fault.op not in ("to", "cuda"):
        # The keys under which torchvision's segmentation models and Albumentations answer.
        if key := next((it for it in ("out", "image") if it in fault.value.entries.known), None):
            return edits.suffix_fixes("Take `{}`", given, f'["{key}"]')
    if form in (Form.FRAME, Form.SERIES) and fault.op != "TensorDataset":
        return [Fix("Take its array with `.to_numpy()`", edits.append(given, ".to_numpy()"))]
    if form is Form.IMAGE and fault.wanted == (Form.ARRAY,):
        return edits.wrapping_fixes("Convert it with `{}`", given, "numpy.array")
    if form is Form.TENSOR and fault.op == "from_numpy" and callee_of(site):
        return [Fix("Use the tensor as it is", (edits.replace(site, edits.grouped(given)),))]
    call = site.parent
    if fault.op in ("cpu", "detach", "numpy") and isinstance(call, ast.Call):
        change = edits.replace(site.at(call), edits.grouped(given))
        return [Fix(f"Remove `.{fault.op}()`", (change,))] if form is Form.ARRAY else []
    if form is Form.TENSORS:
        torch, callee = edits.module_name(site, "torch")[0], callee_of(site)
        if callee and site.text == f"{torch}.tensor({given.text})":
            return [Fix(f"Use `{torch}.stack`", (edits.replace(callee, f"{torch}.stack"),))]
        # The default collation makes a list of the samples' first items, their second, and so on.
        is_collated = all(getattr(it, "op", "") == "collate" for it in members_of(fault.value))
        is_by_item = is_collated and isinstance(items_of(fault.value), Many)
        end = ", dim=1)" if is_by_item else ")"
        return edits.wrapping_fixes("Join them with `{}`", given, "torch.stack", end)
    if form in (Form.NUMBERS, Form.NUMBER):
        return edits.wrapping_fixes("Make a tensor of it with `{}`", given, "torch.tensor")
    if form is not Form.ARRAY or Form.IMAGE in fault.wanted or fault.op == "normalize":
        return []  # an image's channels would have to move too
    if fault.op == "TensorDataset" and isinstance(site, Operation):
        arrays = [(part, it) for part, it in operands(site) if type(it) is type(fault.value)]
        return edits.merged([tensor_from(part, array_dtype(it)) for part, it in arrays])
    return [tensor_from(given, array_dtype(fault.value))]
