"""The questions behind a hover."""

from __future__ import annotations

from contextlib import suppress

from .hooks import presents
from .isolation import is_tensor, too_old
from .lookup import Opaque, look_up
from .questions import Names, question
from .summary import detail_rows, short_form


@question
def classify(names: Names, expression: str) -> str:
    """`opaque`, `presented` if the debugger's own hover will do, or else `unpresented`."""
    try:
        value = look_up(expression, names)
    except Opaque:
        return "opaque"
    if not is_tensor(value) or too_old() or presents(value):
        return "presented"
    return "unpresented"


@question
def describe(names: Names, expression: str) -> object:
    with suppress(Opaque):
        if is_tensor(value := look_up(expression, names)):
            return {
                "short": "Tensor" if too_old() else short_form(value),
                "rows": detail_rows(value),
            }
    return None
