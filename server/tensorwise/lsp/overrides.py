"""The editor's settings for rules and files, which each workspace folder may have its own of."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tensorwise.base.nearest import nearest
from tensorwise.lsp.documents import path_of
from tensorwise.lsp.settings import FIELDS, camel_case
from tensorwise.project.configuration import Overrides
from tensorwise.project.options import KEYS, Options, read_options

if TYPE_CHECKING:
    from tensorwise.lsp.server import TensorwiseServer

SECTION = "tensorwise"
_NAMES = {key: camel_case(key) for key in KEYS}
_PATIENCE_SECONDS = 3

log = logging.getLogger(__name__)


class EditorOverrides:
    def __init__(self, server: TensorwiseServer) -> None:
        self._server = server
        self.initial: object = None  # from `initialize`
        self.pushed: object = None  # from `workspace/didChangeConfiguration`
        self._loading: asyncio.Task[Overrides] | None = None
        self._answers: Sequence[object] | None = None  # that came too late to be waited for
        self._mistakes: set[str] = set()

    def forget(self) -> None:
        """The settings or the folders have changed."""
        self._loading = self._answers = None

    async def current(self) -> Overrides:
        """Analysis waits for this, or a finding that is turned off would show for a moment."""
        self._loading = self._loading or asyncio.ensure_future(self._load())
        return await asyncio.shield(self._loading)

    async def _load(self) -> Overrides:
        folders = self._server.folder_uris()
        answers = self._answers or await self._ask([None, *folders])
        codes = await self._server.worker.rule_codes()
        mistakes: list[str] = []

        def options(index: int, base: Path) -> Options:
            answer = answers[index] if index < len(answers) else None
            own = answer if isinstance(answer, dict) else self.pushed
            return _read(_table(self.initial) | _table(own), base, codes, mistakes)

        paths = enumerate(map(path_of, folders), 1)
        by_folder = {folder: options(index, folder) for index, folder in paths}
        overrides = Overrides(by_folder, elsewhere=options(0, Path(os.path.abspath(os.sep))))
        self._report(mistakes)
        return overrides

    async def _ask(self, scopes: list[str | None]) -> Sequence[object]:
        if not self._server.capability("workspace.configuration"):
            return ()
        asker = asyncio.current_task()
        request = asyncio.ensure_future(self._request(scopes))

        def use_late_answer(_: object) -> None:
            if self._loading is asker and not request.cancelled() and request.result():
                self._loading, self._answers = None, request.result()
                self._server.checker.start_over()

        await asyncio.wait([request], timeout=_PATIENCE_SECONDS)
        if request.done():
            return request.result()
        request.add_done_callback(use_late_answer)
        return ()

    async def _request(self, scopes: list[str | None]) -> Sequence[object]:
        params = types.ConfigurationParams([types.ConfigurationItem(it, SECTION) for it in scopes])
        try:
            return await self._server.workspace_configuration_async(params) or ()
        except JsonRpcException as error:
            log.warning("The editor did not give its settings: %s", error.message)
            return ()

    def _report(self, mistakes: list[str]) -> None:
        """Once for as long as each lasts."""
        for message in dict.fromkeys(mistakes):
            if message not in self._mistakes:
                log.warning("%s", message)
                self._server.warn(message)
        self._mistakes = set(mistakes)


def _table(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _read(
    values: Mapping[str, object], base: Path, codes: Collection[str], mistakes: list[str]
) -> Options:
    by_key = {key: values.get(name) for key, name in _NAMES.items()}
    options, found = read_options(by_key, base, codes)
    mistakes += (f"The setting `{SECTION}.{_NAMES[it.key]}` {it.complaint}" for it in found)
    mistakes += _misspelt(values)
    return options


def _misspelt(values: Mapping[str, object]) -> Iterator[str]:
    """The section also holds the extension's own settings, so only a near miss is a mistake."""
    known = [*_NAMES.values(), *FIELDS]
    for name in values:
        if name not in known and (meant := nearest(name, known, likeness=0.75)):
            yield f"There is no setting `{SECTION}.{name}`; did you mean `{SECTION}.{meant}`?"
