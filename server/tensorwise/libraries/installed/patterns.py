"""`re`, with which libraries decode the names of blocks and models.

A program's own patterns are not run, as one may take for ever.
"""

from __future__ import annotations

import keyword
import re

from tensorwise.engine.language.sequences import is_constant
from tensorwise.engine.registry import function, method
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import List
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.unknown import NotKnown, Value

MAX_TEXT = 200


class Match(Modelled):
    is_truthy = True

    def __init__(self, found: re.Match[str]) -> None:
        self.found = found


def _computed(run: Machine, owner: object, name: str, args: tuple[Value, ...]) -> Value:
    if not run.frame.outside or not is_constant(args) or len(str(args[-1:])) > MAX_TEXT:
        raise NotKnown
    try:
        result = getattr(owner, name)(*args)
    except (re.error, TypeError, IndexError):
        raise NotKnown from None
    if isinstance(result, re.Match):
        return Match(result)
    return List(result) if isinstance(result, list) else result


function("split match fullmatch search sub findall", "re.")(
    lambda called, run, *args: _computed(run, re, called, args)
)
function("keyword.iskeyword")(lambda run, s: _computed(run, keyword, "iskeyword", (s,)))
method(Match, "group groups")(lambda called, run, it, *args: _computed(run, it.found, called, args))
