"""What holds only from some release of Lightning or torchmetrics on."""

from __future__ import annotations

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.model.facts.core import Fact
from tensorwise.model.machine import Machine
from tensorwise.project.versions.libraries import release_of
from tensorwise.project.versions.releases import Release

LIGHTNING, TORCHMETRICS = "Lightning", "torchmetrics"
_DISTRIBUTIONS = {LIGHTNING: "lightning pytorch-lightning", TORCHMETRICS: "torchmetrics"}


def _release(run: Machine, library: str) -> Release | None:
    return release_of(_DISTRIBUTIONS[library], run.entry.path, run.workspace)


def has_release(run: Machine, library: str, since: Release) -> bool | None:
    release = run.once(_release, library)
    return None if release is None else release >= since


def record_since(run: Machine, fact: Fact, library: str, since: Release) -> None:
    """Older releases accept what the fact is about."""
    is_recent = has_release(run, library, since)
    if is_recent is None:
        fact.assumptions |= assuming(Basis.RELEASE, "{} {}.{}".format(library, *since))
    if is_recent is not False:
        run.record(fact)
