"""Has each thread of the program run a function, for state that torch keeps per thread."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from .frames import callers
from .halting import debugger

# Returns False to be tried again later.
Errand = Callable[[], bool]


def in_every_thread(errand: Errand) -> None:
    """A paused thread runs it at once, and a running one at its next line or call."""
    if sys.version_info >= (3, 12):
        vars(sys)["_setprofileallthreads"](_Profiler(errand))
    else:
        for frame in sys._current_frames().values():
            _at_next_line(frame, errand)
    # pydevd replaces the trace functions of a thread that it pauses.
    with suppress(Exception):
        identify = sys.modules["_pydevd_bundle.pydevd_constants"].get_thread_id
        for thread in _program_threads():
            debugger().post_method_as_internal_command(identify(thread), lambda _: errand())


def in_this_thread_soon(errand: Errand) -> None:
    if sys.version_info >= (3, 12):
        if sys.getprofile() is None:
            sys.setprofile(_Profiler(errand))
    else:
        _at_next_line(sys._getframe(1), errand)


def in_new_threads(errand: Errand | None) -> None:
    """Until it is called with None. A profiler that the program has set is left alone."""
    hook = vars(threading)["_profile_hook"]
    if hook is None or isinstance(hook, _Profiler):
        threading.setprofile(errand and _Profiler(errand))


def _program_threads() -> list[threading.Thread]:
    return [it for it in threading.enumerate() if not hasattr(it, "is_pydev_daemon_thread")]


class _Profiler:
    def __init__(self, errand: Errand) -> None:
        self._errand = errand

    def __call__(self, _frame: FrameType, _event: str, _argument: object) -> None:
        if self._errand():
            sys.setprofile(None)


def _at_next_line(innermost: FrameType, errand: Errand) -> None:
    for frame in callers(innermost):
        if not isinstance(frame.f_trace, _Tracer):
            frame.f_trace = _Tracer(errand, frame.f_trace)


class _Tracer:
    """Stands before the debugger's trace function for one frame, until the errand is done."""

    def __init__(self, errand: Errand, replaced: Any) -> None:
        self._errand = errand
        self._replaced = replaced

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        done = self._errand()
        if self._replaced is not None:
            self._replaced = self._replaced(frame, event, argument) or self._replaced
        replaced = self._replaced
        if done and frame.f_trace is self:
            frame.f_trace = replaced
        return frame.f_trace
