"""The language server's state, and what its features ask of the editor."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from tensorwise.live.bridge import Bridge, Unanswered
from tensorwise.live.reproduction.script import Answer
from tensorwise.live.sources import RunningSources
from tensorwise.lsp.checker import Checker
from tensorwise.lsp.documents import Documents, path_of
from tensorwise.lsp.overrides import EditorOverrides
from tensorwise.lsp.protocol import Protocol
from tensorwise.lsp.settings import Settings
from tensorwise.lsp.worker import Worker

EVALUATE = "tensorwise/debug/evaluate"


class TensorwiseServer(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        # Full sync: pygls applies an incremental edit to the wrong line after a form feed.
        whole = types.TextDocumentSyncKind.Full
        super().__init__("tensorwise", version("tensorwise"), whole, protocol_cls=Protocol)
        self.settings = Settings()
        self.documents = Documents()
        self.overrides = EditorOverrides(self)
        self.worker = Worker(self.documents, self.overrides.current)
        self.checker = Checker(self.documents, self.worker)
        self.bridge = Bridge(self._evaluate)
        self.running_sources: dict[str, RunningSources] = {}  # by debug session
        # By the overlay that shows the crash. One is given for as long as that does.
        self.reproductions: dict[str, Answer] = {}

    def folder_uris(self) -> list[str]:
        uris = [folder.uri for folder in self.workspace.folders.values()]  # its keys are unquoted
        return uris or list(filter(None, [self.workspace.root_uri]))

    def open_workspace(self) -> None:
        python = Path(self.settings.interpreter) if self.settings.interpreter else None
        roots = [path_of(uri) for uri in self.folder_uris()]
        self.worker.open_workspace(roots, python, self.settings.trusted)
        self.overrides.forget()

    def capability(self, name: str) -> object:
        return get_capability(self.client_capabilities, name)

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))

    async def editor_setting(self, name: str, scope: str | None = None) -> object:
        """None if the editor does not say."""
        if self.capability("workspace.configuration"):
            params = types.ConfigurationParams([types.ConfigurationItem(scope, name)])
            with suppress(JsonRpcException):
                # pygls raises if an answer arrives for a request that has been cancelled.
                answers = await asyncio.shield(self.workspace_configuration_async(params))
                return answers[0] if answers else None
        return None

    async def _evaluate(self, session: str, frame_id: int | None, expression: str) -> str:
        params = {"session": session, "frameId": frame_id, "expression": expression}
        request = self.protocol.send_request_async(EVALUATE, params)
        # pygls raises if an answer arrives for a request that a timeout or a hover has cancelled.
        request.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return str(await asyncio.shield(request))
        except JsonRpcException as error:
            raise Unanswered(error.message) from None
