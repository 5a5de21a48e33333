"""A flag with `type=bool` is given "False", which is true.

argparse calls `bool` on the word, and every word but the empty one is true.

Reported:

    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--augment", type=bool, default=True)
    args = parser.parse_args(["--augment", "False"])

Instead:

    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--augment", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args(["--no-augment"])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.configs import TextAsBool
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of


def _spells(call: Site, word: str) -> bool:
    return any(word in str(it.value) for it in nodes_of(call.node, ast.Constant))


@rule("data/bool-flag", Severity.WARNING)
def check(fact: TextAsBool) -> Iterator[Complaint]:
    # The word is shown where the program spells it, which may be a caller; else the flag is.
    spelling = (site for site in fact.where.sites if _spells(site, fact.word))
    yield Complaint(
        f'`type=bool` makes True of "{fact.word}", as it does of any word',
        at=next(spelling, fact.declared or fact.where.site),
    )
