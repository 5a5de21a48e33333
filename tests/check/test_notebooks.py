"""What is found in a notebook, and what must not be."""

from functools import partial

import pytest

from support.notebooks import Markdown, notebook_json
from tensorwise.check.analysis import analyze
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.cells import locate as locate_in
from tensorwise.syntax.notebooks import Notebook

SETUP = "import torch\nfrom torch import nn\nhead = nn.Linear(100, 10)\nx = torch.zeros(8, 64)"
USE = "y = head(x)"


@pytest.fixture
def check(tmp_path):
    def check(*cells):
        """The report, and the cell and line of each finding and each problem."""
        path, text = tmp_path / "a.ipynb", notebook_json(*cells)
        path.write_text(text, encoding="utf-8")
        report = analyze(path, Workspace([tmp_path]))
        locate = partial(locate_in, Notebook.parse(text).source)
        found = [locate(finding.span.line) for finding in report.findings]
        return report, found, [locate(problem.line) for problem in report.problems]

    return check


@pytest.mark.parametrize(
    "between",
    [
        "!nvidia-smi\n%matplotlib inline\nhead?",
        "pip install -U torch",
        "%%bash\nx=1\nhead -n 1 'file",
        "%%writefile a.py\nx = torch.zeros(8, 100)",
        "%%timeit\nsize = 1",
        "display(head, x)",
        "from IPython import display\ndisplay.display(head)",
        "await download()",
    ],
)
def test_a_fault_is_found_across_a_cell_that_changes_nothing(check, between):
    assert check(SETUP, between, USE)[1:] == ([(3, 1)], [])


@pytest.mark.parametrize(
    "between",
    [
        "%run other.ipynb",
        "run other.py",
        "%store -r x",
        "%%add_to Model\ndef forward(self): ...",
        "x = %pwd",
        "%%capture x\nprint(1)",
        "%timeit grow(head)",
        "%time for _ in range(1): x = torch.zeros(8, 100)",
        "%time x = torch.zeros(8, 100)",
        "x = %time torch.zeros(8, 100)",
        "%%time\nx = torch.zeros(8, 100)",
        "  x = torch.zeros(8, 100)",
    ],
)
def test_nothing_is_reported_once_a_cell_may_have_cured_it(check, between):
    assert check(SETUP, between, USE)[1:] == ([], [])


@pytest.mark.parametrize(
    "broken",
    ["z = f(1,", 'z = """text', "def f():", "for i in", "z = 1 + \\", "@cache"],
)
def test_a_syntax_error_ends_with_its_cell(check, broken):
    _, found, problems = check(SETUP, f"w = head(x)\n{broken}", f'{USE}\n# ) """')
    assert (found, problems) == ([(2, 1), (3, 1)], [(2, 2)])


@pytest.mark.parametrize(
    "broken", ["Some prose, pasted here.\n" * 30, "a = '\0'"], ids=["prose", "null"]
)
def test_a_cell_beyond_repair_is_reported_and_may_have_changed_any_name(check, broken):
    assert check(SETUP, USE, broken, USE, SETUP, USE)[1:] == ([(2, 1), (6, 1)], [(3, 1)])


def test_a_name_from_a_later_cell_is_unknown(check):
    assert check("import torch", USE, SETUP)[1:] == ([], [])


def test_a_message_names_the_cell_with_the_line(check):
    cells = Markdown("Hi"), SETUP, "# doubles\nx = torch.zeros(8, 100).double()", USE
    [finding] = check(*cells)[0].findings
    assert "since line 2 of cell 3" in finding.message


def test_comments_silence_findings_beside_magics(check):
    assert check("!echo it's\n" + SETUP, f"%time {USE}  # tensorwise: ignore")[1:] == ([], [])


@pytest.mark.parametrize("stop", ["raise ValueError", "assert False", "import sys\nsys.exit()"])
def test_the_next_cell_runs_after_one_that_raises(check, stop):
    assert check(SETUP, f"{stop}\nx = torch.zeros(8, 100)", USE)[1:] == ([(3, 1)], [])


def test_a_function_that_no_cell_calls_may_be_called_between_any_two(check):
    uncalled = "def score():\n    return head(x)"
    assert check(SETUP, uncalled)[1] == [(2, 2)]
    assert check(SETUP.replace("64", "100"), uncalled, "x = torch.zeros(8, 64)")[1] == []


def test_a_move_that_ends_a_cell_is_there_to_be_shown(check):
    assert check(SETUP, 'x.to("cuda")', "x.sum()")[1] == []
    assert check(SETUP, 'x.to("cuda")\nx.sum()')[1] == [(2, 1)]
