"""Measures the CPU time that `tensorwise run` adds to plain Python's. For Linux.

Two processes differ by percents just for where their tensors lie in memory. So only the start and
the first steps are compared between processes, and the other steps within one: see train.py.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FIRST_STEPS = 512


def side_by_side(commands: list[list[str]], steps: int) -> list[float]:
    """CPU seconds to the very end. On one core, a change in the machine's speed hits all alike."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    processes = [subprocess.Popen([*it, "train.py", str(steps)]) for it in commands]
    os.sched_setaffinity(0, cores)
    ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in ends):
        sys.exit("the training program failed")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in ends]


def measure(python: str, steps: int) -> None:
    plain = [python]
    watched = [sys.executable, "-m", "tensorwise", "run", "--python", python]
    side_by_side([watched], 1)  # Python caches our bytecode.
    start, ours = side_by_side([plain, watched], 1)
    print(f"one step, with the report: {ours - start:+.2f} s of CPU on {start:.2f} s", flush=True)
    theirs, total = side_by_side([plain, watched], FIRST_STEPS)
    print(
        f"{FIRST_STEPS} steps, with the report: {total - theirs:+.2f} s on {theirs:.2f} s",
        flush=True,
    )
    pairs = json.loads(
        subprocess.check_output([*watched, "train.py", str(steps), str(FIRST_STEPS)])
    )
    step, extras = statistics.mean(it for it, _ in pairs), [b - a for a, b in pairs]
    extra, error = statistics.mean(extras), statistics.stdev(extras) / len(extras) ** 0.5
    print(f"each later step: {extra * 1e6:+.0f} ± {error * 1e6:.0f} µs on {step * 1e3:.2f} ms")
    later = steps - FIRST_STEPS
    theirs, total = theirs + later * step, total + later * (step + extra)
    print(f"{steps} steps in {theirs:.0f} s: {total / theirs:.3f} times plain Python's time in all")
    print(f"without the start and the report: {(total - ours) / (theirs - start):.3f} times")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.running", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="one that has torch")
    parser.add_argument("--steps", type=int, default=18_000, help="about a minute's, by default")
    arguments = parser.parse_args()
    python = os.path.abspath(arguments.python)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["TENSORWISE_CACHE_DIR"] = str(Path("cache").absolute())
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        # Left to itself, glibc returns memory in a way that makes equal runs differ by percents.
        os.environ.update(MALLOC_TRIM_THRESHOLD_=str(2**30), MALLOC_MMAP_THRESHOLD_=str(2**25))
        shutil.copy(Path(__file__).with_name("train.py"), scratch)
        measure(python, arguments.steps)


if __name__ == "__main__":
    main()
