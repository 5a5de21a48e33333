"""The server's end of the bridge: questions for the probe, relayed by the editor."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tensorwise.live import payload
from tensorwise.live.probe.questions import REFUSED

# pydevd runs one evaluation at a time, so ours may be stuck behind a slow Watch expression.
TIMEOUT_SECONDS = 10.0

T = TypeVar("T")
log = logging.getLogger(__name__)


class Unanswered(Exception):
    """The program resumed, ended, was too busy, failed to evaluate, or has too old a torch."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame during one pause. Debug adapters reuse ids, so compare frames by identity."""

    session: str
    id: int
    uri: str | None
    line: int = 0  # from 1
    function: str = ""
    # Frames of one pause share the number; it rises with each pause of the session.
    pause: int = 0
    reason: str = ""  # the adapter's: "breakpoint", "step", "exception", ...


# Evaluates an expression in a debug session, in a frame or in none; raises `Unanswered`.
Evaluate = Callable[[str, int | None, str], Awaitable[str]]


class Bridge:
    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self.frame: Frame | None = None  # The one selected in the editor, while paused.
        self.sessions: set[str] = set()
        # Questions, with their arguments, that go with the probe to a new session: a notebook's
        # kernel takes no second evaluation before its first stop.
        self.opening: dict[str, dict[str, object]] = {}
        # Each is called when a session has its probe, a frame or none is selected, a session ends.
        self.on_started: list[Callable[[str], None]] = []
        self.on_selected: list[Callable[[Frame | None], None]] = []
        self.on_ended: list[Callable[[str], None]] = []

    async def start(self, session: str) -> None:
        self.sessions.add(session)
        asked = [payload.question_expression(name, **given) for name, given in self.opening.items()]
        expression = ", ".join([payload.install_expression(), *asked])
        try:
            await self._evaluate_in_time(session, None, expression)
        finally:
            if session in self.sessions:
                _notify(self.on_started, session)

    def select(self, frame: Frame | None) -> None:
        self.frame = frame
        _notify(self.on_selected, frame)

    def end(self, session: str) -> None:
        self.sessions.discard(session)
        _notify(self.on_ended, session)

    async def ask(self, question: str, **arguments: object) -> Any:
        """The probe's answer in the selected frame, provided that it is still selected."""
        frame = self.frame
        if frame is None:
            raise Unanswered("the program is not paused")
        answer = await self.ask_in(frame.session, frame.id, question, **arguments)
        if self.frame is not frame:
            raise Unanswered("the program has moved on")
        return answer

    async def ask_in(
        self, session: str, frame_id: int | None, question: str, /, **arguments: object
    ) -> Any:
        """With no frame, the program may be running, and a thread of the debugger answers."""
        expression = payload.question_expression(question, **arguments)
        answer = await self._evaluate_in_time(session, frame_id, expression)
        if answer in (payload.ABSENT, ""):  # With no frame, pydevd spells None as nothing.
            await self._evaluate_in_time(session, frame_id, payload.install_expression())
            answer = await self._evaluate_in_time(session, frame_id, expression)
        if answer.startswith(REFUSED):
            raise Unanswered(answer.removeprefix(REFUSED))
        try:
            return json.loads(answer)
        except ValueError:
            raise Unanswered(f"the probe answered {answer[:200]!r}") from None

    async def _evaluate_in_time(self, session: str, frame_id: int | None, expression: str) -> str:
        try:
            evaluation = self._evaluate(session, frame_id, expression)
            return await asyncio.wait_for(evaluation, TIMEOUT_SECONDS)
        except asyncio.TimeoutError:
            raise Unanswered("the debugger did not answer in time") from None


def _notify(listeners: list[Callable[[T], None]], news: T) -> None:
    for listener in listeners:
        try:
            listener(news)
        except Exception:
            log.exception("A debugging feature failed")
