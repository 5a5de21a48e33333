"""A config's value has the wrong type, such as a string where a number is needed.

PyYAML follows YAML 1.1, in which a float needs a dot and a signed exponent: `1e-3` is a string,
and `1.0e-3` a number. So are `None`, `(0.9, 0.99)`, and a number in quotes or with a comma after
it. OmegaConf, Hydra and yacs do read `1e-3` as a float, and yacs wants the type of the default.
A count written `1e5` is then a float, and OmegaConf's `ListConfig` is no list to torch.
A setting that is left empty is `None`, which no optimizer or arithmetic takes. A flag
with no `type` keeps what it is given as a string, whatever its default is.

Reported:

    import yaml

    cfg = yaml.safe_load("lr: 1e-3")
    optimizer = torch.optim.Adam(nn.Linear(4, 2).parameters(), lr=cfg["lr"])

Instead:

    import yaml

    cfg = yaml.safe_load("lr: 1.0e-3")
    optimizer = torch.optim.Adam(nn.Linear(4, 2).parameters(), lr=cfg["lr"])

The fixes are unsafe: other programs may read this config, and this program other configs.
None is offered if the program also uses the value as text.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from types import NoneType

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.configs import NoneForNumber, TextForNumber, WrongSetting, setting_of
from tensorwise.model.facts.core import Operation, Where
from tensorwise.model.facts.dtypes import FloatForInteger
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.dims import assumptions_of
from tensorwise.model.values.unknown import Value
from tensorwise.project.readers.documents import INLINE, Setting
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.flow import Use
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import last_name, nodes_of
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.flow import has_use
from tensorwise_rules.queries.operands import callee_of, quoted, written_for

KINDS = {int: "a whole number", float: "a float", str: "a string", bool: "true or false"}
_EXPONENT = re.compile(r"([-+]?\d+)(\.\d*)?([eE])([-+]?)(\d+)")


@rule("data/config-type", Severity.ERROR, needs=Facts.is_unguarded)
def check(fault: WrongSetting) -> Iterator[Complaint]:
    site, place = fault.where.site, fault.place
    taker = quoted(callee_of(site) or site, "this") if isinstance(site, Operation) else "this"
    if fault.taker:
        message = f"{fault.taker} needs {KINDS[fault.wanted]} for `{place.name}`, as its default is"
        is_whole = fault.wanted is float and place.text.isdecimal()
        fixes = _write(place, f"{place.text}.0") if is_whole else []
    elif fault.wanted is list:
        message = f"`{place.name}` is a `ListConfig`, but {taker} needs a real list or tuple"
        given = written_for(site, fault.value)
        fixes = [Fix("Convert it with `list`", edits.surround(given, "list("))] if given else []
    elif fault.wanted is NoneType:
        message = f'`{place.name}` is read as the string "None", and no file has that name'
        message += _why(place)
        fixes = _write(place, "null") if place.text == "None" else []
    elif fault.wanted is int:
        yield _float_for_count(taker, place, fault.value)
        return
    else:
        message = f"`{place.name}` is read as a string, but {taker} needs a number{_why(place)}"
        fixes = [fix for text in _respelt(place) for fix in _write(place, text)]
    if fixes and fault.wanted is not list and has_use(_reads(place, fault.where), _needs_text):
        fixes = []
    yield Complaint(message, fixes=fixes, cause=place.node)


def _reads(place: Setting, where: Where) -> list[Site]:
    """Of anything by its key, in the files that lead to the fault."""
    key, files = place.name.rpartition(".")[2], dict.fromkeys(it.file for it in where.sites)
    texts = (Site(file, it) for file in files for it in nodes_of(file.tree, ast.Constant))
    keys = (it for it in texts if it.constants(key))
    picks = [it.at(it.parent) for it in keys if isinstance(it.parent, (ast.Subscript, ast.Call))]
    return picks + bindings.members_in(files, key)


def _needs_text(use: Use) -> bool:
    match use.parent:
        case ast.BinOp(left, ast.Add(), right) | ast.Compare(left, _, [right]):
            return any(_is_text(use.site.at(it)) for it in (left, right))
        case ast.Attribute(attr=name):
            return hasattr(str, name)
        case ast.Call(callee):
            return last_name(callee) in ("eval", "literal_eval", "loads", "join")
    return False


def _is_text(site: Site) -> bool:
    node = (bindings.bound_value(site) or site).node
    while isinstance(node, ast.BinOp):
        node = node.left
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


@rule("data/config-type", Severity.ERROR)
def check_size(fault: FloatForInteger) -> Iterator[Complaint]:
    if (place := setting_of(fault.number)) is not None:
        taker = quoted(callee_of(fault.where.site), "a size")
        yield _float_for_count(taker, place, fault.number)


@rule("data/config-type", Severity.ERROR, needs=Facts.is_unguarded)
def check_none(fault: NoneForNumber) -> Iterator[Complaint]:
    site = fault.where.site
    given = f"`{fault.option}`" if fault.option else quoted(written_for(site, None), "a value")
    taker = "the optimizer" if fault.option else "this"
    yield Complaint(f"{given} is None, but {taker} needs a number")


@rule("data/config-type", Severity.ERROR, needs=Facts.is_unguarded)
def check_flag(fault: TextForNumber) -> Iterator[Complaint]:
    yield Complaint(
        f"`{fault.flag}` has no `type`, so what it is given stays a string, but this needs a "
        "number: declare it with `type=float` or `type=int`"
    )


def _float_for_count(taker: str, place: Setting, number: Value) -> Complaint:
    is_whole = isinstance(number, float) and number.is_integer()
    return Complaint(
        f"`{place.name}` is read as a float, but {taker} needs a whole number",
        fixes=_write(place, f"{number:.0f}") if is_whole else [],
        assumptions=assumptions_of(number),
        cause=place.node,
    )


def _why(place: Setting) -> str:
    if _EXPONENT.fullmatch(place.text):
        return ": in YAML, a float with an exponent needs a dot and a sign"
    return ": YAML spells it `null`" if place.text == "None" else ""


def _respelt(place: Setting) -> Iterator[str]:
    text = str(place.file.at(place.keys)).strip()
    with suppress(ValueError):  # it spells no number
        numbers = ", ".join(_number(it.strip()) for it in text.strip("(,)").split(","))
        yield f"[{numbers}]" if text.startswith("(") else numbers


def _number(text: str) -> str:
    if found := _EXPONENT.fullmatch(text):
        whole, fraction, letter, sign, power = found.groups()
        return f"{whole}{fraction or '.0'}{letter}{sign or '+'}{power}"
    if "." in text or "e" in text.lower():
        return repr(float(text)) if "e" not in repr(float(text)) else _number(repr(float(text)))
    return str(int(text))  # a leading zero would make it octal


def _write(place: Setting, text: str) -> list[Fix]:
    title = f"Write it as `{text}` in {place.file.path.name}"
    return [Fix(title, (edits.replace(place, text),))] * (place.file.path != INLINE)
