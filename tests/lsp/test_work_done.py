"""What costs a run of the program, and what does not."""

import asyncio

import pytest

from support import warm
from support.editing import IMPORTS, PATIENCE_SECONDS, caret, editing
from support.samples import CORRECT, PROJECT, WRONG_WIDTH, write_files
from tensorwise.check.analysis import analyze
from tensorwise.check.comments import still_holds
from tensorwise.project.workspace import Workspace

# A run of a kind and a file waits for as long as a file is named after them.
COUNTING = """
import logging, os, time
from tensorwise.cli import main
from tensorwise.engine.flow import entries
from tensorwise.lsp import analyses, checker
checker._TYPING_PAUSE_SECONDS = analyses._MAX_WAITING_STEPS = 0
real = entries.run_module
def run_module(run):
    name = f"{type(run).__name__}-{run.entry.path.stem}"
    logging.getLogger("tensorwise").info(f"run of {name}")
    while os.path.exists(name) and not run.cancelled():
        time.sleep(0.01)
    real(run)
entries.run_module = run_module
raise SystemExit(main(["server"]))
"""


def counting(folder, **options):
    (script := folder / "counting").write_text(COUNTING)
    command = *warm.python(f"{IMPORTS}; {warm.ANALYSIS}"), str(script)
    return editing(folder, command, options or None)


def runs(editor, name=""):
    return editor.log().count(f"run of {name}")


async def until(condition):
    for _ in range(100 * PATIENCE_SECONDS):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail("it never happened")


def many_faults(count):
    return "import torch\n" + "torch.nn.Linear(4, 2)(torch.zeros(5))\n" * count


async def test_each_world_runs_once_and_hovers_and_comments_cost_nothing(tmp_path):
    text = CORRECT + "logits.to('cuda' if torch.cuda.is_available() else 'cpu').sum()\n"
    async with counting(tmp_path) as editor:
        editor.open("train.py", text)
        assert "float32[8, 48]" in (await editor.hover("train.py", 4, 0)).contents.value
        editor.change("train.py", text.replace("import torch\n", "import torch  # 2.0\n") + "#\n")
        assert "float32[8, 10]" in (await editor.hover("train.py", 5, 0)).contents.value
        assert any("Assert" in it.title for it in await editor.actions("train.py", caret(4, 0)))
        assert await editor.hints("train.py")
        assert runs(editor) == 2


async def test_many_fixes_are_tried_together_and_once_and_alone_when_applied(tmp_path):
    async with counting(tmp_path, fixesAsCommands=True) as editor:
        editor.open("train.py", many_faults(30))
        fixes = [it for it in await editor.actions("train.py") if it.is_preferred]
        assert len(fixes) == 30
        await editor.actions("train.py")
        assert runs(editor, "AuditedRun") == 1
        await editor.execute(fixes[3])
        assert runs(editor, "AuditedRun") > 1 and len(editor.edits_asked) == 1


async def test_a_fix_that_is_sound_only_with_another_is_not_applied(tmp_path):
    shared = "a, b = torch.nn.Linear(4, 2), torch.nn.Linear(4, 2)\nx = torch.zeros(5)\na(x)\nb(x)\n"
    async with counting(tmp_path, fixesAsCommands=True) as editor:
        editor.open("train.py", many_faults(9) + shared + "a.weight + b.weight\n")
        fixes = [it for it in await editor.actions("train.py") if it.is_preferred]
        assert len(fixes) == 11
        await editor.execute(fixes[-1])
        assert editor.edits_asked == [] and "By itself" in editor.client.messages[0].message


async def test_a_trial_delays_neither_a_hover_nor_the_next_edit(tmp_path):
    (tmp_path / "AuditedRun-train").touch()
    async with counting(tmp_path) as editor:
        editor.open("train.py", WRONG_WIDTH)
        actions = asyncio.ensure_future(editor.actions("train.py"))
        await until(lambda: runs(editor, "AuditedRun"))
        assert await editor.hover("train.py", 4, 0) and not actions.done()
        editor.change("train.py", CORRECT)
        assert await actions == [] and await editor.codes("train.py") == []


async def test_a_model_files_own_fault_does_not_wait_for_its_scripts(tmp_path):
    write_files(tmp_path, PROJECT)
    async with counting(tmp_path) as editor:
        editor.open("model.py")
        [old] = await editor.diagnostics("model.py")
        (tmp_path / "WatchingRun-train").touch()
        editor.change("model.py", many_faults(1) + PROJECT["model.py"])
        shown = editor.client.diagnostics
        await until(lambda: len(shown[editor.uri("model.py")]) == 2)
        assert [it.range.start.line for it in shown[editor.uri("model.py")]] == [
            1,
            old.range.start.line + 2,
        ]


@pytest.mark.parametrize(
    ("old", "new", "holds"),
    [
        ("x = 1\n", "x = 1  # one\n", True),
        ("x = 'a'  # on", "x = 'a'  # one\n\n# more", True),
        ("x = 1\ny = 2\n", "x = 1\n# two\ny = 2\n", False),
        ("x = 1\n", "x = 1\ny = 2\n", False),
        ("x = 1\n", "#x = 1\n", False),
        ("x = '# a'\n", "x = '# ab'\n", False),
        ("x = '''\n# a\n'''\n", "x = '''\n# b\n'''\n", False),
        ("x = 1 + \\\n  2\n", "x = 1 + \\ \n  2\n", False),
        ("x = 1\n", "x = 1  # \0\n", False),
        ("x = 1  # tensorwise: ignore\n", "x = 1\n", False),
        (many_faults(1), many_faults(1)[:-1] + "  # its fix is here\n", False),
    ],
)
def test_only_an_edit_of_comments_keeps_a_report(tmp_path, old, new, holds):
    path, workspace = tmp_path / "main.py", Workspace()
    workspace.set_buffer(path, old)
    assert still_holds(analyze(path, workspace), workspace.parsed(path), new) is holds
