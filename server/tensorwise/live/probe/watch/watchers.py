"""What looks on while the program runs."""

from __future__ import annotations

from typing import Any

# Modules of this folder. Each has a `watcher()`, and its result is stored under its name.
# The one that traces comes last, or it would trace the others' work.
WATCHERS = ["crashes", "health", "shapes"]


class Watcher:
    """One that raises is stopped, and the program goes on. Its own hooks must guard themselves."""

    due = float("inf")  # the next step that it must hear of; the first is told to all

    def start(self) -> None:
        """The program has just imported torch."""

    def after_step(self, optimizer: Any) -> None:
        """When any watcher is due."""

    def forked(self) -> None:
        """In the child, such as a DataLoader's worker. Nobody will ask for its result."""
        self.stop()

    def stop(self) -> None:
        """Takes every hook away. It may be called again."""

    def result(self) -> object:
        """JSON, or None for nothing. It is asked for once, after `stop`."""
        return None
