import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

ENDLESS = """\
import multiprocessing, os, sys
from tensorwise.cli import workers

def work(file):
    os.write(1, b"%d\\n" % os.getpid())
    while True:
        pass

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    workers._worth_starting = len
    workers.Workers(int).run_each(work, ["a.py", "b.py"])
"""


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(
    ("start", "ending"),
    [("fork", "SIGTERM"), ("fork", "SIGKILL"), ("spawn", "SIGHUP"), ("forkserver", "SIGTERM")],
)
def test_workers_end_with_the_command(tmp_path, start, ending):
    (tmp_path / "endless.py").write_text(ENDLESS)
    with subprocess.Popen(
        [sys.executable, tmp_path / "endless.py", start],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # as without nohup
    ) as command:
        workers = [int(command.stdout.readline()) for _ in range(2)]
        command.send_signal(signal.Signals[ending])
        try:
            command.communicate(timeout=120)  # the pipe ends with the last process that holds it
        except subprocess.TimeoutExpired:
            for worker in workers:
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
            pytest.fail("a worker outlived the command")
