"""A checkpoint holds objects that `torch.load` refuses, or tensors of a GPU that is not there.

Since torch 2.6 it loads only tensors and plain containers, unless it is told `weights_only=False`.
A whole model, an `argparse.Namespace` or a NumPy number in the file makes it raise. Save the
`state_dict()` and plain numbers instead. Each tensor goes back to the device that it was saved
from, unless `map_location` names another. TorchScript, safetensors and NumPy files have loaders of
their own, which take no other format.

Reported:

    torch.save(nn.Linear(4, 2), "model.pt")
    model = torch.load("model.pt")

Instead:

    torch.save(nn.Linear(4, 2).state_dict(), "model.pt")
    model = nn.Linear(4, 2)
    model.load_state_dict(torch.load("model.pt"))

The fix is unsafe: with `weights_only=False` the file can run any code.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.checkpoints import ObjectRefused, SavedOnGpu, WrongFormat
from tensorwise.model.facts.log import Facts
from tensorwise.project.versions.releases import TORCH
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.api._changes import WEIGHTS_ONLY_BY_DEFAULT
from tensorwise_rules.api._uses import target_of

FORMATS = {
    "numpy": "was written by `np.save`: read it with `np.load`",
    "torch": "was written by `torch.save`: read it with `torch.load`",
    "script": "holds a TorchScript model: read it with `torch.jit.load`",
    "safetensors": "is in the safetensors format: read it with `safetensors.torch.load_file`",
}


@rule("checkpoint/cannot-load", Severity.ERROR)
def check(fact: ObjectRefused, facts: Facts) -> Iterator[Complaint]:
    call, target = fact.where.site, target_of(facts)
    is_default = target and min(target.versions(TORCH).running) >= WEIGHTS_ONLY_BY_DEFAULT
    if (fact.is_asked_for or is_default) and isinstance(call.node, ast.Call):
        when = "with `weights_only=True`" if fact.is_asked_for else "since torch 2.6"
        yield Complaint(
            f"the file needs `{fact.refused}`, but {when} `torch.load` takes only tensors and "
            "plain values",
            fixes=edits.keyword_fixes(
                "Pass `{}`, if you trust the file", call, "weights_only", "False"
            ),
        )


@rule("checkpoint/cannot-load", Severity.ERROR)
def check_device(fault: SavedOnGpu) -> Iterator[Complaint]:
    call = fault.where.site
    if isinstance(call.node, ast.Call):
        yield Complaint(
            "the file was saved from a CUDA GPU, and `torch.load` puts its tensors back there",
            fixes=edits.keyword_fixes("Pass `{}`", call, "map_location", '"cpu"', 1),
        )


@rule("checkpoint/cannot-load", Severity.ERROR, needs=Facts.is_unguarded)
def check_format(fault: WrongFormat) -> Iterator[Complaint]:
    yield Complaint(f"the file {FORMATS[fault.found]}")
