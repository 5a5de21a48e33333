"""The one thread that analyses, so that the event loop always answers."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tensorwise.check.garbage import prepare_process
from tensorwise.lsp.documents import Documents
from tensorwise.project.configuration import Overrides
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import all_rules

T = TypeVar("T")
Job = Callable[[Workspace, Callable[[], bool]], T]

# The interpreter recurses as deeply as the code it reads; some systems give a thread 128 KiB.
_STACK_BYTES = 64 * 1024 * 1024


class Worker:
    def __init__(self, documents: Documents, overrides: Callable[[], Awaitable[Overrides]]) -> None:
        self._documents = documents
        self._overrides = overrides
        threading.stack_size(_STACK_BYTES)
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="analysis")
        self._prepared = self._thread.submit(prepare_process)
        self.open_workspace((), None, trusted=False)

    def open_workspace(self, roots: Sequence[Path], python: Path | None, trusted: bool) -> None:
        self._workspace = Workspace(roots, python, trusted=trusted)

    async def rule_codes(self) -> Collection[str]:
        """The thread loads the rules; two threads that import them at once could deadlock."""
        await asyncio.wrap_future(self._prepared)
        return all_rules()

    async def run(self, job: Job[T]) -> T:
        """Runs `job` on the documents as they are now. Cancelling the caller cancels the job."""
        workspace = self._workspace
        texts = {path: document.text for path, document in self._documents.items()}
        overrides = await self._overrides()
        cancelled = threading.Event()

        def work() -> T:
            workspace.configuration.overrides = overrides
            with workspace.pretending(texts):
                return job(workspace, cancelled.is_set)

        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            cancelled.set()
