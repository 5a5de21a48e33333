"""Answers "Create Minimal Reproduction"."""

from __future__ import annotations

from typing import Any

from tensorwise.live.bridge import Unanswered
from tensorwise.live.reproduction.script import Answer, answer_for
from tensorwise.lsp.debugging._stops import analyse_stop
from tensorwise.lsp.server import TensorwiseServer

REPRODUCTION = "tensorwise/debug/reproduction"


def keep(server: TensorwiseServer, overlay: str, answer: Answer | None) -> None:
    """As the latest, which is the one that is given while no program is paused."""
    server.reproductions.pop(overlay, None)
    if answer is not None:
        server.reproductions[overlay] = answer


def has_script(server: TensorwiseServer, overlay: str) -> bool:
    return "script" in server.reproductions.get(overlay, {})


def register(server: TensorwiseServer) -> None:
    @server.feature(REPRODUCTION)
    async def reproduction(_params: Any) -> Answer:
        if (frame := server.bridge.frame) is not None:
            try:
                return await analyse_stop(server, frame, answer_for, selected=True)
            except Unanswered as reason:
                return {"refusal": f"No reproduction was made: {reason}."}
        await server.checker.current_report()  # An edit may have ended a crash's diagnostic.
        shown = server.checker.overlays.reports
        for overlay, answer in reversed(server.reproductions.items()):
            if overlay in shown and any(it.happened for it in shown[overlay].findings[:1]):
                return answer
        return {"refusal": "Pause the program on the call to reproduce."}
