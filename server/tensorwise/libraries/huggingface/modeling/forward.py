"""Calling a model: its inputs, and the options that all families take."""

from __future__ import annotations

import ast
import re

from tensorwise.engine.flow import escape
from tensorwise.engine.language.calls import UNKNOWN_ARGUMENTS
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.huggingface.modeling import configs, misfits
from tensorwise.libraries.huggingface.modeling.machinery import BLOCK, BLOCK_OP
from tensorwise.libraries.huggingface.modeling.outputs import RENAMED, Output
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.pretrained import UnknownArgument
from tensorwise.model.facts.refusals import Refusal
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import walk
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import Dict
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import is_opaque
from tensorwise.model.values.objects import Args, Function, Instance, Kwargs, Modelled
from tensorwise.model.values.tensor import Presumed, Tensor, blank
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Failed, OneOf, Some, Value
from tensorwise.ops.common import need_rank
from tensorwise.ops.registry import Op
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

TARGETS = ("labels", "start_positions", "end_positions")
# The decorators that read `use_cache` and the `output_` flags; version 4 has one for both.
MERGING = re.compile("@merge_with_config_defaults|@check_model_inputs")
CAPTURING = re.compile("@capture_outputs|@check_model_inputs")
SOME_TUPLE = Some("tuple", tuple)


def _need_batch(input: Tensor) -> None:
    need_rank(input, 2)


_TAKE_AS_BATCH = Op("transformer", _need_batch)


class Forward(Modelled):
    """A family's `forward`, with what its decorators add."""

    binds = True

    def __init__(self, function: Function) -> None:
        self.function = function
        self.names = function.parameters[1:]
        self.takes_any = function.node.args.kwarg is not None

    def call(self, run: Machine, args: Args, kwargs: Kwargs) -> Value:
        model = args[0] if args else None
        if not isinstance(model, Instance) or len(args) > len(self.names) + 1:
            return run.invoke(self.function, args, kwargs)
        given = dict(zip(self.names, args[1:], strict=False))
        for name, value in kwargs.items():
            given[name if name in self.names else RENAMED.get(name, name)] = value
        if run.frame.outside:
            return self._run(run, model, given)
        for name in given:
            if name.isidentifier() and name not in self.names and not self.takes_any:
                run.blame(UnknownArgument(model, name), "forward")
                return FAILED
        if any(isinstance(it, Failed) for it in given.values()):
            escape.lose_graph(tuple(given.values()))
            return FAILED
        if misfits.rejects_input(run, model, given):
            return FAILED
        if (misfit := misfits.of_layout(model, given)) is not None:
            run.blame(misfit, "forward", given, misfit.ids.assumptions)
            return FAILED
        for fact in misfits.of_sources(given, self.names[: len(args) - 1]):
            run.record(fact)
        return self._enter(run, model, given)

    def _enter(self, run: Machine, model: Instance, written: Kwargs) -> Value:
        given, is_vague = self._settled(run, model, written)
        records, start, began = run.facts.records, len(run.facts.records), tick()
        problem_type = configs.field(run, model.vars.get("config"), "problem_type")
        result = self._run(run, model, given, as_record=True)
        faults = [it for it in records[start:] if isinstance(it, Fault) and it.where.library]
        told = faults and misfits.of_fault(run, model, given, faults[0], result, problem_type)
        # Later ones follow from the first, which may follow from what we supposed.
        is_supposed = is_vague and faults and isinstance(faults[0], Refusal)
        dropped = faults if told or is_supposed else faults[1:]
        records[start:] = [fact for fact in records[start:] if fact not in dropped]
        if told:
            run.blame(told, "forward", given, faults[0].assumptions)
        if not isinstance(result, Output):
            return result
        for taken in misfits.of_indices(model, given, result, began):
            run.record(taken)
        result.maker = None if is_vague else run.site
        loss = result.data.entries.known.get("loss")
        may_lack = any(is_opaque(written.get(it, written.get(UNKNOWN_KEYWORDS))) for it in TARGETS)
        if may_lack and isinstance(loss, Tensor):
            result.amend({"loss": OneOf((loss, None))})
        return _as_asked(run, model, given, result)

    def _settled(self, run: Machine, model: Instance, written: Kwargs) -> tuple[Kwargs, bool]:
        """Takes an unknown input for a tensor, and does without what changes no shape."""
        given = dict(written)
        given.pop(UNKNOWN_ARGUMENTS, None)
        is_vague = any(map(is_opaque, given.values())) or UNKNOWN_KEYWORDS in given
        has_vectors = isinstance(given.get("inputs_embeds"), Tensor)
        main = [it for it in self.names if it in misfits.INPUTS]
        main = main if "return_loss" in self.names else main[:1]
        needed = (*main[has_vectors:], *TARGETS, "decoder_input_ids")
        if given.pop(UNKNOWN_KEYWORDS, MISSING) is not MISSING:
            given = {it: UNKNOWN for it in needed if it in self.names} | given
        for name, value in list(given.items()):
            if name in needed and (is_opaque(value) or isinstance(value, Presumed)):
                given[name] = value.tensor if isinstance(value, Presumed) else blank(value)
            elif is_opaque(value) and name.endswith(("_mask", "_ids", "_embeds")):
                del given[name]
        for name in ("input_ids", "decoder_input_ids"):
            ids = given.get(name)
            if isinstance(ids, Tensor) and ids.shape is None and misfits.rank_of_ids(model) == 2:
                tensor_calls.apply(run, _TAKE_AS_BATCH, (ids,), {})
        return given, is_vague

    def _run(self, run: Machine, model: Instance, given: Kwargs, as_record: bool = False) -> Value:
        passed = {name: value for name, value in given.items() if name != "return_dict"}
        if "return_dict" in self.names:
            passed["return_dict"] = True
        decoration, began = self.function.file.memo(_decoration, self.function.node), tick()
        if MERGING.search(decoration) and "use_cache" in self.names:
            passed["use_cache"] = _setting(run, model, given, "use_cache")
        result = run.invoke(self.function, (model,), passed)
        if not isinstance(result, Output):
            return result
        if CAPTURING.search(decoration):
            _capture(run, model, given, result, began)
        return result if as_record else _as_asked(run, model, given, result)


def _decoration(function: ast.AST) -> str:
    return " ".join(f"@{ast.unparse(it)}" for it in getattr(function, "decorator_list", ()))


def _setting(run: Machine, model: Instance, given: Kwargs, name: str) -> Value:
    value = given.get(name)
    return configs.field(run, model.vars.get("config"), name) if value is None else value


def _as_asked(run: Machine, model: Instance, given: Kwargs, result: Output) -> Value:
    as_dict = run.truth(_setting(run, model, given, "return_dict"))
    if as_dict is None and not run.frame.outside:
        result.may_be_tuple, result.type_names = True, ()
    return result.as_tuple() if as_dict is False else result


def _capture(run: Machine, model: Instance, given: Kwargs, result: Output, began: int) -> None:
    """Hooks collect what `output_hidden_states` and its like ask for."""
    kinds = model.cls.find("_can_record_outputs")
    for kind in map(str, kinds.entries.known if isinstance(kinds, Dict) else ()):
        flag = "output_attentions" if kind.endswith("attentions") else f"output_{kind}"
        if (is_asked := run.truth(_setting(run, model, given, flag))) is not False:
            states = _hidden_states(model, result, began) if kind == "hidden_states" else SOME_TUPLE
            result.amend({kind: states if is_asked else UNKNOWN})


def _hidden_states(model: Instance, result: Output, began: int) -> Value:
    last = result.data.entries.known.get("last_hidden_state")
    steps = history(last) if isinstance(last, Tensor) else ()
    blocks = [it for it in steps if it.born > began and it.op == BLOCK_OP.name][::-1]
    count = sum(BLOCK in part.cls.mro for _, part in walk(model))
    if not 0 < len(blocks) == count or any(
        it.shape != getattr(last, "shape", None) for it in blocks
    ):
        return SOME_TUPLE
    return (*(block.inputs[0] for block in blocks), last)
