"""What the installed transformers declares: which keywords and methods this release has."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.model.facts.core import Fault
from tensorwise.model.facts.text_data import NotInRelease
from tensorwise.model.machine import Machine
from tensorwise.model.values.objects import Kwargs
from tensorwise.project.environment import Distribution
from tensorwise.project.readers.outlines import Outline, read_classes
from tensorwise.project.versions.libraries import release_of

T = TypeVar("T")

SUCCESSORS = {
    "evaluation_strategy": "eval_strategy",
    "per_gpu_train_batch_size": "per_device_train_batch_size",
    "per_gpu_eval_batch_size": "per_device_eval_batch_size",
    "no_cuda": "use_cpu",
    "tokenizer": "processing_class",
    "warmup_ratio": "warmup_steps",
    "max_len": "model_max_length",
}


def installed(run: Machine, name: str = "transformers") -> Distribution | None:
    """None also if the project asks for an older release, so that this is not the one meant."""
    return run.once(_find, name)


def _find(run: Machine, name: str) -> Distribution | None:
    found = run.workspace.modules.environment(run.entry.path).distribution(name)
    release = release_of(name, run.entry.path, run.workspace)
    is_meant = found and release and found.version.startswith("{}.{}.".format(*release))
    return found if is_meant else None


def is_since(run: Machine, major: int, name: str = "transformers") -> bool | None:
    found = installed(run, name)
    return None if found is None else int(found.version.partition(".")[0]) >= major


def source(run: Machine, name: str) -> Path | None:
    found = installed(run)
    return found and found.folder / "transformers" / name


def read(run: Machine, name: str, reader: Callable[[BinaryIO], dict[str, T]]) -> dict[str, T]:
    """Empty if it cannot be read."""
    if path := source(run, name):
        with suppress(ValueError):
            return run.workspace.inputs.read(path, reader)
    return {}


def outline(run: Machine, file: str, name: str) -> Outline | None:
    return read(run, file, read_classes).get(name)


def blame_release(run: Machine, fault: Fault, name: str = "transformers") -> None:
    if found := installed(run, name):
        assumption = assuming(Basis.CIRCUMSTANCE, f"with {name} {found.version}")
        run.blame(fault, name, {}, assumption)


def check_keywords(run: Machine, owner: str, given: Kwargs, declared: Collection[str]) -> None:
    for name in given if declared and "**" not in declared else ():
        if name not in declared and name.isidentifier():
            successor = SUCCESSORS.get(name)
            successor = successor if successor in declared and successor not in given else None
            blame_release(run, NotInRelease(owner, name, True, successor))
