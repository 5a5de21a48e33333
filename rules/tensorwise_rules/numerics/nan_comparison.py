"""A value is compared with NaN.

NaN is unequal to everything, itself included. So `x == nan` is never true and `x != nan` always
is, and the check that was meant to catch bad values catches nothing.

Reported:

    x = torch.tensor([1.0, float("nan")])
    x[x == float("nan")] = 0

Instead:

    x = torch.tensor([1.0, float("nan")])
    x[torch.isnan(x)] = 0
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Program
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import method_name

NANS = ("torch.nan", "math.nan", "numpy.nan", "numpy.NaN", "numpy.NAN")


@rule("numerics/nan-comparison", Severity.WARNING, consults="eq ne")
def check(program: Program, facts: Facts) -> Iterator[Complaint]:
    file = program.where.site.file
    if not file.uses_torch or "nan" not in file.text.lower():
        return
    for node in walk(file.tree):
        match node:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as sign], comparators=[right]):
                if _is_nan(file, left) != _is_nan(file, right):
                    site, equal = Site(file, node), isinstance(sign, ast.Eq)
                    value = site.at(left if _is_nan(file, right) else right)
                    yield Complaint(
                        f"this is {'never' if equal else 'always'} true, since NaN is unequal "
                        "even to itself: use `isnan`",
                        fixes=_fixes(site, value, equal, facts),
                        at=site,
                    )


def _is_nan(file: ParsedFile, node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str(text))]):
            return text.lower() == "nan"
        case ast.Call(func=function, args=[data]):
            return imports.dotted_name(file, function) == "torch.tensor" and _is_nan(file, data)
    return imports.dotted_name(file, node) in NANS


def _fixes(site: Site, value: Site, equal: bool, facts: Facts) -> list[Fix]:
    if method_name(value.node) == "item":
        package, negation = "math", "not "
    elif any(facts.at(Applied, site)):
        package, negation = "torch", "~"
    else:
        return []
    name, needed = edits.module_name(site, package)
    text = f"{'' if equal else negation}{name}.isnan({value.text})"
    return [Fix(f"Use `{name}.isnan`", (*needed, edits.replace(site, text)))]
