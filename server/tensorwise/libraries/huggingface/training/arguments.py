"""`TrainingArguments`."""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import getter, library_class, method
from tensorwise.libraries.huggingface import declarations
from tensorwise.libraries.trainers.placement import device_for
from tensorwise.model.facts.text_data import BadSetup
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import CPU, SOME_DEVICE, Device
from tensorwise.model.values.objects import Instance, Kwargs
from tensorwise.model.values.unknown import UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS

ARGUMENTS = library_class(
    "transformers.TrainingArguments transformers.training_args.TrainingArguments", opaque=True
)
SEQ2SEQ_ARGUMENTS = library_class("transformers.Seq2SeqTrainingArguments", ARGUMENTS)
DEFAULTS: Kwargs = {
    "per_device_train_batch_size": 8, "per_device_eval_batch_size": 8, "max_steps": -1,
    "remove_unused_columns": True, "dataloader_drop_last": False, "label_names": None,
    "eval_strategy": "no", "save_strategy": "steps", "load_best_model_at_end": False,
    "metric_for_best_model": None, "label_smoothing_factor": 0.0, "fp16": False, "bf16": False,
    "use_cpu": False, "predict_with_generate": False, "batch_eval_metrics": False,
}  # fmt: skip
STRATEGIES = ("no", "steps", "epoch")
# With any of these, we cannot tell where the model is, or how a batch is made.
PLACING = ("deepspeed", "fsdp", "use_mps_device", "place_model_on_device")
OLD = ("evaluation_strategy", "no_cuda", "per_gpu_train_batch_size", "per_gpu_eval_batch_size")
IS_PLACED = "<placed>"


def setting(args: Value, name: str) -> Value:
    return args.vars.get(name, UNKNOWN) if isinstance(args, Instance) else UNKNOWN


def device_of(run: Machine, args: Value) -> Device | None:
    on_cpu = setting(args, "use_cpu")
    if setting(args, IS_PLACED) is not True or not isinstance(on_cpu, bool):
        return None
    return CPU if on_cpu else device_for(run, "auto")


getter(ARGUMENTS, "device")(lambda run, self: device_of(run, self) or SOME_DEVICE)


@method(ARGUMENTS, "__getattr__")
def _other(run: Machine, self: Instance, name: Value) -> Value:
    if str(name).startswith("set_"):
        escape.forget(run, self)
    return UNKNOWN


@method(ARGUMENTS, "__init__")
def _initialise(run: Machine, self: Instance, /, *args: Value, **kwargs: Value) -> None:
    if self.cls.site is None:
        declarations.check_keywords(run, "TrainingArguments", kwargs, _declared(run, self))
    is_whole = UNKNOWN_KEYWORDS not in kwargs and len(args) < 2
    given = {declarations.SUCCESSORS.get(k, k) if k in OLD else k: v for k, v in kwargs.items()}
    given = (DEFAULTS if is_whole else {}) | given
    given.pop(UNKNOWN_KEYWORDS, None)
    # It fills in much of what is None.
    run.store(self, **{k: v for k, v in given.items() if v is not None or k in DEFAULTS})
    run.store(self, **{IS_PLACED: is_whole and not any(map(given.get, PLACING))})
    if is_whole and not any(name in OLD for name in kwargs):
        for conflict in _conflicts(given):
            conflict.place = run.site
            run.blame(conflict, "TrainingArguments")


def _declared(run: Machine, args: Instance) -> list[str]:
    outlines = [declarations.outline(run, "training_args.py", "TrainingArguments")]
    if args.cls is SEQ2SEQ_ARGUMENTS:
        name = "Seq2SeqTrainingArguments"
        outlines.append(declarations.outline(run, "training_args_seq2seq.py", name))
    return [name for it in outlines if it for name in it.members] if all(outlines) else []


def _conflicts(given: Kwargs) -> Iterator[BadSetup]:
    evaluates, saves = given["eval_strategy"], given["save_strategy"]
    if given["fp16"] is True and given["bf16"] is True:
        yield BadSetup("`fp16` and `bf16` cannot both be on", "fp16", "False")
    if given["load_best_model_at_end"] is True and evaluates in STRATEGIES and saves in STRATEGIES:
        every = given.get("eval_steps") or given.get("logging_steps", 500)
        saved = given.get("save_steps", 500)
        problem = "`load_best_model_at_end` needs a checkpoint after an evaluation"
        if evaluates != saves:
            cure = ("eval_strategy", saves) if evaluates == "no" else ("save_strategy", evaluates)
            problem += f", but `eval_strategy` is {evaluates!r} and `save_strategy` is {saves!r}"
            yield BadSetup(problem, cure[0], f'"{cure[1]}"')
        elif saves == "steps" and isinstance(every, int) and isinstance(saved, int):
            if every > 0 and saved % every:
                problem += f", but {saved} `save_steps` are no multiple of {every} `eval_steps`"
                yield BadSetup(problem, "save_steps", str(every))
    if given.get("lr_scheduler_type") == "reduce_lr_on_plateau" and evaluates == "no":
        problem = "this scheduler follows the evaluations, but `eval_strategy` is 'no'"
        yield BadSetup(problem, "eval_strategy", '"epoch"')
