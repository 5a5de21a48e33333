"""A data file is read as another kind of file than it is.

A JSON Lines file has a document on each line, so `json.load` stops at the second, and the lines of
an indented document are not JSON by themselves. NumPy pickles what is not an array: it loads that
only with `allow_pickle=True`, and gives a dict back inside an array, from which `.item()` takes it.

Reported:

    import json
    from pathlib import Path

    Path("homes.json").write_text('{"rooms": 3}\\n{"rooms": 2}\\n')
    with open("homes.json") as file:
        homes = json.load(file)

Instead:

    import json
    from pathlib import Path

    Path("homes.json").write_text('{"rooms": 3}\\n{"rooms": 2}\\n')
    with open("homes.json") as file:
        homes = [json.loads(line) for line in file]
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.columns import Misread, Misreading
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.exits import follows_exit
from tensorwise_rules.queries.operands import owner_of

PROBLEMS = {
    Misreading.LINES_AS_DOCUMENT: "has a JSON document on each line, but is read as a single one: "
    "parse each line by itself, or give pandas `lines=True`",
    Misreading.DOCUMENT_AS_LINES: "is one JSON document over several lines, but each line is "
    "parsed by itself: read the file as a whole",
    Misreading.PICKLED: "holds pickled objects, which NumPy loads only with `allow_pickle=True`: "
    "pass that if you trust the file",
    Misreading.BOXED: "holds an object, which NumPy gives back inside an array with no axes: "
    "take it out with `.item()`",
}


@rule("data/misread-file", Severity.ERROR)
def check(fault: Misread, facts: Facts) -> Iterator[Complaint]:
    site, fixes = fault.where.site, []
    if any(map(follows_exit, fault.where.sites)):
        return
    if fault.how is Misreading.PICKLED and facts.uses("numpy.load= numpy.__defaults__="):
        return  # the program has patched it
    if fault.how is Misreading.BOXED:
        fixes = edits.suffix_fixes("Take the object out with `{}`", owner_of(site), ".item()")
    yield Complaint(f"{fault.file} {PROBLEMS[fault.how]}", fixes=fixes)
