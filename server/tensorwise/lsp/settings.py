"""What the client may set, at start-up and later."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass, fields, replace
from typing import Any

log = logging.getLogger(__name__)


def camel_case(name: str) -> str:
    """As the editor spells a field, or a key of pyproject.toml."""
    return re.sub(r"[-_](.)", lambda found: found[1].upper(), name)


@dataclass(frozen=True)
class Settings:
    interpreter: str = ""
    trusted: bool = True  # if not, no data file outside the workspace is read
    examples: str = ""  # a folder of the client's own, in which a user would find no file again
    inlay_hints: bool = True
    full_inlay_hints: bool = False
    # For a client that ignores the version in a code action's edit, as VS Code does.
    fixes_as_commands: bool = False
    # For a client in which a new file is `untitled:` until it is saved, as in VS Code.
    opens_only_existing_files: bool = False
    shows_seen: bool = False  # it has the status item of client/src/status.ts
    shows_runs: bool = False  # it has the views and commands of client/src/run

    def updated(self, options: object) -> Settings:
        """An option of the wrong type is reported, and keeps its value."""
        if not isinstance(options, dict):
            return self
        changes: dict[str, Any] = {}
        for key, name in FIELDS.items():
            value, current = options.get(key), getattr(self, name)
            if isinstance(value, type(current)):
                changes[name] = value
            elif value is not None:
                kind = "true or false" if isinstance(current, bool) else "a string"
                log.warning("The setting `%s` must be %s, not %r", key, kind, value)
        return replace(self, **changes)


FIELDS = {camel_case(it.name): it.name for it in fields(Settings)}
