"""Hovers while the program is paused."""

from __future__ import annotations

import logging
from typing import Any

from lsprotocol import types

from tensorwise.live.bridge import Unanswered
from tensorwise.live.hover import debugger_expression, live_markdown
from tensorwise.live.targets import Target, target_at
from tensorwise.lsp.debugging._places import python_of
from tensorwise.lsp.positions import from_position, to_range
from tensorwise.lsp.server import TensorwiseServer

HOVER_EXPRESSION = "tensorwise/debug/hoverExpression"

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    @server.feature(HOVER_EXPRESSION)
    async def hover_expression(params: Any) -> dict[str, object] | None:
        found = target_in(server, params.textDocument.uri, params.position)
        if found is None:
            return None
        target, where = found
        return {"expression": await debugger_expression(server.bridge, target), "range": where}


async def live_hover(server: TensorwiseServer, uri: str, position: types.Position) -> str | None:
    """Markdown for the tensor at a position in the paused file; otherwise None."""
    bridge = server.bridge
    if bridge.frame is None or bridge.frame.uri != uri:
        return None
    found = target_in(server, uri, position)
    try:
        return None if found is None else await live_markdown(bridge, found[0])
    except Unanswered as reason:
        log.info("No live hover: %s", reason)
        return None


def target_in(
    server: TensorwiseServer, uri: str, position: types.Position
) -> tuple[Target, types.Range] | None:
    part = server.documents.part(uri)
    if part is None:
        return None
    source = python_of(part, server.documents)
    target = target_at(source, *from_position(source, position))
    return None if target is None else (target, to_range(source, target.span))
