"""What is wrong with the arguments of a model's call, from what happened inside."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import takewhile

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Basis, assuming
from tensorwise.engine.language.mappings import DictLike
from tensorwise.libraries.huggingface.modeling import configs
from tensorwise.libraries.huggingface.modeling.outputs import Output
from tensorwise.model.facts.core import Fact, Fault, Operation
from tensorwise.model.facts.devices import DeviceFault
from tensorwise.model.facts.pretrained import (
    EndMasked,
    IndicesTaken,
    InputMisfit,
    LabelsMisfit,
    LabelsShifted,
    NotATensor,
    PartMisplaced,
)
from tensorwise.model.facts.refusals import Refusal
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import walk
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import Dict, List, Many
from tensorwise.model.values.dims import Dim, assumptions_of, less
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Function, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import bounded_in
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site

INPUTS = ("input_ids", "pixel_values", "input_values", "input_features")
INDEXED = {"embedding": ("input", "weight", 0), "cross_entropy": ("target", "input", 1)}
KEEPING_VALUES = frozenset("view reshape flatten to contiguous pad getitem squeeze clone".split())
COUNTING = frozenset("arange cumsum add mul ne type_as expand unsqueeze".split())
UNPADDED = assuming(Basis.CIRCUMSTANCE, "when a text has that many")
LOSSES = ("cross_entropy", "_with_logits", "_loss")


def rank_of_ids(model: Instance) -> int:
    """A model for multiple choice takes an axis of choices between the batch and the tokens."""
    return 3 if "Choice" in model.cls.name else 2


def rejects_input(run: Machine, model: Instance, given: Kwargs) -> bool:
    for role in (*INPUTS, "inputs", "labels"):
        value = given.get(role)
        is_numbers = isinstance(value, List) and kind_of(_innermost(value)) is int
        is_whole = isinstance(value, (Dict, DictLike)) or kind_of(value) is str
        if (is_numbers or is_whole) and (role != "labels" or is_numbers):
            return run.blame(NotATensor(model, role, value), "forward")
    return False


def _innermost(value: Value) -> Value:
    while isinstance(value, List) and value.items:
        value = value.items.element if isinstance(value.items, Many) else value.items[0]
    return value


def of_sources(given: Kwargs, by_position: list[str]) -> Iterator[Fact]:
    """What a tokenizer or a collator made, and the model takes for something else."""
    sources = {role: _source(it) for role, it in given.items() if isinstance(it, Tensor)}
    parts = {role: _part(it) for role, it in sources.items() if it}
    for role, part in parts.items():
        if part in ("attention_mask", "token_type_ids") and not role.endswith(part):
            if role in by_position or parts.get(part) == role:
                yield PartMisplaced(part, role)
                break
    if labels := sources.get("labels"):
        if isinstance(ended := (labels.operands or {}).get("ended"), Site):
            yield EndMasked(labels, ended)


def _source(tensor: Tensor) -> Tensor | None:
    """The first tensor with these values."""
    for step in history(tensor):
        if step.owner.written is not None:
            break
        if not step.inputs:
            return step
        if step.op not in KEEPING_VALUES | {"collate", "long", "cuda", "unsqueeze"}:
            break
    return None


def _part(source: Tensor) -> str:
    if source.op == "tokenize":
        return str((source.operands or {}).get("part"))
    args = source.site.args if isinstance(source.site, Operation) else ()
    number = bounded_in(args[0]) if args and source.op.lower().endswith("tensor") else None
    return str(number and number.part)


def of_layout(model: Instance, given: Kwargs) -> InputMisfit | None:
    """What attention would not take. Its code is not run, so it cannot say so itself."""
    ids, mask = given.get("input_ids"), given.get("attention_mask")
    if not isinstance(ids, Tensor) or not ids.shape or ids.rank == 2 or rank_of_ids(model) != 2:
        return None
    masked = mask.shape if isinstance(mask, Tensor) else None
    written = [getattr(part.cls.find("forward"), "function", None) for _, part in walk(model)]
    bodies = [it for it in written if isinstance(it, Function)]
    if any(it.file.memo(_flattens, it.node) for it in bodies):
        return None
    is_unpacked = any(re.search(r"\w, \w+ = input_shape\n", it.file.text) for it in bodies)
    if ids.rank == 1 or is_unpacked or len(masked or ()) == ids.rank:
        return InputMisfit(model, ids, "rank", 2)
    return None


def _flattens(function: ast.AST) -> bool:
    """As GPT-2 does, which takes any axes in front of the tokens."""
    return re.search(r"input_ids\.(view|reshape|unsqueeze)\(", ast.unparse(function)) is not None


def of_fault(
    run: Machine, model: Instance, given: Kwargs, fault: Fault, result: Value, problem_type: Value
) -> Fault | None:
    """A fault inside, as what is wrong with an argument. None leaves it to the usual rules."""
    layer = fault.where.layer
    if isinstance(fault, DeviceFault) or not (
        layer is None or layer.is_installed or layer is model
    ):
        return None
    labels, ids = given.get("labels"), given.get("input_ids")
    scores = result.data.entries.known.get("logits") if isinstance(result, Output) else None
    is_grouped = isinstance(ids, Tensor) and len(ids.shape or ()) > rank_of_ids(model)
    classes = model.vars.get("num_labels") if "Classification" in model.cls.name else None
    is_stale = fault.op == "view" and classes not in (None, getattr(scores, "last_dim", None))
    is_of_loss = (fault.op.endswith(LOSSES) or is_stale) and not is_grouped
    if isinstance(labels, Tensor) and isinstance(scores, Tensor) and is_of_loss:
        return LabelsMisfit(model, labels, scores, fault.op, problem_type, classes)
    if not isinstance(ids, Tensor) or not ids.shape:
        return None
    config = configs.text_config(run, model.vars.get("config"))
    words = (fault.words or "") if isinstance(fault, Refusal) else ""
    limit = configs.field(run, config, "max_position_embeddings")
    if ids.dtype is not None and ids.dtype.is_float:
        return InputMisfit(model, ids, "dtype")
    if "padding token" in words:
        return InputMisfit(model, ids, "padding")
    if ids.rank != (rank := rank_of_ids(model)):
        return InputMisfit(model, ids, "rank", rank)
    if isinstance(limit, int) and less(limit, ids.shape[-1]):
        fault.assumptions |= assumptions_of(limit)
        return InputMisfit(model, ids, "length", limit)
    has_target = any(name.startswith(("decoder_input", "labels")) for name in given)
    if "input_ids" in words and configs.field(run, config, "is_encoder_decoder") and not has_target:
        return InputMisfit(model, ids, "decoder")
    return None


def of_indices(model: Instance, given: Kwargs, result: Output, began: int) -> Iterator[Fact]:
    """What is looked up in each table, and which classes the loss is asked for."""
    roles = {it: role for role, it in given.items() if isinstance(it, Tensor)}
    labels, scores = given.get("labels"), result.data.entries.known.get("logits")
    if model.cls.name.endswith("ForCTC") and isinstance(labels, Tensor):
        if isinstance(scores, Tensor) and scores.last_dim is not None:
            yield IndicesTaken(model, "labels", labels, scores.last_dim, -100)
    for step in _steps(result, began):
        taken, among, axis = INDEXED.get(step.op, ("", "", 0))
        indices, table = ((step.operands or {}).get(name) for name in (taken, among))
        if not isinstance(indices, Tensor) or not isinstance(table, Tensor):
            continue
        if table.shape is None or table.rank < 2:
            continue
        made = next(it for it in history(indices) if it.born < began or not _keeps_values(it))
        if made in roles:
            ignored = (step.operands or {}).get("ignore_index", -100) if axis else None
            role = "labels" if axis else roles[made]
            is_folded = len(indices.shape or ()) < len(made.shape or ())
            yield IndicesTaken(model, role, made, table.dims[axis], ignored, is_folded)
            inside = takewhile(lambda it: it.born > began, history(indices))
            if roles[made] == "labels" and isinstance(ids := given.get("input_ids"), Tensor):
                if any(map(_drops_first, inside)):
                    yield LabelsShifted(ids, made)
        elif not axis and (misfit := _of_positions(model, given, indices, table.dims[0], began)):
            yield misfit


def _steps(result: Output, began: int) -> list[Tensor]:
    steps = [it for it in result.data.entries.known.values() if isinstance(it, Tensor)]
    seen = set(steps)
    for step in steps:
        steps += (fresh := [it for it in step.inputs if it.born > began and it not in seen])
        seen.update(fresh)
    return steps


def _drops_first(step: Tensor) -> bool:
    index = (step.operands or {}).get("index") if step.op == "getitem" else None
    return isinstance(index, tuple) and index[-1:] == (slice(1, None),)


def _keeps_values(step: Tensor) -> bool:
    return step.op in KEEPING_VALUES and len(step.inputs) == 1


def _of_positions(
    model: Instance, given: Kwargs, indices: Tensor, rows: Dim, began: int
) -> InputMisfit | None:
    """Positions count up along the tokens, or along those that are not padding."""
    ids = given.get("input_ids")
    ops = {step.op for step in takewhile(lambda it: it.born > began, history(indices))}
    if not isinstance(ids, Tensor) or not ids.shape or not isinstance(rows, int):
        return None
    if not ops <= COUNTING | KEEPING_VALUES or indices.last_dim != ids.last_dim:
        return None
    limit = rows - 2 * ("cumsum" in ops)
    if ops.isdisjoint(("arange", "cumsum")) or not less(limit, ids.shape[-1]):
        return None
    relied = ids.assumptions | (UNPADDED if "cumsum" in ops else NO_ASSUMPTIONS)
    return InputMisfit(model, ids, "length", limit).rest_on(relied)
