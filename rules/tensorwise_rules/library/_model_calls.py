"""The call of a Hugging Face model, as the program wrote it."""

from __future__ import annotations

import ast
from types import NoneType

from tensorwise.base.assumptions import Assumptions
from tensorwise.base.results import Related
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import IndicesTaken
from tensorwise.model.module_tree import is_module
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.objects import Instance
from tensorwise.syntax.walking import walk
from tensorwise_rules.queries.operands import callee_of, holds_integers, note, quoted
from tensorwise_rules.shape._ranges import Range, range_of


def model_name(where: Where) -> str:
    """A framework's method may be what calls it."""
    callee = getattr(where.site, "callee", None)
    is_direct = is_module(getattr(callee, "receiver", callee))
    return quoted(callee_of(where.site) if is_direct else None, "the model")


def made_here(model: Instance) -> list[Related]:
    return note(model.site, "the model is made here")


def beyond(fact: IndicesTaken, facts: Facts) -> tuple[Range, Assumptions] | None:
    """The indices' range, if the model has no row or class for one of its ends."""
    indices, size = fact.indices, fact.count
    values = range_of(indices, facts) if holds_integers(indices) else None
    if values is None or not isinstance(size, int) or not isinstance(fact.ignored, (int, NoneType)):
        return None
    if all(0 <= end < size or end == fact.ignored for end in (values.low, values.high)):
        return None
    assumptions = indices.assumptions | assumptions_of(size) | values.assumptions
    return values, assumptions | fact.model.assumptions


def may_be_for_another_model(where: Where) -> bool:
    """Code that serves several families may have left by now, on a test that we did not decide."""
    site = where.site
    exits = (it for it in walk(site.scope) if isinstance(it, (ast.Return, ast.Continue)))
    is_shared = isinstance(site.scope, ast.FunctionDef)
    return not may_blame(where) or (
        is_shared and any(it.lineno < site.statement.node.lineno for it in exits)
    )
