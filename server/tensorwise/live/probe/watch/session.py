"""One watched process: calls the watchers, counts steps, and hands in the results."""

from __future__ import annotations

import atexit
import json
import os
import sys
import traceback
from collections import deque
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any
from weakref import ref

from ..frames import is_users
from ..isolation import never_compile, never_inline, too_old, uncompiled
from ..openmp import serial
from .stopping import end_now, end_with_children
from .watchers import WATCHERS, Watcher

_MOST_UNTOLD = 1024


class Session:
    def __init__(self, folder: str, limit: int | None) -> None:
        self.folder = folder
        self.limit = limit
        self.steps = 0  # of all optimizers, that have ended
        self.due: float = 0  # the next step to tell of; a watcher that cannot wait sets it to 0
        self.untold: deque[Any] = deque()  # for each step before that, its optimizer, held weakly
        self._watchers: dict[str, Watcher] = {}
        self._failures: list[str] = []
        self._main = _main_file()

    def start(self) -> None:
        if too_old():
            return
        for name in WATCHERS:
            try:
                self._watchers[name] = import_module(f"{__package__}.{name}").watcher()
            except Exception:
                self._failures.append(traceback.format_exc())
        never_compile(uncompiled)
        self._tell("start")
        optimizers = import_module("torch.optim.optimizer")
        hook = self._hook if never_compile(Session._hook) else partial(uncompiled, self._hook)
        optimizers.register_optimizer_step_post_hook(hook)
        atexit.register(self.finish)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)
        if self.limit is not None:
            end_with_children(self.folder, self.finish)

    @never_inline
    def _hook(self, optimizer: Any, _arguments: object, _keywords: object) -> None:
        """After a step the caches are cold, so each attribute here costs about a microsecond."""
        step = self.steps = self.steps + 1
        if step < self.due:
            self.untold.append(ref(optimizer))
        else:
            uncompiled(self._after_step, optimizer)

    def _after_step(self, optimizer: Any) -> None:
        self._tell("after_step", optimizer)
        self.untold.clear()
        limit = self.limit or float("inf")
        self.due = min(
            [limit, self.steps + _MOST_UNTOLD, *(w.due for w in self._watchers.values())]
        )
        if self.steps == limit:
            self.finish()
            end_now(self.folder)

    def _forked(self) -> None:
        self._tell("forked")
        self._watchers = {}

    def _tell(self, event: str, *arguments: object) -> None:
        for name, watcher in self._watchers.items():
            try:
                getattr(watcher, event)(*arguments)
            except Exception:
                self._failures.append(traceback.format_exc())
                self._watchers = {key: it for key, it in self._watchers.items() if key != name}
                with suppress(Exception):
                    watcher.stop()

    def finish(self) -> None:
        self._tell("stop")
        watchers, self._watchers = self._watchers, {}
        for name, watcher in watchers.items():
            try:
                with serial():
                    self.write(name, watcher.result())
            except Exception:
                self._failures.append(traceback.format_exc())
        main = self._main or _main_file()  # `-m` imports the package before it names the module.
        self.write("session", {"main": main, "steps": self.steps, "failures": self._failures})

    def write(self, name: str, result: object) -> None:
        """A file that a full disk has cut short is not JSON, and so is left out."""
        if result is not None:
            path = os.path.join(self.folder, f"{os.getpid()}.{name}.json")
            with suppress(OSError), open(path, "w", encoding="ascii") as file:
                file.write(json.dumps(result))


def _main_file() -> str | None:
    main = getattr(sys.modules.get("__main__"), "__file__", None)
    return os.path.abspath(main) if main and is_users(main) else None


_sessions: list[Session] = []


def begin(folder: str, limit: int | None) -> None:
    _sessions.append(Session(folder, limit))
    with suppress(Exception):  # Some other package is called torch.
        current().start()


def current() -> Session:
    return _sessions[-1]
