"""The probe is whole, and needs nothing but Python 3.9."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from support.probe import PAYLOAD, payload


def test_every_probe_module_is_sent():
    files = (PAYLOAD.parent / "probe").glob("[!_]*.py")
    assert {f"live.probe.{file.stem}" for file in files} <= dict(payload.sources()).keys()


def test_only_old_syntax_and_the_standard_library():
    for _, source in payload.sources():
        for node in ast.walk(ast.parse(source, feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                assert {alias.name for alias in node.names} <= sys.stdlib_module_names
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                assert node.module.partition(".")[0] in sys.stdlib_module_names


def test_an_install_that_begins_during_another_loads_nothing_again():
    program = f"""
import sys, threading
loaded, has_begun = [], threading.Event()
install = lambda: {payload.install_expression()}
second = threading.Thread(target=install)
def hear(event, arguments):
    if event == "exec" and threading.current_thread() is second:
        has_begun.set()
    if event == "compile" and str(arguments[1]).startswith("<tensorwise "):
        loaded.append(arguments[1])
        if len(loaded) == 1:
            second.start()
            has_begun.wait()
sys.addaudithook(hear)
install()
second.join()
print(len(loaded))
"""
    run = subprocess.run([sys.executable, "-IS"], input=program, text=True, capture_output=True)
    assert (run.stdout, run.stderr) == (f"{len(payload.sources())}\n", "")


def test_runs_on_python_3_9():
    python = shutil.which("python3.9")
    environment = os.environ | {"PYENV_VERSION": "3.9"}
    if not python or subprocess.run([python, "-V"], env=environment).returncode:
        pytest.skip("python3.9 is not on PATH")
    questions = [
        payload.question_expression("memory"),
        payload.question_expression("classify", expression="items[-1][1:]"),
        payload.question_expression("describe", expression="items"),
    ]
    program = f"{payload.install_expression()}\nitems = [(1, 2)]\nprint({', '.join(questions)})"
    run = subprocess.run([python, "-IS"], input=program, env=environment, text=True, stdout=-1)
    assert run.stdout == '[] "presented" null\n'
