"""A pool of processes that share out the files of one command."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tensorwise.check.garbage import prepare_process
from tensorwise.cli.progress import with_progress
from tensorwise.cli.status import Failure

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Neighbouring files share imports, so they go together; several chunks even out the load.
_CHUNKS_PER_PROCESS = 8
_MAX_CHUNK = 32  # progress moves by the chunk
# Source that takes somewhat longer to analyse than a process takes to start.
_BYTES_PER_FORK, _BYTES_PER_SPAWN = 12 * 1024, 64 * 1024

Result = TypeVar("Result")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # the most that a pool on Windows accepts


def _worth_starting(files: Sequence[Path]) -> int:
    """How many processes."""
    forks = sys.platform == "linux" and sys.version_info < (3, 14)
    return min(
        cores(), len(files), _size(files) // (_BYTES_PER_FORK if forks else _BYTES_PER_SPAWN)
    )


def _size(files: Sequence[Path]) -> int:
    total = 0
    for path in files:
        with suppress(OSError):
            total += os.path.getsize(path)
    return total


class Workers:
    """Each process calls `start` once, and keeps what it has read for later work."""

    def __init__(self, start: Callable[[], None]) -> None:
        self._start = start
        self._start_here = cache(start)
        self._processes = 0
        self._pool: Executor | None = None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()

    def run_each(self, work: Callable[[Path], Result], files: Sequence[Path]) -> list[Result]:
        """What `work` gives for each file. It must pickle, as must `start`."""
        if not files:
            return []
        if self._pool is None:
            self._processes = _worth_starting(files)
            if self._processes < 2:
                self._start_here()
                return list(with_progress(map(work, files), len(files)))
            self._pool = _pool(self._processes, self._start)
        return _share_out(self._pool, self._processes, work, files)


def _pool(processes: int, start: Callable[[], None]) -> Executor:
    from concurrent.futures.process import ProcessPoolExecutor

    prepare_process()  # once, where workers are forked
    with _away_from_the_project():
        return ProcessPoolExecutor(processes, initializer=_start_worker, initargs=(start,))


def _share_out(
    pool: Executor, processes: int, work: Callable[[Path], Result], files: Sequence[Path]
) -> list[Result]:
    from concurrent.futures import BrokenExecutor, as_completed
    from multiprocessing import active_children

    size = min(max(1, len(files) // (processes * _CHUNKS_PER_PROCESS)), _MAX_CHUNK)
    chunks = [files[first : first + size] for first in range(0, len(files), size)]
    chunks.sort(key=_size, reverse=True)  # so that no long one starts last
    try:
        with _away_from_the_project():
            jobs = [pool.submit(_run_chunk, work, chunk) for chunk in chunks]
        done = (pair for job in as_completed(jobs) for pair in job.result())
        results = dict(with_progress(done, len(files)))
    except BrokenExecutor:
        raise Failure("a worker process was killed, perhaps for lack of memory") from None
    except KeyboardInterrupt:
        for worker in active_children():  # or closing the pool would wait for their work
            worker.terminate()
        raise
    return [results[path] for path in files]


@contextmanager
def _away_from_the_project() -> Iterator[None]:
    """A process that is not forked starts as `python -c`, and imports from the working folder."""
    project = Path.cwd()
    os.chdir(Path(__file__).parent)
    try:
        yield
    finally:
        os.chdir(project)


def _start_worker(start: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    start()


def _end_with_the_parent() -> None:
    """One that is killed cannot say so, and its workers would wait for work for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run_chunk(work: Callable[[Path], Result], files: Sequence[Path]) -> list[tuple[Path, Result]]:
    return [(path, work(path)) for path in files]
