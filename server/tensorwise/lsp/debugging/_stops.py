"""Runs an analysis of the present stop, on the text that the program is running."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tensorwise.live.bridge import Frame, Unanswered
from tensorwise.live.probe.running_code import is_cell
from tensorwise.live.snapshot import Record, Snapshot
from tensorwise.live.sources import RunningSources
from tensorwise.lsp.documents import path_of
from tensorwise.lsp.kernel_files import home_of
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.project.workspace import Workspace

T = TypeVar("T")
# It is given the running sources, then the editor's workspace.
Job = Callable[[Snapshot, Workspace, Workspace, Callable[[], bool]], T]


log = logging.getLogger(__name__)


async def remember_sources(server: TensorwiseServer, session: str) -> None:
    """The open files are those that may be edited and saved while the program runs."""
    paths, began = list(server.documents), time.time()

    def pin(workspace: Workspace, _: Callable[[], bool]) -> None:
        sources = server.running_sources[session] = RunningSources(workspace, began)
        sources.pin(paths)

    await server.worker.run(pin)


async def running_texts(
    server: TensorwiseServer, frame: Frame, paths: list[Path]
) -> dict[Path, str | None]:
    def read(workspace: Workspace, _: Callable[[], bool]) -> dict[Path, str | None]:
        sources = _sources(server, frame.session, workspace)
        return {path: None if is_cell(path) else sources.text(path) for path in paths}

    texts = await server.worker.run(read)
    # pydevd gives a name such as `<ipython-input-2-...>` a folder.
    cells = {it.name if it.name[0] == "<" else str(it): it for it in filter(is_cell, paths)}
    if cells:
        answer = await _compare(server, frame, {"files": {}, "cells": list(cells)})
        texts |= {cells[name]: text for name, text in answer["cells"].items()}
    return texts


async def analyse_stop(server: TensorwiseServer, frame: Frame, job: Job[T], selected: bool) -> T:
    """Raises `Unanswered`, also if the program has not imported torch."""
    taken = await server.bridge.ask_in(frame.session, frame.id, "snapshot", selected=selected)
    if taken is None:
        raise Unanswered("the program has not imported torch")
    local = path_of(frame.uri) if frame.uri and frame.uri.startswith("file:") else None

    def prepare(workspace: Workspace, _: Callable[[], bool]) -> tuple[RunningSources, Record]:
        sources = _sources(server, frame.session, workspace)
        return sources, sources.doubts(taken, local)

    sources, doubts = await server.worker.run(prepare)
    answer = await _compare(server, frame, doubts)
    shifts = {
        name: home.shift
        for name, text in answer["cells"].items()
        if text and (home := home_of(server.documents, Path(name), text, frame))
    }

    def work(workspace: Workspace, cancelled: Callable[[], bool]) -> T:
        snapshot = sources.snapshot(taken, local, answer, shifts)
        try:
            sources.stops.add(snapshot, sources.workspace)
        except Exception:
            log.exception("Recording the stop failed")
        return job(snapshot, sources.workspace, workspace, cancelled)

    return await server.worker.run(work)


async def _compare(server: TensorwiseServer, frame: Frame, doubts: Record) -> Record:
    return dict(await server.bridge.ask_in(frame.session, frame.id, "running_sources", **doubts))


def _sources(server: TensorwiseServer, session: str, workspace: Workspace) -> RunningSources:
    """Those of a session that has ended are not kept: a restart has the same id."""
    return server.running_sources.get(session) or RunningSources(workspace)
