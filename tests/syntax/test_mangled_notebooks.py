"""Whatever is typed into a cell, the cells around it are read as before."""

import ast
import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from support.notebooks import notebook_json
from tensorwise.syntax.cells import locate
from tensorwise.syntax.notebooks import Notebook
from tensorwise.syntax.parsed import ParsedFile

PIECES = [
    *"%time |%%time|%%bash|%timeit |%run |%|%%|!|?|x|x = |if x:|def f():|pip x|# ".split("|"),
    *["\n", "\n", "\r\n", "\r", "    ", "\t", "\f", "\\", "(", ")", "'", '"""', "😀", "\u2028"],
    "# %% notebook cell 1",
]


@settings(max_examples=250, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_mangled_cell_leaves_its_neighbours_alone(cell):
    notebook = Notebook.parse(notebook_json("before = OLD", cell, "after = OLD"))
    file = ParsedFile(Path("a.ipynb"), notebook.source)
    assert file.failure is None
    first, _, last = file.cells
    read = [(ast.unparse(it), locate(notebook.source, it.lineno)) for it in first + last]
    assert read == [("before = OLD", (1, 1)), ("after = OLD", (3, 1))]

    fixed = json.loads(notebook.with_source(notebook.source.replace("OLD", "1")))
    assert ["".join(it["source"]) for it in fixed["cells"]] == ["before = 1", cell, "after = 1"]
