"""A checkpoint is loaded without `weights_only`.

The file is then a pickle, and loading it runs whatever code it names. That is fine for your own
files, and dangerous for one from anyone else. Before torch 2.6 it is the default, so a plain
`torch.load` is reported too if the installed or declared version is that old.

Reported:

    def restore(path):
        return torch.load(path, weights_only=False)

Instead:

    def restore(path):
        return torch.load(path, weights_only=True)

There is no fix, since a file that holds other objects would no longer load. Save a `state_dict()`,
or allow their classes with `torch.serialization.add_safe_globals`.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.core import Targeted
from tensorwise.project.versions.releases import TORCH
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise_rules.api._changes import WEIGHTS_ONLY_ADDED, WEIGHTS_ONLY_BY_DEFAULT
from tensorwise_rules.api._guards import is_for_other_versions


@rule("api/unsafe-load", Severity.INFO)
def check(program: Targeted) -> Iterator[Complaint]:
    file = program.where.site.file
    for name, site, call in imports.named_calls(file) if "load" in file.text else ():
        if name != "torch.load":
            continue
        keyword = imports.keyword_of(call, "weights_only")
        if keyword and imports.is_literally(keyword.value, False):
            yield Complaint(
                "`weights_only=False` lets the file run any code: use it only for files you trust",
                at=site.at(keyword),
            )
        elif not keyword and not imports.has_spread(call):
            versions = program.target.versions(TORCH)
            is_old = max(versions.running) < WEIGHTS_ONLY_BY_DEFAULT
            if is_old and versions.all_have(WEIGHTS_ONLY_ADDED) and not is_for_other_versions(site):
                yield Complaint(
                    "before torch 2.6, `torch.load` lets the file run any code: pass "
                    "`weights_only=True`, unless you trust the file",
                    at=site.at(call.func),
                )
