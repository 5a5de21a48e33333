"""The tensor viewer: what to view, and the page's questions for the probe."""

from __future__ import annotations

from typing import Any

from tensorwise.live.bridge import Unanswered
from tensorwise.lsp.debugging.hover import target_in
from tensorwise.lsp.server import TensorwiseServer

VIEW = "tensorwise/debug/view"
VIEW_TARGET = "tensorwise/debug/viewTarget"


def register(server: TensorwiseServer) -> None:
    @server.feature(VIEW_TARGET)
    def view_target(params: Any) -> str | None:
        found = target_in(server, params.textDocument.uri, params.position)
        return None if found is None else found[0].expression

    @server.feature(VIEW)
    async def view(params: Any) -> dict[str, object]:
        frame = server.bridge.frame
        try:
            answer: dict[str, object] = await server.bridge.ask("view", **params._asdict())
        except Unanswered as reason:
            return {"problem": f"No answer: {reason}."}
        if frame and params.what == "summary":
            answer["place"] = f"in {frame.function}, line {frame.line}"
        return answer
