"""Lightning's Trainer is given an argument, a hook or an object that it does not accept.

Lightning 2 dropped `gpus=`, `resume_from_checkpoint=`, `training_epoch_end` and more. These are
reported unless the environment or the project's requirements have Lightning 1. The packages
`lightning` and `pytorch_lightning` are copies, and neither takes the other's classes.

Reported:

    import lightning as L

    trainer = L.Trainer(checkpoint_callback=False)

Instead:

    import lightning as L

    trainer = L.Trainer(enable_checkpointing=False)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.lightning import ForeignObject, TrainerSetup, Unsupported
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.library._hooks import heading
from tensorwise_rules.queries.operands import class_name, keyword_at, note

CODE = "library/trainer-argument"
RENAMED = {
    "checkpoint_callback": "enable_checkpointing",
    "replace_sampler_ddp": "use_distributed_sampler",
    "terminate_on_nan": "detect_anomaly",
    "distributed_backend": "strategy",
}
ADVICE = {
    "gpus": 'write `accelerator="gpu", devices=...`',
    "resume_from_checkpoint": "pass `ckpt_path=` to `fit`",
    "auto_lr_find": "use `Tuner(trainer).lr_find`",
    "auto_scale_batch_size": "use `Tuner(trainer).scale_batch_size`",
    "progress_bar_refresh_rate": "pass a `TQDMProgressBar(refresh_rate=...)` callback",
    "weights_summary": "use `enable_model_summary=`",
    "early_stop_callback": "pass it in `callbacks=`",
    "from_argparse_args": "pass the arguments to `Trainer` by name",
    "optimizer_idx": "set `automatic_optimization = False`, and step `self.optimizers()` yourself",
    **{
        f"{step}_epoch_end": f"keep the outputs in an attribute, and use `on_{phase}_epoch_end`"
        for step, phase in (("training", "train"), ("validation",) * 2, ("test",) * 2)
    },
}


@rule(CODE, Severity.ERROR)
def check(fault: Unsupported) -> Iterator[Complaint]:
    call, word = fault.where.site, fault.word
    keyword = keyword_at(call, word.partition("=")[0])
    successor = fault.alike or RENAMED.get(word)
    advice = f"use `{successor}`" if successor else ADVICE.get(word)
    state = "no longer supports" if fault.alike is None else "has no argument"
    yield Complaint(
        f"Lightning's Trainer {state} `{word}`" + (f": {advice}" if advice else ""),
        note(call if fault.place else None, "this raises"),
        _fixes(keyword, successor) if keyword else [],
        at=heading(fault.place) if fault.place else keyword or call,
    )


def _fixes(keyword: Site, successor: str | None) -> list[Fix]:
    assert isinstance(keyword.node, ast.keyword) and isinstance(keyword.parent, ast.Call)
    value, given = keyword.at(keyword.node.value), {it.arg for it in keyword.parent.keywords}
    constant = getattr(value.node, "value", None) if isinstance(value.node, ast.Constant) else None
    if keyword.node.arg == "checkpoint_callback" and not isinstance(constant, bool):
        return []  # the callback itself belongs in `callbacks`
    if value.constants(None) and successor == "strategy":
        return []
    if successor and successor not in given:
        text = f"{successor}={value.text}"
    elif keyword.node.arg == "gpus" and isinstance(constant, int):
        if {"accelerator", "devices"} & given:
            return []
        text = f'accelerator="gpu", devices={constant}' if constant else 'accelerator="cpu"'
    else:
        return []
    return edits.replacing_fixes("Write `{}`", keyword, text)


@rule(CODE, Severity.ERROR)
def check_class(fault: ForeignObject) -> Iterator[Complaint]:
    name = class_name(fault.given)
    message = f"the Trainer needs a `{fault.wanted}`, and `{name}` does not derive from one"
    if fault.other:
        message = (
            f"`{name}` comes from the package `{fault.other}` and the Trainer from "
            f"`{fault.package}`, which does not accept it: import both from one package"
        )
    yield Complaint(message, note(fault.given.site, "it is made here"))


@rule(CODE, Severity.ERROR)
def check_setup(fault: TrainerSetup) -> Iterator[Complaint]:
    name = str(getattr(fault.given, "name", fault.given)).rpartition(".")[2]
    message = {
        "class": (
            f"the Trainer is given the class `{name}`, where it needs an object: `{name}(...)`"
        ),
        "precision": (
            f'"{name}" is no precision of Lightning, which has "16-mixed", "bf16-mixed" and '
            '"32-true", among others'
        ),
        "checkpointing": (
            "`enable_checkpointing=False` rules out a `ModelCheckpoint` in `callbacks`"
        ),
    }[fault.problem]
    yield Complaint(message, at=fault.place)
