"""Works out which results a change on disk has outdated. Most changes outdate none."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from tensorwise.project.environment import PROJECT_ENVIRONMENTS
from tensorwise.project.settings import CONFIG_NAME
from tensorwise.project.versions.declarations import REQUIREMENTS_FOLDER, reader_of
from tensorwise.project.versions.environment import is_metadata
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.cells import is_notebook


@dataclass
class FileEvents:
    written: set[Path] = field(default_factory=set)
    came_or_went: set[Path] = field(default_factory=set)  # a folder stands for all that is in it


@dataclass(frozen=True)
class Outdated:
    files: set[Path]
    importers: bool
    everything: bool


def outdated_by(
    events: FileEvents, read: Collection[Path], opened: Collection[Path], workspace: Workspace
) -> Outdated:
    """`read` are the files behind the present results. What is `opened` is not read from disk."""
    changed = events.came_or_went | events.written.difference(opened)
    relisted = {it.parent for it in events.came_or_went}
    folders = {folder for file in read for folder in file.parents}
    is_reconfigured = any(
        _configures(it, folders, workspace) for it in events.written | events.came_or_went
    )
    is_rearranged = any(
        _holds_torch(it, folders) or workspace.modules.may_lead_elsewhere(it)
        for it in events.came_or_went
    )
    return Outdated(
        files={it for it in read if it in relisted or not changed.isdisjoint((it, *it.parents))},
        importers=any(workspace.importer_index.may_change(changed, it) for it in opened),
        everything=is_reconfigured or is_rearranged,
    )


def _configures(path: Path, folders: set[Path], workspace: Workspace) -> bool:
    """Whether it gives the files in these folders their settings, or the torch that they need."""
    if path in workspace.ever_loaded and path.suffix != ".py" and not is_notebook(path):
        return True
    owner = path.parent.parent if path.parent.name == REQUIREMENTS_FOLDER else path.parent
    is_known = path.name in (CONFIG_NAME, REQUIREMENTS_FOLDER) or reader_of(path) is not None
    return is_known and (owner in folders or path.parent in folders)


def _holds_torch(path: Path, folders: set[Path]) -> bool:
    return is_metadata(path) or (path.name in PROJECT_ENVIRONMENTS and path.parent in folders)
