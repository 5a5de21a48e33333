"""Where a file uses something that torch has changed, and how to bring that up to date."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.base.results import Edit, Fix
from tensorwise.base.source import Span
from tensorwise.model.facts.core import Targeted
from tensorwise.model.facts.log import Facts
from tensorwise.project.versions.releases import TORCH, TORCHVISION, number
from tensorwise.project.versions.target import Target, Versions
from tensorwise.ruling.api import Complaint
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.api._changes import CHANGES, KEYWORDS, NEVER, UNCALLABLE, Change
from tensorwise_rules.api._guards import is_for_other_versions, is_supplied
from tensorwise_rules.api._renaming import replacements


@dataclass
class Use:
    site: Site
    name: str  # dotted; of a keyword, the callee's
    change: Change
    target: Target
    # Given whether every supported release lacks it, so that the code has never worked.
    fixes: Callable[[bool], list[Fix]] = lambda never_ran: []
    keyword: str | None = None

    @property
    def package(self) -> str:
        return TORCHVISION if self.name.startswith(TORCHVISION) else TORCH

    @property
    def versions(self) -> Versions:
        return self.target.versions(self.package)

    @property
    def may_be_gone(self) -> bool:
        return max(self.versions.running) >= self.change.removed

    @property
    def advice(self) -> str:
        return f": use `{self.change.instead}`" if self.change.instead else ""

    def removal(self, message: str) -> Iterator[Complaint]:
        """Under an assumption, unless every release that it may be run on lacks it."""
        if self.may_be_gone and not is_for_other_versions(self.site):
            complaint = self._complaint(message)
            if min(self.versions.running) < self.change.removed:
                complaint.assumptions = assuming(Basis.RELEASE, self._removed_in)
            yield complaint

    def deprecation(self) -> Iterator[Complaint]:
        is_deprecated = max(self.versions.running) >= self.change.deprecated
        if is_deprecated and not self.may_be_gone and not is_for_other_versions(self.site):
            fate = "" if self.change.removed == NEVER else f", and gone from {self._removed_in}"
            yield self._complaint(f"`{self.keyword or self.name}` is deprecated{fate}{self.advice}")

    @property
    def _removed_in(self) -> str:
        return f"{self.package} {number(self.package, self.change.removed)}"

    def _complaint(self, message: str) -> Complaint:
        versions = self.versions
        never_ran = versions.all_have(self.change.removed)
        fixes = self.fixes(never_ran) if versions.all_have(self.change.added) else []
        return Complaint(message, fixes=fixes, at=self.site)


def target_of(facts: Facts) -> Target | None:
    """None for a run that starts at a breakpoint."""
    return next((program.target for program in facts.of(Targeted)), None)


def uses_in(facts: Facts) -> list[Use]:
    found: list[Use] = []
    for program in facts.of(Targeted):
        file, target = program.where.site.file, program.target
        if file.uses_torch:
            found += (*_imports(file, target), *_calls(file, target), *_members(file, target))
    return [use for use in found if not is_supplied(use.site.file, use.name)]


def _removable_part(name: str) -> str | None:
    """The longest start of a name that cannot even be imported, once it is removed."""
    while name and (name not in CHANGES or name in UNCALLABLE or CHANGES[name].removed == NEVER):
        name = name.rpartition(".")[0]
    return name or None


def _imports(file: ParsedFile, target: Target) -> Iterator[Use]:
    for node in file.tree.body:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        site = Site(file, node)
        for name in dict.fromkeys(filter(None, map(_removable_part, names))):
            yield Use(site, name, CHANGES[name], target, partial(_from_torch, site))


def _from_torch(site: Site, never_ran: bool) -> list[Fix]:
    """`from torch._six import inf`."""
    node = site.node
    if not isinstance(node, ast.ImportFrom) or not site.text.startswith("from torch._six "):
        return []
    if not all(alias.name in ("inf", "nan") for alias in node.names):
        return []
    path, line, column, _, _ = site.span
    suffix = Span(path, line, column + len("from torch"), line, column + len("from torch._six"))
    return [Fix("Import it from `torch`", (Edit(suffix, ""),), safe=True)]


def _members(file: ParsedFile, target: Target) -> Iterator[Use]:
    """`torch._six.inf` after a plain `import torch`."""
    if "_six" not in file.text or "torch._six" in (
        it.name for it in nodes_of(file.tree, ast.alias)
    ):
        return
    for node in nodes_of(file.tree, ast.Attribute):
        if imports.dotted_name(file, node.value) == "torch._six":
            name = _removable_part(f"torch._six.{node.attr}") or "torch._six"
            yield Use(Site(file, node), name, CHANGES[name], target)


def _calls(file: ParsedFile, target: Target) -> Iterator[Use]:
    for name, site, call in imports.named_calls(file):
        # What is imported by its own name is reported at the import.
        if name in CHANGES and (isinstance(call.func, ast.Attribute) or not _removable_part(name)):
            fixes = partial(replacements, site, name, CHANGES[name], target)
            yield Use(site.at(call.func), name, CHANGES[name], target, fixes)
        elif call.keywords and name.startswith("torch"):
            changes = next((it for owner, it in KEYWORDS.items() if name.startswith(owner)), {})
            for old, change in changes.items():
                if keyword := imports.keyword_of(call, old):
                    fixes = partial(_without_keyword, site, keyword, change.instead)
                    yield Use(site.at(keyword), name, change, target, fixes, old)


def _without_keyword(
    call: Site, keyword: ast.keyword, new: str | None, never_ran: bool
) -> list[Fix]:
    assert isinstance(call.node, ast.Call) and keyword.arg is not None
    span = call.at(keyword).span
    if new is None:
        # A scheduler that still takes `verbose=True` prints.
        is_inert = never_ran and isinstance(keyword.value, (ast.Constant, ast.Name))
        safe = is_inert or imports.is_literally(keyword.value, False)
        return [Fix(f"Remove `{keyword.arg}`", (edits.remove_item(call, span),), safe)]
    if imports.keyword_of(call.node, new) or imports.has_spread(call.node):
        return []
    name = span._replace(end_line=span.line, end_column=span.column + len(keyword.arg))
    return [Fix(f"Use `{new}`", (Edit(name, new),))]
