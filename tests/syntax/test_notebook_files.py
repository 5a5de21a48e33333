"""Reading an .ipynb file, and writing it back with nothing changed but a fix."""

import ast
import json
from pathlib import Path

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from support.notebooks import Markdown, notebook_json
from tensorwise.base.results import Edit
from tensorwise.base.source import Span
from tensorwise.syntax.cells import locate
from tensorwise.syntax.notebooks import Notebook


def replacing(notebook, old, new):
    def place(offset):
        before = notebook.source[:offset].split("\n")
        return len(before), len(before[-1])

    start = notebook.source.index(old)
    return [Edit(Span(Path(), *place(start), *place(start + len(old))), new)]


def fixed(text, old, new):
    notebook = Notebook.parse(text)
    return notebook.with_edits(replacing(notebook, old, new))


def test_cells_are_counted_with_those_that_are_not_code():
    notebook = Notebook.parse(notebook_json(Markdown("# Hi"), "a = 1\n!ls\nb = 2", "", "c = 3\n"))
    lines = notebook.source.split("\n")
    places = [
        locate(notebook.source, lines.index(line) + 1) for line in ("a = 1", "b = 2", "c = 3")
    ]
    assert places == [(2, 1), (2, 3), (4, 1)]
    assert notebook.as_written.split("\n")[lines.index("b = 2") - 1] == "!ls"


@pytest.mark.parametrize(
    "cell",
    [
        "!pip install torch \\\n  torchvision 'x\nKEPT = 1",
        "%matplotlib inline\nKEPT = 1",
        "for name in names:\n    !echo {name} (\n    KEPT = 1",
        "if colab:\n    %cd /content\nKEPT = 1",
        "files = !ls *.py\na, b = %sx pwd\nKEPT = 1",
        "torch.nn.Linear?\n??torch.cat\ntorch.*load*?\nKEPT = 1",
        "%time KEPT = 1",
        "if True:\n\t%time   y = f(KEPT)",
        "y = %time f(KEPT)",
        "%%time\nKEPT = 1",
        "\n%%capture out --no-stderr\n!pip install x\nKEPT = 1",
        "KEPT = await fetch()\nasync with a as b:\n    pass",
        "  KEPT = 1\n  y = 2",
        "%timeit -n 10 f(x)\n%run other.py\nKEPT = 1",
    ],
)
def test_ipython_syntax_becomes_python_in_the_same_columns(cell):
    ast.parse(TransformerManager().transform_cell(cell))
    notebook = Notebook.parse(notebook_json(cell))
    [name] = [it for it in ast.walk(ast.parse(notebook.source)) if getattr(it, "id", "") == "KEPT"]
    _, line = locate(notebook.source, name.lineno)
    assert cell.split("\n")[line - 1][name.col_offset :].startswith("KEPT")


@pytest.mark.parametrize(
    "cell",
    [
        'print("loss=%f" % loss)',
        '"loss=%f" % loss',
        'text = ("%d"\n    % count)',
        "same = (a\n    != b)",
        "rest = a \\\n    % b",
        'doc = """\n!important\n%%bash\nwhy?\n"""',
        "x = 1  # why?",
        "s = 'it\\'s ('\ny = 1",
        "cat = 1\ncat in pets\nrun (1)\nls if a else b",
    ],
)
def test_python_that_looks_like_a_magic_is_left_alone(cell):
    assert Notebook.parse(notebook_json(cell)).source.partition("\n")[2] == cell + "\n"


@pytest.mark.parametrize("magic", ["%%bash", "%%writefile a.py", "%%timeit", "%%unheard_of"])
def test_a_body_that_does_not_run_in_the_notebook_is_left_out(magic):
    source = Notebook.parse(notebook_json(f"{magic}\nx = 'inside (")).source
    ast.parse(source)
    assert "x =" not in source


def test_a_cell_in_another_language_is_left_out():
    cell = {"cell_type": "code", "metadata": {"vscode": {"languageId": "sql"}}, "source": "SELECT"}
    assert Notebook.parse(json.dumps({"cells": [cell]})).source == ""


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"cells": [\n<<<<<<< HEAD', "its JSON is broken at line 2, column 1"),
        ("[" * 100_000, "is not a valid notebook"),
        ("[]", "no list of cells"),
        ('{"worksheets": []}', "format 3"),
        ('{"cells": [1]}', "cell 1 has no type"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1 is not text"),
        (notebook_json("x <- 1", language="R"), "its language is R"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_python_notebook_gets_a_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        Notebook.parse(text)


CELLS = (Markdown("OLD"), "!ls\n%time 이름 = f('😀</b>', OLD)\n\fy = 'é'", "z = 1")
STYLES = {
    "jupyter": lambda content: json.dumps(content, indent=1, ensure_ascii=False) + "\n",
    "escaped": lambda content: json.dumps(content, indent="\t").replace("<", "\\u003C"),
    "compact": lambda content: json.dumps(content, separators=(",", ":")).replace("/", "\\/"),
    "windows": lambda content: "\ufeff" + json.dumps(content, indent=2).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("as_lines", [True, False])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_fix_changes_nothing_else(style, as_lines, newline):
    def written(code):
        content = json.loads(notebook_json(*CELLS))
        lines = [line + newline for line in code.split("\n")]
        lines[-1] = lines[-1].removesuffix(newline)
        content["cells"][1]["source"] = lines if as_lines else "".join(lines)
        content["cells"][1]["outputs"] = [{"source": ["OLD"], "size": 1e-07}]
        return STYLES[style](content)

    code = CELLS[1]
    assert fixed(written(code), "OLD", '"new"') == written(code.replace("OLD", '"new"'))
    assert fixed(written(code), "'é'\n", "'é'\nadded()\n") == written(code + "\nadded()")


@pytest.mark.parametrize(
    ("cells", "old", "new", "expected"),
    [
        (["a()", "b()"], "a()\n", "a()\nnew()\n", ["a()\nnew()", "b()"]),
        (["a()", "b()"], "b()", "new()\nb()", ["a()", "new()\nb()"]),
        (["a()\nb()", "c()"], "b()\n", "", ["a()", "c()"]),
        (["a()", "b()"], "a()\n", "", ["", "b()"]),
        (["%%time\na()\n!ls"], "a()", "new()\na()", ["%%time\nnew()\na()\n!ls"]),
        (["a()"], "", "import math\n", ["import math\na()"]),
        (["# %% notebook cell 7\na()"], "a()", "b()", ["# %% notebook cell 7\nb()"]),
    ],
)
def test_lines_come_and_go_at_the_edges_of_cells(cells, old, new, expected):
    assert fixed(notebook_json(*cells), old, new) == notebook_json(*expected)


def test_the_whole_source_may_be_replaced():
    notebook = Notebook.parse(notebook_json("!ls\n%time a(OLD)", "%%bash\nOLD", "b(OLD)"))
    expected = notebook_json("!ls\n%time a(1)", "%%bash\nOLD", "b(1)")
    assert notebook.with_source(notebook.source.replace("OLD", "1")) == expected


@pytest.mark.parametrize(
    ("cells", "old", "new"),
    [
        (["a()", "b()"], "a()\n# %% notebook cell 2\nb()", "c()"),
        (["x = !ls"], "x =", "y ="),
        (["%%time\na()"], "", "import math\n"),
        (["%%bash\nls"], "pass\n", "pass\nnew()\n"),
    ],
)
def test_an_edit_that_fits_in_no_cell_is_refused(cells, old, new):
    with pytest.raises(ValueError, match="the fix"):
        fixed(notebook_json(*cells), old, new)
