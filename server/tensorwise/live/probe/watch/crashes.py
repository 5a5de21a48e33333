"""Describes the exception that ends a process, or that a DataLoader's worker passes on."""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from itertools import islice
from typing import Any

from ..records import Record
from .aftermath import Texts, accounts_of
from .session import current
from .watchers import Watcher


class _Crashes(Watcher):
    def __init__(self) -> None:
        self._texts = Texts()
        self._has_passed_on = False

    def start(self) -> None:
        self._texts.remember_loaded()
        leave, wrapper = sys.exit, sys.modules["torch._utils"].ExceptionWrapper
        wrap = wrapper.__init__

        def exit(status: Any = None, /) -> Any:
            """Hydra and `mp.spawn` catch an exception, print it, and exit."""
            if status not in (None, 0):
                self._hand_in("crashes", sys.exc_info()[1])
            leave(status)

        def __init__(wrapped: object, *arguments: Any, **keywords: Any) -> None:
            if not self._has_passed_on:
                self._has_passed_on = True
                self._hand_in("passed_on", sys.exc_info()[1])
            wrap(wrapped, *arguments, **keywords)

        sys.exit, wrapper.__init__ = exit, __init__

    def after_step(self, optimizer: Any) -> None:
        if current().steps == 1:  # People edit their files while a long run goes on.
            self._texts.remember_loaded()

    def result(self) -> object:
        # Python keeps an uncaught exception here, whoever has replaced `sys.excepthook`.
        return self._described(getattr(sys, "last_value", None))

    def _hand_in(self, name: str, error: BaseException | None) -> None:
        with suppress(Exception):
            current().write(name, self._described(error))

    def _described(self, error: BaseException | None) -> Record | None:
        accounts = list(islice(accounts_of(error, self._texts), 2))
        return {"time": time.time(), "accounts": accounts} if accounts else None


def watcher() -> Watcher:
    return _Crashes()
